//! Frameworks, and how their builds without CUDA are told from those with it.
//!
//! Sources: the packages' own files, as built by tests/corpus.

use super::packages::matches;
use cudafit_facts::{Package, libraries};

/// A framework that has CPU-only builds, or that compiles kernels as it runs.
#[derive(Debug)]
pub(crate) struct Framework {
    pub(crate) name: &'static str,
    /// The top-level names by which applications import it.
    modules: &'static [&'static str],
    /// The stems of libraries that every build has.
    markers: &'static [&'static str],
    /// How to get the CUDA build.
    pub(crate) remedy: &'static str,
}

const FRAMEWORKS: &[Framework] = &[
    Framework {
        name: "torch",
        modules: &["torch"],
        markers: &["torch_cpu"],
        remedy: "Install a CUDA build of torch or libtorch",
    },
    Framework {
        name: "TensorFlow",
        modules: &["tensorflow"],
        markers: &["tensorflow_framework"],
        remedy: "Install tensorflow[and-cuda]",
    },
    Framework {
        name: "JAX",
        modules: &["jax", "jaxlib"],
        markers: &["jax_common", "xla_extension"],
        remedy: "Install jax with its CUDA plugin, such as jax[cuda12]",
    },
    Framework {
        name: "ONNX Runtime",
        modules: &["onnxruntime"],
        markers: &["onnxruntime", "onnxruntime_pybind11_state"],
        remedy: "Install onnxruntime-gpu in its place",
    },
    Framework {
        name: "PaddlePaddle",
        modules: &["paddle"],
        markers: &["paddle"],
        remedy: "Install paddlepaddle-gpu in its place",
    },
    Framework {
        name: "faiss",
        modules: &["faiss"],
        markers: &["faiss", "_swigfaiss"],
        remedy: "Install a GPU build of faiss",
    },
    Framework {
        name: "XGBoost",
        modules: &["xgboost"],
        markers: &["xgboost"],
        remedy: "Install a GPU build of xgboost",
    },
    Framework {
        name: "ggml",
        modules: &["llama_cpp"],
        markers: &["ggml-base"],
        remedy: "Use a build with the CUDA back end",
    },
];

/// Extensions of torch whose operators run on the GPU only in their CUDA builds. Others have no such operators at all.
const EXTENSIONS: &[Framework] = &[
    extension(&["detectron2"]),
    extension(&["mmcv"]),
    extension(&["pytorch3d"]),
    extension(&["torch_scatter"]),
    extension(&["torch_sparse"]),
    extension(&["torchvision"]),
];

const fn extension(modules: &'static [&'static str]) -> Framework {
    Framework {
        name: modules[0],
        modules,
        markers: &[],
        remedy: "Install the build that is made for the CUDA of your torch",
    }
}

pub(crate) fn extension_of(package: &Package) -> Option<&'static Framework> {
    EXTENSIONS
        .iter()
        .find(|it| package.modules.contains(it.name))
}

/// For each framework that finds its CUDA back end through entry points, the packages that hold one.
const PLUG_INS: &[(&str, &[&str])] = &[("JAX", &["jax-cuda*"])];

impl Framework {
    pub(crate) fn is_imported_as(&self, top: &str) -> bool {
        self.modules.contains(&top)
    }

    pub(crate) fn has_plug_in(&self, package: &str) -> bool {
        let mut rows = PLUG_INS.iter();
        rows.any(|(name, packages)| *name == self.name && matches(packages, package))
    }
}

pub(crate) fn framework_of(file_name: &str) -> Option<&'static Framework> {
    if !file_name.contains(".so") {
        return None;
    }
    let stem = libraries::stem(file_name);
    FRAMEWORKS
        .iter()
        .find(|framework| framework.markers.contains(&stem))
}

/// A CUDA back end that is used only if the program links it. A linker drops it as unneeded.
#[derive(Debug)]
pub(crate) struct BackEnd {
    /// The stem of the library that every program of the framework links.
    pub(crate) core: &'static str,
    /// How the stems of the back end's libraries start.
    pub(crate) cuda: &'static str,
}

pub(crate) const BACK_ENDS: &[BackEnd] = &[BackEnd {
    core: "torch_cpu",
    cuda: "torch_cuda",
}];

impl BackEnd {
    pub(crate) fn is_core(&self, file_name: &str) -> bool {
        libraries::stem(file_name) == self.core
    }

    pub(crate) fn is_cuda(&self, file_name: &str) -> bool {
        libraries::stem(file_name).starts_with(self.cuda)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cudafit_facts::relevance::is_framework_library;

    #[test]
    fn reports_keep_every_library_that_marks_a_framework() {
        for marker in FRAMEWORKS.iter().flat_map(|framework| framework.markers) {
            assert!(is_framework_library(&format!("lib{marker}.so")), "{marker}");
        }
    }

    #[test]
    fn the_core_of_each_back_end_marks_a_framework() {
        for back_end in BACK_ENDS {
            let core = format!("lib{}.so", back_end.core);
            assert!(framework_of(&core).is_some(), "{core}");
        }
    }
}
