//! Projects that the real build backends have installed as editable.

use super::{
    Fate::{Failed, Ran},
    engines::Build,
    stage::{APP, Stage, VENV},
    world::VENDORED,
};
use cudafit_compat::Certainty;
use cudafit_tests::{process::run, tool};
use std::{path::Path, process::Command};

const SETUPTOOLS: &str = "setuptools.build_meta";
const SCIKIT_BUILD: &str = "scikit_build_core.build";

/// Each is a project's name, its backend, and the rest of its `pyproject.toml`.
#[rustfmt::skip]
const PROJECTS: &[(&str, &str, &str)] = &[
    ("by_setuptools", SETUPTOOLS, ""),
    ("by_hatch", "hatchling.build", "[tool.hatch.build]\ndev-mode-exact = true"),
    ("by_pdm", "pdm.backend", "[tool.pdm.build]\neditable-backend = 'editables'"),
    ("by_scikit_build", SCIKIT_BUILD, "[tool.scikit-build]\nwheel.cmake = false"),
    ("by_path", "hatchling.build", ""),
];

fn write_package(stage: &Stage, name: &str) {
    let files = [
        ("__init__.py", "from .model import compute"),
        ("model.py", "from alpha import compute"),
    ];
    stage.write(&format!("src/{name}/{name}"), &files);
}

/// Installs the project in `src/NAME`.
fn install(stage: &Stage, name: &str, backend: &str, settings: &str) {
    let project = format!(
        "[project]\nname = '{name}'\nversion = '1'\n\
         [build-system]\nrequires = []\nbuild-backend = '{backend}'\n{settings}"
    );
    let dir = format!("src/{name}");
    stage.write(&dir, &[("pyproject.toml", &project)]);
    let bin = tool("backends/bin");
    let mut pip = Command::new(bin.join("python"));
    pip.env("PATH", format!("{}:/usr/bin", bin.display()))
        .args(["-m", "pip", "install", "--no-index", "--no-deps"])
        .args(["--no-build-isolation", "--prefix", &stage.absolute(VENV)])
        .args(["--editable", &stage.absolute(&dir)]);
    run(&mut pip).success();
}

/// A CMake project whose whole build is that library.
fn installing(library: &Path, package: &str) -> String {
    format!(
        "cmake_minimum_required(VERSION 3.15)\nproject({package} NONE)\ninstall(FILES {} DESTINATION {package})",
        library.display()
    )
}

/// The hooks of Hatch and PDM import it.
fn install_editables(stage: &Stage) {
    let code = "import editables, shutil, sys; shutil.copytree(editables.__path__[0], sys.argv[1])";
    let copy = stage.absolute(&format!("{}/editables", stage.site));
    run(Command::new(tool("backends/bin/python")).args(["-c", code, &copy])).success();
}

#[test]
fn an_editable_project_is_followed_from_the_application_and_from_a_library() {
    let stage = Stage::new();
    install_editables(&stage);
    let mut codes = Vec::new();
    for (name, backend, settings) in PROJECTS {
        write_package(&stage, name);
        install(&stage, name, backend, settings);
        let front = format!("front_{name}");
        let code = format!("from {name} import compute");
        stage.write(&stage.site, &[(&format!("{front}.py"), &code)]);
        codes.push(format!("{code}; compute()"));
        codes.push(format!("import {front}; {front}.compute()"));
    }
    let mut rows = vec![(Ran, "clean", "import json, beta; beta.compute()")];
    rows.extend(codes.iter().map(|code| (Failed, "proven", code.as_str())));
    stage.assert_outcomes(&rows);
}

#[test]
fn a_hook_may_serve_a_package_within_a_namespace() {
    let stage = Stage::new();
    write_package(&stage, "inner");
    let settings = "[tool.setuptools]\npackages = ['acme.ml']\npackage-dir = {'acme.ml' = 'inner'}";
    install(&stage, "inner", SETUPTOOLS, settings);
    stage.write(APP, &[("train.py", "from acme import ml\nml.compute()")]);
    stage.assert_outcomes(&[
        (Failed, "proven", "from acme.ml import compute; compute()"),
        (Failed, "proven", "import train"),
    ]);

    let around = "import beta\nbeta.compute()";
    stage.write(APP, &[("acme/__init__.py", around)]);
    stage.assert_outcomes(&[(Ran, "likely", "import acme.ml")]);
}

#[test]
fn only_some_hooks_come_before_the_path() {
    let stage = Stage::new();
    for (name, backend, settings) in [PROJECTS[0], PROJECTS[3]] {
        write_package(&stage, name);
        install(&stage, name, backend, settings);
        stage.write(APP, &[(&format!("{name}.py"), "from beta import compute")]);
    }
    stage.assert_outcomes(&[
        (Ran, "clean", "import by_setuptools as m; m.compute()"),
        (Failed, "proven", "import by_scikit_build as m; m.compute()"),
    ]);
}

