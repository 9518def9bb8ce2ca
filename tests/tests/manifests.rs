//! `check -f` on files as people save them, and the plugin's manners.

use cudafit_tests::{
    assert_says, binary,
    cluster::VOLTA_TO_HOPPER,
    objects::{H100, P100, node},
    plugin::Plugin,
    process::{Output, run},
    registry::{Auth, Registry},
    rootfs::{Rootfs, kernels},
    tool,
};
use serde_json::json;
use std::process::Command;

const JOB: &str = "\
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
spec:
  template:
    spec:
      nodeSelector:
        kubernetes.io/hostname: p100
      containers:
        - name: main
          image: IMAGE
          resources:
            limits:
              nvidia.com/gpu: 1
";

struct Pipeline {
    plugin: Plugin,
    image: String,
    registry: Registry,
}

impl Pipeline {
    fn new() -> Self {
        let (plugin, registry) = (Plugin::default(), Registry::start(Auth::Open));
        plugin.write(
            "fleet",
            json!({ "kind": "List", "items": [node("p100", P100, "535.104.05"), node("h100", H100, "550.54.15")] })
                .to_string(),
        );
        Self {
            plugin,
            image: registry.push("trainer", &Rootfs::trainer(VOLTA_TO_HOPPER).image()),
            registry,
        }
    }

    fn run(&self, arguments: &str) -> Output {
        run(self
            .plugin
            .command(&["check", "--fleet=fleet"])
            .args(arguments.split(' '))
            .current_dir(self.plugin.home.path()))
    }

    fn check(&self, text: &str, encode: impl Fn(&str) -> Vec<u8>) -> Output {
        self.plugin
            .write("job.yaml", encode(&text.replace("IMAGE", &self.image)));
        self.run("-f job.yaml -o json")
    }
}

fn plain(text: &str) -> Vec<u8> {
    text.into()
}

#[test]
fn every_way_of_saving_a_manifest_gives_the_same_answer() {
    let pipeline = Pipeline::new();
    let answer = |output: Output| {
        let mut answer = output.exits(1).json();
        answer["templates"][0]["location"].take();
        answer
    };
    let expected = answer(pipeline.check(JOB, plain));
    assert_eq!(
        (&expected["verdict"], &expected["findings"][0]["code"]),
        (&json!("incompatible"), &json!("NoKernelImage"))
    );
    let as_json = &cudafit_cluster::yaml::objects(JOB.as_bytes()).unwrap()[0].1;
    let secret = "kind: Secret\napiVersion: v1\n";
    for text in [
        format!("\u{feff}{JOB}"),
        JOB.replace('\n', "\r\n"),
        format!("---\n# Source: chart/empty.yaml\n---\n\n---\n{secret}--- # next\n{JOB}...\n"),
        JOB.replace("gpu: 1", "gpu: \"1\"\n              cpu: 0.5\n              memory: 1e9"),
        JOB.replace("  name: trainer", "  name: earlier\n  name: trainer"),
        JOB.replace(
            "      containers:",
            "      volumes: [{name: a, secret: {defaultMode: 0644, optional: yes}}]\n      containers:",
        ),
        format!("x: &a {{nvidia.com/gpu: 1}}\ny: &b {{<<: *a}}\n{}", JOB.replace("nvidia.com/gpu: 1", "<<: [*b]")),
        format!("{as_json:#}").replace("  ", "\t"),
        format!("{}\n{as_json}", json!({ "kind": "Secret" })),
        json!({ "kind": "List", "items": [{ "kind": "JobList", "items": [as_json] }] }).to_string(),
    ] {
        assert_eq!(answer(pipeline.check(&text, plain)), expected, "{text}");
    }
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            answer(pipeline.check(&format!("\u{feff}{JOB}"), |text| {
                text.encode_utf16().flat_map(unit).collect()
            })),
            expected
        );
    }
}

#[test]
fn a_broken_manifest_gets_its_file_and_line() {
    let pipeline = Pipeline::new();
    for (text, words) in [
        (
            JOB.replace("image: IMAGE", "image: [IMAGE]"),
            "job.yaml:12: spec.template.spec.containers.0.image",
        ),
        (
            format!("kind: Secret\n---\n{}", JOB.replace("- name", "  name")),
            "job.yaml:13: spec.template.spec.containers",
        ),
        (JOB.replace("          image", "\timage"), "line 12"),
        (
            format!("{JOB}---\nname: no kind\n"),
            "job.yaml:17: this is no Kubernetes object",
        ),
        (format!("```yaml\n{JOB}```\n"), "at line 1"),
        ("# nothing\n".to_owned(), "job.yaml holds no objects"),
    ] {
        assert_says(
            pipeline.check(&text, plain).exits(2).stderr,
            &["job.yaml", words],
        );
    }
    assert_says(
        pipeline
            .check(&JOB.replace("IMAGE", "dir:/"), plain)
            .exits(2)
            .stderr,
        &["not an image reference"],
    );
}

