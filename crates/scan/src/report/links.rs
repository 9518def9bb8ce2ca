//! Keeps the symbolic links that the judge could need to follow.

use super::room::Room;
use crate::{Error, Tree, limits};
use cudafit_facts::{Report, path, software::Software};
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

/// The second round finds the links to directories that hold only links.
const ROUNDS: usize = 2;

/// Paths that a link is worth keeping for. The directories above them count too.
struct Destinations<'a>(BTreeSet<&'a str>);

impl Destinations<'_> {
    fn has(&self, path: &str) -> bool {
        self.0.contains(path) || self.has_any_below(path)
    }

    /// The root leads to everything, and counts for nothing.
    fn has_any_below(&self, dir: &str) -> bool {
        let start = format!("{dir}/");
        let next = self.0.range(start.as_str()..).next();
        !dir.is_empty() && next.is_some_and(|path| path.starts_with(&start))
    }
}

/// The links that end at a file of the report, or at a directory above such a file or link.
pub(super) fn leading_to(
    tree: &Tree,
    report: &Report,
    room: &mut Room,
) -> Result<BTreeMap<String, String>, Error> {
    let binaries = report.binaries.iter().map(|binary| &binary.path);
    let files = binaries
        .chain(&report.interpreters)
        .chain(report.scripts.keys());
    let mut destinations = Destinations(files.map(String::as_str).collect());
    let mut kept = BTreeMap::new();
    for _ in 0..ROUNDS {
        let mut useful = Vec::new();
        for (link, end) in tree.resolved_links() {
            if destinations.has(&end) || report.interpreters.contains(link) {
                useful.push(link);
            }
        }
        for link in useful {
            destinations.0.insert(link);
            for (hop, target) in hops(tree, link) {
                if let Entry::Vacant(free) = kept.entry(hop) {
                    room.take(&[free.key(), &target])?;
                    free.insert(target);
                }
            }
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
    let places = dirs
        .chain(software.scripts.keys())
        .chain(&software.driver_users);
    let destinations = Destinations(places.map(String::as_str).collect());
    let mut kept = BTreeMap::new();
    let mut bytes = 0;
    for (link, end) in tree.resolved_links() {
        if kept.len() > limits::REPORT_LINKS_TO_SCRIPTS || bytes > limits::REPORT_SCRIPT_BYTES {
            software.cut_short.insert("/".to_owned());
            break;
        }
        if !destinations.has(&end) {
            continue;
        }
        for (hop, target) in hops(tree, link) {
            let length = hop.len() + target.len();
            if kept.insert(hop, target).is_none() {
                bytes += length;
            }
        }
    }
    kept
}

/// `link` and the links that are followed on the way to its end, each with its target.
fn hops(tree: &Tree, link: &str) -> Vec<(String, String)> {
    let mut hops = Vec::new();
    path::resolve(link, |hop| {
        let target = tree.link_at(hop)?;
        hops.push((hop.to_owned(), target.to_owned()));
        Some(target)
    });
    hops
}
