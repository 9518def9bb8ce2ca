//! Version numbers, each with its own type so that they cannot be mixed up.

use std::{cmp::Ordering, fmt, str::FromStr};

/// Text that is not the kind of value that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

impl ParseError {
    #[doc(hidden)]
    pub fn new(text: &str, expected: &'static str) -> Self {
        Self {
            text: text.chars().take(80).collect(),
            expected,
        }
    }
}

/// Stores a type as the text that `Display` writes and `FromStr` reads.
#[doc(hidden)]
#[macro_export]
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Digits only: `str::parse` would also take a sign.
pub fn number<T: FromStr>(text: &str) -> Option<T> {
    if !text.bytes().all(|b| b.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

macro_rules! major_minor {
    ($(#[$doc:meta])* $name:ident, $expected:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            pub major: u16,
            pub minor: u16,
        }

        impl $name {
            pub const fn new(major: u16, minor: u16) -> Self {
                Self { major, minor }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}.{}", self.major, self.minor)
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                text.split_once('.')
                    .and_then(|(major, minor)| Some(Self::new(number(major)?, number(minor)?)))
                    .ok_or_else(|| ParseError::new(text, $expected))
            }
        }

        serde_as_text!($name);
    };
}

major_minor!(
    /// A GPU's compute capability.
    Capability,
    "a compute capability such as 8.6"
);
major_minor!(
    /// A version of the CUDA toolkit, runtime or driver API.
    CudaVersion,
    "a CUDA version such as 12.4"
);
major_minor!(
    /// A version of the PTX instruction set.
    PtxVersion,
    "a PTX version such as 8.4"
);

impl Capability {
    /// From the number in `sm_86`.
    #[doc(hidden)]
    pub const fn from_sm(sm: u16) -> Self {
        Self::new(sm / 10, sm % 10)
    }

    #[doc(hidden)]
    pub const fn sm(self) -> u32 {
        self.major as u32 * 10 + self.minor as u32
    }
}

impl CudaVersion {
    /// From the form that CUDA's own interfaces use: 12040 is 12.4.
    pub fn from_packed(packed: u32) -> Option<Self> {
        let major = u16::try_from(packed / 1000)
            .ok()
            .filter(|major| *major > 0)?;
        Some(Self::new(major, (packed % 1000 / 10) as u16))
    }
}

/// A smaller number is a CUDA version given by mistake.
const LOWEST_BRANCH: u16 = 100;

/// JetPack 6 has this branch to itself, and writes `540.4.0` where others would write `540.04.00`.
const UNPADDED_BRANCH: u16 = 540;

/// A driver release such as `535.104.05`, or a whole branch such as `535`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DriverVersion {
    branch: u16,
    minor: Option<u16>,
    patch: Option<u16>,
}

impl DriverVersion {
    /// Of a node that shows only its GPU. It is newer than any real one, so nothing is too new for it.
    #[doc(hidden)]
    pub const fn unknown() -> Self {
        Self::new(u16::MAX, None, None)
    }

    #[doc(hidden)]
    pub fn is_unknown(&self) -> bool {
        *self == Self::unknown()
    }

    #[doc(hidden)]
    pub const fn new(branch: u16, minor: Option<u16>, patch: Option<u16>) -> Self {
        Self {
            branch,
            minor,
            patch,
        }
    }

    pub const fn branch(self) -> u16 {
        self.branch
    }

    /// The components that were given.
    #[doc(hidden)]
    pub fn components(self) -> impl Iterator<Item = u16> {
        [Some(self.branch), self.minor, self.patch]
            .into_iter()
            .flatten()
    }

    /// Compares the components that both versions give, so `535` equals `535.104.05`.
    #[doc(hidden)]
    pub fn compare(self, other: Self) -> Ordering {
        let mut pairs = self.components().zip(other.components());
        pairs
            .find(|(a, b)| a != b)
            .map_or(Ordering::Equal, |(a, b)| a.cmp(&b))
    }

    /// With two digits or more after each dot. Labels and stored objects have this form, so it must not change.
    #[doc(hidden)]
    pub fn padded(self) -> String {
        self.text(2)
    }

    fn text(self, least_digits: usize) -> String {
        if self.is_unknown() {
            return "unknown".to_owned();
        }
        let parts = self
            .components()
            .map(|part| format!("{part:0least_digits$}"));
        parts.collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for DriverVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.branch == UNPADDED_BRANCH {
            f.write_str(&self.text(1))
        } else {
            f.write_str(&self.padded())
        }
    }
}

impl FromStr for DriverVersion {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bare = text.trim().trim_start_matches(['r', 'R', 'v']);
        let parts: Option<Vec<u16>> = bare.split('.').map(number).collect();
        match parts.as_deref() {
            Some([branch, rest @ ..]) if *branch >= LOWEST_BRANCH && rest.len() <= 2 => Ok(
                Self::new(*branch, rest.first().copied(), rest.get(1).copied()),
            ),
            _ => Err(ParseError::new(
                text,
                "a driver version such as 535 or 535.104.05",
            )),
        }
    }
}

impl serde::Serialize for DriverVersion {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.padded())
    }
}

impl<'de> serde::Deserialize<'de> for DriverVersion {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn driver_versions_print_as_nvidia_writes_them() {
        for (given, printed) in [
            ("535.104.5", "535.104.05"),
            ("R550", "550"),
            (" 570.26", "570.26"),
            ("540.4.0", "540.4.0"),
            ("580.00", "580.00"),
        ] {
            assert_eq!(given.parse::<DriverVersion>().unwrap().to_string(), printed);
        }
    }

    /// Profile labels hash that form.
    #[test]
    fn a_jetsons_driver_is_stored_as_the_first_release_stored_it() {
        let version: DriverVersion = "540.4.0".parse().unwrap();
        let stored = serde_json::to_value(version).unwrap();
        assert_eq!(stored, "540.04.00");
        assert_eq!(
            serde_json::from_value::<DriverVersion>(stored).unwrap(),
            version
        );
    }

    #[test]
    fn other_numbers_are_not_driver_versions() {
        for text in [
            "",
            "12.4",
            "535.",
            "535.+1",
            "535.1.2.3",
            "latest",
            "99999999",
        ] {
            assert!(text.parse::<DriverVersion>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_branch_is_not_older_than_any_of_its_releases() {
        let version = |text: &str| text.parse::<DriverVersion>().unwrap();
        assert!(version("525").compare(version("525.60.13")).is_eq());
        assert!(version("525.60.11").compare(version("525.60.13")).is_lt());
        assert!(version("525.105.17").compare(version("525.60.13")).is_gt());
    }
}
