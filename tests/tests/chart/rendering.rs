//! What the chart renders is valid for the operator, Prometheus and the API server.

use crate::{example_names, object, render};
use cudafit_cluster::yaml;
use cudafit_tests::{
    assert_says, binary, checkout, control_plane::ControlPlane, process::run, rootfs::Rootfs, tool,
};
use serde_json::json;
use std::process::Command;

#[test]
fn it_renders_the_same_twice_with_no_certificate_and_refuses_mistaken_values() {
    let rendered = render("").success();
    assert_eq!(rendered, render("").success());
    assert!(!rendered.contains("caBundle") && !rendered.contains("kind: Secret"));
    for (flags, words) in [
        ("--set config.mode=strict", "mode"),
        ("--set config.likely=never", "likely"),
        ("--set config.severities.PtxToNew=note", "PtxToNew"),
        ("--set operator.replica=3", "replica"),
        ("--set operator.ports.metrics=9443", "must differ"),
        ("--set operator.ports.webhooks=443", "webhooks"),
        ("--set operator.listenAddress=localhost", "listenAddress"),
        ("--set workloadIdentity.aws=reader", "aws"),
        ("--set workloadIdentity.gcp=me@example.com", "gcp"),
        ("--set workloadIdentity.azure=true", "azure"),
        (
            "--set workloadIdentity.aws=true,workloadIdentity.namespaces={a},config.registries.workloadIdentity.namespaces={b}",
            "not both",
        ),
        (
            "--set config.registries.workloadIdentity.namespaces={a}",
            "has no cloud",
        ),
        (
            "--set operator.hostNetwork=true,workloadIdentity.gcp=true",
            "node's identity",
        ),
        (
            "--set operator.hostNetwork=true,config.registries.workloadIdentity.clouds={gcp}",
            "node's identity",
        ),
        ("--set config.gpuResources={a'||true||'}", "gpuResources"),
        ("--set tls.secretName=own", "caBundle"),
        ("--set probe=null", "missing property 'probe'"),
        ("--set probe.gpuOperator=cdi", "gpuOperator"),
        (
            "--set probe.gpuOperator=nri,probe.runtimeClassName=nvidia",
            "deletes the class nvidia",
        ),
    ] {
        assert_says(render(flags).exits(1).stderr, &[words]);
    }
}

#[test]
fn every_documented_setting_passes_through_the_chart_to_the_operator() {
    let (files, manual) = (
        Rootfs::default(),
        std::fs::read_to_string(checkout("docs/configuration.md")).unwrap(),
    );
    for example in manual
        .split("```yaml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
    {
        files.file(
            "values.json",
            json!({ "config": yaml::objects(example.as_bytes()).unwrap()[0].1 }).to_string(),
        );
        let config = object(
            &render(&format!("-f {}", files.path("values.json").display())).success(),
            "ConfigMap",
        );
        files.file(
            "config.yaml",
            config["data"]["config.yaml"].as_str().unwrap(),
        );
        run(Command::new(binary("cudafit-operator"))
            .arg("check-config")
            .arg(files.path("config.yaml")))
        .success();
    }
}

#[test]
fn every_code_can_be_given_a_severity_in_any_case() {
    for code in cudafit_compat::Code::ALL {
        let lower = code.to_string().to_lowercase();
        render(&format!(
            "--set config.severities.{code}=note,config.severities.{lower}=note"
        ))
        .success();
    }
}

#[test]
fn a_runtime_of_none_is_not_taken_for_an_unknown_one() {
    let config = object(&render("--set config.runtime=none").success(), "ConfigMap");
    let file = config["data"]["config.yaml"].as_str().unwrap();
    assert_eq!(
        yaml::objects(file.as_bytes()).unwrap()[0].1["runtime"],
        "none"
    );
}

#[test]
fn the_right_to_read_logs_goes_with_its_setting() {
    for (flags, may_read) in [("", true), ("--set config.outcomes.readLogs=false", false)] {
        assert_eq!(render(flags).success().contains("pods/log"), may_read);
    }
}

#[test]
fn the_options_add_their_objects_and_prometheus_accepts_the_alerts() {
    let rendered = render(
        "--set tls.certManager.enabled=true,monitoring.serviceMonitor=true,monitoring.alerts=true",
    )
    .success();
    assert_eq!(
        object(&rendered, "Certificate")["spec"]["dnsNames"],
        json!(["cudafit.cudafit.svc"])
    );
    assert_says(
        object(&rendered, "Deployment").to_string(),
        &["--tls-dir", "cudafit-issued-tls"],
    );
    assert_eq!(
        object(&rendered, "ServiceMonitor")["spec"]["selector"]["matchLabels"],
        object(&rendered, "Service")["metadata"]["labels"]
    );
    let dashboard = &object(
        &render("--set monitoring.dashboard=true -s templates/monitoring.yaml").success(),
        "ConfigMap",
    );
    assert_eq!(
        dashboard["metadata"]["labels"],
        json!({ "grafana_dashboard": "1" })
    );
    assert_eq!(
        dashboard["data"]["cudafit.json"],
        std::fs::read_to_string(checkout("charts/cudafit/files/dashboard.json")).unwrap()
    );
    let promtool = tool("promtool/usr/bin/promtool");
    let files = Rootfs::default();
    files.file(
        "rules.json",
        object(&rendered, "PrometheusRule")["spec"].to_string(),
    );
    assert_says(
        run(Command::new(promtool)
            .args(["check", "rules"])
            .arg(files.path("rules.json")))
        .success(),
        &["13 rules"],
    );
}

#[test]
fn the_api_server_accepts_the_manifests_at_the_restricted_level_and_every_example() {
    let dir = Rootfs::default();
    let plane = ControlPlane::start_at(
        dir.root(),
        "127.0.0.1",
        cudafit_tests::process::free_port(),
        "--endpoint-reconciler-type=none --allow-privileged",
    );
    let apply = |flags: &str, path| {
        run(plane
            .kubectl_command(&format!("apply {flags}"))
            .arg(checkout(path)))
        .exits(0)
    };
    plane
        .kubectl("create namespace cudafit --save-config")
        .success();
    plane
        .kubectl("label namespace cudafit pod-security.kubernetes.io/warn=restricted")
        .success();
    assert_eq!(apply("-k", "manifests").stderr, "");
    plane
        .kubectl("wait --for=condition=established crd --all")
        .success();
    for (flags, path) in [("-f", "manifests/examples"), ("-k", "manifests/uninstall")] {
        assert_eq!(apply(flags, path).stderr, "", "{path}");
    }
    for example in example_names() {
        plane
            .kubectl_apply(
                render(&format!(
                    "-f examples/{example}.yaml --set networkPolicy.enabled=true --no-hooks"
                ))
                .success(),
            )
            .success();
    }
}
