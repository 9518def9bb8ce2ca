//! Reads manifests as kubectl does, and says where in its file a value lies.

use anyhow::{Context, anyhow};
use cudafit_cluster::{
    pod::{KeyPath, Malformed},
    yaml,
};
use serde_json::Value;
use std::{
    io::Read,
    path::{Path, PathBuf},
};

const MAX_BYTES: u64 = 1 << 30;
const STANDARD_INPUT: &str = "-";

pub(crate) struct Object {
    document: usize,
    /// Where in its document it lies, if it is an item of a List.
    path: KeyPath,
    pub(crate) value: Value,
}

pub(crate) struct Manifest {
    pub(crate) name: String,
    outline: yaml::Outline,
    pub(crate) objects: Vec<Object>,
}

/// It prints as "FILE:LINE".
#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) file: String,
    pub(crate) line: usize,
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The file itself, or a directory's manifests in order.
pub(crate) fn files_in(path: &Path, is_recursive: bool) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut files = Vec::new();
    for entry in entries.with_context(|| format!("cannot read {}", path.display()))? {
        let path = entry.path();
        if is_recursive && entry.file_type()?.is_dir() {
            files.extend(files_in(&path, true)?);
        } else if is_manifest(&path) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str());
    path.is_file() && matches!(extension, Some("json" | "yaml" | "yml"))
}

/// What to call a file in a message.
pub(crate) fn name_of(file: &Path) -> String {
    if file == STANDARD_INPUT {
        "standard input".to_owned()
    } else {
        file.display().to_string()
    }
}

fn read_bytes(file: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if file == STANDARD_INPUT {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(file)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Manifest {
    pub(crate) fn read(file: &Path) -> anyhow::Result<Self> {
        let mut manifest = Self::read_documents(file)?;
        manifest.unpack_lists()?;
        Ok(manifest)
    }

    /// Each document is taken for an object, whatever it holds.
    pub(crate) fn read_documents(file: &Path) -> anyhow::Result<Self> {
        let name = name_of(file);
        let bytes = read_bytes(file).with_context(|| format!("cannot read {name}"))?;
        let (documents, outline) =
            yaml::objects_with_outline(&bytes).with_context(|| name.clone())?;
        let objects = documents.into_iter().map(|(document, value)| Object {
            document,
            path: Vec::new(),
            value,
        });
        Ok(Self {
            name,
            outline,
            objects: objects.collect(),
        })
    }

    /// It also refuses what is no Kubernetes object.
    pub(crate) fn unpack_lists(&mut self) -> anyhow::Result<()> {
        for document in std::mem::take(&mut self.objects) {
            self.add(document)?;
        }
        Ok(())
    }

    fn add(&mut self, mut object: Object) -> anyhow::Result<()> {
        let kind = object.value["kind"].as_str();
        // The items of a typed list need no kind of their own.
        let is_item = !object.path.is_empty();
        if !object.value.is_object() || (kind.is_none() && !is_item) {
            let problem = "this is no Kubernetes object: it has no kind".to_owned();
            return Err(self.error(
                &object,
                Malformed {
                    path: Vec::new(),
                    problem,
                },
            ));
        }
        let is_list =
            kind.is_some_and(|kind| kind.ends_with("List")) && object.value.get("items").is_some();
        if !is_list {
            self.objects.push(object);
        } else if let Value::Array(items) = object.value["items"].take() {
            for (at, value) in items.into_iter().enumerate() {
                let path = [&object.path[..], &["items".to_owned(), at.to_string()]].concat();
                self.add(Object {
                    document: object.document,
                    path,
                    value,
                })?;
            }
        }
        Ok(())
    }

    pub(crate) fn location_of(&self, object: &Object, path: &[String]) -> Location {
        let path = [&object.path, path].concat();
        Location {
            file: self.name.clone(),
            line: self.outline.line_of(object.document, &path).unwrap_or(1),
        }
    }

    pub(crate) fn error(&self, object: &Object, malformed: Malformed) -> anyhow::Error {
        anyhow!("{}: {malformed}", self.location_of(object, &malformed.path))
    }
}
