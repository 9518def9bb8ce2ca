//! PTX counts as the driver reads it: by its own directives, in a fatbin or as plain text.

use crate::prelude::*;

/// How a fatbin stores an entry, with the flag that says so.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Packing {
    Plain = 0,
    Lz4 = 0x2000,
    Zstd = 0x8000,
}

pub(crate) fn module(version: &str, target: &str) -> String {
    format!(
        "//\n// A comment\n//\n\n.version {version}\n.target sm_{target}\n.address_size 64\n.visible .entry empty() {{ ret; }}\n"
    )
}

/// nvcc's fatbin of PTX 8.8 for 7.5, with other text under the same header.
pub(crate) fn fatbin(text: &str, packing: Packing) -> Vec<u8> {
    let mut payload = match packing {
        Packing::Plain => text.as_bytes().to_vec(),
        Packing::Lz4 => lz4_flex::block::compress(text.as_bytes()),
        Packing::Zstd => zstd::bulk::compress(text.as_bytes(), 3).unwrap(),
    };
    let stored = payload.len();
    payload.resize((stored + 1).next_multiple_of(8), 0);

    let mut bytes = std::fs::read(fixture("cuda12-ptx75.fatbin")).unwrap();
    let header_size = usize::from(bytes[20]);
    bytes.truncate(16 + header_size);
    let flags = 0x11 | packing as usize;
    let is_packed = usize::from(flags != 0x11);
    for (at, length, value) in [
        (8, 8, header_size + payload.len()),
        (16 + 8, 8, payload.len()),
        (16 + 16, 4, is_packed * stored),
        (16 + 40, 8, flags),
        (16 + 56, 8, is_packed * text.len()),
    ] {
        bytes[at..at + length].copy_from_slice(&value.to_le_bytes()[..length]);
    }
    [bytes, payload].concat()
}

/// C source that holds the module as a string.
fn as_string(name: &str, version: &str, target: &str) -> String {
    format!("const char {name}[] = {:?};", module(version, target))
}

const OPENS_DRIVER: &str = r#"const char driver[] = "libcuda.so.1";"#;

#[test]
fn the_directives_outrank_the_header_however_the_text_is_stored() {
    let lines = (0..50_000_u64).map(|line| format!("// {}\n", line.pow(3) % 99_991));
    let text = module("8.4", "90a") + &String::from_iter(lines);
    for packing in [Packing::Plain, Packing::Lz4, Packing::Zstd] {
        let root = Rootfs::default();
        root.file("kernel.fatbin", fatbin(&text, packing));
        for (gpu, driver, expected) in [
            ("H100", "550", "possible PtxJit"),
            ("B200", "580", "proven NoKernelImage"),
            ("T4", "580", "proven NoKernelImage"),
        ] {
            let gist = check(&root, gpu, driver, "").gist();
            assert_eq!(gist, expected, "{packing:?} on {gpu}");
        }
    }
}

#[test]
fn the_header_stands_where_the_text_says_nothing() {
    let root = Rootfs::default();
    root.file("kernel.fatbin", fatbin("no directives", Packing::Lz4));
    assert_eq!(check(&root, "T4", "570", "").gist(), "proven PtxTooNew");
}

#[test]
fn a_program_whose_only_code_is_text_is_likely_to_fail_where_that_does_not_load() {
    let root = Rootfs::default();
    let source = as_string("kernel", "8.7", "80") + OPENS_DRIVER;
    root.program("app/server", &source, "");
    for (gpu, driver, expected) in [
        ("A100", "570", "compatible"),
        ("A100", "550", "likely PtxTooNew"),
        ("T4", "570", "likely NoKernelImage"),
    ] {
        for command in ["", "-- /app/server"] {
            let gist = check(&root, gpu, driver, command).gist();
            assert_eq!(gist, expected, "{gpu} {driver} {command}");
        }
    }
}

#[test]
fn a_program_of_text_is_a_way_out_unless_the_pod_idles_beside_a_package() {
    let root = Rootfs::default();
    let source = as_string("kernel", "7.8", "75") + OPENS_DRIVER;
    root.program("app/server", &source, "");
    let idle = "-- sleep infinity";
    check(&root, "A100", "550", idle).is_compatible();
    root.framework(SITE, "tensors", UP_TO_TURING, &[]);
    for (command, expected) in [
        (idle, "likely NoKernelImage"),
        ("", "possible NoKernelImage"),
        ("-- /app/server", "compatible"),
    ] {
        assert_eq!(
            check(&root, "A100", "550", command).gist(),
            expected,
            "{command}"
        );
    }
}

