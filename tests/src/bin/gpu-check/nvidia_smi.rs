//! Compares what the probe found with what nvidia-smi prints.

use crate::{
    budget::{Budget, Ending},
    table::say,
};
use anyhow::bail;
use cudafit_cluster::crd::{GpuInfo, GpuNodeSpec};
use std::{io, process::Command};

/// The name comes last, since it may hold a comma.
const FIELDS: [&str; 4] = ["uuid", "driver_version", "memory.total", "name"];

/// Drivers before 510 do not know this field, and refuse a query that has it.
const CAPABILITY: &str = "compute_cap";

/// Prints the comparison. `None` if there could be none.
pub(crate) fn agrees(found: &GpuNodeSpec, budget: &Budget) -> Option<bool> {
    let listing = match query(&FIELDS, budget) {
        Ok(listing) => listing,
        Err(error) => {
            say(format!(
                "The probe was NOT COMPARED with nvidia-smi: {error}"
            ));
            return None;
        }
    };
    let mut differences = differences_in(&listing, &FIELDS, found);
    let mut values = listing.lines().flat_map(|line| line.split(','));
    if differences.is_empty() && values.all(|value| is_withheld(value.trim())) {
        say("The probe was NOT COMPARED with nvidia-smi: it withholds every field");
        return None;
    }
    match query(&[CAPABILITY], budget) {
        Ok(listing) => differences.extend(differences_in(&listing, &[CAPABILITY], found)),
        Err(error) => say(format!("nvidia-smi gives no compute capability: {error}")),
    }
    if differences.is_empty() {
        say("nvidia-smi agrees with the probe.");
    }
    for difference in &differences {
        say(format!("nvidia-smi DISAGREES: {difference}"));
    }
    Some(differences.is_empty())
}

fn query(fields: &[&str], budget: &Budget) -> anyhow::Result<String> {
    let mut command = Command::new("nvidia-smi");
    command.arg(format!("--query-gpu={}", fields.join(",")));
    command.arg("--format=csv,noheader,nounits");
    match budget.run(&mut command) {
        Ok(Ending::Exited(output)) if output.status.success() => Ok(output.stdout),
        Ok(Ending::Exited(output)) => bail!("it failed with: {}", output.last_words()),
        Ok(Ending::TimedOut | Ending::NotRun) => bail!("it did not answer in time"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("it is not on the PATH"),
        Err(error) => bail!("it cannot be started: {error}"),
    }
}

fn differences_in(listing: &str, fields: &[&str], found: &GpuNodeSpec) -> Vec<String> {
    let lines = Vec::from_iter(listing.lines().filter(|line| !line.trim().is_empty()));
    if lines.len() != found.gpus.len() {
        let listed = cudafit_text::count(lines.len(), "GPU");
        let probed = found.gpus.len();
        return vec![format!("it lists {listed}, and the probe found {probed}")];
    }
    let mut differences = Vec::new();
    for (index, (line, gpu)) in lines.into_iter().zip(&found.gpus).enumerate() {
        let mut values = line.splitn(fields.len(), ',').map(str::trim);
        for field in fields {
            let theirs = values.next().unwrap_or("nothing");
            let ours = value_of(field, gpu, found).unwrap_or("none".to_owned());
            if !is_withheld(theirs) && theirs != ours {
                differences.push(format!(
                    "it gives {theirs} as the {field} of GPU {index}, and the probe found {ours}"
                ));
            }
        }
    }
    differences
}

/// Such as `[N/A]`, `[Not Supported]` or `[Insufficient Permissions]`.
fn is_withheld(value: &str) -> bool {
    value == "N/A" || (value.starts_with('[') && value.ends_with(']'))
}

fn value_of(field: &str, gpu: &GpuInfo, found: &GpuNodeSpec) -> Option<String> {
    match field {
        "uuid" => Some(gpu.uuid.clone()),
        "driver_version" => found.driver.clone(),
        "memory.total" => gpu.memory_bytes.map(|bytes| (bytes >> 20).to_string()),
        "name" => Some(gpu.model.clone()),
        CAPABILITY => Some(gpu.compute_capability.clone()),
        _ => None,
    }
}
