//! cudafit's view of a cluster: its custom resources, what pods ask for, what nodes offer, and where a pod can go.
//!
//! Nothing here calls the API server. This crate serves cudafit's own programs and has no stable interface.

#![doc(hidden)]

pub mod crd;
pub mod names;
pub mod pod;
pub mod yaml;

mod claim;
mod clouds;
mod demand;
mod explain;
mod fleet;
mod mode;
mod placement;
mod profile;
mod selector;
mod steering;
mod waiting;

pub use claim::Claim;
pub use demand::{Demand, GpuContainer};
pub use explain::describe;
pub use fleet::{Fleet, Group, Health, Labels, Place, Pool};
pub use mode::Mode;
pub use placement::{Assessment, Placement, Policy, Subject, place};
pub use profile::{FactSource, Profile};
pub use selector::{Selector, tolerates};
pub use steering::Steering;
pub use waiting::why_waiting;
