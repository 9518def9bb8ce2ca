//! Real machine-learning environments.

use crate::prelude::*;
use cudafit_tests::{
    checkout,
    corpus::{environments, failures, rows, saved},
    registry::{Auth, Registry},
};

#[test]
fn every_row_holds_on_the_saved_reports() {
    let plugin = Plugin::default();
    let reported = rows::<10>("reported.tsv");
    let mut environments = environments();
    environments.retain(|name| reported.iter().all(|row| row[0] != *name));
    let failed: Vec<String> = environments
        .iter()
        .flat_map(|name| failures(&plugin, name, &saved(name)))
        .collect();
    assert!(failed.is_empty(), "{}", failed.join("\n\n"));
}

/// They know nothing of scripts and modules.
#[test]
fn every_row_holds_on_the_reports_of_the_first_scanner() {
    let plugin = Plugin::default();
    let mut failed = Vec::new();
    for entry in std::fs::read_dir(checkout("tests/corpus/first-reports")).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        failed.extend(failures(
            &plugin,
            name,
            &format!("report:{}", file.display()),
        ));
    }
    assert!(failed.is_empty(), "{}", failed.join("\n\n"));
}

#[test]
fn rows_hold_on_real_wheels_that_are_read_from_a_registry() {
    let (plugin, registry) = (Plugin::default(), Registry::start(Auth::Open));
    for (name, image) in [
        ("xgboost-1.6.2", wheels::xgboost()),
        ("ctranslate2-4.7.1", wheels::ctranslate2()),
    ] {
        assert_eq!(
            failures(&plugin, name, &registry.push(name, &image)),
            [""; 0]
        );
    }
}

#[test]
fn messages_name_the_cause_of_each_classic_failure() {
    let says = |environment, gpu, driver, more: &[&str], (verdict, code), parts: &[&str]| {
        assert_says(
            Plugin::default()
                .check(&saved(environment), gpu, driver, more)
                .is(verdict, code),
            parts,
        );
    };
    let (too_new, no_image) = (
        ("incompatible", "PtxTooNew"),
        ("incompatible", "NoKernelImage"),
    );
    says(
        "ctranslate2-4.7.1",
        "H100",
        "550.144.03",
        &[],
        too_new,
        &[
            "PTX 8.7",
            "CUDA 12.8",
            "550.144.03",
            "unsupported toolchain",
        ],
    );
    says(
        "torch-2.8.0",
        "P100",
        "570.86.15",
        &[],
        no_image,
        &["torch 2.8.0", "7.0 to 12.0", "libtorch_cuda.so", "sm_60"],
    );
    says(
        "torch-1.13.1",
        "H100",
        "535.104.05",
        &[],
        no_image,
        &["torch 1.13.1", "no PTX"],
    );
    let unknown = ("degraded", "JitUnknownArch");
    says(
        "tensorflow-2.3.0",
        "A100",
        "450.80.02",
        &[],
        unknown,
        &["XLA", "falls back to sm_75"],
    );
    says(
        "cupy-12.3.0-old-nvrtc",
        "H100",
        "535",
        &["--env", "LD_LIBRARY_PATH=/usr/local/cuda/lib"],
        unknown,
        &["NVRTC 11.3"],
    );
    says(
        "jax-0.4.35-cuda12",
        "B200",
        "570",
        &[],
        unknown,
        &["ptxas 12.6", "12.8 or newer"],
    );
    for (environment, framework) in [
        ("libtorch-cpu", "torch"),
        ("tensorflow-cpu-2.17.1", "TensorFlow"),
        ("jax-0.4.35-cpu", "JAX"),
        ("onnxruntime-1.20.1-cpu", "ONNX Runtime"),
    ] {
        says(
            environment,
            "A100",
            "550",
            &[],
            ("degraded", "CpuOnlyBuild"),
            &[framework, "computes on the CPU"],
        );
    }
    let parts = [
        "/opt/conda/lib/libcublasLt.so",
        "through LD_LIBRARY_PATH",
        "cublasLtGetStatusString",
    ];
    says(
        "torch-1.13.1-old-cublas",
        "A100",
        "535",
        &["--env", "LD_LIBRARY_PATH=/opt/conda/lib"],
        ("incompatible", "UndefinedSymbol"),
        &parts,
    );
}

#[test]
fn inspect_fits_one_screen_and_does_not_warn_of_a_healthy_image() {
    for environment in environments() {
        let text = Plugin::default()
            .run(&["inspect", &saved(&environment)])
            .success();
        assert!(text.lines().count() <= 30, "{text}");
        let is_healthy = [
            "torch-2.5.1",
            "torch-2.8.0",
            "torch-2.11.0",
            "vllm-0.11.2",
            "tensorflow-2.17.1",
            "jax-0.4.35-cuda12",
        ];
        assert!(
            !is_healthy.contains(&environment.as_str())
                || !(text.contains("warning") || text.contains("error")),
            "{text}"
        );
    }
}

/// Users keep reports, so the first format must always open.
#[test]
fn a_report_of_format_1_opens_whole() {
    let file = checkout("tests/fixtures/formats/report-1.json");
    let mut stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let mut reopened = Plugin::default().inspect(&format!("report:{}", file.display()));
    (stored["needs"], reopened["needs"]) = (json!(null), json!(null));
    assert_eq!(reopened, stored);
}
