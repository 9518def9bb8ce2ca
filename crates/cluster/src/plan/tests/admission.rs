//! What the webhooks do, and what the plugin foretells from the same plans.

use crate::{
    names,
    plan::{
        Unread,
        admission::{self, Mutation, Question, Validation, Workload},
        forecast::{self, Arrival, Forecast},
    },
    testing::*,
};
use serde_json::{from_value, json};

fn p100_in(mode: &str) -> Cluster {
    Cluster::of_models(&["P100"]).with_policy(json!({ "mode": mode }))
}

fn name_of(validation: &Validation) -> &'static str {
    match validation {
        Validation::Allow => "allow",
        Validation::Warn(_) => "warn",
        Validation::Reject(_) => "reject",
    }
}

/// `None` where the mutating webhook has nothing to do with the pod.
fn mutation_of(case: &Case) -> Option<Mutation> {
    if !admission::may_mutate(&case.summary.traits, &case.request, case.policy.mode) {
        return None;
    }
    Some(admission::mutation(
        &case.summary.traits,
        Ok(&case.judged),
        &case.situation(),
    ))
}

fn validation_of(case: &Case) -> Validation {
    let question = Question::of_pod(&case.pod, None, &case.policy, case.policy.mode).unwrap();
    question.answer(Ok(&case.judged), &case.situation())
}

fn forecast_of(case: &Case, needs_scan: bool) -> Forecast {
    let arrival = Arrival {
        applied: None,
        request: &case.request,
        pod: &case.summary.traits,
        needs_scan,
    };
    forecast::of(&arrival, &case.judged, &case.situation())
}

#[test]
fn a_pod_whose_image_must_first_be_scanned_is_held_where_it_would_be_rejected() {
    for (cluster, expected) in [
        (p100_in("enforce"), Forecast::Hold),
        (p100_in("steer"), Forecast::Admit),
        (Cluster::of_models(&["H100"]), Forecast::Steer),
    ] {
        assert_eq!(forecast_of(&cluster.case(pod(TORCH, &[])), true), expected);
    }
}

#[test]
fn a_new_pod_is_steered_held_or_rejected_as_far_as_its_mode_and_its_kind_allow() {
    use {Forecast::*, Mutation as M};
    let upgrading = node("p100", "P100").labelled(names::UPGRADE_STATE, "drain-required");
    let strict = Cluster::of_models(&["H100"]).with_policy(json!({ "refuseDegraded": true }));
    let both = Cluster::of_models(&["P100", "H100"]);
    for (cluster, pod, mutation, validation, expected) in [
        (
            Cluster::of_models(&["H100"]),
            pod(TORCH, &[]),
            Some(M::Steer),
            "allow",
            Steer,
        ),
        (
            Cluster::of_models(&["H100"]),
            pod(BY_PTX, &[]),
            Some(M::Steer),
            "warn",
            Steer,
        ),
        (
            p100_in("enforce"),
            pod(TORCH, &[]),
            Some(M::GateToBeRejected),
            "reject",
            Reject,
        ),
        (
            p100_in("enforce"),
            pod(TORCH, &[owned_by("Job")]),
            Some(M::Gate),
            "warn",
            Hold,
        ),
        (
            p100_in("enforce"),
            pod(TORCH, &[owned_by("DaemonSet")]),
            None,
            "warn",
            Admit,
        ),
        (
            p100_in("enforce").with_autoscaler(),
            pod(TORCH, &[]),
            Some(M::Steer),
            "warn",
            Steer,
        ),
        (
            p100_in("steer"),
            pod(TORCH, &[]),
            Some(M::Leave),
            "warn",
            Admit,
        ),
        (p100_in("audit"), pod(TORCH, &[]), None, "warn", Admit),
        (
            both,
            pod(TORCH, &[bound_to("p100")]),
            None,
            "reject",
            Reject,
        ),
        (
            p100_in("enforce"),
            pod(TORCH, &[bound_to("p100"), owned_by("Job")]),
            None,
            "warn",
            Admit,
        ),
        (
            p100_in("enforce"),
            pod(TORCH, &[bound_to("absent")]),
            None,
            "allow",
            Admit,
        ),
        (
            Cluster::of([upgrading]),
            pod(TORCH, &[bound_to("p100")]),
            None,
            "warn",
            Admit,
        ),
        (
            strict,
            pod(BY_PTX, &[bound_to("h100")]),
            None,
            "reject",
            Reject,
        ),
    ] {
        let description = format!("{pod} in {cluster:?}");
        let case = cluster.case(pod);
        let forecast = forecast_of(&case, false);
        let found = (mutation_of(&case), name_of(&validation_of(&case)), forecast);
        assert_eq!(found, (mutation, validation, expected), "{description}");
    }
}

