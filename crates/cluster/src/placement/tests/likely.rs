//! When a pod is kept off the places where it is likely to fail.

use super::{excluded, name_of};
use crate::{fleet::Pool, names, placement::*, testing::*};
use serde_json::{Value, from_value, json};

const KEPT_OFF: (&str, bool) = ("compatible", true);
const ADMITTED: (&str, bool) = ("likely to fail", false);

fn old() -> TestNode {
    node("old", "P100")
}

fn new() -> TestNode {
    node("new", "H100")
}

fn label_of(case: &Case, node: &str) -> String {
    case.nodes[node].profile().unwrap().label()
}

/// The pod's fit, and whether its steering excludes the node `old`.
fn outcome(case: &Case) -> (&'static str, bool) {
    let steering = Steering::of(&case.judged, &case.fleet);
    let is_excluded = excluded(&steering, names::PROFILE).contains(&label_of(case, "old"));
    (name_of(&case.judged.fit), is_excluded)
}

fn asking(resource: &str, count: u32) -> Value {
    let mut container = doubtful_torch();
    container["resources"]["limits"] = json!({ resource: count.to_string() });
    json!({ "spec": { "containers": [container] } })
}

/// Beside its GPU.
fn requesting(resource: &str, request: u32, limit: u32) -> Value {
    let mut container = doubtful_torch();
    container["resources"]["requests"] = json!({ resource: request.to_string() });
    container["resources"]["limits"][resource] = json!(limit.to_string());
    json!({ "spec": { "containers": [container] } })
}

/// Beside one GPU.
fn also_offering(resource: &str, count: u32) -> Value {
    merged(offering("nvidia.com/gpu", 1), offering(resource, count))
}

fn offering(resource: &str, count: u32) -> Value {
    json!({ "status": { "allocatable": { resource: count.to_string() } } })
}

fn requiring(key: &str, operator: &str, value: &str) -> Value {
    let expression = json!({ "key": key, "operator": operator, "values": [value] });
    json!({ "spec": { "affinity": affinity(json!([{ "matchExpressions": [expression] }])) } })
}

fn tainted(effect: &str) -> Value {
    json!({ "spec": { "taints": [{ "key": "team", "effect": effect }] } })
}

fn tolerant() -> Value {
    json!({ "spec": { "tolerations": [{ "key": "team", "operator": "Exists" }] } })
}

