//! The processor that an image's files are built for.

use crate::Tree;

/// `e_machine`, and OCI's name for it. The first is the default.
const ARCHITECTURES: [(u16, &str); 3] = [(62, "amd64"), (183, "arm64"), (21, "ppc64le")];

/// That of most ELF files.
pub(super) fn commonest(tree: &Tree) -> &'static str {
    // `max_by_key` takes the last of equals.
    let default_last = ARCHITECTURES.iter().rev();
    let commonest = default_last.max_by_key(|(machine, _)| count_files(tree, *machine));
    commonest.map_or("", |(_, name)| name)
}

fn count_files(tree: &Tree, machine: u16) -> usize {
    tree.binaries()
        .filter(|(_, facts)| facts.machine == Some(machine))
        .count()
}

/// The `e_machine` of its ELF files.
pub(super) fn machine(architecture: &str) -> Option<u16> {
    let (machine, _) = ARCHITECTURES
        .iter()
        .find(|(_, name)| *name == architecture)?;
    Some(*machine)
}
