//! A device that a job is using is left alone.

use crate::once;
use cudafit_tests::driver::Driver;
use std::collections::BTreeSet;

/// Those on which CUDA was started at all.
fn touched(driver: &Driver) -> String {
    let devices = BTreeSet::from_iter(driver.log("contexts"));
    Vec::from_iter(devices).join(" ")
}

#[test]
#[rustfmt::skip]
fn cuda_is_never_started_on_a_device_that_is_in_use() {
    for (pretence, state, passed, expected) in [
        ("processes=1", "Busy", 0, ""),
        ("processes=1 driver=450.80.02", "Busy", 0, ""),
        // The driver shows no process of another container.
        ("used=100", "Busy", 0, ""),
        ("used=8000 hidden=1", "Busy", 0, ""),
        ("gpus=3 used=8000 only=GPU-0", "Busy", 2, "GPU-1 GPU-2"),
        ("mig=3 used=8000 only=MIG-0-1", "Busy", 2, "MIG-0-0 MIG-0-2"),
        ("gpus=3 arrives=1 only=GPU-2", "Busy", 2, "GPU-0 GPU-1"),
        // What idle devices show.
        ("used=17", "Healthy", 1, "GPU-0"),
        ("mig=1 used=70", "Healthy", 1, "MIG-0-0"),
        ("driver=450.80.02", "Healthy", 1, "GPU-0"),
    ] {
        let driver = Driver::build(pretence);
        let found = once(&driver, "");
        assert_eq!(found["state"], state, "{pretence}");
        assert_eq!(found["passed"], passed, "{pretence}");
        assert_eq!(touched(&driver), expected, "{pretence}");
    }
}

#[test]
fn ptx_is_measured_only_on_a_device_that_is_still_free() {
    for (pretence, tries) in [
        ("gpus=2 arrives=1 only=GPU-0", &["GPU-1"; 3][..]),
        ("arrives=1", &[]),
    ] {
        let driver = Driver::build(pretence);
        assert_eq!(once(&driver, "")["state"], "Healthy");
        assert_eq!(driver.log("tries"), tries);
    }
}

#[test]
fn a_gpu_that_also_drives_a_desktop_is_tested_on_request() {
    let driver = Driver::build("used=400");
    assert_eq!(once(&driver, "--even-in-use")["state"], "Healthy");
}
