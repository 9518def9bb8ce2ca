//! The judge's rules, on reports that are built in memory.

mod growth;
mod policy;
mod reports;
