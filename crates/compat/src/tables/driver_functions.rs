//! The functions that newer drivers export, and older ones do not.
//!
//! Source: real copies of libcuda, read by `hack/driver-functions.sh`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::{collections::HashMap, sync::LazyLock};

#[derive(Debug)]
pub struct DriverFunction {
    pub name: &'static str,
    /// The last branch that was seen without it. Nothing is known of those between the two.
    pub(crate) absent_up_to: u16,
    /// The first that was seen with it.
    pub(crate) present_from: u16,
}

/// The oldest come first.
static TABLE: LazyLock<Vec<DriverFunction>> = LazyLock::new(|| {
    let lines = include_str!("driver_functions.txt").lines();
    let rows = lines.filter(|line| !line.starts_with('#')).map(parse_row);
    rows.collect::<Option<_>>().expect("the table is generated")
});

static PLACES: LazyLock<HashMap<&str, usize>> =
    LazyLock::new(|| TABLE.iter().map(|it| it.name).zip(0..).collect());

fn parse_row(line: &'static str) -> Option<DriverFunction> {
    let mut fields = line.split(' ');
    Some(DriverFunction {
        name: fields.next()?,
        absent_up_to: fields.next()?.parse().ok()?,
        present_from: fields.next()?.parse().ok()?,
    })
}

pub fn all() -> &'static [DriverFunction] {
    &TABLE
}

/// The newest branch in the table of the first probe that measured. This stays when the table grows.
const ALWAYS_MEASURED_UP_TO: u16 = 595;

const WORD_BITS: usize = u64::BITS as usize;

/// Room for twice today's table.
const WORDS: usize = 6;

/// Some of the table's functions. It is stored as their names, since rows move when the table grows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FunctionSet([u64; WORDS]);

impl FunctionSet {
    pub(crate) const EMPTY: Self = Self([0; WORDS]);

    /// Names that the table lacks are left out.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let places = names
            .into_iter()
            .filter_map(|it| PLACES.get(it.as_ref()).copied());
        Self::at(places)
    }

    /// Those that the table shows a branch to lack.
    pub fn absent_from(branch: u16) -> Self {
        Self::at(TABLE.partition_point(|it| it.absent_up_to < branch)..TABLE.len())
    }

    fn at(places: impl Iterator<Item = usize>) -> Self {
        let mut set = Self::EMPTY;
        for place in places {
            set.0[place / WORD_BITS] |= 1 << (place % WORD_BITS);
        }
        set
    }

    /// The oldest come first.
    pub(crate) fn iter(self) -> impl Iterator<Item = &'static DriverFunction> {
        let has = move |place: &usize| self.0[place / WORD_BITS] >> (place % WORD_BITS) & 1 == 1;
        (0..TABLE.len()).filter(has).map(|place| &TABLE[place])
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub fn shared_with(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    /// For what a node of this branch was measured to lack. Whoever measured may have had a shorter table, so the rows
    /// after the last that they list are taken from ours.
    pub fn completed_for(self, branch: u16) -> Self {
        let newest = self.iter().map(|it| it.present_from).max();
        let last_listed = newest.unwrap_or(ALWAYS_MEASURED_UP_TO);
        let later = Self::absent_from(branch.max(last_listed));
        Self(std::array::from_fn(|word| self.0[word] | later.0[word]))
    }

    /// Whether the table allows for a driver of this branch that lacks just these.
    pub fn may_be_absent_from(self, branch: u16) -> bool {
        let known = Self::absent_from(branch);
        known.shared_with(self.completed_for(branch)) == known
            && self.iter().all(|it| branch < it.present_from)
    }
}

impl Serialize for FunctionSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|it| it.name))
    }
}

impl<'de> Deserialize<'de> for FunctionSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<String>::deserialize(deserializer).map(Self::named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_order_and_fits_a_set() {
        assert!(TABLE.is_sorted_by_key(|it| it.absent_up_to));
        assert!(TABLE.len() <= WORDS * WORD_BITS);
    }

    #[test]
    fn a_branch_between_two_known_ones_is_not_held_to_lack_what_the_later_brought() {
        let green = FunctionSet::named(["cuGreenCtxDestroy", "cuNoSuchThing"]);
        assert_eq!(green.iter().count(), 1);
        for (branch, lacks) in [
            (470, true),
            (525, true),
            (535, true),
            (545, false),
            (575, false),
        ] {
            let shared = green.shared_with(FunctionSet::absent_from(branch));
            assert_eq!(!shared.is_empty(), lacks, "{branch}");
        }
    }

    #[test]
    fn a_measurement_by_a_shorter_table_contradicts_nothing() {
        let listed = FunctionSet::absent_from(535);
        let known_then = listed.iter().filter(|it| it.present_from < 595);
        let measured = FunctionSet::named(known_then.map(|it| it.name));
        assert_ne!(measured, listed);
        assert_eq!(measured.completed_for(535), listed);
        assert!(measured.may_be_absent_from(535));
    }

    #[test]
    fn a_measurement_that_nothing_is_missing_is_believed() {
        let completed = FunctionSet::EMPTY.completed_for(535);
        assert_eq!(completed, FunctionSet::absent_from(ALWAYS_MEASURED_UP_TO));
    }

    #[test]
    fn a_measurement_contradicts_the_table_only_on_what_that_knows() {
        for (like, branch, is_allowed) in [
            (535, 535, true),
            (535, 550, true),
            (575, 550, true),
            (575, 535, false),
            (ALWAYS_MEASURED_UP_TO, 535, false),
            (535, 575, false),
        ] {
            let measured = FunctionSet::absent_from(like);
            assert_eq!(measured.may_be_absent_from(branch), is_allowed);
        }
    }
}
