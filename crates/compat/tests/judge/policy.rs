//! What an administrator's severities can and cannot change.

use crate::reports::*;
use cudafit_compat::{
    Code, Container, Judge, Judgement, Node, Report, RuntimeMode, Severities, Severity, Verdict,
};
use cudafit_facts::{CompatNote, Runtime};

/// With every code raised to an error.
fn strictly(report: &Report, container: &Container, node: &Node) -> Judgement {
    let all: Severities = Code::ALL.iter().map(|&it| (it, Severity::Error)).collect();
    Judge::with_severities(report, container, &all).on(node)
}

fn with_old_nvrtc() -> Report {
    let mut report = image(&[("cupy", NATIVE)]);
    install(&mut report, "nvidia-nvrtc", "").compiler = Some("11.3".parse().unwrap());
    report
}

/// With a driver where the container runtime looks for one, and a runtime that is too new for 535.
fn with_forward_compat() -> Report {
    let mut report = Report::default();
    install(&mut report, "engine", NATIVE).runtime = Some(cuda("13.0"));
    let compat = "/usr/local/cuda/compat/libcuda.so.580.65.06";
    report.binaries.push(library(compat, ""));
    report
}

fn cuda(version: &str) -> Runtime {
    Runtime {
        version: version.parse().unwrap(),
        or_newer: false,
    }
}

/// Its runtime puts an image's newer driver first.
fn h100_with_535() -> Node {
    let mut node = node("H100", "535");
    node.runtime = Some(RuntimeMode::Legacy);
    node
}

/// For each code that is below an error, an image that has nothing else wrong on an H100 with 535.
fn raisable() -> [(Code, Report); 5] {
    [
        (Code::PtxJit, image(&[("engine", BY_PTX)])),
        (Code::JitUnknownArch, with_old_nvrtc()),
        (Code::CpuOnlyBuild, image(&[("xgboost", "")])),
        (Code::ForwardCompat, with_forward_compat()),
        (Code::NoCudaCode, Report::default()),
    ]
}

#[test]
fn an_undoubted_finding_can_be_raised_and_that_proves_no_failure() {
    let node = h100_with_535();
    for (code, report) in raisable() {
        assert_ne!(judge(&report).on(&node).verdict, Verdict::Incompatible);
        let strict = judge_with(&report, code, Severity::Error);
        let expected = format!("incompatible: error {code}");
        assert_eq!(summary(&strict.on(&node)), expected);
        assert!(!strict.is_proven_to_fail(&node), "{code}");
        assert!(!strict.never_runs_on(node.gpus[0].capability), "{code}");
        assert!(!strict.never_runs_under("12.2".parse().unwrap()), "{code}");
    }
}

#[test]
fn what_the_start_leaves_in_doubt_cannot_be_raised() {
    let installing = running("pip install -U x; run");
    for (code, report) in raisable() {
        let judgement = strictly(&report, &installing, &h100_with_535());
        let standard = judge(&report).on(&h100_with_535());
        assert_eq!(summary(&judgement), summary(&standard));
        let raised = judgement.findings.iter().find(|it| it.code == code);
        assert!(
            raised.unwrap().message.contains("installs"),
            "{judgement:?}"
        );
    }
}

#[test]
fn a_file_under_a_volume_cannot_be_raised() {
    let mut container = Container::default();
    container.mounts = vec![SITE.to_owned()];
    for (code, report) in raisable() {
        let node = h100_with_535();
        let judgement = strictly(&report, &container, &node);
        assert_eq!(summary(&judgement), summary(&judge(&report).on(&node)));
        assert!(
            judgement.findings[0].message.contains("not certain"),
            "{code}"
        );
    }
}

#[test]
fn no_cuda_code_cannot_be_raised_if_a_volume_may_bring_some() {
    let mut report = Report::default();
    report
        .interpreters
        .insert("/opt/venv/bin/python3".to_owned());
    for (mount, command, expected) in [
        ("/opt/venv", "serve", Verdict::Unknown),
        ("/opt/venv/lib", "serve", Verdict::Unknown),
        ("/code", "/code/serve", Verdict::Unknown),
        ("/code", "python3 /code/train.py", Verdict::Unknown),
        ("/data", "python3 train.py /data/set", Verdict::Incompatible),
    ] {
        let mut container = running(command);
        container.mounts = vec![mount.to_owned()];
        let judgement = strictly(&report, &container, &h100());
        assert_eq!(judgement.verdict, expected, "{mount}, {command}");
    }
    let mut container = running("serve");
    let library_path = Some("/libs".to_owned());
    container
        .env
        .insert("LD_LIBRARY_PATH".to_owned(), library_path);
    for (mount, expected) in [
        ("/libs", Verdict::Unknown),
        ("/data", Verdict::Incompatible),
    ] {
        container.mounts = vec![mount.to_owned()];
        let judgement = strictly(&report, &container, &h100());
        assert_eq!(judgement.verdict, expected, "{mount}");
    }
}

