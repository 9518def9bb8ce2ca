//! Our model of the loader against the real ld.so, on generated trees of libraries.

use crate::prelude::*;
use cudafit_tests::process::{Output, run};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use std::{collections::BTreeSet, path::Path, process::Command};

const DIRS: [&str; 4] = ["opt/a", "opt/b", "opt/c", "usr/lib"];
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";
const INNER: &str = "libcublasLt.so.11";
const OUTER: &str = "libcublas.so.11";

/// A file's own search path.
#[derive(Debug, Clone)]
struct Paths {
    is_runpath: bool,
    /// Each directory, and whether it is named by way of `$ORIGIN`.
    dirs: Vec<(usize, bool)>,
}

/// A program needs cuBLAS, which needs a symbol that only the newer cuBLASLt has.
#[derive(Debug, Clone)]
struct Tree {
    program: Paths,
    /// For each directory: its cuBLAS, and whether its cuBLASLt is the newer one.
    dirs: [(Option<Paths>, Option<bool>); 4],
    library_path: Vec<usize>,
    configured: Vec<usize>,
    preloaded: Option<usize>,
}

fn trees() -> impl Strategy<Value = Tree> {
    use prop::{collection::vec, option::weighted};
    let paths = || {
        (any::<bool>(), vec((0..3usize, any::<bool>()), 0..3))
            .prop_map(|(is_runpath, dirs)| Paths { is_runpath, dirs })
    };
    let dirs = prop::array::uniform4((weighted(0.6, paths()), weighted(0.7, any::<bool>())));
    (
        paths(),
        dirs,
        vec(0..3usize, 0..3),
        vec(0..3usize, 0..3),
        weighted(0.2, 0..4usize),
    )
        .prop_map(
            |(program, dirs, library_path, configured, preloaded)| Tree {
                program,
                dirs,
                library_path,
                configured,
                preloaded,
            },
        )
}

impl Paths {
    /// Every file is two levels below the root.
    fn flags(&self) -> String {
        let dir = |&(at, by_origin): &(usize, bool)| {
            format!(
                " -Wl,-rpath,{}/{}",
                if by_origin { "$ORIGIN/../.." } else { "" },
                DIRS[at]
            )
        };
        format!(
            "-Wl,--{}-new-dtags{}",
            if self.is_runpath { "enable" } else { "disable" },
            self.dirs.iter().map(dir).collect::<String>()
        )
    }
}

/// As root of a user namespace, which any user may be.
fn unshared(arguments: &[&str]) -> Output {
    run(Command::new("unshare")
        .arg("--map-root-user")
        .args(arguments)
        .env("LD_BIND_NOW", "1"))
}

impl Tree {
    fn build(&self, parts: &Rootfs) -> Rootfs {
        let root = Rootfs::default();
        let linked = |path: &str| parts.path(path).display().to_string();
        for (dir, (outer, is_newer)) in DIRS.iter().zip(&self.dirs) {
            if let Some(is_newer) = is_newer {
                root.copy(
                    &parts.path(&format!("{is_newer}/{INNER}")),
                    &format!("{dir}/{INNER}"),
                );
            }
            if let Some(paths) = outer {
                let source =
                    "void cublasCreate(void) { cublasLtCreate(); cublasLtGetStatusString(); }";
                root.library(
                    &format!("{dir}/{OUTER}"),
                    source,
                    &format!("{} {}", linked(&format!("true/{INNER}")), paths.flags()),
                );
            }
        }
        let source = format!(
            "{} int main(void) {{ cublasCreate(); return 0; }}",
            kernels(VOLTA_TO_HOPPER)
        );
        root.program(
            "opt/bin/trainer",
            &source,
            &format!("{} {}", linked(OUTER), self.program.flags()),
        );
        root.copy(Path::new(LOADER), &LOADER[1..]);
        let libc = run(Command::new("cc").arg("-print-file-name=libc.so.6")).success();
        let libc = std::fs::canonicalize(libc.trim()).unwrap();
        root.copy(&libc, &libc.to_str().unwrap()[1..]);
        root.file("etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n");
        for (order, at) in self.configured.iter().enumerate() {
            root.file(
                &format!("etc/ld.so.conf.d/cuda-{order}.conf"),
                format!("# CUDA\n/{}\n", DIRS[*at]),
            );
        }
        unshared(&["/sbin/ldconfig", "-r", root.root().to_str().unwrap()]).success();
        root
    }

