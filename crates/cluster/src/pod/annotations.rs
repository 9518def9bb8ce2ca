//! What a pod's own annotations say.

use crate::{names, policy};
use cudafit_compat::Code;
use kube::api::ObjectMeta;
use std::{collections::BTreeSet, time::Duration};

/// More would not be shown.
const MAX_MISTAKES: usize = 8;

#[derive(Default)]
pub(super) struct Annotations<'a> {
    pub(super) skips: bool,
    pub(super) uses: Vec<&'a str>,
    pub(super) ignore: BTreeSet<Code>,
    pub(super) deadline: Option<Duration>,
    pub(super) mistakes: Vec<String>,
}

impl<'a> Annotations<'a> {
    pub(super) fn of(metadata: &'a ObjectMeta) -> Self {
        let mut annotations = Self {
            uses: items(annotation(metadata, names::USES)).collect(),
            ..Self::default()
        };
        annotations.read_skip(annotation(metadata, names::SKIP));
        annotations.read_deadline(annotation(metadata, names::DEADLINE));
        for item in items(annotation(metadata, names::IGNORE)) {
            annotations.read_ignored(item);
        }
        annotations
    }

    fn read_skip(&mut self, value: &str) {
        match value.to_ascii_lowercase().as_str() {
            "true" => self.skips = true,
            "" | "false" => {}
            _ => {
                let mistake = format!("{} must be \"true\" or \"false\"", names::SKIP);
                self.mistakes.push(mistake);
            }
        }
    }

    fn read_deadline(&mut self, value: &str) {
        self.deadline = policy::parse_deadline(value);
        if self.deadline.is_none() && !value.is_empty() {
            let mistake = format!("{} must be a time such as 30s or 5m", names::DEADLINE);
            self.mistakes.push(mistake);
        }
    }

    fn read_ignored(&mut self, item: &str) {
        match item.parse() {
            Ok(code) => {
                self.ignore.insert(code);
            }
            Err(error) if self.mistakes.len() < MAX_MISTAKES => {
                self.mistakes.push(format!("{}: {error}", names::IGNORE));
            }
            Err(_) => {}
        }
    }
}

fn annotation<'a>(metadata: &'a ObjectMeta, name: &str) -> &'a str {
    let value = metadata.annotations.as_ref().and_then(|all| all.get(name));
    value.map_or("", |value| value.trim())
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ', '\n'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
}
