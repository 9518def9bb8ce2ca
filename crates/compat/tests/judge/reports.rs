//! Small reports, and short ways to ask about them.

use cudafit_compat::{Code, Container, Judge, Judgement, Node, Report, Severities, Severity};
use cudafit_facts::{Binary, BinaryKind, KernelSet, Package};

pub(crate) const SITE: &str = "/usr/lib/python3.11/site-packages";

/// Kernels by how they fare on an H100.
pub(crate) const NATIVE: &str = "sm_70 sm_80 sm_90";
pub(crate) const BY_PTX: &str = "sm_70 sm_80 compute_80@8.0";
pub(crate) const TOO_OLD: &str = "sm_70 sm_80";

/// `kernels` are the entries of its one container, if it has any.
pub(crate) fn library(path: &str, kernels: &str) -> Binary {
    let mut binary = Binary {
        path: path.to_owned(),
        size: 1 << 24,
        ..Binary::default()
    };
    if !kernels.is_empty() {
        binary.kernels.push(KernelSet {
            entries: kernels.split(' ').map(|it| it.parse().unwrap()).collect(),
            containers: 1,
            bytes: 1000,
            ..KernelSet::default()
        });
    }
    binary
}

pub(crate) fn program(path: &str, kernels: &str) -> Binary {
    Binary {
        kind: BinaryKind::Program,
        ..library(path, kernels)
    }
}

/// Adds a pip package with one library, and returns that.
pub(crate) fn install<'a>(report: &'a mut Report, name: &str, kernels: &str) -> &'a mut Binary {
    install_in(report, SITE, name, kernels)
}

pub(crate) fn install_in<'a>(
    report: &'a mut Report,
    site: &str,
    name: &str,
    kernels: &str,
) -> &'a mut Binary {
    let mut binary = library(&format!("{site}/{name}/lib{name}.so"), kernels);
    binary.package = Some(report.packages.len());
    report.packages.push(Package {
        name: name.to_owned(),
        version: "1.0".to_owned(),
        location: site.to_owned(),
        modules: [name.to_owned()].into(),
        ..Package::default()
    });
    report.binaries.push(binary);
    report.binaries.last_mut().unwrap()
}

/// An image of packages, each given by its name and kernels.
pub(crate) fn image(packages: &[(&str, &str)]) -> Report {
    let mut report = Report::default();
    for (name, kernels) in packages {
        install(&mut report, name, kernels);
    }
    report
}

/// `gpus` are separated by commas.
pub(crate) fn node(gpus: &str, driver: &str) -> Node {
    let mut gpus = gpus.split(',').map(|gpu| gpu.parse().unwrap());
    let mut node = Node::new(gpus.next().unwrap(), driver.parse().unwrap());
    node.gpus.extend(gpus);
    node
}

pub(crate) fn h100() -> Node {
    node("H100", "570")
}

/// Through a shell.
pub(crate) fn running(command: &str) -> Container {
    let mut container = Container::default();
    container.command = ["sh", "-c", command].map(str::to_owned).into();
    container
}

pub(crate) fn judge(report: &Report) -> Judge {
    Judge::new(report, &Container::default())
}

pub(crate) fn judge_with(report: &Report, code: Code, severity: Severity) -> Judge {
    let severities = Severities::from([(code, severity)]);
    Judge::with_severities(report, &Container::default(), &severities)
}

/// "degraded: warning PtxJit, note NoKernelImage"
pub(crate) fn summary(judgement: &Judgement) -> String {
    let findings = judgement.findings.iter();
    let findings: Vec<String> = findings
        .map(|finding| format!("{} {}", finding.severity, finding.code))
        .collect();
    format!("{}: {}", judgement.verdict, findings.join(", "))
}
