//! `-o sarif`: SARIF 2.1.0, with what the code scanning of GitHub and GitLab asks of it.

use super::{Entry, Origin};
use cudafit_compat::{Code, Verdict};
use cudafit_text as text;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// GitLab drops a result whose message has more than 2,048 characters, and escaping may double them.
const MAX_MESSAGE_BYTES: usize = 1024;

/// All but what may stand in a relative path as it is.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// A finding's code, or one of two that stand for an entry as a whole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Finding(Code),
    DoesNotFit,
    NotJudged,
}

impl Rule {
    fn id(self) -> String {
        match self {
            Self::Finding(code) => code.to_string(),
            Self::DoesNotFit => "DoesNotFit".to_owned(),
            Self::NotJudged => "NotJudged".to_owned(),
        }
    }

    fn descriptor(self) -> Value {
        let meaning = match self {
            Self::Finding(code) => code.meaning(),
            Self::DoesNotFit => "A pod has no node that can run it",
            Self::NotJudged => "Something that asks for a GPU could not be judged",
        };
        json!({
            "id": self.id(),
            "shortDescription": { "text": meaning },
            "fullDescription": { "text": meaning },
            "help": { "text": "Each result ends with what to do. cudafit's page on findings explains every code." },
        })
    }
}

pub(super) fn log(entries: &[Entry]) -> Value {
    let mut rules = BTreeMap::new();
    let mut results = Vec::new();
    for entry in entries {
        for (rule, level, sentences) in results_of(entry) {
            rules.entry(rule).or_insert_with(|| rule.descriptor());
            results.push(json!({
                "ruleId": rule.id(),
                "level": level,
                "message": { "text": message(&format!("{}: {sentences}", entry.subject)) },
                "locations": [location(&entry.origin)],
            }));
        }
    }
    let driver = json!({
        "name": "cudafit",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": Vec::from_iter(rules.into_values()),
    });
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": driver }, "results": results }],
    })
}

/// Only what fails the run is an error. A node that a pod can stay off is worth a warning.
fn results_of(entry: &Entry) -> Vec<(Rule, &'static str, &str)> {
    let gravest = entry.causes.iter().map(|cause| cause.severity).max();
    let mut results = Vec::new();
    for cause in &entry.causes {
        let is_error = entry.fails && Some(cause.severity) == gravest;
        let level = if is_error { "error" } else { "warning" };
        results.push((Rule::Finding(cause.code), level, cause.sentences.as_str()));
    }
    if entry.fails && entry.causes.is_empty() {
        results.push((Rule::DoesNotFit, "error", &entry.summary));
    } else if entry.verdict == Verdict::Unknown {
        results.push((Rule::NotJudged, "warning", &entry.summary));
    }
    results
}

/// Even in plain text, SARIF reads brackets as a link and braces as a placeholder.
fn message(raw: &str) -> String {
    let mut escaped = String::new();
    for c in text::tidy(raw, MAX_MESSAGE_BYTES).chars() {
        match c {
            '\\' | '[' | ']' => escaped.extend(['\\', c]),
            '{' | '}' => escaped.extend([c, c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Both services drop a result that has no file, so a name stands in for one.
fn location(origin: &Origin) -> Value {
    let (path, line) = match origin {
        Origin::Manifest(location) => (location.file.trim_start_matches("./"), location.line),
        Origin::Named(name) => (name.as_str(), 1),
    };
    let encoded = utf8_percent_encode(path, ESCAPED_IN_PATH).to_string();
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    json!({
        "physicalLocation": {
            "artifactLocation": { "uri": format!("{scheme}{encoded}") },
            "region": { "startLine": line },
        },
    })
}
