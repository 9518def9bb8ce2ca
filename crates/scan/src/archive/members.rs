//! Collects the facts of one archive's members.

use super::Allowance;
use crate::{
    elf,
    file::{self, BinaryFacts},
    limits,
    memory::{Lender, weight},
    window::{Scratch, Window},
};
use std::io::{self, Read};

/// Opening a member takes about as long as unpacking this much.
const MEMBER_COST: u64 = 4 << 10;

pub(super) struct Members<'a> {
    pub(super) allowance: &'a Allowance,
    lender: Lender,
    /// One for each depth, while it is not in use.
    spare: Vec<Scratch>,
    pub(super) found: Vec<(String, BinaryFacts)>,
    weight: usize,
    /// The first reason why there may be more.
    pub(super) unopened: Option<String>,
}

pub(super) fn weight_of((name, facts): &(String, BinaryFacts)) -> usize {
    weight::of_text(name) + facts.weight()
}

impl<'a> Members<'a> {
    pub(super) fn new(allowance: &'a Allowance, lender: Lender) -> Self {
        Self {
            allowance,
            lender,
            spare: Vec::new(),
            found: Vec::new(),
            weight: 0,
            unopened: None,
        }
    }

    pub(super) fn note_unopened(&mut self, reason: impl ToString) {
        self.unopened.get_or_insert_with(|| reason.to_string());
    }

    /// Our own errors are of the kind `Other`, and name a limit.
    pub(super) fn note_error(&mut self, error: &io::Error) {
        match error.kind() {
            io::ErrorKind::Other => self.note_unopened(error),
            _ => self.note_unopened("it is damaged or cut short"),
        }
    }

    /// Gives `read` a window on one member, while the window on its archive stays in use.
    pub(super) fn open<T>(
        &mut self,
        content: impl Read,
        read: impl FnOnce(&mut Window, &mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        self.allowance.spend(MEMBER_COST)?;
        let spare = self.spare.pop();
        let mut scratch = spare.unwrap_or_else(|| Scratch::new(self.lender.clone()));
        let mut content = self.allowance.meter(content);
        let result = read(&mut Window::until_end(&mut content, &mut scratch), self);
        self.spare.push(scratch);
        result
    }

    /// A streamed archive may give the size of a member only after its content.
    pub(super) fn read(
        &mut self,
        name: &str,
        size: Option<u64>,
        content: impl Read,
    ) -> io::Result<Option<BinaryFacts>> {
        self.open(content, |window, _| {
            let start = window.fill(elf::START_BYTES)?;
            if !file::is_code(name, start) {
                return Ok(None);
            }
            if let Some(size) = size.or_else(|| elf::extent::declared_size(start)) {
                window.end_at(size);
            }
            file::read_code(name, window)
        })
    }

    pub(super) fn add(&mut self, name: String, facts: BinaryFacts) -> io::Result<()> {
        let member = (name, facts);
        self.weight += weight_of(&member);
        if self.weight > limits::ARCHIVE_FACT_BYTES {
            return Err(io::Error::other("it has more libraries than the limit"));
        }
        self.found.push(member);
        Ok(())
    }
}
