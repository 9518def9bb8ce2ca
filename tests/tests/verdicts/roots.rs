//! Which files of an image decide.

use crate::prelude::*;

fn report_of(root: &Rootfs) -> cudafit_compat::Report {
    let inspected = Plugin::default().inspect(&root.source());
    cudafit_compat::Report::from_json(inspected.to_string().as_bytes()).unwrap()
}

#[test]
fn kernels_outrank_version_numbers() {
    let root = Rootfs::default();
    root.library(
        &format!("{SITE}/torch/lib/libtorch_cuda.so"),
        &kernels(UP_TO_TURING),
        "",
    )
    .package(SITE, "torch", "2.8.0", &[]);
    check(&root, "P100", "570", "").is_compatible();
    check(&root, "H100", "570", "").is("incompatible", "NoKernelImage");
}

#[test]
fn a_toolkits_samples_and_a_frameworks_extensions_neither_hide_a_failure_nor_cause_one() {
    let root = Rootfs::default();
    root.framework(SITE, "engine", VOLTA_TO_HOPPER, &[])
        .framework(SITE, "attention", BLACKWELL_ONLY, &["engine"]);
    root.program(
        "usr/local/cuda/samples/bin/vectorAdd",
        &kernels(UP_TO_TURING),
        "",
    );
    assert_says(
        check(&root, "P100", "570", "").is("incompatible", "NoKernelImage"),
        &["engine 1.0"],
    );
    check(&root, "RTX 5090", "575", "").is("incompatible", "NoKernelImage");
    assert_says(
        check(&root, "H100", "570", "").is("degraded", "NoKernelImage"),
        &["attention 1.0"],
    );
    check(
        &root,
        "P100",
        "570",
        "-- /usr/local/cuda/samples/bin/vectorAdd",
    )
    .is_compatible();
}

#[test]
fn of_two_roots_the_command_picks_one_and_otherwise_either_may_be_meant() {
    let root = Rootfs::default();
    root.framework(SITE, "old", UP_TO_TURING, &[])
        .framework(SITE, "new", VOLTA_TO_HOPPER, &[]);
    check(&root, "H100", "570", "").is("degraded", "NoKernelImage");
    check(&root, "H100", "570", "-- python -m old.serve").is("incompatible", "NoKernelImage");
    check(&root, "H100", "570", "-- python -m new").is_compatible();
    check(&root, "B200", "570", "").is("incompatible", "NoKernelImage");
}

#[test]
fn of_several_environments_the_command_and_path_pick_one() {
    let root = Rootfs::default();
    for (prefix, fatbin) in [
        ("opt/venv", UP_TO_TURING),
        ("opt/conda/envs/new", VOLTA_TO_HOPPER),
    ] {
        root.framework(
            &format!("{prefix}/lib/python3.11/site-packages"),
            "engine",
            fatbin,
            &[],
        );
        root.program(&format!("{prefix}/bin/python3.11"), "", "")
            .link(&format!("{prefix}/bin/python"), "python3.11");
    }
    check(&root, "H100", "570", "-- /opt/venv/bin/python train.py")
        .is("incompatible", "NoKernelImage");
    check(
        &root,
        "H100",
        "570",
        "--env PATH=/opt/conda/envs/new/bin:/opt/venv/bin -- python train.py",
    )
    .is_compatible();
    check(
        &root,
        "H100",
        "570",
        "--env PATH=/opt/venv/bin -- conda run -n new python train.py",
    )
    .is_compatible();
}

#[test]
fn of_builds_for_several_cuda_versions_the_best_counts() {
    let root = Rootfs::default();
    root.library(
        "usr/lib/runner/cuda_v11/libggml-cuda.so",
        &kernels(UP_TO_TURING),
        "",
    );
    root.library(
        "usr/lib/runner/cuda_v12/libggml-cuda.so",
        &kernels(VOLTA_TO_HOPPER),
        "",
    );
    check(&root, "P100", "570", "").is_compatible();
    check(&root, "H100", "570", "").is_compatible();
    check(&root, "B200", "570", "").is("incompatible", "NoKernelImage");
}

