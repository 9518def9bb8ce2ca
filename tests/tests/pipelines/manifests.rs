//! `check -f` on files as people save them.

use crate::pipeline::{JOB, Pipeline};
use cudafit_tests::{
    assert_says,
    cluster::VOLTA_TO_HOPPER,
    objects::{H100, P100, node},
    process::Output,
    rootfs::{Rootfs, kernels},
};
use serde_json::json;

fn plain(text: &str) -> Vec<u8> {
    text.into()
}

#[test]
fn every_way_of_saving_a_manifest_gives_the_same_answer() {
    let pipeline = Pipeline::new();
    let answer = |output: Output| {
        let mut answer = output.exits(1).json();
        answer["templates"][0]["location"].take();
        answer
    };
    let expected = answer(pipeline.check(JOB, plain));
    assert_eq!(
        (&expected["verdict"], &expected["findings"][0]["code"]),
        (&json!("incompatible"), &json!("NoKernelImage"))
    );
    let as_json = &cudafit_cluster::yaml::objects(JOB.as_bytes()).unwrap()[0].1;
    let secret = "kind: Secret\napiVersion: v1\n";
    for text in [
        format!("\u{feff}{JOB}"),
        JOB.replace('\n', "\r\n"),
        format!("---\n# Source: chart/empty.yaml\n---\n\n---\n{secret}--- # next\n{JOB}...\n"),
        JOB.replace("gpu: 1", "gpu: \"1\"\n              cpu: 0.5\n              memory: 1e9"),
        JOB.replace("  name: trainer", "  name: earlier\n  name: trainer"),
        JOB.replace(
            "      containers:",
            "      volumes: [{name: a, secret: {defaultMode: 0644, optional: yes}}]\n      containers:",
        ),
        format!("x: &a {{nvidia.com/gpu: 1}}\ny: &b {{<<: *a}}\n{}", JOB.replace("nvidia.com/gpu: 1", "<<: [*b]")),
        format!("{as_json:#}").replace("  ", "\t"),
        format!("{}\n{as_json}", json!({ "kind": "Secret" })),
        json!({ "kind": "List", "items": [{ "kind": "JobList", "items": [as_json] }] }).to_string(),
    ] {
        assert_eq!(answer(pipeline.check(&text, plain)), expected, "{text}");
    }
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            answer(pipeline.check(&format!("\u{feff}{JOB}"), |text| {
                text.encode_utf16().flat_map(unit).collect()
            })),
            expected
        );
    }
}

#[test]
fn a_broken_manifest_gets_its_file_and_line() {
    let pipeline = Pipeline::new();
    for (text, words) in [
        (
            JOB.replace("image: IMAGE", "image: [IMAGE]"),
            "job.yaml:12: spec.template.spec.containers.0.image",
        ),
        (
            format!("kind: Secret\n---\n{}", JOB.replace("- name", "  name")),
            "job.yaml:13: spec.template.spec.containers",
        ),
        (JOB.replace("          image", "\timage"), "line 12"),
        (
            format!("{JOB}---\nname: no kind\n"),
            "job.yaml:17: this is no Kubernetes object",
        ),
        (format!("```yaml\n{JOB}```\n"), "at line 1"),
        ("# nothing\n".to_owned(), "job.yaml holds no objects"),
    ] {
        assert_says(
            pipeline.check(&text, plain).exits(2).stderr,
            &["job.yaml", words],
        );
    }
    assert_says(
        pipeline
            .check(&JOB.replace("IMAGE", "dir:/"), plain)
            .exits(2)
            .stderr,
        &["not an image reference"],
    );
}

#[test]
fn templates_are_found_in_custom_resources_and_in_directories() {
    let pipeline = Pipeline::new();
    let spec = cudafit_tests::objects::pod("any", &pipeline.image)["spec"].take();
    let template = json!({ "template": { "spec": spec } });
    for (file, kind, spec) in [
        (
            "all/a.json",
            "PyTorchJob",
            json!({ "pytorchReplicaSpecs": { "Master": template, "Worker": template } }),
        ),
        (
            "all/b.yaml",
            "RayCluster",
            json!({ "workerGroupSpecs": [template] }),
        ),
        (
            "all/below/c.yml",
            "JobSet",
            json!({ "replicatedJobs": [{ "template": { "spec": template } }] }),
        ),
    ] {
        pipeline.plugin.write(
            file,
            json!({ "kind": kind, "metadata": { "name": "it" }, "spec": spec }).to_string(),
        );
    }
    pipeline.plugin.write("all/README.md", "not: [a manifest");
    let kinds = |flags| {
        Vec::from_iter(
            pipeline.run(flags).exits(0).json()["templates"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["kind"].clone()),
        )
    };
    assert_eq!(
        kinds("-f all -o json"),
        ["PyTorchJob", "PyTorchJob", "RayCluster"]
    );
    assert_eq!(kinds("-f all -R -o json")[3], "JobSet");
    let on_one_gpu = |gpu| {
        pipeline.plugin.run(&[
            "check",
            "-f",
            pipeline.plugin.home.path().join("all").to_str().unwrap(),
            "--gpu",
            gpu,
            "--driver",
            "550",
        ])
    };
    assert_eq!(
        [on_one_gpu("A100").status, on_one_gpu("P100").status],
        [Some(0), Some(1)]
    );
}

#[test]
fn saved_nodes_that_share_a_name_all_count() {
    let pipeline = Pipeline::new();
    let nodes = [
        node("gpu-0", H100, "550.54.15"),
        node("gpu-0", P100, "535.104.05"),
    ];
    pipeline.plugin.write(
        "fleet",
        json!({ "kind": "List", "items": nodes }).to_string(),
    );
    assert_says(
        pipeline.run(&pipeline.image).success(),
        &["runs on 1 node", "cannot run on 1 node"],
    );
}

#[test]
fn an_image_that_runs_on_no_gpu_gets_its_reason_though_no_selected_node_is_known() {
    let pipeline = Pipeline::new();
    let root = Rootfs::default();
    root.library("libcublas.so.12", "", "");
    root.program("app/trainer", &kernels(VOLTA_TO_HOPPER), "libcublas.so.12");
    std::fs::remove_file(root.path("libcublas.so.12")).unwrap();
    let image = pipeline.registry.push("broken", &root.image());
    let job = JOB
        .replace("IMAGE", &image)
        .replace("p100", "not-in-the-fleet");
    pipeline.plugin.write("job.yaml", job);
    assert_says(
        pipeline.run("-f job.yaml").exits(1).stdout,
        &["cannot run on any GPU", "needs libcublas.so.12"],
    );
    assert_eq!(
        pipeline.run("-f job.yaml -o json").json()["findings"][0]["code"],
        "MissingLibrary"
    );
}
