//! Root file systems with real ELF files, which the C compiler links around kernels that nvcc built.

use crate::{fixture, process::run_with, registry::Image};
use serde_json::json;
use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub const SITE: &str = "usr/lib/python3.11/site-packages";

pub struct Rootfs {
    dir: TempDir,
}

/// C source that puts a fixture where nvcc puts device code.
pub fn kernels(name: &str) -> String {
    let path = fixture(name).display().to_string();
    format!(
        r#"__asm__(".pushsection .nv_fatbin,\"a\"\n.balign 8\n.incbin \"{path}\"\n.popsection");"#
    )
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Bytes that do not compress, and that differ with the seed.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    let mut state = seed;
    while bytes.len() < length {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        bytes.extend_from_slice(&(state ^ (state >> 32)).to_le_bytes());
    }
    bytes.truncate(length);
    bytes
}

impl Default for Rootfs {
    fn default() -> Self {
        Self {
            dir: tempfile::tempdir().unwrap(),
        }
    }
}

impl Rootfs {
    /// With the one program `/app/trainer`.
    pub fn trainer(fatbin: &str) -> Self {
        let root = Self::default();
        root.program("app/trainer", &kernels(fatbin), "");
        root
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    /// As the plugin takes it.
    pub fn source(&self) -> String {
        format!("dir:{}", self.root().display())
    }

    /// Its directory is made.
    pub fn path(&self, path: &str) -> PathBuf {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(path), content).unwrap();
        self
    }

    pub fn script(&self, path: &str, body: &str) -> &Self {
        self.file(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(
            self.path(path),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        self
    }

    pub fn copy(&self, from: &Path, path: &str) -> &Self {
        fs::copy(from, self.path(path)).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
        self
    }

    /// Paths in `flags` are relative to the root. Every library that they name becomes a `DT_NEEDED`.
    fn compile(&self, path: &str, source: &str, flags: &str) -> &Self {
        let mut cc = Command::new("cc");
        cc.current_dir(self.root())
            .args(["-w", "-x", "c", "-", "-x", "none", "-o"])
            .arg(self.path(path));
        cc.args(["-s", "-Wl,--no-as-needed", "-Wl,--allow-shlib-undefined"])
            .args(flags.split_whitespace());
        run_with(&mut cc, source.as_bytes()).success();
        self
    }

    /// Its soname is its file name.
    pub fn library(&self, path: &str, source: &str, flags: &str) -> &Self {
        self.compile(
            path,
            source,
            &format!(
                "-shared -fPIC -Wl,-soname,{} {flags}",
                path.rsplit('/').next().unwrap()
            ),
        )
    }

    /// A `main` is added if the source has none.
    pub fn program(&self, path: &str, source: &str, flags: &str) -> &Self {
        let main = if source.contains("main(") {
            ""
        } else {
            "int main(void) { return 0; }"
        };
        self.compile(path, &format!("{source}\n{main}"), flags)
    }

    /// Records everything below `site/name` as a pip package.
    pub fn package(&self, site: &str, name: &str, version: &str, requires: &[&str]) -> &Self {
        fn walk(dir: &Path) -> Vec<PathBuf> {
            let entries = fs::read_dir(dir)
                .unwrap()
                .map(|entry| entry.unwrap().path());
            entries
                .flat_map(|path| {
                    if path.is_dir() {
                        walk(&path)
                    } else {
                        vec![path]
                    }
                })
                .collect()
        }
        self.file(&format!("{site}/{name}/__init__.py"), "");
        let base = self.root().join(site);
        let record =
            |path: &PathBuf| format!("{},,\n", path.strip_prefix(&base).unwrap().display());
        let requires: String = requires
            .iter()
            .map(|name| format!("Requires-Dist: {name}\n"))
            .collect();
        let info = format!("{site}/{name}-{version}.dist-info");
        self.file(
            &format!("{info}/RECORD"),
            walk(&base.join(name))
                .iter()
                .map(record)
                .collect::<String>(),
        );
        self.file(
            &format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}"),
        )
    }

    /// A pip package whose one library holds these kernels.
    pub fn framework(&self, site: &str, name: &str, fatbin: &str, requires: &[&str]) -> &Self {
        self.library(
            &format!("{site}/{name}/lib{name}_ops.so"),
            &kernels(fatbin),
            "",
        )
        .package(site, name, "1.0", requires)
    }

    pub fn tar(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        archive.follow_symlinks(false);
        archive.mode(tar::HeaderMode::Deterministic);
        archive.sparse(false);
        archive.append_dir_all(".", self.root()).unwrap();
        archive.into_inner().unwrap()
    }

    /// One gzip layer. It starts `/app/trainer`, if there is one.
    pub fn image(&self) -> Image {
        let entrypoint = self
            .root()
            .join("app/trainer")
            .exists()
            .then_some(["/app/trainer"]);
        Image {
            config: json!({ "Entrypoint": entrypoint }),
            ..Image::of(vec![gzip(&self.tar())])
        }
    }
}
