//! An image that is full of Python: its scan against decompression alone, the size of its report, and judging it.

use crate::{cost, median, seconds};
use cudafit_cluster::crd::ImageReport;
use cudafit_compat::{Container, Judge, Node, Report, Verdict};
use cudafit_tests::{checkout, plugin::Plugin, process::run as execute, tool};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// `make bench` packs the corpus's vLLM image there.
const LAYOUT: &str = "target/bench/vllm";
const SCANS: usize = 3;
const JUDGEMENTS: usize = 21;

pub(crate) fn run() {
    let layer = largest_blob();
    let files = unpacking(&layer, r"| tar -t | grep -c '\.py$'");
    println!(
        "\nvLLM with all its dependencies: {} Python files, {:.2} GB in one gzip layer",
        files.trim(),
        layer.metadata().unwrap().len() as f64 / 1e9
    );
    let (plugin, source) = (
        Plugin::default(),
        format!("oci:{}", checkout(LAYOUT).display()),
    );
    let mut igzip = Vec::new();
    let mut scans = Vec::new();
    for _ in 0..SCANS {
        igzip.push(seconds(|| drop(unpacking(&layer, ">/dev/null"))));
        scans.push(cost::inspect(&plugin, &source, &["--no-cache"], "vllm"));
    }
    let igzip = median(igzip);
    let scan = median(scans.iter().map(|it| it.seconds).collect());
    let peak = scans.iter().map(|it| it.peak_mib).fold(0.0, f64::max);
    println!("  igzip -dc                {igzip:8.3} s");
    println!(
        "  inspect, from a layout   {scan:8.3} s {:7.3} x igzip {peak:5.0} MiB",
        scan / igzip
    );

    let report = Report::from_json(plugin.inspect(&source).to_string().as_bytes()).unwrap();
    let stored = ImageReport::of("vllm", "sha256:0", ImageReport::SCANNED, &report);
    let stored = serde_json::to_vec(&stored.expect("the report is too large to store")).unwrap();
    println!("  its ImageReport          {:8} KiB", stored.len() >> 10);
    for command in [&[][..], &["bash", "-lc", "python3 batch.py"]] {
        let milliseconds = 1000.0 * judging(&report, command);
        println!("  judging                  {milliseconds:8.1} ms, with the command {command:?}");
    }
}

fn largest_blob() -> PathBuf {
    let blobs = fs::read_dir(checkout(LAYOUT).join("blobs/sha256")).unwrap();
    let paths = blobs.map(|entry| entry.unwrap().path());
    paths.max_by_key(|it| it.metadata().unwrap().len()).unwrap()
}

/// `rest` is shell text that takes the tar.
fn unpacking(layer: &Path, rest: &str) -> String {
    let mut sh = Command::new("sh");
    sh.env("IGZIP", tool("igzip/bin/igzip")).env("LAYER", layer);
    execute(sh.args(["-ec", &format!(r#""$IGZIP" -dc <"$LAYER" {rest}"#)])).success()
}

/// The seconds from a report to its verdict on one node.
fn judging(report: &Report, command: &[&str]) -> f64 {
    let node = Node::new("H100".parse().unwrap(), "580".parse().unwrap());
    let mut container = Container::default();
    container.command = command.iter().map(|it| (*it).to_owned()).collect();
    let mut times = Vec::new();
    for _ in 0..JUDGEMENTS {
        times.push(seconds(|| {
            let verdict = Judge::new(report, &container).on(&node).verdict;
            assert_eq!(verdict, Verdict::Compatible);
        }));
    }
    median(times)
}