#[test]
fn another_root_or_gpu_that_fares_well_stays_a_doubt() {
    let plain = Container::default();
    let mut old_nvrtc = with_old_nvrtc();
    install(&mut old_nvrtc, "other", NATIVE);
    for report in [
        image(&[("engine", TOO_OLD), ("other", NATIVE)]),
        image(&[("engine", BY_PTX), ("other", NATIVE)]),
        old_nvrtc,
    ] {
        let judgement = strictly(&report, &plain, &h100());
        assert_eq!(judgement.verdict, Verdict::Degraded);
        assert!(judgement.findings[0].message.ends_with("only other 1.0"));
    }
    for report in [
        image(&[("engine", TOO_OLD)]),
        image(&[("engine", BY_PTX)]),
        with_old_nvrtc(),
    ] {
        let judgement = strictly(&report, &plain, &node("H100,A100", "570"));
        assert_eq!(judgement.verdict, Verdict::Degraded);
        assert!(judgement.findings[0].message.ends_with("other GPUs too"));
    }
}

#[test]
fn a_cpu_only_build_cannot_be_raised_while_another_environment_may_be_meant() {
    let mut report = image(&[("xgboost", "")]);
    let venv = "/opt/venv/lib/python3.11/site-packages";
    install_in(&mut report, venv, "engine", NATIVE);
    report.interpreters.insert("/usr/bin/python3".to_owned());
    report.config.env.insert("PATH".into(), "/usr/bin".into());
    let judgement = strictly(&report, &running("serve"), &h100());
    assert_eq!(summary(&judgement), "degraded: warning CpuOnlyBuild");
    let judgement = strictly(&report, &running("python3 x.py"), &h100());
    assert_eq!(summary(&judgement), "incompatible: error CpuOnlyBuild");
}

#[test]
fn if_every_root_fails_or_is_refused_the_refusal_stands_and_the_failure_stays_in_doubt() {
    let report = image(&[("old", TOO_OLD), ("slow", BY_PTX)]);
    let strict = judge_with(&report, Code::PtxJit, Severity::Error);
    assert_eq!(
        summary(&strict.on(&h100())),
        "incompatible: error PtxJit, warning NoKernelImage"
    );
    assert!(!strict.is_proven_to_fail(&h100()));
}

#[test]
fn raising_changes_nothing_about_side_libraries_unused_parts_and_suspicions() {
    let mut cases = Vec::new();
    for kernels in [TOO_OLD, BY_PTX, "sm_100a"] {
        let mut extended = image(&[("engine", NATIVE), ("extension", kernels)]);
        extended.packages[1].requires.insert("engine".to_owned());
        cases.push((extended, Container::default()));
    }
    let unused = image(&[("engine", NATIVE), ("unused", BY_PTX)]);
    cases.push((unused, running("python -m engine")));
    let concatenated = image(&[("engine", "sm_90+grouped")]);
    cases.push((concatenated, Container::default()));
    let mut off_path = image(&[("engine", NATIVE)]);
    off_path.binaries[0].needed = vec!["libcublas.so.12".to_owned()];
    off_path.binaries.push(library("/x/libcublas.so.12", ""));
    cases.push((off_path, Container::default()));

    for (report, container) in cases {
        let standard = Judge::new(&report, &container).on(&h100());
        assert_eq!(standard.findings.len(), 1, "{standard:?}");
        assert_eq!(strictly(&report, &container, &h100()), standard);
    }
}

#[test]
fn a_lowered_conflict_shows_the_failure_behind_it() {
    let mut report = image(&[("engine", TOO_OLD)]);
    let compat = "/compat/libcuda.so.535.54.03";
    report.binaries.push(library(compat, ""));
    report.binaries[1].soname = Some("libcuda.so.1".to_owned());
    report.loader.preload.push(compat.to_owned());
    assert_eq!(
        summary(&judge(&report).on(&h100())),
        "incompatible: error CompatConflict"
    );
    let lenient = judge_with(&report, Code::CompatConflict, Severity::Warning);
    assert_eq!(
        summary(&lenient.on(&h100())),
        "incompatible: error NoKernelImage, warning CompatConflict"
    );
    assert!(lenient.is_proven_to_fail(&h100()));
    assert!(!lenient.is_proven_to_fail(&node("A100", "570")));
}

#[test]
fn a_lowered_error_shows_the_rest_of_its_root_and_proves_nothing() {
    let mut report = image(&[("engine", BY_PTX)]);
    report.binaries[0].runtime = Some(cuda("13.0"));
    let cuda_12_8 = "12.8".parse().unwrap();
    let standard = judge(&report);
    assert_eq!(
        summary(&standard.on(&h100())),
        "incompatible: error DriverTooOld"
    );
    assert!(standard.is_proven_to_fail(&h100()) && standard.never_runs_under(cuda_12_8));

    let lenient = judge_with(&report, Code::DriverTooOld, Severity::Note);
    assert_eq!(
        summary(&lenient.on(&h100())),
        "degraded: warning PtxJit, note DriverTooOld"
    );
    assert!(!lenient.is_proven_to_fail(&h100()) && !lenient.never_runs_under(cuda_12_8));
}

