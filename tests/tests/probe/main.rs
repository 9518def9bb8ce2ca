//! `cudafit-node-probe --once`, on a stand-in driver and on NVIDIA's real libraries.

mod jobs;
mod measuring;
mod real_libraries;
mod states;

use cudafit_tests::{driver::Driver, process::run};
use serde_json::Value;

/// What one run found, whatever its status.
fn once(driver: &Driver, flags: &str) -> Value {
    run(&mut driver.probe(&format!("--once -o json {flags}"))).json()
}
