//! Gathers the issues on one node, through each of its GPUs, runtime modes, drivers and roots.

use super::Judge;
use crate::{
    Capability, Gpu, Node, RuntimeMode,
    cuda::{Device, Driver, LoadedDriver, check_gpu_support},
    doubt::Doubt,
    issue::Issue,
    weigh::{RootIssues, blames_driver},
};

/// Those in which NVIDIA's hooks run, as on most clusters.
const HOOK_MODES: [RuntimeMode; 2] = [RuntimeMode::Legacy, RuntimeMode::Cdi];

impl Judge {
    pub(super) fn issues_on_node(&self, node: &Node) -> Vec<Issue> {
        let mut cases = Vec::new();
        for gpu in &node.gpus {
            if node.driver.is_unknown() {
                cases.push(self.issues_on_device(gpu.capability, Driver::UNLIMITED));
                continue;
            }
            let mut issues = self.issues_on_gpu(node, gpu);
            issues.extend(check_gpu_support(node, gpu).filter(|it| self.weigher.admits(it)));
            cases.push(issues);
        }
        if node.has_unseen_gpus {
            // Nothing can be held against those.
            cases.push(Vec::new());
        }
        self.weigher.any_case(cases, Doubt::OtherGpu)
    }

    /// Those that lie with the image, supposing that the driver supports the GPU.
    pub(super) fn issues_on_gpu(&self, node: &Node, gpu: &Gpu) -> Vec<Issue> {
        let with_host = self.issues_with_host(node, gpu);
        let in_mode = |mode| self.issues_in_mode(node, gpu, mode, &with_host);
        if let Some(mode) = node.runtime {
            return self.weigher.distinct(in_mode(mode));
        }
        let cases = HOOK_MODES.map(in_mode).into();
        let with_hooks = self.weigher.any_case(cases, Doubt::OtherRuntimeMode);
        self.weigher.either_case(
            [with_hooks, in_mode(RuntimeMode::None)],
            [Doubt::HookMayBeOff, Doubt::OtherRuntimeMode],
        )
    }

    /// Under the node's own driver. What is wrong with that is in doubt if a newer one may take its place unseen.
    fn issues_with_host(&self, node: &Node, gpu: &Gpu) -> Vec<Issue> {
        let mut issues = self.issues_on_device(gpu.capability, Driver::of(node, gpu));
        if !issues.iter().any(blames_driver) {
            return issues;
        }
        for (driver, doubt) in self.libcudas.possible_rescues(gpu, node.driver) {
            if !self
                .issues_on_device(gpu.capability, driver)
                .iter()
                .any(blames_driver)
            {
                self.weigher.doubt_driver(&mut issues, &doubt);
                break;
            }
        }
        issues
    }

    /// `with_host` are the issues under the node's own driver.
    fn issues_in_mode(
        &self,
        node: &Node,
        gpu: &Gpu,
        mode: RuntimeMode,
        with_host: &[Issue],
    ) -> Vec<Issue> {
        let (drivers, doubt) = self.libcudas.alternatives(mode, gpu, node.driver);
        let cases = drivers
            .into_iter()
            .map(|driver| self.issues_with_driver(driver, gpu.capability, with_host));
        let mut issues = self.weigher.any_case(cases.collect(), doubt);
        if mode == RuntimeMode::Legacy {
            let unmet = self.requirements.check(node, gpu);
            issues.extend(unmet.filter(|issue| self.weigher.admits(issue)));
        }
        issues
    }

    fn issues_with_driver(
        &self,
        driver: LoadedDriver,
        gpu: Capability,
        with_host: &[Issue],
    ) -> Vec<Issue> {
        match driver {
            LoadedDriver::Host => with_host.to_vec(),
            // The policy says that this copy works after all, so its limits are the ones that count.
            LoadedDriver::Barred(driver, issue) if self.weigher.excuses(&issue) => {
                let mut issues = self.weigher.admitted(vec![issue]);
                issues.extend(self.issues_on_device(gpu, driver));
                issues
            }
            LoadedDriver::Barred(_, issue) | LoadedDriver::Broken(issue) => {
                let mut issues = self.weigher.admitted(vec![issue]);
                // Unless the start surely ends there, what comes after it counts too.
                if !self.weigher.any_fatal(&issues) {
                    issues.extend_from_slice(with_host);
                }
                issues
            }
            LoadedDriver::Compat(driver, issue) => {
                let mut issues = self.issues_on_device(gpu, driver);
                let reliance = self.weigher.reliance_on_compat(issue, &issues, with_host);
                issues.extend(reliance);
                issues
            }
        }
    }

    pub(super) fn issues_on_device(&self, gpu: Capability, driver: Driver) -> Vec<Issue> {
        let device = Device {
            gpu,
            driver,
            jit: self.jit,
        };
        let roots = self.roots.iter().map(|root| RootIssues {
            name: &root.name,
            basis: &root.basis,
            issues: root.issues(Some(&device), &self.weigher),
        });
        self.weigher.any_root(roots.collect())
    }
}
