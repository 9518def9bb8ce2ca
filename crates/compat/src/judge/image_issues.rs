//! Gathers the issues that hold on every node.

use crate::{
    doubt::Doubt,
    index::Files,
    issue::Issue,
    load::{Loader, Root},
    problem::Problem,
    workload::Workload,
};

/// A broken layer may damage any number of files, and a few show that.
const MAX_DAMAGED_FILES: usize = 10;

pub(super) fn find(loader: &Loader, workload: Workload, roots: &[Root]) -> Vec<Issue> {
    let damaged = damaged_files(loader.files);
    let mut issues = workload.cpu_only;
    let mut meant = roots.iter().filter(|root| root.evidence.may_be_meant());
    if let Some(with_code) = meant.find(|root| !root.is_empty()) {
        for cpu_only in &mut issues {
            cpu_only
                .doubts
                .push(Doubt::OtherRoot(with_code.name.clone()));
        }
    } else if issues.is_empty() {
        let mut no_code = Issue::new(Problem::NoCudaCode);
        if !damaged.is_empty() {
            no_code.doubts.push(Doubt::Unreadable);
        }
        issues.push(no_code.doubted_by(&loader.start.doubts_about_contents()));
    }
    issues.extend(workload.unmatched_uses);
    issues.extend(damaged);
    issues
}

fn damaged_files(files: &Files) -> Vec<Issue> {
    let issues = files.all().filter_map(|(id, binary)| {
        let damage = binary.damage.as_deref()?.into();
        Some(Issue::new(Problem::DamagedFile { damage }).about(&files.subject(id)))
    });
    issues.take(MAX_DAMAGED_FILES).collect()
}