#[test]
fn a_root_whose_error_is_lowered_casts_doubt_on_the_others() {
    let mut report = image(&[("old", TOO_OLD), ("new", NATIVE)]);
    report.binaries[1].runtime = Some(cuda("13.0"));
    assert_eq!(judge(&report).on(&h100()).verdict, Verdict::Incompatible);
    let lenient = judge_with(&report, Code::DriverTooOld, Severity::Warning);
    assert_eq!(
        summary(&lenient.on(&h100())),
        "degraded: warning NoKernelImage, warning DriverTooOld"
    );
}

#[test]
fn a_condition_of_one_runtime_mode_is_an_error_only_in_that_mode() {
    let mut report = image(&[("engine", NATIVE)]);
    let env = &mut report.config.env;
    env.insert("NVIDIA_REQUIRE_CUDA".into(), "cuda>=13.0".into());
    let strict = judge_with(&report, Code::RequirementUnmet, Severity::Error);
    let mut node = h100();
    assert_eq!(
        summary(&strict.on(&node)),
        "degraded: warning RequirementUnmet"
    );
    node.runtime = Some(RuntimeMode::Legacy);
    assert_eq!(
        summary(&strict.on(&node)),
        "incompatible: error RequirementUnmet"
    );
}

#[test]
fn only_a_load_error_that_stands_fails_everywhere() {
    let mut report = image(&[("engine", "sm_130")]);
    assert_eq!(judge(&report).fails_everywhere(), None);

    report.binaries[0].needed = vec!["libcublas.so.12".to_owned()];
    assert_eq!(
        summary(&judge(&report).fails_everywhere().unwrap()),
        "incompatible: error MissingLibrary, error NoKernelImage"
    );
    let lenient = judge_with(&report, Code::MissingLibrary, Severity::Warning);
    assert_eq!(lenient.fails_everywhere(), None);
    let doubted = Judge::new(&report, &running("ldconfig; run"));
    assert_eq!(doubted.fails_everywhere(), None);
}

#[test]
fn a_judge_outlives_its_report_and_is_shared_between_threads() {
    let judge = std::sync::Arc::new(judge(&image(&[("engine", TOO_OLD)])));
    let verdict = std::thread::spawn(move || judge.on(&h100()).verdict);
    assert_eq!(verdict.join().unwrap(), Verdict::Incompatible);
}

#[test]
fn a_slow_build_cannot_be_raised_while_another_may_run_natively() {
    let mut report = Report::default();
    let mut native = library("/app/libe_cuda124.so", NATIVE);
    native.needed = vec!["libcublas.so.12".to_owned()];
    report.binaries = vec![library("/app/libe_cuda118.so", BY_PTX), native];
    let strict = judge_with(&report, Code::PtxJit, Severity::Error);
    assert_eq!(summary(&strict.on(&h100())), "incompatible: error PtxJit");

    report.binaries.push(library("/x/libcublas.so.12", ""));
    let judgement = judge_with(&report, Code::PtxJit, Severity::Error).on(&h100());
    assert_eq!(summary(&judgement), "degraded: warning PtxJit");
    assert!(judgement.findings[0].message.contains("another build"));
}

#[test]
fn behind_a_lowered_conflict_the_images_newer_driver_is_judged() {
    let mut report = with_forward_compat();
    report.binaries[1].compat = Some(CompatNote {
        cuda: Some("13.0".parse().unwrap()),
        host_branches: vec![535],
    });
    // The image's driver is not for a GeForce, and not for branch 550.
    for mut node in [node("RTX 4090", "535"), node("H100", "550")] {
        node.runtime = Some(RuntimeMode::Legacy);
        assert!(judge(&report).is_proven_to_fail(&node));
        let lenient = judge_with(&report, Code::CompatConflict, Severity::Warning);
        assert_eq!(
            summary(&lenient.on(&node)),
            "degraded: warning CompatConflict"
        );
        assert!(!lenient.is_proven_to_fail(&node));
    }
}

#[test]
fn behind_an_ignored_conflict_the_nodes_own_driver_is_judged() {
    let mut container = Container::default();
    container.ignore.insert(Code::CompatConflict);
    let mut node = node("RTX 4090", "535");
    node.runtime = Some(RuntimeMode::Legacy);
    let judgement = Judge::new(&with_forward_compat(), &container).on(&node);
    assert_eq!(summary(&judgement), "incompatible: error DriverTooOld");
}

#[test]
fn a_lowered_error_has_the_doubts_that_it_would_have_had_and_no_others() {
    let alone = image(&[("engine", TOO_OLD)]);
    let beside_another = image(&[("engine", TOO_OLD), ("other", NATIVE)]);
    for (report, gpus) in [
        (&alone, "H100"),
        (&alone, "H100,A100"),
        (&beside_another, "H100"),
    ] {
        let node = node(gpus, "570");
        let standard = judge(report).on(&node);
        let lenient = judge_with(report, Code::NoKernelImage, Severity::Note).on(&node);
        assert_eq!(lenient.findings[0].message, standard.findings[0].message);
    }
}
