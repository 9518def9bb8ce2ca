//! cudafit's view of a cluster: its custom resources, what pods ask for, what nodes offer, and where a pod can go.
//!
//! Nothing here calls the API server. This crate serves cudafit's own programs and has no stable interface.

#![doc(hidden)]

pub mod crd;
pub mod names;
pub mod yaml;

mod clouds;
mod demand;
mod explain;
mod fleet;
mod placement;
mod profile;
mod selector;
mod steering;

pub use demand::{Claim, Demand, GpuContainer, is_gpu_class};
pub use explain::describe;
pub use fleet::{Fleet, Group, Health, Labels, Place, Pool};
pub use placement::{Assessment, Placement, Policy, Subject, place};
pub use profile::{FactSource, Profile};
pub use selector::{Selector, tolerates};
pub use steering::Steering;