#[test]
fn one_module_that_loads_is_enough() {
    let root = Rootfs::default();
    let source = as_string("newer", "8.7", "90a") + &as_string("older", "7.8", "75");
    root.program("app/server", &source, "");
    check(&root, "H100", "535", "-- /app/server").is_compatible();
}

#[test]
fn text_beside_fatbins_is_a_warning_only_if_it_is_too_new() {
    let root = Rootfs::default();
    let source = kernels(VOLTA_TO_HOPPER) + &as_string("shaders", "8.7", "80");
    root.program("app/renderer", &source, "");
    for (gpu, driver, expected) in [
        ("A100", "550", "possible PtxTooNew"),
        ("A100", "570", "compatible"),
        ("T4", "550", "compatible"),
    ] {
        assert_eq!(check(&root, gpu, driver, "").gist(), expected);
    }
}

#[test]
fn a_file_of_ptx_counts_for_whoever_may_load_it() {
    let root = Rootfs::default();
    root.file(
        "app/kernels/add.ptx",
        module("8.7", "75").replace('\n', "\r\n"),
    )
    .program("app/host", OPENS_DRIVER, "")
    .program("opt/other/host", OPENS_DRIVER, "")
    .file("app/run.py", "import ctypes\nctypes.CDLL('libcuda.so.1')\n")
    .file("app/plain.py", "print(1)\n")
    .file("app/tiles.py", "import triton\n")
    .package(SITE, "triton", "3.0", &[])
    .file("usr/bin/python3", "")
    .file(&format!("{SITE}/ops/add.ptx"), module("8.7", "75"))
    .package(SITE, "ops", "1.0", &[])
    .file("srv/use.py", "import ops\n");
    for (command, driver, expected) in [
        ("/app/host", "550", "likely PtxTooNew"),
        ("/app/host", "570", "compatible"),
        ("python3 /app/run.py", "550", "likely PtxTooNew"),
        ("python3 /srv/use.py", "550", "likely PtxTooNew"),
        ("python3 /srv/use.py", "570", "compatible"),
        ("python3 /app/tiles.py", "550", "unknown"),
        ("python3 /app/plain.py", "550", "unknown"),
        ("/opt/other/host", "550", "unknown"),
    ] {
        let gist = check(&root, "T4", driver, &format!("-- {command}")).gist();
        assert_eq!(gist, expected, "{command} on {driver}");
    }
    let alone = root.path("app/kernels/add.ptx");
    let checked = Plugin::default().check(alone.to_str().unwrap(), "T4", "550", &[]);
    assert_eq!(checked.gist(), "proven PtxTooNew");
}

#[test]
fn text_does_not_make_a_cuda_build_of_a_framework() {
    let root = Rootfs::default();
    let core = format!("{SITE}/tensorflow/libtensorflow_framework.so.2");
    root.library(&core, &as_string("checker", "4.0", "50"), "")
        .package(SITE, "tensorflow", "2.20.0", &[]);
    assert_eq!(
        check(&root, "T4", "550", "").gist(),
        "possible CpuOnlyBuild"
    );
}

#[test]
fn a_cubin_of_a_newer_major_toolkit_than_the_drivers_is_a_warning() {
    for (file, gpu, driver, expected) in [
        ("cuda13-sm86.cubin", "A10", "550", "possible DriverTooOld"),
        ("cuda13-sm86.cubin", "A10", "580", "compatible"),
        (
            "cuda13-sm100a.cubin",
            "B200",
            "570",
            "possible DriverTooOld",
        ),
        (
            "cuda13-sm100f.cubin",
            "B200",
            "570",
            "possible DriverTooOld",
        ),
        ("cuda12-sm100a.cubin", "B200", "570", "compatible"),
        ("cuda12-lz4.fatbin", "A100", "470", "possible DriverTooOld"),
        (VOLTA_TO_HOPPER, "A100", "470", "possible DriverTooOld"),
        (VOLTA_TO_HOPPER, "A100", "525", "compatible"),
    ] {
        let checked = Plugin::default().check(fixture(file).to_str().unwrap(), gpu, driver, &[]);
        assert_eq!(checked.gist(), expected, "{file} on {driver}");
    }
}
