//! Words for what is so about an image on every node.

use super::Words;
use crate::tables::frameworks::{BackEnd, Framework};
use cudafit_facts::path;

const WASTES_GPU: &str = "so it holds a GPU and computes on the CPU";

pub(super) fn cpu_only_framework(package: &str, framework: &Framework) -> Words {
    let Framework { name, remedy, .. } = framework;
    Words::new(
        format!("{package} is a build of {name} with no CUDA back end, {WASTES_GPU}"),
        format!("{remedy}, or do not ask for a GPU"),
    )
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

pub(super) fn damaged_file(file: &str, damage: &str) -> Words {
    Words::new(
        format!("{} could not be read whole: {damage}", path::name(file)),
        "Check that the file is complete",
    )
}
