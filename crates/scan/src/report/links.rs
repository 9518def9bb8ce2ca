//! Keeps the symbolic links that the judge could need to follow.

use crate::{Error, Tree, limits};
use cudafit_facts::{Report, path, software::Software};
use std::collections::{BTreeMap, HashSet};

/// The second round finds the links to directories that hold only links.
const ROUNDS: usize = 2;

/// The links that end at a file of the report, or at a directory above such a file or link.
pub(super) fn leading_to(tree: &Tree, report: &Report) -> Result<BTreeMap<String, String>, Error> {
    let mut destinations = files_and_their_dirs(report);
    let links: Vec<(&str, String)> = tree.resolved_links().collect();
    let mut kept = BTreeMap::new();
    for _ in 0..ROUNDS {
        let mut useful = Vec::new();
        for (link, end) in &links {
            if destinations.contains(end.as_str()) || report.interpreters.contains(*link) {
                useful.push(*link);
            }
        }
        for link in useful {
            destinations.extend(path::ancestors(link));
            keep_every_hop(tree, link, &mut kept);
            if kept.len() > limits::REPORT_LINKS {
                return Err(Error::Limit {
                    what: "links to CUDA files",
                    limit: limits::REPORT_LINKS as u64,
                });
            }
        }
    }
    Ok(kept)
}

/// The links that end at a script, or at a directory that holds scripts, programs or libraries.
///
/// A build tool may leave any number of them. Then the software counts as cut short, and the scan goes on.
pub(super) fn to_software(tree: &Tree, software: &mut Software) -> BTreeMap<String, String> {
    let dirs = software.programs.keys().chain(software.sites.keys());
    let mut destinations = HashSet::new();
    for place in dirs
        .chain(software.scripts.keys())
        .chain(&software.driver_users)
    {
        destinations.insert(place.as_str());
        destinations.extend(path::ancestors(place));
    }
    let mut kept = BTreeMap::new();
    for (link, end) in tree.resolved_links() {
        if kept.len() > limits::REPORT_LINKS_TO_SCRIPTS {
            software.cut_short.insert("/".to_owned());
            break;
        }
        if destinations.contains(end.as_str()) {
            keep_every_hop(tree, link, &mut kept);
        }
    }
    kept
}

fn files_and_their_dirs(report: &Report) -> HashSet<&str> {
    let binaries = report.binaries.iter().map(|binary| &binary.path);
    let files = binaries
        .chain(&report.interpreters)
        .chain(report.scripts.keys());
    let mut paths = HashSet::new();
    for file in files {
        paths.insert(file.as_str());
        paths.extend(path::ancestors(file));
    }
    paths
}

/// Keeps `link`, and the links that are followed on the way to its end.
fn keep_every_hop(tree: &Tree, link: &str, kept: &mut BTreeMap<String, String>) {
    path::resolve(link, |hop| {
        let target = tree.link_at(hop)?;
        kept.insert(hop.to_owned(), target.to_owned());
        Some(target)
    });
}
