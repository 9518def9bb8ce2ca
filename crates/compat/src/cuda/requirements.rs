//! The `NVIDIA_REQUIRE_*` conditions that the legacy container runtime enforces.

use crate::{
    CudaVersion, Gpu, Node,
    doubt::Doubt,
    issue::Issue,
    problem::Problem,
    tables::{gpus, releases},
    workload::Start,
};
use cudafit_facts::number;
use std::{cmp::Ordering, sync::Arc};

const DISABLE: &str = "NVIDIA_DISABLE_REQUIRE";
const REQUIRE_CUDA: &str = "NVIDIA_REQUIRE_CUDA";

/// What Go's `strconv.ParseBool` takes for true.
const TRUE: [&str; 6] = ["1", "t", "T", "true", "True", "TRUE"];

const OPERATOR_CHARS: [char; 4] = ['<', '>', '=', '!'];

/// A condition is read anew for each GPU, and for each brand that the GPU may have.
const STEPS_PER_BYTE: usize = 2;

/// What one takes besides its text.
const REQUIREMENT_BYTES: usize = 128;

#[derive(Debug)]
pub(crate) struct Requirement {
    pub(crate) variable: String,
    pub(crate) condition: String,
    /// Whether it may be replaced or switched off unseen.
    may_change: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Requirements(Vec<Arc<Requirement>>);

impl Requirements {
    pub(crate) fn new(start: &Start) -> Self {
        let env = &start.env;
        if env.get(DISABLE).is_some_and(|value| TRUE.contains(&value)) {
            return Self::default();
        }
        let may_be_disabled = env.is_hidden(DISABLE);
        let mut requirements = Vec::new();
        for (name, value) in env.all() {
            if name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK") {
                let bytes = REQUIREMENT_BYTES + name.len() + value.len();
                start.disk.budget().keep(bytes);
                requirements.push(Arc::new(Requirement {
                    variable: name.to_owned(),
                    condition: value.to_owned(),
                    may_change: may_be_disabled || env.is_hidden(name),
                }));
            }
        }
        // The runtime makes up a condition for old images, which give only their version.
        let version = env.get("CUDA_VERSION").unwrap_or_default();
        if !version.is_empty() && env.get(REQUIRE_CUDA).is_none_or(str::is_empty) {
            let major_minor: Vec<&str> = version.split('.').take(2).collect();
            requirements.push(Arc::new(Requirement {
                variable: "CUDA_VERSION".to_owned(),
                condition: format!("cuda>={}", major_minor.join(".")),
                may_change: may_be_disabled || env.is_hidden(REQUIRE_CUDA),
            }));
        }
        Self(requirements)
    }

    /// What checking them on one GPU takes, in the budget's steps.
    pub(crate) fn effort(&self) -> usize {
        let bytes: usize = self.0.iter().map(|it| it.condition.len()).sum();
        STEPS_PER_BYTE * bytes
    }

    /// The runtime stops at the first that is unmet.
    pub(crate) fn check(&self, node: &Node, gpu: &Gpu) -> Option<Issue> {
        let unmet = self
            .0
            .iter()
            .find(|it| !may_hold(&it.condition, node, gpu))?;
        let mut issue = Issue::new(Problem::RequirementUnmet {
            requirement: Arc::clone(unmet),
            gpu: gpu.clone(),
            driver: node.driver,
        });
        if unmet.may_change {
            issue.doubts.push(Doubt::RequirementMayChange);
        }
        Some(issue)
    }
}

/// A space is "or", and a comma is "and". Whatever is not known about the node counts in the image's favour.
fn may_hold(condition: &str, node: &Node, gpu: &Gpu) -> bool {
    let brands: Vec<Option<&str>> = match gpu.brands() {
        Some(brands) => brands.into_iter().map(Some).collect(),
        None => vec![None],
    };
    let alternatives: Vec<&str> = condition.split(' ').filter(|it| !it.is_empty()).collect();
    for alternative in &alternatives {
        for &brand in &brands {
            let mut terms = alternative.split(',');
            if terms.all(|term| evaluate(term, node, gpu, brand) != Some(false)) {
                return true;
            }
        }
    }
    alternatives.is_empty()
}

/// `None` if it cannot be told, or is not understood.
fn evaluate(term: &str, node: &Node, gpu: &Gpu, brand: Option<&str>) -> Option<bool> {
    let (key, rest) = term.split_at(term.find(OPERATOR_CHARS)?);
    let value = rest.trim_start_matches(OPERATOR_CHARS);
    let operator = &rest[..rest.len() - value.len()];
    let bounds = match (key.to_ascii_lowercase().as_str(), operator) {
        ("brand", "=") => return Some(brand?.eq_ignore_ascii_case(value)),
        ("brand", "!=") => return Some(!brand?.eq_ignore_ascii_case(value)),
        ("arch", _) => Bounds::of_capability(gpu),
        ("cuda", _) => Bounds::of_cuda(node, gpu),
        ("driver", _) => Bounds::of_driver(node),
        _ => return None,
    };
    let wanted: Vec<u32> = value.split('.').map(number).collect::<Option<_>>()?;
    let possible = compare(&bounds.least, &wanted)..=compare(&bounds.most, &wanted);
    let mut answers = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .into_iter()
        .filter(|order| possible.contains(order))
        .map(|order| accepts(operator, order));
    let first = answers.next()??;
    answers.all(|answer| answer == Some(first)).then_some(first)
}

