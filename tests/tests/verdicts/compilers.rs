//! Engines that compile their kernels as they run, with the real NVRTC and NVVM of CUDA 11.7.

use crate::prelude::*;

const NVRTC_DIR: &str = "nvidia/cuda_nvrtc/lib";
const CUPY_WITH_PTX: &str = "--env CUPY_COMPILE_WITH_PTX=1 -- python3 /app/use_cupy.py";

fn with_compilers() -> Rootfs {
    let root = Rootfs::default();
    for wheel in ["nvidia_cuda_nvrtc", "nvidia_cuda_nvcc"] {
        wheels::unpack(&wheels::wheel("compilers", wheel), &root.path(SITE));
    }
    root.file("usr/bin/python3", "");
    root
}

/// C source that imports these functions, and the flags that link NVRTC.
fn calling(functions: &[&str]) -> (String, String) {
    let each = functions
        .iter()
        .map(|it| format!("int {it}(); void *use_{it} = {it};"));
    let flags = format!("{SITE}/{NVRTC_DIR}/libnvrtc.so.11.2 -Wl,-rpath,/{SITE}/{NVRTC_DIR}");
    (each.collect(), flags)
}

#[track_caller]
fn assert_gists(root: &Rootfs, rows: &[(&str, &str, &str, &str)]) {
    for (gpu, driver, more, expected) in rows {
        let gist = check(root, gpu, driver, more).gist();
        assert_eq!(gist, *expected, "{gpu} {driver} {more}");
    }
}

#[test]
fn a_program_that_can_ask_only_for_ptx_needs_a_driver_as_new_as_its_compiler() {
    let root = with_compilers();
    let (only_ptx, flags) = calling(&["nvrtcGetPTX"]);
    let (both, _) = calling(&["nvrtcGetPTX", "nvrtcGetCUBIN"]);
    let assembles = only_ptx.clone() + r#"const char name[] = "nvJitLinkAddData";"#;
    root.program("app/ptx", &only_ptx, &flags)
        .program("app/both", &both, &flags)
        .program("app/assembles", &assembles, &flags);
    assert_gists(
        &root,
        &[
            ("A100", "470", "-- /app/ptx", "likely PtxTooNew"),
            ("A100", "510", "-- /app/ptx", "likely PtxTooNew"),
            ("A100", "515", "-- /app/ptx", "compatible"),
            ("A100", "470", "-- /app/both", "compatible"),
            ("A100", "470", "-- /app/assembles", "compatible"),
        ],
    );
}

#[test]
fn a_gpu_that_the_compiler_does_not_know_is_likely_to_stop_only_an_engine_that_compiles_everything()
{
    let root = with_compilers();
    root.file("bin/sh", "").file(
        "app/choose.sh",
        "if nvidia-smi -L | grep -q A100; then python3 /app/use_cupy.py\n\
         else CUPY_COMPILE_WITH_PTX=1 python3 /app/use_cupy.py; fi\n",
    );
    let (caller, flags) = calling(&["nvrtcGetPTX", "nvrtcGetCUBIN"]);
    for (package, own) in [
        ("dynamics", String::new()),
        ("cupy", kernels(VOLTA_TO_HOPPER)),
        ("tensors", kernels(VOLTA_TO_HOPPER)),
    ] {
        root.library(
            &format!("{SITE}/{package}/core.so"),
            &(own + &caller),
            &flags,
        )
        .package(SITE, package, "1.0", &[])
        .file(
            &format!("app/use_{package}.py"),
            format!("import {package}\n"),
        );
    }
    assert_gists(
        &root,
        &[
            (
                "H100",
                "535",
                "-- python3 /app/use_dynamics.py",
                "likely JitUnknownArch",
            ),
            (
                "H100",
                "535",
                "-- python3 /app/use_cupy.py",
                "likely JitUnknownArch",
            ),
            ("H100", "535", "--uses dynamics", "likely JitUnknownArch"),
            (
                "H100",
                "535",
                "-- python3 /app/use_tensors.py",
                "possible JitUnknownArch",
            ),
            (
                "A100",
                "535",
                "-- python3 /app/use_dynamics.py",
                "compatible",
            ),
            ("A100", "535", "-- python3 /app/use_cupy.py", "compatible"),
            ("H100", "535", CUPY_WITH_PTX, "possible JitUnknownArch"),
            ("A100", "535", CUPY_WITH_PTX, "compatible"),
            ("A100", "510", CUPY_WITH_PTX, "likely PtxTooNew"),
            (
                "H100",
                "535",
                "-- sh /app/choose.sh",
                "possible JitUnknownArch",
            ),
            // Its own cubins are of CUDA 12, which is all that is held against it here.
            (
                "A100",
                "510",
                "-- python3 /app/use_cupy.py",
                "possible DriverTooOld",
            ),
            (
                "A100",
                "510",
                "-- sh /app/choose.sh",
                "possible DriverTooOld",
            ),
        ],
    );
}

