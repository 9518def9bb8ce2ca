//! What is read from a pod, and which template it is of.

use super::*;
use serde_json::{Value, json};

fn request(pod: Value) -> Option<GpuRequest> {
    GpuRequest::as_running(&serde_json::from_value(pod).unwrap(), &Policy::default())
}

fn limited(name: &str, resource: &str, count: &str) -> Value {
    json!({ "name": name, "image": "i", "resources": { "limits": { resource: count } } })
}

#[test]
fn a_pod_is_known_to_be_of_a_template_whatever_controllers_and_admission_add() {
    let with = |args: &str, term: Value, labels: Value| {
        let mut main = limited("main", "nvidia.com/gpu", "1");
        main["args"] = json!([args]);
        let required = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
        let spec = json!({ "containers": [main], "nodeSelector": labels, "affinity": { "nodeAffinity": required } });
        request(json!({ "spec": spec })).unwrap()
    };
    let has = |key: &str| json!({ "key": key, "operator": "Exists" });
    let own = || json!({ "matchExpressions": [has("a")] });
    let pool = || json!({ "pool": "t4" });
    let template = with("--fast", own(), pool());
    for (pod, is_of_it) in [
        (
            with("--fast", own(), json!({ "pool": "t4", "more": "x" })),
            true,
        ),
        (
            with(
                "--fast",
                json!({ "matchExpressions": [has("a"), has("b")] }),
                pool(),
            ),
            true,
        ),
        (
            with(
                "--fast",
                json!({ "matchFields": [has("metadata.name")] }),
                pool(),
            ),
            true,
        ),
        (
            with("--fast", json!({ "matchExpressions": [has("b")] }), pool()),
            false,
        ),
        (with("--fast", own(), json!({ "pool": "h100" })), false),
        (with("--slow", own(), pool()), false),
    ] {
        assert_eq!(pod.may_be_made_from(&template), is_of_it, "{pod:?}");
    }
    assert!(with("--rank=3", own(), pool()).may_be_made_from(&with(
        "--rank=$(INDEX)",
        own(),
        pool()
    )));
}

fn visible(name: &str, value: &str) -> Value {
    json!({ "name": name, "image": "i", "env": [{ "name": "NVIDIA_VISIBLE_DEVICES", "value": value }] })
}

#[test]
fn only_containers_that_get_a_gpu_are_listed() {
    let spec = json!({
        "runtimeClassName": "nvidia",
        "resourceClaims": [{ "name": "c", "resourceClaimTemplateName": "t" }],
        "initContainers": [limited("init", "nvidia.com/mig-1g.5gb.shared", "1")],
        "containers": [
            limited("whole", "nvidia.com/gpu", "1"),
            limited("zero", "nvidia.com/gpu", "0"),
            limited("nic", "nvidia.com/hostdev", "1"),
            visible("all", "all"),
            visible("void", "void"),
            { "name": "claimed", "image": "i", "resources": { "claims": [{ "name": "c" }] } },
        ],
    });
    let containers = request(json!({ "spec": spec })).unwrap().containers;
    let found = Vec::from_iter(
        containers
            .iter()
            .map(|it| (it.name.as_str(), it.claims.named.len())),
    );
    assert_eq!(
        found,
        [("init", 0), ("whole", 0), ("all", 0), ("claimed", 1)]
    );

    let without_runtime = json!({ "spec": { "containers": [visible("all", "all")] } });
    assert_eq!(request(without_runtime), None);
}

#[test]
fn shares_of_a_gpu_count_under_each_scheduler_and_so_does_what_the_policy_lists() {
    let policy = Policy {
        gpu_resources: vec!["example.com/gpu".to_owned()],
        ..Policy::default()
    };
    let half = json!({ "gpu-fraction": "0.5" });
    let named = json!({ "gpu-memory": "2000", names::KAI_CONTAINER: "second" });
    for (annotations, resource, expected) in [
        (json!({}), "volcano.sh/vgpu-number", "second"),
        (json!({}), "volcano.sh/gpu-memory", "second"),
        (json!({}), "nvidia.com/gpumem", "second"),
        (json!({}), "example.com/gpu", "second"),
        (
            json!({}),
            "deviceclass.resource.kubernetes.io/own",
            "second",
        ),
        (json!({}), "nvidia.com/priority", ""),
        (json!({}), "amd.com/gpu", ""),
        (half, "cpu", "first"),
        (named, "cpu", "second"),
        (json!({ names::KAI_CONTAINER: "second" }), "cpu", ""),
    ] {
        let containers = [
            limited("first", "cpu", "1"),
            limited("second", resource, "1"),
        ];
        let pod = json!({ "metadata": { "annotations": annotations }, "spec": { "containers": containers, "schedulerName": "kai" } });
        let request = GpuRequest::of_pod(&serde_json::from_value(pod).unwrap(), &policy);
        let found = request.into_iter().flat_map(|it| it.containers);
        let names = Vec::from_iter(found.map(|it| it.name));
        assert_eq!(names.join(" "), expected, "{annotations} {resource}");
    }
    let by_default = json!({ "containers": [limited("first", "cpu", "1")] });
    let metadata = json!({ "annotations": { "gpu-memory": "2000" } });
    assert_eq!(
        request(json!({ "metadata": metadata, "spec": by_default })),
        None
    );
}

#[test]
fn a_running_pod_is_judged_by_what_was_pulled_and_has_not_finished() {
    let containers = ["done", "pulled", "alias", "loaded", "changed", "retagged"]
        .map(|name| limited(name, "nvidia.com/gpu", "1"));
    let statuses = json!([
        { "name": "done", "state": { "terminated": { "exitCode": 0 } } },
        { "name": "pulled", "image": "docker.io/i:latest", "imageID": "docker.io/i@sha256:1", "state": { "terminated": { "exitCode": 1 } } },
        { "name": "alias", "image": "docker.io/i:alias", "imageID": "docker.io/i@sha256:1", "ready": true },
        { "name": "retagged", "image": "docker.io/i:old", "imageID": "docker.io/i@sha256:4" },
        { "name": "loaded", "imageID": "sha256:2" },
        { "name": "changed", "image": "docker.io/old", "imageID": "docker.io/old@sha256:3" },
    ]);
    let pod = json!({ "spec": { "containers": containers }, "status": { "containerStatuses": statuses } });
    let images = Vec::from_iter(
        request(pod)
            .unwrap()
            .containers
            .into_iter()
            .map(|it| it.image),
    );
    assert_eq!(images, ["i@sha256:1", "i@sha256:1", "i", "i", "i"]);
}
