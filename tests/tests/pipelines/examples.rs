//! The examples in the page on pipelines, as far as they can run without GitHub and GitLab.

use crate::repository::{POOLS, Repository};
use cudafit_cluster::yaml;
use cudafit_tests::{
    assert_says,
    cluster::{BLACKWELL_ONLY, VOLTA_TO_HOPPER},
    formats::sarif_errors,
    objects::{pod, workload},
    process::{Output, run},
    rootfs::Rootfs,
    tool,
};
use serde_json::{Value, json};
use std::{fs, process::Command};

const PAGE: &str = include_str!("../../../docs/pipelines.md");

/// The first block of YAML under a heading.
fn example(heading: &str) -> &'static str {
    let (_, section) = PAGE.split_once(heading).unwrap();
    let (_, start) = section.split_once("```yaml\n").unwrap();
    start.split_once("```").unwrap().0
}

fn parsed(text: &str) -> Value {
    yaml::objects(text.as_bytes()).unwrap().remove(0).1
}

fn saved_by_docker(kernels: &str) -> Vec<u8> {
    let trainer = Rootfs::trainer(kernels);
    let listing = json!([{ "Config": "config.json", "Layers": ["layer.tar"] }]);
    let archive = Rootfs::default();
    archive
        .file("config.json", trainer.image().config_blob())
        .file("layer.tar", trainer.tar())
        .file("manifest.json", listing.to_string());
    archive.tar()
}

fn run_script(repository: &Repository, script: &str) -> Output {
    let plugin = repository.plugin.command(&[]);
    let folder = std::path::Path::new(plugin.get_program()).parent().unwrap();
    let set = plugin
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    run(Command::new("bash")
        .args(["-e", "-c", script])
        .envs(set)
        .env("PATH", format!("{}:/usr/bin:/bin", folder.display()))
        .env("GITHUB_STEP_SUMMARY", "summary.md")
        .current_dir(repository.plugin.home.path()))
}

#[test]
fn each_job_fails_just_for_an_image_that_does_not_fit_and_leaves_its_reports() {
    let github = parsed(example("### GitHub"));
    let steps = github["jobs"]["check"]["steps"].as_array().unwrap();
    let step = steps.iter().find(|step| step["name"] == "Check").unwrap();
    let gitlab = parsed(example("### GitLab"));
    let lines = gitlab["gpu"]["script"].as_array().unwrap().iter();
    let gitlab_script = Vec::from_iter(lines.map(|it| it.as_str().unwrap())).join("\n");

    for (kernels, status, heading) in [
        (VOLTA_TO_HOPPER, 0, "passed"),
        (BLACKWELL_ONLY, 1, "1 of 1 failed"),
    ] {
        let repository = Repository::new();
        let root = repository.plugin.home.path();
        let job = workload("Job", &pod("trainer", "registry.example.com/trainer:v4"));
        fs::create_dir(root.join("deploy")).unwrap();
        repository.write("deploy/job.json", &job.to_string());
        repository.write("fleet.yaml", POOLS);
        repository
            .plugin
            .write("trainer.tar", saved_by_docker(kernels));

        run_script(&repository, step["run"].as_str().unwrap()).exits(status);
        run_script(&repository, &gitlab_script).exits(status);
        let read = |file: &str| fs::read_to_string(root.join(file)).unwrap();
        assert_eq!(sarif_errors(&read("cudafit.sarif")), "");
        for page in ["summary.md", "cudafit.md"] {
            assert_says(read(page), &[&format!("## cudafit: {heading}")]);
        }
    }
}

#[test]
fn the_list_of_pools_is_read_and_the_workflow_passes_actionlint() {
    let repository = Repository::new();
    repository.write("fleet.yaml", example("## The fleet"));
    assert_says(
        repository.run("nodes --fleet fleet.yaml").success(),
        &["inference", "training"],
    );

    let workflow = repository.plugin.write("gpu.yml", example("### GitHub"));
    run(Command::new(tool("lint/bin/actionlint")).arg(workflow)).success();
}
