//! A build compiles nothing that it has no use for, and nothing twice.

use cudafit_tests::{checkout, process::run};
use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

/// What serves, watches, logs or talks to a driver, and so belongs to the operator or the probe.
const NOT_FOR_THE_PLUGIN: [&str; 11] = [
    "axum",
    "axum-server",
    "backon",
    "cudafit-node-probe",
    "h2",
    "kube-runtime",
    "libloading",
    "nvml-wrapper",
    "prometheus-client",
    "rcgen",
    "tracing-subscriber",
];

/// The features of each package, by its name and version.
type Packages = BTreeMap<(String, String), BTreeSet<String>>;

/// What cargo compiles for this selection of packages and kinds of dependency.
fn compiled(selection: &str, kinds: &str) -> Packages {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(checkout(""));
    cargo.args(["tree", "--frozen", "--prefix=none", "--format={p}|{f}|"]);
    cargo.args([selection, "--edges", kinds]);
    let mut packages = Packages::new();
    for line in run(&mut cargo).success().lines() {
        if let [package, features, _] = line.split('|').collect::<Vec<_>>()[..] {
            let mut words = package.split(' ').map(str::to_owned);
            let key = (words.next().unwrap(), words.next().unwrap());
            let features = features.split_terminator(',').map(str::to_owned);
            packages.entry(key).or_default().extend(features);
        }
    }
    packages
}

fn features_of<'a>(packages: &'a Packages, name: &str) -> Option<&'a BTreeSet<String>> {
    let found = packages.iter().find(|((known, _), _)| known == name);
    found.map(|(_, features)| features)
}

#[test]
fn the_plugin_compiles_nothing_that_only_the_operator_or_the_probe_uses() {
    let plugin = compiled("--package=kubectl-cudafit", "normal,build");
    let workspace = compiled("--workspace", "normal,build");
    for name in NOT_FOR_THE_PLUGIN {
        assert!(
            features_of(&workspace, name).is_some(),
            "nothing uses {name} any more; take it off the list"
        );
        assert!(
            features_of(&plugin, name).is_none(),
            "the plugin compiles {name}; `cargo tree -p kubectl-cudafit -e features -i {name}` shows why"
        );
    }
    assert!(!features_of(&plugin, "kube").unwrap().contains("admission"));
}

#[test]
fn the_schemas_of_kubernetes_own_types_are_not_compiled() {
    let workspace = compiled("--workspace", "normal,build");
    let features = features_of(&workspace, "k8s-openapi").unwrap();
    assert!(
        !features.contains("schemars"),
        "give the field a schema with #[schemars(with = ...)] instead"
    );
}

#[test]
fn the_tests_share_every_dependency_with_the_build() {
    let for_tests = compiled("--workspace", "normal,build,dev");
    for (package, features) in compiled("--workspace", "normal,build") {
        assert_eq!(
            for_tests[&package], features,
            "{package:?} is compiled twice; ask for the same features under [dependencies] in tests/Cargo.toml"
        );
    }
}
