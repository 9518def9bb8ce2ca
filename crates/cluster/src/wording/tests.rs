//! A message starts with what will happen and to which image, and tells each cause once.

use crate::{
    names,
    plan::admission::{Question, Validation, Workload},
    pod::Template,
    testing::*,
};
use serde_json::{Value, json};

fn told(question: &Question, case: &Case) -> String {
    match question.answer(Ok(&case.judged), &case.situation()) {
        Validation::Allow => String::new(),
        Validation::Warn(objection) => question.warning(&objection).to_string(),
        Validation::Reject(objection) => objection.rejection().to_string(),
    }
}

fn told_to_pod(cluster: Cluster, pod: Value) -> String {
    let case = cluster.case(pod);
    let question = Question::of_pod(&case.pod, None, &case.policy, case.policy.mode);
    told(&question.unwrap(), &case)
}

fn told_to_workload(cluster: Cluster, kind: &str) -> String {
    let case = cluster.case(pod(TORCH, &[]));
    let object = json!({ "spec": { "template": pod(TORCH, &[]) } });
    let template = Template::all_in(kind, &object, &case.policy)
        .unwrap()
        .remove(0);
    let workload = Workload {
        kind,
        has_controller: false,
        request: template.request,
        pod: &template.traits,
    };
    let question = Question::of_workload(workload, None, &case.policy, case.policy.mode);
    told(&question.unwrap(), &case)
}

fn old(policy: Value) -> Cluster {
    Cluster::of_models(&["P100"]).with_policy(policy)
}

#[test]
fn the_first_line_says_what_will_happen_and_to_which_image() {
    let usual = || old(json!({}));
    let auditing = || old(json!({ "mode": "audit" }));
    let failing_jobs = old(json!({ "holds": { "neverFor": ["Job.batch"] } }));
    let owned = pod(TORCH, &[owned_by("Job"), gated()]);
    let exclusion = json!({ "key": names::HEALTH, "operator": "NotIn", "values": ["unhealthy"] });
    let required = json!({ "nodeSelectorTerms": [{ "matchExpressions": [exclusion] }] });
    let affinity = json!({ "requiredDuringSchedulingIgnoredDuringExecution": required });
    let steering = json!({ "spec": { "affinity": { "nodeAffinity": affinity } } });
    for (message, start) in [
        (
            told_to_pod(usual(), pod(TORCH, &[])),
            "It is rejected, because",
        ),
        (told_to_pod(usual(), owned), "It is held, because"),
        // As where no leader could take a gate off.
        (
            told_to_pod(usual(), pod(TORCH, &[owned_by("Job"), steering.clone()])),
            "It will wait for a node that fits, because",
        ),
        (
            told_to_pod(
                auditing().with_autoscaler(),
                pod(TORCH, std::slice::from_ref(&steering)),
            ),
            "It is let through, though",
        ),
        (
            told_to_workload(usual().with_autoscaler(), "Deployment"),
            "Its pods will wait for a node that fits, because",
        ),
        (
            told_to_workload(usual().with_autoscaler(), "DaemonSet"),
            "Its pods will be let through, though",
        ),
        (
            told_to_pod(auditing(), pod(TORCH, &[])),
            "It is let through, though",
        ),
        (
            told_to_pod(usual(), pod(TORCH, &[bound_to("p100")])),
            "It is rejected, because",
        ),
        (
            told_to_pod(usual().with_autoscaler(), pod(TORCH, &[steering])),
            "It will wait for a node that fits, because",
        ),
        (told_to_pod(usual(), doubtful_pod(&[])), "It may go where"),
        (
            told_to_workload(usual(), "Deployment"),
            "Its pods will be held, because",
        ),
        (
            told_to_workload(failing_jobs, "Job"),
            "Its pods will be rejected, because",
        ),
        (
            told_to_workload(usual(), "DaemonSet"),
            "Its pods will be let through, though",
        ),
        (
            told_to_workload(auditing(), "Deployment"),
            "Its pods will be let through, though",
        ),
    ] {
        let expected = format!("{start} {TORCH} (container main) ");
        assert!(message.starts_with(&expected), "{expected}\n{message}");
    }
}

#[test]
fn a_cause_is_told_once_however_many_profiles_it_holds_on() {
    let models = ["P100", "P40", "P4", "M60", "M40", "GTX 1080"];
    let message = told_to_pod(Cluster::of_models(&models), pod(TORCH, &[]));
    let lines = Vec::from_iter(message.lines());
    assert_eq!(lines.len(), 5, "{message}");
    assert!(
        lines[1].starts_with("  NoKernelImage on 6 nodes with "),
        "{message}"
    );
    assert!(
        lines[1].contains(" or 3 other GPUs, and driver 570.86.15: "),
        "{message}"
    );
    assert!(lines[1].contains(": for example, "), "{message}");
    assert!(
        lines[2].starts_with("  It would fail with: no kernel image"),
        "{message}"
    );
    assert!(lines[3].starts_with("  A build for CUDA "), "{message}");
}

#[test]
fn each_cause_has_only_the_nodes_that_it_holds_on() {
    let nodes = [
        node("a", "P100"),
        node("b", "T4").with_driver(OLD_DRIVER),
        node("c", "A100").with_driver(OLD_DRIVER),
    ];
    let message = told_to_pod(Cluster::of(nodes), pod(TORCH, &[]));
    for cause in [
        "\n  DriverTooOld on 2 nodes with T4 (7.5) or A100 (8.0), and driver 470.256.02: ",
        "\n  NoKernelImage on 1 node with P100 (6.0) and driver 570.86.15: ",
    ] {
        assert_eq!(message.matches(cause).count(), 1, "{cause} in {message}");
    }
}

#[test]
fn a_template_that_only_a_taint_stops_is_told_what_would_let_its_pods_start() {
    let nodes = [node("a", "P100"), node("b", "H100").with_taint("team")];
    let message = told_to_workload(Cluster::of(nodes), "Deployment");
    assert!(message.ends_with("gives them the toleration"), "{message}");
}
