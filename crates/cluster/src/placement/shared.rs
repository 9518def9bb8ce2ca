//! Gathers the findings on several profiles, so that each cause can be told once.

use crate::fleet::{PlaceCount, Profile};
use cudafit_compat::{Certainty, Code, Finding, Severity};

/// More would bury the cause.
const MAX_REMEDIES: usize = 3;

/// Some places, and their profiles. It prints as "3 nodes with T4 (7.5) or A100 (8.0) and driver 535.104.05".
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfileSet<'a> {
    pub profiles: Vec<&'a Profile>,
    pub places: PlaceCount,
}

impl<'a> ProfileSet<'a> {
    pub fn add(&mut self, profile: &'a Profile, places: &PlaceCount) {
        self.profiles.push(profile);
        self.places.add(places);
    }

    fn ends_with(&self, profile: &Profile) -> bool {
        self.profiles.last() == Some(&profile)
    }
}

/// The same code about the same file, wherever it was found.
#[derive(Debug)]
pub struct SharedFinding<'a> {
    pub container: &'a str,
    /// As it is on the first of the profiles.
    pub finding: &'a Finding,
    pub on: ProfileSet<'a>,
    /// They name each profile's GPU or driver.
    pub messages_differ: bool,
    /// The first few that differ.
    pub remedies: Vec<&'a str>,
}

/// What the findings of one cause have in common, whatever they say of a node.
#[derive(PartialEq, Eq, Hash)]
pub struct CauseKey<'a> {
    code: Code,
    severity: Severity,
    certainty: Certainty,
    package: &'a str,
    path: &'a str,
}

impl<'a> CauseKey<'a> {
    pub fn of(finding: &'a Finding) -> Self {
        Self {
            code: finding.code,
            severity: finding.severity,
            certainty: finding.certainty,
            package: &finding.package,
            path: &finding.path,
        }
    }
}

impl SharedFinding<'_> {
    fn has_cause_of(&self, container: &str, other: &Finding) -> bool {
        self.container == container && CauseKey::of(self.finding) == CauseKey::of(other)
    }
}

/// In the order in which they were first found.
#[derive(Debug, Default)]
pub struct SharedFindings<'a>(pub Vec<SharedFinding<'a>>);

impl<'a> SharedFindings<'a> {
    /// Takes all that is to be told of one profile.
    pub fn add(
        &mut self,
        profile: &'a Profile,
        places: &PlaceCount,
        container: &'a str,
        findings: impl IntoIterator<Item = &'a Finding>,
    ) {
        for finding in findings {
            let at = self.position_for(profile, container, finding);
            let shared = &mut self.0[at];
            shared.on.add(profile, places);
            shared.messages_differ |= shared.finding.message != finding.message;
            let remedy = finding.remedy.as_str();
            if shared.remedies.len() < MAX_REMEDIES && !shared.remedies.contains(&remedy) {
                shared.remedies.push(remedy);
            }
        }
    }

    /// Two findings on one profile are two causes, as when a file lacks two libraries.
    fn position_for(
        &mut self,
        profile: &Profile,
        container: &'a str,
        finding: &'a Finding,
    ) -> usize {
        let known = self
            .0
            .iter()
            .position(|it| it.has_cause_of(container, finding) && !it.on.ends_with(profile));
        if let Some(at) = known {
            return at;
        }
        self.0.push(SharedFinding {
            container,
            finding,
            on: ProfileSet::default(),
            messages_differ: false,
            remedies: Vec::new(),
        });
        self.0.len() - 1
    }
}
