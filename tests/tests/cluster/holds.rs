//! A hold stays visible, and can end.

use crate::prelude::*;

#[test]
fn the_reason_stays_in_the_description_of_a_held_pod_and_its_owners() {
    let cluster = Cluster::start(json!({ "holds": { "remindEvery": "1s" } }), &[p100()]);
    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    cluster
        .api
        .create(&workload("Deployment", &pod("serving", &image)))
        .ok();
    cluster
        .api
        .create(&workload("CronJob", &pod("nightly", &image)))
        .ok();
    for job in ["monday", "tuesday"] {
        cluster
            .plane
            .kubectl(&format!("create job {job} --from=cronjob/nightly"))
            .success();
    }
    let held = cluster.marked("serving", "False NothingFits");
    let of_pod = format!("pod/{}", name_of(&held));
    let piling_up = |job| format!("Job {job} cannot start");
    for round in ["at first", "after the events have expired"] {
        for (object, words) in [
            (of_pod.as_str(), "NothingFits".to_owned()),
            (
                "deployment/serving",
                format!("Pod {} cannot start\nIt is held", name_of(&held)),
            ),
            ("job/monday", "PodHeld".to_owned()),
            ("cronjob/nightly", piling_up("monday")),
            ("cronjob/nightly", piling_up("tuesday")),
        ] {
            until(&format!("{words} in {object}, {round}"), || {
                let description = cluster
                    .plane
                    .kubectl(&format!("describe {object}"))
                    .success();
                description.contains(&words) && description.contains("NoKernelImage")
            });
        }
        assert_eq!(cluster.events(name_of(&held), "NothingFits").len(), 1);
        cluster.api.delete("/api/v1/namespaces/default/events").ok();
    }
    cluster.wait_for_history("default", "CronJob/nightly", &["hold 2 NoKernelImage"]);
}

#[test]
fn a_hold_ends_at_its_limit_and_never_starts_for_a_controller_that_wants_a_failure() {
    let mut cluster = Cluster::start(json!({}), &[p100()]);
    let image = cluster.image("trainer", VOLTA_TO_HOPPER);
    // Nothing else here knows that kind, so nothing collects its pods.
    let owner = json!({ "apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "flow", "uid": "1", "controller": true });
    let step = |name| {
        with(
            pod(name, &image),
            json!({ "metadata": { "ownerReferences": [owner] } }),
        )
    };
    assert!(is_gated(&cluster.api.create(&step("first")).ok()));
    assert_eq!(cluster.node_of("first"), "p100");
    assert_says(
        cluster.event("first", "HoldEnded"),
        &["NoKernelImage", "never held"],
    );
    assert_says(
        cluster.api.create(&step("second")).refused(),
        &["NoKernelImage"],
    );
    cluster.wait_for_history(
        "default",
        "Workflow/flow",
        &["reject 1 NoKernelImage", "release 1 NoKernelImage"],
    );

    cluster.reconfigure(json!({ "holds": { "limit": "8s", "neverFor": [] } }));
    until("the new leader", || {
        cluster.operator.metric("leader") == 1.0
    });
    until("its report", || {
        cluster.api.dry_run(&pod("bare", &image)).status == 403
    });
    cluster.api.create(&step("third")).ok();
    assert_eq!(cluster.node_of("third"), "p100");
    assert_says(
        cluster.event("third", "HoldEnded"),
        &["no pod is held beyond 8s"],
    );
    assert_says(cluster.event("third", "NothingFits"), &["NoKernelImage"]);
}
