//! The `SOURCE` argument of the command line.

use crate::{Error, Reference};
use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Registry(Reference),
    /// An OCI layout, and the tag of one of its images.
    Layout(PathBuf, Option<String>),
    /// A tar file of an OCI layout, or the output of `docker save`.
    Archive(PathBuf, Option<String>),
    Dir(PathBuf),
    Report(PathBuf),
    /// A wheel, an ELF file or a fatbin.
    File(PathBuf),
}

impl FromStr for Source {
    type Err = Error;

    /// Looks at the file system, because paths and tags may both hold colons.
    fn from_str(text: &str) -> Result<Self, Error> {
        let looks_like_path = text.starts_with(['/', '.', '~'])
            || [".whl", ".so", ".fatbin", ".cubin"]
                .iter()
                .any(|end| text.ends_with(end));
        Ok(match text.split_once(':') {
            Some(("oci" | "oci-archive" | "docker-archive" | "dir" | "report", "")) => {
                return Err(Error::Source(format!(
                    "{text} needs a path after the colon"
                )));
            }
            Some(("oci", rest)) => {
                let (dir, tag) = split_tag(rest);
                Self::Layout(dir, tag)
            }
            Some(("oci-archive" | "docker-archive", rest)) => {
                let (file, tag) = split_tag(rest);
                Self::Archive(file, tag)
            }
            Some(("dir", root)) => Self::Dir(root.into()),
            Some(("report", file)) => Self::Report(file.into()),
            _ if looks_like_path && Path::new(text).is_dir() => {
                return Err(Error::Source(format!(
                    "{text} is a directory: write dir:{text} for a root file system, or oci:{text} for an OCI layout"
                )));
            }
            _ if looks_like_path || Path::new(text).is_file() => Self::File(text.into()),
            _ => Self::Registry(text.strip_prefix("docker://").unwrap_or(text).parse()?),
        })
    }
}

/// Splits `PATH[:TAG]` after the shortest path that exists, unless all of it is one.
fn split_tag(text: &str) -> (PathBuf, Option<String>) {
    if !Path::new(text).exists() {
        for (at, _) in text.match_indices(':') {
            let path = Path::new(&text[..at]);
            if path.exists() {
                return (path.to_owned(), Some(text[at + 1..].to_owned()));
            }
        }
    }
    (PathBuf::from(text), None)
}
