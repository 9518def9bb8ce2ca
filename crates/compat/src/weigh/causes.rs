//! Leaves one issue for each cause.

use super::Weigher;
use crate::{Certainty, Code, Severity, evidence::Role, issue::Issue};
use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    mem,
    sync::Arc,
};

/// Of the issues that weigh alike and for the same reason, no more are kept. The others could change no verdict, and
/// nobody reads that many.
const MAX_ALIKE: usize = 64;

/// What two issues have in common if one says enough.
#[derive(PartialEq, Eq, Hash)]
enum Owner {
    Image,
    Package(Arc<str>),
    /// NVIDIA's libraries come in a dozen wheels of one release, and fail together.
    Support,
}

impl Weigher {
    /// If a root cannot run, what would have gone wrong later only hides the cause.
    pub(crate) fn causes_only(&self, mut issues: Vec<Issue>) -> Vec<Issue> {
        let fails = self.root_fails(&issues);
        match fails {
            Certainty::Proven => {
                issues.retain(|it| Self::standard().for_its_root(it) == Severity::Error)
            }
            // A library that may yet be found says nothing of this node, so it hides nothing that does.
            Certainty::Likely if self.only_lacks_libraries(&issues) => return issues,
            Certainty::Likely => issues.retain(|it| {
                Self::standard().certainty_for_its_root(it) == Certainty::Likely
                    || self.for_its_root(it) == Severity::Error
            }),
            Certainty::Possible => return issues,
        }
        // A package is built to match its framework, and so is too new or too old with it.
        let of_frameworks = issues.iter().filter(|it| it.role == Role::Framework);
        let shared: BTreeSet<Code> = of_frameworks
            .filter(|it| self.certainty_for_its_root(it) == fails)
            .map(Issue::code)
            .filter(|code| matches!(code, Code::DriverTooOld | Code::NoKernelImage))
            .collect();
        issues.retain(|it| it.role != Role::Main || !shared.contains(&it.code()));
        issues
    }

    fn only_lacks_libraries(&self, issues: &[Issue]) -> bool {
        issues.iter().all(|issue| {
            issue.code() == Code::MissingLibrary
                || self.certainty_for_its_root(issue) == Certainty::Possible
        })
    }

    /// Keeps the gravest issue of each code and owner, which is the main library's if it has one.
    pub(crate) fn distinct(&self, issues: Vec<Issue>) -> Vec<Issue> {
        if issues.len() < 2 {
            return issues;
        }
        let mut kept: Vec<Issue> = Vec::new();
        let mut places = HashMap::new();
        let mut counts = HashMap::new();
        for issue in issues {
            let gravity = self.gravity(&issue);
            let doubt = issue.strongest_doubt().map(mem::discriminant);
            let kind = (issue.code(), gravity, doubt, is_of_support(&issue));
            let alike = counts.entry(kind).or_insert(0);
            if *alike == MAX_ALIKE {
                continue;
            }
            match places.entry((issue.code(), owner_of(&issue))) {
                Entry::Vacant(vacant) => {
                    vacant.insert(kept.len());
                    kept.push(issue);
                    *alike += 1;
                }
                Entry::Occupied(occupied) => {
                    let earlier = &mut kept[*occupied.get()];
                    if self.gravity(earlier) < gravity {
                        *earlier = issue;
                        *alike += 1;
                    }
                }
            }
        }
        self.without_echoes(kept)
    }

    /// A package that needs a newer driver or GPU says what its NVIDIA libraries would say.
    fn without_echoes(&self, mut issues: Vec<Issue>) -> Vec<Issue> {
        let mut gravest: HashMap<Code, Severity> = HashMap::new();
        for issue in issues.iter().filter(|it| !is_of_support(it)) {
            let severity = gravest.entry(issue.code()).or_insert(Severity::Note);
            *severity = self.severity(issue).max(*severity);
        }
        issues
            .retain(|it| !is_of_support(it) || gravest.get(&it.code()) < Some(&self.severity(it)));
        issues
    }

    /// The standard rules still tell apart what the policy has lowered to one severity.
    fn gravity(&self, issue: &Issue) -> (Severity, Severity, Certainty) {
        (
            self.severity(issue),
            Self::standard().severity(issue),
            Self::standard().certainty(issue),
        )
    }
}

fn is_of_support(issue: &Issue) -> bool {
    matches!(issue.role, Role::Support | Role::Optional)
}

fn owner_of(issue: &Issue) -> Owner {
    match &issue.subject {
        _ if is_of_support(issue) => Owner::Support,
        Some(subject) => Owner::Package(Arc::clone(&subject.package)),
        None => Owner::Image,
    }
}
