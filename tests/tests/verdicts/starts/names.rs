//! What a name in an import comes to, where that is not the file of that name.

use super::{
    Fate::{Failed, Ran},
    stage::{APP, Stage},
};

/// Each is a package's name, and what its `__init__.py` does if it is fast and if it is not. It never is.
#[rustfmt::skip]
const FALLBACKS: &[(&str, &str, &str)] = &[
    ("relative", "from . import gpu", "import beta as gpu"),
    ("absolute", "from absolute import gpu", "globals()['gpu'] = None"),
    ("renamed", "from .gpu import compute", "from . import cpu as gpu"),
    ("assigned", "from .gpu import compute", "gpu = None"),
    ("defined", "from .gpu import gpu", "def gpu(): pass"),
    ("namesake", "from .gpu import gpu", "from .cpu import gpu"),
    ("starred", "from .gpu import *", "from .cpu import *"),
    ("plain", "from .gpu import compute", "from .cpu import gpu as compute"),
];

#[test]
fn a_package_may_bind_a_fallback_to_the_name_of_a_submodule() {
    let stage = Stage::new();
    for (name, fast, slow) in FALLBACKS {
        let init = format!("if not __name__:\n    {fast}\nelse:\n    {slow}");
        let files = [
            ("__init__.py", init.as_str()),
            ("gpu.py", "from alpha import compute"),
            ("cpu.py", "def gpu(): pass"),
            ("user.py", "from . import gpu"),
        ];
        stage.write(&format!("{APP}/{name}"), &files);
    }
    stage.assert_outcomes(&[
        (Ran, "likely", "from relative import gpu"),
        (Ran, "likely", "import relative.user"),
        (Ran, "likely", "from absolute import gpu"),
        (Ran, "likely", "from renamed import gpu"),
        (Ran, "likely", "from assigned import gpu"),
        (Ran, "likely", "from defined import gpu"),
        (Ran, "likely", "from namesake import gpu"),
        (Ran, "likely", "from starred import gpu"),
        (Failed, "proven", "from plain import gpu; gpu.compute()"),
        (Failed, "proven", "import plain.user as m; m.gpu.compute()"),
    ]);
}

/// Each is a package's name and its `__init__.py`, which imports the submodule `gpu` or only seems to.
#[rustfmt::skip]
const TAKEN_NAMES: &[(&str, &str)] = &[
    ("single", "from .gpu import compute\ngpu = compute()"),
    ("aliased", "import aliased.gpu as gpu\ngpu.compute()"),
    ("bound", "gpu = None\nfrom . import gpu"),
    ("outer/utils", "from utils.gpu import is_there\ngpu = None"),
    ("caught", "import guard\ngpu = None\nwith guard.errors(): assert gpu; from .gpu import compute"),
];

const GUARD: &str = "import contextlib\ndef errors(): return contextlib.suppress(BaseException)";

#[test]
fn a_submodule_whose_name_is_taken_is_sure_only_if_its_package_surely_imports_it() {
    let stage = Stage::new();
    for (name, init) in TAKEN_NAMES {
        let files = [
            ("__init__.py", *init),
            ("gpu.py", "from alpha import compute"),
        ];
        stage.write(&format!("{APP}/{name}"), &files);
    }
    let others = [("guard.py", GUARD), ("utils/gpu.py", "is_there = False")];
    stage.write(APP, &others);
    stage.assert_outcomes(&[
        (Failed, "proven", "import single"),
        (Failed, "likely", "import aliased"),
        (Ran, "likely", "from bound import gpu"),
        (Ran, "likely", "from outer.utils import gpu"),
        (Ran, "likely", "from caught import gpu"),
    ]);
}

#[test]
fn a_submodule_may_have_the_name_of_its_package() {
    let stage = Stage::new();
    let init = "if not __name__: from engine.engine import *\nelse: from .cpu import *";
    let files = [
        ("__init__.py", init),
        ("engine.py", "import alpha"),
        ("cpu.py", "engine = None"),
    ];
    stage.write(&format!("{APP}/engine"), &files);
    stage.assert_outcomes(&[(Ran, "likely", "from engine import engine")]);
}

#[test]
fn a_package_may_have_the_name_of_the_one_around_it() {
    let stage = Stage::new();
    for (name, base) in [("twin", "twin.twin"), ("up", "..up")] {
        let init =
            format!("if not __name__: from {base} import gpu\nelse: globals()['gpu'] = None");
        let files = [("__init__.py", &*init), ("gpu.py", "import alpha")];
        stage.write(&format!("{APP}/{name}/{name}"), &files);
    }
    stage.assert_outcomes(&[
        (Ran, "likely", "from twin.twin import gpu"),
        (Ran, "likely", "from up.up import gpu"),
    ]);
}

/// As `nvidia-cutlass-dsl` and eggs do, it puts a directory on the path whose modules no report lists.
fn stage_with_a_directory_within_a_library() -> Stage {
    let stage = Stage::new();
    let files = [
        ("bundle.pth", "bundle/packages"),
        ("bundle/packages/inner.py", "from beta import compute"),
    ];
    stage.write(&stage.site, &files);
    stage
}

#[test]
fn the_standard_library_is_not_looked_for_where_a_report_lists_nothing() {
    let code = "import argparse, json, logging, os.path, sys, alpha; alpha.compute()";
    stage_with_a_directory_within_a_library().assert_outcomes(&[
        (Failed, "proven", code),
        (Ran, "clean", &code.replace("alpha", "beta")),
    ]);
}

#[test]
fn another_name_may_lie_there_and_use_any_engine() {
    let stage = stage_with_a_directory_within_a_library();
    stage.assert_outcomes(&[(Ran, "likely", "import alpha, inner; inner.compute()")]);
}
