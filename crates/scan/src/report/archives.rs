//! Gives the members of archives their paths, and lists the archives that were not read whole.

use crate::{Error, Tree, file::BinaryFacts, limits};
use cudafit_facts::path;
use std::collections::BTreeMap;

/// With its whole path.
pub(super) type Member<'a> = (String, &'a BinaryFacts);

pub(super) fn members(tree: &Tree) -> Result<Vec<Member<'_>>, Error> {
    let mut members = Vec::new();
    let mut bytes = 0;
    for (file, archive) in tree.archives() {
        for (name, facts) in &archive.members {
            let place = path::in_archive(file, name);
            bytes += place.len();
            if bytes > limits::ARCHIVE_FACT_BYTES {
                return Err(Error::Limit {
                    what: "bytes in the paths of archives' libraries",
                    limit: limits::ARCHIVE_FACT_BYTES as u64,
                });
            }
            members.push((place, facts));
        }
    }
    Ok(members)
}

/// Those that are started lie near the root.
pub(super) fn unopened(tree: &Tree) -> BTreeMap<String, String> {
    let mut found = Vec::new();
    for (file, archive) in tree.archives() {
        found.extend(archive.unopened.iter().map(|reason| (file, reason)));
    }
    found.sort_by_key(|(file, _)| file.matches('/').count());
    found.truncate(limits::REPORT_UNOPENED);
    let owned = found
        .into_iter()
        .map(|(file, why)| (file.to_owned(), why.clone()));
    owned.collect()
}
