//! The judge's rules, on reports that are built in memory.

mod bounds;
mod damage;
mod gpu_support;
mod growth;
mod jit;
mod policy;
mod reports;
mod uses;
