//! Weighs cases of which only one is real: a library's builds, an image's roots, a node's GPUs.

use super::{Weigher, is_failure};
use crate::{
    Certainty, Code, Severity,
    doubt::Doubt,
    evidence::{Basis, Reliance},
    issue::Issue,
};
use std::sync::Arc;

/// What is wrong with one root, were it the workload.
pub(crate) struct RootIssues<'a> {
    pub(crate) name: &'a Arc<str>,
    pub(crate) basis: &'a Basis,
    pub(crate) issues: Vec<Issue>,
}

/// How badly a build fares. The fields are compared in their order, and less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Badness {
    fails: bool,
    gravest: Option<Severity>,
    is_more_than_slow: bool,
    lacks_libraries: bool,
    count: usize,
}

/// For each kind of error, the doubt that another case casts on it, if any does.
#[derive(Clone, Default)]
struct WaysOut {
    of_failure: Option<Doubt>,
    of_refusal: Option<Doubt>,
    /// Found by the standard rules, since under the policy its own case would be a way out.
    of_lowered: Option<Doubt>,
}

impl Weigher {
    /// The issues of the build that fares best, which is the one that its package would pick.
    pub(crate) fn best_build(&self, builds: impl Iterator<Item = Vec<Issue>>) -> Vec<Issue> {
        let builds: Vec<Vec<Issue>> = builds.map(|issues| self.admitted(issues)).collect();
        let some_build_is_allowed = builds.iter().any(|issues| self.allows_build(issues));
        let mut best = builds
            .into_iter()
            .min_by_key(|it| self.badness(it))
            .unwrap_or_default();
        if some_build_is_allowed {
            for issue in &mut best {
                if self.for_its_file(issue) == Severity::Error {
                    issue.doubts.push(Doubt::OtherBuild);
                }
            }
        }
        // Nobody waits for code that is never loaded.
        best.retain(|it| it.code() != Code::PtxJit || it.role.reliance() != Reliance::WhereItWorks);
        best
    }

    fn allows_build(&self, issues: &[Issue]) -> bool {
        issues
            .iter()
            .all(|issue| self.for_its_file(issue) < Severity::Error)
    }

    pub(crate) fn admitted(&self, mut issues: Vec<Issue>) -> Vec<Issue> {
        issues.retain(|issue| self.admits(issue));
        issues
    }

    fn badness(&self, issues: &[Issue]) -> Badness {
        let mut badness = Badness {
            fails: false,
            gravest: None,
            is_more_than_slow: false,
            lacks_libraries: false,
            count: issues.len(),
        };
        for issue in issues {
            let code = issue.code();
            let standard = Self::standard().for_its_file(issue);
            badness.fails |= standard.min(self.for_its_file(issue)) == Severity::Error;
            badness.gravest = badness.gravest.max(Some(standard));
            badness.is_more_than_slow |= code != Code::PtxJit;
            badness.lacks_libraries |= matches!(code, Code::MissingLibrary | Code::UndefinedSymbol);
        }
        badness
    }

    /// How sure it is that a root with these issues fails, were it the workload.
    pub(super) fn root_fails(&self, issues: &[Issue]) -> Certainty {
        let of_each = issues
            .iter()
            .map(|issue| self.certainty_for_its_root(issue));
        of_each.max().unwrap_or_default()
    }

    /// The image fails only if every root that may be meant fails.
    pub(crate) fn any_root(&self, mut roots: Vec<RootIssues>) -> Vec<Issue> {
        for root in &mut roots {
            for issue in &mut root.issues {
                issue.root = Some((Arc::clone(root.name), root.basis.evidence));
                issue.trail = root.basis.trail.clone();
            }
        }
        let (ways_out, best) = self.ways_out_among(&roots);
        let mut all = Vec::new();
        for root in roots {
            // Loading another engine as well leaves a failure likely. Being one of several guesses does not.
            let of_failure = best.as_ref().map(|(name, fails)| {
                if root.basis.evidence.is_pointed_at() || *fails == Certainty::Likely {
                    Doubt::OtherEngine(Arc::clone(name))
                } else {
                    Doubt::OtherRoot(Arc::clone(name))
                }
            });
            let ways_out = WaysOut {
                of_failure,
                ..ways_out.clone()
            };
            for mut issue in root.issues {
                if !(issue.is_load_error() && root.basis.always_loads(issue.role)) {
                    issue.doubts.extend(root.basis.doubt.clone());
                    self.cast_doubt(&mut issue, &ways_out);
                }
                all.push(issue);
            }
        }
        self.distinct(all)
    }

