//! `inspect`: what does this image need?

use crate::{
    help::SOURCE_HELP,
    images::ImageFlags,
    output::{self, Answer, Output},
};
use cudafit_compat::{
    Container, Judge, Report, RootNeeds,
    tables::gpus::{ARCHITECTURES, Architecture},
};
use cudafit_facts::Binary;
use cudafit_text as text;
use cudafit_text::printable;
use serde::Serialize;
use std::collections::BTreeSet;

/// One screen.
const MAX_ROOTS: usize = 6;
const MAX_NAMES: usize = 8;

/// Show the GPUs that an image runs on, and the least driver for each
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl cudafit inspect pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
  kubectl cudafit inspect ./xgboost-1.6.2-py3-none-manylinux2014_x86_64.whl
  kubectl cudafit inspect docker-archive:trainer.tar -o json > trainer.json")]
pub(crate) struct Arguments {
    #[arg(help = SOURCE_HELP)]
    source: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    images: ImageFlags,
}

/// `needs` is derived from the rest, and is not read back.
#[derive(Serialize)]
struct Inspection<'a> {
    #[serde(flatten)]
    report: &'a Report,
    needs: &'a [RootNeeds],
}

pub(crate) async fn run(arguments: Arguments) -> anyhow::Result<Answer> {
    let report = arguments
        .images
        .open()?
        .scan(&arguments.source, arguments.images.platform.as_deref())
        .await?;
    let judge = Judge::new(&report, &Container::default());
    let needs = judge.needs();
    arguments.output.answer(
        &Inspection {
            report: &report,
            needs: &needs,
        },
        || {
            let mut text = format!(
                "{} ({})\n",
                printable(&arguments.source),
                printable(&report.architecture)
            );
            text.extend(needs.iter().take(MAX_ROOTS).map(root));
            if needs.len() > MAX_ROOTS {
                text += &format!(
                    "\n{}, listed by -o json\n",
                    text::count(needs.len() - MAX_ROOTS, "more root")
                );
            }
            text + &rest(&report, &needs) + &output::findings(&judge.constant_findings())
        },
    )
}

fn root(needs: &RootNeeds) -> String {
    let heading = format!(
        "\n{} ({})\n",
        printable(&needs.root),
        printable(&needs.path)
    );
    let listed: Vec<&Architecture> = ARCHITECTURES
        .iter()
        .filter(|it| !it.examples.is_empty())
        .collect();
    let mut rows = vec![
        ["CAPABILITY", "GPUS", "RUNS", "LEAST DRIVER"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for alike in listed.chunk_by(|a, b| outcome(needs, a) == outcome(needs, b)) {
        let (runs, driver) = outcome(needs, alike[0]);
        let capabilities = span(alike.iter().map(|architecture| architecture.capability));
        let examples = span(alike.iter().map(|architecture| architecture.examples));
        rows.push(vec![capabilities, examples, runs.to_owned(), driver]);
    }
    heading + &output::table("  ", &rows) + &output::findings(&needs.findings)
}

/// Whether it runs there, and on which driver at least.
fn outcome(needs: &RootNeeds, architecture: &Architecture) -> (&'static str, String) {
    match needs
        .gpus
        .iter()
        .find(|need| need.capability == architecture.capability)
    {
        Some(need) if need.jit => ("after compiling PTX", need.least_driver.to_string()),
        Some(need) => ("yes", need.least_driver.to_string()),
        None => ("no", "-".to_owned()),
    }
}

/// "FIRST to LAST", or the only one.
fn span(mut items: impl Iterator<Item = impl ToString>) -> String {
    let first = items
        .next()
        .map(|first| first.to_string())
        .unwrap_or_default();
    match items.last() {
        Some(last) => format!("{first} to {}", last.to_string()),
        None => first,
    }
}

/// Names the other holders of CUDA code.
fn rest(report: &Report, needs: &[RootNeeds]) -> String {
    let with_code = report
        .binaries
        .iter()
        .filter(|binary| has_cuda_code(binary));
    let mut names: BTreeSet<String> = with_code.map(|binary| owner_of(report, binary)).collect();
    for root in needs {
        names.remove(&root.root);
    }
    if names.is_empty() {
        return String::new();
    }
    let mut shown: Vec<String> = names.iter().take(MAX_NAMES).cloned().collect();
    if names.len() > MAX_NAMES {
        shown.push(format!("{} more", names.len() - MAX_NAMES));
    }
    let lead = if needs.is_empty() {
        "No program or framework has kernels. CUDA code is in"
    } else {
        "Other CUDA code is in"
    };
    format!("\n{lead} {}\n", printable(&text::list(shown)))
}

fn has_cuda_code(binary: &Binary) -> bool {
    !binary.kernels.is_empty() || binary.runtime.is_some() || binary.compiler.is_some()
}

fn owner_of(report: &Report, binary: &Binary) -> String {
    match binary.package.and_then(|at| report.packages.get(at)) {
        Some(package) => format!("{} {}", package.name, package.version)
            .trim_end()
            .to_owned(),
        None => binary.file_name().to_owned(),
    }
}
