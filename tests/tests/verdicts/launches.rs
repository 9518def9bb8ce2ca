//! Verdicts against what real GPUs did, as the result files in `tests/corpus/launches` record it.

use crate::prelude::*;
use cudafit_compat::Node;
use cudafit_tests::{
    checkout, corpus,
    launches::{Expectation, Fixture, Launch, Outcome, Record, Subject, judge_command},
};
use std::fs;

#[test]
fn every_recorded_launch_has_the_result_that_todays_verdict_expects() {
    let files = Vec::from_iter(fs::read_dir(checkout("tests/corpus/launches")).unwrap());
    assert!(!files.is_empty());
    for file in files {
        let file = file.unwrap().path();
        let record: Record = serde_json::from_slice(&fs::read(&file).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        let wrong = disagreements(&record);
        assert!(wrong.is_empty(), "{}: {wrong:#?}", file.display());
    }
}

/// These results are made up. They show that a result file can fail the test above, with either kind of launch.
#[test]
fn a_recorded_launch_that_contradicts_the_verdict_is_found() {
    let wrong = |capability: &str, launch: &serde_json::Value, result: &str| {
        let mut launch = launch.clone();
        launch["result"] = result.into();
        let node = json!({ "gpus": [{ "capability": capability }], "driver": "570.133.07" });
        let record = json!({
            "schemaVersion": 1, "cudafit": "0.1.0", "date": "2026-01-01",
            "models": [{ "node": node, "launches": [launch] }],
        });
        disagreements(&serde_json::from_value(record).unwrap()).len()
    };
    let groups = json!({ "fixture": "cuda13-concat-cubins.fatbin" });
    assert_eq!(wrong("9.0", &groups, "error 209"), 0);
    assert_eq!(wrong("9.0", &groups, "error 200"), 1);
    assert_eq!(wrong("9.0", &groups, "runs"), 1);

    let torch = json!({ "engine": "torch", "environment": "torch-2.8.0" });
    assert_eq!(wrong("9.0", &torch, "runs"), 0);
    assert_eq!(wrong("9.0", &torch, "error NoKernelImage"), 1);
    assert_eq!(wrong("6.0", &torch, "error NoKernelImage"), 0);
    assert_eq!(wrong("6.0", &torch, "other error"), 1);
    assert_eq!(wrong("6.0", &torch, "runs"), 1);
}

/// A script whose start the judge cannot follow to its engine would be expected to fail on every GPU.
#[test]
fn each_launch_script_is_expected_to_run_only_where_its_engine_fits() {
    for (engine, environment, fitting, other) in [
        ("cupy", "cupy-14.3.0", "9.0", "3.5"),
        ("jax", "jax-0.4.35-cuda12", "9.0", "3.5"),
        ("numba", "numba-cuda-0.0.17-nvvm12.5", "9.0", "3.5"),
        ("tensorflow", "tensorflow-2.17.1", "9.0", "3.5"),
        ("torch", "torch-2.8.0", "9.0", "3.5"),
        ("triton", "torch-2.8.0", "9.0", "3.5"),
        ("xgboost", "xgboost-3.0.5", "9.0", "3.5"),
    ] {
        let launch = json!({ "engine": engine, "environment": environment, "result": "not run" });
        let launch: Launch = serde_json::from_value(launch).unwrap();
        let on = |gpu: &str, driver: &str| {
            let node = Node::new(gpu.parse().unwrap(), driver.parse().unwrap());
            expectation(&launch, &node)
        };
        let expected = on(fitting, "580.178.04");
        assert!(expected.is_to_run(), "{engine}: {expected:?}");
        let expected = on(other, "470.256.02");
        assert!(!expected.is_to_run(), "{engine}: {expected:?}");
    }
}

fn disagreements(record: &Record) -> Vec<String> {
    assert_eq!(record.schema_version, Record::SCHEMA_VERSION);
    let mut compared = 0;
    let mut wrong = Vec::new();
    for model in &record.models {
        for launch in &model.launches {
            if launch.result == Outcome::NotRun {
                continue;
            }
            compared += 1;
            let expected = expectation(launch, &model.node);
            if !expected.is_met_by(launch.result) {
                wrong.push(format!("{launch:?}, but today: {expected:?}"));
            }
        }
    }
    assert!(compared > 0, "it records no launch");
    wrong
}

/// A result file has no report of an environment, which would be full of paths. The corpus has one of that name.
fn expectation(launch: &Launch, node: &Node) -> Expectation {
    match &launch.subject {
        Subject::Fixture { fixture: name } => {
            let fixture = Fixture::scan(&fixture(name)).unwrap();
            Expectation::of_fixture(&fixture, node, &launch.variables)
        }
        Subject::Engine {
            engine,
            environment,
            packages,
        } => {
            let mut known = corpus::rows::<7>("environments.tsv").into_iter();
            assert!(
                known.any(|row| row[0] == *environment),
                "add {environment} to tests/corpus/environments.tsv with {packages:?}, as docs/gpu-check.md says"
            );
            let script = checkout(&format!("tests/fixtures/engines/launch_{engine}.py"));
            let script = fs::read_to_string(script).unwrap();
            let report = corpus::saved_report(environment);
            let command = ["python3", "-c", &script];
            Expectation::of_engine(&judge_command(&report, &command, node, &launch.variables))
        }
    }
}
