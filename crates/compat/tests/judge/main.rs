//! The judge's rules, on reports that are built in memory.

mod bounds;
mod clock;
mod damage;
mod functions;
mod gpu_support;
mod growth;
mod jetson;
mod jit;
mod policy;
mod reports;
mod shapes;
mod uses;
mod worst_cases;
