//! The image's own libcuda, and what it demands of the container runtime. The libraries are NVIDIA's real ones.

use crate::prelude::*;

#[test]
fn a_stub_is_an_error_only_where_it_outranks_the_nodes_driver() {
    let (root, stubs) = (
        Rootfs::trainer(VOLTA_TO_HOPPER),
        "usr/local/cuda/lib64/stubs",
    );
    root.copy(
        &tool("drivers/stub/targets/x86_64-linux/lib/stubs/libcuda.so"),
        &format!("{stubs}/libcuda.so"),
    );
    let on_path = format!("--env LD_LIBRARY_PATH=/{stubs}");
    check(&root, "A100", "550", &on_path).is_compatible();
    root.link(&format!("{stubs}/libcuda.so.1"), "libcuda.so");
    assert_says(
        check(&root, "A100", "550", &on_path).is("incompatible", "StubDriver"),
        &["LD_LIBRARY_PATH", "stub library"],
    );
    check(&root, "A100", "550", "").is_compatible();
}

#[test]
fn a_compat_driver_helps_an_older_data_centre_node_and_breaks_others() {
    let (root, compat) = (Rootfs::trainer(HOPPER_BY_PTX), "usr/local/cuda/compat");
    root.copy(
        &tool("drivers/575/cuda-compat/libcuda.so.575.57.08"),
        &format!("{compat}/libcuda.so.575.57.08"),
    );
    root.link(&format!("{compat}/libcuda.so.1"), "libcuda.so.575.57.08");
    let forced = format!("--env LD_LIBRARY_PATH=/{compat}");
    assert_says(
        check(&root, "H100", "535.104.05", "").is("degraded", "ForwardCompat"),
        &["575.57.08"],
    );
    check(&root, "A100", "535.104.05", "").is_compatible();
    check(&root, "A100", "580.65.06", "").is_compatible();
    assert_says(
        check(&root, "A100", "580.65.06", &forced).is("incompatible", "CompatConflict"),
        &["803"],
    );
    assert_says(
        check(&root, "GeForce RTX 4090", "550.54.15", "").is("incompatible", "CompatConflict"),
        &["804"],
    );
    // Its note does not list 545, so only the legacy runtime puts it first.
    check(&root, "A100", "545.23.06", "").is("degraded", "CompatConflict");
    check(&root, "A100", "545.23.06", "--runtime legacy").is("incompatible", "CompatConflict");
    check(&root, "A100", "545.23.06", "--runtime cdi").is_compatible();
}

#[test]
fn requirements_are_errors_only_under_the_runtime_that_enforces_them() {
    let root = Rootfs::trainer(VOLTA_TO_HOPPER);
    let require = |value: &str, gpu, more: &str| {
        let variable = format!("NVIDIA_REQUIRE_CUDA={value}");
        let flags = [vec!["--env", &variable], more.split_whitespace().collect()].concat();
        Plugin::default().check(&root.source(), gpu, "535.104.05", &flags)
    };
    let legacy = "--runtime legacy";
    assert_says(
        require("cuda>=12.4", "T4", legacy).is("incompatible", "RequirementUnmet"),
        &["unsatisfied condition: cuda>=12.4"],
    );
    require("cuda>=12.4", "T4", "").is("degraded", "RequirementUnmet");
    require("cuda>=12.4", "T4", "--runtime cdi").is_compatible();
    require(
        "cuda>=12.4",
        "T4",
        "--runtime legacy --env NVIDIA_DISABLE_REQUIRE=true",
    )
    .is_compatible();
    require(
        "cuda>=12.4",
        "T4",
        "--runtime legacy --env NVIDIA_DISABLE_REQUIRE=yes",
    )
    .is("incompatible", "RequirementUnmet");
    let alternatives = "cuda>=12.4 brand=tesla,driver>=535,driver<536";
    assert_ne!(
        require(alternatives, "Tesla T4", legacy).verdict(),
        "incompatible"
    );
    require(alternatives, "GeForce RTX 3090", legacy).is("incompatible", "RequirementUnmet");
    require("", "T4", "--runtime legacy --env CUDA_VERSION=12.4.1")
        .is("incompatible", "RequirementUnmet");
}
