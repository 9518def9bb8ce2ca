//! `RequirementUnmet`: the `NVIDIA_REQUIRE_*` conditions that the legacy container runtime enforces.

use super::launch::Launch;
use crate::{Code, Finding, Gpu, Node, Severity, tables::releases};
use cudafit_facts::number;
use cudafit_text as text;
use std::cmp::Ordering;

#[derive(Debug, Default)]
pub(super) struct Requirements {
    /// Each variable, its value, and whether that value may be replaced unseen.
    rules: Vec<(String, String, bool)>,
}

impl Requirements {
    pub(super) fn new(launch: &Launch) -> Self {
        const CUDA: &str = "NVIDIA_REQUIRE_CUDA";
        // Go's `strconv.ParseBool`.
        if matches!(
            launch.env.get("NVIDIA_DISABLE_REQUIRE"),
            Some(&"1" | &"t" | &"T" | &"true" | &"True" | &"TRUE")
        ) {
            return Self::default();
        }
        let may_change =
            |name: &str| launch.is_hidden(name) || launch.is_hidden("NVIDIA_DISABLE_REQUIRE");
        let given = launch.env.iter().filter(|(name, _)| {
            name.starts_with("NVIDIA_REQUIRE_") && !name.starts_with("NVIDIA_REQUIRE_JETPACK")
        });
        let mut rules: Vec<_> = given
            .map(|(name, value)| ((*name).to_owned(), (*value).to_owned(), may_change(name)))
            .collect();
        if let Some(version) = launch
            .env
            .get("CUDA_VERSION")
            .filter(|v| !v.is_empty() && launch.env.get(CUDA).is_none_or(|rule| rule.is_empty()))
        {
            let major_minor: Vec<&str> = version.split('.').take(2).collect();
            rules.push((
                "CUDA_VERSION".to_owned(),
                format!("cuda>={}", major_minor.join(".")),
                may_change(CUDA),
            ));
        }
        Self { rules }
    }

    pub(super) fn unmet(&self, node: &Node, gpu: &Gpu) -> Option<Finding> {
        let (name, rule, may_change) = self
            .rules
            .iter()
            .find(|(_, rule, _)| !may_hold(rule, node, gpu))?;
        let first = rule.split(' ').find(|part| !part.is_empty())?;
        let message = format!(
            "{name} asks for {}, which {gpu} with driver {} does not meet",
            text::shorten(rule, 80),
            node.driver
        );
        let remedy = "Upgrade the driver, or set NVIDIA_DISABLE_REQUIRE=1 if the condition is stricter than the code needs";
        let finding = Finding::new(Code::RequirementUnmet, Severity::Error, &message, remedy)
            .seen_as(&format!("unsatisfied condition: {first}"));
        Some(
            finding
                .doubted(may_change.then_some("the variable may come from a Secret or ConfigMap")),
        )
    }
}

/// A space is "or", and a comma is "and". Whatever is not known about the node counts in the image's favour.
fn may_hold(rule: &str, node: &Node, gpu: &Gpu) -> bool {
    let holds = |alternative: &str, brand: Option<&str>| {
        alternative
            .split(',')
            .filter(|term| !term.is_empty())
            .all(|term| evaluate(term, node, gpu, brand) != Some(false))
    };
    let brands: Vec<Option<&str>> = gpu
        .brands()
        .map_or(vec![None], |brands| brands.into_iter().map(Some).collect());
    let mut alternatives = rule
        .split(' ')
        .filter(|alternative| !alternative.is_empty())
        .peekable();
    alternatives.peek().is_none()
        || alternatives.any(|alternative| brands.iter().any(|&brand| holds(alternative, brand)))
}

/// `None` if it cannot be told, or is not understood.
fn evaluate(term: &str, node: &Node, gpu: &Gpu, brand: Option<&str>) -> Option<bool> {
    const OPERATOR: [char; 4] = ['<', '>', '=', '!'];
    let (key, rest) = term.split_at(term.find(OPERATOR)?);
    let value = rest.trim_start_matches(OPERATOR);
    let operator = &rest[..rest.len() - value.len()];
    let accepts = |order: Ordering| match operator {
        "=" => Some(order.is_eq()),
        "!=" => Some(order.is_ne()),
        "<" => Some(order.is_lt()),
        "<=" => Some(order.is_le()),
        ">" => Some(order.is_gt()),
        ">=" => Some(order.is_ge()),
        _ => None,
    };
    let pair = |major: u16, minor: u16| vec![u32::from(major), u32::from(minor)];
    // The least and the most that the node's value can be.
    let (least, most) = match key.to_ascii_lowercase().as_str() {
        "brand" if matches!(operator, "=" | "!=") => {
            return accepts(if brand?.eq_ignore_ascii_case(value) {
                Ordering::Equal
            } else {
                Ordering::Less
            });
        }
        "arch" => (
            pair(gpu.capability.major, gpu.capability.minor),
            pair(gpu.capability.major, gpu.capability.minor),
        ),
        "cuda" => {
            let (below, above) = releases::around(node.driver.branch());
            let bound = |release: Option<&releases::Release>, open| {
                node.cuda
                    .or(release.map(|release| release.cuda))
                    .map_or(vec![open], |cuda| pair(cuda.major, cuda.minor))
            };
            (bound(below, 0), bound(above, u32::MAX))
        }
        "driver" => {
            let known: Vec<u32> = node.driver.components().map(u32::from).collect();
            let most = if known.len() == 1 {
                vec![known[0], u32::MAX]
            } else {
                known.clone()
            };
            (known, most)
        }
        _ => return None,
    };
    let wanted: Vec<u32> = value.split('.').map(number).collect::<Option<_>>()?;
    let (low, high) = (compare(&least, &wanted), compare(&most, &wanted));
    let mut answers = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .into_iter()
        .filter(|order| (low..=high).contains(order))
        .map(accepts);
    let first = answers.next()??;
    answers.all(|answer| answer == Some(first)).then_some(first)
}

/// By component, a missing one being zero.
fn compare(a: &[u32], b: &[u32]) -> Ordering {
    let padded = |version: &[u32]| {
        (0..a.len().max(b.len()))
            .map(|at| version.get(at).copied().unwrap_or(0))
            .collect::<Vec<_>>()
    };
    padded(a).cmp(&padded(b))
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
}
