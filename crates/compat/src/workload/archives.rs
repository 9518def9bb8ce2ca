//! Decides which archives may hold what the start runs.

use crate::{
    evidence::{Basis, Evidence},
    follow::{Course, Launch, Target},
    index::{ComponentId, Components, Files},
};
use cudafit_facts::{path, relevance};
use std::collections::BTreeSet;

/// The components that lie in archives of data which the start does not run, such as a backup.
pub(super) fn leftovers(
    files: &Files,
    components: &Components,
    course: &Course,
) -> BTreeSet<ComponentId> {
    let mut found = BTreeSet::new();
    for (id, component) in files.budget.limit(components.all()) {
        let Some(archive) = path::archive_of(&files.get(component.members[0]).path) else {
            continue;
        };
        let mut launches = files.budget.limit(&course.launches);
        if is_data(archive) && !launches.any(|it| runs(it, archive, files)) {
            found.insert(id);
        }
    }
    found
}

/// Those that could not be read. `is_open_ended` says that the start may use whatever the image holds.
pub(super) fn unopened_in_reach<'a>(
    files: &Files<'a>,
    course: &Course,
    is_open_ended: bool,
) -> Vec<(&'a str, Basis)> {
    let mut found = Vec::new();
    for archive in files.budget.limit(files.report.unopened.keys()) {
        let mut launches = files.budget.limit(&course.launches);
        if let Some(launch) = launches.find(|it| runs(it, archive, files)) {
            found.push((
                archive.as_str(),
                Basis::new(Evidence::Started, &launch.trail),
            ));
        } else if is_open_ended
            && is_application(archive)
            && let Some(launch) = course.launches.last()
        {
            found.push((
                archive.as_str(),
                Basis::new(Evidence::WithinReach, &launch.trail),
            ));
        }
    }
    found
}

fn runs(launch: &Launch, archive: &str, files: &Files) -> bool {
    let file = match &launch.target {
        Target::Program(id) => &files.get(*id).path,
        Target::Plain(name) | Target::OtherEngine(name) | Target::Opaque { name, .. } => name,
        Target::Python(run) => run.unread.as_ref().map_or("", |trail| trail.last()),
        Target::Contents { .. } => return false,
    };
    files.resolve(file).is_some_and(|it| it == archive)
}

/// A plain zip file is seldom an application.
fn is_data(archive: &str) -> bool {
    archive.ends_with(".zip") || relevance::is_in_cache(archive)
}

/// Python's libraries keep broken archives for their tests.
fn is_application(archive: &str) -> bool {
    relevance::is_archive(archive) && !is_data(archive) && path::site_packages(archive).is_none()
}
