//! Groups binaries into packages and programs, and finds each one's main library.

use super::{
    files::{Files, Id},
    kernels::Kernels,
};
use crate::{tables::packages, tables::packages::Framework};
use cudafit_facts::{BinaryKind, Package, path};
use regex_lite::Regex;
use std::{collections::BTreeMap, sync::LazyLock};

/// The builds of one library.
#[derive(Debug)]
pub(super) struct Library {
    pub(super) builds: Vec<Id>,
    pub(super) kind: BinaryKind,
    pub(super) width: usize,
    pub(super) bytes: u64,
    pub(super) is_specialised: bool,
}

/// A package, a program, or a library that belongs to no package. Support files are in none.
#[derive(Debug)]
pub(super) struct Unit<'a> {
    pub(super) name: String,
    pub(super) package: Option<&'a Package>,
    pub(super) members: Vec<Id>,
    /// Those with kernels, the main one first.
    pub(super) libraries: Vec<Library>,
    /// Libraries that lost to the main one only by width, and may be the real one all the same: a source build
    /// for one GPU is narrower than a plug-in that has a wide third-party library linked into it.
    pub(super) rivals: Vec<Id>,
    pub(super) framework: Option<(Id, &'static Framework)>,
    /// The units with kernels that it depends on.
    pub(super) bases: Vec<usize>,
}

impl Unit<'_> {
    /// Bare kernel files do not count: whether anything loads them cannot be seen.
    pub(super) fn has_kernels(&self) -> bool {
        self.libraries
            .first()
            .is_some_and(|main| main.kind != BinaryKind::Kernels)
    }
}

/// A path without the parts that tell builds for different CUDA versions or GPUs apart.
fn without_variant(path: &str) -> String {
    static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(cuda|cu|sm)[-_]?(v|jetpack)?\d+[afx]?([._]\d+)*(_nocublaslt)?")
            .expect("the pattern is valid")
    });
    VARIANT.replace_all(path, "*").into_owned()
}

pub(super) fn group<'a>(files: &Files<'a>) -> Vec<Unit<'a>> {
    let is_shared_dir = |dir: &str| {
        matches!(dir, "/usr/lib" | "/usr/lib64" | "/usr/local/lib") || dir.ends_with("-linux-gnu")
    };
    let markers = files
        .all()
        .filter(|(_, binary)| packages::framework_of(binary.file_name()).is_some());
    let framework_dirs: Vec<&str> = markers
        .map(|(_, binary)| path::parent(&binary.path))
        .filter(|dir| !is_shared_dir(dir))
        .collect();

    let mut groups: BTreeMap<(Option<usize>, String), Vec<Id>> = BTreeMap::new();
    for (id, binary) in files.all().filter(|&(id, _)| !files.is_support(id)) {
        let dir = path::parent(&binary.path);
        let key = match (files.package(id), binary.kind) {
            (Some(_), _) => (binary.package, String::new()),
            (None, BinaryKind::Library) if framework_dirs.contains(&dir) => {
                (None, without_variant(dir))
            }
            (None, _) => (None, without_variant(&binary.path)),
        };
        groups.entry(key).or_default().push(id);
    }
    let mut units: Vec<Unit> = groups
        .into_values()
        .map(|members| unit(files, members))
        .collect();
    let owners: BTreeMap<Id, usize> = units
        .iter()
        .enumerate()
        .flat_map(|(at, unit)| unit.members.iter().map(move |&id| (id, at)))
        .collect();
    for at in 0..units.len() {
        units[at].bases = bases_of(files, &units, &owners, at);
    }
    units
}

fn unit<'a>(files: &Files<'a>, members: Vec<Id>) -> Unit<'a> {
    let mut libraries = libraries(files, &members, false, without_variant);
    // Test programs and bare kernel files stand for a package only if it has nothing else.
    let rank = |library: &Library| library.kind as u8;
    let best_kind = libraries.iter().map(rank).min();
    let framework = members
        .iter()
        .find_map(|&id| Some((id, packages::framework_of(files.get(id).file_name())?)));
    // A framework's own library shows what it was built for, whatever it bundles.
    let own = libraries
        .iter()
        .find(|library| framework.is_some_and(|(marker, _)| library.builds.contains(&marker)));
    let widest = libraries
        .iter()
        .filter(|l| Some(rank(l)) == best_kind)
        .map(|library| library.width)
        .max()
        .unwrap_or(0);
    let widest = own.map_or(widest, |own| own.width);
    libraries.sort_by_key(|library| {
        (
            rank(library),
            2 * library.width <= widest,
            std::cmp::Reverse(library.bytes),
        )
    });
    let face = libraries.first().map_or(members[0], |main| main.builds[0]);
    let is_rival = |other: &&Library| {
        let is_linked = files
            .get(face)
            .needed
            .iter()
            .any(|name| name == files.get(other.builds[0]).link_name());
        let (own, main) = (other.bytes, libraries[0].bytes);
        other.kind == BinaryKind::Library
            && 2 * other.width <= widest
            && (own / 10 >= main || (is_linked && own >= main / 4))
    };
    Unit {
        rivals: libraries
            .iter()
            .skip(1)
            .filter(is_rival)
            .flat_map(|library| library.builds.clone())
            .collect(),
        name: files.label(face),
        package: files.package(face),
        framework,
        members,
        libraries,
        bases: Vec::new(),
    }
}

/// The files with kernels among `members`. Those for which `key` gives the same are builds of one library.
pub(super) fn libraries(
    files: &Files,
    members: &[Id],
    is_nvidias: bool,
    key: impl Fn(&str) -> String,
) -> Vec<Library> {
    let mut libraries: BTreeMap<String, Library> = BTreeMap::new();
    for &id in members {
        let binary = files.get(id);
        let Some(kernels) = Kernels::of(binary, is_nvidias) else {
            continue;
        };
        let new = || Library {
            builds: Vec::new(),
            kind: binary.kind,
            width: 0,
            bytes: 0,
            is_specialised: true,
        };
        let library = libraries.entry(key(&binary.path)).or_insert_with(new);
        library.builds.push(id);
        library.width = library.width.max(kernels.width);
        library.bytes = library.bytes.max(kernels.bytes);
        library.is_specialised &= kernels.is_specialised();
    }
    libraries.into_values().collect()
}

fn bases_of(files: &Files, units: &[Unit], owners: &BTreeMap<Id, usize>, at: usize) -> Vec<usize> {
    let unit = &units[at];
    let own = unit.members[0];
    let declared = units.iter().enumerate().filter(|(_, other)| {
        let requires = unit
            .package
            .zip(other.package)
            .is_some_and(|(own, other)| own.requires.contains(&other.name));
        requires && files.share_environment(own, other.members[0])
    });
    let names = unit.members.iter().flat_map(|&id| &files.get(id).needed);
    let foreign = names
        .map(|name| files.named(name))
        .filter(|providers| providers.iter().all(|id| owners.get(id) != Some(&at)));
    let reachable = |id: &&Id| {
        unit.package.is_none()
            || files.package(**id).is_none()
            || files.share_environment(own, **id)
    };
    let linked = foreign
        .flatten()
        .filter(reachable)
        .filter_map(|id| owners.get(id).copied());
    let mut bases: Vec<usize> = declared
        .map(|(other, _)| other)
        .chain(linked)
        .filter(|&other| other != at && units[other].has_kernels())
        .collect();
    bases.sort_unstable();
    bases.dedup();
    bases
}
