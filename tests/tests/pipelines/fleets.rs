//! The files that `--fleet` takes. A saved `Fleet` is tried in the cluster's tests, where an operator writes it.

use crate::repository::{POOLS, Repository};
use cudafit_tests::assert_says;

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
