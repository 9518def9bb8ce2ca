//! Works out which copy of a CUDA library would leave which of a file's symbols undefined.
//!
//! Which copy is loaded depends on the pod, so that is left to the judge.

use super::relevance::Relevant;
use crate::file::BinaryFacts;
use cudafit_facts::{Binary, libraries};
use std::collections::{BTreeMap, BTreeSet};

/// Enough to name the cause.
const MAX_SYMBOLS: usize = 3;

/// Real images need some hundred thousand look-ups. Past this, nothing more is held against the image.
const MAX_LOOKUPS: usize = 200_000_000;

/// For each binary, the missing symbols by the path of the provider.
pub(super) fn find(
    binaries: &[(Binary, &BinaryFacts)],
    relevant: &Relevant,
) -> Vec<BTreeMap<String, Vec<String>>> {
    let mut providers: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for (at, (binary, _)) in binaries.iter().enumerate() {
        for name in relevant
            .names_of(&binary.path)
            .iter()
            .filter(|name| libraries::is_cuda(name))
        {
            providers.entry(name).or_default().insert(at);
        }
    }
    let mut lookups = 0;
    let mut of_importer = |binary: &Binary, code: &BinaryFacts| {
        let mut missing = BTreeMap::new();
        for (name, copies) in binary
            .needed
            .iter()
            .filter_map(|name| providers.get_key_value(name.as_str()))
        {
            let copies = || copies.iter().map(|&at| &binaries[at]);
            // The loader takes a symbol from any loaded file that has it.
            let others = binaries
                .iter()
                .filter(|(other, _)| libraries::stem(other.link_name()) != libraries::stem(name))
                .map(|(_, code)| *code);
            let others = || others.clone().chain(relevant.bystanders.iter().copied());
            for (provider, provided) in copies() {
                let mut lacking = BTreeSet::new();
                for import in &code.symbols.imports {
                    lookups += 1;
                    if lookups > MAX_LOOKUPS {
                        return missing;
                    }
                    let has = |code: &BinaryFacts| code.symbols.supplies(import) == Some(true);
                    if import.from.as_ref().is_some_and(|(file, _)| file != name)
                        || provided.symbols.supplies(import) != Some(false)
                    {
                        continue;
                    }
                    lookups += copies().len();
                    let is_named_so = !provided.symbols.is_versioned
                        && libraries::owns_symbol(name, &import.name);
                    if import.from.is_some() || is_named_so || copies().any(|(_, copy)| has(copy)) {
                        lookups += binaries.len() + relevant.bystanders.len();
                        lacking.extend((!others().any(has)).then_some(&import.name));
                    }
                }
                if !lacking.is_empty() {
                    missing.insert(
                        provider.path.clone(),
                        lacking.into_iter().take(MAX_SYMBOLS).cloned().collect(),
                    );
                }
            }
        }
        missing
    };
    binaries
        .iter()
        .map(|(binary, code)| of_importer(binary, code))
        .collect()
}
