//! On generated fleets and policies, the plugin's commands say what the operator really does.

mod worlds;

use crate::prelude::*;
use cudafit_tests::{process::run_with, tenant::Tenant};
use std::collections::BTreeSet;
use worlds::World;

const ROUNDS: usize = 10;

/// The pods that are tried in every world. Each is also the template of a Deployment.
fn pods(cluster: &Cluster) -> Vec<Value> {
    let images = [
        ("old", UP_TO_TURING),
        ("new", VOLTA_TO_HOPPER),
        ("slow", HOPPER_BY_PTX),
        ("blackwell", BLACKWELL_ONLY),
    ];
    let selecting = json!({ "spec": { "nodeSelector": { "tier": "a" } } });
    let ignoring = json!({ "metadata": { "annotations": { "cudafit.dev/ignore": "PtxJit" } } });
    let mut pods = Vec::new();
    for (name, kernels) in images {
        let image = cluster.known_image(name, kernels);
        pods.push(pod(name, &image));
        pods.push(with(
            pod(&format!("{name}-on-a"), &image),
            selecting.clone(),
        ));
        if kernels != BLACKWELL_ONLY {
            pods.push(doubtful(pod(&format!("{name}-in-doubt"), &image)));
        }
        if kernels == VOLTA_TO_HOPPER {
            let in_doubt = doubtful(pod("in-doubt-on-a", &image));
            pods.push(with(in_doubt, selecting.clone()));
        }
        if kernels == HOPPER_BY_PTX {
            pods.push(with(pod("patient", &image), ignoring.clone()));
        }
    }
    pods
}

fn is_in_doubt(pod: &Value) -> bool {
    pod["spec"]["containers"][0]["command"].is_array()
}

/// What the operator did in a dry run.
#[derive(Debug)]
struct Done {
    action: &'static str,
    /// It refused the pod or warned it, for want of a node that exists or could be added.
    nothing_fits: bool,
    /// Only a node that is not known may fit.
    is_unproven: bool,
    awaits_autoscaler: bool,
    has_no_better_place: bool,
    excluded_profiles: Vec<String>,
}

fn admit(cluster: &Cluster, object: &Value) -> Done {
    let reply = cluster.api.dry_run(object);
    assert!(matches!(reply.status, 201 | 403), "{reply:?}");
    let action = match reply.status {
        403 => "reject",
        _ if is_gated(&reply.body) => "hold",
        _ if required_terms(&reply.body).is_empty() => "admit",
        _ => "steer",
    };
    let has_no_node = ["cannot run on", "this cluster refuses"]
        .iter()
        .any(|words| reply.warnings.contains(words));
    let awaits_autoscaler = ["will wait for a node that fits", "may yet be added"]
        .iter()
        .any(|words| reply.warnings.contains(words));
    let is_unproven = !awaits_autoscaler && reply.warnings.contains("any known node");
    assert!(
        action != "hold" || has_no_node,
        "it is gated for want of a report: {reply:?}"
    );
    Done {
        action,
        nothing_fits: action == "reject" || (has_no_node && !awaits_autoscaler && !is_unproven),
        is_unproven,
        awaits_autoscaler,
        has_no_better_place: reply.warnings.contains("no better place"),
        excluded_profiles: excluded(&reply.body, PROFILE),
    }
}

/// As a Deployment's ReplicaSet would create it.
fn owned(pod: &Value) -> Value {
    let owner = json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a", "uid": "a", "controller": true });
    with(
        pod.clone(),
        json!({ "metadata": { "ownerReferences": [owner] } }),
    )
}

fn status_of(verdict: &Value) -> i32 {
    match verdict.as_str().unwrap() {
        "incompatible" => 1,
        "unknown" => 3,
        _ => 0,
    }
}

fn row<'a>(rows: &'a Value, name: &str) -> Option<&'a Value> {
    rows.as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
}

