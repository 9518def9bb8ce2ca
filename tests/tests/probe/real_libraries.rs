//! NVIDIA's own NVML and libcuda, with no kernel module behind them.

use cudafit_tests::{assert_says, driver::Driver, oracle, process::run};

#[test]
fn real_libraries_with_no_driver_behind_them_are_reported_as_that() {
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
fn real_nvml_that_cannot_open_its_device_is_not_held_against_the_node() {
    let driver = Driver::build("");
    let cgroup = driver.device_cgroup();
    for real in oracle::drivers().iter().filter(|real| real.has_nvml) {
        for (host, is_in_cgroup) in [
            ("module=nvidia gpu=nvidia", false),
            ("module=nvidia gpu=nvidia denied=nvidiactl", false),
            ("module=nvidia gpu=nvidia open=nvidiactl", true),
        ] {
            driver.host.set(host);
            let mut probe = driver.probe("--once -o json");
            probe.env("LD_LIBRARY_PATH", &real.dir);
            if is_in_cgroup {
                probe.env("LD_PRELOAD", &cgroup);
            }
            let found = run(&mut probe).exits(1).json();
            assert_eq!(found["state"], "NotProbed", "{} on {host}", real.version);
        }
    }
}