#[test]
fn templates_are_found_in_custom_resources_and_in_directories() {
    let pipeline = Pipeline::new();
    let spec = cudafit_tests::objects::pod("any", &pipeline.image)["spec"].take();
    let template = json!({ "template": { "spec": spec } });
    for (file, kind, spec) in [
        (
            "all/a.json",
            "PyTorchJob",
            json!({ "pytorchReplicaSpecs": { "Master": template, "Worker": template } }),
        ),
        (
            "all/b.yaml",
            "RayCluster",
            json!({ "workerGroupSpecs": [template] }),
        ),
        (
            "all/below/c.yml",
            "JobSet",
            json!({ "replicatedJobs": [{ "template": { "spec": template } }] }),
        ),
    ] {
        pipeline.plugin.write(
            file,
            json!({ "kind": kind, "metadata": { "name": "it" }, "spec": spec }).to_string(),
        );
    }
    pipeline.plugin.write("all/README.md", "not: [a manifest");
    let kinds = |flags| {
        Vec::from_iter(
            pipeline.run(flags).exits(0).json()["templates"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["kind"].clone()),
        )
    };
    assert_eq!(
        kinds("-f all -o json"),
        ["PyTorchJob", "PyTorchJob", "RayCluster"]
    );
    assert_eq!(kinds("-f all -R -o json")[3], "JobSet");
    let on_one_gpu = |gpu| {
        pipeline.plugin.run(&[
            "check",
            "-f",
            pipeline.plugin.home.path().join("all").to_str().unwrap(),
            "--gpu",
            gpu,
            "--driver",
            "550",
        ])
    };
    assert_eq!(
        [on_one_gpu("A100").status, on_one_gpu("P100").status],
        [Some(0), Some(1)]
    );
}

#[test]
fn it_completes_through_kubectl_has_examples_and_is_quiet_on_a_closed_pipe() {
    let (plugin, bin) = (Plugin::default(), Rootfs::default());
    for name in ["kubectl-cudafit", "kubectl_complete-cudafit"] {
        bin.link(name, binary("kubectl-cudafit").to_str().unwrap());
    }
    let complete = |words: &[&str]| {
        let mut kubectl = Command::new(tool("cluster/bin/kubectl"));
        run(kubectl
            .env_clear()
            .env("PATH", bin.root())
            .args(["__complete", "cudafit"])
            .args(words))
        .success()
    };
    assert_eq!(complete(&["wh"]), "what-if\n:4\n");
    assert_eq!(complete(&["what-if", "--dri"]), "--driver\n:4\n");
    assert_eq!(complete(&["matrix", "-o", "h"]), "html\n:4\n");
    assert_says(plugin.run(&["completion", "zsh"]).success(), &["what-if"]);
    for command in complete(&[""])
        .lines()
        .filter(|word| !matches!(*word, "help" | ":4"))
    {
        assert_says(plugin.run(&[command, "--help"]).success(), &["Examples:"]);
    }

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = plugin
        .command(&["completion", "bash"])
        .stdout(writer)
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[test]
fn saved_nodes_that_share_a_name_all_count() {
    let pipeline = Pipeline::new();
    let nodes = [
        node("gpu-0", H100, "550.54.15"),
        node("gpu-0", P100, "535.104.05"),
    ];
    pipeline.plugin.write(
        "fleet",
        json!({ "kind": "List", "items": nodes }).to_string(),
    );
    assert_says(
        pipeline.run(&pipeline.image).success(),
        &["runs on 1 node", "cannot run on 1 node"],
    );
}

#[test]
fn an_image_that_runs_on_no_gpu_gets_its_reason_though_no_selected_node_is_known() {
    let pipeline = Pipeline::new();
    let root = Rootfs::default();
    root.library("libcublas.so.12", "", "");
    root.program("app/trainer", &kernels(VOLTA_TO_HOPPER), "libcublas.so.12");
    std::fs::remove_file(root.path("libcublas.so.12")).unwrap();
    let image = pipeline.registry.push("broken", &root.image());
    let job = JOB
        .replace("IMAGE", &image)
        .replace("p100", "not-in-the-fleet");
    pipeline.plugin.write("job.yaml", job);
    assert_says(
        pipeline.run("-f job.yaml").exits(1).stdout,
        &["cannot run on any GPU", "needs libcublas.so.12"],
    );
    assert_eq!(
        pipeline.run("-f job.yaml -o json").json()["findings"][0]["code"],
        "MissingLibrary"
    );
}

/// A large input is timed against one of this fraction of its size. Quadratic work would take its square.
const SCALE: usize = 10;
const ALLOWED_RATIO: f64 = 30.0;

/// Below this, the clock's ticks and the start of a process outweigh the work.
const LEAST_SECONDS: f64 = 0.05;

impl Pipeline {
    /// The processor time of `check -f` on a directory of these files, and how many templates it reports.
    fn time(&self, files: &[String]) -> (f64, usize) {
        let dir = tempfile::tempdir().unwrap();
        for (at, text) in files.iter().enumerate() {
            let text = text.replace("IMAGE", &self.image);
            std::fs::write(dir.path().join(format!("{at}.yaml")), text).unwrap();
        }
        let mut timed = Command::new("bash");
        timed
            .env_clear()
            .env("HOME", self.plugin.home.path())
            .env("TIMEFORMAT", "%U %S")
            .args(["-c", "time \"$@\"", "-"])
            .arg(binary("kubectl-cudafit"))
            .args(["check", "--gpu=H100", "--driver=580", "-f"])
            .arg(dir.path());
        let output = run(&mut timed);
        let times = output.stderr.lines().last().unwrap().split(' ');
        let seconds: f64 = times.map(|it| it.parse::<f64>().unwrap()).sum();
        let headings = output.stdout.lines().filter(|it| it.contains(".yaml:"));
        (seconds, headings.count())
    }

    /// `make` gives files with that many templates.
    #[track_caller]
    fn assert_linear(&self, make: impl Fn(usize) -> Vec<String>) {
        const TEMPLATES: usize = 2000;
        // The first run also scans the image.
        self.time(&make(1));
        let (small, _) = self.time(&make(TEMPLATES / SCALE));
        let (large, reported) = self.time(&make(TEMPLATES));
        assert_eq!(reported, TEMPLATES);
        assert!(
            large < small.max(LEAST_SECONDS) * ALLOWED_RATIO,
            "it took {small} s, and {large} s for {SCALE} times as much"
        );
    }
}

/// `count` copies, in each of which `#` is its number.
fn numbered(text: &str, count: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|at| text.replace('#', &at.to_string())))
}

