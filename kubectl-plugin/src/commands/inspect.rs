//! `inspect`: what does this image need?

use crate::{
    cli::SOURCE_HELP,
    images::ImageFlags,
    output::{self, Answer, Output},
};
use cudafit_compat::{Container, Judge, Need, Report, RootNeeds, tables::gpus::ARCHITECTURES};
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
    let listed = ARCHITECTURES
        .iter()
        .filter(|architecture| !architecture.examples.is_empty());
    let all: Vec<_> = listed
        .map(|architecture| {
            (
                architecture,
                needs
                    .gpus
                    .iter()
                    .find(|need| need.capability == architecture.capability),
            )
        })
        .collect();
    let answer = |need: Option<&Need>| need.map(|need| (need.least_driver, need.jit));

    let mut rows = vec![
        ["CAPABILITY", "GPUS", "RUNS", "LEAST DRIVER"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for run in all.chunk_by(|a, b| answer(a.1) == answer(b.1)) {
        let (first, last) = (run[0].0, run[run.len() - 1].0);
        let span = |from: String, to: String| {
            if run.len() == 1 {
                from
            } else {
                format!("{from} to {to}")
            }
        };
        let (runs, driver) = match answer(run[0].1) {
            Some((driver, false)) => ("yes", driver.to_string()),
            Some((driver, true)) => ("after compiling PTX", driver.to_string()),
            None => ("no", "-".to_owned()),
        };
        let capabilities = span(first.capability.to_string(), last.capability.to_string());
        rows.push(vec![
            capabilities,
            span(first.examples.to_owned(), last.examples.to_owned()),
            runs.to_owned(),
            driver,
        ]);
    }
    heading + &output::table("  ", &rows) + &output::findings(&needs.findings)
}

/// Names the other holders of CUDA code.
fn rest(report: &Report, needs: &[RootNeeds]) -> String {
    let with_code = report.binaries.iter().filter(|binary| {
        !binary.kernels.is_empty() || binary.runtime.is_some() || binary.compiler.is_some()
    });
    let owner = |binary: &cudafit_facts::Binary| match binary
        .package
        .and_then(|at| report.packages.get(at))
    {
        Some(package) => format!("{} {}", package.name, package.version)
            .trim_end()
            .to_owned(),
        None => binary.file_name().to_owned(),
    };
    let names: BTreeSet<String> = with_code
        .map(owner)
        .filter(|name| needs.iter().all(|root| root.root != *name))
        .collect();
    if names.is_empty() {
        return String::new();
    }
    let more = (names.len() > MAX_NAMES).then(|| format!("{} more", names.len() - MAX_NAMES));
    let lead = if needs.is_empty() {
        "No program or framework has kernels. CUDA code is in"
    } else {
        "Other CUDA code is in"
    };
    format!(
        "\n{lead} {}\n",
        printable(&text::list(
            names.iter().take(MAX_NAMES).cloned().chain(more)
        ))
    )
}
