//! Finds the archives that could not be read, and that may hold what the start runs.

use crate::{
    evidence::{Basis, Evidence},
    follow::{Course, Launch, Target},
    index::Files,
};
use cudafit_facts::{path, relevance};

/// `is_open_ended` says that the start may use whatever the image holds.
pub(super) fn in_reach<'a>(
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

/// A plain zip file is far more often data, and libraries keep broken archives for their tests.
fn is_application(archive: &str) -> bool {
    relevance::is_archive(archive)
        && !archive.ends_with(".zip")
        && !relevance::is_in_cache(archive)
        && path::site_packages(archive).is_none()
}
