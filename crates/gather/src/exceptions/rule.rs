//! One `ImageException`, checked and parsed.

use super::{pattern::ImagePattern, published::fingerprint};
use cudafit_cluster::{
    crd::{ExceptionState, ImageException, ImageExceptionSpec, ImageExceptionStatus},
    decode::Decoded,
    placement::Exception,
};
use cudafit_compat::{Capability, tables::gpus::ARCHITECTURES};
use k8s_openapi::jiff::{Timestamp, civil::Date, tz::TimeZone};
use kube::ResourceExt;
use std::{collections::BTreeSet, sync::Arc};

/// A mistake may quote the object.
const MAX_MESSAGE_BYTES: usize = 300;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Rule {
    pub(super) image: ImagePattern,
    /// Their fingerprints. It is empty for all.
    pub(super) namespaces: BTreeSet<String>,
    pub(super) expires: Option<Timestamp>,
    pub(super) exception: Arc<Exception>,
}

/// What is kept of each object.
#[derive(Debug, PartialEq)]
pub struct ExceptionRecord {
    pub name: String,
    generation: i64,
    /// One with a mistake has no effect at all. Without the mistaken part it could be wider than was meant.
    rule: Result<Arc<Rule>, String>,
    status: Option<ImageExceptionStatus>,
}

impl ExceptionRecord {
    pub fn of(object: &Decoded<ImageException>) -> Self {
        let name = object.name_any();
        let rule = match &object.0 {
            Ok(object) => Rule::parse(&name, &object.spec).map(Arc::new),
            Err(unreadable) => Err(format!("It cannot be read: {}", unreadable.problem)),
        };
        let readable = object.ok();
        Self {
            name,
            generation: readable.and_then(|it| it.metadata.generation).unwrap_or(0),
            rule,
            status: readable.and_then(|it| it.status.clone()),
        }
    }

    pub(super) fn active_rule(&self, now: Timestamp) -> Option<&Arc<Rule>> {
        self.rule.as_ref().ok().filter(|it| !it.has_expired(now))
    }

    pub fn status_at(&self, now: Timestamp) -> ImageExceptionStatus {
        let (state, message) = match &self.rule {
            Err(mistake) => (
                ExceptionState::Invalid,
                cudafit_text::tidy(mistake, MAX_MESSAGE_BYTES),
            ),
            Ok(rule) if rule.has_expired(now) => {
                let message = "It has expired, and can be deleted";
                (ExceptionState::Expired, message.to_owned())
            }
            Ok(rule) => {
                let message = format!("It {}", rule.exception.effect());
                (ExceptionState::Active, message)
            }
        };
        ImageExceptionStatus {
            state,
            message,
            observed_generation: self.generation,
        }
    }

    /// The status that the object is to get, unless it has that.
    pub fn new_status(&self, now: Timestamp) -> Option<ImageExceptionStatus> {
        Some(self.status_at(now)).filter(|it| self.status.as_ref() != Some(it))
    }
}

impl Rule {
    /// An error starts with the field.
    fn parse(name: &str, spec: &ImageExceptionSpec) -> Result<Self, String> {
        if spec.schema_version != ImageExceptionSpec::SCHEMA_VERSION {
            return Err("spec.schemaVersion: this release reads version 1".to_owned());
        }
        if let Some(field) = spec.unknown.keys().next() {
            return Err(format!("spec.{field}: there is no such field"));
        }
        let ignore = spec.ignore.iter().map(|code| code.parse());
        let avoid = spec.avoid.iter().map(|text| capability(text));
        let exception = Exception {
            name: name.to_owned(),
            reason: spec.reason.trim().to_owned(),
            ignore: in_field("ignore", ignore.collect())?,
            uses: spec.uses.clone(),
            avoid: in_field("avoid", avoid.collect())?,
        };
        Ok(Self {
            image: in_field("image", ImagePattern::parse(&spec.image))?,
            namespaces: spec.namespaces.iter().map(|it| fingerprint(it)).collect(),
            expires: in_field("expires", spec.expires.as_deref().map(time).transpose())?,
            exception: Arc::new(exception),
        })
    }

    pub(super) fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|end| end <= now)
    }

    /// With no namespace, only a rule for all of them holds.
    pub(super) fn holds_in(&self, namespace: Option<&str>) -> bool {
        self.namespaces.is_empty()
            || namespace.is_some_and(|it| self.namespaces.contains(&fingerprint(it)))
    }
}

fn in_field<T>(field: &str, parsed: Result<T, impl std::fmt::Display>) -> Result<T, String> {
    parsed.map_err(|problem| format!("spec.{field}: {problem}"))
}

/// One that is newer than all that we know may well be right.
fn capability(text: &str) -> Result<Capability, String> {
    let capability: Capability = text.parse().map_err(|error| format!("{error}"))?;
    let mut known = ARCHITECTURES.iter().map(|it| it.capability);
    if known.clone().all(|it| it < capability) || known.any(|it| it == capability) {
        Ok(capability)
    } else {
        Err(format!("no GPU has the compute capability {capability}"))
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let parsed = if text.contains(':') {
        text.parse().ok()
    } else {
        start_of_day(text)
    };
    parsed.ok_or("it is no date, or time with a zone, such as 2027-03-01T12:00:00Z. For no end, leave it out")
}

fn start_of_day(text: &str) -> Option<Timestamp> {
    let date: Date = text.parse().ok()?;
    Some(date.to_zoned(TimeZone::UTC).ok()?.timestamp())
}
