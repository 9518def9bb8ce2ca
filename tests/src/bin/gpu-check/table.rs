//! Prints each launch beside its verdict, and counts what went wrong.

use crate::gpus::Launched;
use cudafit_compat::{Judgement, Severity};
use cudafit_tests::launches::{Expectation, Outcome};
use cudafit_text::{count, printable};
use std::{
    fmt::Display,
    io::{self, Write},
};

const NOT_RUN: &str = "NOT RUN";

/// Whoever closed the pipe still gets the result file and the status.
pub(crate) fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{}", printable(&line.to_string()));
}

#[derive(Default)]
pub(crate) struct Table {
    agreements: usize,
    disagreements: usize,
    not_run: usize,
}

impl Table {
    pub(crate) fn start(&self, title: impl Display) {
        say("");
        say(title);
        print_row(["LAUNCH", "VERDICT", "FINDING", "EXPECTED", "RESULT", ""]);
    }

    pub(crate) fn add(
        &mut self,
        name: &str,
        judgement: &Judgement,
        expectation: &Expectation,
        launched: &Launched,
    ) {
        let fault = fault_of(expectation, launched.outcome);
        let gravest = judgement.findings.first();
        print_row([
            name,
            &judgement.verdict.to_string(),
            &gravest.map_or(String::new(), |it| it.code.to_string()),
            &expectation.to_string(),
            &launched.outcome.to_string(),
            fault.unwrap_or_default(),
        ]);
        if let Some(words) = &launched.last_words {
            say(format!("      It said: {words}"));
        }
        if launched.outcome == Outcome::NotRun {
            self.count(None);
            return;
        }
        self.count(Some(fault.is_none()));
        if fault.is_some() {
            explain(judgement, expectation);
        }
    }

    /// For a launch that was not even judged.
    pub(crate) fn add_unreached(&mut self, name: &str) {
        print_row([name, "", "", "", &Outcome::NotRun.to_string(), NOT_RUN]);
        self.count(None);
    }

    /// `None` is a comparison that was not made.
    pub(crate) fn count(&mut self, agrees: Option<bool>) {
        match agrees {
            Some(true) => self.agreements += 1,
            Some(false) => self.disagreements += 1,
            None => self.not_run += 1,
        }
    }

    pub(crate) fn summary(&self) -> String {
        let agreements = count(self.agreements, "agreement");
        let disagreements = count(self.disagreements, "disagreement");
        format!("{agreements}, {disagreements}, {} not run.", self.not_run)
    }

    pub(crate) fn passes(&self) -> bool {
        self.disagreements == 0 && self.not_run == 0
    }
}

fn fault_of(expectation: &Expectation, outcome: Outcome) -> Option<&'static str> {
    match outcome {
        _ if expectation.is_met_by(outcome) => None,
        Outcome::NotRun => Some(NOT_RUN),
        Outcome::Runs => Some("FALSE ALARM"),
        _ if expectation.is_to_run() => Some("MISSED FAILURE"),
        _ => Some("WRONG ERROR"),
    }
}

fn explain(judgement: &Judgement, expectation: &Expectation) {
    say(format!("      Expected because {}.", expectation.reason));
    for finding in &judgement.findings {
        if finding.severity != Severity::Note {
            say(format!("      {}: {}", finding.certainty, finding.message));
        }
    }
}

fn print_row([name, verdict, finding, expected, result, fault]: [&str; 6]) {
    let row = format!("  {name:31}  {verdict:12}  {finding:14}  {expected:9}  {result:9}  {fault}");
    say(row.trim_end());
}
