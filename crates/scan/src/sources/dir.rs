//! Walks a directory as if it were an image's root.

use crate::{
    Error, Layer,
    layer::{Builder, LayerEntry},
    names,
};
use std::{
    fs::{self, DirEntry, File},
    io,
    path::Path,
};

/// A container gets its own. In a live root they hold endless and blocking files.
const VIRTUAL: [&str; 3] = ["/proc", "/sys", "/dev"];

/// Links are recorded and never followed, so nothing outside `root` is opened.
pub fn scan_dir(root: &Path) -> Result<Layer, Error> {
    let mut builder = Builder::default();
    let mut pending = vec![(root.to_owned(), String::new())];
    while let Some((dir, dir_in_image)) = pending.pop() {
        for child in fs::read_dir(&dir).map_err(Error::open(&dir))? {
            let child = child.map_err(Error::open(&dir))?;
            let name = child.file_name();
            let path = format!("{dir_in_image}/{}", names::text(name.as_encoded_bytes()));
            let is_dir =
                add(&mut builder, &child, &path).map_err(|error| failure(&child, error))?;
            if is_dir && !VIRTUAL.contains(&path.as_str()) {
                pending.push((child.path(), path));
            }
        }
    }
    Ok(builder.finish())
}

/// One of our limits, or else the file system's complaint.
fn failure(child: &DirEntry, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::open(&child.path()))
}

/// Returns whether it is a directory.
fn add(builder: &mut Builder, child: &DirEntry, path: &str) -> io::Result<bool> {
    let kind = child.file_type()?;
    if kind.is_symlink() {
        let target = fs::read_link(child.path())?;
        let target = names::text(target.as_os_str().as_encoded_bytes());
        builder.add(path, LayerEntry::Symlink(&target))?;
    } else if kind.is_file() {
        let content = &mut File::open(child.path())?;
        let size = content.metadata()?.len();
        builder.add(path, LayerEntry::File { size, content })?;
    } else if kind.is_dir() {
        builder.add(path, LayerEntry::Dir)?;
    } else {
        builder.add(path, LayerEntry::Other)?;
    }
    Ok(kind.is_dir())
}
