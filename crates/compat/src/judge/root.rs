//! A root with all that it uses, prepared so that judging it needs no report.

use super::{
    compilers::Compiler,
    driver::Driver,
    files::Id,
    kernels::{JitSettings, Kernels},
};
use crate::{Capability, Code, Finding, Severity};
use cudafit_facts::Runtime;
use std::collections::BTreeSet;

/// One GPU under one driver.
#[derive(Clone, Copy)]
pub(super) struct Machine<'a> {
    pub(super) gpu: Capability,
    pub(super) driver: &'a Driver,
    pub(super) jit: JitSettings,
    pub(super) ignore: &'a BTreeSet<Code>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Deciding,
    /// Probably not meant. Its findings are notes, but if it runs then nothing is proven.
    Possible,
    /// Not meant. Its findings are notes.
    Bystander,
}

impl Standing {
    pub(super) fn counts(self) -> bool {
        self != Self::Bystander
    }
}

#[derive(Debug)]
pub(super) struct Root {
    pub(super) name: String,
    /// The file from which it loads the driver. `None` stands for an image's support files, when it has no root.
    pub(super) main: Option<(Id, String)>,
    pub(super) standing: Standing,
    pub(super) parts: Vec<Part>,
    pub(super) compilers: Vec<Compiler>,
    /// A file that could decide was not read whole.
    pub(super) is_damaged: bool,
}

/// One library. Its builds for several CUDA versions are alternatives.
#[derive(Debug)]
pub(super) struct Part {
    pub(super) package: String,
    /// The gravest that its findings can be.
    pub(super) weight: Severity,
    pub(super) builds: Vec<Build>,
}

#[derive(Debug)]
pub(super) struct Build {
    pub(super) path: String,
    pub(super) kernels: Option<Kernels>,
    /// Other libraries' kernels. If one of them loads, the failure of `kernels` is not proof.
    pub(super) rivals: Vec<Kernels>,
    /// The runtime, and why it is only a guess if it is.
    pub(super) runtime: Option<(Runtime, Option<&'static str>)>,
    pub(super) linking: Vec<Finding>,
    pub(super) doubt: Option<String>,
}

pub(super) struct Outcome {
    pub(super) fails: bool,
    pub(super) findings: Vec<Finding>,
}

impl Root {
    pub(super) fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.compilers.is_empty()
    }

    pub(super) fn on(&self, machine: &Machine) -> Outcome {
        let parts = self.parts.iter().flat_map(|part| part.on(machine));
        let compilers = self
            .compilers
            .iter()
            .filter_map(|compiler| compiler.check(machine));
        let doubt = self.is_damaged.then_some("part of it could not be read");
        let wanted = parts
            .chain(compilers)
            .filter(|finding| !machine.ignore.contains(&finding.code));
        let mut findings: Vec<Finding> = wanted.map(|finding| finding.doubted(doubt)).collect();
        let fails = findings.iter().any(Finding::is_error);
        if fails {
            // What would have gone wrong later only hides the cause.
            findings.retain(Finding::is_error);
        }
        Outcome { fails, findings }
    }
}

impl Part {
    pub(super) fn on(&self, machine: &Machine) -> Vec<Finding> {
        let badness = |findings: &Vec<Finding>| {
            let unloadable = findings
                .iter()
                .any(|f| matches!(f.code, Code::MissingLibrary | Code::UndefinedSymbol));
            (
                findings.iter().map(|f| f.severity).max(),
                findings.iter().any(|f| f.code != Code::PtxJit),
                unloadable,
                findings.len(),
            )
        };
        let best = self
            .builds
            .iter()
            .map(|build| build.on(machine, &self.package))
            .min_by_key(badness);
        // Nobody waits for code that is never loaded.
        let matters =
            |finding: &Finding| self.weight > Severity::Note || finding.code != Code::PtxJit;
        best.into_iter()
            .flatten()
            .filter(matters)
            .map(|finding| finding.at_most(self.weight))
            .collect()
    }
}

impl Build {
    fn on(&self, machine: &Machine, package: &str) -> Vec<Finding> {
        let runtime = self.runtime.and_then(|(runtime, doubt)| {
            Some(
                machine
                    .driver
                    .check_runtime(runtime, package)?
                    .doubted(doubt),
            )
        });
        let kernels = self
            .kernels
            .as_ref()
            .and_then(|kernels| kernels.check(machine, package));
        let has_rival = self.rivals.iter().any(|rival| {
            rival
                .check(machine, package)
                .is_none_or(|finding| !finding.is_error())
        });
        let kernels = kernels.map(|finding| {
            finding.doubted(has_rival.then_some("a larger part of the package does run"))
        });
        let own = runtime
            .into_iter()
            .chain(kernels)
            .map(|finding| finding.about(package, &self.path));
        let findings = self
            .linking
            .iter()
            .cloned()
            .chain(own)
            .filter(|finding| !machine.ignore.contains(&finding.code));
        findings
            .map(|finding| finding.doubted(self.doubt.as_deref()))
            .collect()
    }
}