#[track_caller]
fn assert_agrees(said: &Value, done: &Done) {
    assert_eq!(said["action"], done.action, "{said:#}\n{done:?}");
    assert_eq!(
        said["verdict"] == "incompatible",
        done.nothing_fits,
        "{said:#}\n{done:?}"
    );
    if done.awaits_autoscaler || done.is_unproven {
        assert_eq!(said["verdict"], "unknown", "{said:#}");
    }
    if done.has_no_better_place {
        assert_eq!(said["verdict"], "degraded", "{said:#}");
    }
}

/// What was compared, so that the test cannot pass on worlds in which nothing happens.
type Seen = BTreeSet<String>;

fn compare_check(cluster: &Cluster, pods: &[Value], seen: &mut Seen) {
    let deployments = pods.iter().map(|pod| {
        workload(
            "Deployment",
            &with(pod.clone(), json!({ "metadata": { "name": "next" } })),
        )
    });
    let objects = Vec::from_iter(
        pods.iter()
            .cloned()
            .chain(pods.iter().map(owned))
            .chain(deployments),
    );
    let list = json!({ "kind": "List", "items": objects }).to_string();
    let output = run_with(
        &mut cluster.plane.kubectl_command("cudafit check -f - -o json"),
        list.as_bytes(),
    );
    let checked = output.json();
    output.exits(status_of(&checked["verdict"]));

    let templates = checked["templates"].as_array().unwrap();
    assert_eq!(templates.len(), objects.len());
    for ((said, object), pod) in templates.iter().zip(&objects).zip(pods.iter().cycle()) {
        let mut done = admit(cluster, object);
        if object["kind"] == "Deployment" && done.action != "reject" {
            done = admit(cluster, &owned(pod));
        }
        assert_agrees(said, &done);
        seen.insert(format!(
            "{} {}",
            done.action,
            said["kind"].as_str().unwrap()
        ));
        if done.action == "steer" {
            compare_profiles(said, &done, seen);
        }
    }
}

fn compare_profiles(said: &Value, done: &Done, seen: &mut Seen) {
    let profiles = said["profiles"].as_array().unwrap();
    for profile in profiles
        .iter()
        .filter(|profile| profile["nodes"] != json!([]))
    {
        let is_excluded = done
            .excluded_profiles
            .iter()
            .any(|label| profile["profile"] == *label);
        let is_kept_off = profile["keptOff"] == true;
        let is_refused = profile["fits"] == false;
        assert_eq!(
            is_refused || is_kept_off,
            is_excluded,
            "{profile:#}\n{done:?}"
        );
        if is_refused && profile["verdict"] == "degraded" {
            seen.insert("a degraded profile refused".to_owned());
        }
        if profile["findings"][0]["certainty"] == "likely" {
            let fate = match (is_refused, is_kept_off) {
                (true, _) => "refused",
                (false, true) => "kept off",
                (false, false) if done.has_no_better_place => "risked",
                (false, false) => "avoided",
            };
            seen.insert(format!("a likely failure {fate}"));
        }
        if is_excluded
            && profile["findings"][0]["code"] == "PtxJit"
            && profile["verdict"] == "incompatible"
        {
            seen.insert("a raised severity".to_owned());
        }
    }
    let fitting = Vec::from_iter(profiles.iter().filter(|profile| profile["fits"] == true));
    if !fitting.is_empty() && fitting.iter().all(|profile| profile["nodes"] == json!([])) {
        seen.insert("only a pool fits".to_owned());
    }
    if done.awaits_autoscaler {
        seen.insert("nothing fits yet".to_owned());
    }
}

