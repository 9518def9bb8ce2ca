//! What a name in an import comes to, where that is not the file of that name.

use super::{
    Fate::{Failed, Ran},
    stage::{APP, Stage},
};

#[test]
fn a_package_may_bind_a_fallback_to_the_name_of_a_submodule() {
    let stage = Stage::new();
    let choice = "import os\nif os.environ.get('FAST'):\n    from PACKAGE import gpu\n\
                  else:\n    import beta as gpu";
    let packages = [
        ("relative", choice.replace("PACKAGE", ".")),
        ("absolute", choice.replace("PACKAGE", "absolute")),
        (
            "plain",
            "if not __name__:\n    from .gpu import compute".to_owned(),
        ),
    ];
    for (name, init) in &packages {
        let files = [
            ("__init__.py", init.as_str()),
            ("gpu.py", "from alpha import compute"),
            ("user.py", "from . import gpu"),
        ];
        stage.write(&format!("{APP}/{name}"), &files);
    }
    stage.assert_outcomes(&[
        (Ran, "likely", "from relative import gpu"),
        (Ran, "likely", "from absolute import gpu"),
        (Ran, "likely", "import relative.user"),
        (Failed, "proven", "from plain import gpu; gpu.compute()"),
        (Failed, "proven", "import plain.user as m; m.gpu.compute()"),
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
