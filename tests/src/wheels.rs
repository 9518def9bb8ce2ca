//! Images built from the real wheels in `.tools/wheels`.

use crate::{registry::Image, rootfs::SITE, tool};
use serde_json::json;
use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

/// The wheel in a directory of `.tools` whose name starts so.
pub fn wheel(dir: &str, start: &str) -> PathBuf {
    let mut all = std::fs::read_dir(tool(dir))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    all.find(|path| {
        path.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with(start)
    })
    .unwrap()
}

pub fn unpack(wheel: &Path, into: &Path) {
    zip::ZipArchive::new(File::open(wheel).unwrap())
        .unwrap()
        .extract(into)
        .unwrap();
}

/// Installs a wheel into a tar stream, as pip would into `site-packages`.
fn install<W: Write>(start: &str, into: W) -> W {
    let mut wheel = zip::ZipArchive::new(File::open(wheel("wheels", start)).unwrap()).unwrap();
    let mut archive = tar::Builder::new(into);
    for at in 0..wheel.len() {
        let member = wheel.by_index(at).unwrap();
        if member.is_file() {
            let mut header = tar::Header::new_gnu();
            header.set_size(member.size());
            header.set_mode(0o755);
            archive
                .append_data(
                    &mut header,
                    Path::new(SITE).join(member.enclosed_name().unwrap()),
                    member,
                )
                .unwrap();
        }
    }
    archive.into_inner().unwrap()
}

/// One gzip layer.
pub fn xgboost() -> Image {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    Image::of(vec![install("xgboost-1.6.2", gzip).finish().unwrap()])
}

/// cuBLAS in a zstd layer and on the library path, and CTranslate2 in a plain layer.
pub fn ctranslate2() -> Image {
    let zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    let layers = vec![
        install("nvidia_cublas_cu12", zstd).finish().unwrap(),
        install("ctranslate2-4.7.1", Vec::new()),
    ];
    Image {
        config: json!({ "Env": [format!("LD_LIBRARY_PATH=/{SITE}/nvidia/cublas/lib")] }),
        ..Image::of(layers)
    }
}
