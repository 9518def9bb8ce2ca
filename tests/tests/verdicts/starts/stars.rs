//! `from package import *` imports the submodules that the package's `__all__` lists.

use super::{
    Fate::{Failed, Ran},
    stage::{APP, Stage},
};

/// Each is a package's name and its `__init__.py`.
#[rustfmt::skip]
const PACKAGES: &[(&str, &str)] = &[
    ("listed", "__all__ = ['bad']"),
    ("unlisted", "__all__ = ['good']"),
    ("silent", ""),
    ("nested", "from .listed import *"),
    ("guarded", "__all__ = ['good']\nif not __name__:\n    __all__.append('bad')"),
    ("bound", "bad = None\n__all__ = ['bad']"),
    ("shadowed", "from .core import *\n__all__ = ['bad']"),
    ("computed", "__all__ = [name.lower() for name in ['BAD']]"),
];

fn stage_with_packages(dir: impl Fn(&Stage) -> String) -> Stage {
    let stage = Stage::new();
    let inner = [("nested/listed", PACKAGES[0].1)];
    for (name, init) in PACKAGES.iter().chain(&inner) {
        let files = [
            ("__init__.py", *init),
            ("bad.py", "from alpha import compute"),
            ("good.py", ""),
            ("core.py", "def bad(): pass"),
        ];
        stage.write(&format!("{}/{name}", dir(&stage)), &files);
    }
    stage
}

#[test]
fn a_star_imports_what_an_applications_package_lists() {
    stage_with_packages(|_| APP.to_owned()).assert_outcomes(&[
        (Failed, "proven", "from listed import *; bad.compute()"),
        (Ran, "clean", "import listed"),
        (Ran, "clean", "from unlisted import *"),
        (Ran, "clean", "from silent import *"),
        (Failed, "proven", "import nested; nested.bad.compute()"),
        (Ran, "likely", "from guarded import *"),
        (Ran, "likely", "from bound import *"),
        (Ran, "likely", "from shadowed import *"),
        (Failed, "likely", "from computed import *; bad.compute()"),
    ]);
}

#[test]
fn a_star_imports_what_an_installed_package_lists() {
    stage_with_packages(|stage| stage.site.clone()).assert_outcomes(&[
        (Failed, "proven", "from listed import *; bad.compute()"),
        (Ran, "clean", "from unlisted import *; import beta"),
        (Failed, "proven", "import nested; nested.bad.compute()"),
        (Ran, "clean", "from guarded import *; import beta"),
        (Ran, "clean", "from bound import *; import beta"),
        (Ran, "clean", "from shadowed import *; import beta"),
    ]);
}

#[test]
fn what_an_installed_package_may_export_can_be_the_engine_that_works() {
    let stage = Stage::new();
    let files = [
        ("busy/__init__.py", "from .core import *\n__all__ = ['gpu']"),
        ("busy/core.py", ""),
        ("busy/gpu.py", "from beta import compute"),
    ];
    stage.write(&stage.site, &files);
    let code = "import alpha; from busy import *; gpu.compute()";
    stage.assert_outcomes(&[(Ran, "likely", code)]);
}
