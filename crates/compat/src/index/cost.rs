//! What it costs to go through a report once, whatever the start. It is paid before anything is built.

use crate::{Report, budget::Budget};

/// Its places in the tables by path, name and package, and its component.
const FILE_BYTES: usize = 1024;

/// A path is copied into a few keys, and is searched for variants with a pattern.
const PATH_COPIES: usize = 2;
const STEPS_PER_PATH_BYTE: usize = 8;

/// An entry in a table or list, for a link, a needed library or a word of the command.
const ENTRY_BYTES: usize = 64;

/// A Python module has entries in several tables.
const MODULE_BYTES: usize = 256;

pub(crate) fn pay_for_report(report: &Report, budget: &Budget) {
    for binary in &report.binaries {
        budget.keep(FILE_BYTES + PATH_COPIES * binary.path.len());
        budget.spend(STEPS_PER_PATH_BYTE * binary.path.len());
        budget.spend(binary.driver_imports.len());
        for name in binary.needed.iter().chain(&binary.opens) {
            budget.keep(ENTRY_BYTES + name.len());
        }
    }
    budget.keep(ENTRY_BYTES * report.links.len());
    for package in &report.packages {
        budget.keep(MODULE_BYTES * package.modules.len());
    }
    for word in report.config.entrypoint.iter().chain(&report.config.cmd) {
        budget.keep(ENTRY_BYTES + word.len());
    }
}
