//! A remedy starts with what a tenant can do, and names the build or the package.

use crate::prelude::*;
use cudafit_tests::corpus::saved;

#[test]
fn each_remedy_names_what_to_install() {
    for (environment, gpu, driver, code, expected) in [
        (
            "torch-2.5.1",
            "B200",
            "580",
            "NoKernelImage",
            "Use a build for CUDA 12.8 or newer (cu128) that has sm_100 kernels",
        ),
        (
            "torch-2.8.0",
            "P100",
            "570",
            "NoKernelImage",
            "Use a build for CUDA 12.9 or older (cu129) that has sm_60 kernels",
        ),
        (
            "torch-2.11.0",
            "T4",
            "535",
            "DriverTooOld",
            "Use a build for CUDA 12.9 or older (cu129), or a node with driver 580",
        ),
        (
            "ctranslate2-4.7.1",
            "H100",
            "550",
            "PtxTooNew",
            "Use a build for CUDA 12.4 or older (cu124) or with sm_90 kernels",
        ),
        (
            "openmm-8.3.1-nvrtc126",
            "T4",
            "550",
            "PtxTooNew",
            "Install NVRTC 12.4 or older",
        ),
        (
            "torch-2.8.0-torchaudio-2.11",
            "L4",
            "580",
            "MissingLibrary",
            "torchaudio is built for CUDA 13 and torch for 12.8; install the torchaudio that matches",
        ),
        (
            "onnxruntime-gpu-1.17.1-cuda12",
            "T4",
            "550",
            "MissingLibrary",
            "onnxruntime-gpu is built for CUDA 11, and the image has CUDA 12; use a build of it for CUDA 12",
        ),
        (
            "onnxruntime-gpu-1.22.0-alone",
            "T4",
            "550",
            "MissingLibrary",
            "Install nvidia-cublas-cu12 with pip",
        ),
        (
            "ctranslate2-4.4.0-torch",
            "T4",
            "550",
            "MissingLibrary",
            "Install nvidia-cudnn-cu12==8.* with pip",
        ),
        (
            "torch-2.8.0-nccl-cu11",
            "A100",
            "570",
            "UndefinedSymbol",
            "Uninstall both nvidia-nccl-cu11 and nvidia-nccl-cu12, and then install nvidia-nccl-cu12",
        ),
    ] {
        let checked = Plugin::default().check(&saved(environment), gpu, driver, &[]);
        let finding = checked.findings().iter().find(|it| it["code"] == code);
        let remedy = finding.unwrap()["remedy"].as_str().unwrap();
        assert!(remedy.starts_with(expected), "{environment}: {remedy}");
    }
}

#[test]
fn a_message_about_a_side_library_names_that_library() {
    let checked = Plugin::default().check(&saved("vllm-0.11.0"), "H100", "550", &[]);
    let words = checked.is("degraded", "PtxTooNew");
    assert!(
        words.starts_with("_vllm_fa2_C.abi3.so in vllm 0.11.0 has"),
        "{words}"
    );
    assert_eq!(checked.findings()[0]["package"], "vllm 0.11.0");
}

#[test]
fn a_tenants_own_program_is_told_its_targets_and_a_fleet_its_range_of_toolkits() {
    let root = Rootfs::trainer(VOLTA_TO_HOPPER);
    assert_says(
        check(&root, "B200", "580", "").is("incompatible", "NoKernelImage"),
        &[
            "Build it for sm_100 too, with CUDA 12.8 or newer (cu128) and -gencode arch=compute_100,code=sm_100",
        ],
    );
    let plugin = Plugin::default();
    let on_fleet = |models: &[(&str, &str)], format: &[&str]| {
        let nodes = models.iter().map(|(model, driver)| {
            let labels = json!({ "nvidia.com/gpu.product": model, "nvidia.com/cuda.driver-version.full": driver });
            json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": model, "labels": labels } })
        });
        let list = json!({ "apiVersion": "v1", "kind": "List", "items": Vec::from_iter(nodes) });
        let fleet = plugin.write("fleet.json", list.to_string());
        let source = root.source();
        let arguments = ["check", &source, "--fleet", fleet.to_str().unwrap()];
        plugin.run(&[&arguments, format].concat()).exits(0)
    };
    let mixed = [("T4", "535.104.05"), ("B200", "580.65.06")];
    let advice = on_fleet(&mixed, &["-o", "json"]).json()["advice"].take();
    let advice = advice.as_str().unwrap();
    assert_says(
        advice,
        &["CUDA 12.8 to 12.9", r#"TORCH_CUDA_ARCH_LIST="7.5;10.0""#],
    );
    assert_says(on_fleet(&mixed, &[]).stdout, &[advice]);
    let fitting = on_fleet(
        &[("T4", "535.104.05"), ("H100", "580.65.06")],
        &["-o", "json"],
    );
    assert_eq!(fitting.json().get("advice"), None);
}
