//! How an application gets round an engine that would fail: by a guard, by hiding the GPUs, or by a preload.

use super::{
    Fate::{Failed, Ran},
    engines::{Build, OLD_CUBLAS_DIR},
    stage::{APP, Stage},
};
use cudafit_compat::Certainty;
use std::fs;

const GUARD: &str = "
import contextlib
def errors(): return contextlib.suppress(BaseException)
def catch(function):
    def guarded(*arguments):
        with errors(): function(*arguments)
    return guarded
";

const RUN: &str = "def run(gpu):\n  assert gpu\n  import alpha\n  alpha.compute()";

#[test]
fn an_unknown_context_manager_may_catch_what_a_call_imports_or_opens() {
    let stage = Stage::new();
    stage.write(APP, &[("guard.py", GUARD)]);
    let start = format!("import ctypes, guard\n{RUN}\n");
    let kernels = stage.absolute(&format!("{}/alpha/libalpha_ops.so", stage.site));
    let opening = format!("with guard.errors(): assert False; ctypes.CDLL('{kernels}')");
    for (fate, certainty, rest) in [
        (Failed, "proven", "run(True)"),
        (Ran, "likely", "with guard.errors(): run(False)"),
        (Ran, "likely", "with guard.errors(), open(run(False)): pass"),
        (
            Ran,
            "likely",
            "with guard.errors(): assert False; __import__('alpha')",
        ),
        (Ran, "likely", &opening),
    ] {
        stage.assert_outcomes(&[(fate, certainty, &format!("{start}{rest}"))]);
    }
}

#[test]
fn an_unknown_decorator_may_catch_what_its_function_imports() {
    let stage = Stage::new();
    stage.write(APP, &[("guard.py", GUARD)]);
    let cached = format!("import functools\n@functools.cache\n{RUN}\nrun(True)");
    let decorated = format!("import guard\n@guard.catch\n{RUN}\nrun(False)");
    let wrapped = format!("import guard\n{RUN}\nrun = guard.catch(run)\nrun(False)");
    stage.assert_outcomes(&[
        (Failed, "proven", &cached),
        (Ran, "likely", &decorated),
        (Ran, "likely", &wrapped),
    ]);
}

#[test]
fn a_start_that_may_hide_the_gpus_may_need_no_kernel() {
    let stage = Stage::new();
    let work = "import alpha\nif os.getenv('CUDA_VISIBLE_DEVICES') != '': alpha.compute()";
    for (fate, certainty, setting) in [
        (Failed, "proven", "os.environ['CUDA_VISIBLE_DEVICES'] = '0'"),
        (
            Ran,
            "likely",
            "if os.sep: os.environ['CUDA_VISIBLE_DEVICES'] = ''",
        ),
        (
            Ran,
            "likely",
            "os.environ.setdefault('CUDA_VISIBLE_DEVICES', '')",
        ),
    ] {
        stage.assert_outcomes(&[(fate, certainty, &format!("import os\n{setting}\n{work}"))]);
    }
}

#[test]
fn many_weak_doubts_do_not_crowd_out_a_strong_one() {
    let stage = Stage::new();
    let hiding = "os.environ['CUDA_VISIBLE_DEVICES'] = ''";
    stage.write(APP, &[("cpu.py", &format!("import os\n{hiding}"))]);
    let mut imports = String::new();
    for number in 0..20 {
        let text = format!("import os\nif not os.sep: {hiding}");
        stage.write(APP, &[(&format!("part{number}.py"), &text)]);
        imports += &format!("import part{number}\n");
    }
    stage.assert_outcomes(&[
        (
            Ran,
            "possible",
            &format!("import cpu\n{imports}import alpha"),
        ),
        (Ran, "possible", &format!("{imports}import cpu, alpha")),
    ]);
}

/// `beta` needs its own cuBLAS, and an old one comes first.
fn stage_with_old_cublas() -> Stage {
    let mut stage = Stage::new();
    let root = &stage.root;
    stage
        .engines
        .install(root, &stage.site, "beta", "1.0", Build::NeedsNewCublas);
    stage.engines.install_old_cublas(root);
    stage.library_path = Some(stage.absolute(OLD_CUBLAS_DIR));
    stage
}

