//! What a container's command, variables and volumes leave in doubt.

use super::start::Start;
use crate::{
    doubt::Doubt,
    index::{Files, environment_of},
    tables::packages,
};
use cudafit_facts::{Effect, path};

#[derive(Debug, Default)]
pub(crate) struct StartDoubts {
    /// The GPU may not be for CUDA at all.
    pub(crate) cuda_unused: Vec<Doubt>,
    /// The programs and packages that run may not be the image's.
    pub(crate) software: Vec<Doubt>,
    /// The loader may search elsewhere. Other software may make it, so those doubts are here too.
    pub(crate) library_path: Vec<Doubt>,
    /// A volume may bring CUDA code that the image lacks.
    pub(crate) mounted_code: Option<Doubt>,
}

impl StartDoubts {
    pub(super) fn find(files: &Files, start: &Start) -> Self {
        let software = about_software(files, start);
        let mut library_path = about_library_path(files, start);
        library_path.extend_from_slice(&software);
        Self {
            cuda_unused: about_cuda_use(start),
            software,
            library_path,
            mounted_code: about_mounted_code(files, start),
        }
    }
}

fn about_cuda_use(start: &Start) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    let programs: Vec<&str> = start.command.working_program_names().collect();
    if let Some(&first) = programs.first()
        && start.command.modules.is_empty()
        && programs.into_iter().all(packages::is_non_compute_command)
    {
        doubts.push(Doubt::NonComputeCommand(first.into()));
    }
    if matches!(start.env.get("CUDA_VISIBLE_DEVICES"), Some("" | "-1")) {
        doubts.push(Doubt::GpusHidden);
    }
    if let Some(wanted) = start.env.get("NVIDIA_DRIVER_CAPABILITIES")
        && !(wanted.is_empty() || wanted.contains("all") || wanted.contains("compute"))
    {
        doubts.push(Doubt::NoComputeCapability);
    }
    doubts
}

fn about_software(files: &Files, start: &Start) -> Vec<Doubt> {
    let command = &start.command;
    let mut doubts = Vec::new();
    if command.is_cut_short {
        doubts.push(Doubt::CommandTooLong);
    }
    if let Some(word) = &command.program_on_volume {
        doubts.push(Doubt::ProgramOnVolume(word.as_str().into()));
    }
    if command.has_effect(Effect::InstallsPackages) {
        doubts.push(Doubt::InstallsSoftware);
    }
    if command.runs_python() {
        doubts.extend(volume_on("PATH", files, start));
    }
    doubts.extend(volume_on("PYTHONPATH", files, start));
    doubts
}

fn about_library_path(files: &Files, start: &Start) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    if start.command.has_effect(Effect::EditsLibraryPath) {
        doubts.push(Doubt::EditsLibraryPath);
    }
    for variable in ["LD_LIBRARY_PATH", "LD_PRELOAD"] {
        if start.env.is_hidden(variable) {
            doubts.push(Doubt::HiddenVariable(variable));
        }
    }
    doubts.extend(volume_on("LD_LIBRARY_PATH", files, start));
    doubts
}

fn about_mounted_code(files: &Files, start: &Start) -> Option<Doubt> {
    match place_of_mounted_code(files, start) {
        Some(place) => Some(Doubt::VolumeCovers(place.into())),
        None => volume_on("LD_LIBRARY_PATH", files, start),
    }
}

fn volume_on(variable: &'static str, files: &Files, start: &Start) -> Option<Doubt> {
    let entries = start.env.list(variable, &[':']).into_iter();
    let mut dirs = entries.filter_map(|dir| files.resolve(&path::join(start.working_dir, dir)));
    let dir = dirs.find(|dir| start.is_mounted(dir))?;
    Some(Doubt::SearchPathOnVolume {
        variable,
        dir: dir.into(),
    })
}

/// A place on a volume where Python keeps packages, or from which the command runs something.
fn place_of_mounted_code(files: &Files, start: &Start) -> Option<String> {
    // A report keeps only the packages that bear on CUDA, so the mount's own name has to tell too.
    if let Some(mount) = start.mounts.iter().find(|it| is_among_packages(it)) {
        return Some(mount.clone());
    }
    let mut places = Vec::new();
    for package in &files.report.packages {
        places.push(package.location.clone());
    }
    for python in &files.report.interpreters {
        places.push(python.clone());
        places.push(format!("{}/lib", environment_of(path::parent(python))));
    }
    // A script imports what lies beside it.
    for word in &start.command.program_words {
        if word.contains('/') || word.ends_with(".py") {
            places.extend(files.resolve(&path::join(start.working_dir, word)));
        }
    }
    places.into_iter().find(|place| start.is_mounted(place))
}

fn is_among_packages(dir: &str) -> bool {
    let mut parts = dir.split('/');
    dir.contains("/lib/python") || parts.any(|it| matches!(it, "site-packages" | "dist-packages"))
}
