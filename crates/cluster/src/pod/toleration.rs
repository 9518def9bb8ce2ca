//! Which taints a toleration covers, by the scheduler's rules.

use crate::fleet::{clouds, withheld::MASK};
use k8s_openapi::api::core::v1::{self as core, Taint};

/// The default one covers every taint.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Toleration {
    /// Empty for any.
    key: String,
    /// Empty for any.
    effect: String,
    values: Values,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
enum Values {
    #[default]
    Any,
    Equal(String),
    Below(String),
    Above(String),
}

impl Toleration {
    pub(crate) fn of(toleration: &core::Toleration) -> Self {
        let value = toleration.value.clone().unwrap_or_default();
        let values = match toleration.operator.as_deref() {
            None | Some("" | "Equal") => Values::Equal(value),
            Some("Lt") => Values::Below(value),
            Some("Gt") => Values::Above(value),
            // `Exists`. An operator newer than this code rules nothing out.
            Some(_) => Values::Any,
        };
        Self {
            key: toleration.key.clone().unwrap_or_default(),
            effect: toleration.effect.clone().unwrap_or_default(),
            values,
        }
    }

    /// As the admission plugin ExtendedResourceToleration adds it.
    pub(super) fn of_resource(resource: &str) -> Self {
        Self {
            key: resource.to_owned(),
            effect: "NoSchedule".to_owned(),
            values: Values::Any,
        }
    }

    /// What the `Fleet` has masked may be just what it names.
    pub(crate) fn covers(&self, taint: &Taint) -> bool {
        let value = taint.value.as_deref().unwrap_or_default();
        let covers_value = match &self.values {
            Values::Any => true,
            Values::Equal(own) => own == value,
            Values::Below(bound) => is_less(value, bound),
            Values::Above(bound) => is_less(bound, value),
        };
        let may_be_masked_key = taint.key == MASK && !clouds::is_automatic(&self.key);
        (covers_value || value == MASK)
            && (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key || may_be_masked_key)
    }
}

fn is_less(left: &str, right: &str) -> bool {
    matches!((left.parse::<i64>(), right.parse::<i64>()), (Ok(left), Ok(right)) if left < right)
}
