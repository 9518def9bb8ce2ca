//! What `check` and `inspect` promise to scripts and to people.

use crate::prelude::*;
use cudafit_tests::objects::{H100, P100, node};

#[test]
fn json_has_its_documented_fields_and_text_names_file_cause_and_way_out() {
    let root = Rootfs::trainer(VOLTA_TO_HOPPER);
    let checked = check(&root, "Tesla P100", "535", "");
    assert_eq!(checked.0["schemaVersion"], 1);
    let finding = &checked.findings()[0];
    assert_eq!(
        [&finding["code"], &finding["severity"], &finding["path"]],
        ["NoKernelImage", "error", "/app/trainer"]
    );
    let text = Plugin::default()
        .run(&[
            "check",
            &root.source(),
            "--gpu",
            "Tesla P100",
            "--driver",
            "535",
        ])
        .exits(1)
        .stdout;
    assert_says(
        text,
        &[
            "cannot run on Tesla P100 (6.0)",
            finding["message"].as_str().unwrap(),
            finding["remedy"].as_str().unwrap(),
        ],
    );
}

#[test]
fn bad_arguments_get_status_2_and_a_reason() {
    let plugin = Plugin::default();
    let newer = format!(
        "report:{}",
        plugin
            .write("newer.json", r#"{"schemaVersion": 99}"#)
            .display()
    );
    let other = format!("report:{}", plugin.write("other.json", "[]").display());
    for (arguments, reason) in [
        (
            vec!["check", "dir:/", "--gpu", "Z9000", "--driver", "535"],
            "compute capability",
        ),
        (
            vec!["check", "dir:/", "--gpu", "T4", "--driver", "12.2"],
            "driver",
        ),
        (vec!["check", "dir:/", "--gpu", "T4"], "--driver"),
        (vec!["check", "dir:/"], "no cluster"),
        (vec!["inspect", "dir:/no/such/place"], "/no/such/place"),
        (vec!["inspect", "./missing.whl"], "missing.whl"),
        (vec!["inspect", "Not An Image"], "not an image reference"),
        (vec!["inspect", &newer], "use a newer cudafit"),
        (vec!["inspect", &other], "not the output of"),
    ] {
        let output = plugin.run(&arguments).exits(2);
        assert_says(output.stderr, &[reason]);
        assert_eq!(output.stdout, "");
    }
}

#[test]
fn a_saved_fleet_stands_in_for_the_cluster() {
    let plugin = Plugin::default();
    let fleet = json!({ "kind": "List", "items": [node("old", P100, "535.104.05"), node("new", H100, "550.54.15")] });
    let fleet = plugin.write("fleet.json", fleet.to_string());
    let check = |fatbin| {
        plugin.run(&[
            "check",
            fixture(fatbin).to_str().unwrap(),
            "--fleet",
            fleet.to_str().unwrap(),
        ])
    };
    assert_says(
        check(VOLTA_TO_HOPPER).success(),
        &[
            "runs on 1 node with NVIDIA H100",
            "cannot run on 1 node with Tesla P100",
        ],
    );
    check(BLACKWELL_ONLY).exits(1);
    plugin.write("fleet.json", "");
    assert_says(
        check(VOLTA_TO_HOPPER).exits(2).stderr,
        &["fleet.json holds no nodes"],
    );
}

#[test]
fn names_from_an_image_cannot_drive_the_terminal() {
    let root = Rootfs::default();
    root.copy(&fixture("cuda12-linked.so"), "app/\x1b[2J\u{202e}evil\n.so");
    let source = root.source();
    for arguments in [
        vec!["inspect", &source],
        vec!["check", &source, "--gpu", "P100", "--driver", "535"],
    ] {
        let text = Plugin::default().run(&arguments).stdout;
        assert!(
            text.contains("evil") && !text.contains(['\x1b', '\u{202e}']),
            "{text:?}"
        );
    }
}
