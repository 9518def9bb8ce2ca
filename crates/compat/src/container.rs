//! How an image is started: the part of a pod that a verdict depends on.

use crate::Code;
use std::collections::{BTreeMap, BTreeSet};

/// The default starts the image as it was built.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Container {
    /// Replaces the image's entry point and its arguments.
    pub command: Vec<String>,
    /// Replaces the image's arguments.
    pub args: Vec<String>,
    pub working_dir: Option<String>,
    /// The number of the user that it runs as, in place of the image's. Its home holds Python's user site.
    pub user: Option<u32>,
    /// `None` is a value that cannot be seen, such as one from a Secret.
    pub env: BTreeMap<String, Option<String>>,
    /// Variables with one of these prefixes may be set unseen, as by `envFrom`.
    pub hidden_env_prefixes: Vec<String>,
    /// Where volumes are mounted.
    pub mounts: Vec<String>,
    /// The packages to take as roots, in place of the ones that would be inferred. They outrank the image's label.
    pub uses: Vec<String>,
    /// Findings to leave out.
    pub ignore: BTreeSet<Code>,
}
