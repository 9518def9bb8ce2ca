//! Jetson parts, whose drivers are numbered apart from all others.

use crate::reports::*;
use cudafit_compat::{Code, Node, Report, RuntimeMode};
use cudafit_facts::CompatNote;

/// An Orin under JetPack 6, whose CUDA is 12.6.
fn orin(cuda: Option<&str>) -> Node {
    let mut node = node("Orin (nvgpu)", "540.4.0");
    node.cuda = cuda.map(|it| it.parse().unwrap());
    node
}

#[test]
fn only_a_measured_cuda_version_limits_a_jetson() {
    let too_old = "incompatible: error DriverTooOld";
    let mut importer = image(&[("engine", "sm_87")]);
    importer.binaries[0].driver_imports = ["cuCtxGetDevice_v2".to_owned()].into();
    for (report, cuda, expected) in [
        (image(&[("engine", "sm_87+zstd")]), None, "compatible: "),
        (
            image(&[("engine", "sm_87+zstd")]),
            Some("12.6"),
            "compatible: ",
        ),
        (image(&[("engine", "sm_87+zstd")]), Some("12.2"), too_old),
        (
            image(&[("engine", "compute_87@8.5")]),
            None,
            "degraded: warning PtxJit",
        ),
        (
            image(&[("engine", "compute_87@8.7")]),
            Some("12.6"),
            "incompatible: error PtxTooNew",
        ),
        (importer.clone(), None, "compatible: "),
        (importer.clone(), Some("13.2"), "compatible: "),
        (importer, Some("12.6"), too_old),
    ] {
        assert_eq!(
            summary(&judge(&report).on(&orin(cuda))),
            expected,
            "{cuda:?}"
        );
    }
}

#[test]
fn the_table_of_branches_does_not_say_which_jetson_a_driver_supports() {
    assert_eq!(node("Thor", "541.1.0").unsupported_gpus(), []);
}

#[test]
fn a_condition_on_cuda_is_held_against_a_jetson_only_where_that_was_measured() {
    let mut report = image(&[("engine", "sm_87")]);
    let env = &mut report.config.env;
    env.insert("NVIDIA_REQUIRE_CUDA".into(), "cuda>=12.6".into());
    for (cuda, expected) in [
        (None, "compatible: "),
        (Some("12.2"), "incompatible: error RequirementUnmet"),
    ] {
        let mut node = orin(cuda);
        node.runtime = Some(RuntimeMode::Legacy);
        assert_eq!(summary(&judge(&report).on(&node)), expected);
    }
}

#[test]
fn a_cuda_version_is_still_ruled_out_for_every_gpu() {
    let judge = judge(&image(&[("engine", "compute_75@8.7")]));
    assert!(judge.never_runs_under("12.6".parse().unwrap()));
    assert!(!judge.never_runs_under("12.8".parse().unwrap()));
}

fn with_libcuda(kernels: &str, path: &str) -> Report {
    let mut report = image(&[("engine", kernels)]);
    report.binaries.push(library(path, ""));
    report.binaries.sort_by(|a, b| a.path.cmp(&b.path));
    report
}

#[test]
fn a_jetsons_own_libcuda_in_the_image_leaves_an_old_driver_unproven() {
    let offered = "/usr/local/cuda/compat_orin/libcuda.so.1.1";
    let elsewhere = "/opt/compat/libcuda.so.1.1";
    let mut t4 = node("T4", "535");
    t4.cuda = Some("12.2".parse().unwrap());
    for (path, mut node, runtime, expected) in [
        (offered, orin(Some("12.6")), RuntimeMode::Cdi, "possible"),
        (offered, orin(Some("12.6")), RuntimeMode::None, "likely"),
        (elsewhere, orin(Some("12.6")), RuntimeMode::Cdi, "likely"),
        (offered, t4, RuntimeMode::Cdi, "proven"),
    ] {
        node.runtime = Some(runtime);
        let judgement = judge(&with_libcuda("compute_75@9.0", path)).on(&node);
        let mut findings = judgement.findings.iter();
        let too_new = findings.find(|it| it.code == Code::PtxTooNew);
        let certainty = too_new.unwrap().certainty.to_string();
        assert_eq!(certainty, expected, "{path} under {runtime}");
    }
}

#[test]
fn an_orin_is_not_given_the_servers_forward_compatibility_driver() {
    let mut report = with_libcuda("sm_87", "/usr/local/cuda/compat/libcuda.so.595.45.04");
    let libcuda = report
        .binaries
        .iter_mut()
        .find(|it| it.path.contains("compat"));
    libcuda.unwrap().compat = Some(CompatNote {
        cuda: Some("13.2".parse().unwrap()),
        host_branches: vec![535, 570, 580, 590, 595],
    });
    let judgement = judge(&report).on(&orin(Some("12.6")));
    assert_eq!(summary(&judgement), "compatible: ");
}
