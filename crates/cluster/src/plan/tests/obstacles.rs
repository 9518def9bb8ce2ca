//! What a pod is told when the nodes that fit are out of its reach, or not known.

use super::pods::{outline, plan_of_waiting};
use crate::{
    dra::ClaimSpec,
    names::{self, COMPATIBLE},
    plan::{
        Action,
        admission::{Question, Validation, Workload},
    },
    pod::Template,
    testing::*,
};
use serde_json::{Value, json};

const MIG: &str = "nvidia.com/mig-1g.10gb";

fn old() -> TestNode {
    node("old", "P100")
}

fn new() -> TestNode {
    node("new", "H100")
}

fn offering(node: TestNode, capacity: Value, allocatable: Value) -> TestNode {
    let emptied = node.with(json!({ "status": null }));
    emptied.with(json!({ "status": { "capacity": capacity, "allocatable": allocatable } }))
}

fn with_only(node: TestNode, resources: Value) -> TestNode {
    offering(node, resources.clone(), resources)
}

fn asking(limits: Value) -> Value {
    let container = json!({ "name": "main", "image": TORCH, "resources": { "limits": limits } });
    json!({ "spec": { "containers": [container] } })
}

fn cordoned() -> Value {
    json!({ "spec": { "unschedulable": true } })
}

fn down_for(seconds: u64) -> Value {
    let ready = json!({ "type": "Ready", "status": "Unknown", "lastTransitionTime": ago(seconds).to_string() });
    json!({ "status": { "conditions": [ready] } })
}

/// Whether a bare pod is rejected, and the last line of what a waiting one is told.
fn fate(cluster: Cluster, change: Value) -> String {
    let case = cluster.case(pod(TORCH, &[change, conditions(&[UNSCHEDULABLE])]));
    let question = Question::of_pod(&case.pod, None, &case.policy, case.policy.mode).unwrap();
    let verb = match question.answer(Ok(&case.judged), &case.situation()) {
        Validation::Allow => return "allowed".to_owned(),
        Validation::Warn(_) => "warned",
        Validation::Reject(_) => "rejected",
    };
    let Action::Mark(notice) = plan_of_waiting(&case, Ok(&case.judged)).action else {
        panic!("it is not told");
    };
    let message = notice.to_string();
    let (_, cause) = message.rsplit_once(", which ").unwrap_or_default();
    let cause = cause.lines().next().unwrap_or_default();
    format!("{verb} {} {cause}", notice.reason())
        .trim()
        .to_owned()
}

#[test]
fn a_lasting_obstacle_rejects_and_a_passing_one_is_waited_for() {
    let none = json!({});
    let tolerating =
        json!({ "spec": { "tolerations": [{ "key": "team", "operator": "Exists" }] } });
    let queued = json!({ "spec": { "schedulingGates": [{ "name": "kueue.x-k8s.io/admission" }] } });
    let gpus = |count: &str| json!({ "nvidia.com/gpu": count });
    let starting = new()
        .with_taint("team")
        .labelled("karpenter.sh/registered", "true");
    for (fitting, change, expected) in [
        (new(), &none, "allowed"),
        (
            new().with_taint("team"),
            &none,
            "rejected NothingFits the taint team:NoSchedule excludes",
        ),
        (new().with_taint("team"), &tolerating, "allowed"),
        (new().with_taint("team"), &queued, "allowed"),
        (
            new().with_taint("team").with(cordoned()),
            &none,
            "rejected NothingFits the taint team:NoSchedule excludes",
        ),
        (
            new().with(cordoned()),
            &none,
            "warned NothingFitsYet a cordon excludes for now",
        ),
        (
            new().with(down_for(3600)),
            &none,
            "warned NothingFitsYet the state NotReady excludes for now",
        ),
        (
            starting,
            &none,
            "warned NothingFitsYet the taint team:NoSchedule excludes for now",
        ),
        (
            new().with_taint("node.cilium.io/agent-not-ready"),
            &none,
            "warned NothingFitsYet the taint node.cilium.io/agent-not-ready:NoSchedule excludes for now",
        ),
        (
            new().with_taint("our-startup"),
            &none,
            "warned NothingFitsYet the taint our-startup:NoSchedule excludes for now",
        ),
        (
            with_only(new(), json!({ MIG: "7" })),
            &none,
            "rejected NothingFits its request for nvidia.com/gpu excludes",
        ),
        (
            with_only(new(), json!({ "cpu": "8" })),
            &none,
            "warned NothingFitsYet its request for nvidia.com/gpu excludes for now",
        ),
        (
            offering(new(), gpus("8"), gpus("0")),
            &none,
            "warned NothingFitsYet its request for nvidia.com/gpu excludes for now",
        ),
    ] {
        let policy = json!({ "health": { "startupTaint": "our-startup" } });
        let cluster = Cluster::of([old(), fitting.clone()]).with_policy(policy);
        assert_eq!(
            fate(cluster, change.clone()),
            expected,
            "{fitting:?} {change}"
        );
    }
}

