//! `JitUnknownArch`: compilers inside the image that have never heard of the GPU.

use super::{
    files::{Files, Id},
    root::Machine,
};
use crate::{
    Capability, Code, CudaVersion, Finding, Severity,
    tables::{gpus, packages, releases},
};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug)]
pub(super) struct Compiler {
    package: String,
    path: String,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    /// ptxas or NVRTC. Of several copies, the one that knows the GPU counts.
    Toolkit {
        name: &'static str,
        versions: BTreeSet<CudaVersion>,
    },
    Xla {
        newest: Capability,
    },
}

fn name_of(files: &Files, id: Id) -> &'static str {
    if files.get(id).file_name().starts_with("ptxas") {
        "ptxas"
    } else {
        "NVRTC"
    }
}

/// The compilers that a root links or requires, and those that it is known to look for.
pub(super) fn of_root(files: &Files, root: Id, used: &BTreeSet<Id>) -> Vec<Compiler> {
    let package = files.package(root);
    let mut used = used.clone();
    let is_kind = |id: Id, kind| files.get(id).compiler.is_some() && name_of(files, id) == kind;
    if let Some(kind) = package.and_then(|package| packages::compiler_used_by(&package.name)) {
        used.extend(
            files
                .all()
                .map(|(id, _)| id)
                .filter(|&id| is_kind(id, kind)),
        );
    }
    let mut compilers = among(files, &used);
    if let Some(newest) =
        package.and_then(|package| packages::newest_gpu_of_xla(&package.name, &package.version))
    {
        compilers.push(Compiler {
            package: files.label(root),
            path: files.get(root).path.clone(),
            kind: Kind::Xla { newest },
        });
    }
    compilers
}

pub(super) fn among(files: &Files, ids: &BTreeSet<Id>) -> Vec<Compiler> {
    let mut copies: BTreeMap<&'static str, BTreeMap<CudaVersion, Id>> = BTreeMap::new();
    for (id, version) in ids
        .iter()
        .filter_map(|&id| Some((id, files.get(id).compiler?)))
    {
        copies
            .entry(name_of(files, id))
            .or_default()
            .insert(version, id);
    }
    let compilers = copies.into_iter().filter_map(|(name, copies)| {
        let (_, &newest) = copies.last_key_value()?;
        let kind = Kind::Toolkit {
            name,
            versions: copies.into_keys().collect(),
        };
        Some(Compiler {
            package: files.label(newest),
            path: files.get(newest).path.clone(),
            kind,
        })
    });
    compilers.collect()
}

/// A toolkit newer than the table is taken to know every GPU that the newest listed one knows, and any newer.
fn knows(toolkit: CudaVersion, gpu: Capability) -> bool {
    let release = releases::of_cuda(toolkit);
    let oldest = release
        .or(releases::RELEASES.last())
        .map(|release| release.oldest);
    let is_recent_enough = gpus::architecture(gpu).map_or(release.is_none(), |architecture| {
        architecture.since <= toolkit
    });
    oldest <= Some(gpu) && is_recent_enough
}

impl Compiler {
    pub(super) fn check(&self, machine: &Machine) -> Option<Finding> {
        let (gpu, package) = (machine.gpu, &self.package);
        let warning = |code, message: String, remedy: &str| {
            Finding::new(code, Severity::Warning, &message, remedy)
        };
        let finding = match &self.kind {
            Kind::Xla { newest } if gpu > *newest => {
                let message = format!(
                    "XLA in {package} knows GPUs up to {newest}, so on {gpu} it falls back to sm_{} code",
                    newest.sm()
                );
                warning(
                    Code::JitUnknownArch,
                    message,
                    "Use a newer release of the framework",
                )
            }
            Kind::Xla { .. } => return None,
            Kind::Toolkit { name, versions } => {
                match versions.iter().find(|&&version| knows(version, gpu)) {
                    Some(&version) if machine.driver.runs(version) => return None,
                    Some(version) => {
                        let message = format!(
                            "{name} {version} in {package} writes code that {} cannot load",
                            machine.driver.describe()
                        );
                        let remedy = format!(
                            "Upgrade to a CUDA {} driver, or use an older {name}",
                            version.major
                        );
                        warning(Code::DriverTooOld, message, &remedy)
                            .seen_as("device kernel image is invalid")
                    }
                    None => {
                        let version = versions.last()?;
                        let message = format!(
                            "{name} {version} in {package} does not know {gpu} GPUs, so compiling at run time fails or falls back"
                        );
                        let since = gpus::architecture(gpu)
                            .map(|architecture| architecture.since)
                            .filter(|since| since > version);
                        let remedy = since.map_or(
                            format!("Use a release of {name} that supports sm_{}", gpu.sm()),
                            |since| format!("Use {name} {since} or newer"),
                        );
                        let symptom = match *name {
                            "ptxas" => format!(
                                "Value 'sm_{}' is not defined for option 'gpu-name'",
                                gpu.sm()
                            ),
                            _ => "nvrtc: error: invalid value for --gpu-architecture (-arch)"
                                .to_owned(),
                        };
                        warning(Code::JitUnknownArch, message, &remedy).seen_as(&symptom)
                    }
                }
            }
        };
        Some(finding.about(package, &self.path))
    }
}
