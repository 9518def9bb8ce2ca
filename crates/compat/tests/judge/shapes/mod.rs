//! Images and containers that are large in one way or another. Each is made in any size.

pub(crate) mod binaries;
pub(crate) mod containers;
pub(crate) mod python;
pub(crate) mod run_time;
pub(crate) mod scripts;

use cudafit_compat::{Container, Report};

pub(crate) type Input = (Report, Container);

/// `count` texts, in each of which `#` is its number.
fn numbered(pattern: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |at| pattern.replace('#', &at.to_string()))
}

fn joined(pattern: &str, count: usize, separator: &str) -> String {
    Vec::from_iter(numbered(pattern, count)).join(separator)
}
