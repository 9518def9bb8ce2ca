//! Where in a fleet a pod can go, and the node affinity that keeps it there.

mod affinity;
mod assessment;
mod fit;
mod image;
mod steering;

pub use assessment::{Assessment, rank};
pub use fit::{Alternative, Fit, JudgedPod, Misfit, Unfit};
pub use image::{ImageJudge, JudgedContainer};
pub use steering::Steering;

#[cfg(test)]
mod tests;
