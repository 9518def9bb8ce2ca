//! Where in a fleet a pod can go, and the node affinity that keeps it there.

mod advice;
mod affinity;
mod amendments;
mod assessment;
mod fit;
mod grade;
mod image;
mod likely;
mod obstacles;
mod pool_labels;
mod reapply;
mod reasons;
mod shared;
mod steering;
mod survey;

pub use advice::common_build;
pub use affinity::TooManyTerms;
pub use amendments::{Amendments, Exception};
pub use assessment::Assessment;
pub use fit::{Alternative, Fit, JudgedPod, Misfit, Unfit};
pub use grade::{Grade, deciding_findings, rank};
pub use image::{ImageJudge, JudgedContainer};
pub use likely::Risk;
pub(crate) use obstacles::Cause;
pub use obstacles::Obstacle;
pub use reapply::restoring_patch;
pub use reasons::Reasons;
pub use shared::{CauseKey, ProfileSet, SharedFinding, SharedFindings};
pub use steering::Steering;

#[cfg(test)]
mod tests;