fn accepts(operator: &str, order: Ordering) -> Option<bool> {
    match operator {
        "=" => Some(order.is_eq()),
        "!=" => Some(order.is_ne()),
        "<" => Some(order.is_lt()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        ">=" => Some(order.is_ge()),
        _ => None,
    }
}

/// The least and the most that one of a node's versions can be.
struct Bounds {
    least: Vec<u32>,
    most: Vec<u32>,
}

impl Bounds {
    fn of_capability(gpu: &Gpu) -> Self {
        let exact = vec![gpu.capability.major.into(), gpu.capability.minor.into()];
        Self {
            least: exact.clone(),
            most: exact,
        }
    }

    fn of_cuda(node: &Node, gpu: &Gpu) -> Self {
        let (below, above) = if gpus::is_jetson(gpu.capability) {
            (None, None)
        } else {
            releases::around(node.driver.branch())
        };
        let least = node.cuda.or(below.map(|release| release.cuda));
        let most = node.cuda.or(above.map(|release| release.cuda));
        Self {
            least: least.map_or(vec![0], components),
            most: most.map_or(vec![u32::MAX], components),
        }
    }

    fn of_driver(node: &Node) -> Self {
        let least: Vec<u32> = node.driver.components().map(u32::from).collect();
        let most = match least[..] {
            [branch] => vec![branch, u32::MAX],
            _ => least.clone(),
        };
        Self { least, most }
    }
}

fn components(cuda: CudaVersion) -> Vec<u32> {
    vec![cuda.major.into(), cuda.minor.into()]
}

/// By component, a missing one being zero.
fn compare(a: &[u32], b: &[u32]) -> Ordering {
    (0..a.len().max(b.len()))
        .map(|at| a.get(at).unwrap_or(&0).cmp(b.get(at).unwrap_or(&0)))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_are_read_as_the_container_runtime_reads_them() {
        const REAL: &str =
            "cuda>=12.4 brand=tesla,driver>=470,driver<471 brand=geforce,driver>=535,driver<536";
        let cases = [
            ("cuda>=12.2", "T4", "535.104.05", true),
            ("cuda>=12.3", "T4", "535.104.05", false),
            ("CUDA>12.2", "T4", "535.104.05", false),
            ("driver<=535", "T4", "535.104.05", false),
            ("driver=535.104.5", "T4", "535.104.05", true),
            ("driver!=535.104.05", "T4", "535.104.05", false),
            ("driver>=535.100", "T4", "535", true),
            ("driver>=536", "T4", "535", false),
            ("arch>=8.0", "T4", "535", false),
            ("arch>=7.5,arch<8", "T4", "535", true),
            ("brand!=GeForce,brand!=geforcertx", "RTX 4090", "535", false),
            ("cuda>=14.2", "T4", "700", true),
            ("cuda>=13.3", "T4", "600", true),
            ("cuda>=13.4", "T4", "600", false),
            ("memory>=1 cuda>=", "T4", "535", true),
            ("  ", "T4", "535", true),
            (REAL, "T4", "470.82.01", true),
            (REAL, "RTX 3090", "470.82.01", false),
            (REAL, "RTX 3090", "535.54.03", true),
            (REAL, "T4", "545.23.06", false),
        ];
        for (rule, gpu, driver, expected) in cases {
            let node = Node::new(gpu.parse().unwrap(), driver.parse().unwrap());
            assert_eq!(
                may_hold(rule, &node, &node.gpus[0]),
                expected,
                "{rule} on {gpu} with {driver}"
            );
        }
    }

    #[test]
    fn a_brand_is_the_same_in_the_dra_drivers_spelling() {
        for (reported, required, expected) in [
            ("nvidiavws", "vws", true),
            ("NvidiaVCS", "vcs", true),
            ("nvidiavpc", "vpc", true),
            ("nvidiavapps", "vapps", true),
            ("nvidiacloudgaming", "cloudgaming", true),
            ("vgaming", "cloudgaming", true),
            ("nvidiartx", "nvidiartx", true),
            ("nvidia", "nvidia", true),
            ("nvidiavws", "nvidia", false),
            ("nvidiavws", "vcs", false),
        ] {
            let mut node = Node::new("8.6".parse().unwrap(), "535".parse().unwrap());
            node.gpus[0].brand = Some(reported.to_owned());
            for (operator, holds) in [("=", expected), ("!=", !expected)] {
                let rule = format!("brand{operator}{required}");
                let answer = may_hold(&rule, &node, &node.gpus[0]);
                assert_eq!(answer, holds, "{rule} on {reported}");
            }
        }
    }
}
