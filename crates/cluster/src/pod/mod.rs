//! Reads pods and pod templates, and writes the patches that gate and ungate them.

pub mod patch;

mod annotations;
mod budget;
mod claim;
mod controller;
mod fields;
mod held_for;
mod label_selector;
mod needs;
mod outline;
mod request;
mod requirement;
mod selector;
mod start;
mod summary;
mod template;
mod toleration;
mod ways;

pub use claim::Claim;
pub use controller::Controller;
pub(crate) use fields::container_statuses;
pub use fields::{PodTraits, condition, controller_of, is_gated, is_static, node_of};
pub use held_for::HeldFor;
pub use label_selector::LabelSelector;
pub(crate) use needs::{Needs, Reach};
pub use outline::outline;
pub use request::{GpuContainer, GpuRequest};
pub(crate) use selector::start_of_steering;
pub use selector::{Exclusion, Selector};
pub use summary::{PodSummary, Stage};
pub use template::{KeyPath, Malformed, Runtimes, Template, typed};
pub(crate) use toleration::Toleration;
pub use ways::Claims;
