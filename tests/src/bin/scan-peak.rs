//! Scans images all at once, as the operator does, and prints how each ended and the peak of resident memory.
//!
//! Usage: `scan-peak LAYERS CACHE SOURCE...`. An image has up to LAYERS layers read at a time.

use cudafit_image::{Cache, Keychain, Registries, Scanner};
use serde_json::{Value, json};
use std::{error::Error, fs, path::Path};

#[tokio::main]
async fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [layers, cache, sources @ ..] = &arguments[..] else {
        panic!("usage: scan-peak LAYERS CACHE SOURCE...");
    };
    cudafit_image::install_tls_provider();
    let cache = Cache::new(Path::new(cache), u64::MAX);
    let scanner = Scanner::new(Some(cache), layers.parse().unwrap()).for_tenants();
    let scans = sources.iter().map(|source| scan(&scanner, source));
    let scans = futures::future::join_all(scans).await;
    println!("{}", json!({ "peakMib": peak_mib(), "scans": scans }));
}

async fn scan(scanner: &Scanner, source: &str) -> Value {
    let source = source.parse().unwrap();
    let registries = Registries::new(Default::default()).unwrap();
    let keychain = Keychain::default();
    match scanner.scan(&source, None, &registries, &keychain).await {
        Ok(report) => json!({
            "binaries": report.binaries.len(),
            "cutShort": report.software.as_ref().unwrap().cut_short,
            "weightMib": cudafit_scan::report_weight(&report) >> 20,
        }),
        Err(error) => {
            let causes = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source());
            json!({ "error": causes.last().unwrap().to_string() })
        }
    }
}

fn peak_mib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|it| it.starts_with("VmHWM:")).unwrap();
    let kib: u64 = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    kib >> 10
}