#[test]
fn the_resource_that_is_asked_for_counts_where_nodes_list_it() {
    let unfit = json!({ "nvidia.com/gpu": "8", MIG: "7", "example.com/nic": "1", "memory": "1Ti" });
    let fitting = json!({ "nvidia.com/gpu": "4", "memory": "64Gi" });
    for (limits, expected) in [
        (json!({ "nvidia.com/gpu": "4" }), "allowed"),
        (
            json!({ MIG: "1" }),
            "rejected NothingFits its request for nvidia.com/mig-1g.10gb excludes",
        ),
        (
            json!({ "nvidia.com/gpu": "8" }),
            "rejected NothingFits its request for nvidia.com/gpu excludes",
        ),
        (
            json!({ "nvidia.com/gpu": "1", "memory": "100Gi" }),
            "rejected NothingFits its request for memory excludes",
        ),
        (
            json!({ "nvidia.com/gpu": "1", "example.com/nic": "1" }),
            "warned NothingFitsYet its request for example.com/nic excludes for now",
        ),
        (
            json!({ "nvidia.com/gpu": "1", "nvidia.com/gpumem": "3000" }),
            "allowed",
        ),
        // No node could take it, which is not our doing.
        (json!({ "nvidia.com/gpu": "16" }), "allowed"),
    ] {
        let nodes = [
            with_only(old(), unfit.clone()),
            with_only(new(), fitting.clone()),
        ];
        assert_eq!(
            fate(Cluster::of(nodes), asking(limits.clone())),
            expected,
            "{limits}"
        );
    }
}

#[test]
fn a_claim_fits_only_where_it_selects_a_device() {
    let container =
        json!({ "name": "main", "image": TORCH, "resources": { "claims": [{ "name": "c" }] } });
    let claims = json!([{ "name": "c", "resourceClaimName": "mine" }]);
    let claiming = json!({ "spec": { "containers": [container], "resourceClaims": claims } });
    let sliced = || unprobed("new").sliced_as("H100", "9.0.0");
    for (wanted, fitting, expected) in [
        ("100", sliced(), "allowed"),
        ("H100", sliced(), "allowed"),
        (
            "P100",
            sliced(),
            "rejected NothingFits its resource claim mine excludes",
        ),
        (
            "100",
            new(),
            "rejected NothingFits its resource claim mine excludes",
        ),
        (
            "100",
            with_only(new(), json!({})),
            "warned NothingFitsYet its resource claim mine excludes for now",
        ),
    ] {
        let expression =
            format!("device.attributes['gpu.nvidia.com'].productName.contains('{wanted}')");
        let request = json!({ "deviceClassName": "gpu.nvidia.com", "selectors": [{ "cel": { "expression": expression } }] });
        let claim = json!({ "spec": { "devices": { "requests": [{ "exactly": request }] } } });
        let mut cluster = Cluster::of([unprobed("old").sliced_as("P100", "6.0.0"), fitting]);
        cluster.claim = Some(ClaimSpec::of("mine", &claim).into());
        assert_eq!(fate(cluster, claiming.clone()), expected, "{wanted}");
    }
}

