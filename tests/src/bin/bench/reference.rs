//! The reference image, torch 2.5.1 with its dependencies, as OCI layouts in `target/bench`.

use cudafit_scan::Digest;
use cudafit_tests::{
    checkout,
    process::run,
    registry::{Image, MANIFEST, descriptor},
    rootfs::SITE,
};
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

pub(crate) const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

pub(crate) fn rootfs() -> PathBuf {
    checkout("target/corpus/torch-2.5.1")
}

pub(crate) fn blob(digest: &Value) -> PathBuf {
    checkout("target/bench/blobs").join(digest.as_str().unwrap().replace(':', "/"))
}

pub(crate) fn write_tar<W: Write>(into: W, dirs: &[(PathBuf, PathBuf)]) -> io::Result<W> {
    let mut archive = tar::Builder::new(into);
    archive.follow_symlinks(false);
    archive.sparse(false);
    dirs.iter()
        .try_for_each(|(name, dir)| archive.append_dir_all(name, dir))?;
    archive.into_inner()
}

/// Compresses as Docker does, once. Returns the descriptor.
fn layer(name: &str, dirs: &[PathBuf]) -> Value {
    let (note, partial) = (
        checkout(&format!("target/bench/{name}.json")),
        checkout(&format!("target/bench/{name}.partial")),
    );
    if let Ok(known) = fs::read(&note) {
        return serde_json::from_slice(&known).unwrap();
    }
    fs::create_dir_all(checkout("target/bench/blobs/sha256")).unwrap();
    let gzip =
        flate2::write::GzEncoder::new(File::create(&partial).unwrap(), flate2::Compression::new(6));
    let named: Vec<_> = dirs
        .iter()
        .map(|dir| (Path::new(".").join(dir), rootfs().join(dir)))
        .collect();
    let size = write_tar(gzip, &named)
        .unwrap()
        .finish()
        .unwrap()
        .metadata()
        .unwrap()
        .len();
    let digest = format!(
        "sha256:{}",
        &run(Command::new("sha256sum").arg(&partial)).success()[..64]
    );
    let layer = json!({ "mediaType": format!("{LAYER}+gzip"), "digest": digest, "size": size });
    fs::rename(partial, blob(&layer["digest"])).unwrap();
    fs::write(note, layer.to_string()).unwrap();
    layer
}

pub(crate) fn one_layer() -> Value {
    layer("whole", &[PathBuf::new()])
}

/// torch, Triton, the four largest of NVIDIA's libraries and all the rest, each in a layer of its own.
pub(crate) fn several_layers() -> Vec<Value> {
    let own = [
        "nvidia/cudnn",
        "nvidia/cublas",
        "nvidia/cufft",
        "nvidia/cusparse",
        "torch",
        "triton",
    ]
    .map(|it| Path::new(SITE).join(it));
    let below = |dir: PathBuf| {
        fs::read_dir(rootfs().join(&dir))
            .unwrap()
            .map(move |entry| dir.join(entry.unwrap().file_name()))
    };
    let rest = below(SITE.into()).chain(below(Path::new(SITE).join("nvidia")));
    let rest = rest.filter(|dir| {
        rootfs().join(dir).is_dir() && !own.contains(dir) && !dir.ends_with("nvidia")
    });
    let parts = own
        .iter()
        .map(|dir| vec![dir.clone()])
        .chain([rest.collect()]);
    std::thread::scope(|scope| {
        let jobs: Vec<_> = parts
            .enumerate()
            .map(|(at, dirs)| scope.spawn(move || layer(&format!("part-{at}"), &dirs)))
            .collect();
        jobs.into_iter().map(|job| job.join().unwrap()).collect()
    })
}

/// A manifest of these layers, and its configuration.
pub(crate) fn documents(layers: &[Value]) -> (Value, Vec<u8>) {
    let (empty, config) = (Image::of(Vec::new()), Image::of(Vec::new()).config_blob());
    let mut manifest = empty.manifest(&config);
    manifest["layers"] = layers.into();
    (manifest, config)
}

pub(crate) fn store(media_type: &str, content: &[u8]) -> Value {
    fs::write(blob(&json!(Digest::sha256(content))), content).unwrap();
    descriptor(media_type, content)
}

/// Makes these layers the layout's image, and returns the source.
pub(crate) fn layout(layers: &[Value]) -> String {
    let (manifest, config) = documents(layers);
    store("", &config);
    let index = json!({ "schemaVersion": 2, "manifests": [store(MANIFEST, manifest.to_string().as_bytes())] });
    fs::write(checkout("target/bench/index.json"), index.to_string()).unwrap();
    format!("oci:{}", checkout("target/bench").display())
}

pub(crate) fn push(registry: &cudafit_tests::registry::Registry) -> String {
    let layer = one_layer();
    let (manifest, config) = documents(std::slice::from_ref(&layer));
    registry.push_blob("torch", &Digest::sha256(&config), config.clone());
    registry.push_blob(
        "torch",
        &layer["digest"].as_str().unwrap().parse().unwrap(),
        File::open(blob(&layer["digest"])).unwrap(),
    );
    registry.push_manifest("torch", &manifest)
}
