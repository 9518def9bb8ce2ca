//! The stored form of what a scan found. It holds facts and never verdicts.

use crate::{
    CudaVersion, DriverVersion, Effect, Entry, KernelSet, is_default, path, software::Software,
};
use cudafit_text as text;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::{BTreeMap, BTreeSet};

/// The version of the format. It goes up only when an older cudafit would misread a report, and added fields do not
/// raise it. Whether a report is up to date is another question, which its `scanner` field answers.
pub const SCHEMA_VERSION: u32 = 1;

/// An image's facts. `kubectl cudafit inspect -o json` prints one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    #[doc(hidden)]
    pub schema_version: u32,
    /// The `REPORT_VERSION` of the scanner that wrote it.
    #[doc(hidden)]
    pub scanner: u32,
    /// The manifest's digest.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<String>,
    /// As OCI spells it: `amd64`, `arm64`.
    #[doc(hidden)]
    pub architecture: String,
    /// It is of a wheel or a single file, so what it lacks may well be installed.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial: bool,
    #[doc(hidden)]
    #[serde(default)]
    pub config: Config,
    #[doc(hidden)]
    #[serde(default)]
    pub packages: Vec<Package>,
    #[doc(hidden)]
    pub binaries: Vec<Binary>,
    /// The archives that may hold libraries and could not be read to their end, each with the reason.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_default")]
    pub unopened: BTreeMap<String, String>,
    /// The symbolic links that lead to the files named here, with their targets as written.
    #[doc(hidden)]
    #[serde(default)]
    pub links: BTreeMap<String, String>,
    #[doc(hidden)]
    #[serde(default)]
    pub loader: LoaderConfig,
    /// Every `bin/python*`.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_default")]
    pub interpreters: BTreeSet<String>,
    /// The scripts that change what a program started by them would load. It is a rough summary, for releases that
    /// know nothing of `software` and for reports that have none.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_default")]
    pub scripts: BTreeMap<String, BTreeSet<Effect>>,
    /// `None` if the first scanner wrote the report.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_default")]
    pub software: Option<Software>,
}

/// Why saved text is not a report that this release can use.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    #[error("it is not UTF-8 or UTF-16 text")]
    Encoding,
    #[error("it is not the output of `inspect -o json`: {0}")]
    Malformed(String),
    #[error(
        "it has schema version {0}, and this cudafit reads version {SCHEMA_VERSION}; use a newer cudafit"
    )]
    Version(u32),
}

impl Report {
    /// Reads the output of `inspect -o json`.
    pub fn from_json(bytes: &[u8]) -> Result<Self, ReportError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Header {
            schema_version: u32,
        }
        let json = text::decode(bytes).ok_or(ReportError::Encoding)?;
        let header: Header = parse(&json)?;
        if header.schema_version != SCHEMA_VERSION {
            return Err(ReportError::Version(header.schema_version));
        }
        parse(&json)
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, ReportError> {
    serde_json::from_str(json).map_err(|error| ReportError::Malformed(error.to_string()))
}

/// How the image says it should be started.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// Only the variables that the judge reads: others may hold credentials.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub entrypoint: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cmd: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub working_dir: String,
    /// A name or a number, and perhaps a colon and a group.
    #[serde(skip_serializing_if = "is_default")]
    pub user: String,
    /// The names in the label `dev.cudafit.uses`.
    #[serde(skip_serializing_if = "is_default")]
    pub uses: Vec<String>,
}

/// An installed pip or conda package that owns one of the report's binaries.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Package {
    /// Normalised by [`package_name`].
    pub name: String,
    pub version: String,
    /// The `site-packages` directory, or conda's prefix.
    pub location: String,
    /// The packages in the report that it depends on, directly or not.
    #[serde(skip_serializing_if = "is_default")]
    pub requires: BTreeSet<String>,
    /// Its top-level Python modules.
    #[serde(skip_serializing_if = "is_default")]
    pub modules: BTreeSet<String>,
    /// The programs that it installs.
    #[serde(skip_serializing_if = "is_default")]
    pub commands: BTreeSet<String>,
}

/// Package names compare without regard to case or separator.
pub fn package_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BinaryKind {
    #[default]
    Library,
    Program,
    /// Bare `.cubin`, `.fatbin` and `.ptx` files. One record stands for all those of a package or directory.
    Kernels,
}

