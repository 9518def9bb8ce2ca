//! What one run of `inspect` takes.

use crate::seconds;
use cudafit_tests::{plugin::Plugin, process::Process};
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    pub(crate) peak_mib: f64,
    /// To files and to standard output.
    pub(crate) written: u64,
}

/// `expected` is a part of what it must print.
pub(crate) fn inspect(plugin: &Plugin, source: &str, flags: &[&str], expected: &str) -> Cost {
    let (mut cost, log) = (Cost::default(), plugin.home.path().join("log"));
    let mut process = Process::start(
        plugin.command(&[&["inspect", source], flags].concat()),
        &log,
    );
    let id = process.id();
    let field = |file: &str, name: &str| {
        let text = std::fs::read_to_string(format!("/proc/{id}/{file}")).ok()?;
        text.lines().find_map(|line| {
            line.strip_prefix(name)?
                .split_whitespace()
                .next()?
                .parse::<u64>()
                .ok()
        })
    };
    cost.seconds = seconds(|| {
        for turn in 0.. {
            cost.peak_mib =
                field("status", "VmHWM:").map_or(cost.peak_mib, |kib| kib as f64 / 1024.0);
            cost.written = field("io", "write_bytes:").unwrap_or(cost.written);
            if process.exit_status().is_some() {
                break;
            }
            std::thread::sleep(Duration::from_millis(if turn < 200 { 1 } else { 20 }));
        }
    });
    assert!(
        process.exit_status().unwrap().success() && process.log().contains(expected),
        "{}",
        process.log()
    );
    std::fs::remove_file(log).unwrap();
    cost
}
