//! A failure is not an answer. It is tried again within the deadline, and it outweighs no proof.

use crate::prelude::*;
use cudafit_tests::{
    operator::Operator,
    process::{Process, free_port},
};

use std::time::Instant;

fn answer(status: u16) -> Action {
    Action::Answer(status, Vec::new(), Vec::new())
}

#[test]
fn a_registry_that_fails_for_a_while_costs_no_judgement() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    for (part, status) in [("manifests", 503), ("blobs", 429)] {
        let proxy = Proxy::start(&cluster.registry.host);
        let image = Rootfs::trainer(VOLTA_TO_HOPPER).image();
        let name = proxy.before(&cluster.registry.push(part, &image));
        proxy.on(move |seen| {
            if part == "manifests" || seen.downloads(&image.layers[0]) {
                answer(status)
            } else {
                Action::Pass
            }
        });
        cluster.api.create(&pod(part, &name)).ok();
        let waiting = cluster.marked(part, &format!("answered {status}"));
        assert!(is_gated(&waiting) && compatible(&waiting).contains("Unknown Inspecting"));
        proxy.heal();
        cluster.marked(part, "True Steered");
    }
}

#[test]
fn a_layer_that_was_refused_is_asked_for_again_soon() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let (proxy, image, layer) = stalled(&cluster);
    proxy.on(move |seen| {
        if seen.downloads(&layer) {
            answer(401)
        } else {
            Action::Pass
        }
    });
    cluster.api.create(&pod("early", &image)).ok();
    assert_says(cluster.event("early", "ScanFailed"), &["denied access"]);
    proxy.heal();
    let mut names = (0..).map(|at| format!("later-{at}"));
    until("a pod to be judged", || {
        let name = names.next().unwrap();
        cluster.api.create(&pod(&name, &image)).ok();
        cluster.node_of(&name);
        !is_untouched(&cluster.pods(&name)[0])
    });
}

/// Starts the operator anew, with a proxy between it and the API server.
fn behind_a_proxy(cluster: &mut Cluster) -> (Proxy, Process) {
    let plane = &cluster.plane;
    let port = free_port();
    let mut kubectl = plane.kubectl_command(&format!("proxy --port={port}"));
    kubectl.env("KUBECONFIG", plane.dir.join("operator.kubeconfig"));
    let mut in_the_clear = Process::start(kubectl, &plane.dir.join("kubectl.log"));
    let address = format!("127.0.0.1:{port}");
    in_the_clear.wait_for("kubectl", || std::net::TcpStream::connect(&address).is_ok());
    let proxy = Proxy::start(&address);
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "it",
        "clusters": [{ "name": "it", "cluster": { "server": format!("http://{}", proxy.host) } }],
        "contexts": [{ "name": "it", "context": { "cluster": "it" } }],
    });
    let file = plane.dir.join("proxy.kubeconfig");
    std::fs::write(&file, kubeconfig.to_string()).unwrap();
    cluster.operator.process.terminate();
    cluster.operator = Operator::start_with(plane, &json!({}), &[], &file);
    cluster.operator.take_webhooks(plane);
    cluster.operator.wait_for_calls(plane);
    (proxy, in_the_clear)
}

#[test]
fn an_api_server_that_fails_for_a_while_costs_no_judgement() {
    let mut cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    let (proxy, _kubectl) = behind_a_proxy(&mut cluster);
    let request = json!({ "name": "gpu", "exactly": { "deviceClassName": "gpu.nvidia.com" } });
    let template = json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate",
        "metadata": { "name": "gpu", "namespace": "default" },
        "spec": { "spec": { "devices": { "requests": [request] } } },
    });
    cluster.api.create(&template).ok();
    let mut claiming = plain_pod("claiming", &image);
    claiming["spec"]["resourceClaims"] =
        json!([{ "name": "gpu", "resourceClaimTemplateName": "gpu" }]);
    claiming["spec"]["containers"][0]["resources"] = json!({ "claims": [{ "name": "gpu" }] });
    let secret = json!({ "spec": { "imagePullSecrets": [{ "name": "pull" }] } });

    for (pod, path, cause) in [
        (
            claiming,
            "/resourceclaimtemplates/",
            "cannot get the pod's resource claim",
        ),
        (
            with(pod("private", &image), secret),
            "/secrets/pull",
            "cannot get a pull secret",
        ),
    ] {
        proxy.on(move |seen| {
            if seen.path.contains(path) {
                answer(429)
            } else {
                Action::Pass
            }
        });
        cluster.api.create(&pod).ok();
        assert!(is_gated(&cluster.marked(name_of(&pod), cause)));
        proxy.heal();
        let steered = cluster.marked(name_of(&pod), "True Steered");
        assert!(!excluded(&steered, PROFILE).is_empty());
    }
}

#[test]
fn a_gate_that_was_refused_is_not_sent_because_the_next_dry_run_has_failed() {
    let mut cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let (proxy, _kubectl) = behind_a_proxy(&mut cluster);
    let mut statuses = [403, 500].into_iter();
    proxy.on(move |seen| {
        if seen.path.contains("cudafit-rehearsal") {
            statuses.next().map_or(Action::Pass, answer)
        } else {
            Action::Pass
        }
    });
    let image = cluster.image("new", VOLTA_TO_HOPPER);
    let reply = cluster.api.create(&pod("new", &image));
    assert_says(&reply.warnings, &["scheduled unsteered"]);
    assert!(is_untouched(&reply.ok()));
}

