//! Verdicts of the real plugin on real binaries, and their agreement with NVIDIA's and glibc's own tools.

mod archives;
mod cloud_nodes;
mod command_line;
mod compilers;
mod corpus;
mod cpu_builds;
mod driver_functions;
mod drivers;
mod fatbins;
mod following;
mod kernels;
mod launches;
mod linking;
mod matrix;
mod opened;
mod ptx;
mod recipes;
mod remedies;
mod roots;
mod secrets;
mod snapshots;
mod starts;
mod userland;
mod whole_images;

mod prelude {
    pub(crate) use cudafit_tests::{
        assert_says,
        cluster::{BLACKWELL_ONLY, HOPPER_BY_PTX, UP_TO_TURING, VOLTA_TO_HOPPER},
        fixture,
        plugin::{Checked, Plugin},
        rootfs::{Rootfs, SITE, kernels},
        tool, wheels,
    };
    pub(crate) use serde_json::json;

    /// `more` is split at spaces.
    pub(crate) fn check(root: &Rootfs, gpu: &str, driver: &str, more: &str) -> Checked {
        Plugin::default().check(
            &root.source(),
            gpu,
            driver,
            &Vec::from_iter(more.split_whitespace()),
        )
    }
}
