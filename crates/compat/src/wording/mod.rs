//! All of the judge's English. It is written last, and only for what is shown.
//!
//! A message names the file, what it has and what the node has. A remedy names the way out, and first
//! the one that is open to a tenant.

mod amendments;
mod builds;
mod codes;
mod compilers;
mod doubts;
mod drivers;
mod image;
mod kernels;
mod linking;
mod reasons;

use crate::{
    Finding,
    evidence::{Basis, Evidence, Role},
    issue::{Issue, Subject},
    problem::Problem,
    weigh::Weight,
};
use cudafit_facts::path;
use cudafit_text as text;

/// Names come from images, so they could be of any length.
const MAX_TEXT_BYTES: usize = 1000;

struct Words {
    message: String,
    symptom: String,
    remedy: String,
}

impl Words {
    fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            symptom: String::new(),
            remedy: remedy.into(),
        }
    }

    fn seen_as(mut self, symptom: impl Into<String>) -> Self {
        self.symptom = symptom.into();
        self
    }
}

pub(crate) fn finding(issue: &Issue, weight: Weight) -> Finding {
    let no_file = Subject::default();
    let subject = issue.subject.as_deref().unwrap_or(&no_file);
    let mut words = words(&issue.problem, &named_in_message(issue, subject), subject);
    if let Some(doubt) = weight.doubt {
        words.message += &format!("; not certain, because {}", doubts::reason(doubt));
    }
    Finding {
        code: issue.code(),
        severity: weight.severity,
        certainty: weight.certainty,
        package: tidy(&subject.package),
        path: tidy(&subject.path),
        message: tidy(&words.message),
        symptom: tidy(&words.symptom),
        remedy: tidy(&words.remedy),
        because: reasons::because(issue).iter().map(|it| tidy(it)).collect(),
    }
}

/// What is wrong with a side library is not wrong with its whole package.
fn named_in_message(issue: &Issue, subject: &Subject) -> String {
    let file = path::name(&subject.path);
    let is_side = matches!(
        issue.role,
        Role::Side
            | Role::Imported
            | Role::FastPath
            | Role::Specialised
            | Role::Support
            | Role::Optional
    );
    if is_side && *subject.package != *file && !issue.problem.is_about_a_compiler() {
        format!("{file} in {}", subject.package)
    } else {
        subject.package.to_string()
    }
}

/// Why a root counts.
pub(crate) fn counted(root: &str, basis: &Basis) -> Vec<String> {
    let sentences = reasons::way_to(root, basis.evidence, &basis.trail);
    sentences.iter().map(|it| tidy(it)).collect()
}

/// Why a root does not count.
pub(crate) fn set_aside(root: &str, evidence: Evidence) -> String {
    tidy(&reasons::standing_of(root, evidence))
}

fn tidy(raw: &str) -> String {
    // Escaping makes no text shorter, so what lies this far beyond the end is never shown.
    let start = &raw[..raw.floor_char_boundary(2 * MAX_TEXT_BYTES)];
    text::shorten(&text::printable(start), MAX_TEXT_BYTES).into_owned()
}

fn words(problem: &Problem, package: &str, subject: &Subject) -> Words {
    let path = subject.path.as_str();
    match problem {
        Problem::Link(problem) => linking::link(problem, package, path),
        Problem::Libcuda(chooser, problem) => drivers::libcuda(problem, chooser, path),
        Problem::Kernels {
            gpu,
            driver,
            problem,
        } => kernels::kernels(problem, package, subject, *gpu, driver),
        Problem::RuntimeTooNew {
            runtime,
            assumed,
            driver,
        } => drivers::runtime_too_new(package, *runtime, *assumed, driver),
        Problem::DriverLacksFunctions { functions, driver } => {
            drivers::lacks_functions(package, path, *functions, driver)
        }
        Problem::CompilerPtxTooNew {
            compiler,
            version,
            driver,
        } => compilers::ptx_too_new(package, *compiler, *version, driver),
        Problem::CompilerTooNew {
            compiler,
            version,
            driver,
        } => compilers::too_new(package, *compiler, *version, driver),
        Problem::GpuUnknownToCompiler {
            compiler,
            version,
            gpu,
            is_fatal,
        } => compilers::unknown_gpu(package, *compiler, *version, *gpu, *is_fatal),
        Problem::GpuUnknownToXla { newest, gpu } => {
            compilers::gpu_unknown_to_xla(package, *newest, *gpu)
        }
        Problem::RequirementUnmet {
            requirement,
            gpu,
            driver,
        } => drivers::requirement_unmet(requirement, gpu, *driver),
        Problem::UnsupportedGpu {
            gpu,
            driver,
            branches,
        } => drivers::unsupported_gpu(gpu, *driver, branches),
        Problem::NodeUnhealthy { count, example } => drivers::node_unhealthy(*count, example),
        Problem::CpuOnlyFramework {
            framework,
            overwrite,
            is_alone,
        } => image::cpu_only_framework(package, framework, overwrite.as_ref(), *is_alone),
        Problem::BackEndNotLinked(back_end) => image::back_end_not_linked(package, back_end),
        Problem::UnmatchedUses {
            name,
            cause,
            choices,
        } => image::unmatched_uses(name, *cause, choices),
        Problem::NoCudaCode => image::no_cuda_code(),
        Problem::NoCudaCodeReached => image::no_cuda_code_reached(),
        Problem::TooIntricate => image::too_intricate(),
        Problem::DamagedFile { damage } => image::damaged_file(path, damage),
    }
}
