//! From a pod's image name to its reports.
//!
//! A name is always resolved with the pod's own credentials first. Only the digest that comes back leads to a report.

mod credentials;
mod patience;
mod reports;
mod resolve;

pub(crate) use patience::Patience;
pub(crate) use reports::Reports;
pub(crate) use resolve::{Image, ImageId, Images};
