//! Where a pod fits, and what it is kept away from.

mod autoscalers;
mod likely;

use super::*;
use crate::{names, testing::*};
use cudafit_compat::Verdict;
use serde_json::{Value, json};

fn name_of(fit: &Fit) -> &'static str {
    match fit {
        Fit::Compatible => "compatible",
        Fit::Unknown => "unknown",
        Fit::Degraded(_) => "degraded",
        Fit::LikelyToFail(_) => "likely to fail",
        Fit::Unproven(_) => "unproven",
        Fit::NotYet(_) => "not yet",
        Fit::Nowhere(Misfit::Selected { .. }) => "nowhere",
        Fit::Nowhere(Misfit::AnyGpu(_)) => "on no GPU",
    }
}

fn h100_under(policy: Value) -> Cluster {
    Cluster::of_models(&["H100"]).with_policy(policy)
}

#[test]
fn a_pod_fits_as_well_as_the_best_place_that_it_selects() {
    let both = [container("first", TORCH), container("second", BY_PTX)];
    let both = json!({ "spec": { "containers": both } });
    let unjudged = [container("first", UNJUDGED), container("second", BY_PTX)];
    let unjudged = json!({ "spec": { "containers": unjudged } });
    let arm = node("arm", "P100").labelled(names::ARCHITECTURE, "arm64");
    for (cluster, pod, expected) in [
        (
            Cluster::of_models(&["P100", "H100"]),
            pod(TORCH, &[]),
            "compatible",
        ),
        (
            Cluster::of_models(&["P100", "H100"]),
            pod(TORCH, &[selecting("p100")]),
            "nowhere",
        ),
        (
            Cluster::of_models(&["P100"]),
            pod(TORCH, &[selecting("absent")]),
            "unknown",
        ),
        (
            Cluster::of_models(&["P100"]).with_autoscaler(),
            pod(TORCH, &[]),
            "not yet",
        ),
        (
            Cluster::of_models(&["P100"]).with_pools([pool("p", "H100")]),
            pod(TORCH, &[]),
            "compatible",
        ),
        (
            Cluster::of([node("p100", "P100"), unprobed("new")]),
            pod(TORCH, &[]),
            "unproven",
        ),
        (Cluster::of([arm]), pod(TORCH, &[]), "unknown"),
        (
            Cluster::of([unprobed("new")]).with_autoscaler(),
            pod(BROKEN, &[]),
            "on no GPU",
        ),
        (
            Cluster::of_models(&["T4", "H100"]),
            pod(BY_PTX, &[]),
            "compatible",
        ),
        (
            Cluster::of([node("h100", "H100"), unprobed("new")]),
            pod(BY_PTX, &[]),
            "degraded",
        ),
        (h100_under(json!({})), pod(TORCH, &[both]), "degraded"),
        (h100_under(json!({})), pod(UNJUDGED, &[]), "unknown"),
        (
            h100_under(json!({ "refuseDegraded": true })),
            pod(TORCH, &[unjudged]),
            "nowhere",
        ),
        (
            h100_under(json!({ "refuseDegraded": true })),
            pod(BY_PTX, &[]),
            "nowhere",
        ),
        (
            h100_under(json!({ "severities": { "PtxJit": "error" } })),
            pod(BY_PTX, &[]),
            "nowhere",
        ),
        (
            h100_under(json!({ "severities": { "PtxJit": "note" } })),
            pod(BY_PTX, &[]),
            "compatible",
        ),
    ] {
        let description = format!("{pod} in {cluster:?}");
        assert_eq!(
            name_of(&cluster.case(pod).judged.fit),
            expected,
            "{description}"
        );
    }
}

#[test]
fn a_misfit_names_what_was_selected_and_what_would_do() {
    let cluster = Cluster::of_models(&["P100", "H100"]).with_pools([pool("new", "H100")]);
    let Fit::Nowhere(misfit) = cluster.case(pod(TORCH, &[selecting("p100")])).judged.fit else {
        panic!("it fits");
    };
    let message = misfit.to_string();
    let cause = "\n  NoKernelImage on 1 node with P100 (6.0) and driver 570.86.15: ";
    assert!(message.contains(cause), "{message}");
    let alternative = "It would run on 1 node and pool new with H100 (9.0) and driver 570.86.15, \
        which the nodeSelector kubernetes.io/hostname=p100 excludes";
    assert!(message.lines().any(|it| it == alternative), "{message}");
}

#[test]
fn what_only_the_policy_refuses_is_no_failure_of_a_running_pod() {
    for policy in [
        json!({ "refuseDegraded": true }),
        json!({ "severities": { "PtxJit": "error" } }),
    ] {
        let case = h100_under(policy).case(pod(BY_PTX, &[]));
        let profile = &case.fleet.groups[0].profile;
        let new = Assessment::of(&case.judged.containers, profile).unwrap();
        let running = Assessment::of_running(&case.judged.containers, profile).unwrap();
        assert_eq!(
            (new.verdict(), running.verdict()),
            (Verdict::Incompatible, Verdict::Degraded)
        );
    }
}

fn excluded(steering: &Steering, key: &str) -> Vec<String> {
    steering
        .excluded
        .get(key)
        .into_iter()
        .flatten()
        .cloned()
        .collect()
}

#[test]
fn steering_excludes_what_is_unfit_now_and_what_never_can_fit() {
    let model = "karpenter.k8s.aws/instance-gpu-name";
    let nodes = [node("old", "P100"), node("new", "T4").labelled(model, "t4")];
    let case = Cluster::of(nodes)
        .with_pools([pool("pascal", "P40"), pool("hopper", "H100")])
        .case(pod(TORCH, &[]));
    let steering = Steering::of(&case.judged, &case.fleet);

    assert_eq!(
        excluded(&steering, names::PROFILE),
        [case.nodes["old"].profile().unwrap().label()]
    );
    assert_eq!(excluded(&steering, "karpenter.sh/nodepool"), ["pascal"]);
    assert_eq!(excluded(&steering, model), ["k80", "m60"]);
    assert_eq!(excluded(&steering, names::HEALTH), ["unhealthy"]);
    for (key, hopeless, usable) in [
        (names::COMPUTE_CAPABILITY, "6.1", "7.5"),
        (names::CUDA, "11.8", "12.0"),
    ] {
        let values = &steering.excluded[key];
        assert!(
            values.contains(hopeless) && !values.contains(usable),
            "{values:?}"
        );
    }
}

#[test]
fn a_degraded_profile_is_avoided_unless_the_policy_refuses_it() {
    for (refuses, avoided, unfit) in [(false, 1, 0), (true, 0, 1)] {
        let cluster =
            Cluster::of_models(&["T4", "H100"]).with_policy(json!({ "refuseDegraded": refuses }));
        let case = cluster.case(pod(BY_PTX, &[annotated(names::IGNORE, "NodeUnhealthy")]));
        let steering = Steering::of(&case.judged, &case.fleet);
        let mut profiles = excluded(&steering, names::PROFILE);
        profiles.retain(|profile| profile != "none");
        assert_eq!((steering.avoided.len(), profiles.len()), (avoided, unfit));
        assert_eq!(excluded(&steering, names::HEALTH), [""; 0]);
    }
}
