//! Asks whether a name starts with any of many prefixes.

/// Sorted, and none starts with another. So only the last one that sorts before a name can be its prefix.
#[derive(Debug)]
pub(crate) struct Prefixes<'a>(Vec<&'a str>);

impl<'a> Prefixes<'a> {
    pub(crate) fn new(prefixes: &'a [String]) -> Self {
        let mut sorted = Vec::from_iter(prefixes.iter().map(String::as_str));
        sorted.sort_unstable();
        sorted.dedup_by(|later, earlier| later.starts_with(*earlier));
        Self(sorted)
    }

    pub(crate) fn cover(&self, name: &str) -> bool {
        let before = &self.0[..self.0.partition_point(|prefix| *prefix <= name)];
        before.last().is_some_and(|last| name.starts_with(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_prefix_does_not_hide_a_shorter_one() {
        let given = ["LD_A", "X", "LD_", "LD_B"].map(str::to_owned);
        let prefixes = Prefixes::new(&given);
        for (name, expected) in [
            ("LD_PRELOAD", true),
            ("X", true),
            ("LD", false),
            ("M", false),
        ] {
            assert_eq!(prefixes.cover(name), expected, "{name}");
        }
        assert!(Prefixes::new(&[String::new()]).cover("ANY"));
    }
}
