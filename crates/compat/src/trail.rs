//! The steps that lead from a container's command to a package or file.

use std::sync::Arc;

/// A longer trail leaves out what lies before its last step.
const MAX_STEPS: usize = 24;

/// No path is longer. A word of a command may be, and every finding repeats its trail.
const MAX_TARGET_BYTES: usize = 4096;

/// What the thing before does to the next one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    Starts,
    MayStart,
    Sources,
    Runs,
    Imports,
    MayImport,
    BuildsOn,
    FoundIn,
    Links,
    MayOpen,
}

/// Trails share their first steps.
#[derive(Debug, Clone, Default)]
pub(crate) struct Trail(Option<Arc<Step>>);

#[derive(Debug)]
struct Step {
    before: Trail,
    link: Link,
    target: Box<str>,
    number: usize,
}

impl Trail {
    pub(crate) fn then(&self, link: Link, target: &str) -> Self {
        let (before, number) = match &self.0 {
            None => (Self(None), 1),
            Some(last) if last.number >= MAX_STEPS => (last.before.clone(), last.number),
            Some(last) => (self.clone(), last.number + 1),
        };
        Self(Some(Arc::new(Step {
            before,
            link,
            target: target[..target.floor_char_boundary(MAX_TARGET_BYTES)].into(),
            number,
        })))
    }

    /// The memory of its last step, which is all that it does not share.
    pub(crate) fn bytes(&self) -> usize {
        size_of::<Step>() + self.last().len()
    }

    /// What its last step leads to.
    pub(crate) fn last(&self) -> &str {
        self.0.as_ref().map_or("", |step| &step.target)
    }

    /// The first comes first.
    pub(crate) fn steps(&self) -> Vec<(Link, &str)> {
        let from_last = std::iter::successors(self.0.as_deref(), |step| step.before.0.as_deref());
        let mut steps: Vec<(Link, &str)> = from_last.map(|it| (it.link, &*it.target)).collect();
        steps.reverse();
        steps
    }
}
