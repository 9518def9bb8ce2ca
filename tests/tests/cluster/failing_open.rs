//! Nothing that cudafit does to a pod makes a request fail, or leaves the pod with nobody to release it.

use crate::prelude::*;
use cudafit_tests::{operator::Operator, process::run_with};

const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/cudafit";

#[test]
fn a_pod_is_created_and_told_why_if_a_policy_refuses_our_affinity_or_our_gate() {
    let cluster = Cluster::start(json!({}), &[p100(), h100()]);
    let known = cluster.known_image("known", VOLTA_TO_HOPPER);
    cluster.refuse(
        "no-affinity",
        &["CREATE", "UPDATE"],
        "has(object.spec.affinity)",
        || {
            cluster
                .api
                .dry_run(&with_terms(plain_pod("canary", "web"), 1))
        },
    );
    cluster.api.create(&pod("known", &known)).ok();
    cluster
        .api
        .create(&workload("Job", &pod("owned", &known)))
        .ok();
    cluster
        .api
        .create(&pod("new", &cluster.image("new", VOLTA_TO_HOPPER)))
        .ok();
    for app in ["known", "owned", "new"] {
        cluster.node_of(app);
        let pod = cluster.wait_for_pod(app, "to be untouched", is_untouched);
        assert_says(
            cluster.event(name_of(&pod), "NotSteered"),
            &["no-affinity", "not here"],
        );
    }

    let gated = json!({ "spec": { "schedulingGates": [{ "name": "any" }] } });
    cluster.refuse(
        "no-gates",
        &["CREATE"],
        "has(object.spec.schedulingGates)",
        || {
            cluster
                .api
                .dry_run(&with(plain_pod("canary", "web"), gated.clone()))
        },
    );
    for (name, image) in [
        ("a", known),
        ("b", cluster.image("unseen", VOLTA_TO_HOPPER)),
    ] {
        let reply = cluster.api.create(&pod(name, &image));
        assert_says(&reply.warnings, &["scheduled unsteered", "no-gates"]);
        assert!(is_untouched(&reply.ok()));
    }
}

#[test]
fn no_replica_gates_pods_while_the_leader_could_not_ungate_them() {
    let config = json!({ "leaseDuration": "4s" });
    let mut cluster = Cluster::start(config.clone(), &[p100(), h100()]);
    let known = cluster.known_image("known", VOLTA_TO_HOPPER);
    let new = cluster.image("new", VOLTA_TO_HOPPER);
    let rules = cluster.api.get(ROLE).ok()["rules"].take();
    let follower = Operator::start(&cluster.plane, &config, &[]);
    follower.take_webhooks(&cluster.plane);
    follower.wait_for_calls(&cluster.plane);

    for lost in ["patch", "list"] {
        let mut fewer = rules.clone();
        fewer[0]["resources"] = json!(["nodes"]);
        let mut verbs = vec!["get", "list", "watch", "patch"];
        verbs.retain(|verb| *verb != lost);
        let of_pods = json!({ "apiGroups": [""], "resources": ["pods"], "verbs": verbs });
        fewer.as_array_mut().unwrap().push(of_pods);
        cluster.api.merge(ROLE, &json!({ "rules": fewer })).ok();
        if lost == "list" {
            cluster.operator.restart();
        }
        until("gating to stop", || {
            cluster.operator.metric("gating") + follower.metric("gating") == 0.0
        });
        assert!(
            is_untouched(&cluster.api.dry_run(&pod("new", &new)).ok()),
            "{lost}"
        );
        let steered = cluster.api.dry_run(&pod("known", &known)).ok();
        assert!(!excluded(&steered, PROFILE).is_empty());

        cluster.api.merge(ROLE, &json!({ "rules": rules })).ok();
        until("gating to resume", || {
            is_gated(&cluster.api.dry_run(&pod("new", &new)).ok())
        });
    }
    assert_says(follower.process.log(), &["no leader can ungate pods"]);
}

#[test]
fn an_unchanged_pod_can_be_applied_again() {
    let cluster = Cluster::start(json!({ "pinDigests": true }), &[p100(), h100()]);
    let known = cluster.known_image("known", VOLTA_TO_HOPPER);
    let apply = |flags: &str, pod: &Value| {
        let mut kubectl = cluster
            .plane
            .kubectl_command(&format!("apply {flags} -f -"));
        run_with(&mut kubectl, pod.to_string().as_bytes())
    };
    for (side, flags) in [("client", ""), ("server", "--server-side")] {
        let new = cluster.image(side, VOLTA_TO_HOPPER);
        for (age, image) in [("known", &known), ("new", &new)] {
            let name = format!("{side}-{age}");
            let manifest = with_terms(pod(&name, image), 2);
            apply(flags, &manifest).success();
            cluster.node_of(&name);
            if age == "new" {
                cluster.marked(&name, "True Steered");
            }
            let steered = cluster.pods(&name).remove(0);
            assert!(!excluded(&steered, PROFILE).is_empty());

            apply(flags, &manifest).success();
            assert_eq!(cluster.pods(&name)[0]["spec"], steered["spec"]);
            assert_says(
                apply(flags, &with_terms(manifest, 3)).exits(1).stderr,
                &["may not change"],
            );
        }
    }
}
