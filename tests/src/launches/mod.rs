//! Launches on a GPU: what a verdict expects of one, what became of it, and the file that records both.

mod expectation;
mod outcome;
mod record;

pub use expectation::Expectation;
pub use outcome::Outcome;
pub use record::{Launch, Model, Record, Subject};

use cudafit_compat::{Container, Judge, Judgement, Node, Report, RuntimeMode};
use cudafit_scan::{Layer, Origin, Tree};
use std::{collections::BTreeMap, path::Path};

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

/// A fatbin or a cubin, with the kernel of `tests/fixtures/kernels/scale.cu`.
pub struct Fixture {
    pub name: String,
    report: Report,
}

impl Fixture {
    pub fn scan(file: &Path) -> Result<Self, cudafit_scan::Error> {
        let origin = Origin {
            partial: true,
            ..Origin::default()
        };
        let name = file.file_name().unwrap_or_default();
        Ok(Self {
            name: name.to_string_lossy().into_owned(),
            report: report_of(&cudafit_scan::scan_file(file)?, origin)?,
        })
    }

    pub fn judge(&self, node: &Node, variables: &Variables) -> Judgement {
        Judge::new(&self.report, &container_with(variables)).on(node)
    }
}

pub fn report_of(layer: &Layer, origin: Origin) -> Result<Report, cudafit_scan::Error> {
    let mut tree = Tree::default();
    tree.apply(layer)?;
    cudafit_scan::report(&tree, origin)
}

/// For a command that runs on the machine itself, where no container runtime adds or chooses a driver.
pub fn judge_command(
    report: &Report,
    command: &[&str],
    node: &Node,
    variables: &Variables,
) -> Judgement {
    let mut container = container_with(variables);
    container.command = command.iter().map(|word| word.to_string()).collect();
    let mut node = node.clone();
    node.runtime = Some(RuntimeMode::None);
    Judge::new(report, &container).on(&node)
}

fn container_with(variables: &Variables) -> Container {
    let mut container = Container::default();
    for (name, value) in variables {
        container.env.insert(name.clone(), Some(value.clone()));
    }
    container
}
