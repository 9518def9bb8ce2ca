//! Gathers the issues that hold on every node.

use crate::{
    doubt::Doubt,
    index::{FileId, Files},
    issue::{Issue, Subject},
    load::{Loader, Root},
    problem::Problem,
    workload::Workload,
};
use cudafit_facts::path;
use std::sync::Arc;

/// A broken layer may damage any number of files, and a few show that.
const MAX_DAMAGED_FILES: usize = 10;

pub(super) fn find(loader: &Loader, workload: Workload, roots: &[Root]) -> Vec<Issue> {
    let files = loader.files;
    let damaged = damaged_files(files);
    let mut issues = workload.cpu_only;
    // A damaged file may be the CUDA engine that the workload is there to run.
    if let Some(&engine) = damaged.iter().find(|&&id| !files.is_support(id)) {
        for cpu_only in &mut issues {
            cpu_only.doubts.push(unreadable(files, engine));
        }
    }
    let unopened = Vec::from_iter(roots.iter().filter(|it| it.is_unopened).map(|it| &it.name));
    let unread_archive = unopened
        .first()
        .map(|it| Doubt::UnreadableFile(path::name(it).into()));
    for cpu_only in &mut issues {
        cpu_only.doubts.extend(unread_archive.clone());
    }
    let mut meant = roots
        .iter()
        .filter(|root| root.basis.evidence.may_be_meant());
    if let Some(with_code) = meant.find(|root| !root.is_empty()) {
        for cpu_only in &mut issues {
            cpu_only
                .doubts
                .push(Doubt::OtherRoot(with_code.name.clone()));
        }
    } else if issues.is_empty() {
        let mut no_code = match roots.iter().find(|root| !root.is_empty()) {
            Some(aside) => Issue::new(Problem::NoCudaCodeReached)
                .doubted_by(&[Doubt::OtherRoot(aside.name.clone())]),
            None if !workload.may_use_support && files.ids().any(|id| files.uses_cuda(id)) => {
                Issue::new(Problem::NoCudaCodeReached)
            }
            None => Issue::new(Problem::NoCudaCode),
        };
        no_code
            .doubts
            .extend(damaged.first().map(|&id| unreadable(files, id)));
        no_code.doubts.extend(unread_archive);
        no_code.doubts.extend(loader.start.doubts_about_contents());
        no_code
            .doubts
            .extend(loader.start.doubts.mounted_code.clone());
        no_code.doubts.extend(workload.doubt);
        issues.push(no_code);
    }
    issues.extend(workload.unmatched_uses);
    let listed = damaged.into_iter().take(MAX_DAMAGED_FILES);
    issues.extend(listed.filter_map(|id| damage_note(files, id)));
    let listed = unopened.into_iter().take(MAX_DAMAGED_FILES);
    issues.extend(listed.filter_map(|archive| unopened_note(files, archive)));
    issues
}

/// Those that could decide come before support files.
fn damaged_files(files: &Files) -> Vec<FileId> {
    let mut damaged: Vec<FileId> = files
        .ids()
        .filter(|&id| files.get(id).damage.is_some())
        .collect();
    damaged.sort_by_key(|&id| files.is_support(id));
    damaged
}

fn damage_note(files: &Files, id: FileId) -> Option<Issue> {
    let damage = files.get(id).damage.as_deref()?.into();
    Some(Issue::new(Problem::DamagedFile { damage }).about(&files.subject(id)))
}

fn unopened_note(files: &Files, archive: &str) -> Option<Issue> {
    let damage = files.report.unopened.get(archive)?.as_str().into();
    let subject = Arc::new(Subject {
        package: path::name(archive).into(),
        path: archive.to_owned(),
        is_installed: false,
    });
    Some(Issue::new(Problem::DamagedFile { damage }).about(&subject))
}

fn unreadable(files: &Files, id: FileId) -> Doubt {
    Doubt::UnreadableFile(files.get(id).file_name().into())
}
