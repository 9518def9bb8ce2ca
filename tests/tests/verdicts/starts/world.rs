//! Generates a directory of Python environments, which is both run where it lies and scanned as an image.

use super::{
    Dice, ENGINES,
    engines::{Build, Engines},
    python::Python,
};
use crate::prelude::*;
use cudafit_compat::Report;
use cudafit_scan::{Cores, Digest, Origin};
use cudafit_tests::launches::report_of;

pub(super) const BASE: &str = "opt/base";
pub(super) const VENVS: [&str; 2] = ["opt/venv", "srv/.venv"];
pub(super) const HOME: &str = "home/user";
/// As `pip install --target` leaves it.
pub(super) const VENDORED: &str = "opt/vendored";

/// Those of this machine that the starts use. The image needs only their names.
const TOOLS: &[&str] = &[
    "bash", "dirname", "env", "nice", "nohup", "sh", "stdbuf", "tee", "timeout", "true",
];

const BUILDS: &[Build] = &[
    Build::Fits,
    Build::Fits,
    Build::LacksKernels,
    Build::LacksKernels,
    Build::NeedsNewCublas,
];

/// Libraries with no kernels: each name, what it requires, and its code.
const LIBRARIES: &[(&str, &[&str], &str)] = &[
    ("eager", &[], "from alpha import compute\n"),
    ("indirect", &["eager"], "from eager import *\n"),
    (
        "lazy",
        &["beta"],
        "def compute():\n    import beta\n    beta.compute()\n",
    ),
    ("plain", &[], "def unused():\n    import alpha, beta\n"),
];

pub(super) fn generate(python: &Python, engines: &Engines, dice: &mut Dice) -> Rootfs {
    let root = Rootfs::default();
    let base = python.install(&root, BASE);
    let venvs = VENVS.map(|it| python.make_venv(&root, BASE, it, dice.one_in(2)));
    let user_site = python.site_below(&format!("{HOME}/.local"));
    // Each site, with the odds against its having an engine.
    let sites = [
        (base.as_str(), 0),
        (&venvs[0], 1),
        (&venvs[1], 0),
        (&user_site, 2),
        (VENDORED, 1),
    ];
    for (at, (site, odds)) in sites.into_iter().enumerate() {
        for name in ENGINES {
            if dice.one_in(odds + 1) {
                engines.install(&root, site, name, &format!("{at}.0"), dice.pick(BUILDS));
            }
        }
    }
    for site in [&base, &venvs[0], &venvs[1]] {
        for (name, requires, code) in LIBRARIES {
            root.package(site, name, "1.0", requires)
                .file(&format!("{site}/{name}/__init__.py"), code);
        }
    }
    if dice.one_in(2) {
        let vendored = root.path(VENDORED).display().to_string();
        root.file(&format!("{}/vendored.pth", venvs[0]), vendored);
    }
    engines.install_old_cublas(&root);
    root
}

/// The image has the directory at the path that it has here.
pub(super) fn scan(root: &Rootfs) -> Report {
    let system = Rootfs::default();
    system.link("bin", "usr/bin");
    for name in TOOLS {
        system.file(&format!("usr/bin/{name}"), "");
    }
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive.sparse(false);
    archive.append_dir_all(".", system.root()).unwrap();
    let place = root.root().strip_prefix("/").unwrap();
    archive.append_dir_all(place, root.root()).unwrap();
    let tar = archive.into_inner().unwrap();

    let layer =
        cudafit_scan::scan_blob(&tar[..], &Digest::sha256(&tar), &Cores::default()).unwrap();
    report_of(&layer, Origin::default()).unwrap()
}
