//! Which images an exception is for, and what is said of one with a mistake.

use super::*;
use cudafit_cluster::crd::ExceptionState;
use serde_json::{Value, json};

const NOW: &str = "2027-03-01T12:00:00Z";

fn digest(digit: &str) -> String {
    format!("sha256:{}", digit.repeat(64))
}

fn record(mut spec: Value) -> ExceptionRecord {
    spec["reason"] = "it works".into();
    let object = json!({ "metadata": { "name": "one", "generation": 3 }, "spec": spec });
    ExceptionRecord::of(&serde_json::from_str(&object.to_string()).unwrap())
}

fn applies(spec: &Value, namespace: Option<&str>, name: &str) -> bool {
    let now = NOW.parse().unwrap();
    let exceptions = Exceptions::active([&record(spec.clone())], now);
    let published = Exceptions::of_published(&exceptions.published(), now);
    let [own, told] =
        [exceptions, published].map(|it| it.of_image(namespace, name, &[digest("1")]));
    let effects = [&own, &told].map(|all| Vec::from_iter(all.iter().map(|it| it.effect())));
    assert_eq!(
        effects[0], effects[1],
        "the Fleet tells otherwise of {spec}"
    );
    !own.is_empty()
}

#[test]
fn what_is_published_has_every_effect_and_names_nothing() {
    let spec = json!({
        "image": "a.io/secret-project:v1.*", "namespaces": ["skunkworks"], "expires": "2030-01-01",
        "ignore": ["PtxJit"], "uses": ["torch"], "avoid": ["9.0"],
    });
    assert!(applies(
        &spec,
        Some("skunkworks"),
        "a.io/secret-project:v1.2"
    ));

    let published = Exceptions::active([&record(spec)], NOW.parse().unwrap()).published();
    let text = json!(published).to_string();
    for word in ["secret-project", "skunkworks", "it works"] {
        assert!(!text.contains(word), "{text}");
    }
    let later = "2030-01-02T00:00:00Z".parse().unwrap();
    assert_eq!(Exceptions::of_published(&published, later).count(), 0);
}

#[test]
fn an_image_matches_by_repository_tag_or_digest() {
    let [same, other] = ["1", "2"].map(|it| format!("a.io/asr@{}", digest(it)));
    for (image, name, expected) in [
        ("a.io/asr", "a.io/asr:v1", true),
        (" a.io/asr\n", "a.io/asr", true),
        ("a.io/asr", &same, true),
        ("a.io/asr", "a.io/asr-new:v1", false),
        ("a.io/asr", "a.io/asr/child", false),
        ("a.io/asr", "b.io/asr", false),
        ("a.io:5000/asr", "a.io:5000/asr:v1", true),
        ("python", "docker.io/library/python:3", true),
        ("index.docker.io/vllm/vllm:v1", "vllm/vllm:v1", true),
        ("a.io/asr:v1", "a.io/asr:v10", false),
        ("a.io/asr:v1.*-cu12*", "a.io/asr:v1.4-cu128", true),
        ("a.io/asr:v1.*", "a.io/asr:v2.1", false),
        ("a.io/asr:latest", "a.io/asr", true),
        ("a.io/asr:*", &same, false),
        (&same, "a.io/asr:any", true),
        (&other, "a.io/asr:any", false),
        (&same, "b.io/asr:any", false),
        ("a.io/asr", "not an image", false),
    ] {
        assert_eq!(
            applies(&json!({ "image": image }), None, name),
            expected,
            "{image} {name}"
        );
    }
}

#[test]
fn one_with_namespaces_holds_only_there() {
    let spec = json!({ "image": "asr", "namespaces": ["speech"] });
    let holds = [Some("speech"), Some("vision"), None].map(|it| applies(&spec, it, "asr"));
    assert_eq!(holds, [true, false, false]);
}

#[test]
fn one_that_has_expired_or_has_a_mistake_says_so_and_has_no_effect() {
    use ExceptionState::{Active, Expired, Invalid};
    for (mut spec, state, words) in [
        (json!({}), Active, "It exempts the image"),
        (
            json!({ "ignore": ["PtxTooNew"], "avoid": ["9.0"] }),
            Active,
            "It ignores PtxTooNew, and keeps the image off 9.0",
        ),
        (json!({ "avoid": ["20.0"] }), Active, "20.0"),
        (
            json!({ "expires": "2027-03-01T12:00:01Z" }),
            Active,
            "It exempts",
        ),
        (json!({ "expires": "2027-03-02" }), Active, "It exempts"),
        (
            json!({ "expires": "2027-03-01 13:00:00+01:00" }),
            Expired,
            "expired",
        ),
        (json!({ "expires": "2027-03-01" }), Expired, "expired"),
        (
            json!({ "expires": "2027-03-02T12:00:00" }),
            Invalid,
            "spec.expires: ",
        ),
        (
            json!({ "expires": "2027-02-30" }),
            Invalid,
            "spec.expires: ",
        ),
        (
            json!({ "expires": "9999-12-31T23:59:59Z" }),
            Invalid,
            "leave it out",
        ),
        (json!({ "ignore": ["PtxToNew"] }), Invalid, "spec.ignore: "),
        (json!({ "avoid": ["9.5"] }), Invalid, "spec.avoid: no GPU"),
        (
            json!({ "image": "a.io/*" }),
            Invalid,
            "spec.image: only the tag",
        ),
        (
            json!({ "image": "https://a.io/asr" }),
            Invalid,
            "spec.image: ",
        ),
        (json!({ "image": "asr@sha256:12" }), Invalid, "spec.image: "),
        (
            json!({ "ignores": ["PtxTooNew"] }),
            Invalid,
            "spec.ignores: ",
        ),
        (
            json!({ "schemaVersion": 2 }),
            Invalid,
            "spec.schemaVersion: ",
        ),
        (
            json!({ "uses": 1 }),
            Invalid,
            "It cannot be read: spec.uses",
        ),
    ] {
        if spec["image"].is_null() {
            spec["image"] = "asr".into();
        }
        let status = record(spec.clone()).status_at(NOW.parse().unwrap());
        assert_eq!(status.state, state, "{spec}");
        assert!(status.message.contains(words), "{spec}: {status:?}");
        assert_eq!(applies(&spec, None, "asr"), state == Active, "{spec}");
    }
}
