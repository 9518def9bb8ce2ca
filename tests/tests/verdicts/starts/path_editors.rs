//! An installed library that edits `sys.path` may bring in another copy of an engine.

use super::{
    Fate::{Failed, Ran},
    engines::Build,
    stage::Stage,
    world::VENDORED,
};
use cudafit_compat::Certainty;

/// It works out the directory, so that no scan can tell it.
fn switching(stage: &Stage, how: &str) -> String {
    let dir = stage.absolute(VENDORED);
    format!("import os, sys\nsys.path.{how}os.path.join('{dir}'))")
}

fn stage_with_editors() -> Stage {
    let stage = Stage::new();
    let first = switching(&stage, "insert(0, ");
    let named = format!(
        "import sys\ndef use():\n    sys.path.insert(0, '{}')",
        stage.absolute(VENDORED)
    );
    let files = [
        ("first.py", first.as_str()),
        ("last.py", &switching(&stage, "append(")),
        ("indirect.py", "import first"),
        ("parts/__init__.py", ""),
        ("parts/switch.py", &first),
        ("named/__init__.py", ""),
        ("named/switch.py", &named),
    ];
    stage.write(&stage.site, &files);
    stage
}

fn add_copy_that_fits(stage: &Stage) {
    let engines = &stage.engines;
    engines.install(&stage.root, VENDORED, "alpha", "2.0", Build::Fits);
}

#[test]
fn a_library_that_may_put_another_copy_first_leaves_a_failure_unproven() {
    let stage = stage_with_editors();
    add_copy_that_fits(&stage);
    stage.assert_outcomes(&[
        (Ran, "likely", "import first, alpha; alpha.compute()"),
        (Ran, "likely", "import indirect, alpha; alpha.compute()"),
        (Ran, "likely", "import parts.switch, alpha; alpha.compute()"),
        (Failed, "proven", "import parts, alpha; alpha.compute()"),
        (Failed, "proven", "import last, alpha; alpha.compute()"),
        (Ran, "clean", "import first, beta; beta.compute()"),
        (
            Ran,
            "likely",
            "import named.switch as s; s.use(); import alpha; alpha.compute()",
        ),
    ]);
}

#[test]
fn an_edit_changes_nothing_where_the_image_has_one_copy() {
    stage_with_editors().assert_outcomes(&[
        (Failed, "proven", "import first, alpha; alpha.compute()"),
        (Failed, "proven", "import named, alpha; alpha.compute()"),
    ]);
}

#[test]
fn a_library_that_is_imported_at_every_start_counts_too() {
    let stage = stage_with_editors();
    add_copy_that_fits(&stage);
    stage.write(&stage.site, &[("switch.pth", "import parts.switch")]);
    stage.assert_outcomes(&[(Ran, "likely", "import alpha; alpha.compute()")]);
}

#[test]
fn an_engines_own_edit_is_no_doubt() {
    let stage = stage_with_editors();
    add_copy_that_fits(&stage);
    let engines = &stage.engines;
    engines.install(&stage.root, &stage.site, "beta", "1.0", Build::LacksKernels);
    let hub = "import sys\ndef load(dir):\n    sys.path.insert(0, dir)";
    stage.write(&stage.site, &[("beta/hub.py", hub)]);
    stage.assert_outcomes(&[(Failed, "proven", "import beta.hub, alpha; alpha.compute()")]);
}

#[test]
fn a_volume_counts_if_a_library_names_it() {
    let stage = Stage::new();
    let plugins = "import sys\nsys.path.append('/mnt/plugins')";
    stage.write(&stage.site, &[("plugins.py", plugins)]);
    let code = "import plugins, alpha; alpha.compute()";
    assert_eq!(stage.certainty_with_volume(code, "/mnt"), Certainty::Likely);
    assert_eq!(
        stage.certainty_with_volume(code, "/data"),
        Certainty::Proven
    );
}
