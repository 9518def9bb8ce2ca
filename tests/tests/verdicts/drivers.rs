//! Our rules against real driver libraries, which answer these questions without a GPU.

use crate::prelude::*;
use cudafit_tests::oracle::{self, drivers};

/// The fixture's one entry, with another PTX version and target in its header.
fn ptx_fatbin((major, minor): (u16, u16), sm: u32, flags: u64) -> Vec<u8> {
    let mut bytes = std::fs::read(fixture("cuda12-ptx75.fatbin")).unwrap();
    let entry = &mut bytes[16..];
    let flags = flags | u64::from_le_bytes(entry[40..48].try_into().unwrap());
    entry[24..32].copy_from_slice(
        &[
            &minor.to_le_bytes()[..],
            &major.to_le_bytes(),
            &sm.to_le_bytes(),
        ]
        .concat(),
    );
    entry[40..48].copy_from_slice(&flags.to_le_bytes());
    bytes
}

fn we_accept(version: (u16, u16), target: &str, gpu: u32, driver: &str) -> bool {
    let flags = [('a', 0x10_0000), ('f', 0x20_0000)]
        .iter()
        .find(|(suffix, _)| target.ends_with(*suffix))
        .map_or(0, |it| it.1);
    let plugin = Plugin::default();
    let file = plugin.write(
        "kernel.fatbin",
        ptx_fatbin(
            version,
            target.trim_end_matches(['a', 'f']).parse().unwrap(),
            flags,
        ),
    );
    plugin
        .check(file.to_str().unwrap(), &format!("sm_{gpu}"), driver, &[])
        .verdict()
        != "incompatible"
}

fn source((major, minor): (u16, u16), target: &str) -> String {
    format!(
        ".version {major}.{minor}\n.target sm_{target}\n.address_size 64\n.visible .entry empty() {{ ret; }}\n"
    )
}

#[test]
fn ptx_versions_are_accepted_as_each_drivers_compiler_accepts_them() {
    let versions = [(7, 0..=8), (8, 0..=8), (9, 0..=5)]
        .into_iter()
        .flat_map(|(major, minors)| minors.map(move |minor| (major, minor)));
    for driver in drivers() {
        for version in versions.clone() {
            let real = oracle::compiles(&driver, &source(version, "75"), 80);
            assert_eq!(
                we_accept(version, "75", 80, driver.version),
                real,
                "PTX {version:?} on {}",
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
            let real = oracle::compiles(&driver, &source((8, 8), target), gpu);
            assert_eq!(
                we_accept((8, 8), target, gpu, driver.version),
                real,
                "compute_{target} on sm_{gpu}"
            );
        }
    }
}

#[test]
fn runtimes_are_accepted_as_they_accept_each_driver() {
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
            let mut program = std::process::Command::new(root.path("app/trainer"));
            let is_refused =
                cudafit_tests::process::run(program.env("LD_LIBRARY_PATH", &driver.dir)).status
                    == Some(35);
            let checked = check(&root, "T4", driver.version, "");
            assert_eq!(
                checked.verdict(),
                if is_refused {
                    "incompatible"
                } else {
                    "compatible"
                },
                "{version} on {}",
                driver.version
            );
        }
    }
}
