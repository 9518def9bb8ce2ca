//! Reads the metadata of pip and conda packages.

mod conda;

use crate::{limits, memory::weight, names};
use cudafit_facts::{package_name, path};
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, collections::BTreeSet};

/// What one metadata file says. pip spreads a package over two.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Metadata {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) requires: BTreeSet<String>,
    /// Those of its files that could hold code, relative to its location.
    pub(crate) files: Files,
    pub(crate) modules: BTreeSet<String>,
    pub(crate) commands: BTreeSet<String>,
}

/// One string, in which a NUL ends each path and each size. A size that is not known is empty.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Files(String);

/// A longer line or string holds no path and no name.
const MAX_LINE_BYTES: usize = 2 * limits::PATH_BYTES;

const MAX_NAME: usize = 128;
const MAX_NAMES: usize = 512;

type Parser = fn(&[u8]) -> Option<Metadata>;

pub(crate) fn parser_for(file: &str) -> Option<Parser> {
    let dir = path::name(path::parent(file));
    match path::name(file) {
        "METADATA" if dir.ends_with(".dist-info") => Some(parse_headers),
        "PKG-INFO" if dir.ends_with(".egg-info") => Some(parse_headers),
        "RECORD" if dir.ends_with(".dist-info") => Some(parse_record),
        name if dir == "conda-meta" && name.ends_with(".json") => Some(conda::parse),
        _ => None,
    }
}

impl Files {
    /// Each with the size that its package wrote.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, Option<u64>)> {
        let mut fields = self.0.split_terminator('\0');
        std::iter::from_fn(move || Some((fields.next()?, fields.next()?.parse().ok())))
    }

    /// A file that is left out belongs to the package whose directory it lies in.
    fn add(&mut self, file: &str, size: Option<u64>) {
        let is_path = !file.is_empty() && !file.contains('\0');
        if is_path && self.0.len() + file.len() < limits::METADATA_FACT_BYTES {
            let size = size.map(|it| it.to_string()).unwrap_or_default();
            self.0.extend([file, "\0", &size, "\0"]);
        }
    }
}

impl Metadata {
    pub(crate) fn weight(&self) -> usize {
        let sets = [&self.requires, &self.modules, &self.commands];
        let names: usize = sets.into_iter().map(weight::of_set).sum();
        size_of::<Self>() + weight::of_texts([&self.name, &self.version, &self.files.0]) + names
    }

    fn add_file(&mut self, file: &str, size: Option<u64>) {
        let name = path::name(file);
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        if name.contains(".so")
            || matches!(
                extension,
                None | Some("cubin" | "fatbin" | "ptx" | "o" | "bin")
            )
        {
            self.files.add(file, size);
        }
        if path::parent(file.trim_start_matches("../")) == "bin" {
            add(&mut self.commands, name);
        }
    }

    /// Takes the name from `torch (>=2.0)`, `numpy<2; python_version < "3.12"` or `cuda-cudart >=12`.
    fn add_requirement(&mut self, requirement: &str) {
        let name = requirement
            .trim()
            .split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))
            .next();
        add(&mut self.requires, &package_name(name.unwrap_or_default()));
    }
}

fn add(names: &mut BTreeSet<String>, name: &str) {
    if (1..=MAX_NAME).contains(&name.len()) && names.len() < MAX_NAMES && !names.contains(name) {
        names.insert(name.to_owned());
    }
}

fn short(text: &str) -> String {
    text.trim().chars().take(MAX_NAME).collect()
}

/// An extra is not a dependency, except that frameworks ask for NVIDIA's wheels in that way.
fn is_dependency(requirement: &str) -> bool {
    let is_extra = requirement
        .split_once(';')
        .is_some_and(|(_, marker)| marker.contains("extra"));
    !is_extra || requirement.trim().starts_with("nvidia")
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    let all = bytes.split(|byte| *byte == b'\n');
    all.filter(|line| line.len() <= MAX_LINE_BYTES)
        .map(|line| names::text(line.strip_suffix(b"\r").unwrap_or(line)))
}

/// `METADATA` or `PKG-INFO`.
fn parse_headers(bytes: &[u8]) -> Option<Metadata> {
    let mut metadata = Metadata::default();
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    for line in lines(bytes).take_while(|line| !line.is_empty()) {
        match line.split_once(':') {
            Some(("Name", value)) => metadata.name = package_name(&short(value)),
            Some(("Version", value)) => metadata.version = short(value),
            Some(("Requires-Dist", value)) if is_dependency(value) => {
                metadata.add_requirement(value)
            }
            _ => {}
        }
    }
    Some(metadata)
}

/// Each line is a path, a hash and a size.
fn parse_record(bytes: &[u8]) -> Option<Metadata> {
    let mut metadata = Metadata::default();
    for line in lines(bytes) {
        let size = line.rsplit(',').next().and_then(|it| it.parse().ok());
        let file = line.rsplitn(3, ',').last().unwrap_or_default();
        let file = file.trim_matches('"');
        let top = file.split('/').next().unwrap_or_default();
        if !top.ends_with(".dist-info") {
            metadata.add_file(file, size);
            add(
                &mut metadata.modules,
                top.split('.').next().unwrap_or_default(),
            );
        }
    }
    Some(metadata)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extras_are_not_dependencies_unless_they_are_nvidias() {
        let text = "Name: Flash_Attn\r\nVersion: 2.7\r\nRequires-Dist: torch (>=2)\r\nRequires-Dist: cupy; extra == 'x'\r\n\
                    Requires-Dist: nvidia_nccl_cu12; extra == 'cuda'\r\n\r\nName: not a header";
        let metadata = parse_headers(text.as_bytes()).unwrap();
        assert_eq!(
            (metadata.name.as_str(), metadata.version.as_str()),
            ("flash-attn", "2.7")
        );
        assert_eq!(
            Vec::from_iter(metadata.requires),
            ["nvidia-nccl-cu12", "torch"]
        );
    }

    #[test]
    fn a_record_gives_code_modules_and_commands() {
        let metadata = parse_record(
            b"../../../bin/vllm,sha256=x,1\nvllm/_C.abi3.so,sha256=x,2\n\"vllm/a,b.py\",,\nvllm-1.dist-info/RECORD,,\n",
        )
        .unwrap();
        assert_eq!(
            Vec::from_iter(metadata.files.iter()),
            [("../../../bin/vllm", Some(1)), ("vllm/_C.abi3.so", Some(2))]
        );
        assert_eq!(Vec::from_iter(metadata.modules), ["vllm"]);
        assert_eq!(Vec::from_iter(metadata.commands), ["vllm"]);
    }
}
