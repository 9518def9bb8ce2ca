//! Collects the facts of one archive's members.

use super::Allowance;
use crate::{
    elf,
    file::{self, BinaryFacts},
    limits,
    memory::{Lender, weight},
    window::{self, Scratch, Window},
};
use std::io::{self, Read};

pub(super) struct Members<'a> {
    pub(super) allowance: &'a Allowance,
    lender: Lender,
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
            found: Vec::new(),
            weight: 0,
            unopened: None,
        }
    }

    pub(super) fn note_unopened(&mut self, reason: impl ToString) {
        self.unopened.get_or_insert_with(|| reason.to_string());
    }

    /// For one member, while the window on its archive stays in use.
    pub(super) fn scratch(&self) -> io::Result<Scratch> {
        self.allowance.spend(window::CAPACITY as u64)?;
        Ok(Scratch::new(self.lender.clone()))
    }

    /// A streamed archive may give the size of a member only after its content.
    pub(super) fn read(
        &self,
        name: &str,
        size: Option<u64>,
        content: impl Read,
    ) -> io::Result<Option<BinaryFacts>> {
        let mut scratch = self.scratch()?;
        let mut content = self.allowance.meter(content);
        let mut window = Window::until_end(&mut content, &mut scratch);
        let start = window.fill(elf::START_BYTES)?;
        if !file::is_code(name, start) {
            return Ok(None);
        }
        if let Some(size) = size.or_else(|| elf::extent::declared_size(start)) {
            window.end_at(size);
        }
        file::read_code(name, &mut window)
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
