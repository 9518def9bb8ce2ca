//! Asks where an image is proven to fail. Only fatal errors count, so a stricter policy proves nothing.

use super::Judge;
use crate::{
    Capability, Code, CudaVersion, DriverVersion, Judgement, Node,
    cuda::Driver,
    issue::Issue,
    tables::{
        gpus::ARCHITECTURES,
        releases::{self, RELEASES, Release},
    },
};

impl Judge {
    /// Whether it is incompatible for a reason that stands both by the default rules and under the policy.
    #[doc(hidden)]
    pub fn is_proven_to_fail(&self, node: &Node) -> bool {
        self.weigher.any_fatal(&self.issues_on_node(node))
    }

    /// Whether no driver, present or future, would make it run on this GPU.
    #[doc(hidden)]
    pub fn never_runs_on(&self, capability: Capability) -> bool {
        if !self.may_try_all_gpus() {
            return false;
        }
        let issues = self.issues_on_device(capability, Driver::UNLIMITED);
        self.weigher.any_fatal(&issues)
    }

    /// Whether it fails on every GPU whose driver has this CUDA version.
    #[doc(hidden)]
    pub fn never_runs_under(&self, cuda: CudaVersion) -> bool {
        if !self.may_try_all_drivers() {
            return false;
        }
        let Some(release) = releases::of_cuda(cuda).filter(|release| release.cuda == cuda) else {
            return false;
        };
        self.issues_on_each_architecture(release)
            .all(|issues| self.weigher.any_fatal(&issues))
    }

    /// Why it does not even load, on any node. Kernels only for a GPU newer than our table are not that.
    #[doc(hidden)]
    pub fn fails_everywhere(&self) -> Option<Judgement> {
        if !self.may_try_all_gpus() {
            return None;
        }
        let mut first = None;
        for issues in self.issues_on_each_architecture(RELEASES.last()?) {
            if !issues.iter().any(|issue| self.stops_loading(issue)) {
                return None;
            }
            first.get_or_insert(issues);
        }
        Some(self.judgement(first?, self.otherwise))
    }

    fn stops_loading(&self, issue: &Issue) -> bool {
        let is_about_loading = matches!(
            issue.code(),
            Code::UndefinedSymbol | Code::MissingLibrary | Code::StubDriver
        );
        is_about_loading && self.weigher.is_fatal(issue)
    }

    fn issues_on_each_architecture(&self, release: &Release) -> impl Iterator<Item = Vec<Issue>> {
        let branch = DriverVersion::new(release.driver.branch(), None, None);
        ARCHITECTURES.iter().map(move |architecture| {
            let mut node = Node::new(architecture.capability.into(), branch);
            // On a Jetson the branch alone would set no limit.
            node.cuda = Some(release.cuda);
            self.issues_on_gpu(&node, &node.gpus[0])
        })
    }
}
