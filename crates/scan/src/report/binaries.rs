//! Makes the report's records of the relevant files.

use super::{
    owners::Owners,
    relevance::Relevant,
    unresolved::{self, LinkedFile},
};
use crate::{Error, limits};
use cudafit_facts::{Binary, BinaryKind, path};
use std::collections::BTreeMap;

/// The bare cubins and fatbins that share a record. Some packages hold ten thousand.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KernelGroup<'a> {
    /// For files of no package.
    Dir(&'a str),
    Package(usize),
}

/// Libraries and programs by path, and then the groups of bare kernels.
pub(super) fn records(relevant: &Relevant, owners: &mut Owners) -> Result<Vec<Binary>, Error> {
    let mut linked = Vec::new();
    let mut groups = BTreeMap::new();
    for file in &relevant.files {
        let mut binary = Binary {
            path: file.path.to_owned(),
            package: owners.report_owner_of(file.path),
            ..file.facts.binary.clone()
        };
        if binary.kind == BinaryKind::Kernels {
            binary.binds_lazily = false;
            let group = match binary.package {
                Some(package) => KernelGroup::Package(package),
                None => KernelGroup::Dir(path::parent(file.path)),
            };
            add_to_group(&mut groups, group, binary);
        } else {
            binary
                .needed
                .retain(|name| relevant.is_wanted(path::name(name)));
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
    let mut binaries = unresolved::add_missing_symbols(linked, &relevant.other_exporters);
    binaries.extend(groups.into_values());
    Ok(binaries)
}

/// The first file's path stands for all, and so does the first damage.
fn add_to_group<'a>(
    groups: &mut BTreeMap<KernelGroup<'a>, Binary>,
    group: KernelGroup<'a>,
    mut binary: Binary,
) {
    let sets = std::mem::take(&mut binary.kernels);
    let damage = binary.damage.take();
    let record = groups.entry(group).or_insert(binary);
    if record.damage.is_none() {
        record.damage = damage;
    }
    for set in sets {
        if record.kernels.len() < limits::KERNEL_SETS {
            set.add_to(&mut record.kernels);
        }
    }
}
