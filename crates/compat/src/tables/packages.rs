//! The roles of packages and directories, where structure does not show them.
//!
//! Sources: the packages' own files, as built by tests/corpus.

use crate::Capability;
use cudafit_facts::{libraries, path};

/// Packages that are never what a workload is there to run. A final `*` matches any ending.
const SUPPORT_PACKAGES: &[&str] = &[
    // NVIDIA's libraries and tools, on PyPI and in conda.
    "nvidia-*",
    "cuda-*",
    "cudatoolkit*",
    "cudnn*",
    "nccl*",
    "nsight-*",
    "nvtx",
    "tensorrt*",
    "cutensor*",
    "cusparselt",
    "gds-tools",
    // JIT compilers and bindings.
    "triton*",
    "pytorch-triton*",
    "torchtriton",
    "numba*",
    "pycuda",
    "pynvjitlink*",
    "ptxcompiler*",
    "cubinlinker*",
    "nvmath-python",
    // Plumbing with kernels of its own.
    "magma*",
    "libmagma*",
    "ucx*",
    "libucx*",
    "ucc",
    "openmpi",
    "mpich",
    "gloo",
    "nixl*",
    "gdrcopy",
    "ffmpeg",
];

/// The same for libraries that belong to no package, by stem.
const SUPPORT_LIBRARIES: &[&str] = &[
    "nvidia-*",
    "cudadebugger",
    "nvcuvid",
    "magma*",
    "ucc*",
    "ucp*",
    "uct*",
    "ucm*",
    "mpi*",
    "mca_*",
    "gloo*",
    "avfilter",
    "avcodec",
];

/// Libraries that their users call only on the GPUs that they support, or only on request.
const OPTIONAL_LIBRARIES: &[&str] = &[
    "cusparseLt",
    "nvshmem",
    "cufile",
    "cupti",
    "nvperf",
    "cudss",
];

/// Directories that hold a toolkit, profilers or communication stacks.
const TOOL_DIRS: &[&str] = &[
    "cuda",
    "cuda-*",
    "nvidia",
    "nvidia-*",
    "nsight*",
    "hpcx*",
    "amazon",
    "compute-sanitizer",
];

/// Directories that hold sample and test programs.
const SAMPLE_DIRS: &[&str] = &[
    "samples",
    "Samples",
    "cuda-samples*",
    "NVIDIA_CUDA-*",
    "demo_suite",
    "nccl-tests*",
    "tensorrt",
];

/// Programs that use the GPU without running the image's CUDA code.
const NON_COMPUTE_COMMANDS: &[&str] = &[
    "ffmpeg",
    "gst-launch-*",
    "Xorg",
    "Xvfb",
    "vglrun",
    "vulkaninfo",
    "glxgears",
    "blender",
    "nvidia-smi",
    "dcgmi",
    "dcgm-exporter",
    "nvtop",
];

fn matches(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern
            .strip_suffix('*')
            .map_or(*pattern == name, |prefix| name.starts_with(prefix))
    })
}

pub(crate) fn is_support_package(name: &str) -> bool {
    matches(SUPPORT_PACKAGES, name)
}

pub(crate) fn is_support_library(name: &str) -> bool {
    libraries::is_cuda(name)
        || libraries::is_driver(name)
        || (name.contains(".so") && matches(SUPPORT_LIBRARIES, libraries::stem(name)))
}

/// Only system locations count: an application may well have a `cuda` directory of its own.
pub(crate) fn is_in_toolkit(path: &str) -> bool {
    let below = ["/usr/local/", "/usr/lib/", "/opt/"]
        .iter()
        .filter_map(|system| path.strip_prefix(system));
    below
        .filter_map(|rest| rest.split_once('/'))
        .any(|(dir, _)| matches(TOOL_DIRS, dir))
}

pub(crate) fn is_sample(path: &str) -> bool {
    path::parent(path)
        .split('/')
        .any(|dir| matches(SAMPLE_DIRS, dir))
}

pub(crate) fn is_optional_library(name: &str) -> bool {
    OPTIONAL_LIBRARIES
        .iter()
        .any(|prefix| libraries::stem(name).starts_with(prefix))
}

pub(crate) fn is_non_compute_command(name: &str) -> bool {
    matches(NON_COMPUTE_COMMANDS, name)
}

/// A framework that has CPU-only builds, or that compiles kernels as it runs.
#[derive(Debug)]
pub struct Framework {
    pub(crate) name: &'static str,
    /// The stems of libraries that every build has.
    markers: &'static [&'static str],
    /// How to get the CUDA build.
    pub(crate) remedy: &'static str,
}

const FRAMEWORKS: &[Framework] = &[
    Framework {
        name: "torch",
        markers: &["torch_cpu"],
        remedy: "Install a CUDA build of torch or libtorch",
    },
    Framework {
        name: "TensorFlow",
        markers: &["tensorflow_framework"],
        remedy: "Install tensorflow[and-cuda]",
    },
    Framework {
        name: "JAX",
        markers: &["jax_common", "xla_extension"],
        remedy: "Install jax with its CUDA plugin, such as jax[cuda12]",
    },
    Framework {
        name: "ONNX Runtime",
        markers: &["onnxruntime", "onnxruntime_pybind11_state"],
        remedy: "Install onnxruntime-gpu in its place",
    },
    Framework {
        name: "PaddlePaddle",
        markers: &["paddle"],
        remedy: "Install paddlepaddle-gpu in its place",
    },
    Framework {
        name: "faiss",
        markers: &["faiss", "_swigfaiss"],
        remedy: "Install a GPU build of faiss",
    },
    Framework {
        name: "XGBoost",
        markers: &["xgboost"],
        remedy: "Install a GPU build of xgboost",
    },
    Framework {
        name: "ggml",
        markers: &["ggml-base"],
        remedy: "Use a build with the CUDA back end",
    },
];

pub fn framework_of(file_name: &str) -> Option<&'static Framework> {
    let stem = file_name
        .contains(".so")
        .then(|| libraries::stem(file_name))?;
    FRAMEWORKS
        .iter()
        .find(|framework| framework.markers.contains(&stem))
}

/// The compiler that a package looks for when it runs, if it does not link one.
pub(crate) fn compiler_used_by(package: &str) -> Option<&'static str> {
    const USERS: &[(&[&str], &str)] = &[(&["cupy*"], "NVRTC"), (&["jax*", "tensorflow*"], "ptxas")];
    USERS
        .iter()
        .find(|(patterns, _)| matches(patterns, package))
        .map(|(_, compiler)| *compiler)
}

/// The newest GPU in the list that XLA carries, for the versions whose list is known to be short.
///
/// TensorFlow 2.3 warns on an A100 and compiles for sm_75. 2.4 knows 8.0.
pub(crate) fn newest_gpu_of_xla(package: &str, version: &str) -> Option<Capability> {
    const LIMITS: &[(&[&str], (u16, u16), u16)] = &[(
        &["tensorflow", "tensorflow-gpu", "tensorflow-base"],
        (2, 3),
        75,
    )];
    let mut parts = version.split('.').map(str::parse::<u16>);
    let version = (parts.next()?.ok()?, parts.next()?.ok()?);
    let limit = LIMITS
        .iter()
        .find(|(names, up_to, _)| names.contains(&package) && version <= *up_to);
    limit.map(|(_, _, sm)| Capability::from_sm(*sm))
}