    /// What the loader does, and what we say that it does.
    fn outcomes(&self, parts: &Rootfs) -> (&'static str, &'static str) {
        let root = self.build(parts);
        let path =
            Vec::from_iter(self.library_path.iter().map(|at| format!("/{}", DIRS[*at]))).join(":");
        let preload = self
            .preloaded
            .map(|at| format!("/{}/{INNER}", DIRS[at]))
            .unwrap_or_default();
        let chroot = format!("--root={}", root.root().display());
        let real = unshared(&[
            &chroot,
            LOADER,
            "--library-path",
            &path,
            "--preload",
            &preload,
            "/opt/bin/trainer",
        ]);
        let real = match real.status {
            Some(0) => "loads",
            _ if real.stderr.contains("undefined symbol: cublasLt") => "UndefinedSymbol",
            _ if real
                .stderr
                .contains("error while loading shared libraries: libcublas") =>
            {
                "MissingLibrary"
            }
            _ => panic!("{real:?}"),
        };
        let checked = check(
            &root,
            "A100",
            "550",
            // The program calls every function, which we cannot see, so it is as if all were bound at once.
            &format!(
                "--env LD_LIBRARY_PATH={path} --env LD_PRELOAD={preload} --env LD_BIND_NOW=1 -- /opt/bin/trainer"
            ),
        );
        let has = |code| {
            checked
                .findings()
                .iter()
                .any(|finding| finding["code"] == code)
        };
        let ours = match checked.verdict() {
            "compatible" => "loads",
            _ if has("MissingLibrary") => "MissingLibrary",
            "incompatible" if has("UndefinedSymbol") => "UndefinedSymbol",
            _ => "something else",
        };
        (real, ours)
    }
}

#[test]
fn the_model_agrees_with_the_real_loader() {
    assert_eq!(
        unshared(&["true"]).status,
        Some(0),
        "this test needs user namespaces"
    );
    let parts = Rootfs::default();
    parts.file("versions", format!("{INNER} {{ global: *; }};"));
    for (is_newer, more) in [(false, ""), (true, "void cublasLtGetStatusString(void) {}")] {
        parts.library(
            &format!("{is_newer}/{INNER}"),
            &format!("void cublasLtCreate(void) {{}} {more}"),
            "-Wl,--version-script=versions",
        );
    }
    parts.library(OUTER, "void cublasCreate(void) {}", "");

    let seen = std::cell::RefCell::new(BTreeSet::new());
    let config = Config {
        cases: 120,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&trees(), |tree| {
        let (real, ours) = tree.outcomes(&parts);
        seen.borrow_mut().insert(real);
        prop_assert_eq!(real, ours);
        Ok(())
    });
    outcome.unwrap();
    assert_eq!(
        seen.borrow().len(),
        3,
        "the trees do not reach every outcome"
    );
}

#[test]
fn a_missing_library_is_an_error_only_if_it_is_nowhere_and_nothing_could_bring_it() {
    let (root, elsewhere) = (Rootfs::default(), Rootfs::default());
    elsewhere
        .library(OUTER, "", "")
        .library("libcuda.so.1", "", "")
        .library("libz.so.1", "", "");
    let needs = [OUTER, "libcuda.so.1", "libz.so.1"]
        .map(|name| elsewhere.path(name).display().to_string())
        .join(" ");
    root.library(
        &format!("{SITE}/engine/libops.so"),
        &kernels(VOLTA_TO_HOPPER),
        &needs,
    )
    .package(SITE, "engine", "1.0", &[]);
    assert_says(
        check(&root, "A100", "550", "").is("incompatible", "MissingLibrary"),
        &[OUTER, "nowhere in the image"],
    );
    root.copy(&elsewhere.path(OUTER), &format!("opt/cuda/{OUTER}"));
    assert_says(
        check(&root, "A100", "550", "").is("degraded", "MissingLibrary"),
        &["Add /opt/cuda to LD_LIBRARY_PATH"],
    );
    root.copy(
        &elsewhere.path(OUTER),
        &format!("{SITE}/nvidia_cublas/{OUTER}"),
    )
    .package(SITE, "nvidia_cublas", "11.0", &[]);
    check(&root, "A100", "550", "").is("degraded", "MissingLibrary");
    root.package(SITE, "engine", "1.0", &["nvidia_cublas"]);
    check(&root, "A100", "550", "").is_compatible();
}
