//! How `probe.gpuOperator` and `probe.privileged` combine with the user's other values.

use crate::{object, render};
use serde_json::{Value, json};

const CDI_REQUEST: &str = "nvidia.cdi.k8s.io/container.probe";
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// The template of the probe's pods, given the values under `probe`.
fn pod(values: &Value) -> Value {
    let rendered = render(&format!("--set-json probe={values}")).success();
    object(&rendered, "DaemonSet")["spec"]["template"].take()
}

#[test]
fn gpu_operator_gives_a_runtime_class_or_a_cdi_request_unless_the_user_has_given_one() {
    let all = "management.nvidia.com/gpu=all";
    for (values, class, annotations) in [
        (json!({ "gpuOperator": false }), None, Value::Null),
        (json!({ "gpuOperator": true }), Some("nvidia"), Value::Null),
        (
            json!({ "gpuOperator": true, "runtimeClassName": "own" }),
            Some("own"),
            Value::Null,
        ),
        (
            json!({ "gpuOperator": "nri" }),
            None,
            json!({ CDI_REQUEST: all }),
        ),
        (
            json!({ "gpuOperator": "nri", "runtimeClassName": "crun", "podAnnotations": { "team": "ml" } }),
            Some("crun"),
            json!({ CDI_REQUEST: all, "team": "ml" }),
        ),
        (
            json!({ "gpuOperator": "nri", "podAnnotations": { CDI_REQUEST: "own" } }),
            None,
            json!({ CDI_REQUEST: "own" }),
        ),
    ] {
        let pod = pod(&values);
        assert_eq!(pod["spec"]["runtimeClassName"].as_str(), class, "{values}");
        assert_eq!(pod["metadata"]["annotations"], annotations, "{values}");
        // The annotation's key ends with this name.
        assert_eq!(pod["spec"]["containers"][0]["name"], "probe");
    }
}

#[test]
fn gpu_operator_narrows_each_of_the_users_terms_and_keeps_the_rest_of_their_placement() {
    let alone = pod(&json!({ "gpuOperator": true }));
    let our_term = &alone["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0];
    let ours = our_term["matchExpressions"].as_array().unwrap().as_slice();

    let pool = json!({ "key": "pool", "operator": "Exists" });
    let named = json!([{ "key": "metadata.name", "operator": "In", "values": ["a"] }]);
    let preferred = json!([{ "weight": 7, "preference": { "matchExpressions": [pool] } }]);
    let mut affinity = json!({
        "nodeAffinity": {
            REQUIRED: { "nodeSelectorTerms": [{ "matchExpressions": [pool] }, { "matchFields": named }, {}] },
            "preferredDuringSchedulingIgnoredDuringExecution": preferred,
        },
        "podAntiAffinity": { REQUIRED: [{ "topologyKey": "zone", "labelSelector": {} }] },
    });
    let values =
        json!({ "gpuOperator": true, "affinity": affinity, "nodeSelector": { "team": "ml" } });
    let combined = pod(&values);
    assert_eq!(combined, pod(&values));

    let both = [&[pool], ours].concat();
    affinity["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] = json!([
        { "matchExpressions": both }, { "matchFields": named, "matchExpressions": ours }, {},
    ]);
    assert_eq!(combined["spec"]["affinity"], affinity);
    assert_eq!(
        combined["spec"]["nodeSelector"],
        json!({ "kubernetes.io/os": "linux", "team": "ml" })
    );
}

/// NVIDIA's hook refuses the variable in an unprivileged container, and server-side apply a name that comes twice.
#[test]
fn only_a_privileged_probe_asks_for_the_mig_devices_and_the_users_variable_replaces_ours() {
    let name = "NVIDIA_MIG_MONITOR_DEVICES";
    let other = json!({ "name": "RUST_LOG", "value": "debug" });
    let own = json!({ "name": name, "value": "" });
    for (values, expected) in [
        (json!({ "gpuOperator": true }), vec![]),
        (json!({ "privileged": true }), vec!["all"]),
        (json!({ "privileged": true, "env": [other] }), vec!["all"]),
        (json!({ "privileged": true, "env": [own, other] }), vec![""]),
    ] {
        let variables = pod(&values)["spec"]["containers"][0]["env"].take();
        let mut found = Vec::new();
        for variable in variables.as_array().unwrap() {
            if variable["name"] == name {
                found.push(variable["value"].as_str().unwrap());
            }
        }
        assert_eq!(found, expected, "{values}");
    }
}