#[test]
fn an_application_may_open_the_good_copy_of_a_library_first() {
    let stage = stage_with_old_cublas();
    let package = stage.absolute(&format!("{}/beta", stage.site));
    let named = format!("ctypes.CDLL('{package}/libcublas.so.12')");
    let found = format!("for file in glob.glob('{package}/libcu*'): ctypes.CDLL(file)");
    for (fate, certainty, preload) in [
        (Failed, "proven", "ctypes.CDLL('libm.so.6')"),
        (Ran, "likely", &named),
        (Ran, "likely", &found),
        (
            Ran,
            "likely",
            &format!("try: import absent\nexcept ImportError: {named}"),
        ),
    ] {
        let code = format!("import ctypes, glob\n{preload}\nimport beta\nbeta.compute()");
        stage.assert_outcomes(&[(fate, certainty, &code)]);
    }

    let old = stage.absolute(&format!("{OLD_CUBLAS_DIR}/libcublas.so.12"));
    fs::copy(old, format!("{package}/libcublas.so.12")).unwrap();
    let code = format!("import ctypes, glob\n{found}\nimport beta");
    stage.assert_outcomes(&[(Failed, "proven", &code)]);
    let with_volume = stage.certainty_with_volume(&code, "/mnt/libraries");
    assert_eq!(with_volume, Certainty::Likely);
    let token = "/var/run/secrets/kubernetes.io/serviceaccount";
    assert_eq!(stage.certainty_with_volume(&code, token), Certainty::Proven);
}

/// Python that opens a file, by its path from the module's own directory.
fn opening(file: &str) -> String {
    format!("import ctypes, os\nctypes.CDLL(os.path.dirname(__file__) + '/{file}')")
}

#[test]
fn another_package_may_load_the_good_copy_of_a_library_first() {
    let stage = stage_with_old_cublas();
    let site = &stage.site;
    let packages = [
        ("opener", opening("../beta/libcublas.so.12")),
        ("pinned", opening("libpinned.so")),
        ("unpinned", opening("libunpinned.so")),
        ("lazy", String::new()),
        ("helper", String::new()),
        ("indirect", "import pinned".to_owned()),
        (
            "careful",
            "try: import pinned\nexcept ImportError: pass".to_owned(),
        ),
        ("modular", String::new()),
    ];
    for (name, init) in &packages {
        stage.root.package(site, name, "1.0", &[]);
        stage.write(&format!("{site}/{name}"), &[("__init__.py", init)]);
    }
    let submodules = [
        ("modular/gpu.py", "import pinned"),
        ("lazy/gpu.py", &opening("liblazy.so")),
        ("helper/gpu.py", &opening("../beta/libcublas.so.12")),
    ];
    stage.write(site, &submodules);
    // An RPATH comes before LD_LIBRARY_PATH, and a RUNPATH after it.
    for (name, tags) in [
        ("pinned", "disable"),
        ("lazy", "disable"),
        ("unpinned", "enable"),
    ] {
        let cublas = format!("{site}/beta/libcublas.so.12");
        let flags =
            format!("-Wl,--no-as-needed,--{tags}-new-dtags,-rpath,$ORIGIN/../beta {cublas}");
        stage
            .root
            .library(&format!("{site}/{name}/lib{name}.so"), "", &flags);
    }
    let pinned = stage.absolute(&format!("{site}/pinned/libpinned.so"));
    let by_itself = format!("import ctypes; ctypes.CDLL('{pinned}'); import beta");
    stage.assert_outcomes(&[
        (Failed, "proven", "import beta"),
        (Failed, "proven", "import unpinned, beta"),
        (Ran, "likely", "import opener, beta"),
        (Ran, "likely", "import pinned, beta"),
        (Ran, "likely", "import indirect, beta"),
        (Ran, "likely", "import careful, beta"),
        (Ran, "likely", "import modular.gpu, beta"),
        (Ran, "likely", "import lazy.gpu, beta"),
        (Ran, "likely", "import helper.gpu, beta"),
        (Ran, "likely", &by_itself),
    ]);
}
