//! Our rules against real driver libraries, which answer these questions without a GPU.

use crate::{
    prelude::*,
    ptx::{self, Packing},
};
use cudafit_tests::{
    host::Host,
    oracle::{self, drivers},
};

fn we_accept(source: &str, gpu: u32, driver: &str) -> bool {
    let plugin = Plugin::default();
    let file = plugin.write("kernel.fatbin", ptx::fatbin(source, Packing::Lz4));
    plugin
        .check(file.to_str().unwrap(), &format!("sm_{gpu}"), driver, &[])
        .verdict()
        != "incompatible"
}

#[test]
fn ptx_versions_are_accepted_as_each_drivers_compiler_accepts_them() {
    let versions = [(7, 0..=8), (8, 0..=8), (9, 0..=5)]
        .into_iter()
        .flat_map(|(major, minors)| minors.map(move |minor| format!("{major}.{minor}")));
    for driver in drivers() {
        for version in versions.clone() {
            let source = ptx::module(&version, "75");
            let real = oracle::compiles(&driver, &source, 80);
            assert_eq!(
                we_accept(&source, 80, driver.version),
                real,
                "PTX {version} on {}",
                driver.version
            );
        }
    }
}

#[test]
fn ptx_targets_reach_the_gpus_that_the_compiler_lets_them() {
    let driver = drivers().pop().unwrap();
    for target in [
        "75", "86", "90", "90a", "100", "100a", "100f", "103f", "120a", "120f",
    ] {
        for gpu in [75, 80, 86, 89, 90, 100, 103, 120, 121] {
            let source = ptx::module("8.8", target);
            let real = oracle::compiles(&driver, &source, gpu);
            assert_eq!(
                we_accept(&source, gpu, driver.version),
                real,
                "compute_{target} on sm_{gpu}"
            );
        }
    }
}

#[test]
fn runtimes_are_accepted_as_they_accept_each_driver() {
    let host = Host::default();
    for (wheel, library, version) in [
        (
            "nvidia_cuda_runtime_cu11",
            "nvidia/cuda_runtime/lib/libcudart.so.11.0",
            "11.8",
        ),
        (
            "nvidia_cuda_runtime_cu12",
            "nvidia/cuda_runtime/lib/libcudart.so.12",
            "12.9",
        ),
        (
            "nvidia_cuda_runtime-13",
            "nvidia/cu13/lib/libcudart.so.13",
            "13.0",
        ),
    ] {
        let (unpacked, root) = (Rootfs::default(), Rootfs::default());
        wheels::unpack(&wheels::wheel("runtimes", wheel), unpacked.root());
        let installed = format!("usr/lib/{}", library.rsplit('/').next().unwrap());
        root.copy(&unpacked.path(library), &installed);
        let source = format!(
            "{} int main(void) {{ int count; return cudaGetDeviceCount(&count); }}",
            kernels(VOLTA_TO_HOPPER)
        );
        root.program(
            "app/trainer",
            &source,
            &format!("{installed} -Wl,-rpath,$ORIGIN/../usr/lib"),
        );
        assert_says(
            Plugin::default().inspect(&root.source()).to_string(),
            &[&format!(r#""version":"{version}""#)],
        );
        for driver in drivers() {
            let mut program = host.command(&root.path("app/trainer"));
            let is_refused =
                cudafit_tests::process::run(program.env("LD_LIBRARY_PATH", &driver.dir)).status
                    == Some(35);
            let checked = check(&root, "T4", driver.version, "");
            let expected = match driver.version {
                _ if is_refused => "proven DriverTooOld",
                // The fixture's cubins are from CUDA 12.
                "470.256.02" => "possible DriverTooOld",
                _ => "compatible",
            };
            assert_eq!(checked.gist(), expected, "{version} on {}", driver.version);
        }
    }
}
