//! `--python`, with a real Python in a real venv.

use crate::machine::{Machine, faults, row};
use cudafit_tests::{
    assert_says,
    cluster::{BLACKWELL_ONLY, VOLTA_TO_HOPPER},
    process::{Output, run},
    rootfs::kernels,
    tool, wheels,
};
use serde_json::json;
use std::{fs, process::Command};

/// The engine `scaler`. It hands the driver the fatbin that is linked into its library.
const MODULE: &str = r#"
import ctypes, os

_ops = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libscaler_ops.so"))
_ops.image.restype = ctypes.c_void_p
_cuda = ctypes.CDLL("libcuda.so.1")

def _check(code):
    if code:
        raise RuntimeError("no kernel image is available" if code == 209 else f"code {code}")

def scale(numbers, factor):
    module, function, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    values = (ctypes.c_float * len(numbers))(*numbers)
    size, name = ctypes.c_size_t(ctypes.sizeof(values)), b"scale"
    parameters = [memory, ctypes.c_float(factor), ctypes.c_int(len(numbers))]
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, parameters))
    _check(_cuda.cuInit(0))
    _check(_cuda.cuModuleLoadData(ctypes.byref(module), ctypes.c_void_p(_ops.image())))
    _check(_cuda.cuModuleGetFunction(ctypes.byref(function), module, name))
    _check(_cuda.cuMemAlloc_v2(ctypes.byref(memory), size))
    _check(_cuda.cuMemcpyHtoD_v2(memory, values, size))
    _check(_cuda.cuLaunchKernel(function, 1, 1, 1, len(numbers), 1, 1, 0, None, arguments, None))
    _check(_cuda.cuMemcpyDtoH_v2(values, memory, size))
    return list(values)
"#;

const SCRIPT: &str = r#"
import scaler
print("runs" if scaler.scale([1, 2], 3) == [3, 6] else "wrong numbers")
"#;

const CHECK: &str = "kernels --python venv/bin/python";

/// It has one fixture, which the stand-in's T4 runs, and the launch script of `scaler`.
fn machine() -> Machine {
    let machine = Machine::new("").with_fixtures(&["cuda12-lz4.fatbin"]);
    machine.home.file("engines/launch_scaler.py", SCRIPT);
    machine
}

/// Returns its site, as a path in the machine's home.
fn make_venv(machine: &Machine, name: &str) -> String {
    let mut python = Command::new(tool("python/bin/python"));
    python.args(["-m", "venv", "--without-pip"]);
    run(python.arg(machine.home.path(name))).success();
    let mut versions = fs::read_dir(machine.home.path(name).join("lib")).unwrap();
    let version = versions.next().unwrap().unwrap().file_name();
    format!("{name}/lib/{}/site-packages", version.display())
}

/// `more` is C source for its library, and `flags` are the linker's.
fn install_scaler(machine: &Machine, site: &str, fatbin: &str, more: &str, flags: &str) {
    let start = r#"__asm__(".pushsection .nv_fatbin,\"a\"\n.balign 8\nfatbin:\n.popsection");"#;
    let image = r#"extern const char fatbin[] __attribute__((visibility("hidden")));
        const char *image(void) { return fatbin; }"#;
    let source = [start, &kernels(fatbin), image, more].join("\n");
    machine
        .home
        .library(&format!("{site}/scaler/libscaler_ops.so"), &source, flags)
        .package(site, "scaler", "1.0", &[])
        .file(&format!("{site}/scaler/__init__.py"), MODULE);
}

fn scaler(output: &Output) -> String {
    row(output, "scaler-1.0")
}

#[test]
fn an_engine_is_held_to_its_verdict_in_both_directions() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    install_scaler(&machine, &site, VOLTA_TO_HOPPER, "", "");
    let output = machine.run(CHECK).exits(0);
    assert_eq!(scaler(&output), "compatible | runs | runs");
    let launch = json!({
        "engine": "scaler", "environment": "scaler-1.0", "packages": ["scaler==1.0"],
        "verdict": "compatible", "expected": "runs", "result": "runs",
    });
    assert_eq!(machine.result()["models"][0]["launches"][1], launch);
    assert!(!machine.result_text().contains('/'));
    // The probe's kernel, the fixture's and the engine's.
    assert_eq!(machine.driver.log("launches"), ["GPU-0"; 3]);

    machine.driver.set("binaries=209");
    let output = machine.run(CHECK).exits(1);
    assert_eq!(
        scaler(&output),
        "compatible | runs | error NoKernelImage | MISSED FAILURE"
    );
    assert_says(&output.stdout, &["It said: RuntimeError: no kernel image"]);

    install_scaler(&machine, &site, BLACKWELL_ONLY, "", "");
    let rejected = "incompatible | NoKernelImage | error NoKernelImage";
    for (state, status, ending) in [
        ("", 0, "error NoKernelImage"),
        ("binaries=0", 1, "runs | FALSE ALARM"),
        ("binaries=999", 1, "other error | WRONG ERROR"),
    ] {
        machine.driver.set(state);
        let output = machine.run(CHECK).exits(status);
        assert_eq!(scaler(&output), format!("{rejected} | {ending}"));
    }
}

#[test]
fn each_interpreter_is_judged_by_its_own_files() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    install_scaler(&machine, &site, VOLTA_TO_HOPPER, "", "");
    // This one is reached through a link, and has its engine outside its site.
    let site = make_venv(&machine, "real");
    machine.home.link("linked", "real");
    install_scaler(&machine, "elsewhere/site-packages", BLACKWELL_ONLY, "", "");
    let elsewhere = machine.home.path("elsewhere/site-packages");
    let line = elsewhere.to_str().unwrap();
    machine.home.file(&format!("{site}/more.pth"), line);
    // Neither may lead the scan through the whole machine.
    machine.home.link(&format!("{site}/root"), "/");
    machine.home.link(&format!("{site}/loop"), "loop");

    let arguments = format!("{CHECK} --python linked/bin/python");
    machine.run(&arguments).exits(0);
    let launches = &machine.result()["models"][0]["launches"];
    assert_eq!(launches[1]["verdict"], "compatible");
    assert_eq!(launches[2]["verdict"], "incompatible");
}

