//! Names in `uses` that match nothing.

use crate::reports::*;
use cudafit_compat::{Code, Container, Judge, Report, Severities, Severity};

fn using(names: &[&str]) -> Container {
    let mut container = Container::default();
    container.uses = names.iter().map(|&name| name.to_owned()).collect();
    container
}

fn mixed_image() -> Report {
    let mut report = image(&[
        ("old-engine", TOO_OLD),
        ("new", NATIVE),
        ("triton", NATIVE),
        ("forest", ""),
    ]);
    report.packages[1].modules = ["novel".to_owned()].into();
    report.binaries.push(program("/app/bench", NATIVE));
    report
}

#[test]
fn each_unmatched_name_gets_one_note_that_says_why_and_what_could_be_meant() {
    let names = ["torhc", "triton", "new", "Forest", "torhc"];
    let judge = Judge::new(&mixed_image(), &using(&names));
    let expected = [
        ("torhc", "is absent from the image, or holds no CUDA code"),
        (
            "triton",
            "cannot decide, because it only supports other software",
        ),
        ("Forest", "cannot decide, because it has no kernels"),
    ];
    let unmatched = judge.unmatched_uses();
    assert_eq!(unmatched.len(), expected.len());
    let findings = judge.on(&h100()).findings;
    for ((name, note), (expected_name, why)) in unmatched.iter().zip(expected) {
        assert_eq!(name, expected_name);
        assert_eq!(
            note.message,
            format!("uses names \"{name}\", which {why}; it can name new, old-engine and bench")
        );
        assert!(findings.contains(note));
    }
}

#[test]
fn packages_modules_and_programs_match() {
    for name in ["Old_Engine", "novel", "bench"] {
        let judge = Judge::new(&mixed_image(), &using(&[name]));
        assert_eq!(judge.unmatched_uses(), [], "{name}");
    }
}

#[test]
fn an_unmatched_name_changes_no_verdict_under_any_policy() {
    let raised = Severities::from([(Code::UnmatchedUses, Severity::Error)]);
    for report in [
        image(&[("engine", NATIVE)]),
        image(&[("engine", TOO_OLD)]),
        Report::default(),
    ] {
        let mut judgement = Judge::with_severities(&report, &using(&["typo"]), &raised).on(&h100());
        let note = judgement.findings.pop().unwrap();
        assert_eq!(
            (note.code, note.severity),
            (Code::UnmatchedUses, Severity::Note)
        );
        assert_eq!(judgement, judge(&report).on(&h100()));
    }
}

#[test]
fn the_notes_and_their_choices_are_bounded() {
    let mut report = Report::default();
    for at in 0..20 {
        install(&mut report, &format!("p{at}"), NATIVE);
    }
    let mut container = Container::default();
    container.uses = (0..5000).map(|at| format!("typo{at}")).collect();
    let unmatched = Judge::new(&report, &container).unmatched_uses();
    assert_eq!(unmatched.len(), 32);
    assert!(unmatched[0].1.message.ends_with(" and 12 more"));

    let unmatched = Judge::new(&Report::default(), &container).unmatched_uses();
    assert!(
        unmatched[0]
            .1
            .message
            .ends_with("nothing in the image can be named")
    );
}
