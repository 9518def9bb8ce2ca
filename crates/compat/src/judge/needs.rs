//! Answers "what does this image need?" by judging each root on every listed GPU and driver.

use super::{
    Judge,
    driver::Driver,
    root::{Machine, Root},
};
use crate::{
    Capability, Code, DriverVersion, Finding, Severity,
    tables::{
        gpus::{ARCHITECTURES, Architecture},
        releases,
    },
};
use serde::Serialize;
use std::collections::BTreeSet;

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
    #[doc(hidden)]
    pub fn needs(&self) -> Vec<RootNeeds> {
        let deciding = |root: &&Root| root.main.is_some();
        let of_root = |root: &Root| RootNeeds {
            root: root.name.clone(),
            path: root
                .main
                .as_ref()
                .map(|(_, path)| path.clone())
                .unwrap_or_default(),
            gpus: ARCHITECTURES
                .iter()
                .filter(|a| !a.examples.is_empty())
                .filter_map(|a| self.need(root, a))
                .collect(),
            findings: self.loading_problems(root),
        };
        self.roots.iter().filter(deciding).map(of_root).collect()
    }

    /// Findings that concern no single root.
    #[doc(hidden)]
    pub fn constant_findings(&self) -> &[Finding] {
        &self.constant
    }

    fn loading_problems(&self, root: &Root) -> Vec<Finding> {
        let others: BTreeSet<Code> = Code::ALL
            .iter()
            .copied()
            .filter(|code| !is_about_loading(*code))
            .collect();
        let machine = Machine {
            gpu: Capability::new(0, 0),
            driver: &Driver::ideal(),
            jit: self.jit,
            ignore: &others,
        };
        super::distinct(root.on(&machine).findings.into_iter())
    }

    fn need(&self, root: &Root, architecture: &Architecture) -> Option<Need> {
        let loading: BTreeSet<Code> = Code::ALL
            .iter()
            .copied()
            .filter(|code| is_about_loading(*code))
            .collect();
        releases::milestones()
            .into_iter()
            .filter(|driver| architecture.branches().contains(&driver.branch()))
            .find_map(|version| {
                let machine = Machine {
                    gpu: architecture.capability,
                    driver: &Driver::listed(version, None),
                    jit: self.jit,
                    ignore: &loading,
                };
                let deciding = root
                    .parts
                    .iter()
                    .filter(|part| part.weight == Severity::Error);
                let findings: Vec<Finding> = deciding.flat_map(|part| part.on(&machine)).collect();
                let need = Need {
                    capability: architecture.capability,
                    least_driver: version,
                    jit: !findings.is_empty(),
                };
                findings
                    .iter()
                    .all(|finding| finding.code == Code::PtxJit)
                    .then_some(need)
            })
    }
}

fn is_about_loading(code: Code) -> bool {
    matches!(code, Code::UndefinedSymbol | Code::MissingLibrary)
}
