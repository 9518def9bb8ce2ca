//! The one function that decides. Webhooks, controllers and the plugin all call it.
//!
//! [`Judge::new`] does what depends only on the image and the container: it finds the roots and
//! plays the loader. What is left for [`Judge::on`] is cheap.

mod compilers;
mod driver;
mod files;
mod kernels;
mod launch;
mod linking;
mod loader;
pub(crate) mod needs;
mod parts;
mod requirements;
mod root;
mod selection;
mod units;
mod userland;

use crate::{
    Capability, Code, Container, CudaVersion, Finding, Gpu, Judgement, Node, Report, RuntimeMode,
    Severity, Verdict,
    tables::{gpus, releases},
};
use driver::Driver;
use files::Files;
use kernels::JitSettings;
use launch::Launch;
use loader::Loader;
use requirements::Requirements;
use root::{Machine, Outcome, Root, Standing};
use std::collections::BTreeSet;
use userland::{Choice, Userland};

/// One image, started in one way, ready to be judged on any number of nodes.
#[derive(Debug)]
pub struct Judge {
    roots: Vec<Root>,
    /// Findings that hold on every node.
    constant: Vec<Finding>,
    /// The verdict when nothing is found against the image.
    otherwise: Verdict,
    userland: Userland,
    requirements: Requirements,
    jit: JitSettings,
    ignore: BTreeSet<Code>,
}

impl Judge {
    pub fn new(report: &Report, container: &Container) -> Self {
        let files = Files::new(report);
        let launch = Launch::new(&files, container);
        let loader = Loader::new(&files, &launch);
        let units = units::group(&files);
        let selection = selection::select(&loader, &units, &container.uses);
        let roots = parts::assemble(&loader, &units, &selection);

        let mut constant = selection.cpu_only.clone();
        let has_code = roots
            .iter()
            .any(|root| root.standing != Standing::Bystander && !root.is_empty());
        if !has_code && constant.is_empty() {
            let remedy = "Nothing was judged. Code that is downloaded or compiled at run time cannot be seen";
            constant.push(Finding::new(
                Code::NoCudaCode,
                Severity::Note,
                "no CUDA code was found",
                remedy,
            ));
        }
        constant.extend(files.damage_notes());
        let is_readable = roots
            .iter()
            .any(|root| root.standing.counts() && !root.is_empty() && !root.is_damaged);
        Self {
            otherwise: if is_readable {
                Verdict::Compatible
            } else {
                Verdict::Unknown
            },
            userland: Userland::new(&loader, &roots),
            requirements: Requirements::new(&launch),
            jit: JitSettings::new(&launch),
            ignore: container.ignore.clone(),
            roots,
            constant,
        }
    }

    /// The verdict on one node.
    pub fn on(&self, node: &Node) -> Judgement {
        let on_each = node.gpus.iter().map(|gpu| self.on_gpu(node, gpu));
        let mut findings = any_may_hold(on_each, "the node has other GPUs too");
        findings.extend(self.wanted(self.constant.iter().cloned()));
        Judgement::new(
            findings,
            if node.gpus.is_empty() {
                Verdict::Unknown
            } else {
                self.otherwise
            },
        )
    }

    /// Whether no driver, present or future, would make it run on this GPU.
    #[doc(hidden)]
    pub fn never_runs_on(&self, capability: Capability) -> bool {
        self.on_machine(capability, &Driver::ideal())
            .iter()
            .any(Finding::is_error)
    }

    /// Whether it fails on every GPU whose driver has this CUDA version.
    #[doc(hidden)]
    pub fn never_runs_under(&self, cuda: CudaVersion) -> bool {
        let Some(release) = releases::of_cuda(cuda).filter(|release| release.cuda == cuda) else {
            return false;
        };
        let branch = crate::DriverVersion::new(release.driver.branch(), None, None);
        gpus::ARCHITECTURES.iter().all(|architecture| {
            self.on(&Node::new(architecture.capability.into(), branch))
                .verdict
                == Verdict::Incompatible
        })
    }

