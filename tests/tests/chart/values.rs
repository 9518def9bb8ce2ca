//! What the values for pods and for a cloud's identity do.

use crate::{object, objects, render};
use serde_json::{Value, json};

const ROLE: &str = "arn:aws:iam::111122223333:role/cudafit";
const EMAIL: &str = "cudafit@project.iam.gserviceaccount.com";
const CLIENT: &str = "00000000-1111-2222-3333-444444444444";

fn template(rendered: &str, kind: &str) -> Value {
    object(rendered, kind)["spec"]["template"].take()
}

fn config(rendered: &str) -> Value {
    let map = object(rendered, "ConfigMap");
    objects(map["data"]["config.yaml"].as_str().unwrap()).remove(0)
}

fn account_annotations(rendered: &str) -> Value {
    let mut objects = objects(rendered).into_iter();
    let account =
        objects.find(|it| it["kind"] == "ServiceAccount" && it["metadata"]["name"] == "cudafit");
    account.unwrap()["metadata"]["annotations"].take()
}

#[test]
fn one_value_gives_the_operator_a_clouds_identity_and_has_it_used() {
    let by_default = template(&render("").success(), "Deployment");
    for (cloud, value, annotations) in [
        ("aws", ROLE, json!({ "eks.amazonaws.com/role-arn": ROLE })),
        ("aws", "true", Value::Null),
        (
            "gcp",
            EMAIL,
            json!({ "iam.gke.io/gcp-service-account": EMAIL }),
        ),
        ("gcp", "true", Value::Null),
        (
            "azure",
            CLIENT,
            json!({ "azure.workload.identity/client-id": CLIENT }),
        ),
    ] {
        let rendered = render(&format!("--set workloadIdentity.{cloud}={value}")).success();
        assert_eq!(account_annotations(&rendered), annotations);
        assert_eq!(
            config(&rendered),
            json!({ "registries": { "workloadIdentity": { "clouds": [cloud] } } })
        );
        let pod = &template(&rendered, "Deployment")["metadata"];
        assert_ne!(
            pod["annotations"]["checksum/config"],
            by_default["metadata"]["annotations"]["checksum/config"]
        );
        assert_eq!(
            pod["labels"]["azure.workload.identity/use"] == "true",
            cloud == "azure"
        );
    }
}

#[test]
fn another_role_restarts_the_operator() {
    let [first, second] = ["a", "b"].map(|end| {
        let rendered = render(&format!("--set workloadIdentity.aws={ROLE}-{end}")).success();
        template(&rendered, "Deployment")
    });
    assert_ne!(first, second);
}

#[test]
fn an_identity_adds_to_the_configuration_and_never_drops_a_limit_to_namespaces() {
    let own =
        "config.registries.allow={a.example.com},config.registries.workloadIdentity.clouds={gcp}";
    for (flags, expected) in [
        (
            "workloadIdentity.aws=true,workloadIdentity.gcp=true,workloadIdentity.namespaces={ml}",
            json!({ "clouds": ["gcp", "aws"], "namespaces": ["ml"] }),
        ),
        (
            "workloadIdentity.aws=true,config.registries.workloadIdentity.namespaces={ml}",
            json!({ "clouds": ["gcp", "aws"], "namespaces": ["ml"] }),
        ),
        (
            "workloadIdentity.aws=false,workloadIdentity.namespaces={ml}",
            json!({ "clouds": ["gcp"], "namespaces": ["ml"] }),
        ),
    ] {
        let rendered = render(&format!("--set {own} --set {flags}")).success();
        assert_eq!(
            config(&rendered)["registries"],
            json!({ "allow": ["a.example.com"], "workloadIdentity": expected }),
            "{flags}"
        );
    }
}

#[test]
fn an_empty_list_of_namespaces_is_passed_on_from_either_place() {
    for key in ["workloadIdentity", "config.registries.workloadIdentity"] {
        let flags = format!("--set workloadIdentity.aws=true --set-json {key}.namespaces=[]");
        assert_eq!(
            config(&render(&flags).success())["registries"]["workloadIdentity"],
            json!({ "clouds": ["aws"], "namespaces": [] }),
            "{key}"
        );
    }
}

