//! A selector as kubectl's `-l` takes it, for places that no API server can be asked about.

use super::requirement::Requirement;
use crate::{
    fleet::{Place, Profile},
    names,
};
use std::str::FromStr;

/// Each as it is written, and as an affinity names it. One that starts like another comes first.
const COMPARISONS: [(&str, &str); 5] = [
    ("!=", "NotIn"),
    ("==", "In"),
    ("=", "In"),
    (">", "Gt"),
    ("<", "Lt"),
];

#[derive(Debug, Clone, PartialEq)]
pub struct LabelSelector(Vec<Requirement>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is none of KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY and !KEY")]
    Syntax(String),
    #[error("the Fleet does not tell which nodes have the label {0}")]
    Withheld(String),
}

impl LabelSelector {
    /// A place has the labels of its profile, even before the operator has written them.
    pub fn matches(&self, place: &Place, profile: Option<&Profile>) -> Result<bool, Error> {
        let mut matches = true;
        for requirement in &self.0 {
            let key = requirement.key.as_deref().unwrap_or_default();
            if place.withholds(key) {
                return Err(Error::Withheld(key.to_owned()));
            }
            matches &= match place.labels.get(key) {
                Some(value) => requirement.accepts(Some(value)),
                None => requirement.accepts(label_of(profile, key).as_deref()),
            };
        }
        Ok(matches)
    }
}

fn label_of(profile: Option<&Profile>, key: &str) -> Option<String> {
    profile?.labels().remove(key)
}

impl FromStr for LabelSelector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut requirements = Vec::new();
        if text.trim().is_empty() {
            return Ok(Self(requirements));
        }
        for part in parts_of(text) {
            let requirement = requirement_in(part.trim());
            requirements.push(requirement.ok_or_else(|| Error::Syntax(part.to_owned()))?);
        }
        Ok(Self(requirements))
    }
}

/// A comma between brackets separates values.
fn parts_of(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    text.split(move |c| {
        is_in_brackets = (is_in_brackets || c == '(') && c != ')';
        c == ',' && !is_in_brackets
    })
}

fn requirement_in(text: &str) -> Option<Requirement> {
    if let Some((head, values)) = text.split_once('(') {
        let (key, word) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let operator = match word {
            "in" => "In",
            "notin" => "NotIn",
            _ => return None,
        };
        return checked(key, operator, values.strip_suffix(')')?.split(','));
    }
    for (written, operator) in COMPARISONS {
        if let Some((key, value)) = text.split_once(written) {
            return checked(key, operator, [value]);
        }
    }
    match text.strip_prefix('!') {
        Some(key) => checked(key, "DoesNotExist", []),
        None => checked(text, "Exists", []),
    }
}

fn checked<'a>(
    key: &str,
    operator: &str,
    values: impl IntoIterator<Item = &'a str>,
) -> Option<Requirement> {
    let key = key.trim();
    let values = Vec::from_iter(values.into_iter().map(|value| value.trim().to_owned()));
    let is_valid =
        names::is_label(key, "") && values.iter().all(|value| names::is_label(key, value));
    is_valid.then(|| Requirement {
        key: Some(key.to_owned()),
        operator: operator.to_owned(),
        values,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn it_selects_as_kubectl_does_and_also_by_the_labels_of_a_profile() {
        let nodes = [
            node("a", "T4")
                .labelled("pool", "old")
                .labelled("size", "8"),
            node("b", "H100").labelled("pool", "new"),
        ];
        let fleet = Cluster::of(nodes).with_pools([pool("p", "H100")]).fleet();
        for (text, expected) in [
            ("", Some("b p a")),
            ("pool=old", Some("a")),
            (" pool == new ", Some("b")),
            ("pool!=old", Some("b p")),
            ("pool in (old, new),size", Some("a")),
            ("pool notin (old),!size", Some("b p")),
            ("size>7", Some("a")),
            ("size<8", Some("")),
            ("cudafit.dev/compute-capability=9.0", Some("b p")),
            ("pool=old,", None),
            ("pool in old", None),
            ("pool in (old", None),
            ("pool=two words", None),
            ("=old", None),
        ] {
            let selected = text.parse().ok().map(|selector: LabelSelector| {
                let mut names = Vec::new();
                for (place, facts) in fleet.places() {
                    if selector
                        .matches(&place, Some(&facts.unwrap().profile))
                        .unwrap()
                    {
                        names.push(place.name.clone());
                    }
                }
                names.join(" ")
            });
            assert_eq!(selected.as_deref(), expected, "{text}");
        }
    }
}
