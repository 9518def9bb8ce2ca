//! Weighs cases of which only one is real: a library's builds, an image's roots, a node's GPUs.

use super::{Weigher, is_failure};
use crate::{
    Code, Severity,
    doubt::Doubt,
    evidence::{Evidence, Reliance},
    issue::Issue,
};
use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

/// What is wrong with one root, were it the workload.
pub(crate) struct RootIssues<'a> {
    pub(crate) name: &'a Arc<str>,
    pub(crate) evidence: Evidence,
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

    /// If a root cannot run, what would have gone wrong later only hides the cause.
    pub(crate) fn causes_only(&self, mut issues: Vec<Issue>) -> Vec<Issue> {
        if self.breaks_root(&issues) {
            issues.retain(|issue| Self::standard().for_its_root(issue) == Severity::Error);
        }
        issues
    }

    fn breaks_root(&self, issues: &[Issue]) -> bool {
        let mut failures = issues.iter().filter(|issue| is_failure(issue));
        failures.any(|issue| self.for_its_root(issue) == Severity::Error)
    }

    /// The image fails only if every root that may be meant fails.
    pub(crate) fn any_root(&self, roots: Vec<RootIssues>) -> Vec<Issue> {
        let mut ways_out = WaysOut {
            of_failure: None,
            of_refusal: None,
            of_lowered: None,
        };
        let mut all = Vec::new();
        for mut root in roots {
            for issue in &mut root.issues {
                issue.evidence = Some(root.evidence);
            }
            if root.evidence.may_be_meant() && !self.breaks_root(&root.issues) {
                let doubt = Doubt::OtherRoot(Arc::clone(root.name));
                if !self.any_error(&root.issues) {
                    ways_out.of_refusal.get_or_insert(doubt.clone());
                }
                if !Self::standard().breaks_root(&root.issues) {
                    ways_out.of_lowered.get_or_insert(doubt.clone());
                }
                ways_out.of_failure.get_or_insert(doubt);
            }
            all.extend(root.issues);
        }
        self.distinct(self.cast_doubt(all, &ways_out))
    }

    /// Errors stand only if every case has one. Otherwise they get the doubt.
    pub(crate) fn any_case(&self, cases: Vec<Vec<Issue>>, doubt: Doubt) -> Vec<Issue> {
        self.distinct(self.any_case_in_full(cases, doubt))
    }

    /// The same, with every issue of every case.
    pub(crate) fn any_case_in_full(&self, cases: Vec<Vec<Issue>>, doubt: Doubt) -> Vec<Issue> {
        let some_case_runs = cases.iter().any(|issues| !self.any_fatal(issues));
        let some_case_is_allowed = cases.iter().any(|issues| !self.any_error(issues));
        let some_case_runs_by_standard = cases
            .iter()
            .any(|issues| !Self::standard().any_fatal(issues));
        let ways_out = WaysOut {
            of_lowered: some_case_runs_by_standard.then_some(doubt.clone()),
            of_failure: some_case_runs.then_some(doubt.clone()),
            of_refusal: some_case_is_allowed.then_some(doubt),
        };
        self.cast_doubt(cases.into_iter().flatten().collect(), &ways_out)
    }

    fn any_error(&self, issues: &[Issue]) -> bool {
        issues.iter().any(|issue| self.is_error(issue))
    }

    fn cast_doubt(&self, mut issues: Vec<Issue>, ways_out: &WaysOut) -> Vec<Issue> {
        for issue in &mut issues {
            let way_out = match (self.is_error(issue), is_failure(issue)) {
                (true, true) => &ways_out.of_failure,
                (true, false) => &ways_out.of_refusal,
                (false, true) if Self::standard().is_error(issue) => &ways_out.of_lowered,
                (false, _) => continue,
            };
            issue.doubts.extend(way_out.clone());
        }
        issues
    }

    /// Keeps the gravest issue of each code and package, which is the main library's if it has one.
    pub(crate) fn distinct(&self, issues: Vec<Issue>) -> Vec<Issue> {
        if issues.len() < 2 {
            return issues;
        }
        let mut kept: Vec<Issue> = Vec::new();
        let mut places = HashMap::with_capacity(issues.len());
        for issue in issues {
            let package = issue.subject.as_ref().map(|it| Arc::clone(&it.package));
            match places.entry((issue.code(), package)) {
                Entry::Vacant(vacant) => {
                    vacant.insert(kept.len());
                    kept.push(issue);
                }
                Entry::Occupied(occupied) => {
                    let earlier = &mut kept[*occupied.get()];
                    if self.gravity(earlier) < self.gravity(&issue) {
                        *earlier = issue;
                    }
                }
            }
        }
        kept
    }

    /// The standard rules still tell apart what the policy has lowered to one severity.
    fn gravity(&self, issue: &Issue) -> (Severity, Severity) {
        (self.severity(issue), Self::standard().severity(issue))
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

fn blames_driver(issue: &Issue) -> bool {
    matches!(issue.code(), Code::DriverTooOld | Code::PtxTooNew)
        && Weigher::standard().severity(issue) > Severity::Note
}
