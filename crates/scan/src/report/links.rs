//! Keeps the symbolic links that the judge could need to follow.

use crate::{Error, Tree, limits};
use cudafit_facts::{Report, path};
use std::collections::{BTreeMap, HashSet};

/// The links that end at a file of the report, or at a directory above such a file or link.
pub(super) fn leading_to(tree: &Tree, report: &Report) -> Result<BTreeMap<String, String>, Error> {
    let files = report
        .binaries
        .iter()
        .map(|binary| &binary.path)
        .chain(&report.interpreters)
        .chain(report.scripts.keys());
    let mut places: HashSet<&str> = files
        .flat_map(|file| path::ancestors(file).chain([file.as_str()]))
        .collect();
    let ends: Vec<(&str, String)> = tree
        .links()
        .filter_map(|link| Some((link, tree.resolve(link)?)))
        .collect();

    let mut kept = BTreeMap::new();
    // The second round finds the links to directories that hold only links.
    for _ in 0..2 {
        let useful: Vec<&str> = ends
            .iter()
            .filter(|(link, end)| {
                places.contains(end.as_str()) || report.interpreters.contains(*link)
            })
            .map(|(link, _)| *link)
            .collect();
        for link in useful {
            places.extend(path::ancestors(link));
            path::resolve(link, |step| {
                tree.link_at(step)
                    .inspect(|target| drop(kept.insert(step.to_owned(), (*target).to_owned())))
            });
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
