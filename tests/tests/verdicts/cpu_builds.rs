//! CPU-only builds beside CUDA ones, and wheels that overwrote each other's files.

use crate::prelude::*;
use std::fs;

const CORE: &str = "onnxruntime/onnxruntime_pybind11_state.so";
const PROVIDER: &str = "onnxruntime/libonnxruntime_providers_cuda.so";

/// As pip does: the files are written whoever has them already, and recorded with their sizes.
fn install(root: &Rootfs, name: &str, files: &[(&str, String)]) {
    let mut record = "onnxruntime/__init__.py,,\n".to_owned();
    for (file, source) in files {
        let path = format!("{SITE}/{file}");
        root.library(&path, source, "");
        record += &format!(
            "{file},,{}\n",
            fs::metadata(root.path(&path)).unwrap().len()
        );
    }
    root.file(&format!("{SITE}/onnxruntime/__init__.py"), "")
        .file(&format!("{SITE}/{name}-1.20.dist-info/RECORD"), record);
}

fn install_cpu_build(root: &Rootfs) {
    let own = ("onnxruntime/libonnxruntime.so.1.20.1", String::new());
    install(root, "onnxruntime", &[(CORE, String::new()), own]);
}

fn install_gpu_build(root: &Rootfs) {
    let core = "char larger[100000] = {1};".to_owned();
    install(
        root,
        "onnxruntime_gpu",
        &[(CORE, core), (PROVIDER, kernels(VOLTA_TO_HOPPER))],
    );
}

/// `tensors` runs on the GPU, and `helper` imports ONNX Runtime.
fn with_applications() -> Rootfs {
    let root = Rootfs::default();
    root.framework(SITE, "tensors", VOLTA_TO_HOPPER, &[])
        .package(SITE, "helper", "1.0", &[])
        .file(
            &format!("{SITE}/helper/__init__.py"),
            "import onnxruntime\n",
        )
        .file("usr/bin/python3", "")
        .file("app/both.py", "import tensors, onnxruntime\n")
        .file("app/helped.py", "import tensors, helper\n")
        .file(
            "app/maybe.py",
            "import tensors\ntry: import onnxruntime\nexcept ImportError: pass\n",
        )
        .file("app/tensors_only.py", "import tensors\n");
    root
}

const WARNS: &str = "possible CpuOnlyBuild";

#[track_caller]
fn assert_gists(root: &Rootfs, rows: &[(&str, &str)]) {
    for (more, expected) in rows {
        assert_eq!(check(root, "A100", "550", more).gist(), *expected, "{more}");
    }
}

#[test]
fn beside_a_cuda_engine_only_what_the_workload_itself_imports_or_names_is_warned_of() {
    let root = with_applications();
    install_cpu_build(&root);
    assert_gists(
        &root,
        &[
            ("-- python3 /app/both.py", WARNS),
            ("--uses onnxruntime", WARNS),
            ("--uses tensors,onnxruntime", WARNS),
            ("-- python3 /app/helped.py", "compatible"),
            ("-- python3 /app/maybe.py", "compatible"),
            ("--uses tensors", "compatible"),
            ("", "compatible"),
        ],
    );
}

#[test]
fn a_cpu_build_that_was_installed_last_leaves_the_gpu_build_without_effect() {
    let root = with_applications();
    install_gpu_build(&root);
    install_cpu_build(&root);
    assert_gists(
        &root,
        &[
            ("-- python3 /app/helped.py", WARNS),
            ("--uses onnxruntime-gpu", WARNS),
            ("", WARNS),
            ("-- python3 /app/tensors_only.py", "compatible"),
        ],
    );
    // Its kernels are never loaded, so they cannot fail.
    let checked = check(&root, "P100", "550", "--uses onnxruntime-gpu");
    assert_says(
        checked.is("degraded", "CpuOnlyBuild"),
        &[
            "overwrote the files of onnxruntime-gpu",
            "install onnxruntime-gpu alone",
        ],
    );
}

#[test]
fn a_gpu_build_that_was_installed_last_works() {
    let root = with_applications();
    install_cpu_build(&root);
    install_gpu_build(&root);
    for more in ["-- python3 /app/both.py", "--uses onnxruntime", ""] {
        check(&root, "A100", "550", more).is_compatible();
    }
}

#[test]
fn an_extension_whose_operators_need_a_cuda_build_is_warned_of_where_the_application_imports_it() {
    for (name, own, expected) in [
        ("torchvision", String::new(), WARNS),
        ("torchvision", kernels(VOLTA_TO_HOPPER), "compatible"),
        ("torchtext", String::new(), "compatible"),
    ] {
        let root = with_applications();
        let links_tensors = format!("{SITE}/tensors/libtensors_ops.so");
        root.library(&format!("{SITE}/{name}/_C.so"), &own, &links_tensors)
            .package(SITE, name, "1.0", &["tensors"])
            .file("app/detect.py", format!("import {name}\n"));
        assert_gists(
            &root,
            &[("-- python3 /app/detect.py", expected), ("", "compatible")],
        );
    }
}
