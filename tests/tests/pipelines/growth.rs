//! `check -f` takes time in proportion to its input.

use crate::pipeline::{JOB, Pipeline, job_as_json};
use cudafit_tests::{binary, process::run};
use serde_json::json;
use std::process::Command;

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
fn a_workflow_with_many_templates_takes_linear_time() {
    let template =
        "  - container: {image: IMAGE, args: ['#'], resources: {limits: {nvidia.com/gpu: 1}}}\n";
    Pipeline::new().assert_linear(|count| {
        let templates = numbered(template, count).concat();
        vec![format!("kind: Workflow\nspec:\n  templates:\n{templates}")]
    });
}
