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
        check(&root, "GeForce RTX 4090", "550.54.15", "--runtime cdi")
            .is("incompatible", "CompatConflict"),
        &["804"],
    );
    // Its note does not list 545, so only the legacy runtime is sure to put it first.
    check(&root, "A100", "545.23.06", "").is("degraded", "CompatConflict");
    check(&root, "A100", "545.23.06", "--runtime legacy").is("incompatible", "CompatConflict");
    check(&root, "A100", "545.23.06", "--runtime cdi").is("degraded", "CompatConflict");
}

/// With a real driver of branch 575 in `dir`.
fn with_driver_in(dir: &str, fatbin: &str) -> Rootfs {
    let root = Rootfs::trainer(fatbin);
    let name = "libcuda.so.575.57.08";
    root.copy(
        &tool(&format!("drivers/575/cuda-compat/{name}")),
        &format!("{dir}/{name}"),
    )
    .link(&format!("{dir}/libcuda.so.1"), name);
    root
}

#[test]
fn a_compat_driver_is_proven_to_conflict_only_where_nothing_can_put_the_nodes_first() {
    let root = with_driver_in("usr/local/cuda/compat", VOLTA_TO_HOPPER);
    let cure = "--env LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu";
    for (flags, expected) in [
        ("--runtime legacy", "proven CompatConflict"),
        ("--runtime none", "compatible"),
        ("", "likely CompatConflict"),
        (cure, "possible CompatConflict"),
        (
            &format!("--runtime legacy {cure}"),
            "possible CompatConflict",
        ),
    ] {
        let checked = check(&root, "GeForce RTX 3060", "570.211.01", flags);
        assert_eq!(checked.gist(), expected, "{flags}");
    }
}

#[test]
fn under_cdi_a_conflict_is_proven_only_where_every_container_toolkit_causes_it() {
    let root = with_driver_in("usr/local/cuda/compat", VOLTA_TO_HOPPER);
    for (gpu, driver, expected) in [
        ("A100", "555.42.06", "possible CompatConflict"),
        ("RTX 4090", "555.42.06", "possible CompatConflict"),
        ("RTX 4090", "550.54.15", "proven CompatConflict"),
        ("A100", "550.54.15", "compatible"),
        ("A100", "580.65.06", "compatible"),
    ] {
        let checked = check(&root, gpu, driver, "--runtime cdi");
        assert_eq!(checked.gist(), expected, "{gpu} with {driver}");
    }
    assert_says(
        check(&root, "A100", "555.42.06", "--runtime cdi").is("degraded", "CompatConflict"),
        &["803", "version of the node's container toolkit"],
    );

    // Neither the node's driver nor the image's would do.
    let needs_newer = with_driver_in("usr/local/cuda/compat", HOPPER_BY_PTX);
    let checked = check(&needs_newer, "H100", "555.42.06", "--runtime cdi");
    assert_eq!(checked.verdict(), "incompatible");
}

#[test]
fn with_no_hooks_an_old_driver_in_the_images_own_cache_is_loaded() {
    let root = with_driver_in("usr/local/cuda/compat", VOLTA_TO_HOPPER);
    root.file("etc/ld.so.conf", "/usr/local/cuda/compat\n");
    let mut ldconfig = std::process::Command::new("unshare");
    ldconfig.args(["--map-root-user", "/sbin/ldconfig", "-r"]);
    cudafit_tests::process::run(ldconfig.arg(root.root())).success();
    let cure = "--runtime none --env LD_LIBRARY_PATH=/usr/local/nvidia/lib64";
    for (flags, expected) in [
        ("--runtime none", "proven CompatConflict"),
        (cure, "compatible"),
        ("--runtime legacy", "compatible"),
        ("", "possible CompatConflict"),
    ] {
        let checked = check(&root, "A100", "580.65.06", flags);
        assert_eq!(checked.gist(), expected, "{flags}");
    }
}

#[test]
fn a_newer_driver_that_the_start_may_bring_in_leaves_a_failure_unproven() {
    let bare = Rootfs::trainer(HOPPER_BY_PTX);
    bare.script(
        "start.sh",
        "export LD_LIBRARY_PATH=/compat\nexec /app/trainer",
    );
    let dormant = with_driver_in("usr/local/cuda/compat/lib.real", HOPPER_BY_PTX);
    let own_path = "--env LD_LIBRARY_PATH=/opt/amazon/efa/lib -- /app/trainer";
    for (root, flags, expected) in [
        (&bare, "-- /app/trainer", "proven PtxTooNew"),
        (&bare, "-- /start.sh", "likely PtxTooNew"),
        (&dormant, own_path, "likely PtxTooNew"),
    ] {
        let checked = check(root, "H100", "535.104.05", flags);
        assert_eq!(checked.gist(), expected, "{flags}");
    }
}

#[test]
fn a_driver_that_is_installed_in_the_image_wins_only_if_it_is_newer_than_the_nodes() {
    let root = with_driver_in("usr/lib/x86_64-linux-gnu", VOLTA_TO_HOPPER);
    for (driver, expected) in [
        ("550.54.15", "likely CompatConflict"),
        ("580.65.06", "compatible"),
    ] {
        let checked = check(&root, "GeForce RTX 4090", driver, "--runtime legacy");
        assert_eq!(checked.gist(), expected, "{driver}");
    }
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