#[test]
fn a_pod_whose_image_is_unread_is_gated_and_never_rejected() {
    let case = p100_in("enforce").case(pod(TORCH, &[]));
    let question = Question::of_pod(&case.pod, None, &case.policy, case.policy.mode).unwrap();
    for (unread, validation) in [(Unread::Pending, "allow"), (failed(false), "warn")] {
        assert_eq!(
            admission::mutation(&case.summary.traits, Err(&unread), &case.situation()),
            Mutation::Gate
        );
        assert_eq!(
            name_of(&question.answer(Err(&unread), &case.situation())),
            validation
        );
    }
}

#[test]
fn an_update_is_judged_only_for_the_images_that_it_changes() {
    let owned = owned_by("Job");
    let case = p100_in("enforce").case(pod(TORCH, &[owned]));
    for (old, may_reject) in [
        (pod(TORCH, &[]), None),
        (pod(BY_PTX, &[gated()]), None),
        (pod(BY_PTX, &[]), Some(true)),
    ] {
        let question = Question::of_pod(
            &case.pod,
            Some(&from_value(old).unwrap()),
            &case.policy,
            case.policy.mode,
        );
        assert_eq!(question.map(|question| question.may_reject), may_reject);
    }
}

#[test]
fn a_workload_is_rejected_only_on_request_and_never_for_what_others_do_to_it() {
    let on = json!({ "rejectWorkloads": true });
    let moved = pod(TORCH, &[selecting("elsewhere")]);
    let with_variable = |name: &str| {
        let mut old = pod(TORCH, &[]);
        old["spec"]["containers"][0]["env"] = json!([{ "name": name, "value": "1" }]);
        Some(old)
    };
    let cases = [
        (json!({}), "Deployment", false, None, Some(false)),
        (on.clone(), "Deployment", false, None, Some(true)),
        (
            merged(on.clone(), json!({ "mode": "steer" })),
            "Deployment",
            false,
            None,
            Some(false),
        ),
        (on.clone(), "DaemonSet", false, None, Some(false)),
        (on.clone(), "Job", true, None, Some(false)),
        (
            on.clone(),
            "Job",
            false,
            with_variable("DEBUG"),
            Some(false),
        ),
        (on.clone(), "Job", false, with_variable("PATH"), Some(true)),
        (on.clone(), "Job", false, Some(moved), Some(false)),
        (
            on.clone(),
            "Deployment",
            false,
            Some(pod(BY_PTX, &[])),
            Some(true),
        ),
        (on, "Deployment", false, Some(pod(TORCH, &[])), None),
    ];
    for (policy, kind, has_controller, old, may_reject) in cases {
        let case = Cluster::of_models(&["P100"])
            .with_policy(policy)
            .case(pod(TORCH, &[]));
        let old = old.map(|old| Cluster::of([]).case(old).request);
        let workload = Workload {
            kind,
            has_controller,
            request: case.request.clone(),
            pod: &case.summary.traits,
        };
        let question =
            Question::of_workload(workload, old.as_ref(), &case.policy, case.policy.mode);
        assert_eq!(
            question.map(|question| question.may_reject),
            may_reject,
            "{kind} {old:?}"
        );
    }
}

