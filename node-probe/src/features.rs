//! The feature file, from which Node Feature Discovery makes labels.

use anyhow::Context;
use cudafit_cluster::{Profile, crd::GpuNodeSpec, names};
use std::{fs, path::Path};

/// Not the operator's own labels, so that the two never overwrite each other.
const PREFIX: &str = "feature.node.kubernetes.io/cudafit.";

pub(crate) fn write(file: &Path, found: &GpuNodeSpec) -> anyhow::Result<()> {
    let text = features(found);
    if fs::read_to_string(file).is_ok_and(|current| current == text) {
        return Ok(());
    }
    // Node Feature Discovery passes over names that start with a dot.
    let partial = file.with_file_name(format!(
        ".{}",
        file.file_name().unwrap_or_default().to_string_lossy()
    ));
    fs::write(&partial, text)
        .and_then(|()| fs::rename(&partial, file))
        .with_context(|| format!("cannot write {}", file.display()))
}

/// A `KEY=VALUE` line for each label.
fn features(found: &GpuNodeSpec) -> String {
    let mut text = format!("{PREFIX}state={}\n", found.state);
    let Some(profile) = Profile::from_probe(found) else {
        return text;
    };
    for (key, value) in profile.labels() {
        if key != names::PROFILE {
            text += &format!("{}={value}\n", key.replace(names::PREFIX, PREFIX));
        }
    }
    if let Some(ptx) = profile.node.ptx {
        text += &format!("{PREFIX}ptx={ptx}\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudafit_cluster::crd::State;

    #[test]
    fn every_state_keeps_its_label() {
        let labels = [
            (State::Healthy, "Healthy"),
            (State::Busy, "Busy"),
            (State::NoGpu, "NoGpu"),
            (State::DriverNotLoaded, "DriverNotLoaded"),
            (State::DriverMismatch, "DriverMismatch"),
            (State::FabricNotReady, "FabricNotReady"),
            (State::Failed, "Failed"),
            (State::Hung, "Hung"),
            (State::WrongResult, "WrongResult"),
            (State::NotProbed, "NotProbed"),
        ];
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("cudafit");
        for (state, label) in labels {
            let found = GpuNodeSpec {
                state,
                ..GpuNodeSpec::default()
            };
            write(&file, &found).unwrap();
            assert_eq!(
                fs::read_to_string(&file).unwrap(),
                format!("feature.node.kubernetes.io/cudafit.state={label}\n")
            );
        }
    }
}
