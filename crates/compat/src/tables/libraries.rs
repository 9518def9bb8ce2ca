//! NVIDIA's libraries: which packages supply them, which CUDA a name stands for, and who opens them by name.
//!
//! Sources: NVIDIA's wheels and conda packages, and the packages' own files, as built by tests/corpus.

use super::packages::matches;
use cudafit_facts::libraries;

struct Supplier {
    stems: &'static [&'static str],
    /// Without `nvidia-` and the CUDA version.
    wheel: &'static str,
    conda: &'static str,
    numbering: Numbering,
}

/// What the number in a soname says.
#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    /// From CUDA 11 on, it is the toolkit's major version.
    LikeToolkit,
    /// It says nothing of the toolkit that the library comes with.
    Own,
    /// It is released apart from the toolkit, with a wheel for each major version of that.
    Apart,
}

const fn row(
    stems: &'static [&'static str],
    wheel: &'static str,
    conda: &'static str,
    numbering: Numbering,
) -> Supplier {
    Supplier {
        stems,
        wheel,
        conda,
        numbering,
    }
}

#[rustfmt::skip]
const SUPPLIERS: &[Supplier] = &[
    row(&["cudart"], "cuda-runtime", "cuda-cudart", Numbering::LikeToolkit),
    row(&["cublas*", "nvblas"], "cublas", "libcublas", Numbering::LikeToolkit),
    row(&["nvrtc*"], "cuda-nvrtc", "cuda-nvrtc", Numbering::LikeToolkit),
    row(&["nvJitLink"], "nvjitlink", "libnvjitlink", Numbering::LikeToolkit),
    row(&["cupti"], "cuda-cupti", "cuda-cupti", Numbering::LikeToolkit),
    row(&["npp*"], "npp", "libnpp", Numbering::LikeToolkit),
    row(&["nvjpeg"], "nvjpeg", "libnvjpeg", Numbering::LikeToolkit),
    row(&["cufft*"], "cufft", "libcufft", Numbering::Own),
    row(&["cufile*"], "cufile", "libcufile", Numbering::Own),
    row(&["curand"], "curand", "libcurand", Numbering::Own),
    row(&["cusolver*"], "cusolver", "libcusolver", Numbering::Own),
    row(&["cusparse"], "cusparse", "libcusparse", Numbering::Own),
    row(&["nvToolsExt"], "nvtx", "cuda-nvtx", Numbering::Own),
    row(&["cudnn*"], "cudnn", "cudnn", Numbering::Apart),
    row(&["cudss"], "cudss", "libcudss", Numbering::Apart),
    row(&["cusparseLt"], "cusparselt", "cusparselt", Numbering::Apart),
    row(&["nccl"], "nccl", "nccl", Numbering::Apart),
    row(&["nvshmem*"], "nvshmem", "libnvshmem3", Numbering::Apart),
];

/// Older toolkits have no wheels, and conda has them as `cudatoolkit`.
const WHEELS_SINCE: u16 = 11;
const CONDA_PARTS_SINCE: u16 = 12;

/// From this version on, the wheels of the toolkit's own libraries have no `-cu13` in their names.
const PLAIN_WHEELS_SINCE: u16 = 13;

fn supplier(name: &str) -> Option<&'static Supplier> {
    let stem = libraries::stem(name);
    SUPPLIERS.iter().find(|it| matches(it.stems, stem))
}

/// 12 for `libcublas.so.12.8.4`.
pub(crate) fn major_in(name: &str) -> Option<u16> {
    let (_, version) = name.split_once(".so.")?;
    version.split('.').next()?.parse().ok()
}

pub(crate) fn is_numbered_like_toolkit(name: &str) -> bool {
    supplier(name).is_some_and(|it| it.numbering == Numbering::LikeToolkit)
}

/// The major version of the toolkit that a library of this name is from, if the name tells.
pub(crate) fn toolkit_of(name: &str) -> Option<u16> {
    let major = major_in(name)?;
    is_numbered_like_toolkit(name).then_some(major)
}

/// The packages that hold a library, each as its installer takes it.
pub(crate) struct Packages {
    pub(crate) wheel: Option<String>,
    pub(crate) conda: String,
}

pub(crate) fn packages_with(name: &str, toolkit: Option<u16>) -> Option<Packages> {
    let supplier = supplier(name)?;
    let is_apart = supplier.numbering == Numbering::Apart;
    let pin = match major_in(name) {
        Some(major) if is_apart => format!("=={major}.*"),
        _ => String::new(),
    };
    let wheel = match toolkit {
        Some(..WHEELS_SINCE) | None => None,
        Some(PLAIN_WHEELS_SINCE..) if !is_apart => Some(format!("nvidia-{}", supplier.wheel)),
        Some(major) => Some(format!("nvidia-{}-cu{major}{pin}", supplier.wheel)),
    };
    let conda = match toolkit {
        Some(major @ ..CONDA_PARTS_SINCE) if !is_apart => format!("cudatoolkit=={major}.*"),
        _ => format!("{}{pin}", supplier.conda),
    };
    Some(Packages { wheel, conda })
}

/// How surely a file that names a library goes on to open it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Demand {
    /// As soon as it computes.
    Usual,
    /// For some kinds of work.
    Occasional,
}

/// Engines name other libraries, such as NCCL and cuFFT, for work that few workloads do.
pub(crate) fn demand_for(stem: &str) -> Option<Demand> {
    match stem {
        "cudart" | "cublas" => Some(Demand::Usual),
        "cudnn" => Some(Demand::Occasional),
        _ => None,
    }
}

/// The part of cuDNN that every use of its front library opens, in releases 9 and 8.
pub(crate) fn is_core_of_cudnn(stem: &str) -> bool {
    matches!(stem, "cudnn_ops" | "cudnn_ops_infer")
}

/// XLA puts these names together as it runs, so its binaries do not hold them.
pub(crate) fn composed_by(package: &str) -> &'static [&'static str] {
    if matches(
        &[
            "jax-cuda*",
            "jaxlib",
            "tensorflow",
            "tensorflow-gpu",
            "tensorflow-base",
            "tf-nightly",
        ],
        package,
    ) {
        &["cudart", "cublas", "cudnn"]
    } else {
        &[]
    }
}

/// Whether a package or module names NVIDIA's wheels, and opens them only if the application asks it to.
pub(crate) fn preloads_only_on_request(name: &str) -> bool {
    matches(&["onnxruntime*"], name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_comes_in_the_packages_of_its_toolkit() {
        for (name, toolkit, wheel, conda) in [
            (
                "libcublasLt.so.12",
                Some(12),
                "nvidia-cublas-cu12",
                "libcublas",
            ),
            (
                "libcudart.so.13",
                Some(13),
                "nvidia-cuda-runtime",
                "cuda-cudart",
            ),
            (
                "libcufft.so.10",
                Some(11),
                "nvidia-cufft-cu11",
                "cudatoolkit==11.*",
            ),
            ("libcudart.so.10.1", Some(10), "", "cudatoolkit==10.*"),
            (
                "libcudnn_ops_infer.so.8",
                Some(12),
                "nvidia-cudnn-cu12==8.*",
                "cudnn==8.*",
            ),
            (
                "libnccl.so.2",
                Some(13),
                "nvidia-nccl-cu13==2.*",
                "nccl==2.*",
            ),
            ("libcusparseLt.so.0", None, "", "cusparselt==0.*"),
        ] {
            let packages = packages_with(name, toolkit).unwrap();
            assert_eq!(packages.wheel.unwrap_or_default(), wheel);
            assert_eq!(packages.conda, conda);
        }
    }
}
