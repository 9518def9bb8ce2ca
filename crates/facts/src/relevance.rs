//! The lists that decide what a report keeps, besides the names of NVIDIA's libraries.

use crate::libraries;

/// The stems of frameworks' libraries that are kept though they hold no CUDA code, as a CPU-only build's do.
const FRAMEWORK_LIBRARIES: &[&str] = &[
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

pub fn is_framework_library(file_name: &str) -> bool {
    file_name.contains(".so") && FRAMEWORK_LIBRARIES.contains(&libraries::stem(file_name))
}

/// Conda keeps a second copy of each package in `pkgs/NAME-VERSION-BUILD`.
pub fn is_in_conda_cache(path: &str) -> bool {
    path.split_once("/pkgs/").is_some_and(|(_, rest)| {
        rest.split('/')
            .next()
            .is_some_and(|dir| dir.matches('-').count() >= 2)
    })
}

/// Download and compiler caches, whose contents say nothing about the workload.
pub fn is_in_cache(path: &str) -> bool {
    is_in_conda_cache(path)
        || ["/.cache/", "/.triton/", "/.cupy/", "/.nv/"]
            .iter()
            .any(|cache| path.contains(cache))
}

/// Whether a verdict can depend on this environment variable.
pub fn is_judged_variable(name: &str) -> bool {
    const NAMES: [&str; 12] = [
        "PATH",
        "PYTHONPATH",
        "LD_LIBRARY_PATH",
        "LD_PRELOAD",
        "CUDA_VERSION",
        "CUDA_FORCE_PTX_JIT",
        "CUDA_FORCE_JIT",
        "CUDA_DISABLE_PTX_JIT",
        "CUDA_DISABLE_JIT",
        "CUDA_VISIBLE_DEVICES",
        "NVIDIA_DISABLE_REQUIRE",
        "NVIDIA_DRIVER_CAPABILITIES",
    ];
    NAMES.contains(&name) || name.starts_with("NVIDIA_REQUIRE_")
}
