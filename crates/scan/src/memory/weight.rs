//! Estimates the memory that facts take. A *weight* is such an estimate, in bytes.

use serde::Serialize;
use serde_json::ser::Formatter;
use std::{collections::BTreeSet, io};

/// What the allocator takes for a block of this size. glibc's adds a word, and rounds up.
pub(crate) fn of_block(bytes: usize) -> usize {
    const SMALLEST: usize = 32;
    match bytes {
        0 => 0,
        _ => (bytes + size_of::<usize>())
            .next_multiple_of(16)
            .max(SMALLEST),
    }
}

/// As a member of a list.
pub(crate) fn of_text(text: &str) -> usize {
    size_of::<String>() + of_block(text.len())
}

pub(crate) fn of_texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| of_text(text)).sum()
}

/// A set has room for eleven members from the start, and its nodes may be half empty.
pub(crate) fn of_set(texts: &BTreeSet<String>) -> usize {
    const FIRST_NODE_MEMBERS: usize = 11;
    if texts.is_empty() {
        return 0;
    }
    of_texts(texts) + size_of::<String>() * texts.len().max(FIRST_NODE_MEMBERS)
}

/// The size of a value's JSON, which is measured without being kept.
#[derive(Default)]
pub(crate) struct Json {
    pub(crate) bytes: usize,
    /// The members of all its arrays and objects.
    pub(crate) members: usize,
}

impl Json {
    /// A short string in a list or set, which most members are.
    const MEMBER_BYTES: usize = 64;

    pub(crate) fn of(value: &impl Serialize) -> Self {
        let mut json = Self::default();
        let bytes = CountBytes(&mut json.bytes);
        let members = CountMembers(&mut json.members);
        // Neither counter fails, and nor does any of our types.
        let _ = value.serialize(&mut serde_json::Serializer::with_formatter(bytes, members));
        json
    }

    pub(crate) fn weight(&self) -> usize {
        self.bytes + Self::MEMBER_BYTES * self.members
    }
}

struct CountBytes<'a>(&'a mut usize);

impl io::Write for CountBytes<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct CountMembers<'a>(&'a mut usize);

impl Formatter for CountMembers<'_> {
    fn end_array_value<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        *self.0 += 1;
        Ok(())
    }

    fn end_object_value<W: ?Sized + io::Write>(&mut self, _: &mut W) -> io::Result<()> {
        *self.0 += 1;
        Ok(())
    }
}
