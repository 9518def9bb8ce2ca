//! Gives each script the effects of the scripts that it calls.

use crate::{Tree, limits};
use cudafit_facts::{Effect, path};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const MAX_DEPTH: usize = 3;

pub(super) fn with_effects(tree: &Tree) -> BTreeMap<String, BTreeSet<Effect>> {
    let mut scripts: Vec<_> = tree
        .files()
        .filter_map(|(file, facts)| Some((file, facts.summary()?)))
        .map(|(file, script)| (file, script, script.effects.clone()))
        .collect();
    for _ in 0..MAX_DEPTH {
        // Calls are matched by name alone, since their paths are built from variables.
        let mut by_name: HashMap<&str, BTreeSet<Effect>> = HashMap::new();
        for (file, _, effects) in &scripts {
            by_name.entry(path::name(file)).or_default().extend(effects);
        }
        for (_, script, effects) in &mut scripts {
            effects.extend(
                script
                    .calls
                    .iter()
                    .filter_map(|name| by_name.get(name.as_str()))
                    .flatten(),
            );
        }
    }
    scripts.retain(|(_, _, effects)| !effects.is_empty());
    // Start scripts lie near the root.
    scripts.sort_by_key(|(file, _, _)| file.matches('/').count());
    scripts
        .into_iter()
        .take(limits::REPORT_SCRIPTS)
        .map(|(file, _, effects)| (file.to_owned(), effects))
        .collect()
}