    fn on_gpu(&self, node: &Node, gpu: &Gpu) -> Vec<Finding> {
        let host = Driver::of(node);
        let modes = node
            .runtime
            .map_or(vec![RuntimeMode::Legacy, RuntimeMode::Cdi], |mode| {
                vec![mode]
            });
        let with_host = self.on_machine(gpu.capability, &host);
        let in_mode = |mode| {
            let choices = self.userland.choices(mode, gpu, node.driver).into_iter();
            let outcomes = choices.map(|choice| match choice {
                Choice::Host => with_host.clone(),
                Choice::Broken(finding) if self.ignore.contains(&finding.code) => with_host.clone(),
                Choice::Broken(finding) if finding.is_error() => vec![finding],
                Choice::Broken(finding) => [vec![finding], with_host.clone()].concat(),
                Choice::Compat(driver, notice) => {
                    let mut findings = self.on_machine(gpu.capability, &driver);
                    if blames_driver(&with_host) && !blames_driver(&findings) {
                        findings.extend(self.wanted([notice]));
                    }
                    findings
                }
            });
            let mut findings = any_may_hold(outcomes, "it depends on which libcuda is loaded");
            if mode == RuntimeMode::Legacy {
                findings.extend(self.wanted(self.requirements.unmet(node, gpu)));
            }
            findings
        };
        any_may_hold(
            modes.into_iter().map(in_mode),
            "it depends on the mode of the node's container runtime",
        )
    }

    /// The image fails only if every root that could be meant fails.
    fn on_machine(&self, gpu: Capability, driver: &Driver) -> Vec<Finding> {
        let machine = Machine {
            gpu,
            driver,
            jit: self.jit,
            ignore: &self.ignore,
        };
        let outcomes: Vec<(&Root, Outcome)> = self
            .roots
            .iter()
            .map(|root| (root, root.on(&machine)))
            .collect();
        let survivor = outcomes
            .iter()
            .find(|(root, outcome)| root.standing.counts() && !outcome.fails);
        let doubt = survivor.map(|(root, _)| format!("the workload may use only {}", root.name));
        let findings = outcomes.into_iter().flat_map(|(root, outcome)| {
            let limit = if root.standing == Standing::Deciding {
                Severity::Error
            } else {
                Severity::Note
            };
            outcome
                .findings
                .into_iter()
                .map(move |finding| finding.at_most(limit))
        });
        distinct(findings.map(|finding| finding.doubted(doubt.as_deref())))
    }

    fn wanted(&self, findings: impl IntoIterator<Item = Finding>) -> impl Iterator<Item = Finding> {
        findings
            .into_iter()
            .filter(|finding| !self.ignore.contains(&finding.code))
    }
}

fn blames_driver(findings: &[Finding]) -> bool {
    findings.iter().any(|f| {
        f.severity > Severity::Note && matches!(f.code, Code::DriverTooOld | Code::PtxTooNew)
    })
}

/// Merges the findings of cases of which any one may be the real one. Errors stand only if every case has one.
fn any_may_hold(cases: impl Iterator<Item = Vec<Finding>>, doubt: &str) -> Vec<Finding> {
    let cases: Vec<Vec<Finding>> = cases.collect();
    let all_fail = cases
        .iter()
        .all(|findings| findings.iter().any(Finding::is_error));
    distinct(
        cases
            .into_iter()
            .flatten()
            .map(|finding| finding.doubted((!all_fail).then_some(doubt))),
    )
}

/// Keeps the gravest finding of each code and package, which is the main library's if it has one.
fn distinct(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        match kept
            .iter_mut()
            .find(|other| other.code == finding.code && other.package == finding.package)
        {
            Some(other) if other.severity < finding.severity => *other = finding,
            Some(_) => {}
            None => kept.push(finding),
        }
    }
    kept
}
