//! `-o sarif` and `-o markdown`, read by the schema and by GitHub's parser.

use crate::repository::Repository;
use cudafit_tests::{
    assert_says,
    cluster::BLACKWELL_ONLY,
    formats::{html_of_markdown, sarif_errors},
    objects::{pod, with, workload},
    rootfs::{Rootfs, kernels},
};
use serde_json::{Value, json};

fn repository() -> Repository {
    let repository = Repository::new();
    let pinned = json!({ "pool": "h100" });
    let all = [
        ("vision", json!({})),
        ("legacy", json!({})),
        ("asr", pinned),
    ];
    repository.write_deployments("deploy/app.yaml", &all);
    let task = "kind: Task\nmetadata: {name: test}\nspec: {steps: [{computeResources: {limits: {nvidia.com/gpu: 1}}}]}";
    repository.write("deploy/nightly task.yaml", task);
    repository
}

/// "LEVEL RULE URI:LINE" for each.
fn results_in(log: &Value) -> Vec<String> {
    let mut results = Vec::new();
    for result in log["runs"][0]["results"].as_array().unwrap() {
        let at = &result["locations"][0]["physicalLocation"];
        let words = [
            &result["level"],
            &result["ruleId"],
            &at["artifactLocation"]["uri"],
        ];
        let words = words.map(|it| it.as_str().unwrap()).join(" ");
        results.push(format!("{words}:{}", at["region"]["startLine"]));
    }
    results
}

#[test]
fn every_log_is_valid_and_only_what_fails_the_run_is_an_error() {
    let repository = repository();
    let absolute = repository.plugin.home.path().join("deploy");
    for (arguments, status, levels) in [
        (
            "-f ./deploy --fleet pools.yaml".to_owned(),
            1,
            "warning error warning",
        ),
        (
            format!("-f {} --fleet pools.yaml --require all", absolute.display()),
            1,
            "error error warning",
        ),
        ("R/vision --fleet pools.yaml".to_owned(), 0, ""),
        ("R/legacy --fleet pools.yaml".to_owned(), 0, "warning"),
        ("R/asr --gpu H100 --driver 580".to_owned(), 0, "warning"),
        (
            "R/asr --gpu H100 --driver 580 --fail-on degraded".to_owned(),
            1,
            "error",
        ),
    ] {
        let output = repository
            .run(&format!("check -o sarif {arguments}"))
            .exits(status);
        assert_eq!(sarif_errors(&output.stdout), "", "{arguments}");
        let results = results_in(&output.json());
        let found = Vec::from_iter(results.iter().filter_map(|it| it.split(' ').next()));
        assert_eq!(found.join(" "), levels, "{arguments}");
    }

    let output = repository.run("check -o sarif -f ./deploy --fleet pools.yaml");
    assert_says(
        results_in(&output.json()).join("\n"),
        &[
            "error PtxTooNew deploy/app.yaml:",
            "NotJudged deploy/nightly%20task.yaml:3",
        ],
    );
    let spoiled = output.stdout.replace("%20", " ");
    assert_says(sarif_errors(&spoiled), &["uri-reference"]);
}

#[test]
fn both_formats_are_as_their_golden_files() {
    let repository = repository();
    repository.assert_golden(
        "check/markdown.txt",
        &["check -f deploy --fleet pools.yaml -o markdown"],
    );
    let log = repository
        .run("check -f deploy --fleet pools.yaml -o sarif")
        .stdout;
    let log = log.replace(env!("CARGO_PKG_VERSION"), "VERSION");
    cudafit_tests::golden::assert_matches("check/sarif.json", &log);
}

#[test]
fn a_name_from_a_manifest_or_an_image_stays_text() {
    const NAME: &str = "``` | <img src=x> [a](1) {0} @team www.example.com\n# `";
    let repository = Repository::new();
    let root = Rootfs::default();
    root.program(&format!("app/{NAME}"), &kernels(BLACKWELL_ONLY), "");
    repository.registry.push("marked", &root.image());
    let mut marked = pod("marked", "R/marked");
    marked["spec"]["containers"][0]["command"] = json!([format!("/app/{NAME}")]);
    let job = with(
        workload("Job", &marked),
        json!({ "metadata": { "name": NAME } }),
    );
    repository.write("job.json", &job.to_string());
    let check = |format| {
        repository
            .run(&format!("check -f job.json --fleet pools.yaml -o {format}"))
            .exits(1)
    };

    let html = html_of_markdown(&check("markdown").stdout);
    assert_eq!(html.matches("<td>").count(), 4, "{html}");
    assert_says(&html, &["&lt;img src=x&gt;"]);
    let parts = html.split("<code>").skip(1);
    let outside_code: String = parts
        .map(|it| it.split_once("</code>").unwrap().1)
        .collect();
    for word in ["img", "team", "example", "<a ", "<h1"] {
        assert!(!outside_code.contains(word), "{word} in {html}");
    }

    let log = check("sarif");
    assert_eq!(sarif_errors(&log.stdout), "");
    let message = log.json()["runs"][0]["results"][0]["message"]["text"].take();
    assert_says(message.as_str().unwrap(), &[r"\[a\](1) {{0}}"]);
}
