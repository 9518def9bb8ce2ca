//! The files that `--fleet` takes. A saved `Fleet` is tried in the cluster's tests, where an operator writes it.

use crate::repository::{POOLS, Repository};
use cudafit_tests::assert_says;
use serde_json::json;

#[test]
fn a_list_of_pools_gives_the_same_answer_however_it_is_written() {
    let repository = Repository::new();
    let answer = |text: &str| {
        repository.write("other", text);
        repository
            .run("check R/asr --fleet other --require all -o json")
            .exits(1)
            .json()
    };
    let expected = answer(POOLS);
    assert_eq!(expected["profiles"].as_array().unwrap().len(), 4);

    let (_, bare) = POOLS.split_once("pools:\n").unwrap();
    let as_json = cudafit_cluster::yaml::objects(POOLS.as_bytes())
        .unwrap()
        .remove(0)
        .1;
    for text in [
        bare.to_owned(),
        format!("pools:\n{bare}"),
        format!("\u{feff}---\n# Ours\n{}", POOLS.replace('\n', "\r\n")),
        format!("{as_json:#}"),
    ] {
        assert_eq!(answer(&text), expected, "{text}");
    }
    let listed = repository
        .run("nodes --fleet pools.yaml -l tier=old")
        .success();
    assert!(
        listed.contains("v100") && !listed.contains("a100"),
        "{listed}"
    );
}

#[test]
fn a_mistake_in_a_fleet_gets_its_file_and_line() {
    let repository = Repository::new();
    for (text, words) in [
        (
            POOLS.replace("gpu: V100", "gpu: V1000"),
            "fleet:4: pools.1.gpu",
        ),
        (
            POOLS.replace("name: a100", "name: t4"),
            "fleet:5: pools.2.name: another pool has this name",
        ),
        (
            POOLS.replace("labels: {pool: h100", "label: {pool: h100"),
            "unknown field `label`",
        ),
        (
            POOLS.replace("550.144.03", "570.10"),
            "put this version in quotes",
        ),
        (
            POOLS.replace("schemaVersion: 1", "schemaVersion: 2"),
            "fleet:1: schemaVersion",
        ),
        ("pools: []".to_owned(), "it lists no pool"),
        (
            "kind: Fleet\nspec: {schemaVersion: 2}".to_owned(),
            "cannot read version 2",
        ),
        (
            "kind: Fleet\nspec: {schemaVersion: 1}".to_owned(),
            "fleet:2: spec: missing field",
        ),
        ("# nothing".to_owned(), "holds no nodes"),
    ] {
        repository.write("fleet", &text);
        assert_says(
            repository.run("nodes --fleet fleet").exits(2).stderr,
            &[words],
        );
    }
}

#[test]
fn a_label_that_the_pools_do_not_list_leaves_open_what_depends_on_it() {
    let repository = Repository::new();
    let product = json!({ "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3" });
    let hint = "It selects by nvidia.com/gpu.product";
    for (image, labels, status, words) in [
        ("legacy", product.clone(), 3, hint),
        ("vision", product.clone(), 0, hint),
        ("rtx", product, 1, hint),
        (
            "legacy",
            json!({ "nvidia.com/gpu.compute.major": "9" }),
            1,
            "cannot run on pool h100",
        ),
        (
            "legacy",
            json!({ "cudafit.dev/compute-capability": "7.5" }),
            0,
            "runs on pool t4",
        ),
        (
            "legacy",
            json!({ "nvidia.com/gpu.present": "true" }),
            0,
            "runs on pools",
        ),
        (
            "vision",
            json!({ "pool": "l4" }),
            3,
            "excluded by the nodeSelector pool=l4",
        ),
    ] {
        repository.write_deployments("app.yaml", &[(image, labels)]);
        let checked = repository.run("check -f app.yaml --fleet pools.yaml");
        assert_says(checked.exits(status).stdout, &[words]);
    }
}
