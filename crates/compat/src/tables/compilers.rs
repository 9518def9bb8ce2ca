//! The compilers that packages call as they run.
//!
//! Sources: the packages' own files, as built by tests/corpus.

use super::packages::matches;
use crate::Capability;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(crate) enum Compiler {
    #[strum(to_string = "NVRTC")]
    Nvrtc,
    #[strum(to_string = "ptxas")]
    Ptxas,
    #[strum(to_string = "NVVM")]
    Nvvm,
}

/// The packages that look for a compiler without linking it.
const USERS: &[(&[&str], Compiler)] = &[
    (&["cupy*"], Compiler::Nvrtc),
    (&["jax*", "tensorflow*"], Compiler::Ptxas),
];

/// Packages that have some kernels of their own, and compile the ones that every workload runs.
const COMPILING_ENGINES: &[&str] = &["cupy*"];

/// With the variable at 1, the engine asks for PTX of the newest GPU that its compiler knows, and not for a cubin.
const PTX_SWITCHES: &[(&[&str], &str)] = &[(&["cupy*"], "CUPY_COMPILE_WITH_PTX")];

/// The modules that compile every kernel with NVVM. They call it from Python, so no binary shows that.
const NVVM_FRONT_ENDS: &[&str] = &["numba.cuda", "numba.cuda.*", "numba_cuda", "numba_cuda.*"];

pub(crate) fn compiles_everything(package: &str) -> bool {
    matches(COMPILING_ENGINES, package)
}

pub(crate) fn ptx_switch_of(package: &str) -> Option<&'static str> {
    let row = PTX_SWITCHES
        .iter()
        .find(|(users, _)| matches(users, package));
    row.map(|(_, variable)| *variable)
}

/// For a dotted name. Most who import numba itself compile for the processor alone.
pub(crate) fn is_nvvm_front_end(module: &str) -> bool {
    matches(NVVM_FRONT_ENDS, module)
}

/// The library that has those modules.
pub(crate) const NVVM_LIBRARY: &str = "numba";

/// The newest GPU in the list that XLA carries, in versions whose list is known to be short.
struct XlaLimit {
    packages: &'static [&'static str],
    up_to_version: (u16, u16),
    newest_gpu: Capability,
}

/// TensorFlow 2.3 warns on an A100 and compiles for sm_75. 2.4 knows 8.0.
const XLA_LIMITS: &[XlaLimit] = &[XlaLimit {
    packages: &["tensorflow", "tensorflow-gpu", "tensorflow-base"],
    up_to_version: (2, 3),
    newest_gpu: Capability::from_sm(75),
}];

impl Compiler {
    /// Which one a file is, given that it is a compiler.
    pub(crate) fn of_file(file_name: &str) -> Self {
        if file_name.starts_with("ptxas") {
            Self::Ptxas
        } else if file_name.starts_with("libnvvm") {
            Self::Nvvm
        } else {
            Self::Nvrtc
        }
    }

    pub(crate) fn used_by(package: &str) -> Option<Self> {
        let row = USERS.iter().find(|(users, _)| matches(users, package));
        row.map(|(_, compiler)| *compiler)
    }
}

pub(crate) fn newest_gpu_of_xla(package: &str, version: &str) -> Option<Capability> {
    let mut parts = version.split('.').map(str::parse::<u16>);
    let major = parts.next()?.ok()?;
    let minor = parts.next()?.ok()?;
    let limit = XLA_LIMITS
        .iter()
        .find(|limit| limit.packages.contains(&package) && (major, minor) <= limit.up_to_version)?;
    Some(limit.newest_gpu)
}
