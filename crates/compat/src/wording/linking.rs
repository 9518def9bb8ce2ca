//! Words for libraries and symbols that a process lacks.

use super::Words;
use crate::{
    load::Via,
    problem::{Context, LinkProblem, Overwrite},
    tables::libraries::{self, Packages},
};
use cudafit_facts::path;
use cudafit_text as text;

pub(super) fn link(problem: &LinkProblem, package: &str, importer_path: &str) -> Words {
    let importer = path::name(importer_path);
    match problem {
        LinkProblem::MissingSymbols {
            needed,
            provider,
            via,
            symbols,
            better_dir,
            overwrite,
        } => {
            let through = match via {
                Some(via) => format!(" through {}", search_step(via)),
                None => String::new(),
            };
            let mut message = format!(
                "{package} mixes CUDA libraries: {importer} gets {provider}{through}, which lacks {}",
                text::list(symbols)
            );
            let remedy = match (overwrite, better_dir) {
                (Some(overwrite), _) => {
                    message += &format!("; {} overwrote the copy of {}", overwrite.winner, overwrite.loser);
                    undo(overwrite)
                }
                (None, Some(dir)) => {
                    format!("Put {dir} first on the library path, or remove the other copy")
                }
                (None, None) => format!("Install the version of {needed} that {importer} was built with"),
            };
            let symbol = symbols.last().map_or("", String::as_str);
            Words::new(message, remedy).seen_as(format!("{importer}: undefined symbol: {symbol}"))
        }
        LinkProblem::Absent {
            needed,
            toolkit,
            context,
        } => Words::new(
            format!("{package} needs {needed}, which is nowhere in the image"),
            supply(package, needed, *toolkit, context.as_ref()),
        )
        .seen_as(cannot_open(needed)),
        LinkProblem::NotLoadedFirst { needed, dir } => Words::new(
            format!("{package} needs {needed}, which is not on the search path, and nothing loads it first"),
            format!("Add {dir} to LD_LIBRARY_PATH"),
        )
        .seen_as(cannot_open(needed)),
        LinkProblem::OffSearchPath { needed, dir } => Words::new(
            format!("{package} needs {needed}, which is not on the search path"),
            format!("Add {dir} to LD_LIBRARY_PATH"),
        )
        .seen_as(cannot_open(needed)),
    }
}

pub(super) fn undo(Overwrite { winner, loser }: &Overwrite) -> String {
    format!("Uninstall both {winner} and {loser}, and then install {loser} alone")
}

/// Where the image is made for another CUDA, adding this one's libraries is seldom the cure.
fn supply(package: &str, needed: &str, toolkit: Option<u16>, context: Option<&Context>) -> String {
    let name = without_version(package);
    let holder = match libraries::packages_with(needed, toolkit) {
        Some(Packages {
            wheel: Some(wheel),
            conda,
        }) => format!("{wheel} with pip or {conda} with conda"),
        Some(Packages { conda, .. }) => format!("{conda} with conda"),
        None => format!("the CUDA package that holds {needed}"),
    };
    match toolkit.zip(context) {
        Some((own, Context::Framework(framework, cuda))) => format!(
            "{name} is built for CUDA {own} and {} for {cuda}; install the {name} that matches",
            without_version(framework)
        ),
        Some((own, Context::Libraries(other))) => format!(
            "{name} is built for CUDA {own}, and the image has CUDA {other}; use a build of it for CUDA {other}, or install {holder}"
        ),
        None => format!("Install {holder}"),
    }
}

fn without_version(package: &str) -> &str {
    package.split(' ').next().unwrap_or(package)
}

fn cannot_open(needed: &str) -> String {
    format!("{needed}: cannot open shared object file")
}

pub(super) fn search_step(via: &Via) -> &str {
    match via {
        Via::Preload => "LD_PRELOAD",
        Via::Rpath => "RPATH",
        Via::LibraryPath => "LD_LIBRARY_PATH",
        Via::Runpath => "RUNPATH",
        Via::Cache => "/etc/ld.so.cache",
        Via::Conf(file) => file,
        Via::Default => "the default search path",
    }
}