#[test]
fn a_held_pod_is_not_kept_by_the_proof_for_a_digest_that_its_tag_has_left() {
    let config = json!({ "scans": { "rememberTags": "2s", "deadline": "20s" } });
    let cluster = Cluster::start(config, &[p100()]);
    let proxy = Proxy::start(&cluster.registry.host);
    let name = proxy.before(&cluster.image("moving", VOLTA_TO_HOPPER));
    let held = workload("Deployment", &pod("moving", &name));
    cluster.api.create(&held).ok();
    cluster.marked("moving", "False NothingFits");

    let rebuilt = Rootfs::trainer(BLACKWELL_ONLY).image();
    let layer = rebuilt.layers[0].clone();
    let mut scan_has_begun = false;
    proxy.on(move |seen| {
        scan_has_begun |= seen.downloads(&layer);
        if scan_has_begun {
            answer(503)
        } else {
            Action::Pass
        }
    });
    cluster.registry.push("moving", &rebuilt);
    assert_eq!(cluster.node_of("moving"), "p100");
}

#[test]
fn a_held_pod_stays_held_whatever_its_registry_says_until_it_fits_or_is_another() {
    let config = json!({ "scans": { "rememberTags": "2s" } });
    let mut cluster = Cluster::start(config.clone(), &[p100()]);
    let proxy = Proxy::start(&cluster.registry.host);
    let mut names = Vec::new();
    for (app, kernels) in [("hopper", VOLTA_TO_HOPPER), ("newest", BLACKWELL_ONLY)] {
        names.push(proxy.before(&cluster.image(app, kernels)));
        let held = pod(app, names.last().unwrap());
        cluster.api.create(&workload("Deployment", &held)).ok();
        cluster.marked(app, "False NothingFits");
    }
    let refusals_seen = |count: usize| {
        let before = proxy.seen().len();
        until("the registry to be asked", || {
            let asked = proxy.seen().into_iter().skip(before);
            asked
                .filter(|it| it.method == "HEAD" && it.path.contains("newest"))
                .count()
                >= count
        });
    };
    proxy.on(|_| answer(401));
    refusals_seen(2);
    cluster.add_node(&h100());
    assert_eq!(cluster.node_of("hopper"), "h100");

    // A new leader has never seen the name resolved.
    proxy.on(|_| answer(404));
    cluster.reconfigure(config);
    refusals_seen(2);
    let held = cluster.marked("newest", "False NothingFits");
    assert!(is_gated(&held));

    let other = json!({ "spec": { "containers": [{ "name": "main", "image": format!("{}:2", names[1]) }] } });
    cluster
        .api
        .patch(&format!("{PODS}/{}", name_of(&held)), &other)
        .ok();
    assert_says(
        cluster.event(name_of(&held), "ScanFailed"),
        &["scheduled unjudged"],
    );
}

#[test]
fn a_bare_pod_that_cannot_run_is_not_let_through_by_a_slow_lookup() {
    let cluster = Cluster::start(
        json!({ "scans": { "deadline": "2s", "rememberTags": "10m" } }),
        &[p100()],
    );
    let proxy = Proxy::start(&cluster.registry.host);
    let image = proxy.before(&cluster.image("trainer", VOLTA_TO_HOPPER));
    cluster.learn(&image);
    proxy.on(|_| Action::Stall);
    let bound = with(
        pod("bound", &image),
        json!({ "spec": { "nodeName": "p100" } }),
    );
    assert_says(
        cluster.api.create(&bound).refused(),
        &["cannot run on node p100"],
    );

    proxy.heal();
    until("the registry's answer", || {
        cluster.api.dry_run(&pod("trainer", &image)).status == 403
    });
    let mut lookups = 0;
    proxy.on(move |_| {
        lookups += 1;
        if lookups == 1 {
            Action::Pass
        } else {
            Action::Stall
        }
    });
    let reply = cluster.api.create(&pod("trainer", &image));
    assert_says(&reply.warnings, &["cannot run on"]);
    assert!(is_gated(&reply.ok()));
    cluster.marked("trainer", "False NothingFits");
    // A later pod's deadline passes.
    cluster
        .api
        .create(&pod(
            "later",
            &proxy.before(&cluster.image("later", VOLTA_TO_HOPPER)),
        ))
        .ok();
    cluster.node_of("later");
    assert!(is_gated(&cluster.pods("trainer")[0]));
}

#[test]
fn a_registry_that_is_out_of_reach_is_waited_for_only_once() {
    let cluster = Cluster::start(json!({}), &[h100()]);
    let host = format!("127.0.0.1:{}", free_port());
    let within = |name: &str, deadline: &str| {
        let annotations =
            json!({ "metadata": { "annotations": { "cudafit.dev/deadline": deadline } } });
        let pod = with(pod(name, &format!("{host}/{name}")), annotations);
        let created = Instant::now();
        cluster.api.create(&pod).ok();
        cluster.marked(name, "It is scheduled unjudged");
        created.elapsed().as_secs()
    };
    assert!(within("first", "40s") >= 39);
    assert!(within("second", "25s") < 24);
}
