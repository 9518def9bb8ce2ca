//! What a container's start, variables and volumes leave in doubt.

use super::start::Start;
use crate::{
    doubt::Doubt,
    follow::{Course, Target},
    index::{Files, environment_of},
};
use cudafit_facts::{path, software::is_known};

#[derive(Debug, Default)]
pub(crate) struct StartDoubts {
    /// The GPU may not be for CUDA at all.
    pub(crate) cuda_unused: Vec<Doubt>,
    /// The loader may search elsewhere. Other software may make it, so those doubts are here too.
    pub(crate) library_path: Vec<Doubt>,
    /// A volume may bring CUDA code that the image lacks.
    pub(crate) mounted_code: Option<Doubt>,
}

impl StartDoubts {
    pub(super) fn find(files: &Files, start: &Start, course: &Course) -> Self {
        let mut library_path = about_library_path(files, start);
        library_path.extend_from_slice(&start.changes.doubts);
        Self {
            cuda_unused: about_cuda_use(start, course),
            library_path,
            mounted_code: about_mounted_code(files, start, course),
        }
    }
}

fn about_cuda_use(start: &Start, course: &Course) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    match &course.launches[..] {
        [] => doubts.push(Doubt::OnlyChores),
        [only] => {
            if let Target::OtherEngine(name) = &only.target
                && !name.contains('/')
            {
                doubts.push(Doubt::NonComputeCommand(name.as_str().into()));
            }
        }
        _ => {}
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

fn about_library_path(files: &Files, start: &Start) -> Vec<Doubt> {
    const VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "LD_PRELOAD"];
    let mut doubts = Vec::new();
    if start.changes.edits_loader || VARIABLES.iter().any(|it| start.env.is_unsettled(it)) {
        doubts.push(Doubt::EditsLibraryPath);
    }
    for variable in VARIABLES {
        if start.env.is_hidden(variable) {
            doubts.push(Doubt::HiddenVariable(variable));
        }
    }
    doubts.extend(volume_on_library_path(files, start));
    doubts
}

fn about_mounted_code(files: &Files, start: &Start, course: &Course) -> Option<Doubt> {
    match place_of_mounted_code(files, start, course) {
        Some(place) => Some(Doubt::VolumeCovers(place.into())),
        None => volume_on_library_path(files, start),
    }
}

fn volume_on_library_path(files: &Files, start: &Start) -> Option<Doubt> {
    let variable = "LD_LIBRARY_PATH";
    let entries = start
        .env
        .list(variable, &[':'])
        .into_iter()
        .filter(|it| is_known(it));
    let mut dirs = entries.filter_map(|dir| files.resolve(&path::join(start.working_dir, dir)));
    let dir = dirs.find(|dir| start.is_mounted(dir))?;
    Some(Doubt::SearchPathOnVolume {
        variable,
        dir: dir.into(),
    })
}

/// A place on a volume where Python keeps packages, or from which it runs a script.
fn place_of_mounted_code(files: &Files, start: &Start, course: &Course) -> Option<String> {
    // A report keeps only the packages that bear on CUDA, so the mount's own name has to tell too.
    if let Some(mount) = start.disk.mounts.iter().find(|it| is_among_packages(it)) {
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
    for launch in &course.launches {
        if let Target::Python(run) = &launch.target {
            places.extend(run.unread.iter().map(|trail| trail.last().to_owned()));
        }
    }
    places.into_iter().find(|place| start.is_mounted(place))
}

fn is_among_packages(dir: &str) -> bool {
    let mut parts = dir.split('/');
    dir.contains("/lib/python") || parts.any(|it| matches!(it, "site-packages" | "dist-packages"))
}
