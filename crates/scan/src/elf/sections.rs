//! Says which section of an ELF file a fatbin container lies in, and whether `.nv_fatbin` was understood whole.

use super::{Header, span};
use crate::{
    fatbin::{self, Containers},
    window::Kept,
};
use cudafit_facts::Section;
use object::{
    LittleEndian as LE,
    read::elf::{FileHeader, SectionHeader, SectionTable},
};
use std::ops::Range;

/// Linkers pad between containers. This much of a section may be padding, or half of it if that is more.
const FREE_PADDING: u64 = 4096;

#[derive(Default)]
pub(super) struct FatbinSections {
    /// The file was not stripped of its section names.
    has_names: bool,
    main: Option<Range<u64>>,
    relocatable: Option<Range<u64>>,
}

impl FatbinSections {
    pub(super) fn of(header: &Header, kept: Kept) -> Self {
        let Ok(table) = header.sections(LE, kept) else {
            return Self::default();
        };
        let mut names = table
            .iter()
            .filter_map(|section| table.section_name(LE, section).ok());
        Self {
            has_names: names.any(|name| !name.is_empty()),
            main: file_range(&table, ".nv_fatbin"),
            relocatable: file_range(&table, "__nv_relfatbin"),
        }
    }

    pub(super) fn section_at(&self, offset: u64) -> Section {
        // A file stripped of its section names still registers its kernels.
        if !self.has_names || holds(&self.main, offset) {
            Section::Main
        } else if holds(&self.relocatable, offset) {
            Section::Relocatable
        } else {
            Section::Other
        }
    }

    pub(super) fn damage(&self, containers: &Containers) -> Option<&'static str> {
        if containers.over_limit {
            return Some("it has more fatbin containers than the limit");
        }
        if is_understood(self.main.as_ref()?, containers) {
            return None;
        }
        Some(fatbin::BROKEN_HEADERS)
    }
}

fn file_range<'a>(table: &SectionTable<'a, Header, Kept<'a>>, name: &str) -> Option<Range<u64>> {
    let (_, section) = table.section_by_name(LE, name.as_bytes())?;
    section.file_range(LE).map(span)
}

fn holds(section: &Option<Range<u64>>, offset: u64) -> bool {
    section
        .as_ref()
        .is_some_and(|range| range.contains(&offset))
}

/// Whether sound containers fill the section, but for padding.
fn is_understood(section: &Range<u64>, containers: &Containers) -> bool {
    let length = section.end - section.start;
    let covered = containers.coverage(section);
    let padding = length.saturating_sub(covered);
    padding <= FREE_PADDING.max(length / 2)
        && (covered > 0 || length == 0)
        && !containers.broken.iter().any(|at| section.contains(at))
}
