//! The images that a release's calls and workloads name, as `$REGISTRY/ANY-NAME/CONTENT`.

use cudafit_tests::{
    cluster::{BLACKWELL_ONLY, HOPPER_BY_PTX, UP_TO_TURING, VOLTA_TO_HOPPER},
    registry::{Image, Registry},
    rootfs::{Rootfs, SITE},
};
use std::collections::BTreeSet;

/// Pushes each image that the text names, and returns the text with the registry's address filled in.
pub(crate) fn push_named_in(text: &str, registry: &Registry) -> String {
    let mut repositories = BTreeSet::new();
    for rest in text.split("$REGISTRY/").skip(1) {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "/-".contains(c);
        repositories.extend(rest.split(|c| !is_in_name(c)).next());
    }
    for repository in repositories {
        match repository.rsplit('/').next().unwrap() {
            "absent" => {}
            "lost-layer" => push_without_its_layer(repository, registry),
            content => drop(registry.push(repository, &image_with(content))),
        }
    }
    text.replace("$REGISTRY", &registry.host)
}

pub(crate) fn image_with(content: &str) -> Image {
    let root = match content {
        "up-to-turing" => Rootfs::trainer(UP_TO_TURING),
        "volta-to-hopper" => Rootfs::trainer(VOLTA_TO_HOPPER),
        "hopper-by-ptx" => Rootfs::trainer(HOPPER_BY_PTX),
        "blackwell-only" => Rootfs::trainer(BLACKWELL_ONLY),
        "no-cuda" => Rootfs::default(),
        "old-and-new" => {
            let root = Rootfs::default();
            root.framework(SITE, "old", UP_TO_TURING, &[]);
            root.framework(SITE, "new", VOLTA_TO_HOPPER, &[]);
            root
        }
        _ => panic!("no image is called {content}"),
    };
    root.image()
}

fn push_without_its_layer(repository: &str, registry: &Registry) {
    let mut manifest = registry.push_blobs(repository, &image_with("no-cuda"));
    manifest["layers"][0]["digest"] = cudafit_scan::Digest::sha256(b"lost").to_string().into();
    registry.push_manifest(repository, &manifest);
}