#[test]
fn numba_is_held_to_its_nvvm_only_where_it_is_used_for_the_gpu() {
    let root = with_compilers();
    root.file(&format!("{SITE}/numba/cuda/__init__.py"), "")
        .package(SITE, "numba", "0.60.0", &[])
        .file("app/gpu.py", "from numba import cuda\n")
        .file("app/cpu.py", "from numba import njit\n");
    let on_gpu = "-- python3 /app/gpu.py";
    assert_gists(
        &root,
        &[
            ("A100", "470", on_gpu, "likely PtxTooNew"),
            ("A100", "515", on_gpu, "compatible"),
            ("L4", "535", on_gpu, "possible JitUnknownArch"),
            ("H100", "535", on_gpu, "likely JitUnknownArch"),
            ("A100", "470", "-- python3 /app/cpu.py", "compatible"),
        ],
    );
    root.library("usr/lib/libnvJitLink.so.12", "", "");
    assert_gists(&root, &[("A100", "470", on_gpu, "possible PtxTooNew")]);
}

#[test]
fn an_engine_that_compiles_everything_does_not_excuse_one_with_kernels_that_the_image_is_there_for()
{
    let root = with_compilers();
    root.package(SITE, "numba", "0.60.0", &[])
        .framework(SITE, "tensors", UP_TO_TURING, &[]);
    assert_gists(&root, &[("A100", "535", "", "proven NoKernelImage")]);
}

#[test]
fn an_engine_with_no_kernels_needs_the_compiler_that_it_opens_by_name() {
    for (library, own, expected) in [
        ("libnvrtc.so.12", String::new(), "likely MissingLibrary"),
        ("libnvrtc.so", String::new(), "possible MissingLibrary"),
        ("libnvrtc.so.12", kernels(VOLTA_TO_HOPPER), "compatible"),
    ] {
        let root = Rootfs::default();
        let source =
            format!(r#"{own} const char library[] = "{library}", call[] = "nvrtcGetCUBIN";"#);
        root.library(&format!("{SITE}/dynamics/core.so"), &source, "")
            .package(SITE, "dynamics", "1.0", &[]);
        assert_gists(&root, &[("A100", "535", "", expected)]);
    }
}

#[test]
fn a_package_that_is_named_after_a_library_is_its_back_end_only_if_it_cannot_be_imported_itself() {
    let root = Rootfs::default();
    let source = r#"const char library[] = "libnvrtc.so.12", call[] = "nvrtcGetCUBIN";"#;
    root.library(&format!("{SITE}/sim_cuda/core.so"), source, "")
        .package(SITE, "sim_cuda", "1.0", &[])
        .package(SITE, "sim", "1.0", &[])
        .file(&format!("{SITE}/sim/__init__.py"), "")
        .file(&format!("{SITE}/sim_cuda/__init__.py"), "")
        .file("usr/bin/python3", "")
        .file("app/run.py", "import sim\n");
    let command = "-- python3 /app/run.py";
    assert_gists(&root, &[("A100", "535", command, "unknown")]);
    std::fs::remove_file(root.path(&format!("{SITE}/sim_cuda/__init__.py"))).unwrap();
    assert_gists(&root, &[("A100", "535", command, "likely MissingLibrary")]);
}