#[test]
fn a_hook_that_comes_first_hides_an_installed_copy() {
    let stage = Stage::new();
    let (root, dir) = (&stage.root, "src/alpha");
    stage
        .engines
        .install(root, VENDORED, "alpha", "1", Build::LacksKernels);
    stage
        .engines
        .install(root, "built", "beta", "1", Build::Fits);
    std::fs::remove_dir_all(root.path(&format!("{}/alpha", stage.site))).unwrap();
    stage.write(&stage.site, &[("old.pth", &stage.absolute(VENDORED))]);
    let cmake = installing(&root.path("built/beta/libbeta_ops.so"), "alpha");
    stage.write(
        dir,
        &[("CMakeLists.txt", &cmake), ("alpha/__init__.py", "")],
    );
    install(&stage, "alpha", SCIKIT_BUILD, "");
    stage.assert_outcomes(&[(Ran, "clean", "import alpha")]);
}

const OTHER_SITE: &str = "opt/other/site-packages";

/// The other site has that build of the engine, and a hook that serves it ahead of the venv's.
fn stage_with_a_hook_elsewhere(engine: &str, build: Build) -> Stage {
    let stage = Stage::new();
    let (root, engines) = (&stage.root, &stage.engines);
    engines.install(root, OTHER_SITE, engine, "2", build);
    let site = stage.absolute(OTHER_SITE);
    let hook = format!(
        "import importlib.machinery, sys\n\
         KNOWN = {{'{engine}': '{site}/{engine}'}}\n\
         class Finder:\n  \
           def find_spec(self, name, *rest):\n    \
             if name in KNOWN:\n      \
               return importlib.machinery.PathFinder.find_spec(name, [KNOWN[name] + '/..'])\n\
         sys.meta_path.insert(0, Finder())"
    );
    let files = [
        ("_engine_editable.py", hook.as_str()),
        ("hook.pth", "import _engine_editable"),
    ];
    stage.write(OTHER_SITE, &files);
    stage
}

fn adding_site(stage: &Stage, site: &str) -> String {
    format!("import site; site.addsitedir('{}')", stage.absolute(site))
}

#[test]
fn a_hook_is_not_asked_in_a_site_that_is_only_added_to_the_path() {
    let stage = stage_with_a_hook_elsewhere("beta", Build::LacksKernels);
    stage.write(&stage.site, &[("other.pth", &stage.absolute(OTHER_SITE))]);
    stage.assert_outcomes(&[(Ran, "clean", "import beta; beta.compute()")]);
}

#[test]
fn a_hook_is_asked_in_a_site_that_another_adds_as_a_site() {
    let stage = stage_with_a_hook_elsewhere("alpha", Build::Fits);
    let code = adding_site(&stage, OTHER_SITE);
    stage.write(&stage.site, &[("other.pth", &code)]);
    stage.assert_outcomes(&[(Ran, "clean", "import alpha; alpha.compute()")]);
}

#[test]
fn a_site_that_another_adds_brings_its_own_directories() {
    let stage = Stage::new();
    let code = adding_site(&stage, OTHER_SITE);
    stage.write(&stage.site, &[("other.pth", &code)]);
    stage.write(OTHER_SITE, &[("project.pth", &stage.absolute("src"))]);
    stage.write("src", &[("project.py", "from beta import compute")]);
    stage.assert_outcomes(&[(Ran, "likely", "import alpha, project; project.compute()")]);
}

#[test]
fn sites_that_add_each_other_are_read_once() {
    let stage = Stage::new();
    for (site, other) in [(&*stage.site, OTHER_SITE), (OTHER_SITE, &stage.site)] {
        stage.write(site, &[("other.pth", &adding_site(&stage, other))]);
    }
    let certainty = stage.certainty_with_volume("import alpha; alpha.compute()", "/data");
    assert_eq!(certainty, Certainty::Proven);
}

#[test]
fn the_compiled_half_of_a_project_counts_where_cmake_has_installed_it() {
    let stage = Stage::new();
    let (root, dir) = (&stage.root, "src/split");
    stage
        .engines
        .install(root, "built", "alpha", "1", Build::LacksKernels);
    let cmake = installing(&root.path("built/alpha/libalpha_ops.so"), "split");
    let init = "def compute():\n    import os\n    \
                print('failed split', file=open(os.environ['EVENTS'], 'a'), flush=True)";
    stage.write(
        dir,
        &[("CMakeLists.txt", &cmake), ("split/__init__.py", init)],
    );
    install(&stage, "split", SCIKIT_BUILD, "");
    stage.assert_outcomes(&[(Failed, "proven", "import split; split.compute()")]);
}

#[test]
fn a_project_that_is_built_at_each_import_may_use_any_engine() {
    let stage = Stage::new();
    write_package(&stage, "by_meson");
    let build = "project('by_meson')\nimport('python').find_installation()\
                 .install_sources('by_meson/__init__.py', 'by_meson/model.py', subdir: 'by_meson')";
    stage.write("src/by_meson", &[("meson.build", build)]);
    install(&stage, "by_meson", "mesonpy", "");
    stage.assert_outcomes(&[
        (Failed, "possible", "import by_meson; by_meson.compute()"),
        (Ran, "clean", "import json, beta; beta.compute()"),
    ]);
}