/// A file that holds CUDA code, or that takes part in loading one that does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Binary {
    pub path: String,
    pub kind: BinaryKind,
    pub size: u64,
    /// An index into the report's packages.
    #[serde(skip_serializing_if = "is_default")]
    pub package: Option<usize>,
    /// Likewise, of a package that lists this path with another size.
    #[serde(skip_serializing_if = "is_default")]
    pub overwrote: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub soname: Option<String>,
    /// In a report, only the names that lead to CUDA code.
    #[serde(skip_serializing_if = "is_default")]
    pub needed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub rpath: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub runpath: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub kernels: Vec<KernelSet>,
    /// The major version of the oldest toolkit that its cubins are known to come from.
    #[serde(skip_serializing_if = "is_default")]
    pub cubin_toolkit: Option<u16>,
    /// The PTX that it holds as plain text, outside any fatbin.
    #[serde(skip_serializing_if = "is_default")]
    pub text_ptx: BTreeSet<Entry>,
    /// The CUDA libraries that its strings name and that it does not link. A name with no version may be given one at
    /// run time.
    #[serde(skip_serializing_if = "is_default")]
    pub opens: BTreeSet<String>,
    /// The functions of compilers that it imports or names.
    #[serde(skip_serializing_if = "is_default")]
    pub compiler_calls: BTreeSet<CompilerCall>,
    /// The imports that are named like the driver's functions. In a report, those that no other library exports.
    #[serde(skip_serializing_if = "is_default")]
    pub driver_imports: BTreeSet<String>,
    /// The CUDA runtime that is inside this file.
    #[serde(skip_serializing_if = "is_default")]
    pub runtime: Option<Runtime>,
    /// The toolkit of this copy of ptxas, NVRTC or NVVM.
    #[serde(skip_serializing_if = "is_default")]
    pub compiler: Option<CudaVersion>,
    /// What a forward-compatibility `libcuda` says of itself.
    #[serde(skip_serializing_if = "is_default")]
    pub compat: Option<CompatNote>,
    /// For each file that could be loaded for one of `needed`, the symbols that it would not supply.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_symbols: BTreeMap<String, Vec<String>>,
    /// A function that it lacks is missed only when it is called. A report says so only where it may lack any.
    #[serde(skip_serializing_if = "is_default")]
    pub binds_lazily: bool,
    /// Why part of the file could not be read.
    #[serde(skip_serializing_if = "is_default")]
    pub damage: Option<String>,
}

impl Binary {
    pub fn has_device_code(&self) -> bool {
        !self.kernels.is_empty() || !self.text_ptx.is_empty()
    }

    pub fn file_name(&self) -> &str {
        path::name(&self.path)
    }

    /// The name by which other files ask for it.
    pub fn link_name(&self) -> &str {
        self.soname.as_deref().unwrap_or_else(|| self.file_name())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CompilerCall {
    NvrtcForPtx,
    NvrtcForCubin,
    /// It writes only PTX.
    Nvvm,
    /// nvJitLink or the PTX compiler library, which make a cubin of PTX without the driver.
    Assembler,
}

/// A CUDA runtime's version, or the least that it can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Runtime {
    pub version: CudaVersion,
    #[serde(default, skip_serializing_if = "is_default", rename = "orNewer")]
    pub or_newer: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompatNote {
    pub cuda: Option<CudaVersion>,
    /// The driver branches that it runs on.
    pub host_branches: Vec<u16>,
}

/// The release in a name such as `libcuda.so.575.57.08`.
pub fn driver_version_in(file_name: &str) -> Option<DriverVersion> {
    file_name.strip_prefix("libcuda.so.")?.parse().ok()
}

/// What the image tells glibc's loader.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoaderConfig {
    /// The directories of `/etc/ld.so.conf`, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub conf: Vec<ConfDir>,
    /// From `/etc/ld.so.cache`: the path for each name that leads to CUDA code.
    #[serde(skip_serializing_if = "is_default")]
    pub cache: BTreeMap<String, String>,
    /// From `/etc/ld.so.preload`.
    #[serde(skip_serializing_if = "is_default")]
    pub preload: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ConfDir {
    pub dir: String,
    /// The file that lists it.
    pub file: String,
}
