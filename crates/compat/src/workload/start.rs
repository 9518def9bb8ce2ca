//! The setting in which the workload loads: the container's, with what its start has changed.

use super::{
    doubts::StartDoubts,
    env::{self, Env},
    plug_ins::Home,
};
use crate::{
    Container,
    doubt::Doubt,
    follow::{Changes, Course, Disk, Launch, PythonRun, Target},
    index::Files,
    tables::packages::without_variant,
};
use cudafit_facts::{Package, package_name, path};
use std::collections::{HashMap, HashSet};

pub(crate) struct Start<'a> {
    pub(crate) disk: &'a Disk<'a>,
    pub(crate) env: Env<'a>,
    pub(crate) working_dir: &'a str,
    pub(crate) changes: Changes,
    pub(crate) python_runs: Vec<&'a PythonRun>,
    pub(crate) doubts: StartDoubts,
    has_opaque_launch: bool,
    /// Those of the programs that it runs.
    homes: Vec<Home>,
    /// By the path of each of their files, the packages that it installs anew.
    replaced: HashMap<&'a str, &'a str>,
}

impl<'a> Start<'a> {
    /// Where launches differ in a variable, the last one's counts, and is in doubt.
    pub(crate) fn new(
        files: &Files<'a>,
        disk: &'a Disk<'a>,
        container: &'a Container,
        course: &'a Course,
    ) -> Self {
        let launches = deciding_launches(course);
        let mut changes = Changes::default();
        for launch in &launches {
            changes.add(&launch.changes);
        }
        if course.is_cut_short {
            changes.doubts.insert(0, Doubt::CommandTooLong);
        }
        let settings = Vec::from_iter(launches.iter().map(|it| &it.setting));
        let working_dir = settings.last().map_or("", |it| &it.working_dir);
        let mut start = Self {
            disk,
            env: Env::new(&files.report.config, container, &settings),
            working_dir: if env::is_oversized(working_dir) {
                ""
            } else {
                working_dir
            },
            replaced: replaced(files, &changes),
            changes,
            python_runs: course.launches.iter().filter_map(python_run).collect(),
            doubts: StartDoubts::default(),
            has_opaque_launch: course
                .launches
                .iter()
                .any(|it| matches!(it.target, Target::Opaque { .. } | Target::Contents { .. })),
            homes: homes(files, course),
        };
        start.doubts = StartDoubts::find(files, &start, course);
        start
    }

    pub(crate) fn runs_python(&self) -> bool {
        !self.python_runs.is_empty()
    }

    /// Whether it runs Python, and all that this imports is known.
    pub(crate) fn shows_all_imports(&self) -> bool {
        let mut runs = self.python_runs.iter();
        self.runs_python()
            && !self.has_opaque_launch
            && runs.all(|run| run.unread.is_none() && run.dynamic.is_none())
    }

    pub(crate) fn is_mounted(&self, path: &str) -> bool {
        self.disk.is_mounted(path)
    }

    /// Whether a program that it runs may open this library by its path.
    pub(crate) fn may_be_plug_in(&self, file: &str) -> bool {
        self.disk.budget().spend(self.homes.len());
        self.homes.iter().any(|home| home.holds(file))
    }

    /// Why the workload may not use the image's file at this path.
    pub(crate) fn doubts_about_file(&self, path: &str) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        if self.is_mounted(path) {
            doubts.push(Doubt::FileOnVolume);
        }
        if let Some(&package) = self.replaced.get(path) {
            doubts.push(Doubt::InstallsPackage(package.into()));
        }
        if let Some(archive) = path::archive_of(path) {
            doubts.push(Doubt::InArchive(path::name(archive).into()));
        }
        doubts.extend(self.doubts_about_contents());
        doubts
    }

    /// Why the image's contents may not show what the workload does with its GPU.
    pub(crate) fn doubts_about_contents(&self) -> Vec<Doubt> {
        [&self.changes.doubts[..], &self.doubts.cuda_unused[..]].concat()
    }
}

fn deciding_launches(course: &Course) -> Vec<&Launch> {
    let mut launches = Vec::from_iter(&course.launches);
    if launches.iter().any(|it| it.may_load_cuda()) {
        launches.retain(|it| it.may_load_cuda());
    }
    launches
}

fn python_run(launch: &Launch) -> Option<&PythonRun> {
    match &launch.target {
        Target::Python(run) => Some(run),
        _ => None,
    }
}

fn homes(files: &Files, course: &Course) -> Vec<Home> {
    let mut homes = Vec::new();
    for launch in &course.launches {
        match &launch.target {
            Target::Plain(program) | Target::OtherEngine(program) => {
                homes.push(Home::of(program, files.report))
            }
            Target::Program(id) => homes.push(Home::of(&files.get(*id).path, files.report)),
            _ => {}
        }
    }
    homes
}

fn replaced<'a>(files: &Files<'a>, changes: &Changes) -> HashMap<&'a str, &'a str> {
    let names: HashSet<&str> = changes
        .packages
        .iter()
        .map(|it| without_variant(it))
        .collect();
    let mut replaced = HashMap::new();
    if names.is_empty() {
        return replaced;
    }
    let packages = files.report.packages.iter();
    let is_named: Vec<bool> = packages.map(|it| is_among(it, &names)).collect();
    for (id, binary) in files.all() {
        if let Some(package) = files.package(id)
            && binary.package.is_some_and(|at| is_named[at])
        {
            replaced.insert(binary.path.as_str(), package.name.as_str());
        }
    }
    replaced
}

fn is_among(package: &Package, names: &HashSet<&str>) -> bool {
    let mut modules = package.modules.iter();
    names.contains(without_variant(&package.name))
        || modules.any(|it| names.contains(package_name(it).as_str()))
}
