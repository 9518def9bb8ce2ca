//! How `matrix` merges profiles, and what its text and its page look like.

use crate::prelude::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use cudafit_tests::{
    checkout,
    control_plane::ControlPlane,
    golden,
    objects::{
        A100, H100, K80, Model, P100, RTX5090, T4, bare_node, in_namespace, node, pod, with,
        workload,
    },
    process::run,
    registry::{Auth, Registry},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

const M60: Model = ("Tesla-M60", "5.2");
const V100: Model = ("Tesla-V100-SXM2-16GB", "7.0");
const A10G: Model = ("NVIDIA-A10G", "8.6");
const L4: Model = ("NVIDIA-L4", "8.9");
const GH200: Model = ("NVIDIA-GH200-480GB", "9.0");
const B200: Model = ("NVIDIA-B200", "10.0");
const RTX6000: Model = ("NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition", "12.0");

/// Each model with its drivers, which are separated by spaces.
type Kinds<'a> = &'a [(Model, &'a str)];

const THIRTY_PROFILES: Kinds = &[
    (K80, "470.256.02"),
    (M60, "470.256.02 535.216.01"),
    (P100, "470.256.02 535.216.01 580.65.06"),
    (V100, "450.80.02 535.216.01 570.86.15"),
    (T4, "470.256.02 535.216.01 550.144.03 580.65.06"),
    (A100, "470.256.02 525.147.05 550.144.03 580.65.06"),
    (A10G, "550.144.03 570.86.15"),
    (L4, "535.216.01 580.65.06"),
    (H100, "525.147.05 550.144.03 570.86.15 580.65.06"),
    (GH200, "570.86.15"),
    (B200, "570.86.15 580.65.06"),
    (RTX5090, "570.86.15"),
    (RTX6000, "580.65.06"),
];

/// No two of the thirty profiles get the same answers for these.
const TELLING_IMAGES: &str = "tensorflow-2.20.0 conda-llama.cpp recipe-ngc-without-shell catboost-1.2.7 \
    conda-openmm-8.2.0 conda-openmm-7.7.0-cuda10 cpm-kernels-1.0.9 recipe-unused-engine sglang-0.4.9.post4";

/// Two nodes of each profile.
fn fleet(kinds: Kinds) -> Vec<Value> {
    let mut nodes = Vec::new();
    for &(model, drivers) in kinds {
        let architecture = if model == GH200 { "arm64" } else { "amd64" };
        let labels = json!({ "metadata": { "labels": { "kubernetes.io/arch": architecture } } });
        for driver in drivers.split(' ') {
            for _ in 0..2 {
                let name = format!("machine-{}", nodes.len());
                nodes.push(with(node(&name, model, driver), labels.clone()));
            }
        }
    }
    nodes
}

/// `images` are the names of saved reports, separated by spaces.
fn matrix(images: &str, nodes: &[Value], format: &str) -> String {
    let plugin = Plugin::default();
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": nodes });
    let file = plugin.write("fleet.json", list.to_string());
    let mut command = plugin.command(&["matrix", "-o", format, "--fleet"]);
    command.arg(file);
    command.args(images.split(' ').map(|name| format!("report:{name}.json")));
    run(command.current_dir(checkout("tests/corpus/reports"))).success()
}

/// The letter of each profile's column, in the order of the legend.
fn letters(text: &str) -> Vec<&str> {
    let legend = text.lines().skip_while(|it| !it.starts_with("COLUMN"));
    let first_words = legend.skip(1).filter_map(|line| line.split(' ').next());
    first_words.collect()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap();
    rest.split_once(end).unwrap().0
}

/// Without its date, and without what is the same in every page.
fn content(page: &str) -> String {
    let mut content = page.to_owned();
    for (start, end) in [
        ("<style>", "</style>"),
        ("<script>", "</script>"),
        ("'sha256-", "'"),
        ("<time>", "</time>"),
    ] {
        content = content.replace(between(page, start, end), "...");
    }
    content
}

#[test]
fn profiles_share_a_column_only_if_every_image_gets_the_same_answer_on_them() {
    let cases: [(&str, &str, Kinds, &str); 8] = [
        (
            "all run",
            "torch-2.8.0",
            &[(T4, "535 580"), (H100, "550")],
            "A A A",
        ),
        (
            "all fail for one reason",
            "torch-2.11.0",
            &[(T4, "535 550"), (A100, "570")],
            "A A A",
        ),
        (
            "the verdicts differ",
            "torch-2.8.0",
            &[(P100, "535"), (T4, "535")],
            "A B",
        ),
        (
            "only the codes differ",
            "torch-2.8.0",
            &[(P100, "470.256.02 535")],
            "A B",
        ),
        (
            "failure is likely on one",
            "conda-openmm-7.7.0",
            &[(L4, "580"), (H100, "580")],
            "A B",
        ),
        (
            "a second image tells them apart",
            "torch-2.8.0 torch-2.11.0",
            &[(T4, "535 580")],
            "A B",
        ),
        (
            "one has no build",
            "torch-2.8.0",
            &[(H100, "570"), (GH200, "580")],
            "A B",
        ),
        (
            "they are no neighbours",
            "torch-2.11.0",
            &[(T4, "535 580"), (H100, "550 580")],
            "A A B B",
        ),
    ];
    for (case, images, kinds, expected) in cases {
        let text = matrix(images, &fleet(kinds), "text");
        assert_eq!(letters(&text).join(" "), expected, "{case}:\n{text}");
    }
}

#[test]
fn a_heading_is_short_whatever_it_stands_for() {
    let of_cloud = json!({ "metadata": { "labels": { "cloud.google.com/gke-accelerator": "nvidia-tesla-t4" } } });
    let without_driver = with(bare_node("t4"), of_cloud);
    let cases = [
        (
            fleet(&[(A100, "550.144.03")]),
            ["A100", "driver 550", "2 nodes"],
        ),
        (
            fleet(&[(RTX6000, "580")]),
            ["RTX PRO 6000", "driver 580", "2 nodes"],
        ),
        (
            fleet(&[(T4, "535 580"), (A100, "550")]),
            ["T4, A100", "driver 535-580", "6 nodes"],
        ),
        (
            fleet(&[V100, T4, A100, A10G, L4, H100].map(|model| (model, "570 580"))),
            ["V100, T4 +4", "driver 570-580", "24 nodes"],
        ),
        (
            fleet(&[(("Some-Accelerator-Of-The-Future", "9.0"), "580")]),
            ["Some Acce...", "driver 580", "2 nodes"],
        ),
        (
            vec![without_driver.clone()],
            ["T4", "driver unknown", "1 node"],
        ),
        (
            vec![without_driver, node("a100", A100, "580")],
            ["T4, A100", "mixed drivers", "2 nodes"],
        ),
    ];
    for (nodes, expected) in cases {
        let text = matrix("torch-2.8.0", &nodes, "text");
        let lines = text.lines().skip(1).take(3);
        let heading = Vec::from_iter(lines.map(|it| it.trim_start_matches("IMAGE").trim()));
        assert_eq!(heading, expected, "{text}");
    }
}

#[test]
fn the_text_of_thirty_profiles_fits_a_terminal() {
    let nodes = fleet(THIRTY_PROFILES);
    for (name, images, format) in [
        ("merged", "torch-2.8.0 torch-2.11.0", "text"),
        (
            "bands",
            "torch-2.8.0 tensorflow-2.17.1 xgboost-1.6.2",
            "text",
        ),
        ("marks", TELLING_IMAGES, "text"),
        ("wide", "torch-2.8.0 xgboost-1.6.2", "wide"),
    ] {
        let text = matrix(images, &nodes, format);
        golden::assert_matches(&format!("matrix/{name}.txt"), &text);
        assert_eq!(letters(&text).len(), 30);
        assert!(
            format == "wide" || text.lines().all(|line| line.len() <= 120),
            "{text}"
        );
    }
}

#[test]
fn json_still_has_every_profile_that_an_image_is_built_for() {
    let json = matrix("torch-2.8.0", &fleet(THIRTY_PROFILES), "json");
    let image = &serde_json::from_str::<Value>(&json).unwrap()["images"][0];
    assert_eq!(image["profiles"].as_array().unwrap().len(), 29);
    assert_eq!(image.get("workloads"), None);
}

#[test]
fn a_merged_cell_says_each_cause_once_with_its_profiles() {
    let nodes = fleet(&[
        (P100, "535.216.01"),
        (T4, "535.216.01 550.144.03 580.65.06"),
        (GH200, "570.86.15"),
    ]);
    let page = matrix("torch-2.11.0", &nodes, "html");
    golden::assert_matches("matrix/page.txt", &content(&page));
}

#[test]
fn unhealthy_nodes_are_counted_and_no_node_is_named() {
    let mut nodes = fleet(&[(T4, "580")]);
    nodes[0]["metadata"]["labels"]["cudafit.dev/health"] = "unhealthy".into();
    for format in ["wide", "html"] {
        let output = matrix("torch-2.8.0", &nodes, format);
        assert_says(&output, &["2 nodes (1 unhealthy)"]);
        assert!(!output.contains("machine-"), "{output}");
    }
}

#[test]
fn a_page_of_many_columns_shows_marks_and_grows_in_step_with_its_rows() {
    let nodes = fleet(THIRTY_PROFILES);
    let page = matrix(TELLING_IMAGES, &nodes, "html");
    assert_says(
        &page,
        &["<table id=matrix class=marks", "<h2>Column AD</h2>"],
    );
    let doubled = matrix(&[TELLING_IMAGES; 2].join(" "), &nodes, "html");
    assert!(doubled.len() < 2 * page.len());
}

#[test]
fn the_page_is_dated_loads_nothing_and_may_run_only_its_own_script() {
    let page = matrix("torch-2.8.0", &fleet(&[(T4, "580")]), "html");
    let script = between(&page, "<script>", "</script>").replace("\r\n", "\n");
    let hash = BASE64_STANDARD.encode(ring::digest::digest(
        &ring::digest::SHA256,
        script.as_bytes(),
    ));
    assert_eq!(
        between(&page, "content-security-policy content=\"", "\""),
        format!("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'")
    );
    for reference in ["src=", "href=", "url(", "@import"] {
        assert!(!page.contains(reference), "{reference}");
    }
    let date = between(&page, "<time>", " UTC</time>");
    let made: Timestamp = format!("{date}Z").parse().unwrap();
    assert!(made.duration_until(Timestamp::now()).abs() < SignedDuration::from_hours(1));
}

#[test]
fn markup_in_names_stays_text() {
    const MARKUP: &str = "<u>\"&'";
    let root = Rootfs::default();
    root.copy(
        &fixture("cuda12-linked.so"),
        &format!("{MARKUP}/{MARKUP}.so"),
    );
    let source = format!("dir:{}", root.path(MARKUP).display());
    let nodes = fleet(&[((MARKUP, "7.0"), "580"), ((MARKUP, "7.5"), "580")]);
    let plugin = Plugin::default();
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": nodes });
    let file = plugin.write("fleet.json", list.to_string());
    let arguments = [
        "matrix",
        &source,
        "-o",
        "html",
        "--fleet",
        file.to_str().unwrap(),
    ];
    let page = plugin.run(&arguments).success();
    assert!(!page.contains("<u>"), "{page}");
    let escaped = "&#60;u&#62;&#34;&#38;&#39;";
    for place in ["{}</code>", "<b>{}</b>", "A.1: {}", "{}.so"] {
        assert_says(&page, &[&place.replace("{}", escaped)]);
    }
}

#[test]
fn a_clusters_images_come_with_the_workloads_that_use_them() {
    let dir = tempfile::tempdir().unwrap();
    let plane = ControlPlane::start(dir.path());
    let registry = Registry::start(Auth::Open);
    for node in fleet(&[(P100, "535.216.01"), (H100, "575.57.08")]) {
        plane.api.create(&node).ok();
    }
    for name in ["speech", "vision"] {
        let namespace =
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        plane.api.create(&namespace).ok();
        plane.wait_for_namespace(name);
    }
    let shared = registry.push("shared", &Rootfs::trainer(VOLTA_TO_HOPPER).image());
    let missing = format!("{}/missing", registry.host);
    for (namespace, kind, name, image) in [
        ("vision", "Deployment", "detector", &shared),
        ("vision", "CronJob", "retrain", &shared),
        ("speech", "Job", "transcribe", &shared),
        ("speech", "CronJob", "forgotten", &missing),
    ] {
        let object = workload(kind, &in_namespace(pod(name, image), namespace));
        plane.api.create(&object).ok();
    }

    let page = plane.kubectl("cudafit matrix -A -o html").success();
    let rows = between(&page, "<tbody>\n", "</tbody>").replace(&registry.host, "registry.example");
    golden::assert_matches("matrix/workloads.txt", &rows);
    let data = plane
        .kubectl("cudafit matrix -n speech -o json")
        .exits(0)
        .json();
    assert_eq!(
        data["images"][1]["workloads"],
        json!([{ "namespace": "speech", "kind": "Job", "name": "transcribe" }])
    );
    assert_eq!(
        plane.kubectl("cudafit matrix -n default").success(),
        "No images of GPU workloads were found\n"
    );
}
