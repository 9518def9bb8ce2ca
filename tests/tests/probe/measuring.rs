//! The measurement of the driver's newest PTX and of its exports.

use crate::once;
use cudafit_compat::tables::driver_functions::FunctionSet;
use cudafit_node_probe::kernel;
use cudafit_tests::{driver::Driver, oracle, process::run};
use serde_json::json;
use std::time::Duration;

/// Each real driver's CUDA version, as NVML gives it, and its newest PTX.
const LIMITS: [(u32, &str); 5] = [
    (11040, "7.4"),
    (12020, "8.2"),
    (12090, "8.8"),
    (13010, "9.1"),
    (13020, "9.2"),
];

#[test]
fn real_compilers_take_the_kernel_for_their_oldest_and_newest_gpus() {
    for driver in oracle::drivers() {
        let gpus: &[u32] = match &driver.version[..3] {
            "470" => &[30, 37, 52, 70, 75, 86],
            "535" => &[50, 61, 70, 75, 90],
            "575" => &[50, 70, 90, 120],
            "590" => &[75, 100, 121],
            _ => &[75, 90, 110],
        };
        for &sm in gpus {
            let source = kernel::source(kernel::OLDEST_PTX, (sm as i32 / 10, sm as i32 % 10));
            assert!(
                oracle::compiles(&driver, &source, sm),
                "sm_{sm} on {}",
                driver.version
            );
        }
    }
}

/// The stand-in hands each piece of PTX to the real compiler. `--nocapture` prints what that took.
#[test]
fn a_real_compilers_limit_is_found_once_for_all_devices_in_three_tries_and_under_a_second() {
    for (real, (cuda, newest)) in oracle::drivers().iter().zip(LIMITS) {
        let (version, jit) = (real.version, real.compiler());
        let pretence = format!(
            "gpus=2 mig=2 driver={version} cuda={cuda} jit={}",
            jit.display()
        );
        let driver = Driver::build(&pretence);
        assert_eq!(once(&driver, "")["ptx"], newest, "{version}");
        assert_eq!(driver.log("tries"), ["MIG-0-0"; 3]);

        let times = driver.log("compilations");
        let after_kernels = &times[driver.log("launches").len()..];
        let micros = after_kernels.iter().map(|it| it.parse::<u64>().unwrap());
        let took = Duration::from_micros(micros.sum());
        println!("{version}: {took:?}");
        assert!(took < Duration::from_secs(1), "{version}: {took:?}");
    }
}

#[test]
fn a_node_whose_gpus_are_all_in_use_gets_the_same_figure_from_the_compiler_alone() {
    for (real, (cuda, newest)) in oracle::drivers().iter().zip(LIMITS) {
        let driver = Driver::build(&format!(
            "processes=1 sm=86 driver={} cuda={cuda}",
            real.version
        ));
        let compiler = driver.dir().join("libnvidia-ptxjitcompiler.so.1");
        std::os::unix::fs::symlink(real.compiler(), compiler).unwrap();
        assert_eq!(once(&driver, "")["ptx"], newest, "{}", real.version);
        assert_eq!(driver.log("contexts"), [""; 0]);
    }
}

#[test]
fn a_measurement_that_fails_gives_no_figure_and_no_fault() {
    let driver = Driver::build("");
    for pretence in ["newer=hang", "newer=crash", "newer=2"] {
        driver.set(pretence);
        let found = run(&mut driver.probe("--once -o json --deadline=3s"))
            .exits(0)
            .json();
        assert_eq!(
            (&found["state"], &found["ptx"]),
            (&json!("Healthy"), &json!(null))
        );
    }
}

/// The stand-in answers the calls, and has a name for each function of a real libcuda.
#[test]
fn the_functions_that_a_libcuda_lacks_are_reported() {
    for real in oracle::drivers() {
        let driver = Driver::build("");
        driver.export_as(&real.dir.join("libcuda.so.1"));
        let found = run(&mut driver.probe("--once -o json")).exits(0).json();
        let branch = real.version[..3].parse().unwrap();
        assert_eq!(
            found["missingFunctions"],
            json!(FunctionSet::absent_from(branch))
        );
    }
}
