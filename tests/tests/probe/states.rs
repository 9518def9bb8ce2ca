//! Which state each behaviour of the driver and the host leads to.

use crate::once;
use cudafit_tests::{assert_says, driver::Driver, process::run};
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
        "driver": "450.80.02", "cuda": "11.0", "ptx": "7.0", "passed": 2, "gpus": [gpu("GPU-0"), gpu("GPU-1")],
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
        ("mig=2 hidden=1", "NotProbed", "probe.privileged"),
        ("nvmlInit=27", "NotProbed", "not ready"),
        ("nvmlInit=28", "NoGpu", "finds no GPU"),
        ("nvmlInit=999", "Failed", "NVML cannot read"),
        ("lost=0", "Failed", "fell off the bus"),
        (
            "nvmlDeviceGetCudaComputeCapability=3",
            "NotProbed",
            "does not support",
        ),
        ("confidential=1", "NotProbed", "attested"),
        ("confidential=1 protected=1", "NotProbed", "attested"),
        (
            "mig=2 nvmlDeviceGetMigDeviceHandleByIndex=999",
            "Failed",
            "NVML cannot read",
        ),
        ("confidential=2 cuInit=999", "NotProbed", "confidential"),
        ("confidential=2 cuInit=802", "FabricNotReady", "fabric"),
        ("confidential=2 wrong=1", "WrongResult", "numbers wrong"),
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
fn jetson_and_attested_confidential_nodes_are_tested_like_any_other() {
    for (pretence, device) in [
        ("jetson=1 sm=87 driver=540.4.0 cuda=12060 ptx=85", "0"),
        ("confidential=2", "GPU-0"),
    ] {
        let driver = Driver::build(pretence);
        assert_eq!(once(&driver, "")["state"], "Healthy", "{pretence}");
        assert_eq!(driver.log("launches"), [device]);
    }
}

/// Each row has what the driver pretends, what the host shows, and the state with some words of its message.
fn assert_states(driver: &Driver, rows: &[[&str; 4]]) {
    for [pretence, host, state, words] in rows {
        driver.set(pretence);
        driver.host.set(host);
        let found = once(driver, "");
        assert_eq!(found["state"], *state, "{pretence} on {host}: {found}");
        assert_says(found["message"].as_str().unwrap(), &[words]);
    }
}

#[test]
#[rustfmt::skip]
fn a_probe_that_is_denied_the_devices_does_not_blame_the_node() {
    assert_states(&Driver::build(""), &[
        ["nvmlInit=999", "module=nvidia denied=nvidiactl", "NotProbed", "/dev/nvidiactl"],
        ["nvmlInit=9", "module=nvidia", "NotProbed", "/dev/nvidiactl"],
        ["nvmlInit=999", "module=nvidia open=nvidiactl", "Failed", "NVML cannot read"],
        ["nvmlInit=9", "gpu=none", "DriverNotLoaded", "not loaded"],
        ["nvmlInit=18", "module=nvidia", "DriverMismatch", "different versions"],
        ["gpus=0", "gpu=nvidia denied=nvidia0", "NotProbed", "/dev/nvidia0"],
        ["cuInit=999", "denied=nvidia-uvm", "NotProbed", "/dev/nvidia-uvm"],
        ["cuInit=999", "module=nvidia_uvm", "NotProbed", "/dev/nvidia-uvm"],
        ["cuInit=999", "module=nvidia open=nvidiactl", "Failed", "error 999"],
        ["jetson=1 cuInit=801", "module=nvmap denied=nvmap", "NotProbed", "/dev/nvmap"],
        ["cuLaunchKernel=719", "denied=nvidia-uvm", "Failed", "error 719"],
    ]);
}

#[test]
#[rustfmt::skip]
fn the_bus_tells_a_gpu_that_does_not_start_from_one_that_is_not_for_containers() {
    assert_states(&Driver::build(""), &[
        ["gpus=0", "gpu=nvidia", "Failed", "counts 0 of the 1"],
        ["gpus=0", "gpu=none", "Failed", "counts 0 of the 1"],
        ["nvmlInit=28", "gpu=nvidia", "Failed", "counts 0 of the 1"],
        ["gpus=1", "gpu=nvidia gpu=nvidia open=nvidia0 broken=nvidia1", "Failed", "/dev/nvidia1"],
        // It may be hidden on purpose, and the pods that get the other one work.
        ["gpus=1", "gpu=nvidia gpu=nvidia open=nvidia0", "NotProbed", "counts 1 of the 2"],
        ["gpus=1 wrong=1", "gpu=nvidia gpu=nvidia", "WrongResult", "numbers wrong"],
        ["gpus=1 excluded=1", "gpu=nvidia gpu=nvidia", "Healthy", "1 GPU"],
        ["gpus=0 excluded=1", "gpu=nvidia", "NoGpu", "finds no GPU"],
        ["gpus=1", "gpu=nvidia gpu=vfio-pci gpu=none function=nvidia bridge=nvidia", "Healthy", "1 GPU"],
        ["gpus=0", "gpu=vfio-pci", "NoGpu", "virtual machines"],
        ["nvmlInit=9", "gpu=vfio-pci gpu=nvgrace_gpu_vfio_pci", "NoGpu", "virtual machines"],
    ]);
}

#[test]
#[rustfmt::skip]
fn a_missing_library_is_a_fault_only_where_a_gpu_has_no_driver() {
    let driver = Driver::build("");
    std::fs::remove_file(driver.dir().join("libnvidia-ml.so.1")).unwrap();
    assert_states(&driver, &[
        ["", "bridge=none", "NoGpu", "no NVIDIA GPU"],
        ["", "gpu=none", "DriverNotLoaded", "no driver"],
        ["", "gpu=nouveau", "DriverNotLoaded", "no driver"],
        ["", "gpu=vfio-pci gpu=none", "DriverNotLoaded", "no driver"],
        ["", "gpu=vfio-pci", "NoGpu", "virtual machines"],
        ["", "gpu=vfio-pci module=nvidia", "NoGpu", "virtual machines"],
        ["", "gpu=nvidia module=nvidia", "NotProbed", "not given its libraries"],
    ]);
}

#[test]
fn a_container_that_asked_for_only_some_gpus_does_not_miss_the_others() {
    for (visible, pretence, state) in [
        ("none", "gpus=0", "NoGpu"),
        ("GPU-0", "gpus=1", "Healthy"),
        ("all", "gpus=1", "NotProbed"),
        ("void", "gpus=0", "Failed"),
    ] {
        let driver = Driver::build(pretence);
        driver.host.set("gpu=nvidia gpu=nvidia");
        let mut probe = driver.probe("--once -o json");
        let found = run(probe.env("NVIDIA_VISIBLE_DEVICES", visible)).json();
        assert_eq!(found["state"], state, "{visible}");
    }
}
