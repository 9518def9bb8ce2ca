//! A problem with all that bears on its weight. A finding is an issue that was weighed and worded.

use crate::{
    Code,
    doubt::Doubt,
    evidence::{Evidence, Role},
    problem::Problem,
    trail::Trail,
};
use cudafit_facts::{Binary, path};
use std::sync::Arc;

/// The file that an issue is about.
#[derive(Debug, Default)]
pub(crate) struct Subject {
    /// What people call its owner: "torch 2.8.0". Empty if that is the image itself.
    pub(crate) package: Arc<str>,
    pub(crate) path: String,
    /// It came with a package, so whoever runs it would sooner pick another build than make one.
    pub(crate) is_installed: bool,
}

impl Subject {
    pub(crate) fn new(package: Arc<str>, file: &Binary) -> Arc<Self> {
        Arc::new(Self {
            package,
            path: file.path.clone(),
            is_installed: file.package.is_some() || path::archive_of(&file.path).is_some(),
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Issue {
    pub(crate) problem: Problem,
    /// `None` if it is about no file.
    pub(crate) subject: Option<Arc<Subject>>,
    /// What the file is to its root.
    pub(crate) role: Role,
    /// The name of that root, and why it counts. `None` if the issue holds whichever root runs.
    pub(crate) root: Option<(Arc<str>, Evidence)>,
    /// The way from the command to that root.
    pub(crate) trail: Trail,
    /// The most particular comes first.
    pub(crate) doubts: Vec<Doubt>,
}

impl Issue {
    pub(crate) fn new(problem: Problem) -> Self {
        Self {
            problem,
            subject: None,
            role: Role::WholeImage,
            root: None,
            trail: Trail::default(),
            doubts: Vec::new(),
        }
    }

    pub(crate) fn about(mut self, subject: &Arc<Subject>) -> Self {
        self.subject = Some(Arc::clone(subject));
        self
    }

    pub(crate) fn doubted_by(mut self, doubts: &[Doubt]) -> Self {
        self.doubts.extend_from_slice(doubts);
        self
    }

    /// The first of those that leave it least sure.
    pub(crate) fn strongest_doubt(&self) -> Option<&Doubt> {
        self.doubts.iter().min_by_key(|doubt| doubt.leaves())
    }

    /// Without what it shares with others.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.doubts.capacity() * size_of::<Doubt>()
    }

    pub(crate) fn code(&self) -> Code {
        self.problem.code()
    }

    /// Whether the loader refuses the file, before any of its code runs.
    pub(crate) fn is_load_error(&self) -> bool {
        matches!(
            self.problem,
            Problem::Link(_) | Problem::DriverLacksFunctions { .. }
        )
    }
}
