//! Our verdicts on the images of `tests/corpus/images`, against what `loads.tsv` saw them load in a chroot.

use cudafit_cluster::crd::ImageReport;
use cudafit_compat::{Certainty, Code, Container, Judge, Judgement, Node, Report, Severity};
use cudafit_tests::{
    assert_says,
    corpus::{rows, saved, saved_report},
    plugin::Plugin,
};

/// The driver whose libraries were mounted in the chroot.
const DRIVER: &str = "590.48.01";
/// Too old for every engine in those images.
const OLD_DRIVER: &str = "470.256.02";

struct Start {
    label: String,
    report: Report,
    judge: Judge,
    /// It ended by itself, with status 0.
    has_completed: bool,
    /// The image's own, if it loaded that.
    libcuda: Option<String>,
    loads: Vec<String>,
}

impl Start {
    fn all() -> Vec<Self> {
        let words = |cell: &str| match cell {
            "-" => Vec::new(),
            json => serde_json::from_str(json).unwrap(),
        };
        let mut starts = Vec::new();
        for [image, command, args, exit, _, libcuda, loads] in rows("loads.tsv") {
            let report = saved_report(&format!("image-{image}"));
            let mut container = Container::default();
            container.command = words(&command);
            container.args = words(&args);
            let files = loads.split(' ').filter(|it| *it != "-");
            starts.push(Self {
                label: format!("{image} {command} {args}"),
                judge: Judge::new(&report, &container),
                report,
                has_completed: exit == "0",
                libcuda: libcuda.starts_with('/').then_some(libcuda),
                loads: files.map(str::to_owned).collect(),
            });
        }
        starts
    }

    fn on(&self, gpu: &str, driver: &str) -> Judgement {
        self.judge
            .on(&Node::new(gpu.parse().unwrap(), driver.parse().unwrap()))
    }

    /// The names that findings give to what it loaded.
    fn engines(&self) -> Vec<String> {
        let mut names = Vec::new();
        for file in &self.loads {
            let mut binaries = self.report.binaries.iter();
            let binary = binaries.find(|it| it.path == *file).expect(file);
            names.push(match binary.package.map(|at| &self.report.packages[at]) {
                Some(package) => format!("{} {}", package.name, package.version),
                None => binary.file_name().to_owned(),
            });
        }
        names
    }
}

#[test]
fn a_healthy_start_gets_no_warning_and_one_that_loads_an_older_libcuda_is_rejected_for_it() {
    for start in Start::all() {
        for gpu in ["A100", "L4", "H100"] {
            let findings = start.on(gpu, DRIVER).findings;
            let grave = findings.iter().filter(|it| it.severity > Severity::Note);
            let grave = Vec::from_iter(grave.map(|it| (it.code, it.certainty, &it.path)));
            let conflict = start.libcuda.iter();
            let expected = conflict.map(|path| (Code::CompatConflict, Certainty::Proven, path));
            assert_eq!(grave, Vec::from_iter(expected), "{} on {gpu}", start.label);
        }
    }
}

#[test]
fn a_start_is_kept_off_a_node_for_an_engine_that_it_really_loads() {
    for start in Start::all() {
        if start.loads.is_empty() || start.libcuda.is_some() {
            continue;
        }
        let judgement = start.on("A100", OLD_DRIVER);
        let mut blamed = judgement.findings.clone();
        blamed.retain(|it| it.code == Code::DriverTooOld && it.certainty >= Certainty::Likely);
        let engines = start.engines();
        assert!(
            !blamed.is_empty() && blamed.iter().all(|it| engines.contains(&it.package)),
            "{} loads {engines:?}: {judgement:#?}",
            start.label
        );
    }
}

#[test]
fn a_start_that_completes_with_no_engine_is_never_rejected() {
    let mut starts = Start::all();
    starts.retain(|it| it.has_completed && it.loads.is_empty());
    assert!(starts.len() > 3);
    for start in starts {
        let certainty = start.on("A100", OLD_DRIVER).certainty();
        assert!(certainty < Certainty::Proven, "{}", start.label);
    }
}

#[test]
fn an_empty_directory_of_hooks_and_condas_own_compilers_leave_a_failure_proven() {
    let mut starts = Start::all();
    starts.retain(|it| it.label.contains("work/trees.py") || it.label.contains(r#""base""#));
    assert_eq!(starts.len(), 2);
    for start in starts {
        let certainty = start.on("A100", OLD_DRIVER).certainty();
        assert_eq!(certainty, Certainty::Proven, "{}", start.label);
    }
}

#[test]
fn one_cause_gives_one_finding() {
    let start = Start::all()
        .into_iter()
        .find(|it| it.label.contains("batch.py"));
    let start = start.unwrap();
    for (gpu, driver, code) in [
        ("A100", OLD_DRIVER, Code::DriverTooOld),
        ("P100", "570", Code::NoKernelImage),
    ] {
        let mut findings = start.on(gpu, driver).findings;
        findings.retain(|it| it.severity > Severity::Note);
        let found = Vec::from_iter(findings.iter().map(|it| (it.code, it.package.as_str())));
        assert_eq!(found, [(code, "torch 2.8.0")]);
    }
}

#[test]
fn vllm_gets_no_warning_for_attention_kernels_that_it_picks_by_gpu() {
    for gpu in ["T4", "H100"] {
        let checked = Plugin::default().check(&saved("image-vllm"), gpu, DRIVER, &[]);
        checked.is_compatible();
    }
}

#[test]
fn inspect_shows_the_workload() {
    for name in ["image-vllm", "recipe-vllm-on-h100"] {
        let text = Plugin::default().run(&["inspect", &saved(name)]).success();
        assert_says(text, &["\nvllm 0.11."]);
    }
}

#[test]
fn each_report_can_be_stored_in_a_cluster() {
    for start in Start::all() {
        let stored = ImageReport::of("app", "sha256:0", ImageReport::SCANNED, &start.report);
        assert!(stored.is_some(), "{}", start.label);
    }
}
