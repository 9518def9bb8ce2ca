//! The one result that a verdict expects of a launch. docs/gpu-check.md has the rules as a table.

use super::{Fixture, Outcome, Variables};
use cudafit_cluster::outcome::fatal_error;
use cudafit_compat::{
    Certainty, Code, Finding, Judgement, Node, Severity, Verdict, tables::errors::CudaError,
};
use std::{fmt, ops::RangeInclusive};

const INVALID_IMAGE: i32 = 200;
const NO_KERNEL_IMAGE: i32 = 209;
const PTX_TOO_NEW: i32 = 222;
const PTX_DISABLED: i32 = 223;

/// The driver's own words for each, which are a finding's symptom.
const MESSAGES: [(i32, &str); 4] = [
    (INVALID_IMAGE, "device kernel image is invalid"),
    (NO_KERNEL_IMAGE, "no kernel image is available"),
    (PTX_TOO_NEW, "compiled with an unsupported toolchain"),
    (PTX_DISABLED, "PTX JIT compilation was disabled"),
];

const DISABLE_PTX: &str = "CUDA_DISABLE_PTX_JIT";

/// The oldest branch that was seen to read a concatenated group.
const READS_GROUPS: u16 = 595;

/// A fixture with two faults, a group and PTX that is too new. Its finding may name one, and the driver the other.
struct TwoFaults {
    fixture: &'static str,
    /// The major capabilities for which the group has code.
    gpus: RangeInclusive<u16>,
    error: i32,
    reason: &'static str,
}

/// What an H200 with driver 580 gave.
static TWO_FAULTS: [TwoFaults; 2] = [
    TwoFaults {
        fixture: "cuda13-concat.fatbin",
        gpus: 8..=9,
        error: PTX_TOO_NEW,
        reason: "the driver passes over the group, and the PTX beside it is too new",
    },
    TwoFaults {
        fixture: "cuda13-concat-options.fatbin",
        gpus: 8..=u16::MAX,
        error: NO_KERNEL_IMAGE,
        reason: "all its code lies in groups, which the driver passes over",
    },
];

/// These stop an engine before it has a device, and some engines then go on with the CPU and raise nothing.
const HIDE_THE_GPU: [CudaError; 5] = [
    CudaError::DriverTooOld,
    CudaError::CompatConflict,
    CudaError::MissingLibrary,
    CudaError::CpuOnlyBuild,
    CudaError::StubDriver,
];

#[derive(Debug, Clone, PartialEq)]
pub struct Expectation {
    kind: Kind,
    /// A clause that can follow "because".
    pub reason: &'static str,
}

#[derive(Debug, Clone, PartialEq)]
enum Kind {
    Runs,
    /// With one of these errors, or with any if the verdict names none.
    Fails(Vec<Outcome>),
}

impl Expectation {
    /// A fixture has one kernel and is sure to launch it, so a failure that is merely possible is expected too.
    pub fn of_fixture(fixture: &Fixture, node: &Node, variables: &Variables) -> Self {
        if is_disabled_before_too_new(fixture, node, variables) {
            let reason = "the driver does not read the version of PTX that is disabled";
            return Self::error(PTX_DISABLED, reason);
        }
        let judgement = fixture.judge(node, variables);
        let named = Self::by_findings(fixture, &judgement);
        match two_faults(fixture, node) {
            Some(faults) if !named.is_to_run() && !cannot_unpack(&judgement) => {
                Self::error(faults.error, faults.reason)
            }
            _ => named,
        }
    }

    /// A failure that is merely possible lies in a part of an engine that one small kernel does not use.
    pub fn of_engine(judgement: &Judgement) -> Self {
        if has_no_code(judgement) {
            // Any other error would mean that the scan or the launch has missed the engine.
            let errors = vec![Outcome::NoGpu, Outcome::Raised(CudaError::CpuOnlyBuild)];
            return Self::fails(errors, "cudafit found no CUDA code for this start");
        }
        let findings = judgement.findings.iter();
        let stoppers = Vec::from_iter(findings.filter(|it| stops_engine(it)));
        if stoppers.is_empty() {
            return Self::runs("no failure is proven or likely");
        }
        let reason = "a failure is proven or likely, or the build is for the CPU";
        Self::fails(errors_raised_for(&stoppers), reason)
    }

    pub fn is_to_run(&self) -> bool {
        self.kind == Kind::Runs
    }

    pub fn is_met_by(&self, outcome: Outcome) -> bool {
        match &self.kind {
            Kind::Runs => outcome == Outcome::Runs,
            Kind::Fails(errors) if errors.is_empty() => outcome.is_refusal(),
            Kind::Fails(errors) => errors.contains(&outcome),
        }
    }

