//! Finds the compilers that a root calls as it runs, and whether they suit the GPU and the driver.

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
use cudafit_facts::{Binary, CompilerCall};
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
    /// Of several copies, the oldest that knows the GPU counts.
    Toolkit(Compiler, BTreeSet<CudaVersion>, Usage),
    Xla {
        newest: Capability,
    },
}

/// How a root uses a compiler.
#[derive(Debug, Clone, Default)]
struct Usage {
    /// It has no kernels to fall back on.
    is_for_everything: bool,
    /// It may be told to make PTX that a newer GPU can load.
    falls_back_to_ptx: bool,
    /// It can ask only for PTX, which the driver must then compile. With the doubt that it comes to that.
    only_ptx: Option<Doubt>,
}

/// Whether a variable tells an engine to ask for PTX, and not for a cubin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum PtxSwitch {
    Off,
    On,
    Unknown,
}

/// A file that calls a compiler, and the copy that it gets.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call {
    pub(crate) caller: FileId,
    pub(crate) compiler: FileId,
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

    /// For a root that merely comes with them. NVVM comes with every copy of ptxas, and says no more than that does.
    pub(crate) fn among(&self, ids: &BTreeSet<FileId>, role: Role) -> Vec<RuntimeCompiler> {
        let mut copies: BTreeMap<Compiler, Vec<FileId>> = BTreeMap::new();
        for &id in ids {
            let binary = self.files.get(id);
            if binary.compiler.is_some() {
                let compiler = Compiler::of_file(binary.file_name());
                copies.entry(compiler).or_default().push(id);
            }
        }
        copies.remove(&Compiler::Nvvm);
        let groups = copies.values();
        groups
            .filter_map(|it| self.any_of(it, role, Usage::default()))
            .collect()
    }

    /// For an engine that compiles every kernel. Of its `callers`, one that gets cubins is taken to do that work.
    pub(crate) fn for_everything(
        &self,
        copy: FileId,
        callers: &[FileId],
    ) -> Option<RuntimeCompiler> {
        let switch = callers
            .first()
            .map_or(PtxSwitch::Off, |&it| self.ptx_switch(it));
        let mut callers = self.files.budget.limit(callers);
        let is_only_ptx =
            switch == PtxSwitch::On || callers.all(|&it| asks_only_for_ptx(self.files.get(it)));
        let usage = Usage {
            is_for_everything: true,
            falls_back_to_ptx: switch != PtxSwitch::Off,
            only_ptx: is_only_ptx.then_some(Doubt::CompilesAsItRuns),
        };
        self.any_of(&[copy], Role::Compiler, usage)
    }

    fn ptx_switch(&self, caller: FileId) -> PtxSwitch {
        let package = self.files.package(caller);
        let Some(name) = package.and_then(|it| compilers::ptx_switch_of(&it.name)) else {
            return PtxSwitch::Off;
        };
        let env = &self.start.env;
        if env.is_unknown(name) {
            PtxSwitch::Unknown
        } else if env.get(name) == Some("1") {
            PtxSwitch::On
        } else {
            PtxSwitch::Off
        }
    }

    /// For an engine that has kernels too. `None` if the call shows no more than [`Self::among`] does.
    pub(crate) fn beside_kernels(&self, call: Call, main: FileId) -> Option<RuntimeCompiler> {
        if !asks_only_for_ptx(self.files.get(call.caller)) {
            return None;
        }
        let doubt = if call.caller == main {
            Doubt::CompilesAsItRuns
        } else {
            Doubt::CompilesForSomeWork
        };
        let usage = Usage {
            only_ptx: Some(doubt),
            ..Usage::default()
        };
        self.any_of(&[call.compiler], Role::Compiler, usage)
    }

    /// For Python that compiles every kernel to PTX with NVVM, wherever it finds that.
    pub(crate) fn of_nvvm_front_end(&self) -> Option<RuntimeCompiler> {
        let doubt = if self.files.with_stem("nvJitLink").is_empty() {
            Doubt::CompilesAsItRuns
        } else {
            Doubt::MayAssembleItself
        };
        let usage = Usage {
            is_for_everything: true,
            falls_back_to_ptx: false,
            only_ptx: Some(doubt),
        };
        self.any_of(self.copies.get(&Compiler::Nvvm)?, Role::Compiler, usage)
    }

    /// `copies` are of one compiler.
    fn any_of(&self, copies: &[FileId], role: Role, usage: Usage) -> Option<RuntimeCompiler> {
        let mut by_version = BTreeMap::new();
        for &id in copies {
            by_version.insert(self.files.get(id).compiler?, id);
        }
        let (_, &newest) = by_version.last_key_value()?;
        let compiler = Compiler::of_file(self.files.get(newest).file_name());
        let kind = Kind::Toolkit(compiler, by_version.into_keys().collect(), usage);
        Some(self.in_file(newest, role, kind))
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

fn asks_only_for_ptx(caller: &Binary) -> bool {
    let mut calls = caller.compiler_calls.iter();
    calls.all(|it| matches!(it, CompilerCall::NvrtcForPtx | CompilerCall::Nvvm))
}

impl RuntimeCompiler {
    pub(crate) fn check(&self, device: &Device) -> Option<Issue> {
        let gpu = device.gpu;
        let mut issue = match &self.kind {
            Kind::Toolkit(compiler, versions, usage) => {
                check_toolkit(*compiler, versions, usage, device)?
            }
            &Kind::Xla { newest } if gpu > newest => {
                Issue::new(Problem::GpuUnknownToXla { newest, gpu })
            }
            Kind::Xla { .. } => return None,
        };
        issue.role = self.role;
        Some(issue.about(&self.subject).doubted_by(&self.doubts))
    }
}

fn check_toolkit(
    compiler: Compiler,
    versions: &BTreeSet<CudaVersion>,
    usage: &Usage,
    device: &Device,
) -> Option<Issue> {
    let driver = device.driver;
    let Some(&version) = versions.iter().find(|&&it| knows(it, device.gpu)) else {
        return Some(Issue::new(Problem::GpuUnknownToCompiler {
            compiler,
            version: *versions.last()?,
            gpu: device.gpu,
            is_fatal: usage.is_for_everything
                && !versions
                    .iter()
                    .any(|&it| has_fallback(it, usage, device.gpu)),
        }));
    };
    if let Some(doubt) = &usage.only_ptx
        && !driver.compiles_ptx_of(version)
    {
        let mut issue = Issue::new(Problem::CompilerPtxTooNew {
            compiler,
            version,
            driver,
        });
        issue.doubts.push(doubt.clone());
        return Some(issue);
    }
    if driver.runs(version) {
        return None;
    }
    Some(Issue::new(Problem::CompilerTooNew {
        compiler,
        version,
        driver,
    }))
}

/// Engines fall back to the newest target that their compiler has. A cubin for that runs within its major version, and
/// PTX on any newer GPU.
fn has_fallback(toolkit: CudaVersion, usage: &Usage, gpu: Capability) -> bool {
    if usage.falls_back_to_ptx {
        return !has_dropped(toolkit, gpu);
    }
    let first = Capability::new(gpu.major, 0);
    first < gpu && knows(toolkit, first)
}

/// A toolkit newer than the table is taken to know every GPU that the newest listed one knows, and any newer.
fn knows(toolkit: CudaVersion, gpu: Capability) -> bool {
    if has_dropped(toolkit, gpu) {
        return false;
    }
    match gpus::architecture(gpu) {
        Some(architecture) => architecture.since <= toolkit,
        None => releases::of_cuda(toolkit).is_none(),
    }
}

fn has_dropped(toolkit: CudaVersion, gpu: Capability) -> bool {
    let nearest_listed = releases::of_cuda(toolkit).or(releases::RELEASES.last());
    nearest_listed.is_some_and(|listed| gpu < listed.oldest)
}
