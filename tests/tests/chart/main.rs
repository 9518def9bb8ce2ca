//! The chart and the manifests, as far as they can be tried with no kubelet.

mod examples;
mod helm;
mod match_conditions;
mod probe_values;
mod rendering;
mod values;

use cudafit_cluster::yaml;
use cudafit_tests::{
    checkout,
    process::{Output, run},
    tool,
};
use serde_json::Value;
use std::{collections::BTreeSet, fs, process::Command};

fn render(flags: &str) -> Output {
    let mut helm = Command::new(tool("helm/bin/helm"));
    helm.env_clear()
        .current_dir(checkout("charts/cudafit"))
        .args("template cudafit . -n cudafit --kube-version 1.34.3".split(' '));
    run(helm.args(flags.split_whitespace()))
}

fn objects(rendered: &str) -> Vec<Value> {
    let numbered = yaml::objects(rendered.as_bytes()).unwrap();
    numbered.into_iter().map(|(_, object)| object).collect()
}

/// The first of this kind.
fn object(rendered: &str, kind: &str) -> Value {
    let mut objects = objects(rendered).into_iter();
    objects
        .find(|object| object["kind"] == kind)
        .unwrap_or_else(|| panic!("no {kind}"))
}

/// The files in the chart's `examples`, without their extension.
fn example_names() -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(checkout("charts/cudafit/examples")).unwrap() {
        let path = entry.unwrap().path();
        names.insert(path.file_stem().unwrap().to_str().unwrap().to_owned());
    }
    names
}