#[test]
fn the_library_path_counts_for_the_verdict_as_for_the_launch() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    machine
        .home
        .library("old/libcublas.so.12", "void cublasOld(void) {}", "")
        .library("new/libcublas.so.12", "void cublasNew(void) {}", "");
    let caller = "void cublasNew(void); void compute(void) { cublasNew(); }";
    let flags = "new/libcublas.so.12 -Wl,-z,now";
    install_scaler(&machine, &site, VOLTA_TO_HOPPER, caller, flags);

    let with = |dir: &str| {
        let dirs = [machine.driver.dir(), &machine.home.path(dir)];
        let mut command = machine.gpu_check(CHECK);
        run(command.env("LD_LIBRARY_PATH", std::env::join_paths(dirs).unwrap()))
    };
    assert_eq!(scaler(&with("new").exits(0)), "compatible | runs | runs");
    assert_eq!(
        scaler(&with("nowhere").exits(0)),
        "incompatible | MissingLibrary | error MissingLibrary or no GPU | error MissingLibrary"
    );
    let with_old = scaler(&with("old"));
    assert_says(with_old, &["incompatible | UndefinedSymbol"]);
}

#[test]
fn only_a_script_that_says_so_has_run_a_kernel() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    install_scaler(&machine, &site, VOLTA_TO_HOPPER, "", "");
    for (rest, result) in [
        ("", "no answer"),
        ("print('no GPU')", "no GPU"),
        ("print('wrong numbers')", "wrong numbers"),
        ("print('runs'); raise SystemExit(1)", "other error"),
        ("import time; time.sleep(600)", "timed out"),
    ] {
        let script = format!("import scaler\n{rest}");
        machine.home.file("engines/launch_scaler.py", script);
        let output = machine.run(&format!("{CHECK} --deadline 10")).exits(1);
        let expected = format!("compatible | runs | {result} | MISSED FAILURE");
        assert_eq!(scaler(&output), expected);
    }
}

#[test]
fn an_engine_that_runs_with_no_code_that_cudafit_sees_is_a_disagreement() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    let module = "def scale(numbers, factor): return [it * factor for it in numbers]";
    machine
        .home
        .package(&site, "scaler", "1.0", &[])
        .file(&format!("{site}/scaler/__init__.py"), module);
    let output = machine.run(CHECK).exits(1);
    assert_eq!(
        scaler(&output),
        "unknown | NoCudaCode | no GPU or error CpuOnlyBuild | runs | FALSE ALARM"
    );
}

#[test]
fn a_wrappers_variables_count_for_the_verdict_and_for_the_launch() {
    let machine = machine();
    make_venv(&machine, "venv");
    install_scaler(&machine, "elsewhere/site-packages", VOLTA_TO_HOPPER, "", "");
    let script = "export PYTHONPATH=$PWD/elsewhere/site-packages; exec venv/bin/python \"$@\"";
    machine.home.script("bin/wrapper", script);
    let output = machine.run("kernels --python bin/wrapper").exits(0);
    assert_eq!(scaler(&output), "compatible | runs | runs");
}

#[test]
fn a_broken_engine_is_no_agreement_and_can_be_left_out() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    install_scaler(&machine, &site, VOLTA_TO_HOPPER, "", "");
    machine
        .home
        .package(&site, "broken", "1.0", &[])
        .file(&format!("{site}/broken/__init__.py"), "1 / 0")
        .file("engines/launch_broken.py", "import broken");
    assert_eq!(
        faults(&machine.run(CHECK).exits(1)),
        ["broken-1.0: WRONG ERROR"]
    );
    machine.run(&format!("{CHECK} --skip broken")).exits(0);
}

#[test]
fn an_environment_with_no_known_engine_is_an_error() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    fs::create_dir(machine.home.path(&format!("{site}/scaler"))).unwrap();
    let output = machine.run(CHECK).exits(2);
    assert_says(output.stderr, &["venv/bin/python has no engine"]);
}

#[test]
fn the_whole_machine_is_never_scanned() {
    let machine = machine();
    let site = make_venv(&machine, "venv");
    install_scaler(&machine, &site, VOLTA_TO_HOPPER, "", "");
    let output = run(machine.gpu_check(CHECK).env("PYTHONPATH", "/")).exits(1);
    assert_says(&output.stdout, &["the whole machine is on sys.path"]);
    assert_eq!(faults(&output), ["scaler-1.0: NOT RUN"]);
}

/// With no numpy beside it, it fails in another way than the verdict says, and that must not pass for agreement.
#[test]
fn a_real_wheel_is_judged_and_its_real_error_is_read() {
    let machine = machine();
    machine
        .driver
        .set("sm=35 driver=470.256.02 cuda=11040 ptx=74");
    let site = machine.home.path(&make_venv(&machine, "venv"));
    wheels::unpack(&wheels::wheel("wheels", "xgboost-1.6.2"), &site);
    machine
        .home
        .file("engines/launch_xgboost.py", "import xgboost");
    let output = machine.run(CHECK).exits(1);
    let xgboost = row(&output, "xgboost-1.6.2");
    let ending = "NoKernelImage | error NoKernelImage | other error | WRONG ERROR";
    assert_says(xgboost, &[ending]);
    assert_says(&output.stdout, &["It said: ModuleNotFoundError"]);
}
