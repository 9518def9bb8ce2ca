//! Walks a directory as if it were an image's root.

use crate::{
    Error, Layer,
    layer::{Builder, LayerEntry},
};
use std::{
    fs::{self, DirEntry, File},
    io,
    path::{Path, PathBuf},
};

/// A container gets its own. In a live root they hold endless and blocking files.
const VIRTUAL: [&str; 3] = ["/proc", "/sys", "/dev"];

/// Links are recorded and never followed, so nothing outside `root` is opened.
pub fn scan_dir(root: &Path) -> Result<Layer, Error> {
    let failed = |path: PathBuf| {
        move |source: io::Error| {
            source
                .downcast()
                .unwrap_or_else(|source| Error::Open { path, source })
        }
    };
    let mut builder = Builder::default();
    let mut pending = vec![(root.to_owned(), String::new())];
    while let Some((dir, inside)) = pending.pop() {
        for child in fs::read_dir(&dir).map_err(failed(dir.clone()))? {
            let child = child.map_err(failed(dir.clone()))?;
            let path = format!("{inside}/{}", child.file_name().to_string_lossy());
            if add(&mut builder, &child, &path).map_err(failed(child.path()))?
                && !VIRTUAL.contains(&path.as_str())
            {
                pending.push((child.path(), path));
            }
        }
    }
    Ok(builder.finish())
}

/// Returns whether it is a directory.
fn add(builder: &mut Builder, child: &DirEntry, path: &str) -> io::Result<bool> {
    let kind = child.file_type()?;
    if kind.is_symlink() {
        builder.add(
            path,
            LayerEntry::Symlink(&fs::read_link(child.path())?.to_string_lossy()),
        )?;
    } else if kind.is_file() {
        let mut content = File::open(child.path())?;
        builder.add(
            path,
            LayerEntry::File {
                size: content.metadata()?.len(),
                content: &mut content,
            },
        )?;
    } else {
        builder.add(
            path,
            if kind.is_dir() {
                LayerEntry::Dir
            } else {
                LayerEntry::Other
            },
        )?;
    }
    Ok(kind.is_dir())
}
