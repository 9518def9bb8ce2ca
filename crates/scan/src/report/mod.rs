//! Reduces a merged tree to a report: only what a verdict could depend on.

mod links;
mod owners;
mod relevance;
mod scripts;
mod unresolved;

use crate::{Digest, Error, REPORT_VERSION, Tree, file::BinaryFacts, ldso, limits};
use cudafit_facts::{self as facts, Binary, BinaryKind, Config, Report, path};
use relevance::Relevant;
use std::collections::BTreeMap;

/// What is known of an image besides its files.
#[derive(Debug, Default)]
pub struct Origin {
    pub digest: Option<Digest>,
    /// If it is not given, it is that of most ELF files.
    pub architecture: Option<String>,
    pub config: Config,
    /// A wheel or a single file.
    pub partial: bool,
}

pub fn report(tree: &Tree, origin: Origin) -> Result<Report, Error> {
    let architecture = origin
        .architecture
        .unwrap_or_else(|| relevance::commonest_architecture(tree).to_owned());
    let relevant = Relevant::of(tree, &architecture);
    let mut owners = owners::Owners::of(tree);

    let mut binaries = Vec::new();
    let mut bare: BTreeMap<(Option<usize>, &str), Binary> = BTreeMap::new();
    for &(file, code) in &relevant.files {
        let mut binary = Binary {
            path: file.to_owned(),
            package: owners.claim(file),
            ..code.binary.clone()
        };
        if binary.kind == BinaryKind::Kernels {
            let key = (
                binary.package,
                if binary.package.is_some() {
                    ""
                } else {
                    path::parent(file)
                },
            );
            merge_bare(bare.entry(key), binary);
        } else {
            binary
                .needed
                .retain(|name| relevant.is_wanted(path::name(name)));
            binaries.push((binary, code));
        }
        if binaries.len() + bare.len() > limits::REPORT_BINARIES {
            return Err(Error::Limit {
                what: "CUDA files",
                limit: limits::REPORT_BINARIES as u64,
            });
        }
    }
    let missing = unresolved::find(&binaries, &relevant);
    let binaries = binaries.into_iter().zip(missing).map(
        |((binary, _), missing_symbols): ((Binary, &BinaryFacts), _)| Binary {
            missing_symbols,
            ..binary
        },
    );

    let mut report = Report::default();
    report.schema_version = facts::SCHEMA_VERSION;
    report.scanner = REPORT_VERSION;
    report.digest = origin.digest.map(|digest| digest.to_string());
    report.architecture = architecture;
    report.partial = origin.partial;
    report.config = origin.config;
    report
        .config
        .env
        .retain(|name, _| facts::relevance::is_judged_variable(name));
    report.binaries = binaries.chain(bare.into_values()).collect();
    report.packages = owners.into_packages();
    report.loader = ldso::config(tree, |name| relevant.is_wanted(name));
    report.interpreters = relevant
        .interpreters
        .iter()
        .map(|&file| file.to_owned())
        .collect();
    report.scripts = scripts::with_effects(tree);
    report.links = links::leading_to(tree, &report)?;
    Ok(report)
}

/// Some packages hold ten thousand cubins. The first one's path stands for all.
fn merge_bare<K: Ord>(slot: std::collections::btree_map::Entry<K, Binary>, mut binary: Binary) {
    let sets = std::mem::take(&mut binary.kernels);
    let damage = binary.damage.clone();
    let merged = slot.or_insert(binary);
    merged.damage = merged.damage.take().or(damage);
    for set in sets {
        if merged.kernels.len() < limits::KERNEL_SETS {
            set.add_to(&mut merged.kernels);
        }
    }
}
