//! Answers "what does this image need?" by judging each root on every listed GPU and driver.

use super::Judge;
use crate::{
    Capability, Code, DriverVersion, Finding,
    cuda::{Device, Driver},
    issue::Issue,
    load::Root,
    tables::{
        gpus::{ARCHITECTURES, Architecture},
        releases,
    },
    weigh::{Severities, Weigher},
};
use serde::Serialize;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RootNeeds {
    pub root: String,
    pub path: String,
    /// Only the GPUs that it runs on.
    pub gpus: Vec<Need>,
    /// What is wrong whatever the node.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Need {
    pub capability: Capability,
    pub least_driver: DriverVersion,
    /// Its PTX is compiled at start.
    pub jit: bool,
}

impl Judge {
    /// Each root is taken alone, by the default rules.
    #[doc(hidden)]
    pub fn needs(&self) -> Vec<RootNeeds> {
        let drivers: Vec<Driver> = releases::milestones()
            .into_iter()
            .map(|version| Driver::listed(version, None))
            .collect();
        let standard = Weigher::standard();
        let mut needs = Vec::new();
        for root in &self.roots {
            let Some(main) = &root.main else {
                continue;
            };
            let products = ARCHITECTURES.iter().filter(|it| !it.examples.is_empty());
            let on_any_node = standard.distinct(root.issues(None, standard));
            needs.push(RootNeeds {
                root: root.name.to_string(),
                path: main.path.clone(),
                gpus: products
                    .filter_map(|it| self.need(root, it, &drivers))
                    .collect(),
                findings: super::findings(&on_any_node, standard),
            });
        }
        needs
    }

    /// `drivers` are in order, the oldest first.
    fn need(&self, root: &Root, architecture: &Architecture, drivers: &[Driver]) -> Option<Need> {
        // What fails to link is listed on its own, and says nothing about GPUs.
        let ignore = [Code::UndefinedSymbol, Code::MissingLibrary].into();
        let weigher = Weigher::new(ignore, Severities::new());
        let branches = architecture.branches();
        for &driver in drivers {
            if !branches.contains(&driver.version.branch()) {
                continue;
            }
            let device = Device {
                gpu: architecture.capability,
                driver,
                jit: self.jit,
            };
            let essential = root.libraries.iter().filter(|it| it.role.is_essential());
            let issues: Vec<Issue> = essential
                .flat_map(|library| library.issues(Some(&device), &weigher))
                .collect();
            if issues.iter().all(|issue| issue.code() == Code::PtxJit) {
                return Some(Need {
                    capability: architecture.capability,
                    least_driver: driver.version,
                    jit: !issues.is_empty(),
                });
            }
        }
        None
    }
}
