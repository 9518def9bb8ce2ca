//! The arguments of `gpu-check`, and the directory in which it travels.

use crate::machine::{Machine, row};
use cudafit_tests::{assert_says, binary, checkout, process::run};
use std::{fs, process::Command};

#[test]
fn a_bad_argument_is_named_before_the_gpu_is_touched() {
    let machine = Machine::new("").with_fixtures(&["cuda12-lz4.fatbin"]);
    machine.home.file("empty/notes.txt", "");
    machine.home.file("junk/junk.fatbin", "no fatbin");
    machine.home.script("bin/other", "echo 'no option -c' >&2");
    #[rustfmt::skip]
    let cases = [
        ("", "Usage:"),
        ("--colour", "--colour"),
        ("kernels more", "more"),
        ("kernels --budget 0", "--budget"),
        ("kernels --load x.fatbin", "cannot be used with"),
        ("missing", "cannot read missing"),
        ("empty", "empty has no .fatbin or .cubin file"),
        ("junk", "junk.fatbin"),
        ("--load missing.fatbin", "missing.fatbin"),
        ("--load kernels", "kernels"),
        ("--load junk/junk.fatbin", "junk.fatbin"),
        ("kernels --output missing/result.json", "cannot write missing/result.json"),
        ("kernels --output kernels", "it is a directory"),
        ("kernels --python other", "cannot find the launch scripts"),
        ("kernels --engines empty --python missing", "cannot start missing"),
        ("kernels --engines empty --python other", "other is not a working Python"),
    ];
    for (arguments, words) in cases {
        let output = machine.run(arguments).exits(2);
        assert_says(&output.stderr, &[words]);
        assert!(!output.stderr.contains("panicked"), "{arguments}");
    }
    assert_eq!(machine.driver.log("inventories"), [""; 0]);
    let help = machine.run("--help").success();
    assert_says(help, &["--python <PATH>", "--load <FILE>", "exit status"]);
}

#[test]
fn the_packed_directory_works_by_itself_and_is_held_to_its_size() {
    let machine = Machine::new("");
    let packed = machine.home.path("packed");
    let pack = |limit: &str| {
        let mut command = Command::new(checkout("hack/gpu-check.sh"));
        command.arg(binary("gpu-check").parent().unwrap());
        run(command.arg(&packed).arg(limit))
    };
    // These programs are built for debugging, and may be larger than those that travel.
    pack("400").success();
    let mut command = machine.command(&packed.join("gpu-check"));
    let output = run(command.arg("packed/kernels")).exits(0);
    assert_eq!(
        row(&output, "cuda12-lz4.fatbin"),
        "compatible | runs | runs"
    );
    assert!(packed.join("engines/launch_torch.py").is_file());

    fs::remove_file(packed.join("cudafit-node-probe")).unwrap();
    assert_says(run(&mut command).exits(2).stderr, &["cudafit-node-probe"]);

    assert_says(pack("1").exits(1).stderr, &["more than 1 MiB"]);
    assert!(!packed.exists());
}

#[test]
fn make_builds_anew_wherever_there_is_cargo() {
    let machine = Machine::new("");
    let plan = || {
        let mut make = machine.command("/usr/bin/make".as_ref());
        make.current_dir(checkout(""));
        run(make.args(["--dry-run", "gpu-check", "PYTHONS=/a/python /b/python"])).success()
    };
    let without_cargo = plan();
    assert_says(&without_cargo, &["--python /a/python --python /b/python"]);
    assert!(!without_cargo.contains("cargo build"), "{without_cargo}");

    machine.home.script("bin/cargo", "");
    assert_says(plan(), &["cargo build", "target/gpu-check 40"]);
}
