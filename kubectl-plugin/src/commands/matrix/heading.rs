//! Sums up any number of profiles in a few short lines.

use cudafit_cluster::fleet::{Group, PlaceCount};
use cudafit_compat::Gpu;
use cudafit_text as text;
use std::collections::{BTreeSet, HashSet};

/// That of "driver 535-580", so that a list of models does not widen a column.
const MAX_MODELS_BYTES: usize = 14;

/// That of "RTX PRO 6000", the longest of the usual names.
const MAX_MODEL_BYTES: usize = 12;

/// Most nodes have it, so a heading names only another.
const USUAL_ARCHITECTURE: &str = "amd64";

pub(super) struct Heading {
    /// "T4, A100 +2"
    pub(super) models: String,
    /// "driver 535-580"
    pub(super) drivers: String,
    /// "12 nodes, 2 pools"
    pub(super) places: String,
    /// If all the profiles have it, and it is not the usual one.
    pub(super) architecture: Option<String>,
}

impl Heading {
    pub(super) fn of(groups: &[&Group]) -> Self {
        Self {
            models: models(groups),
            drivers: drivers(groups),
            places: places(groups.iter().copied()),
            architecture: unusual_architecture(groups),
        }
    }
}

/// As many as there is room for, and the number of the others.
pub(super) fn models(groups: &[&Group]) -> String {
    let gpus = groups.iter().flat_map(|group| &group.profile.node.gpus);
    let mut names = Vec::from_iter(gpus.map(short_name));
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));

    let mut fitting = String::new();
    for shown in 1..=names.len() {
        let mut line = names[..shown].join(", ");
        if shown < names.len() {
            line += &format!(" +{}", names.len() - shown);
        }
        if shown > 1 && line.len() > MAX_MODELS_BYTES {
            break;
        }
        fitting = line;
    }
    fitting
}

/// What people call it: "A100" for "NVIDIA A100-SXM4-80GB". Such a name ends with the first word that has a digit.
fn short_name(gpu: &Gpu) -> String {
    let mut words = Vec::new();
    for word in gpu.model.as_deref().unwrap_or_default().split([' ', '-']) {
        if !matches!(&*word.to_lowercase(), "" | "nvidia" | "tesla" | "geforce") {
            words.push(word);
        }
        if word.contains(|c: char| c.is_ascii_digit()) {
            break;
        }
    }
    if words.is_empty() {
        return gpu.capability.to_string();
    }
    text::tidy(&words.join(" "), MAX_MODEL_BYTES)
}

fn drivers(groups: &[&Group]) -> String {
    let mut branches = BTreeSet::new();
    let mut knows_all = true;
    for group in groups {
        if group.profile.knows_driver() {
            branches.insert(group.profile.node.driver.branch());
        } else {
            knows_all = false;
        }
    }
    match branches.first().zip(branches.last()) {
        None => "driver unknown".to_owned(),
        Some(_) if !knows_all => "mixed drivers".to_owned(),
        Some((oldest, newest)) if oldest == newest => format!("driver {oldest}"),
        Some((oldest, newest)) => format!("driver {oldest}-{newest}"),
    }
}

/// Pools are counted, because their names may be many and long.
pub(super) fn places<'a>(groups: impl Iterator<Item = &'a Group>) -> String {
    let count = PlaceCount::of(groups.flat_map(|group| &group.places));
    let nodes = text::count(count.nodes, "node");
    let pools = text::count(count.pools.len(), "pool");
    match (count.nodes, count.pools.len()) {
        (_, 0) => nodes,
        (0, _) => pools,
        _ => format!("{nodes}, {pools}"),
    }
}

fn unusual_architecture(groups: &[&Group]) -> Option<String> {
    let first = &groups.first()?.profile.architecture;
    let is_shared = groups.iter().all(|it| it.profile.architecture == *first);
    if is_shared && first != USUAL_ARCHITECTURE {
        Some(first.clone())
    } else {
        None
    }
}