#[test]
fn on_the_nodes_network_loopback_is_refused_unless_the_user_allows_it() {
    for (flags, expected) in [
        ("probe.hostNetwork=true", Value::Null),
        (
            "operator.hostNetwork=true",
            json!({ "allowLoopback": false }),
        ),
        (
            "operator.hostNetwork=true,config.registries.allowLoopback=true",
            json!({ "allowLoopback": true }),
        ),
        (
            "operator.hostNetwork=true,workloadIdentity.aws=true",
            json!({ "allowLoopback": false, "workloadIdentity": { "clouds": ["aws"] } }),
        ),
    ] {
        let rendered = render(&format!("--set {flags}")).success();
        assert_eq!(config(&rendered)["registries"], expected, "{flags}");
    }
}

#[test]
fn both_listeners_can_be_on_ipv6() {
    let rendered = render("--set operator.listenAddress=::").success();
    let pod = template(&rendered, "Deployment");
    let arguments = pod["spec"]["containers"][0]["args"].as_array().unwrap();
    for argument in ["--listen=[::]:9443", "--metrics-listen=[::]:8080"] {
        assert!(arguments.contains(&json!(argument)), "{arguments:?}");
    }
}

#[test]
fn labels_reach_every_pod_and_cannot_break_a_selector() {
    let labels = r#"{"team":"ml","app.kubernetes.io/name":"x","app.kubernetes.io/component":"x"}"#;
    let flags =
        format!("--set-json operator.podLabels={labels} --set-json probe.podLabels={labels}");
    let rendered = render(&flags).success();
    for (kind, component) in [
        ("Deployment", "operator"),
        ("DaemonSet", "probe"),
        ("Job", "uninstall"),
    ] {
        assert_eq!(
            template(&rendered, kind)["metadata"]["labels"],
            json!({ "team": "ml", "app.kubernetes.io/name": "cudafit", "app.kubernetes.io/component": component })
        );
    }
}

#[test]
fn the_uninstaller_shares_the_operators_nodes_and_nothing_that_could_keep_it_from_starting() {
    let term = json!({ "matchExpressions": [{ "key": "system", "operator": "Exists" }] });
    let nodes = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
    let apart = json!({ "requiredDuringSchedulingIgnoredDuringExecution": [{ "topologyKey": "zone", "labelSelector": {} }] });
    let values = json!({
        "affinity": { "nodeAffinity": nodes, "podAntiAffinity": apart },
        "initContainers": [{ "name": "first", "image": "first" }],
        "hostNetwork": true,
    });
    let rendered = render(&format!(
        "--set-json operator={values} --set-json probe={values}"
    ))
    .success();
    for kind in ["Deployment", "DaemonSet"] {
        let spec = &template(&rendered, kind)["spec"];
        for (field, value) in values.as_object().unwrap() {
            assert_eq!(&spec[field], value, "{kind}");
        }
        assert_eq!(spec["dnsPolicy"], "ClusterFirstWithHostNet");
    }
    let job = &template(&rendered, "Job")["spec"];
    assert_eq!(job["affinity"], json!({ "nodeAffinity": nodes }));
    assert!(job["hostNetwork"].is_null() && job["initContainers"].is_null());
}

/// `helm upgrade --reuse-values` takes the defaults of the old chart, and null takes a default away.
#[test]
fn values_that_an_older_chart_lacked_need_no_defaults() {
    let mut flags = String::from(
        "--set workloadIdentity=null,operator.ports=null,operator.listenAddress=null,operator.affinity=null,probe.gpuOperator=null",
    );
    for component in ["operator", "probe"] {
        for value in ["podLabels", "hostNetwork", "initContainers"] {
            flags.push_str(&format!(",{component}.{value}=null"));
        }
    }
    assert_eq!(render(&flags).success(), render("").success());
}
