//! Imports from the driver, against the real loader and real copies of libcuda.

use crate::prelude::*;
use cudafit_tests::{oracle::drivers, process::run};
use std::process::Command;

/// From drivers before 470, and new in 535, 575, 590 and 595 among those that we have.
const FUNCTIONS: [&str; 5] = [
    "cuInit",
    "cuTensorMapEncodeTiled",
    "cuGreenCtxDestroy",
    "cuCtxGetDevice_v2",
    "cuCoredumpRegisterStartCallback",
];
const GREEN: &str = FUNCTIONS[2];

fn importing(function: &str) -> String {
    kernels(VOLTA_TO_HOPPER)
        + &format!("int {function}(); int call(void) {{ return {function}(); }}")
}

fn newest_libcuda() -> String {
    let dir = drivers().pop().unwrap().dir;
    dir.join("libcuda.so.1").display().to_string()
}

#[test]
fn a_program_is_proven_to_fail_just_where_the_loader_refuses_it() {
    let root = Rootfs::default();
    let mut refusals = Vec::new();
    for function in FUNCTIONS {
        let flags = format!("{} -Wl,-z,now", newest_libcuda());
        root.program("app/trainer", &importing(function), &flags);
        let mut count = 0;
        for driver in drivers() {
            let mut program = Command::new(root.path("app/trainer"));
            let is_refused = run(program.env("LD_LIBRARY_PATH", &driver.dir)).status != Some(0);
            let checked = check(&root, "A100", driver.version, "");
            let is_proven = checked.gist() == "proven DriverTooOld";
            assert_eq!(is_proven, is_refused, "{function} on {}", driver.version);
            if is_refused {
                assert_says(checked.is("incompatible", "DriverTooOld"), &[function]);
                count += 1;
            }
        }
        refusals.push(count);
    }
    assert_eq!(refusals, [0, 1, 2, 3, 4]);
}

#[test]
fn nothing_is_said_of_a_branch_between_two_known_ones() {
    let root = Rootfs::default();
    root.program(
        "app/trainer",
        &importing(GREEN),
        &format!("{} -Wl,-z,now", newest_libcuda()),
    );
    for (driver, expected) in [
        ("525", "proven DriverTooOld"),
        ("545", "compatible"),
        ("570", "compatible"),
    ] {
        assert_eq!(check(&root, "A100", driver, "").gist(), expected);
    }
}

#[test]
fn an_import_that_need_not_be_bound_or_that_another_library_supplies_proves_nothing() {
    let root = Rootfs::default();
    let libcuda = newest_libcuda();
    let weak = format!("int {GREEN}() __attribute__((weak));") + &importing(GREEN);
    root.program(
        "app/lazy",
        &importing(GREEN),
        &format!("{libcuda} -Wl,-z,lazy"),
    )
    .program("app/weak", &weak, &format!("{libcuda} -Wl,-z,now"))
    .program(
        "app/eager",
        &importing(GREEN),
        &format!("{libcuda} -Wl,-z,now"),
    );
    let gist = |more| check(&root, "A100", "535", more).gist();
    assert_eq!(gist("-- /app/lazy"), "possible DriverTooOld");
    assert_eq!(
        gist("--env LD_BIND_NOW=1 -- /app/lazy"),
        "proven DriverTooOld"
    );
    assert_eq!(gist("-- /app/weak"), "compatible");
    assert_eq!(gist("-- /app/eager"), "proven DriverTooOld");
    root.library(
        "usr/lib/libshim.so",
        &format!("int {GREEN}() {{ return 0; }}"),
        "",
    );
    assert_eq!(gist("-- /app/eager"), "compatible");
}

#[test]
fn an_extension_that_cannot_load_is_as_sure_to_stop_the_workload_as_it_is_to_be_imported() {
    let root = Rootfs::default();
    root.framework(SITE, "tensors", VOLTA_TO_HOPPER, &[])
        .library(
            &format!("{SITE}/fused/ops.so"),
            &importing(GREEN),
            &newest_libcuda(),
        )
        .package(SITE, "fused", "1.0", &["tensors"])
        .file(
            &format!("{SITE}/fused/__init__.py"),
            "import tensors\nfrom . import ops\n",
        )
        .file("usr/bin/python3", "")
        .file("app/fast.py", "import fused\n")
        .file("app/plain.py", "import tensors\n");
    let gist = |more| check(&root, "A100", "535", more).gist();
    assert_eq!(gist("-- python3 /app/fast.py"), "proven DriverTooOld");
    assert_eq!(gist("-- python3 /app/plain.py"), "compatible");
    assert_eq!(gist(""), "possible DriverTooOld");
    root.package(SITE, "server", "1.0", &[])
        .file(&format!("{SITE}/server/attention.py"), "import fused\n");
    assert_eq!(gist(""), "likely DriverTooOld");
    assert_eq!(gist("-- sleep infinity"), "possible DriverTooOld");
    assert_eq!(gist("-- python3 /unseen/train.py"), "possible DriverTooOld");
}

#[test]
fn a_side_library_stops_its_package_only_if_every_import_of_that_loads_it() {
    let main = kernels(VOLTA_TO_HOPPER).repeat(2);
    for (side, imports, expected) in [
        ("fused/side.so", "main, side", "proven DriverTooOld"),
        ("fused/side.so", "main", "possible DriverTooOld"),
        (
            "fused/hopper/plain.so",
            "main, plain",
            "possible DriverTooOld",
        ),
        ("fused_green/side.so", "main", "possible DriverTooOld"),
    ] {
        let root = Rootfs::default();
        root.library(&format!("{SITE}/fused/main.so"), &main, "")
            .library(&format!("{SITE}/fused/plain.so"), "", "")
            .library(
                &format!("{SITE}/{side}"),
                &importing(GREEN),
                &newest_libcuda(),
            )
            .package(SITE, "fused", "1.0", &[])
            .file(
                &format!("{SITE}/fused/__init__.py"),
                format!("from . import {imports}\n"),
            )
            .file(
                &format!("{SITE}/fused_green/__init__.py"),
                "from . import side\n",
            )
            .file(
                &format!("{SITE}/fused-1.0.dist-info/RECORD"),
                format!("fused/main.so,,\n{side},,\n"),
            )
            .file("usr/bin/python3", "")
            .file("app/train.py", "import fused\n");
        let checked = check(&root, "A100", "535", "-- python3 /app/train.py");
        assert_eq!(checked.gist(), expected, "{side}, {imports}");
        let message = checked.findings()[0]["message"].as_str().unwrap();
        assert!(message.contains(".so in fused 1.0"), "{message}");
    }
}
