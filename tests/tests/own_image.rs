//! The image that `hack/image.py` builds holds what the driver's libraries need.

use cudafit_tests::{
    assert_says, checkout,
    process::{Output, run},
    rootfs::Rootfs,
    tool,
};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

const SYSTEM_LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// It stands for our programs, which take long to pack, and it needs no library but libc.
const OPENER: &str = r#"
    #include <dlfcn.h>
    #include <stdio.h>
    int main(int count, char **words) { puts(dlopen(words[1], RTLD_NOW) ? "loaded" : dlerror()); }
"#;

/// Writes the layout to `layout` in `work`.
fn build_image(work: &Rootfs, linker_flags: &str) -> Output {
    for name in ["cudafit-operator", "cudafit-node-probe"] {
        work.program(&format!("bin/{name}"), OPENER, linker_flags);
    }
    let mut python = Command::new(tool("python/bin/python"));
    python.arg(checkout("hack/image.py"));
    run(python.args([work.path("bin"), work.path("layout")]))
}

fn unpack(layout: &Path) -> Rootfs {
    let index = read_json(&layout.join("index.json"));
    let manifest = read_json(&blob(layout, &index["manifests"][0]));
    let layer = fs::File::open(blob(layout, &manifest["layers"][0])).unwrap();
    let root = Rootfs::default();
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(layer));
    archive.unpack(root.root()).unwrap();
    root
}

fn blob(layout: &Path, descriptor: &Value) -> PathBuf {
    let digest = descriptor["digest"].as_str().unwrap();
    layout.join("blobs").join(digest.replace(':', "/"))
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_drivers_real_library_for_confidential_computing_loads_in_it() {
    let work = Rootfs::default();
    build_image(&work, "").success();
    let root = unpack(&work.path("layout"));
    // The runtime mounts it so.
    let name = "libnvidia-pkcs11-openssl3.so.535.261.03";
    let library = format!("{SYSTEM_LIBRARIES}/{name}");
    root.copy(&tool("drivers/pkcs11").join(&library), &library);

    let mut inside = Command::new("unshare");
    inside.args(["--map-root-user", "--root"]).arg(root.root());
    inside.args(["/usr/bin/cudafit-node-probe", name]);
    assert_eq!(run(&mut inside).success().trim(), "loaded");
}

#[test]
fn a_machine_without_openssl_3_is_told_what_to_install() {
    // The programs find their libc in a directory that has nothing else.
    let work = Rootfs::default();
    work.link("lib/libc.so.6", &format!("/{SYSTEM_LIBRARIES}/libc.so.6"));
    let output = build_image(&work, "-Wl,-rpath,$ORIGIN/../lib").exits(1);
    assert_says(output.stderr, &["no libcrypto.so.3", "libssl3"]);
    assert!(!work.path("layout").exists());
}
