//! Libraries that are opened by name, and copies that serve only if something loads them first.

use crate::prelude::*;

const CUBLAS_DIR: &str = "nvidia/cublas/lib";
const CUBLAS: &str = "libcublas.so.12";

fn naming(library: &str) -> String {
    format!("const char name[] = {library:?};")
}

/// `translator` opens this library by name, and `/app/alone.py` imports it.
fn translator(library: &str, requires: &[&str]) -> Rootfs {
    let root = Rootfs::default();
    let source = kernels(VOLTA_TO_HOPPER) + &naming(library);
    root.library(&format!("{SITE}/translator/core.so"), &source, "")
        .package(SITE, "translator", "1.0", requires)
        .file("usr/bin/python3", "")
        .file("app/alone.py", "import translator\n");
    root
}

fn add_cublas_wheel(root: &Rootfs) {
    root.library(&format!("{SITE}/{CUBLAS_DIR}/{CUBLAS}"), "", "");
}

fn gist(root: &Rootfs, more: &str) -> String {
    check(root, "A100", "550", more).gist()
}

const ALONE: &str = "-- python3 /app/alone.py";

#[test]
fn a_library_that_is_absent_is_as_sure_to_be_missed_as_it_is_to_be_opened() {
    for (library, expected) in [
        (CUBLAS, "likely MissingLibrary"),
        ("libcublas.so", "likely MissingLibrary"),
        ("libcudnn.so.9", "possible MissingLibrary"),
        ("libnccl.so.2", "compatible"),
        ("could not load libcublas.so.12", "compatible"),
        ("libcublas.so.12 is optional", "compatible"),
    ] {
        assert_eq!(
            gist(&translator(library, &[]), ALONE),
            expected,
            "{library}"
        );
    }
}

#[test]
fn it_is_found_where_the_loader_looks_and_in_the_version_that_is_named() {
    for (named, present, expected) in [
        (CUBLAS, CUBLAS, "compatible"),
        ("libcublas.so.%d", CUBLAS, "compatible"),
        (CUBLAS, "libcublas.so.13", "likely MissingLibrary"),
    ] {
        let root = translator(named, &[]);
        root.library(&format!("usr/lib/{present}"), "", "");
        assert_eq!(gist(&root, ALONE), expected, "{named} and {present}");
    }
}

#[test]
fn a_library_path_that_cannot_be_worked_out_is_taken_to_lead_to_a_neighbour() {
    let root = translator(CUBLAS, &[]);
    add_cublas_wheel(&root);
    for (first, expected) in [
        ("true", "likely MissingLibrary"),
        ("ldconfig", "possible MissingLibrary"),
        ("export LD_LIBRARY_PATH=$(cat /app/dirs)", "compatible"),
    ] {
        root.file("app/start.sh", format!("{first}\npython3 /app/alone.py\n"));
        assert_eq!(gist(&root, "-- sh /app/start.sh"), expected, "{first}");
    }
}

#[test]
fn a_neighbours_copy_counts_only_if_something_loads_it_first() {
    let root = translator(CUBLAS, &[]);
    add_cublas_wheel(&root);
    assert_eq!(gist(&root, ""), "possible MissingLibrary");

    let links_it = format!("{SITE}/{CUBLAS_DIR}/{CUBLAS} -Wl,-rpath,$ORIGIN/../{CUBLAS_DIR}");
    root.library(
        &format!("{SITE}/tensors/core.so"),
        &kernels(VOLTA_TO_HOPPER),
        &links_it,
    )
    .package(SITE, "tensors", "1.0", &[])
    .file("app/after.py", "import tensors\nimport translator\n")
    .file(
        "app/by_path.py",
        "import ctypes\nctypes.CDLL(find('libcublas.so.12'))\nimport translator\n",
    );
    let on_path = format!("--env LD_LIBRARY_PATH=/{SITE}/{CUBLAS_DIR} {ALONE}");
    for (more, expected) in [
        (ALONE, "likely MissingLibrary"),
        (&on_path, "compatible"),
        ("-- python3 /app/after.py", "compatible"),
        ("-- python3 /app/by_path.py", "compatible"),
        ("", "compatible"),
    ] {
        assert_eq!(gist(&root, more), expected, "{more}");
    }
}

#[test]
fn a_package_finds_the_wheels_that_it_requires() {
    let root = translator(CUBLAS, &["nvidia-cublas"]);
    add_cublas_wheel(&root);
    assert_eq!(gist(&root, ALONE), "compatible");
}

#[test]
fn the_front_of_cudnn_needs_the_parts_of_its_own_release() {
    for (part, expected) in [
        ("libcudnn_ops.so.9", "compatible"),
        ("libcudnn_ops_infer.so.8", "possible MissingLibrary"),
    ] {
        let root = Rootfs::default();
        let front = "usr/lib/libcudnn-74a4c495.so.9.1.0";
        root.library(front, &naming("libcudnn_ops.so"), "")
            .library(&format!("usr/lib/{part}"), "", "")
            .program("app/trainer", &kernels(VOLTA_TO_HOPPER), front);
        assert_eq!(gist(&root, ""), expected);
    }
}

#[test]
fn onnx_runtime_loads_the_wheels_first_only_if_something_asks_it_to() {
    let root = Rootfs::default();
    add_cublas_wheel(&root);
    let provider = format!("{SITE}/onnxruntime/libonnxruntime_providers_cuda.so");
    root.library(
        &provider,
        &kernels(VOLTA_TO_HOPPER),
        &format!("{SITE}/{CUBLAS_DIR}/{CUBLAS}"),
    )
    .package(SITE, "onnxruntime", "1.23", &["nvidia-cublas"])
    .file(
        &format!("{SITE}/onnxruntime/__init__.py"),
        "def preload_dlls():\n    load('libcublas.so.12')\n",
    )
    .file(
        &format!("{SITE}/server.py"),
        "import onnxruntime\nonnxruntime.preload_dlls()\n",
    )
    .file("usr/bin/python3", "");
    for (code, expected) in [
        ("import onnxruntime", "likely MissingLibrary"),
        (
            "import onnxruntime as ort; ort.preload_dlls()",
            "compatible",
        ),
        ("import server", "compatible"),
    ] {
        root.file("app/alone.py", code);
        assert_eq!(gist(&root, ALONE), expected, "{code}");
    }
}

#[test]
fn a_library_that_is_likely_to_be_missed_hides_nothing_that_depends_on_the_node() {
    let root = Rootfs::default();
    root.program(
        "app/trainer",
        &(kernels(HOPPER_BY_PTX) + &naming(CUBLAS)),
        "",
    );
    let checked = check(&root, "H100", "580", "");
    assert_eq!(checked.gist(), "likely MissingLibrary");
    checked.is("degraded", "PtxJit");
}
