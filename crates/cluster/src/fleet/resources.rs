//! Amounts of resources, as a node offers them and a pod asks for them.

use crate::names;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use std::collections::BTreeMap;

/// The scheduler counts processors in thousandths.
const PARTS_OF_ONE: u64 = 1000;

/// Each is a thousand times the one before it, or 1024 times with an `i`.
const PREFIXES: [&str; 6] = ["K", "M", "G", "T", "P", "E"];

/// In thousandths, and sorted by the resource's name. Every node has one, and a map would be ten times the size.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Resources(Vec<(String, u64)>);

impl Resources {
    /// `None` if an amount cannot be read.
    pub(crate) fn of(resources: &BTreeMap<String, Quantity>) -> Option<Self> {
        let mut amounts = Vec::with_capacity(resources.len());
        for (name, quantity) in resources {
            amounts.push((name.clone(), amount_of(&quantity.0)?));
        }
        Some(Self(amounts))
    }

    /// As [`Self::of`] reads them.
    pub(super) fn quantities(&self) -> BTreeMap<String, Quantity> {
        let mut quantities = BTreeMap::new();
        for (name, amount) in self.iter() {
            let text = if amount % PARTS_OF_ONE == 0 {
                (amount / PARTS_OF_ONE).to_string()
            } else {
                format!("{amount}m")
            };
            quantities.insert(name.to_owned(), Quantity(text));
        }
        quantities
    }

    pub(crate) fn one(resource: &str) -> Self {
        Self(vec![(resource.to_owned(), PARTS_OF_ONE)])
    }

    pub(super) fn of_devices(counts: &BTreeMap<String, u64>) -> Self {
        let amounts = counts
            .iter()
            .map(|(name, count)| (name.clone(), count.saturating_mul(PARTS_OF_ONE)));
        Self(amounts.collect())
    }

    /// How many it has of each extended resource.
    pub(super) fn devices(&self) -> impl Iterator<Item = (String, u64)> {
        let extended = self
            .iter()
            .filter(|(name, amount)| names::is_extended_resource(name) && *amount > 0);
        extended.map(|(name, amount)| (name.to_owned(), amount / PARTS_OF_ONE))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub(crate) fn get(&self, resource: &str) -> Option<u64> {
        let at = self
            .0
            .binary_search_by(|(name, _)| name.as_str().cmp(resource));
        Some(self.0[at.ok()?].1)
    }

    /// Those of its devices of which `offered` has fewer.
    pub(super) fn devices_beyond(mut self, offered: &Self) -> Self {
        self.0.retain(|(name, amount)| {
            names::is_extended_resource(name) && Some(*amount) > offered.get(name)
        });
        self.0.shrink_to_fit();
        self
    }

    /// For containers that run together.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        self.combined(other, u64::saturating_add)
    }

    pub(crate) fn times(&self, factor: u64) -> Self {
        let mut all = self.clone();
        for (_, amount) in &mut all.0 {
            *amount = amount.saturating_mul(factor);
        }
        all
    }

    /// For containers that run in turn.
    pub(crate) fn at_least(&self, other: &Self) -> Self {
        self.combined(other, u64::max)
    }

    fn combined(&self, other: &Self, combine: fn(u64, u64) -> u64) -> Self {
        let mut amounts = BTreeMap::from_iter(self.0.iter().cloned());
        for (name, amount) in other.iter() {
            let own = self.get(name).unwrap_or(0);
            amounts.insert(name.to_owned(), combine(own, amount));
        }
        Self(Vec::from_iter(amounts))
    }
}

/// A quantity in thousandths.
pub(crate) fn amount_of(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let amount = digits.parse::<f64>().ok()? * factor_of(&text[digits.len()..])?;
    if amount >= 0.0 {
        Some((amount * PARTS_OF_ONE as f64).round() as u64)
    } else {
        None
    }
}

fn factor_of(suffix: &str) -> Option<f64> {
    let (prefix, base) = match suffix {
        "" => return Some(1.0),
        "m" => return Some(0.001),
        "k" => return Some(1000.0),
        _ => match suffix.strip_suffix('i') {
            Some(prefix) => (prefix, 1024_f64),
            None => (suffix, 1000_f64),
        },
    };
    let at = PREFIXES.iter().position(|it| *it == prefix)?;
    Some(base.powi(at as i32 + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_in_each_of_its_spellings() {
        for (text, expected) in [
            ("8", Some(8_000)),
            ("1k", Some(1_000_000)),
            ("250m", Some(250)),
            ("1.5Gi", Some(1500 << 30)),
            ("2M", Some(2_000_000_000)),
            ("1e2", Some(100_000)),
            ("-1", None),
            ("1GB", None),
            ("NaN", None),
            ("{{ gpus }}", None),
        ] {
            assert_eq!(amount_of(text), expected, "{text}");
        }
    }
}