fn compare_audit_and_explain(cluster: &Cluster, tenant: &Tenant, pods: &[Value]) {
    let done = Vec::from_iter(pods.iter().map(|pod| admit(cluster, &owned(pod))));
    let output = cluster.plane.kubectl("cudafit audit -o json");
    let audit = output.json();
    let tenants = tenant.kubectl(&cluster.plane, "cudafit audit -o json");
    assert_eq!(
        (tenants.status, tenants.json()),
        (output.status, audit.clone())
    );
    if done.iter().any(|done| done.nothing_fits) {
        output.exits(1);
    } else if done.iter().any(|done| done.awaits_autoscaler) {
        output.exits(3);
    } else {
        output.exits(0);
    }
    for (pod, done) in pods.iter().zip(&done) {
        let name = name_of(pod);
        assert_agrees(row(&audit["workloads"], name).unwrap(), done);

        let output = cluster
            .plane
            .kubectl(&format!("cudafit explain deploy/{name} -o json"));
        let explained = output.json();
        assert_agrees(&explained, done);
        output.exits(status_of(&explained["verdict"]));
        if done.action == "steer" {
            compare_profiles(&explained["containers"][0], done, &mut Seen::new());
        }

        let is_plain = pod["spec"]["nodeSelector"].is_null()
            && pod["metadata"]["annotations"].is_null()
            && !is_in_doubt(pod);
        if is_plain {
            let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
            cluster
                .plane
                .kubectl(&format!("cudafit check {image}"))
                .exits(status_of(&explained["verdict"]));
        }
    }
}

/// Rehearses a change of driver, and then makes it.
fn compare_what_if(
    cluster: &Cluster,
    world: &World,
    driver: &str,
    pods: &[Value],
    seen: &mut Seen,
) {
    let before = Vec::from_iter(pods.iter().map(|pod| admit(cluster, &owned(pod))));
    let command = format!("cudafit what-if --driver {driver} -l tier=a -o json");
    let old_profiles = world.changing_profiles(cluster);
    let rehearsed = cluster.plane.kubectl(&command).json();
    world.change_drivers(cluster, driver);
    let new_profiles = world.changing_profiles(cluster);
    for (pod, before) in pods.iter().zip(before) {
        let after = admit(cluster, &owned(pod));
        let effect = row(&rehearsed["workloads"], name_of(pod))
            .map_or("none", |row| row["effect"].as_str().unwrap());
        let context = format!(
            "{}: {before:?} and then {after:?}\n{rehearsed:#}",
            name_of(pod)
        );
        assert_eq!(
            effect == "nowhereToRun",
            after.nothing_fits && !before.nothing_fits,
            "{context}"
        );
        if before.nothing_fits && !after.nothing_fits {
            assert_eq!(effect, "fixed", "{context}");
        }
        if before.action == "steer" && after.action == "steer" {
            let mut nodes = old_profiles.iter().zip(&new_profiles);
            let loses_node = nodes.any(|(old, new)| {
                !before.excluded_profiles.contains(old) && after.excluded_profiles.contains(new)
            });
            if is_in_doubt(pod) {
                // It is also kept off a node that degrades, or once another is fixed.
                assert!(!loses_node || effect != "none", "{context}");
            } else {
                assert_eq!(effect == "breaks", loses_node, "{context}");
            }
        }
        seen.insert(effect.to_owned());
    }
}

#[test]
fn check_audit_explain_and_what_if_say_what_the_operator_does() {
    let mut cluster = Cluster::start(json!({}), &[]);
    let pods = pods(&cluster);
    let tenant = Tenant::of(&cluster.plane, "default");
    for pod in &pods {
        let idle = with(
            workload("Deployment", pod),
            json!({ "spec": { "replicas": 0 } }),
        );
        cluster.api.create(&idle).ok();
    }

    let mut seen = Seen::new();
    for (round, world) in worlds::generate(ROUNDS).into_iter().enumerate() {
        eprintln!("round {round}: {world:?}");
        world.enter(&mut cluster, round);
        compare_check(&cluster, &pods, &mut seen);
        compare_audit_and_explain(&cluster, &tenant, &pods);
        for driver in world.next_drivers {
            compare_what_if(&cluster, &world, driver, &pods, &mut seen);
        }
    }
    for case in [
        "admit Pod",
        "steer Pod",
        "reject Pod",
        "hold Pod",
        "reject Deployment",
        "a degraded profile refused",
        "a likely failure kept off",
        "a likely failure risked",
        "a likely failure avoided",
        "a likely failure refused",
        "a raised severity",
        "only a pool fits",
        "nothing fits yet",
        "nowhereToRun",
        "breaks",
        "fixed",
    ] {
        assert!(seen.contains(case), "no world had {case:?}, only {seen:?}");
    }
}
