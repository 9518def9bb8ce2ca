//! Words for libraries and symbols that a process lacks.

use super::Words;
use crate::{load::Via, problem::LinkProblem};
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
        } => {
            let through = match via {
                Some(via) => format!(" through {}", search_step(via)),
                None => String::new(),
            };
            let message = format!(
                "{package} mixes CUDA libraries: {importer} gets {provider}{through}, which lacks {}",
                text::list(symbols)
            );
            let remedy = match better_dir {
                Some(dir) => {
                    format!("Put {dir} first on the library path, or remove the other copy")
                }
                None => format!("Install the version of {needed} that {importer} was built with"),
            };
            let symbol = symbols.last().map_or("", String::as_str);
            Words::new(message, remedy).seen_as(format!("{importer}: undefined symbol: {symbol}"))
        }
        LinkProblem::Absent { needed } => Words::new(
            format!("{package} needs {needed}, which is nowhere in the image"),
            format!("Install the CUDA package that holds {needed}"),
        )
        .seen_as(cannot_open(needed)),
        LinkProblem::OffSearchPath { needed, dir } => Words::new(
            format!("{package} needs {needed}, which is not on the search path"),
            format!("Add {dir} to LD_LIBRARY_PATH"),
        )
        .seen_as(cannot_open(needed)),
    }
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
