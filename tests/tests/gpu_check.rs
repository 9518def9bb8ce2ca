//! `gpu-check`, on a stand-in driver.

use cudafit_tests::{assert_says, driver::Driver, process::run};

/// The stand-in runs every kernel or none, so the check must object in both directions.
#[test]
fn gpu_check_reports_where_the_gpu_and_the_verdicts_disagree() {
    let (driver, tools) = (Driver::build(""), cudafit_tests::rootfs::Rootfs::default());
    tools.script(
        "nvidia-smi",
        "case $1 in *compute_cap) echo 7.5;; *) echo 'GPU-0, Tesla T4, 535.104.05, 16384';; esac",
    );
    let check = |status| {
        let mut command = std::process::Command::new(cudafit_tests::binary("gpu-check"));
        command
            .env("LD_LIBRARY_PATH", driver.dir())
            .env("STAND_IN", driver.dir())
            .env("PATH", tools.root());
        run(command.arg(cudafit_tests::fixture("")))
            .exits(status)
            .stdout
    };
    let line = |text: &str, file| {
        text.lines()
            .find(|line| line.contains(file))
            .unwrap()
            .trim_end()
            .to_owned()
    };
    let permissive = check(1);
    assert_says(&permissive, &["nvidia-smi agrees"]);
    assert!(
        line(&permissive, "cuda12-sm120.").ends_with("WRONG REJECTION")
            && line(&permissive, "cuda12-lz4.").ends_with("runs")
    );
    driver.set("binaries=209 driver=550.54.15");
    let strict = check(1);
    assert_says(&strict, &["nvidia-smi DISAGREES"]);
    assert!(
        line(&strict, "cuda12-lz4.").ends_with("MISSED FAILURE")
            && line(&strict, "cuda12-sm120.").ends_with("error 209")
    );
    driver.set("nvmlInit=9");
    assert_eq!(check(2), "");
}