fn job_as_json() -> serde_json::Value {
    let mut objects = cudafit_cluster::yaml::objects(JOB.as_bytes()).unwrap();
    objects.remove(0).1
}

#[test]
fn many_documents_and_many_files_take_linear_time() {
    let pipeline = Pipeline::new();
    pipeline.assert_linear(|count| vec![numbered(JOB, count).join("---\n")]);
    pipeline.assert_linear(|count| vec![numbered(&job_as_json().to_string(), count).join("\n")]);
    pipeline.assert_linear(|count| numbered(JOB, count));
}

#[test]
fn one_object_with_many_templates_takes_linear_time() {
    let pipeline = Pipeline::new();
    let list = |count| json!({ "kind": "List", "items": vec![job_as_json(); count] });
    pipeline.assert_linear(|count| vec![list(count).to_string()]);
    pipeline.assert_linear(|count| vec![cudafit_cluster::yaml::to_string(&list(count)).unwrap()]);
    pipeline.assert_linear(|count| {
        let roles = numbered(&format!("  role#: {}\n", job_as_json()["spec"]), count);
        vec![format!("kind: Custom\nspec:\n{}", roles.concat())]
    });
}

#[test]
fn many_namespaces_starts_images_and_warnings_take_linear_time() {
    let pipeline = Pipeline::new();
    let mistake = "  template:\n    metadata: {annotations: {cudafit.dev/ignore: Wrong#}}";
    for job in [
        JOB.replace("name: trainer", "namespace: team-#"),
        JOB.replace("name: main", "name: main\n          args: [run-#]"),
        JOB.replace("IMAGE", "No/Image-#"),
        JOB.replace("  template:", mistake),
    ] {
        pipeline.assert_linear(|count| vec![numbered(&job, count).join("---\n")]);
    }
}

#[test]
fn no_format_prints_an_active_character_from_an_image_or_a_manifest() {
    const ACTIVE: &str = "\u{202e}\u{61c}\u{2028}\u{2066}\u{9b}\u{7}";
    let pipeline = Pipeline::new();
    let root = Rootfs::default();
    let program = format!("app/{ACTIVE}marked");
    root.program(&program, &kernels(VOLTA_TO_HOPPER), "");
    let image = pipeline.registry.push("marked", &root.image());
    let mut job = job_as_json();
    job["metadata"]["name"] = format!("{ACTIVE}job").into();
    let container = &mut job["spec"]["template"]["spec"]["containers"][0];
    container["image"] = image.as_str().into();
    container["command"] = json!([format!("/{program}")]);
    pipeline.plugin.write("job.json", job.to_string());

    let usual = ["text", "wide", "json", "yaml"];
    for (arguments, formats) in [
        (&["inspect", &image][..], &usual[..]),
        (&["check", &image, "--fleet=fleet", "--why"], &usual),
        (
            &["check", "-f", "job.json", "--fleet=fleet", "--why"],
            &usual,
        ),
        (
            &["matrix", &image, "--fleet=fleet"],
            &["json", "yaml", "html"],
        ),
    ] {
        for format in formats {
            let mut command = pipeline.plugin.command(arguments);
            let output = run(command
                .args(["-o", format])
                .current_dir(pipeline.plugin.home.path()));
            assert_says(&output.stdout, &["marked", "202e"]);
            let printed = output.stdout + &output.stderr;
            assert!(
                !printed.contains(|c| ACTIVE.contains(c)),
                "{arguments:?} -o {format}"
            );
        }
    }
}