#[test]
fn a_static_executable_is_judged_and_an_image_without_cuda_is_unknown() {
    let root = Rootfs::default();
    root.program("bin/true", "", "");
    check(&root, "T4", "535", "").is("unknown", "NoCudaCode");
    root.program("server", &kernels(VOLTA_TO_HOPPER), "-static");
    check(&root, "T4", "535", "").is_compatible();
    check(&root, "P100", "535", "").is("incompatible", "NoKernelImage");
}

#[test]
fn a_program_that_was_linked_without_libtorch_cuda_computes_on_the_cpu() {
    let root = Rootfs::default();
    root.library("opt/libtorch/lib/libtorch_cpu.so", "", "");
    let flags = "-Wl,-rpath,/opt/libtorch/lib opt/libtorch/lib/libtorch_cpu.so";
    root.program("app/trainer", "", flags);
    assert_says(
        check(&root, "A100", "550", "").is("degraded", "CpuOnlyBuild"),
        &["no CUDA back end"],
    );
    root.library(
        "opt/libtorch/lib/libtorch_cuda.so",
        &kernels(VOLTA_TO_HOPPER),
        flags,
    );
    assert_says(
        check(&root, "A100", "550", "").is("degraded", "CpuOnlyBuild"),
        &["not libtorch_cuda", "--no-as-needed"],
    );
    root.program(
        "app/trainer",
        "",
        &format!("{flags} opt/libtorch/lib/libtorch_cuda.so"),
    );
    check(&root, "A100", "550", "").is_compatible();
}

#[test]
fn doubt_lowers_only_the_errors_that_rest_on_it() {
    let root = Rootfs::default();
    root.framework(SITE, "engine", UP_TO_TURING, &[]);
    root.script(
        "install.sh",
        "pip install --upgrade engine\nexec python -m engine",
    );
    root.script(
        "paths.sh",
        "export LD_LIBRARY_PATH=/opt/lib\nexec python -m engine",
    );
    assert_says(
        check(&root, "H100", "570", "-- /install.sh").is("degraded", "NoKernelImage"),
        &["not certain", "installs"],
    );
    assert_says(
        check(&root, "H100", "570", "-- ffmpeg -hwaccel cuda").is("unknown", "NoKernelImage"),
        &["ffmpeg"],
    );
    check(&root, "H100", "570", "-- /paths.sh").is("incompatible", "NoKernelImage");

    let report = report_of(&root);
    let node = cudafit_compat::Node::new("H100".parse().unwrap(), "570".parse().unwrap());
    for (mount, verdict) in [
        ("/usr/lib/python3.11", "degraded"),
        ("/data", "incompatible"),
    ] {
        let mut container = cudafit_compat::Container::default();
        container.mounts = vec![mount.to_owned()];
        assert_eq!(
            cudafit_compat::Judge::new(&report, &container)
                .on(&node)
                .verdict
                .to_string(),
            verdict,
            "{mount}"
        );
    }
}

#[test]
fn a_command_or_path_too_long_to_follow_is_a_doubt_and_no_hang() {
    let root = Rootfs::default();
    root.framework(SITE, "engine", UP_TO_TURING, &[]);
    let report = report_of(&root);
    let node = cudafit_compat::Node::new("H100".parse().unwrap(), "570".parse().unwrap());
    for (entries, commands, verdict) in [
        (10, 500, "incompatible"),
        (10, 200_000, "degraded"),
        (200_000, 1, "degraded"),
    ] {
        let mut container = cudafit_compat::Container::default();
        container.env = ["PATH", "LD_LIBRARY_PATH"]
            .map(|name| (name.to_owned(), Some("/a:".repeat(entries))))
            .into();
        container.command = vec![
            "sh".to_owned(),
            "-c".to_owned(),
            "true; ".repeat(commands) + "python -m engine",
        ];
        assert_eq!(
            cudafit_compat::Judge::new(&report, &container)
                .on(&node)
                .verdict
                .to_string(),
            verdict
        );
    }
}
