//! `hack/dist.sh` packs each platform's plugin as krew expects it.

use cudafit_cluster::yaml;
use cudafit_scan::Digest;
use cudafit_tests::{
    assert_says, checkout,
    process::{Output, run},
    rootfs::Rootfs,
};
use serde_json::{Value, json};
use std::{fs, io::Read, path::Path, process::Command};

const URL: &str = "https://example.com/download/v1.2.3";

/// How a program for each platform starts.
const PLATFORMS: [(&str, &str, &[u8]); 4] = [
    (
        "linux",
        "amd64",
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0",
    ),
    (
        "linux",
        "arm64",
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\xb7\0\x01\0",
    ),
    ("darwin", "amd64", b"\xcf\xfa\xed\xfe\x07\0\0\x01\x03\0\0\0"),
    ("darwin", "arm64", b"\xcf\xfa\xed\xfe\x0c\0\0\x01\0\0\0\0"),
];

/// The programs are named after their platforms, and none is executable.
fn with_programs() -> Rootfs {
    let work = Rootfs::default();
    for (os, arch, program) in PLATFORMS {
        work.file(&format!("{os} {arch}"), program);
    }
    work
}

/// Writes to `dist` in `work`.
fn pack(work: &Rootfs, version: &str, programs: &[&str]) -> Output {
    let mut command = Command::new(checkout("hack/dist.sh"));
    command.current_dir(work.root());
    run(command.args(["dist", version, URL]).args(programs))
}

/// The name, mode and content of each file in an archive.
fn members(archive: &[u8]) -> Vec<(String, u32, Vec<u8>)> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    let mut members = Vec::new();
    for entry in archive.entries().unwrap() {
        let mut entry = entry.unwrap();
        let name = entry.path().unwrap().display().to_string();
        let mode = entry.header().mode().unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        members.push((name, mode, content));
    }
    members
}

fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn one_manifest_and_one_list_of_checksums_cover_every_platform() {
    let work = with_programs();
    let programs = ["linux amd64", "linux arm64", "darwin amd64", "darwin arm64"];
    pack(&work, "1.2.3", &programs).success();

    let license = fs::read(checkout("LICENSE")).unwrap();
    let mut platforms = Vec::new();
    let mut sums = String::new();
    for (os, arch, program) in PLATFORMS {
        let name = format!("kubectl-cudafit-v1.2.3-{os}-{arch}.tar.gz");
        let archive = fs::read(work.path(&format!("dist/{name}"))).unwrap();
        let expected = [
            ("LICENSE".to_owned(), 0o644, license.clone()),
            ("kubectl-cudafit".to_owned(), 0o755, program.to_vec()),
        ];
        assert_eq!(members(&archive), expected);
        let digest = Digest::sha256(&archive);
        sums += &format!("{}  {name}\n", digest.hex());
        platforms.push(json!({
            "selector": { "matchLabels": { "os": os, "arch": arch } },
            "uri": format!("{URL}/{name}"),
            "sha256": digest.hex(),
            "bin": "kubectl-cudafit",
        }));
    }
    let manifest = fs::read(work.path("dist/cudafit.yaml")).unwrap();
    let manifest: Value = yaml::from_slice(&manifest).unwrap();
    assert_eq!(manifest["spec"]["version"], "v1.2.3");
    assert_eq!(manifest["spec"]["platforms"], json!(platforms));
    let written_sums = fs::read_to_string(work.path("dist/SHA256SUMS")).unwrap();
    assert_eq!(written_sums, sums);
}

#[test]
fn an_earlier_runs_archives_are_removed_and_other_files_are_kept() {
    let work = with_programs();
    work.file("dist/chart.tgz", "");
    pack(&work, "1.2.2", &["darwin arm64"]).success();
    pack(&work, "1.2.3", &["linux amd64"]).success();
    let archive = "kubectl-cudafit-v1.2.3-linux-amd64.tar.gz";
    assert_eq!(
        names_in(&work.path("dist")),
        ["SHA256SUMS", "chart.tgz", "cudafit.yaml", archive]
    );
}

#[test]
fn nothing_is_written_unless_every_program_can_be_packed() {
    let work = with_programs();
    work.script("script", "true");
    for (program, reason) in [
        ("missing", "there is no file missing"),
        ("script", "script is not a program for Linux or macOS"),
        ("linux amd64", "a second program for linux-amd64"),
    ] {
        let output = pack(&work, "1.2.3", &["linux amd64", program]).exits(2);
        assert_says(output.stderr, &[reason]);
        assert!(!work.path("dist").exists());
    }
}
