//! The order of the rules, as a table.

use super::*;
use crate::{
    Capability,
    Severity::{Error, Note, Warning},
    cuda::Driver,
    evidence::{Evidence, Role},
    problem::{KernelProblem, Problem},
};

const FAILURE: KernelProblem = KernelProblem::Compressed;
const SUSPICION: KernelProblem = KernelProblem::Concatenated;
const SLOWNESS: KernelProblem = KernelProblem::PtxJit { is_forced: false };

/// In the main library of a deciding root, with no doubt.
fn certain(problem: KernelProblem) -> Issue {
    let mut issue = Issue::new(Problem::Kernels {
        gpu: Capability::new(9, 0),
        driver: Driver::UNLIMITED,
        problem,
    });
    issue.role = Role::Main;
    issue.root = Some(("engine".into(), Evidence::Installed));
    issue
}

fn doubted(problem: KernelProblem) -> Issue {
    certain(problem).doubted_by(&[Doubt::FileOnVolume, Doubt::InstallsSoftware])
}

fn in_role(role: Role) -> Issue {
    Issue {
        role,
        ..certain(FAILURE)
    }
}

fn on_evidence(evidence: Evidence) -> Issue {
    Issue {
        root: Some(("engine".into(), evidence)),
        ..certain(FAILURE)
    }
}

fn setting(issue: &Issue, severity: Severity) -> Weigher {
    Weigher::new(BTreeSet::new(), [(issue.code(), severity)].into())
}

#[test]
fn the_policy_replaces_the_standard_severity_and_every_other_rule_only_lowers() {
    // By the standard rules, and then with its code set to an error, a warning and a note.
    let unlimited = [Error, Error, Warning, Note];
    let warning_at_most = [Warning, Warning, Warning, Note];
    let always_a_note = [Note; 4];
    let cases = [
        (certain(FAILURE), unlimited),
        (certain(SLOWNESS), [Warning, Error, Warning, Note]),
        (
            Issue::new(Problem::NoCudaCode),
            [Note, Error, Warning, Note],
        ),
        (certain(SUSPICION), warning_at_most),
        (doubted(FAILURE), warning_at_most),
        (doubted(SLOWNESS), warning_at_most),
        (
            Issue::new(Problem::NoCudaCode).doubted_by(&[Doubt::InstallsSoftware]),
            always_a_note,
        ),
        (in_role(Role::WholeImage), unlimited),
        (in_role(Role::Framework), unlimited),
        (in_role(Role::Compiler), unlimited),
        (in_role(Role::Dependency), warning_at_most),
        (in_role(Role::Extension), warning_at_most),
        (in_role(Role::Side), warning_at_most),
        (in_role(Role::Support), warning_at_most),
        (in_role(Role::Optional), always_a_note),
        (in_role(Role::Specialised), always_a_note),
        (on_evidence(Evidence::Declared), unlimited),
        (on_evidence(Evidence::Imported), unlimited),
        (on_evidence(Evidence::Linked), unlimited),
        (on_evidence(Evidence::LastResort), unlimited),
        (on_evidence(Evidence::OtherEnvironment), always_a_note),
        (on_evidence(Evidence::UnreachableEnvironment), always_a_note),
        (on_evidence(Evidence::NotReached), always_a_note),
        (on_evidence(Evidence::BackEndNotLinked), always_a_note),
    ];
    for (issue, expected) in cases {
        let mut severities = vec![Weigher::standard().severity(&issue)];
        for chosen in [Error, Warning, Note] {
            severities.push(setting(&issue, chosen).severity(&issue));
        }
        assert_eq!(severities, expected, "{issue:?}");
    }
}

#[test]
fn an_ignored_code_is_left_out_whatever_its_severity() {
    let severities = [(Code::PtxJit, Error)].into();
    let weigher = Weigher::new([Code::PtxJit].into(), severities);
    let kept = weigher.admitted(vec![certain(SLOWNESS), certain(FAILURE)]);
    let codes: Vec<Code> = kept.iter().map(Issue::code).collect();
    assert_eq!(codes, [Code::DriverTooOld]);
}

#[test]
fn only_an_error_under_both_the_standard_rules_and_the_policy_is_fatal() {
    for (issue, chosen, expected) in [
        (certain(FAILURE), Error, true),
        (certain(FAILURE), Warning, false),
        (doubted(FAILURE), Error, false),
        (certain(SLOWNESS), Error, false),
    ] {
        let is_fatal = setting(&issue, chosen).is_fatal(&issue);
        assert_eq!(is_fatal, expected, "{issue:?} as {chosen}");
    }
}

#[test]
fn the_first_doubt_is_shown_where_it_stands_in_the_way_of_an_error() {
    let first = Some(&Doubt::FileOnVolume);
    for (issue, chosen, expected) in [
        (doubted(FAILURE), Error, first),
        (doubted(FAILURE), Note, first),
        (doubted(SLOWNESS), Error, first),
        (doubted(SLOWNESS), Warning, None),
        (doubted(SUSPICION), Error, None),
    ] {
        let weight = setting(&issue, chosen).weigh(&issue);
        assert_eq!(weight.doubt, expected, "{issue:?} as {chosen}");
    }
}

#[test]
fn an_error_stands_only_if_every_case_has_one() {
    let weigher = setting(&certain(SLOWNESS), Error);
    let cases = [
        (certain(FAILURE), vec![certain(FAILURE)], Error),
        (certain(FAILURE), vec![], Warning),
        (certain(FAILURE), vec![doubted(FAILURE)], Warning),
        (certain(FAILURE), vec![certain(SLOWNESS)], Warning),
        (certain(SLOWNESS), vec![certain(SLOWNESS)], Error),
        (certain(SLOWNESS), vec![certain(FAILURE)], Error),
        (certain(SLOWNESS), vec![], Warning),
    ];
    for (issue, other_case, expected) in cases {
        let name = format!("{issue:?} beside {other_case:?}");
        let merged = weigher.any_case(vec![vec![issue], other_case], Doubt::OtherGpu);
        assert_eq!(weigher.severity(&merged[0]), expected, "{name}");
    }
}
