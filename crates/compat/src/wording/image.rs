//! Words for what is so about an image on every node.

use super::{Words, linking};
use crate::{
    problem::{Overwrite, UnmatchedCause},
    tables::frameworks::{BackEnd, Framework},
};
use cudafit_facts::path;
use cudafit_text as text;

/// Enough for any real image, and few enough to read.
const MAX_CHOICES: usize = 8;
const MAX_NAME_BYTES: usize = 100;

const WASTES_GPU: &str = "so it holds a GPU and computes on the CPU";

pub(super) fn cpu_only_framework(
    package: &str,
    framework: &Framework,
    overwrite: Option<&Overwrite>,
    is_alone: bool,
) -> Words {
    let Framework { name, remedy, .. } = framework;
    let result = if is_alone {
        WASTES_GPU
    } else {
        "so the workload's use of it runs on the CPU"
    };
    let is = format!("{package} is a build of {name} with no CUDA back end");
    match overwrite {
        Some(overwrite) => Words::new(
            format!(
                "{is}, and overwrote the files of {}, {result}",
                overwrite.loser
            ),
            linking::undo(overwrite),
        ),
        None if is_alone => Words::new(
            format!("{is}, {result}"),
            format!("{remedy}, or do not ask for a GPU"),
        ),
        None => Words::new(
            format!("{is}, {result}"),
            format!("{remedy}, unless that is intended"),
        ),
    }
}

pub(super) fn back_end_not_linked(program: &str, back_end: &BackEnd) -> Words {
    let BackEnd { core, cuda } = back_end;
    Words::new(
        format!("{program} links lib{core} but not lib{cuda}, {WASTES_GPU}"),
        format!("Link with -Wl,--no-as-needed -l{cuda}"),
    )
}

pub(super) fn no_cuda_code() -> Words {
    Words::new(
        "no CUDA code was found",
        "Nothing was judged. Code that is downloaded or compiled at run time cannot be seen",
    )
}

pub(super) fn no_cuda_code_reached() -> Words {
    Words::new(
        "the start reaches none of the image's CUDA code",
        "Nothing was judged. If it does use a package, name that in `uses`",
    )
}

pub(super) fn too_intricate() -> Words {
    Words::new(
        "the image and its start are too intricate to judge in bounded time and memory",
        "Nothing was judged. Remove the CUDA files that the workload does not use, or simplify its command",
    )
}

pub(super) fn damaged_file(file: &str, damage: &str) -> Words {
    Words::new(
        format!("{} could not be read whole: {damage}", path::name(file)),
        "Check that the file is complete",
    )
}

pub(super) fn unmatched_uses(name: &str, cause: UnmatchedCause, choices: &[String]) -> Words {
    let name = text::shorten(name, MAX_NAME_BYTES);
    let why = match cause {
        UnmatchedCause::Absent => "is absent from the image, or holds no CUDA code",
        UnmatchedCause::Support => "cannot decide, because it only supports other software",
        UnmatchedCause::NoKernels => "cannot decide, because it has no kernels",
    };
    let mut shown: Vec<String> = choices.iter().take(MAX_CHOICES).cloned().collect();
    if choices.len() > MAX_CHOICES {
        shown.push(format!("{} more", choices.len() - MAX_CHOICES));
    }
    let (hint, remedy) = if shown.is_empty() {
        (
            "nothing in the image can be named".to_owned(),
            "Remove the name",
        )
    } else {
        (
            format!("it can name {}", text::list(shown)),
            "Correct the name, or remove it",
        )
    };
    Words::new(
        format!("uses names \"{name}\", which {why}; {hint}"),
        remedy,
    )
}
