//! What `check` lets pass, and what it says.

use crate::repository::Repository;
use cudafit_tests::{
    assert_says,
    objects::{H100, bare_node, node},
    rootfs::Rootfs,
};
use serde_json::json;

#[test]
fn the_flags_decide_what_passes() {
    let repository = Repository::new();
    let doubtful = "-- sh -c pip\tinstall\twandb&&/app/trainer";
    for (arguments, status) in [
        ("R/legacy".to_owned(), 0),
        ("R/legacy --require any".to_owned(), 0),
        ("R/legacy --require all".to_owned(), 1),
        ("R/vision --require all --fail-on degraded".to_owned(), 0),
        ("R/legacy --require all -l tier=old".to_owned(), 0),
        ("R/legacy -l tier=new".to_owned(), 1),
        ("R/asr -l cudafit.dev/compute-capability=9.0".to_owned(), 1),
        ("R/asr --require all --ignore PtxTooNew".to_owned(), 0),
        (
            "R/asr --require all --ignore ptxjit,NoKernelImage".to_owned(),
            1,
        ),
        (format!("R/rtx {doubtful}"), 0),
        (format!("R/rtx --fail-on likely {doubtful}"), 1),
        (format!("R/rtx --fail-on degraded {doubtful}"), 1),
        (format!("R/legacy --fail-on likely {doubtful}"), 0),
        (
            format!("R/legacy --fail-on likely --require all {doubtful}"),
            1,
        ),
        ("R/legacy -l pool=absent".to_owned(), 2),
        ("R/legacy -l pool=(".to_owned(), 2),
        ("R/legacy --ignore NoSuchCode".to_owned(), 2),
    ] {
        let output = repository.run(&format!("check --fleet pools.yaml {arguments}"));
        assert_eq!(
            output.status,
            Some(status),
            "{arguments}\n{}{}",
            output.stdout,
            output.stderr
        );
    }
    for (arguments, status) in [
        ("R/asr --gpu H100 --driver 580", 0),
        ("R/asr --gpu H100 --driver 580 --fail-on likely", 0),
        ("R/asr --gpu H100 --driver 580 --fail-on degraded", 1),
        (
            "R/asr --gpu H100 --driver 580 --fail-on degraded --ignore PtxJit",
            0,
        ),
        ("R/asr --gpu A100 --gpu H100 --driver 550", 1),
        ("R/asr --gpu A100 --gpu H100 --driver 550 --require any", 0),
        ("R/asr --gpu H100 --driver 5800", 2),
    ] {
        assert_eq!(
            repository.run(&format!("check {arguments}")).status,
            Some(status),
            "{arguments}"
        );
    }
}

#[test]
fn of_manifests_only_the_nodes_that_each_selects_are_required() {
    let repository = Repository::new();
    repository.write_deployments(
        "app.yaml",
        &[("legacy", json!({ "tier": "old" })), ("asr", json!({}))],
    );
    let check = |flags: &str| {
        repository.run(&format!(
            "check -f app.yaml --fleet pools.yaml -o json{flags}"
        ))
    };
    assert_eq!(check("").exits(0).json()["passed"], true);

    let strict = check(" --require all").exits(1).json();
    let passed = [0, 1].map(|at| strict["templates"][at]["passed"].clone());
    assert_eq!(passed, [true, false]);
    assert_eq!(
        [
            &strict["verdict"],
            &strict["findings"][0]["code"],
            &strict["gate"]["require"]
        ],
        ["incompatible", "PtxTooNew", "all"]
    );
    check(" --require all --ignore PtxTooNew").exits(0);
}

#[test]
fn all_nodes_have_not_passed_while_one_could_not_be_judged() {
    let repository = Repository::new();
    let nodes = json!({ "kind": "List", "items": [node("a", H100, "550.54.15"), bare_node("b")] });
    repository.write("nodes.json", &nodes.to_string());
    repository.run("check R/vision --fleet nodes.json").exits(0);
    let strict = repository
        .run("check R/vision --fleet nodes.json --require all")
        .exits(3);
    assert_says(
        strict.stdout,
        &["Not judged on 1 node whose GPU is not known"],
    );
}

#[test]
fn each_cause_is_told_once_with_its_nodes() {
    let repository = Repository::new();
    let root = Rootfs::default();
    root.program("app/trainer", "", "");
    repository.registry.push("plain", &root.image());
    let pinned = json!({ "pool": "h100" });
    repository.write_deployments(
        "app.yaml",
        &[
            ("vision", json!({})),
            ("legacy", json!({})),
            ("asr", pinned),
        ],
    );
    repository.assert_golden(
        "check/text.txt",
        &[
            "check R/asr --gpu H100 --driver 550.144.03",
            "check R/asr --gpu H100 --driver 580.65.06 --fail-on degraded",
            "check R/legacy --fleet pools.yaml",
            "check R/legacy --fleet pools.yaml -l tier=new -o wide",
            "check R/rtx --fleet pools.yaml",
            "check R/plain --fleet pools.yaml",
            "check -f app.yaml --fleet pools.yaml",
        ],
    );
}