#[test]
fn a_node_is_a_better_place_only_if_the_pod_could_really_be_scheduled_there() {
    const GPU: &str = "nvidia.com/gpu";
    const MIG: &str = "nvidia.com/mig-1g.10gb";
    let plain = json!({});
    let cordoned = json!({ "spec": { "unschedulable": true } });
    let claiming =
        json!({ "spec": { "resourceClaims": [{ "name": "nic", "resourceClaimName": "nic" }] } });
    let queued = json!({ "spec": { "schedulingGates": [{ "name": "kueue.x-k8s.io/admission" }] } });
    let terms =
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": [{ "topologyKey": "zone" }] });
    let beside_others = json!({ "spec": { "affinity": { "podAffinity": terms } } });
    let not_hopper = requiring(names::COMPUTE_CAPABILITY, "NotIn", "9.0");
    for (other, change, expected) in [
        (new(), &plain, KEPT_OFF),
        (node("new", "P40"), &plain, ADMITTED),
        (unprobed("new"), &plain, ADMITTED),
        (new(), &selecting("old"), ADMITTED),
        (
            new(),
            &requiring("kubernetes.io/hostname", "NotIn", "new"),
            ADMITTED,
        ),
        (new().with_our_labels(), &not_hopper, ADMITTED),
        (new().with(tainted("NoSchedule")), &plain, ADMITTED),
        (new().with(tainted("NoSchedule")), &tolerant(), KEPT_OFF),
        (new().with(tainted("PreferNoSchedule")), &plain, KEPT_OFF),
        (new().with(cordoned), &plain, ADMITTED),
        (
            new().with(conditions(&[["Ready", "Unknown", ""]])),
            &plain,
            ADMITTED,
        ),
        (new().labelled(names::HEALTH, "unhealthy"), &plain, ADMITTED),
        (
            new().labelled(names::ARCHITECTURE, "arm64"),
            &plain,
            ADMITTED,
        ),
        (new().with(offering(GPU, 0)), &plain, ADMITTED),
        (new().with(offering(GPU, 3)), &asking(GPU, 4), ADMITTED),
        (new().with(offering(GPU, 4)), &asking(GPU, 4), KEPT_OFF),
        (new(), &asking(MIG, 1), ADMITTED),
        (new().with(offering(MIG, 7)), &asking(MIG, 1), KEPT_OFF),
        (new(), &claiming, ADMITTED),
        (new(), &queued, ADMITTED),
        (new(), &beside_others, ADMITTED),
        (
            new().with(also_offering("cpu", 8)),
            &requesting("cpu", 9, 9),
            ADMITTED,
        ),
        (
            new().with(also_offering("cpu", 8)),
            &requesting("cpu", 8, 64),
            KEPT_OFF,
        ),
        (new(), &requesting("rdma/ib", 1, 1), ADMITTED),
        (
            new().with(also_offering("rdma/ib", 1)),
            &requesting("rdma/ib", 1, 1),
            KEPT_OFF,
        ),
    ] {
        let description = format!("{change} with {other:?}");
        let roomy = old().with(offering(GPU, 8)).with(offering(MIG, 7));
        let case = Cluster::of([roomy, other]).case(doubtful_pod(std::slice::from_ref(change)));
        assert_eq!(outcome(&case), expected, "{description}");
    }
}

#[test]
fn a_pool_is_a_better_place_only_by_what_it_declares() {
    let hopper = pool("hopper", "H100");
    let reserved = Pool {
        taints: from_value(tainted("NoSchedule")["spec"]["taints"].clone()).unwrap(),
        ..hopper.clone()
    };
    let zone = "topology.kubernetes.io/zone";
    for (pool, change, expected) in [
        (&hopper, json!({}), KEPT_OFF),
        (&pool("pascal", "P40"), json!({}), ADMITTED),
        (&reserved, json!({}), ADMITTED),
        (&reserved, tolerant(), KEPT_OFF),
        (
            &hopper,
            requiring("kubernetes.io/os", "In", "linux"),
            KEPT_OFF,
        ),
        (&hopper, requiring(zone, "In", "a"), ADMITTED),
        (&hopper, asking("nvidia.com/gpu", 8), ADMITTED),
        (&hopper, requesting("cpu", 8, 8), KEPT_OFF),
        (&hopper, requesting("rdma/ib", 1, 1), ADMITTED),
    ] {
        let description = format!("{change} with {pool:?}");
        let old = old()
            .with(offering("nvidia.com/gpu", 8))
            .labelled(zone, "a")
            .labelled("kubernetes.io/os", "linux");
        let cluster = Cluster::of([old]).with_pools([pool.clone()]);
        assert_eq!(
            outcome(&cluster.case(doubtful_pod(&[change]))),
            expected,
            "{description}"
        );
    }
}

#[test]
fn the_setting_decides_between_excluding_preferring_and_refusing() {
    let both = || Cluster::of([old(), new()]);
    let alone = || Cluster::of([old()]);
    for (cluster, policy, expected) in [
        (both(), json!({ "likely": "keepOff" }), KEPT_OFF),
        (alone(), json!({ "likely": "keepOff" }), ADMITTED),
        (alone().with_autoscaler(), json!({}), ADMITTED),
        (both(), json!({ "likely": "prefer" }), ("compatible", false)),
        (alone(), json!({ "likely": "prefer" }), ADMITTED),
        (both(), json!({ "likely": "refuse" }), ("compatible", true)),
        (alone(), json!({ "likely": "refuse" }), ("nowhere", true)),
        (
            alone().with_autoscaler(),
            json!({ "likely": "refuse" }),
            ("not yet", true),
        ),
        (
            alone(),
            json!({ "refuseDegraded": true }),
            ("nowhere", true),
        ),
    ] {
        let cluster = cluster.with_policy(policy);
        let description = format!("{cluster:?}");
        assert_eq!(
            outcome(&cluster.case(doubtful_pod(&[]))),
            expected,
            "{description}"
        );
    }
}

