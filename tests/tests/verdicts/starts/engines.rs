//! Packages with real kernels, which write down what becomes of them.

use crate::prelude::*;

pub(super) const OLD_CUBLAS_DIR: &str = "opt/old/lib";
const CUBLAS: &str = "libcublas.so.12";

/// There is no GPU, so `compute` stands in for a kernel launch.
const MODULE: &str = r#"
import ctypes, os

def _record(event):
    with open(os.environ["EVENTS"], "a") as events:
        print(event, "LABEL", file=events)

_record("imported")
ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libNAME_ops.so"))
_record("loaded")

def compute():
    if not FITS:
        _record("failed")
        raise RuntimeError("no kernel image is available")
    _record("computed")
"#;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Build {
    Fits,
    LacksKernels,
    /// It brings its own cuBLAS, and does not load where the old one comes first.
    NeedsNewCublas,
}

/// The libraries, compiled once.
pub(super) struct Engines(Rootfs);

impl Engines {
    pub(super) fn compile() -> Self {
        let parts = Rootfs::default();
        let new_function = "void cublasNew(void) {}";
        let caller = "void cublasNew(void); void compute(void) { cublasNew(); }";
        parts
            .library(&format!("old/{CUBLAS}"), "void cublasOld(void) {}", "")
            .library(&format!("new/{CUBLAS}"), new_function, "");
        for name in super::ENGINES {
            let library = |build: Build| format!("{build:?}/lib{name}_ops.so");
            parts
                .library(&library(Build::Fits), &kernels(VOLTA_TO_HOPPER), "")
                .library(&library(Build::LacksKernels), &kernels(UP_TO_TURING), "")
                .library(
                    &library(Build::NeedsNewCublas),
                    &(kernels(VOLTA_TO_HOPPER) + caller),
                    &format!("new/{CUBLAS} -Wl,-z,now,--enable-new-dtags,-rpath,$ORIGIN"),
                );
        }
        Self(parts)
    }

    pub(super) fn install_old_cublas(&self, root: &Rootfs) {
        let old = self.0.path(&format!("old/{CUBLAS}"));
        root.copy(&old, &format!("{OLD_CUBLAS_DIR}/{CUBLAS}"));
    }

    /// The version tells this copy from the others, in the events as in the findings.
    pub(super) fn install(
        &self,
        root: &Rootfs,
        site: &str,
        name: &str,
        version: &str,
        build: Build,
    ) {
        let library = format!("lib{name}_ops.so");
        let compiled = self.0.path(&format!("{build:?}/{library}"));
        root.copy(&compiled, &format!("{site}/{name}/{library}"));
        if build == Build::NeedsNewCublas {
            let new = self.0.path(&format!("new/{CUBLAS}"));
            root.copy(&new, &format!("{site}/{name}/{CUBLAS}"));
        }
        let fits = if build == Build::LacksKernels {
            "False"
        } else {
            "True"
        };
        let module = MODULE
            .replace("LABEL", &format!("{name} {version}"))
            .replace("NAME", name)
            .replace("FITS", fits);
        root.package(site, name, version, &[])
            .file(&format!("{site}/{name}/__init__.py"), module);
    }
}
