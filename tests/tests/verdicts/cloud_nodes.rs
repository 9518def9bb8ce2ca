//! Nodes that have only labels, of their cloud or of GPU Feature Discovery.

use crate::prelude::*;
use cudafit_compat::{
    Code, Container, DriverVersion, Judge, Node, Verdict, tables::gpus::ARCHITECTURES,
};
use cudafit_tests::{
    objects::{bare_node, with},
    process::Output,
};

use serde_json::Value;

fn labelled(key: &str, value: &str) -> Value {
    with(
        bare_node("n"),
        json!({ "metadata": { "labels": { key: value } } }),
    )
}

fn on_node(command: &str, kernels: &str, node: &Value, format: &str) -> Output {
    let plugin = Plugin::default();
    let fleet = plugin.write("fleet.json", node.to_string());
    let root = Rootfs::trainer(kernels);
    plugin.run(&[
        command,
        &root.source(),
        "--fleet",
        fleet.to_str().unwrap(),
        "-o",
        format,
    ])
}

#[test]
fn the_gpu_is_always_judged_and_the_driver_where_the_node_tells_it() {
    let new_ptx = "cuda12-ptx75.fatbin";
    let on_eks = labelled("karpenter.k8s.aws/instance-gpu-name", "t4");
    let on_aks = labelled("node.kubernetes.io/instance-type", "Standard_NC6s_v3");
    let on_gke = |driver: &str| {
        let annotations = json!({ "cloud.google.com/cuda.driver-version.full": driver });
        let node = labelled("cloud.google.com/gke-accelerator", "nvidia-tesla-t4");
        with(node, json!({ "metadata": { "annotations": annotations } }))
    };
    for (node, status, codes) in [
        (on_eks, 0, json!(["PtxJit", "DriverUnknown"])),
        (on_aks, 1, json!(["NoKernelImage", "DriverUnknown"])),
        (on_gke("580.126.20"), 0, json!(["PtxJit"])),
        (on_gke("535.104.05"), 1, json!(["PtxTooNew"])),
    ] {
        let checked = on_node("check", new_ptx, &node, "json")
            .exits(status)
            .json();
        let findings = checked["findings"].as_array().unwrap().iter();
        assert_eq!(
            Value::from_iter(findings.map(|it| it["code"].clone())),
            codes,
            "{node}"
        );
    }
}

#[test]
fn with_no_known_gpu_the_answer_is_unknown_and_says_why() {
    for command in ["check", "matrix"] {
        let output = on_node(command, VOLTA_TO_HOPPER, &bare_node("n"), "json").exits(3);
        assert_says(&output.stderr, &["nothing could be judged"]);
        assert_eq!(output.json()["schemaVersion"], 1);
    }
    on_node("matrix", VOLTA_TO_HOPPER, &bare_node("n"), "html").exits(3);
}

#[test]
fn what_fails_under_an_unknown_driver_fails_under_every_real_one() {
    let mut failures = 0;
    for file in std::fs::read_dir(cudafit_tests::checkout("tests/corpus/reports")).unwrap() {
        let path = file.unwrap().path();
        let report = cudafit_compat::Report::from_json(&std::fs::read(&path).unwrap()).unwrap();
        let judge = Judge::new(&report, &Container::default());
        for architecture in ARCHITECTURES {
            let on = |driver| judge.on(&Node::new(architecture.capability.into(), driver));
            let open = on(DriverVersion::unknown());
            for finding in open
                .findings
                .iter()
                .filter(|it| it.code != Code::DriverUnknown)
            {
                let text = finding.to_string();
                assert!(
                    !text.contains("driver unknown") && !text.contains("65535"),
                    "{text}"
                );
            }
            if open.verdict == Verdict::Incompatible {
                failures += 1;
                for driver in ["470", "535", "580", "595"] {
                    let verdict = on(driver.parse().unwrap()).verdict;
                    assert_eq!(
                        verdict,
                        Verdict::Incompatible,
                        "{path:?} {architecture:?} {driver}"
                    );
                }
            }
        }
    }
    assert!(failures > 100, "{failures}");
}

#[test]
fn labels_that_show_one_gpu_of_a_mixed_node_give_a_warning() {
    for (offered, status, verdict) in [("1", 1, "incompatible"), ("5", 0, "degraded")] {
        let labels = json!({
            "nvidia.com/gpu.product": "Quadro-P400", "nvidia.com/gpu.count": "1", "nvidia.com/gpu.replicas": "1",
            "nvidia.com/cuda.driver-version.full": "570.86.15",
        });
        let gpus = json!({ "nvidia.com/gpu": offered });
        let node = json!({ "metadata": { "labels": labels }, "status": { "capacity": gpus, "allocatable": gpus } });
        let checked = on_node(
            "check",
            VOLTA_TO_HOPPER,
            &with(bare_node("n"), node),
            "json",
        );
        let checked = checked.exits(status);
        assert_eq!(checked.json()["verdict"], verdict);
        assert_eq!(checked.stdout.contains("other GPUs too"), offered == "5");
    }
}
