//! Each fixture has one expected result, so that each open question can fail the check.

use crate::machine::{Machine, R470, R535, R550, R580, R595, faults, row};
use cudafit_tests::{
    assert_says, checkout,
    launches::{Record, Subject},
    process::run,
};
use serde_json::json;
use std::fs;

const ALARM: &str = "FALSE ALARM";
const MISSED: &str = "MISSED FAILURE";

#[test]
fn it_passes_on_the_usual_gpus_if_the_driver_is_as_cudafit_assumes() {
    let machine = Machine::new("");
    for (sm, driver) in [
        (70, R470),
        (75, R535),
        (80, R470),
        (80, R550),
        (86, R595),
        (87, R550),
        (89, R535),
        (90, R580),
        (100, R595),
        (110, R580),
        (121, R580),
    ] {
        machine.driver.set(&format!("sm={sm} {driver}"));
        let output = machine.check_every_fixture().exits(0);
        assert_says(&output.stdout, &["0 disagreements, 0 not run"]);
    }
}

#[test]
fn the_other_answer_to_each_open_question_is_a_disagreement() {
    let usual = [75, 80, 86, 87, 89, 90];
    let with_blackwell = [75, 80, 86, 87, 89, 90, 100, 110, 120];
    #[rustfmt::skip]
    let questions: [(&[u16], &str, &str, &str, &str); 14] = [
        (&with_blackwell, R580, "groups=1", "cuda13-concat-cubins.fatbin", ALARM),
        (&[90], R595, "groups=0", "cuda13-concat-cubins.fatbin", MISSED),
        (&usual, R535, "unused_zstd=200", "cuda12-zstd-unused.fatbin", MISSED),
        (&usual, R535, "zstd=1", "cuda12-zstd-cubins.fatbin", ALARM),
        (&[90], R550, "zstd=0", "cuda12-zstd-cubins.fatbin", MISSED),
        (&usual, R550, "newer_cubins=0", "cuda13-plain-cubins.fatbin", ALARM),
        (&[75], R550, "newer_cubins=0", "cuda13-sm75.cubin", ALARM),
        (&[90], R550, "newer_cubins=209", "cuda13-sm90.cubin", "WRONG ERROR"),
        (&[80], R470, "newer_cubins=0", "cuda12-sm80.fatbin", ALARM),
        (&[103], R580, "exact=103", "cuda13-sm100f.cubin", MISSED),
        (&[87], R550, "exact=87", "cuda12-sm80.fatbin", MISSED),
        (&[89], R550, "exact=87", "cuda12-sm87.fatbin", MISSED),
        (&[110], R580, "exact=110", "cuda12-sm101.fatbin", MISSED),
        (&[121], R580, "exact=121", "cuda12-sm120f.fatbin", MISSED),
    ];
    for (gpus, driver, answer, name, fault) in questions {
        let machine = Machine::new("").with_fixtures(&[name]);
        for sm in gpus {
            machine.driver.set(&format!("sm={sm} {driver}"));
            machine.run("kernels").exits(0);
            machine.driver.set(&format!("sm={sm} {driver} {answer}"));
            let output = machine.run("kernels").exits(1);
            assert_eq!(faults(&output), [format!("{name}: {fault}")], "{sm}");
        }
    }
}

#[test]
fn no_fixture_accepts_both_running_and_failing() {
    let machine = Machine::new("");
    machine.driver.set(&format!("sm=80 {R550} binaries=0"));
    let all_run = faults(&machine.check_every_fixture().exits(1));
    machine.driver.set(&format!("sm=80 {R550} binaries=209"));
    let none_runs = faults(&machine.check_every_fixture().exits(1));
    let result = machine.result();
    for launch in result["models"][0]["launches"].as_array().unwrap() {
        let name = launch["fixture"].as_str().unwrap();
        let objects = all_run.contains(&format!("{name}: {ALARM}"))
            ^ none_runs.contains(&format!("{name}: {MISSED}"));
        assert!(objects, "{name}");
    }
}

/// Otherwise the tests above would rest on a stand-in that only repeats the judge.
#[test]
fn the_stand_in_does_what_the_real_h200_did() {
    let file = checkout("tests/corpus/launches/h200-580.178.04.json");
    let mut record: Record = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let mut launches = record.models.remove(0).launches;
    launches.retain(|launch| launch.variables.is_empty());
    assert_eq!(launches.len(), 20);
    let machine = Machine::new(&format!("sm=90 {R580}"));
    for launch in launches {
        let Subject::Fixture { fixture } = launch.subject else {
            panic!("{launch:?}");
        };
        let file = cudafit_tests::fixture(&fixture);
        let printed = run(machine.gpu_check("--load").arg(file)).success();
        assert_eq!(printed, format!("{}\n", launch.result), "{fixture}");
    }
}

#[test]
fn a_crash_or_a_hang_is_no_foretold_failure() {
    let machine = Machine::new("binaries=crash").with_fixtures(&["cuda12-sm120.fatbin"]);
    let output = machine.run("kernels").exits(1);
    assert_eq!(
        row(&output, "cuda12-sm120.fatbin"),
        "incompatible | NoKernelImage | error 209 | no answer | WRONG ERROR"
    );
    assert_says(&output.stdout, &["SIGABRT", "Expected because a finding"]);

    machine.driver.set("binaries=hang");
    let output = machine.run("kernels --deadline 8").exits(1);
    assert!(row(&output, "cuda12-sm120.fatbin").ends_with("timed out | WRONG ERROR"));
}

#[test]
fn what_the_budget_does_not_reach_is_not_run_and_fails_the_check() {
    let names = ["cuda12-lz4.fatbin", "cuda12-sm120.fatbin"];
    let machine = Machine::new("binaries=hang").with_fixtures(&names);
    // Without the budget, each would be killed at its deadline and count as timed out.
    let output = machine.run("kernels --budget 8").exits(1);
    assert_eq!(faults(&output), names.map(|it| format!("{it}: NOT RUN")));
    assert_says(&output.stdout, &["budget of 8 s ran out", "2 not run"]);
    assert_eq!(
        machine.result()["models"][0]["launches"][1]["result"],
        "not run"
    );
}

#[test]
fn the_result_file_has_the_node_and_each_launch_and_nothing_of_this_machine() {
    let machine = Machine::new("").with_fixtures(&["cuda12-lz4.fatbin"]);
    let mut command = machine.gpu_check("kernels");
    // The stand-in ignores it, and the judge does not.
    run(command.env("CUDA_FORCE_PTX_JIT", "1")).exits(1);

    let mut result = machine.result();
    let date = result["date"].take();
    let date: jiff::civil::Date = date.as_str().unwrap().parse().unwrap();
    assert!(date.year() >= 2026);
    let node = result["models"][0]["node"].as_object_mut().unwrap();
    node.remove("missingFunctions");
    let expected = json!({
        "schemaVersion": 1,
        "cudafit": env!("CARGO_PKG_VERSION"),
        "date": null,
        "nvidiaSmiAgrees": true,
        "models": [{
            "node": {
                "gpus": [{ "capability": "7.5", "model": "Tesla T4", "brand": "tesla" }],
                "driver": "535.104.05",
                "cuda": "12.2",
                "ptx": "8.2",
            },
            "launches": [{
                "fixture": "cuda12-lz4.fatbin",
                "variables": { "CUDA_FORCE_PTX_JIT": "1" },
                "verdict": "incompatible",
                "expected": "error 209",
                "result": "runs",
            }],
        }],
    });
    assert_eq!(result, expected);
    serde_json::from_str::<Record>(&machine.result_text()).unwrap();
}