#[test]
fn a_workload_is_not_rejected_for_a_toleration_that_its_pods_may_be_given() {
    let policy = json!({ "rejectWorkloads": true });
    for (taint, is_queued, expected) in [
        ("team", false, "warned"),
        ("team", true, "allowed"),
        ("nvidia.com/gpu", false, "allowed"),
    ] {
        let cluster = Cluster::of([old(), new().with_taint(taint)]).with_policy(policy.clone());
        let job = json!({ "spec": { "suspend": is_queued, "template": pod(TORCH, &[]) } });
        let request = Template::all_in("Job", &job, &cluster.policy)
            .unwrap()
            .remove(0)
            .request;
        let judged = cluster.judged(&request);
        let case = cluster.case(pod(TORCH, &[]));
        let workload = Workload {
            kind: "Job",
            has_controller: false,
            request,
            pod: &case.summary.traits,
        };
        let question = Question::of_workload(workload, None, &case.policy, case.policy.mode);
        let verb = match question.unwrap().answer(Ok(&judged), &case.situation()) {
            Validation::Allow => "allowed",
            Validation::Warn(_) => "warned",
            Validation::Reject(_) => "rejected",
        };
        assert_eq!(verb, expected, "{taint} {is_queued}");
    }
}

#[test]
fn only_a_live_node_that_could_be_anything_keeps_a_pod_from_being_rejected() {
    let of_pool = unprobed("n").labelled("karpenter.sh/nodepool", "pascal");
    for (unknown, expected) in [
        (unprobed("n"), "warned Unproven"),
        (unprobed("n").with(cordoned()), "warned Unproven"),
        (unprobed("n").with(down_for(60)), "warned Unproven"),
        (
            unprobed("n").with(down_for(60)).with(cordoned()),
            "rejected NothingFits",
        ),
        (unprobed("n").with(down_for(3600)), "rejected NothingFits"),
        (unprobed("n").with_taint("team"), "rejected NothingFits"),
        (of_pool, "rejected NothingFits"),
    ] {
        let cluster = Cluster::of([old(), unknown.clone()]).with_pools([pool("pascal", "P40")]);
        assert_eq!(fate(cluster, json!({})), expected, "{unknown:?}");
    }
}

#[test]
fn a_held_pod_goes_on_only_for_a_node_that_is_known_to_fit() {
    let held = conditions(&[[COMPATIBLE, "False", "NothingFits"]]);
    let by_model = || unprobed("n").labelled("karpenter.k8s.aws/instance-gpu-name", "h100");
    let outdated = || new().with_driver(OLD_DRIVER);
    for (cluster, was_held, expected) in [
        (
            Cluster::of([old(), unprobed("n")]),
            true,
            "mark False NothingFits, again",
        ),
        (
            Cluster::of([old(), unprobed("n")]),
            false,
            "steer Unknown Unproven",
        ),
        (
            Cluster::of([old(), unprobed("n")]).with_autoscaler(),
            true,
            "steer Unknown Unproven",
        ),
        (Cluster::of([old(), new()]), true, "steer True Steered"),
        (Cluster::of([old(), by_model()]), true, "steer True Steered"),
        (
            Cluster::of([outdated(), by_model()]),
            true,
            "mark False NothingFits, again",
        ),
    ] {
        let mut changes = vec![owned_by("ReplicaSet"), gated()];
        changes.extend(was_held.then(|| held.clone()));
        let description = format!("{cluster:?}");
        assert_eq!(
            outline(&cluster.case(pod(TORCH, &changes)).gated_plan()),
            expected,
            "{description}"
        );
    }
}

#[test]
fn a_pod_that_only_the_health_taint_keeps_waiting_says_so() {
    let sick = new()
        .labelled(names::HEALTH, "unhealthy")
        .with_taint(names::UNHEALTHY_STATUS_TAINT);
    let cluster = || Cluster::of([sick.clone()]).with_cluster_autoscaler();
    let steered = cluster()
        .case(pod(TORCH, &[conditions(&[UNSCHEDULABLE])]))
        .steered();
    assert!(!steered.to_string().contains(names::HEALTH), "{steered}");
    let case = cluster().case(steered);
    let plan = plan_of_waiting(&case, Ok(&case.judged));
    assert_eq!(outline(&plan), "mark False NodeUnhealthy, again");
}