    /// Also the root that is least sure to fail, unless all are proven to.
    fn ways_out_among(&self, roots: &[RootIssues]) -> (WaysOut, Option<(Arc<str>, Certainty)>) {
        let mut ways_out = WaysOut::default();
        let mut best: Option<(Arc<str>, Certainty)> = None;
        for root in roots.iter().filter(|it| it.basis.evidence.may_be_meant()) {
            let fails = self.root_fails(&root.issues);
            if fails == Certainty::Proven {
                continue;
            }
            let doubt = Doubt::OtherRoot(Arc::clone(root.name));
            if !self.any_error(&root.issues) {
                ways_out.of_refusal.get_or_insert(doubt.clone());
            }
            if Self::standard().root_fails(&root.issues) < Certainty::Proven {
                ways_out.of_lowered.get_or_insert(doubt);
            }
            if best.as_ref().is_none_or(|(_, other)| fails < *other) {
                best = Some((Arc::clone(root.name), fails));
            }
        }
        (ways_out, best)
    }

    /// Errors stand only if every case has one. Otherwise they get the doubt.
    pub(crate) fn any_case(&self, cases: Vec<Vec<Issue>>, doubt: Doubt) -> Vec<Issue> {
        self.distinct(self.any_case_in_full(cases, doubt))
    }

    /// The same, with every issue of every case.
    pub(crate) fn any_case_in_full(&self, cases: Vec<Vec<Issue>>, doubt: Doubt) -> Vec<Issue> {
        let ways_out = self.ways_out_in(&cases, doubt);
        let mut issues: Vec<Issue> = cases.into_iter().flatten().collect();
        for issue in &mut issues {
            self.cast_doubt(issue, &ways_out);
        }
        issues
    }

    /// For two cases, of which one is usual. Each has the doubt that its issues get if the other runs.
    pub(crate) fn either_case(&self, cases: [Vec<Issue>; 2], doubts: [Doubt; 2]) -> Vec<Issue> {
        let ways_out = doubts.map(|doubt| self.ways_out_in(&cases, doubt));
        let mut all = Vec::new();
        for (issues, ways_out) in cases.into_iter().zip(ways_out) {
            for mut issue in issues {
                self.cast_doubt(&mut issue, &ways_out);
                all.push(issue);
            }
        }
        self.distinct(all)
    }

    fn ways_out_in(&self, cases: &[Vec<Issue>], doubt: Doubt) -> WaysOut {
        let mut ways_out = WaysOut::default();
        for issues in cases {
            let surest = issues.iter().max_by_key(|issue| self.certainty(issue));
            match surest.map(|issue| (self.certainty(issue), issue)) {
                Some((Certainty::Proven, _)) => {}
                // What keeps this case from being proven keeps the others from it too.
                Some((Certainty::Likely, issue)) if ways_out.of_failure.is_none() => {
                    ways_out.of_failure = issue.strongest_doubt().cloned();
                }
                Some((Certainty::Likely, _)) => {}
                Some((Certainty::Possible, _)) | None => ways_out.of_failure = Some(doubt.clone()),
            }
            if !self.any_error(issues) {
                ways_out.of_refusal = Some(doubt.clone());
            }
            if !Self::standard().any_fatal(issues) {
                ways_out.of_lowered = Some(doubt.clone());
            }
        }
        ways_out
    }

    fn any_error(&self, issues: &[Issue]) -> bool {
        issues.iter().any(|issue| self.is_error(issue))
    }

    fn cast_doubt(&self, issue: &mut Issue, ways_out: &WaysOut) {
        let way_out = if self.certainty(issue) >= Certainty::Likely {
            &ways_out.of_failure
        } else if self.is_error(issue) {
            &ways_out.of_refusal
        } else if is_failure(issue) && Self::standard().is_error(issue) {
            &ways_out.of_lowered
        } else {
            return;
        };
        issue.doubts.extend(way_out.clone());
    }

    /// Doubts each issue that a newer driver would not have.
    pub(crate) fn doubt_driver(&self, issues: &mut [Issue], doubt: &Doubt) {
        for issue in issues.iter_mut().filter(|issue| blames_driver(issue)) {
            issue.doubts.push(doubt.clone());
        }
    }

    /// The issue to raise about a forward-compatibility driver, if the node's own would not do.
    pub(crate) fn reliance_on_compat(
        &self,
        mut issue: Issue,
        with_compat: &[Issue],
        with_host: &[Issue],
    ) -> Option<Issue> {
        if !with_host.iter().any(blames_driver) || with_compat.iter().any(blames_driver) {
            return None;
        }
        if !with_host
            .iter()
            .any(|it| blames_driver(it) && self.is_fatal(it))
        {
            issue.doubts.push(Doubt::HostDriverMaySuffice);
        }
        self.admits(&issue).then_some(issue)
    }
}

pub(crate) fn blames_driver(issue: &Issue) -> bool {
    matches!(issue.code(), Code::DriverTooOld | Code::PtxTooNew)
        && Weigher::standard().severity(issue) > Severity::Note
}
