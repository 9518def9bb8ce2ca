//! All of the judge's English. It is written last, and only for what is shown.
//!
//! A message names the file, what it has and what the node has. A remedy names the way out.

mod doubts;
mod drivers;
mod image;
mod kernels;
mod linking;
mod reasons;

use crate::{
    Finding,
    evidence::{Basis, Evidence},
    issue::Issue,
    problem::Problem,
    weigh::Weight,
};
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
    let subject = issue.subject.as_deref();
    let package = subject.map_or("", |subject| &subject.package);
    let path = subject.map_or("", |subject| &subject.path);
    let mut words = words(&issue.problem, package, path);
    if let Some(doubt) = weight.doubt {
        words.message += &format!("; not certain, because {}", doubts::reason(doubt));
    }
    Finding {
        code: issue.code(),
        severity: weight.severity,
        certainty: weight.certainty,
        package: tidy(package),
        path: tidy(path),
        message: tidy(&words.message),
        symptom: tidy(&words.symptom),
        remedy: tidy(&words.remedy),
        because: reasons::because(issue).iter().map(|it| tidy(it)).collect(),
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

fn words(problem: &Problem, package: &str, path: &str) -> Words {
    match problem {
        Problem::Link(problem) => linking::link(problem, package, path),
        Problem::Libcuda(chooser, problem) => drivers::libcuda(problem, chooser, path),
        Problem::Kernels {
            gpu,
            driver,
            problem,
        } => kernels::kernels(problem, package, *gpu, driver),
        Problem::RuntimeTooNew {
            runtime,
            assumed,
            driver,
        } => drivers::runtime_too_new(package, *runtime, *assumed, driver),
        Problem::CompilerTooNew {
            compiler,
            version,
            driver,
        } => kernels::compiler_too_new(package, *compiler, *version, driver),
        Problem::GpuUnknownToCompiler {
            compiler,
            version,
            gpu,
        } => kernels::gpu_unknown_to_compiler(package, *compiler, *version, *gpu),
        Problem::GpuUnknownToXla { newest, gpu } => {
            kernels::gpu_unknown_to_xla(package, *newest, *gpu)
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
        Problem::CpuOnlyFramework(framework) => image::cpu_only_framework(package, framework),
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