/// It is likely to fail on a P100, has a lesser warning on an H100, and none on a T4.
fn with_two_warnings() -> Value {
    doubtful_pod(&[json!({ "spec": { "initContainers": [container("slow", BY_PTX)] } })])
}

#[test]
fn a_place_with_a_lesser_warning_is_a_better_one_and_is_not_refused() {
    for likely in ["keepOff", "refuse"] {
        let cluster = Cluster::of([old(), new()]).with_policy(json!({ "likely": likely }));
        assert_eq!(
            outcome(&cluster.case(with_two_warnings())),
            ("degraded", true)
        );
    }
}

/// The weights of the preferences that the node meets.
fn score(case: &Case, node: &str) -> u64 {
    let affinity = &case.steered()["spec"]["affinity"]["nodeAffinity"];
    let label = json!(label_of(case, node));
    let mut score = 0;
    for term in affinity["preferredDuringSchedulingIgnoredDuringExecution"]
        .as_array()
        .unwrap()
    {
        let avoided = &term["preference"]["matchExpressions"][0]["values"];
        if !avoided.as_array().unwrap().contains(&label) {
            score += term["weight"].as_u64().unwrap();
        }
    }
    score
}

#[test]
fn a_likely_failure_ranks_below_a_lesser_warning() {
    let cluster =
        || Cluster::of([old(), new(), node("t4", "T4")]).with_policy(json!({ "likely": "prefer" }));
    for (pod, expected) in [
        (with_two_warnings(), [0, 25, 75]),
        (doubtful_pod(&[]), [0, 50, 50]),
    ] {
        let case = cluster().case(pod);
        assert_eq!(
            ["old", "new", "t4"].map(|node| score(&case, node)),
            expected
        );
    }
}

#[test]
fn a_pool_is_kept_off_by_a_label_that_is_later_known_to_be_our_steering() {
    let cluster = || Cluster::of([new()]).with_pools([pool("pascal", "P40")]);
    let case = cluster().case(doubtful_pod(&[annotated(names::IGNORE, "NodeUnhealthy")]));
    let steering = Steering::of(&case.judged, &case.fleet);
    assert_eq!(excluded(&steering, "karpenter.sh/nodepool"), ["pascal"]);

    let steered = cluster().case(case.steered()).request.selector;
    let mut pools = case.fleet.groups.iter().flat_map(|group| group.pools());
    let pascal = pools.next().unwrap();
    assert!(!steered.selects(pascal) && steered.unsteered().selects(pascal));
}

#[test]
fn a_misfit_says_that_it_is_the_cluster_that_refuses_and_offers_no_likely_failure_as_a_cure() {
    let refusing = Cluster::of([old()]).with_policy(json!({ "likely": "refuse" }));
    let mixed =
        json!({ "spec": { "containers": [doubtful_torch(), container("second", BY_PTX)] } });
    let old_driver = new().labelled("nvidia.com/cuda.driver-version.full", "470.82.01");
    for (case, expected) in [
        (
            refusing.case(doubtful_pod(&[])),
            "NoKernelImage, which this cluster refuses, on 1 node",
        ),
        (
            Cluster::of([old(), old_driver]).case(pod(TORCH, &[mixed, selecting("new")])),
            "It might run, though it is likely to fail, on 1 node with P100",
        ),
    ] {
        let Fit::Nowhere(misfit) = case.judged.fit else {
            panic!("it fits: {expected}");
        };
        assert!(misfit.to_string().contains(expected), "{misfit}");
    }
}
