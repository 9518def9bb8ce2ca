//! Whether a node's driver supports its GPU at all, whatever the image.

use crate::{Gpu, Node, doubt::Doubt, issue::Issue, problem::Problem, tables::gpus};

/// Nothing is held against a GPU that is newer than the table, or one whose drivers it does not list.
pub(crate) fn check_gpu_support(node: &Node, gpu: &Gpu) -> Option<Issue> {
    if gpus::is_jetson(gpu.capability) {
        return None;
    }
    let branches = gpus::architecture(gpu.capability)?.branches();
    if branches.contains(&node.driver.branch()) {
        return None;
    }
    let mut issue = Issue::new(Problem::UnsupportedGpu {
        gpu: gpu.clone(),
        driver: node.driver,
        branches,
    });
    if node.cuda.is_some() || node.ptx.is_some() {
        issue.doubts.push(Doubt::DriverWasMeasured);
    }
    Some(issue)
}