    fn by_findings(fixture: &Fixture, judgement: &Judgement) -> Self {
        if has_no_code(judgement) {
            let reason = "cudafit found no code that a driver loads by itself";
            return Self::error(NO_KERNEL_IMAGE, reason);
        }
        if let Some((finding, named)) = gravest_load_error(judgement) {
            if is_bare_cubin_under_forced_ptx(fixture, finding) {
                return Self::runs("forcing PTX rules out only the cubins in a fatbin");
            }
            return Self::error(named, "a finding names that error");
        }
        if judgement.findings.iter().any(warns_of_runtime) {
            let reason = "it is from a newer major version of CUDA than the driver";
            Self::error(INVALID_IMAGE, reason)
        } else if judgement.verdict == Verdict::Incompatible {
            Self::fails(Vec::new(), "it is rejected, though no error is named")
        } else {
            Self::runs("no finding names an error")
        }
    }

    fn runs(reason: &'static str) -> Self {
        let kind = Kind::Runs;
        Self { kind, reason }
    }

    fn fails(errors: Vec<Outcome>, reason: &'static str) -> Self {
        let kind = Kind::Fails(errors);
        Self { kind, reason }
    }

    fn error(code: i32, reason: &'static str) -> Self {
        Self::fails(vec![Outcome::Error(code)], reason)
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Runs => f.pad("runs"),
            Kind::Fails(errors) if errors.is_empty() => f.pad("fails"),
            Kind::Fails(errors) => {
                let texts = Vec::from_iter(errors.iter().map(Outcome::to_string));
                f.pad(&texts.join(" or "))
            }
        }
    }
}

/// The finding names the PTX's version or a lack of kernels, since unsetting the variable would not help.
fn is_disabled_before_too_new(fixture: &Fixture, node: &Node, variables: &Variables) -> bool {
    let mut others = variables.clone();
    if others.remove(DISABLE_PTX).as_deref() != Some("1") {
        return false;
    }
    let otherwise = Expectation::of_fixture(fixture, node, &others);
    otherwise.kind == Kind::Fails(vec![Outcome::Error(PTX_TOO_NEW)])
}

/// A warning about the node alone changes the verdict, and leaves the note.
fn has_no_code(judgement: &Judgement) -> bool {
    let mut findings = judgement.findings.iter();
    judgement.verdict == Verdict::Unknown || findings.any(|it| it.code == Code::NoCudaCode)
}

fn gravest_load_error(judgement: &Judgement) -> Option<(&Finding, i32)> {
    for finding in &judgement.findings {
        for (code, message) in MESSAGES {
            if finding.severity != Severity::Note && finding.symptom.contains(message) {
                return Some((finding, code));
            }
        }
    }
    None
}

/// The judge dates a program's runtime by its PTX, and then says nothing more of its cubins. A module load has no
/// runtime, so it meets those.
fn warns_of_runtime(finding: &Finding) -> bool {
    finding.code == Code::DriverTooOld && finding.severity != Severity::Note
}

/// A report does not tell a bare cubin from a fatbin that holds one, so the judge only warns. The file's name tells.
fn is_bare_cubin_under_forced_ptx(fixture: &Fixture, finding: &Finding) -> bool {
    fixture.name.ends_with(".cubin")
        && finding.severity == Severity::Warning
        && finding.message.contains("CUDA_FORCE_PTX_JIT")
}

fn two_faults(fixture: &Fixture, node: &Node) -> Option<&'static TwoFaults> {
    if node.driver.branch() >= READS_GROUPS {
        return None;
    }
    let major = node.gpus.first()?.capability.major;
    let mut all = TWO_FAULTS.iter();
    all.find(|it| it.fixture == fixture.name && it.gpus.contains(&major))
}

/// No other invalid image is proven.
fn cannot_unpack(judgement: &Judgement) -> bool {
    match gravest_load_error(judgement) {
        Some((finding, INVALID_IMAGE)) => finding.certainty == Certainty::Proven,
        _ => false,
    }
}

fn stops_engine(finding: &Finding) -> bool {
    let is_cpu_only = finding.code == Code::CpuOnlyBuild && finding.severity != Severity::Note;
    is_cpu_only || finding.certainty >= Certainty::Likely
}

/// The engine may meet any of the findings first. The list is empty if one of them names no known error.
fn errors_raised_for(findings: &[&Finding]) -> Vec<Outcome> {
    let mut errors = Vec::new();
    for finding in findings {
        let Some(error) = fatal_error(&finding.symptom) else {
            return Vec::new();
        };
        if !errors.contains(&error) {
            errors.push(error);
        }
    }
    let mut outcomes = Vec::from_iter(errors.iter().copied().map(Outcome::Raised));
    if errors.iter().any(|error| HIDE_THE_GPU.contains(error)) {
        outcomes.push(Outcome::NoGpu);
    }
    outcomes
}
