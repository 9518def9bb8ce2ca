//! The lists that decide what a report keeps, besides the names of NVIDIA's libraries.
//!
//! A stored report was cut down by the lists of its day, so changing one raises the scanner's `REPORT_VERSION`.

use crate::libraries;

/// The stems of frameworks' libraries that are kept though they hold no CUDA code, as a CPU-only build's do.
pub const FRAMEWORK_LIBRARIES: &[&str] = &[
    "torch_cpu",
    "tensorflow_framework",
    "jax_common",
    "xla_extension",
    "onnxruntime",
    "onnxruntime_pybind11_state",
    "paddle",
    "faiss",
    "_swigfaiss",
    "xgboost",
    "ggml-base",
];

/// How the stems of frameworks' CUDA back ends start. A file that needs one is of a CUDA build, even where the back
/// end itself is missing.
pub const BACKEND_PREFIXES: &[&str] = &["torch_cuda"];

/// Where download and compiler caches lie.
pub const CACHE_DIRS: &[&str] = &["/.cache/", "/.triton/", "/.cupy/", "/.nv/"];

/// Those of the zip files that programs load code from.
pub const ARCHIVE_EXTENSIONS: &[&str] = &[
    "ear", "egg", "jar", "nar", "par", "pex", "pyz", "war", "zip",
];

/// The environment variables that a report keeps as they stand. Others may hold credentials.
pub const VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "BASH_ENV",
    "VIRTUAL_ENV",
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONUSERBASE",
    "PYTHONNOUSERSITE",
    "PYTHONSAFEPATH",
    "LD_BIND_NOW",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "CUDA_VERSION",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_FORCE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_DISABLE_JIT",
    "CUDA_VISIBLE_DEVICES",
    "CUPY_COMPILE_WITH_PTX",
    "NVIDIA_DISABLE_REQUIRE",
    "NVIDIA_DRIVER_CAPABILITIES",
];

/// Variables whose names start so are kept too.
pub const VARIABLE_PREFIXES: &[&str] = &["NVIDIA_REQUIRE_"];

/// A variable or option with one of these in its name is taken to hold a secret.
pub const SECRET_NAMES: &[&str] = &[
    "auth",
    "cookie",
    "credential",
    "dsn",
    "key",
    "pass",
    "pwd",
    "salt",
    "secret",
    "token",
];

/// The words that a report keeps in scripts, besides the names of the image's own files and packages.
#[rustfmt::skip]
pub const COMMON_WORDS: &[&str] = &[
    // The shell's own, for scripts within scripts.
    "case", "cd", "do", "done", "echo", "elif", "else", "errexit", "esac", "eval", "exec", "exit", "export", "false",
    "fi", "for", "if", "in", "nocasematch", "nounset", "pipefail", "set", "source", "then", "true", "unset", "wait", "while",
    // Programs that may be installed at start, or come from the node.
    "bash", "conda", "ffmpeg", "nvidia-smi", "pip", "python", "python3", "sh", "uv",
    // What programs are told to do.
    "activate", "add", "agent", "base", "build", "checkout", "clone", "create", "deactivate", "develop", "hook", "import", "inf", "infinity",
    "install", "lab", "launch", "notebook", "posix", "pull", "remove", "run", "serve", "server", "shell", "shell.bash",
    "shell.posix", "start", "sync", "uninstall", "update", "upgrade", "worker",
    // Values of switches.
    "no", "off", "on", "yes", "all", "compute",
];

/// Whether a report keeps every file that has this name, or needs a library of this name.
pub fn is_kept_library(name: &str) -> bool {
    libraries::is_cuda(name)
        || libraries::is_driver(name)
        || starts_with_any(libraries::stem(name), BACKEND_PREFIXES)
        || is_framework_library(name)
}

pub fn is_framework_library(file_name: &str) -> bool {
    file_name.contains(".so") && FRAMEWORK_LIBRARIES.contains(&libraries::stem(file_name))
}

pub fn is_archive(file: &str) -> bool {
    let extension = file.rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|it| ARCHIVE_EXTENSIONS.contains(&it))
}

/// Conda keeps a second copy of each package in `pkgs/NAME-VERSION-BUILD`.
pub fn is_in_conda_cache(path: &str) -> bool {
    let Some((_, below)) = path.split_once("/pkgs/") else {
        return false;
    };
    let package_dir = below.split('/').next().unwrap_or(below);
    package_dir.matches('-').count() >= 2
}

/// Download and compiler caches, whose contents say nothing about the workload.
pub fn is_in_cache(path: &str) -> bool {
    is_in_conda_cache(path) || CACHE_DIRS.iter().any(|cache| path.contains(cache))
}

/// Whether a verdict can depend on this environment variable.
pub fn is_judged_variable(name: &str) -> bool {
    VARIABLES.contains(&name) || starts_with_any(name, VARIABLE_PREFIXES)
}

/// Whether a variable or option of this name may hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    !is_judged_variable(name)
        && name != "PWD"
        && SECRET_NAMES.iter().any(|part| lower.contains(part))
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
