//! What programs were seen to do, as one-line facts under headings. A later release may add facts, and lose none.

use serde_json::Value;
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

const INDENT: &str = "  ";

/// The fields whose values a script would compare with fixed words. Of other fields only the type is promised.
const ENUMERATED: [&str; 10] = [
    ".schemaVersion",
    ".verdict",
    ".code",
    ".severity",
    ".effect",
    ".state",
    ".kind",
    ".sources[]",
    ".computeMode",
    ".runtime",
];

#[derive(Default, PartialEq)]
pub(crate) struct Record(BTreeMap<String, BTreeSet<String>>);

impl Record {
    pub(crate) fn add(&mut self, heading: &str, fact: impl Into<String>) {
        self.0
            .entry(heading.to_owned())
            .or_default()
            .insert(fact.into());
    }

    pub(crate) fn add_all(&mut self, heading: &str, facts: impl IntoIterator<Item = String>) {
        for fact in facts {
            self.add(heading, fact);
        }
    }

    pub(crate) fn append(&mut self, other: Self) {
        for (heading, facts) in other.0 {
            self.add_all(&heading, facts);
        }
    }

    pub(crate) fn parse(text: &str) -> Self {
        let mut record = Self::default();
        let mut heading = "";
        for line in text.lines() {
            match line.strip_prefix(INDENT) {
                Some(fact) => record.add(heading, fact),
                None => heading = line,
            }
        }
        record
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The facts that the other record lacks.
    pub(crate) fn without(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for (heading, facts) in &self.0 {
            let others = other.0.get(heading).cloned().unwrap_or_default();
            rest.add_all(heading, facts.difference(&others).cloned());
        }
        rest
    }

    /// The facts under those headings that the other record has too.
    pub(crate) fn under_headings_of(mut self, other: &Self) -> Self {
        self.0.retain(|heading, _| other.0.contains_key(heading));
        self
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, facts) in &self.0 {
            writeln!(f, "{heading}")?;
            for fact in facts {
                writeln!(f, "{INDENT}{fact}")?;
            }
        }
        Ok(())
    }
}

/// Each field with its type, such as `.findings[].message: string`, or with its value if that is enumerated.
pub(crate) fn shape(document: &Value) -> Vec<String> {
    let mut facts = Vec::new();
    for (path, value) in fields(document) {
        let is_enumerated = ENUMERATED.iter().any(|name| path.ends_with(name));
        if is_enumerated && (value.is_string() || value.is_number()) {
            facts.push(format!("{path} = {value}"));
        } else if !value.is_object() {
            facts.push(format!("{path}: {}", type_of(value)));
        }
    }
    facts
}

/// Each string, number and boolean with its value, such as `.spec.replicas = 2`.
pub(crate) fn values(document: &Value) -> Vec<String> {
    let mut facts = Vec::new();
    for (path, value) in fields(document) {
        if !value.is_object() && !value.is_array() {
            facts.push(format!("{path} = {value}"));
        }
    }
    facts
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "fraction",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Every value at any depth, with its path as jq would write it. The items of an array share one path.
fn fields(document: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    let mut waiting = vec![(String::new(), document)];
    while let Some((path, value)) = waiting.pop() {
        for item in value.as_array().into_iter().flatten() {
            waiting.push((format!("{path}[]"), item));
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            waiting.push((format!("{path}.{key}"), field));
        }
        found.push((path, value));
    }
    found
}

/// Asserts that `opened` has all that `stored` has, in the same order. It may have more fields.
#[track_caller]
pub(crate) fn assert_whole(path: &str, stored: &Value, opened: &Value) {
    match (stored, opened) {
        (Value::Object(fields), Value::Object(_)) => {
            for (key, field) in fields {
                assert_whole(&format!("{path}.{key}"), field, &opened[key]);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (at, item) in items.iter().enumerate() {
                assert_whole(&format!("{path}[{at}]"), item, &others[at]);
            }
        }
        _ => assert_eq!(opened, stored, "{path} did not open whole"),
    }
}

#[test]
fn an_added_field_loses_no_fact_and_a_renamed_or_retyped_one_does() {
    use serde_json::json;
    fn record_of(document: Value) -> Record {
        let mut record = Record::default();
        record.add_all("check", shape(&document));
        Record::parse(&record.to_string())
    }
    let before = record_of(json!({ "rows": [{ "code": "PtxJit", "pods": 1 }] }));
    for (row, lost) in [
        (json!({ "code": "PtxJit", "pods": 2, "new": true }), None),
        (
            json!({ "code": "PtxJit", "count": 1 }),
            Some(".pods: integer"),
        ),
        (
            json!({ "code": "PtxJit", "pods": "1" }),
            Some(".pods: integer"),
        ),
        (
            json!({ "code": "Jit", "pods": 1 }),
            Some(".code = \"PtxJit\""),
        ),
    ] {
        let after = record_of(json!({ "rows": [row] }));
        let expected = lost.map(|fact| format!("check\n  .rows[]{fact}\n"));
        assert_eq!(
            before.without(&after).to_string(),
            expected.unwrap_or_default()
        );
    }
}
