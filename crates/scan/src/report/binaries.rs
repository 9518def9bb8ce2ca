//! Makes the report's records of the relevant files.

use super::{
    owners::Owners,
    relevance::Relevant,
    room::Room,
    unresolved::{self, LinkedFile},
};
use crate::{Error, limits};
use cudafit_facts::{Binary, BinaryKind, path};
use std::collections::BTreeMap;

/// The bare cubins, fatbins and PTX files that share a record. Some packages hold ten thousand.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KernelGroup<'a> {
    /// For files of no package.
    Dir(&'a str),
    Package(usize),
}

/// Libraries and programs by path, and then the groups of bare kernels.
pub(super) fn records(
    relevant: &Relevant,
    owners: &mut Owners,
    room: &mut Room,
) -> Result<Vec<Binary>, Error> {
    let mut linked = Vec::new();
    let mut groups = BTreeMap::new();
    for file in &relevant.files {
        let mut binary = Binary {
            path: file.path.to_owned(),
            package: owners.report_owner_of(file.path),
            overwrote: owners.report_loser_of(file.path),
            ..file.facts.binary.clone()
        };
        if binary.kind == BinaryKind::Kernels {
            binary.binds_lazily = false;
            let group = match binary.package {
                Some(package) => KernelGroup::Package(package),
                None => KernelGroup::Dir(path::parent(file.path)),
            };
            add_to_group(&mut groups, group, binary, room)?;
        } else {
            binary
                .needed
                .retain(|name| relevant.is_wanted(path::name(name)));
            binary.needed.shrink_to_fit();
            room.take(&binary)?;
            linked.push(LinkedFile {
                binary,
                symbols: &file.facts.symbols,
                names: &file.names,
            });
        }
        if linked.len() + groups.len() > limits::REPORT_BINARIES {
            return Err(Error::Limit {
                what: "CUDA files",
                limit: limits::REPORT_BINARIES as u64,
            });
        }
    }
    let mut binaries = unresolved::add_missing_symbols(linked, &relevant.other_exporters, room)?;
    binaries.extend(groups.into_values());
    Ok(binaries)
}

/// The first file's path stands for all, and so does the first damage.
fn add_to_group<'a>(
    groups: &mut BTreeMap<KernelGroup<'a>, Binary>,
    group: KernelGroup<'a>,
    mut binary: Binary,
    room: &mut Room,
) -> Result<(), Error> {
    let sets = std::mem::take(&mut binary.kernels);
    let damage = binary.damage.take();
    let text_ptx = std::mem::take(&mut binary.text_ptx);
    let toolkit = binary.cubin_toolkit;
    if !groups.contains_key(&group) {
        room.take(&binary)?;
    }
    let record = groups.entry(group).or_insert(binary);
    if record.damage.is_none() {
        record.damage = damage;
    }
    record.cubin_toolkit = record.cubin_toolkit.into_iter().chain(toolkit).min();
    for entry in text_ptx {
        if record.text_ptx.len() < limits::NAMES_IN_STRINGS && record.text_ptx.insert(entry) {
            room.take(&entry)?;
        }
    }
    for set in sets {
        let count = record.kernels.len();
        if count < limits::KERNEL_SETS {
            set.clone().add_to(&mut record.kernels);
        }
        if record.kernels.len() > count {
            room.take(&set)?;
        }
    }
    Ok(())
}
