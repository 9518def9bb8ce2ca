//! Groups files into libraries, and finds the main one among a component's.

use super::{FileId, Files};
use crate::{cuda::Author, thresholds};
use cudafit_facts::{BinaryKind, path};
use regex_lite::Regex;
use std::{cmp::Reverse, collections::BTreeMap, sync::LazyLock};

/// A file with kernels, in all its builds for different CUDA versions or GPUs.
#[derive(Debug)]
pub(crate) struct Library {
    /// Never empty, and in the report's order.
    pub(crate) builds: Vec<FileId>,
    pub(crate) kind: BinaryKind,
    /// How many GPU generations its widest build is for.
    pub(crate) generations: usize,
    /// The device code of its largest build.
    pub(crate) bytes: u64,
    pub(crate) is_specialised: bool,
    /// All its device code is PTX as plain text.
    pub(crate) is_text: bool,
}

/// A path without the parts that tell builds for different CUDA versions or GPUs apart.
pub(super) fn without_variant(path: &str) -> String {
    static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)(cuda|cu|sm)[-_]?(v|jetpack)?\d+[afx]?([._]\d+)*(_nocublaslt)?|[-_]\d{2,3}[af]?$",
        )
        .expect("the pattern is valid")
    });
    VARIANT.replace_all(path, "*").into_owned()
}

/// The files with kernels among `members`. Paths with the same `key` are builds of one library.
pub(crate) fn group_builds(
    files: &Files,
    members: &[FileId],
    author: Author,
    key: fn(&str) -> String,
) -> Vec<Library> {
    let mut libraries: BTreeMap<String, Library> = BTreeMap::new();
    for &id in members {
        let Some(kernels) = files.kernels(id, author) else {
            continue;
        };
        let binary = files.get(id);
        let library = libraries.entry(key(&binary.path)).or_insert(Library {
            builds: Vec::new(),
            kind: binary.kind,
            generations: 0,
            bytes: 0,
            is_specialised: true,
            is_text: true,
        });
        library.builds.push(id);
        library.generations = library.generations.max(kernels.generations);
        library.bytes = library.bytes.max(kernels.bytes);
        library.is_text &= kernels.is_text;
        library.is_specialised &= kernels.is_specialised();
    }
    libraries.into_values().collect()
}

/// Test programs and bare kernel files stand for a package only if it has nothing else.
fn precedence(kind: BinaryKind) -> u8 {
    match kind {
        BinaryKind::Library => 0,
        BinaryKind::Program => 1,
        BinaryKind::Kernels => 2,
    }
}

/// How many GPU generations a component was built for. `marker` is the file that makes it a framework.
pub(super) fn generations_built_for(libraries: &[Library], marker: Option<FileId>) -> usize {
    // A framework's own library shows what it was built for, whatever it bundles.
    if let Some(marker) = marker
        && let Some(own) = libraries
            .iter()
            .find(|it| it.builds.contains(&marker) && !it.is_text)
    {
        return own.generations;
    }
    let widest_of_best_kind = libraries
        .iter()
        .min_by_key(|library| (precedence(library.kind), Reverse(library.generations)));
    widest_of_best_kind.map_or(0, |library| library.generations)
}

/// The main library is the largest of the wide ones.
pub(super) fn sort_main_first(files: &Files, libraries: &mut [Library], generations: usize) {
    libraries.sort_by_cached_key(|library| {
        let is_narrow = !thresholds::is_wide(library.generations, generations);
        let is_bundled = is_bundled(files, library);
        (
            precedence(library.kind),
            library.is_text,
            is_narrow,
            is_bundled,
            Reverse(library.bytes),
        )
    });
}

/// As `xformers/flash_attn_3/_C.so` is, below `xformers/_C.so`: another project's library, under the same name.
fn is_bundled(files: &Files, library: &Library) -> bool {
    let file = &files.get(library.builds[0]).path;
    let above = format!("{}/{}", path::parent(path::parent(file)), path::name(file));
    let namesake = files.at(&above);
    namesake.is_some_and(|id| files.kernels(id, Author::Other).is_some())
}

/// The libraries that lost to the main one only by being narrow, and may be the real one all the
/// same: a source build for one GPU is narrower than a plug-in with a wide library linked into it.
pub(super) fn rivals(files: &Files, libraries: &[Library], generations: usize) -> Vec<FileId> {
    let Some((main, others)) = libraries.split_first() else {
        return Vec::new();
    };
    let needed_by_main = &files.get(main.builds[0]).needed;
    let mut rivals = Vec::new();
    for other in others {
        if other.kind != BinaryKind::Library || thresholds::is_wide(other.generations, generations)
        {
            continue;
        }
        let name = files.get(other.builds[0]).link_name();
        let is_linked = needed_by_main.iter().any(|needed| needed == name);
        if thresholds::is_rival(other.bytes, main.bytes, is_linked) {
            rivals.extend(&other.builds);
        }
    }
    rivals
}
