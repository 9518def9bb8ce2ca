//! Reduces a merged tree to a report: only what a verdict could depend on.

mod architecture;
mod archives;
mod binaries;
mod effects;
mod installed;
mod interpreters;
mod links;
mod loader;
mod owners;
mod relevance;
mod room;
mod software;
mod unresolved;

pub use room::report_weight;

use crate::{Digest, Error, REPORT_VERSION, Tree};
use cudafit_facts::{Config, Report, SCHEMA_VERSION, relevance::is_judged_variable};
use owners::Owners;
use relevance::Relevant;
use room::Room;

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
    let mut room = Room::default();
    room.take(&report)?;
    add_binaries(&mut report, tree, &mut room)?;
    report.scripts = effects::with_effects(tree);
    room.take(&report.scripts)?;
    report.links = links::leading_to(tree, &report, &mut room)?;
    let mut software = software::find(tree, &report, other_variables)?;
    room.take(&software)?;
    report.links.extend(links::to_software(tree, &mut software));
    report.software = Some(software);
    // The parts were measured without what joins them.
    Room::default().take(&report)?;
    Ok(report)
}

/// With their packages, and what leads the loader to them.
fn add_binaries(report: &mut Report, tree: &Tree, room: &mut Room) -> Result<(), Error> {
    let interpreters = interpreters::find(tree);
    room.take(&interpreters)?;
    let members = archives::members(tree)?;
    let relevant = Relevant::of(tree, &members, &report.architecture, &interpreters);
    let mut owners = Owners::of(tree)?;
    report.binaries = binaries::records(&relevant, &mut owners, room)?;
    report.packages = owners.into_packages(room)?;
    report.unopened = archives::unopened(tree);
    room.take(&report.unopened)?;
    report.loader = loader::config(tree, &relevant);
    room.take(&report.loader)?;
    report.interpreters = interpreters.into_iter().map(str::to_owned).collect();
    Ok(())
}
