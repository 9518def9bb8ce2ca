//! Reduces a merged tree to a report: only what a verdict could depend on.

mod architecture;
mod binaries;
mod effects;
mod installed;
mod interpreters;
mod links;
mod loader;
mod owners;
mod relevance;
mod software;
mod unresolved;

use crate::{Digest, Error, REPORT_VERSION, Tree};
use cudafit_facts::{Config, Report, SCHEMA_VERSION, relevance::is_judged_variable};
use owners::Owners;
use relevance::Relevant;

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
        .unwrap_or_else(|| architecture::commonest(tree).to_owned());
    let interpreters = interpreters::find(tree);
    let relevant = Relevant::of(tree, &architecture, &interpreters);
    let mut owners = Owners::of(tree);

    let mut report = Report::default();
    report.schema_version = SCHEMA_VERSION;
    report.scanner = REPORT_VERSION;
    report.digest = origin.digest.map(|digest| digest.to_string());
    report.architecture = architecture;
    report.partial = origin.partial;
    report.config = origin.config;
    let other_variables = report
        .config
        .env
        .extract_if(.., |name, _| !is_judged_variable(name))
        .collect();
    report.binaries = binaries::records(&relevant, &mut owners)?;
    report.packages = owners.into_packages();
    report.loader = loader::config(tree, &relevant);
    report.interpreters = interpreters.into_iter().map(str::to_owned).collect();
    report.scripts = effects::with_effects(tree);
    report.links = links::leading_to(tree, &report)?;
    let mut software = software::find(tree, &report, other_variables);
    report.links.extend(links::to_software(tree, &mut software));
    report.software = Some(software);
    Ok(report)
}
