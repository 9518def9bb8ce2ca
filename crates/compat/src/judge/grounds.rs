//! Answers "why this package, and not that one?", whatever the node.

use super::Judge;
use crate::wording;

/// Why each package or program with CUDA code bears on the verdict, or does not.
#[derive(Debug, Default)]
pub struct Grounds {
    /// Each name, with the sentences that lead to it from the command.
    pub counted: Vec<(String, Vec<String>)>,
    /// A sentence for each of the others.
    pub set_aside: Vec<String>,
}

impl Judge {
    #[doc(hidden)]
    pub fn grounds(&self) -> Grounds {
        let mut grounds = Grounds::default();
        for root in &self.roots {
            if root.basis.evidence.decides() {
                let sentences = wording::counted(&root.name, &root.basis);
                grounds.counted.push((root.name.to_string(), sentences));
            } else if !root.is_empty() {
                let sentence = wording::set_aside(&root.name, root.basis.evidence);
                grounds.set_aside.push(sentence);
            }
        }
        grounds.set_aside.dedup();
        grounds
    }
}
