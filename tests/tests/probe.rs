//! `cudafit-node-probe --once`, on a stand-in driver and on NVIDIA's real libraries.

use cudafit_compat::tables::driver_functions::FunctionSet;
use cudafit_node_probe::kernel;
use cudafit_tests::{assert_says, driver::Driver, oracle, process::run};
use serde_json::json;

#[test]
fn a_healthy_node_is_described_and_the_kernel_runs_on_every_gpu() {
    let driver = Driver::build("gpus=2 driver=450.80.02 cuda=11000 ptx=70 sm=37 mode=3");
    let mut found = run(&mut driver.probe("--once -o json")).exits(0).json();
    assert!(found["probedAt"].take().is_string());
    let gpu = |uuid| {
        json!({ "uuid": uuid, "model": "Tesla T4", "brand": "tesla", "computeCapability": "3.7",
                "memoryBytes": 16u64 << 30, "computeMode": "ExclusiveProcess", "state": "Healthy" })
    };
    let expected = json!({
        "schemaVersion": 1, "probedAt": null, "state": "Healthy", "message": "The test kernel passed on 2 GPUs.",
        "driver": "450.80.02", "cuda": "11.0", "ptx": "7.0", "gpus": [gpu("GPU-0"), gpu("GPU-1")],
    });
    assert_eq!(found, expected);
    assert_eq!(driver.log("launches"), ["GPU-0", "GPU-1"]);

    driver.set("mig=2");
    let features = driver.dir().join("features");
    assert_says(
        run(driver.probe("--once --feature-file").arg(&features)).success(),
        &["Driver 535.104.05", "MIG devices: 2"],
    );
    assert_eq!(driver.log("launches")[2..], ["MIG-0-0", "MIG-0-1"]);
    let lines = [
        "state=Healthy",
        "compute-capability=7.5",
        "cuda=12.2",
        "driver=535.104.05",
        "ptx=8.2",
    ];
    assert_eq!(
        std::fs::read_to_string(features).unwrap(),
        lines
            .map(|it| format!("feature.node.kubernetes.io/cudafit.{it}\n"))
            .concat()
    );
}

#[test]
fn every_other_state_is_told_apart_in_one_sentence() {
    let driver = Driver::build("");
    for (pretence, state, words) in [
        ("cuDevicePrimaryCtxRetain=46", "Busy", "another process"),
        ("cuDevicePrimaryCtxRetain=101 mode=3", "Busy", "error 101"),
        ("cuMemAlloc_v2=2", "Busy", "no free memory"),
        ("mode=2", "Busy", "compute mode"),
        ("mig=0", "Busy", "no MIG device"),
        ("gpus=0", "NoGpu", "finds no GPU"),
        ("nvmlInit=9", "DriverNotLoaded", "not loaded"),
        ("nvmlInit=18", "DriverMismatch", "different versions"),
        ("cuInit=803", "DriverMismatch", "error 803"),
        ("cuInit=802", "FabricNotReady", "fabric manager"),
        ("nvmlInit=hang", "Hung", "NVML did not answer"),
        ("cuCtxSynchronize=hang", "Hung", "did not answer"),
        ("gpus=3 wrong=1 only=GPU-1", "WrongResult", "On GPU-1"),
        (
            "mig=3 cuLaunchKernel=719 only=MIG-0-2",
            "Failed",
            "On MIG-0-2",
        ),
        ("cuInit=crash", "Failed", "crashed"),
        ("gpus=2 lost=0", "Failed", "fell off the bus"),
        ("mig=1 cuInit=100", "NotProbed", "no device"),
        ("cuModuleLoadData=221", "NotProbed", "PTX compiler"),
        ("nvmlInit=4", "NotProbed", "not allowed"),
    ] {
        driver.set(pretence);
        let output = run(&mut driver.probe("--once -o json --deadline=2s")).exits(1);
        assert_eq!(output.json()["state"], state, "{pretence}");
        assert!(
            output.stderr.contains(words) && output.stderr.lines().count() == 1,
            "{pretence}: {}",
            output.stderr
        );
    }
}

#[test]
fn real_libraries_with_no_driver_behind_them_are_reported_as_that() {
    assert!(
        !std::path::Path::new("/proc/driver/nvidia").exists(),
        "this needs a machine with no NVIDIA driver; leave it out with `--skip no_driver_behind`"
    );
    let driver = Driver::build("");
    let once =
        |path: String| run(driver.probe("--once -o json").env("LD_LIBRARY_PATH", path)).exits(1);
    for real in oracle::drivers().iter().filter(|real| real.has_nvml) {
        assert_eq!(
            once(real.dir.display().to_string()).stderr,
            "The NVIDIA driver is not loaded.\n"
        );
    }
    // With the stand-in's NVML the real libcuda is reached.
    std::fs::remove_file(driver.dir().join("libcuda.so.1")).unwrap();
    for real in oracle::drivers() {
        let output = once(format!("{}:{}", driver.dir().display(), real.dir.display()));
        assert_says(output.stderr, &["found no device (error 100 from cuInit)"]);
    }
}

#[test]
fn real_compilers_take_the_kernel_and_the_measurement_finds_their_limits() {
    for driver in oracle::drivers() {
        let (gpus, newest): (&[i32], _) = match &driver.version[..3] {
            "470" => (&[30, 37, 52, 70, 75, 86], "7.4"),
            "535" => (&[50, 61, 70, 75, 90], "8.2"),
            "575" => (&[50, 70, 90, 120], "8.8"),
            "590" => (&[75, 100, 121], "9.1"),
            _ => (&[75, 90, 110], "9.2"),
        };
        let compiles = |version, sm: i32| {
            oracle::compiles(
                &driver,
                &kernel::source(version, (sm / 10, sm % 10)),
                sm as u32,
            )
        };
        for sm in gpus {
            assert!(
                compiles(kernel::OLDEST_PTX, *sm),
                "sm_{sm} on {}",
                driver.version
            );
        }
        let measured = kernel::candidates().find(|version| compiles(*version, gpus[0]));
        assert_eq!(measured.unwrap().to_string(), newest, "{}", driver.version);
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
