//! Finds the compilers that a root calls as it runs, and whether they know the GPU.

use super::Device;
use crate::{
    Capability, CudaVersion,
    doubt::Doubt,
    evidence::Role,
    index::{FileId, Files},
    issue::{Issue, Subject},
    problem::Problem,
    tables::{
        compilers::{self, Compiler},
        gpus, releases,
    },
    workload::Start,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

#[derive(Debug)]
pub(crate) struct RuntimeCompiler {
    subject: Arc<Subject>,
    role: Role,
    doubts: Vec<Doubt>,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    /// Of several copies, the one that knows the GPU counts.
    Toolkit(Compiler, BTreeSet<CudaVersion>),
    Xla {
        newest: Capability,
    },
}

/// An image's compilers.
pub(crate) struct Compilers<'a> {
    files: &'a Files<'a>,
    start: &'a Start<'a>,
    copies: BTreeMap<Compiler, Vec<FileId>>,
}

impl<'a> Compilers<'a> {
    pub(crate) fn new(files: &'a Files<'a>, start: &'a Start<'a>) -> Self {
        let mut copies: BTreeMap<Compiler, Vec<FileId>> = BTreeMap::new();
        for (id, binary) in files.all() {
            if binary.compiler.is_some() {
                let compiler = Compiler::of_file(binary.file_name());
                copies.entry(compiler).or_default().push(id);
            }
        }
        Self {
            files,
            start,
            copies,
        }
    }

    /// Those among the files that a root uses, and those that its package is known to look for.
    pub(crate) fn of_root(&self, main: FileId, mut used: BTreeSet<FileId>) -> Vec<RuntimeCompiler> {
        let Some(package) = self.files.package(main) else {
            return self.among(&used, Role::Compiler);
        };
        if let Some(wanted) = Compiler::used_by(&package.name) {
            used.extend(self.copies.get(&wanted).into_iter().flatten());
        }
        let mut found = self.among(&used, Role::Compiler);
        if let Some(newest) = compilers::newest_gpu_of_xla(&package.name, &package.version) {
            found.push(self.in_file(main, Role::Compiler, Kind::Xla { newest }));
        }
        found
    }

    pub(crate) fn among(&self, ids: &BTreeSet<FileId>, role: Role) -> Vec<RuntimeCompiler> {
        let mut copies: BTreeMap<Compiler, BTreeMap<CudaVersion, FileId>> = BTreeMap::new();
        for &id in ids {
            let binary = self.files.get(id);
            if let Some(version) = binary.compiler {
                let compiler = Compiler::of_file(binary.file_name());
                copies.entry(compiler).or_default().insert(version, id);
            }
        }
        let mut found = Vec::new();
        for (compiler, by_version) in copies {
            if let Some((_, &newest)) = by_version.last_key_value() {
                let kind = Kind::Toolkit(compiler, by_version.into_keys().collect());
                found.push(self.in_file(newest, role, kind));
            }
        }
        found
    }

    fn in_file(&self, id: FileId, role: Role, kind: Kind) -> RuntimeCompiler {
        let path = &self.files.get(id).path;
        let doubts = self.start.doubts_about_file(path);
        let bytes = size_of::<RuntimeCompiler>() + path.len() + size_of_val(&doubts[..]);
        self.files.budget.keep(bytes);
        RuntimeCompiler {
            subject: self.files.subject(id),
            role,
            doubts,
            kind,
        }
    }
}

impl RuntimeCompiler {
    pub(crate) fn check(&self, device: &Device) -> Option<Issue> {
        let gpu = device.gpu;
        let problem = match self.kind {
            Kind::Toolkit(compiler, ref versions) => check_toolkit(compiler, versions, device)?,
            Kind::Xla { newest } if gpu > newest => Problem::GpuUnknownToXla { newest, gpu },
            Kind::Xla { .. } => return None,
        };
        let mut issue = Issue::new(problem).about(&self.subject);
        issue.role = self.role;
        Some(issue.doubted_by(&self.doubts))
    }
}

fn check_toolkit(
    compiler: Compiler,
    versions: &BTreeSet<CudaVersion>,
    device: &Device,
) -> Option<Problem> {
    let Some(&version) = versions.iter().find(|&&it| knows(it, device.gpu)) else {
        return Some(Problem::GpuUnknownToCompiler {
            compiler,
            version: *versions.last()?,
            gpu: device.gpu,
        });
    };
    if device.driver.runs(version) {
        return None;
    }
    Some(Problem::CompilerTooNew {
        compiler,
        version,
        driver: device.driver,
    })
}

/// A toolkit newer than the table is taken to know every GPU that the newest listed one knows, and any newer.
fn knows(toolkit: CudaVersion, gpu: Capability) -> bool {
    let release = releases::of_cuda(toolkit);
    let nearest_listed = release.or(releases::RELEASES.last());
    if nearest_listed.is_some_and(|listed| gpu < listed.oldest) {
        return false;
    }
    match gpus::architecture(gpu) {
        Some(architecture) => architecture.since <= toolkit,
        None => release.is_none(),
    }
}
