//! Device code as fatbin headers describe it.

use super::is_default;
use crate::{Capability, ParseError, PtxVersion, serde_as_text, version::number};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
    None,
    /// `a`: this architecture alone.
    Exact,
    /// `f`: this architecture's family.
    Family,
}

/// What code was compiled for: the `90a` of `sm_90a`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub sm: u16,
    pub suffix: Suffix,
}

impl Target {
    pub fn capability(self) -> Capability {
        Capability::from_sm(self.sm)
    }
}

impl Suffix {
    pub fn letter(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Exact => "a",
            Self::Family => "f",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.sm, self.suffix.letter())
    }
}

impl FromStr for Target {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        for suffix in [Suffix::Exact, Suffix::Family, Suffix::None] {
            if let Some(sm) = text.strip_suffix(suffix.letter()).and_then(number) {
                return Ok(Self { sm, suffix });
            }
        }
        Err(ParseError::new(text, "a target such as 90a"))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum EntryKind {
    Cubin,
    Ptx(PtxVersion),
    /// Never loaded unless the program links it itself.
    Lto,
    Unknown(u16),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Compression {
    None,
    Lz4,
    Zstd,
}

/// One entry of a fatbin container, written as `sm_90a`, `compute_80@8.4+zstd` or `sm_100+zstd+grouped`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    pub kind: EntryKind,
    pub target: Target,
    pub compression: Compression,
    /// It is a member of a concatenated group.
    pub grouped: bool,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.target;
        match self.kind {
            EntryKind::Cubin => write!(f, "sm_{target}"),
            EntryKind::Ptx(version) => write!(f, "compute_{target}@{version}"),
            EntryKind::Lto => write!(f, "lto_{target}"),
            EntryKind::Unknown(kind) => write!(f, "unknown_{target}@{kind}"),
        }?;
        match self.compression {
            Compression::None => {}
            Compression::Lz4 => f.write_str("+lz4")?,
            Compression::Zstd => f.write_str("+zstd")?,
        }
        f.write_str(if self.grouped { "+grouped" } else { "" })
    }
}

impl FromStr for Entry {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse_entry(text)
            .ok_or_else(|| ParseError::new(text, "a fatbin entry such as sm_90a or compute_80@8.4"))
    }
}

fn parse_entry(text: &str) -> Option<Entry> {
    let mut flags = text.split('+');
    let (kind, rest) = flags.next()?.split_once('_')?;
    let (target, detail) = rest.split_once('@').unwrap_or((rest, ""));
    let kind = match kind {
        "sm" => EntryKind::Cubin,
        "compute" => EntryKind::Ptx(detail.parse().ok()?),
        "lto" => EntryKind::Lto,
        "unknown" => EntryKind::Unknown(number(detail)?),
        _ => return None,
    };
    let mut entry = Entry {
        kind,
        target: target.parse().ok()?,
        compression: Compression::None,
        grouped: false,
    };
    for flag in flags {
        match flag {
            "lz4" => entry.compression = Compression::Lz4,
            "zstd" => entry.compression = Compression::Zstd,
            "grouped" => entry.grouped = true,
            _ => return None,
        }
    }
    Some(entry)
}

serde_as_text!(Entry);

/// Where in a file a container lies.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    /// `.nv_fatbin`, which the runtime registers when the file loads.
    #[default]
    Main,
    /// `__nv_relfatbin`, from which the driver can link anew.
    Relocatable,
    /// Anywhere else. The library's own code picks among these.
    Other,
}

/// All the containers of a file that hold the same entries.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelSet {
    pub entries: BTreeSet<Entry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub section: Section,
    /// Its cubins are too small to hold a kernel. nvcc adds such a container when it links.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty: bool,
    pub containers: u64,
    /// Their size as stored.
    pub bytes: u64,
}

impl KernelSet {
    /// Adds `self` to the set with the same entries and place, or as a new one.
    pub fn add_to(self, sets: &mut Vec<Self>) {
        let place = sets.binary_search_by(|set| {
            (set.section, set.empty, &set.entries).cmp(&(self.section, self.empty, &self.entries))
        });
        match place {
            Ok(at) => {
                sets[at].containers = sets[at].containers.saturating_add(self.containers);
                sets[at].bytes = sets[at].bytes.saturating_add(self.bytes);
            }
            Err(at) => sets.insert(at, self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_read_back_as_written() {
        for text in [
            "sm_75",
            "sm_90a+lz4",
            "compute_100f@8.8+zstd+grouped",
            "lto_80",
            "unknown_120@64",
        ] {
            assert_eq!(text.parse::<Entry>().unwrap().to_string(), text);
        }
        for text in ["", "sm_", "sm_90b", "compute_80", "sm_80+gzip"] {
            assert!(text.parse::<Entry>().is_err(), "{text}");
        }
    }
}