#[test]
fn a_uses_that_matches_nothing_is_reported_whatever_else_is_said() {
    let typo = annotated(names::USES, "trch");
    for (model, image, expected) in [
        ("H100", TORCH, "warn"),
        ("H100", BY_PTX, "warn"),
        ("P100", TORCH, "reject"),
    ] {
        let validation = validation_of(
            &Cluster::of_models(&[model]).case(pod(image, std::slice::from_ref(&typo))),
        );
        assert_eq!(name_of(&validation), expected);
        let (Validation::Warn(objection) | Validation::Reject(objection)) = validation else {
            unreachable!()
        };
        let message = objection.rejection().to_string();
        assert!(
            message.contains("UnmatchedUses") && message.contains("trch"),
            "{message}"
        );
    }
}

#[test]
fn a_uses_that_matches_in_another_container_is_no_mistake() {
    let both = json!({ "spec": { "containers": [container("first", TORCH), container("second", BY_PTX)] } });
    let case =
        Cluster::of_models(&["T4"]).case(pod(TORCH, &[both, annotated(names::USES, "torch")]));
    assert_eq!(validation_of(&case), Validation::Allow);
}

#[test]
fn a_likely_failure_rejects_or_holds_only_under_refuse() {
    use Forecast::*;
    let alone = &["P100"][..];
    let both = &["P100", "H100"][..];
    for (likely, models, change, validation, expected) in [
        ("keepOff", both, json!({}), "allow", Steer),
        ("keepOff", alone, json!({}), "warn", Steer),
        ("keepOff", alone, owned_by("Job"), "warn", Steer),
        ("keepOff", both, bound_to("p100"), "warn", Admit),
        ("prefer", alone, json!({}), "warn", Steer),
        ("prefer", both, bound_to("p100"), "warn", Admit),
        ("refuse", both, json!({}), "allow", Steer),
        ("refuse", alone, json!({}), "reject", Reject),
        ("refuse", alone, owned_by("Job"), "warn", Hold),
        ("refuse", both, bound_to("p100"), "reject", Reject),
    ] {
        let description = format!("{likely} {models:?} {change}");
        let cluster = Cluster::of_models(models).with_policy(json!({ "likely": likely }));
        let case = cluster.case(doubtful_pod(&[change]));
        let found = (name_of(&validation_of(&case)), forecast_of(&case, false));
        assert_eq!(found, (validation, expected), "{description}");
    }
}

#[test]
fn a_bare_pod_is_rejected_though_the_first_webhook_has_gated_it() {
    let case = p100_in("enforce").case(pod(TORCH, &[gated()]));
    assert_eq!(name_of(&validation_of(&case)), "reject");
}

#[test]
fn an_image_that_is_never_pulled_only_gets_warnings_unless_it_has_a_digest() {
    for (image, expected) in [
        (TORCH.to_owned(), (None, "warn")),
        (
            format!("{TORCH}@sha256:1"),
            (Some(Mutation::GateToBeRejected), "reject"),
        ),
    ] {
        let never = merged(
            container("main", &image),
            json!({ "imagePullPolicy": "Never" }),
        );
        let change = json!({ "spec": { "containers": [never] } });
        let case = p100_in("enforce").case(pod(TORCH, &[change]));
        assert_eq!(
            (mutation_of(&case), name_of(&validation_of(&case))),
            expected
        );
    }
}

#[test]
fn with_nobody_to_ungate_a_pod_is_steered_or_left() {
    use Mutation::*;
    for (mutation, is_judged, expected) in [
        (Gate, false, Leave),
        (Gate, true, Steer),
        (GateToBeRejected, true, Steer),
        (Steer, true, Steer),
    ] {
        assert_eq!(mutation.without_gate(is_judged), expected);
    }
}
