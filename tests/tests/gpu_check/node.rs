//! What `gpu-check` makes of the probe's answer and of nvidia-smi's.

use crate::machine::Machine;
use cudafit_tests::assert_says;
use std::fs;

fn machine(state: &str) -> Machine {
    Machine::new(state).with_fixtures(&["cuda12-lz4.fatbin"])
}

#[test]
fn a_field_that_nvidia_smi_withholds_is_no_disagreement() {
    let machine = machine("");
    for (memory, capability) in [
        ("16384", "7.5"),
        ("[N/A]", "7.5"),
        ("[Not Supported]", "[N/A]"),
        ("[Insufficient Permissions]", "N/A"),
    ] {
        let listing = format!("GPU-0, 535.104.05, {memory}, Tesla T4");
        machine.set_nvidia_smi(&listing, capability);
        let printed = machine.run("kernels").success();
        assert_says(printed, &["nvidia-smi agrees with the probe"]);
    }
}

#[test]
fn an_nvidia_smi_that_withholds_everything_is_no_agreement() {
    let machine = machine("");
    machine.set_nvidia_smi("[N/A], [N/A], [N/A], [N/A]", "[N/A]");
    assert_says(machine.run("kernels").exits(1).stdout, &["NOT COMPARED"]);
}

#[test]
fn any_other_difference_from_nvidia_smi_is_one() {
    let machine = machine("");
    #[rustfmt::skip]
    let cases = [
        ("GPU-0, 550.54.15, [N/A], Tesla T4", "7.5", "550.54.15 as the driver_version of GPU 0"),
        ("GPU-0, 535.104.05, 15360, Tesla T4", "7.5", "the probe found 16384"),
        ("GPU-0, 535.104.05, 16384, Tesla T4", "8.0", "8.0 as the compute_cap"),
        ("GPU-0, 535.104.05", "7.5", "nothing as the name"),
        ("", "", "it lists 0 GPUs, and the probe found 1"),
    ];
    for (listing, capability, words) in cases {
        machine.set_nvidia_smi(listing, capability);
        let output = machine.run("kernels").exits(1);
        assert_says(output.stdout, &["nvidia-smi DISAGREES", words]);
        assert_eq!(machine.result()["nvidiaSmiAgrees"], false);
    }
}

#[test]
fn an_nvidia_smi_that_knows_no_capability_still_agrees() {
    let machine = machine("");
    let script = "case $1 in *compute_cap) echo 'not a valid field'; exit 2;; esac
        echo 'GPU-0, 535.104.05, 16384, Tesla T4'";
    machine.home.script("bin/nvidia-smi", script);
    let printed = machine.run("kernels").success();
    assert_says(printed, &["gives no compute capability", "smi agrees"]);
}

#[test]
fn without_nvidia_smi_the_launches_are_made_and_the_check_is_incomplete() {
    let machine = machine("");
    fs::remove_file(machine.home.path("bin/nvidia-smi")).unwrap();
    let output = machine.run("kernels").exits(1);
    let summary = "1 agreement, 0 disagreements, 1 not run";
    assert_says(output.stdout, &["it is not on the PATH", summary]);
    assert_eq!(machine.result().get("nvidiaSmiAgrees"), None);
}

#[test]
fn a_machine_that_fails_the_probe_is_not_checked() {
    let machine = machine("nvmlInit=9");
    machine.home.file("gpu-check.json", "earlier");
    let output = machine.run("kernels").exits(2);
    assert_says(output.stderr, &["this machine cannot be checked"]);
    assert_eq!(machine.result_text(), "earlier");
}

#[test]
fn a_busy_gpu_is_left_alone() {
    // In exclusive mode, error 46 says that another process has the GPU.
    let busy = "mode=3 cuDevicePrimaryCtxRetain=46";
    let machine = machine(busy);
    let output = machine.run("kernels").exits(2);
    assert_says(output.stderr, &["every GPU is busy", "try again"]);

    machine.driver.set(&format!("{busy} gpus=2 only=GPU-0"));
    let listing = "GPU-0, [N/A], [N/A], [N/A]\nGPU-1, [N/A], [N/A], [N/A]";
    machine.set_nvidia_smi(listing, "7.5\n7.5");
    machine.run("kernels").exits(0);
    // The probe's kernel, and the fixture's.
    assert_eq!(machine.driver.log("launches"), ["GPU-1", "GPU-1"]);
}

#[test]
fn with_mig_the_fixtures_run_on_one_instance() {
    let machine = machine("mig=2");
    machine.run("kernels").exits(0);
    let launches = machine.driver.log("launches");
    assert_eq!(launches, ["MIG-0-0", "MIG-0-1", "MIG-0-0"]);
}
