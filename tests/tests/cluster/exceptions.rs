//! An administrator overrides the verdicts on one image.

use crate::prelude::*;
use cudafit_tests::{api::path_of, cluster::FLEET, within};
use k8s_openapi::jiff::Timestamp;
use std::time::Duration;

const EXCEPTED: &str = "cudafit.dev/Excepted";

#[track_caller]
fn wait_for_state(cluster: &Cluster, exception: &Value, state: &str) -> String {
    eventually(&format!("the state {state}"), || {
        let status = cluster.api.get(&path_of(exception)).ok()["status"].take();
        (status["state"] == state).then(|| status["message"].to_string())
    })
}

#[test]
fn held_pods_go_on_within_seconds_and_show_the_exception_until_it_expires() {
    let cluster = Cluster::start(json!({}), &[h100()]);
    let image = cluster.known_image("asr:v1.2", HOPPER_BY_PTX);
    cluster.add_namespace("other", None);
    for (name, namespace) in [("asr", "default"), ("elsewhere", "other")] {
        cluster
            .api
            .create(&workload(
                "Deployment",
                &in_namespace(pod(name, &image), namespace),
            ))
            .ok();
        cluster.marked(name, "False NothingFits");
    }
    let explain = || cluster.plane.kubectl("cudafit explain deploy/asr");
    assert_says(explain().exits(1).stdout, &["ImageException"]);

    let spec = json!({ "image": image.replace("v1.2", "v1.*"), "namespaces": ["default"], "ignore": ["PtxTooNew"] });
    let exception = exception("asr-works", spec);
    cluster.api.create(&exception).ok();
    within(Duration::from_secs(10), "the held pod to go on", || {
        (!is_gated(&cluster.pods("asr")[0])).then_some(())
    });
    let words = "ImageException asr-works ignores PtxTooNew: it was seen to work";
    cluster.wait_for_pod("asr", "to show it", |it| {
        condition(it, EXCEPTED).contains(words)
    });
    assert_says(
        wait_for_state(&cluster, &exception, "Active"),
        &["ignores PtxTooNew"],
    );
    assert_says(explain().success(), &[words]);
    let check = |namespace| {
        cluster
            .plane
            .kubectl(&format!("cudafit check -n {namespace} {image}"))
    };
    assert_says(check("default").success(), &[words]);
    check("other").exits(1);
    assert!(is_gated(&cluster.pods("elsewhere")[0]));
    cluster.allowed(&pod("bare", &image));

    let soon = (Timestamp::now() + Duration::from_secs(3)).to_string();
    cluster
        .api
        .merge(
            &path_of(&exception),
            &json!({ "spec": { "expires": soon } }),
        )
        .ok();
    wait_for_state(&cluster, &exception, "Expired");
    cluster.marked("asr", "False Incompatible");
    cluster.wait_for_pod("asr", "to lose it", |it| condition(it, EXCEPTED).is_empty());
    assert_says(
        cluster.api.dry_run(&pod("bare", &image)).refused(),
        &["PtxTooNew"],
    );
    explain().exits(1);
}

#[test]
fn an_image_can_be_exempt_though_it_cannot_be_read_or_be_kept_off_a_gpu() {
    let cluster = Cluster::start(
        json!({ "scans": { "holdOnFailure": true } }),
        &[h100(), t4()],
    );
    // Until then the plugin warns that it cannot read it.
    until("the Fleet", || cluster.api.get(FLEET).status == 200);
    let missing = format!("{}/missing:v1", cluster.registry.host);
    let unfit = cluster.known_image("unfit", BLACKWELL_ONLY);
    let by_digest = format!("{unfit}@{}", cluster.registry.digest_of(&unfit));
    for (name, image, named) in [
        ("missing", &missing, &missing),
        ("unfit", &unfit, &by_digest),
    ] {
        cluster.api.create(&workload("Job", &pod(name, image))).ok();
        assert!(is_gated(&cluster.marked(name, "False ")));
        cluster
            .api
            .create(&exception(name, json!({ "image": named })))
            .ok();
        cluster.node_of(name);
        assert!(is_untouched(
            &cluster.marked(name, "Unknown NotJudged: An ImageException")
        ));
        let explained = cluster
            .plane
            .kubectl(&format!("cudafit explain job/{name}"))
            .exits(3);
        assert_says(explained.stdout, &["exempts the image from being judged"]);
        assert_eq!(explained.stderr, "");
    }

    cluster
        .api
        .delete(&path_of(&exception("missing", json!({}))))
        .ok();
    cluster.wait_for_pod("missing", "to be plainly unjudged", |it| {
        compatible(it).contains("ScanFailed") && condition(it, EXCEPTED).is_empty()
    });

    let image = cluster.known_image("trainer", VOLTA_TO_HOPPER);
    let avoiding = exception(
        "not-on-hopper",
        json!({ "image": image, "avoid": ["9.0"], "reason": "it hangs" }),
    );
    cluster.api.create(&avoiding).ok();
    wait_for_state(&cluster, &avoiding, "Active");
    cluster.api.create(&pod("trainer", &image)).ok();
    assert_eq!(cluster.node_of("trainer"), "t4");
    assert_says(
        cluster
            .api
            .dry_run(&on("h100", pod("insisting", &image)))
            .refused(),
        &["AvoidedGpu", "not-on-hopper keeps it off 9.0: it hangs"],
    );
}

#[test]
fn a_mistake_is_refused_or_shown_in_the_status_and_has_no_effect() {
    let cluster = Cluster::start(json!({}), &[h100()]);
    let image = cluster.known_image("asr", HOPPER_BY_PTX);
    let mistaken = |name, fields: Value| {
        with(
            exception(name, json!({ "image": image })),
            json!({ "spec": fields }),
        )
    };
    for (fields, words) in [
        (json!({ "reason": null }), "spec.reason"),
        (json!({ "image": "" }), "spec.image"),
        (json!({ "ignore": ["PtxToNew"] }), "PtxTooNew"),
        (json!({ "ignore": [] }), "spec.ignore"),
        (json!({ "namespaces": [] }), "spec.namespaces"),
        (json!({ "namespaces": ["Team A"] }), "spec.namespaces"),
        (json!({ "avoid": ["sm_90"] }), "spec.avoid"),
        (json!({ "expires": "next week" }), "spec.expires"),
    ] {
        let output = cluster.plane.kubectl_apply(mistaken("refused", fields));
        assert_says(output.exits(1).stderr, &[words]);
    }
    for (name, fields, words) in [
        (
            "glob",
            json!({ "image": format!("{}/*", cluster.registry.host) }),
            "spec.image",
        ),
        ("date", json!({ "expires": "2099-02-30" }), "spec.expires"),
        ("field", json!({ "ignores": ["PtxTooNew"] }), "spec.ignores"),
        (
            "version",
            json!({ "schemaVersion": 2 }),
            "spec.schemaVersion",
        ),
    ] {
        let exception = mistaken(name, fields);
        cluster.api.create(&exception).ok();
        assert_says(wait_for_state(&cluster, &exception, "Invalid"), &[words]);
    }
    assert_says(
        cluster.plane.kubectl("get imageexceptions").success(),
        &["Invalid", "only the tag"],
    );
    assert_says(
        cluster.api.dry_run(&pod("bare", &image)).refused(),
        &["PtxTooNew"],
    );
    cluster
        .plane
        .kubectl(&format!("cudafit check {image}"))
        .exits(1);
}
