//! The numbers that say whether what an earlier scanner stored is still up to date.
//!
//! `tests/versions.rs` fails when a scan's results change and these do not.

/// Keys the layer cache, so raising it has every layer downloaded and read again.
///
/// Raise it when the same layer would give another [`Layer`](crate::Layer), or when that type is serialised in another
/// way. Other facts nearly always give other reports, and then [`REPORT_VERSION`] goes up with it.
pub const LAYER_VERSION: u32 = 7;

/// The value of a report's `scanner` field. A stored or attached report with a lower one is made again, from cached
/// layers where there are any.
///
/// Raise it when the same image would give another report: because its layers give other facts, or because other
/// facts are kept of them. A new rule in the judge raises nothing.
///
/// It says whether a report is up to date, where [`SCHEMA_VERSION`](cudafit_facts::SCHEMA_VERSION) says whether it
/// can be read at all. An outdated report that a user saved is still read and judged.
pub const REPORT_VERSION: u32 = 7;
