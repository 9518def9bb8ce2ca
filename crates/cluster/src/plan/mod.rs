//! What to do about a pod or a node. Each plan is a pure function of what was gathered, the policy and the time.

pub mod admission;
pub mod bound;
pub mod eviction;
pub mod forecast;
pub mod gated;
pub mod node;
pub mod recreation;
pub mod waiting;

mod action;
pub(crate) mod consequence;
mod crashed;
mod notice;
mod owner;
mod pools;
mod situation;
mod standing;
mod stranded;

pub use action::{Action, Plan, WHILE_READING};
pub use crashed::RETRY_LOG;
pub use notice::{Crash, Fate, HoldEnd, Notice, OnNode, ScanFailure, Sequel, Spared};
pub use owner::Owner;
pub use pools::PoolChange;
pub use situation::{ReadFailure, Situation, Unread};

#[cfg(test)]
mod tests;
