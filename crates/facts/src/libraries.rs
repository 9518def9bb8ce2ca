//! NVIDIA's shared libraries, by name. Source: the contents of the toolkit and of NVIDIA's wheels.
//!
//! These names decide which symbols a layer's facts hold and which files a report keeps, so changing them raises the
//! scanner's `LAYER_VERSION` and `REPORT_VERSION`.

use crate::{CudaVersion, Runtime};

/// A name counts if it starts with `lib` and one of these.
pub const CUDA_PREFIXES: &[&str] = &[
    "accinj",
    "cublas",
    "cudart",
    "cudnn",
    "cudss",
    "cufft",
    "cufile",
    "cuinj",
    "cupti",
    "curand",
    "cusolver",
    "cusparse",
    "custatevec",
    "cutensor",
    "nccl",
    "npp",
    "nvJitLink",
    "nvToolsExt",
    "nvblas",
    "nvcomp",
    "nvfatbin",
    "nvgraph",
    "nvinfer",
    "nvjpeg",
    "nvonnxparser",
    "nvperf",
    "nvrtc",
    "nvshmem",
    "nvvm",
];

/// The name without `lib`, version, or the hash that wheel builders add: `cudart` for `libcudart-e409450e.so.11.0`.
pub fn stem(name: &str) -> &str {
    let name = name.strip_prefix("lib").unwrap_or(name);
    let name = name.split('.').next().unwrap_or(name);
    match name.rsplit_once('-') {
        Some((stem, hash)) if hash.len() == 8 && hash.bytes().all(|b| b.is_ascii_hexdigit()) => {
            stem
        }
        _ => name,
    }
}

/// One of the CUDA libraries that an image has to bring itself.
pub fn is_cuda(name: &str) -> bool {
    name.starts_with("lib")
        && name.contains(".so")
        && CUDA_PREFIXES
            .iter()
            .any(|prefix| stem(name).starts_with(prefix))
}

/// The driver's `libcuda`, which the node supplies.
pub fn is_driver(name: &str) -> bool {
    name.starts_with("libcuda.so")
}

/// As `cuInit` is, and `cudaMalloc` is not.
pub fn is_named_like_driver_function(symbol: &[u8]) -> bool {
    matches!(symbol, [b'c', b'u', b'A'..=b'Z', ..])
}

/// ptxas, NVRTC or NVVM.
pub fn is_compiler(name: &str) -> bool {
    name.starts_with("ptxas") || (name.starts_with("lib") && matches!(stem(name), "nvrtc" | "nvvm"))
}

/// What the name of a `libcudart` says. From 11 on a soname gives only the major version.
pub fn runtime_in(name: &str) -> Option<Runtime> {
    if stem(name) != "cudart" {
        return None;
    }
    let (_, version) = name.split_once(".so.")?;
    let parts: Vec<u16> = version
        .split('.')
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    let major = parts[0];
    let minor = parts.get(1).copied().unwrap_or(0);
    Some(Runtime {
        version: CudaVersion::new(major, minor),
        or_newer: major >= 11 && parts.len() < 3,
    })
}

/// Whether a symbol that carries no version is part of this library's interface.
/// NCCL's, unlike the toolkit's, carry none.
pub fn owns_symbol(name: &str, symbol: &str) -> bool {
    let stem = stem(name);
    let prefix = match CUDA_PREFIXES
        .iter()
        .find(|prefix| stem.starts_with(**prefix))
    {
        None => return false,
        Some(&"cudart") => "cuda",
        Some(prefix) => prefix,
    };
    symbol.trim_start_matches('_').starts_with(prefix)
}

/// A quick test that passes every symbol that [`owns_symbol`] could accept.
pub fn is_named_like_cuda(symbol: &[u8]) -> bool {
    let mut name = symbol.iter().skip_while(|byte| **byte == b'_');
    matches!(
        (name.next(), name.next()),
        (Some(b'c'), Some(b'u')) | (Some(b'n'), Some(b'c' | b'p' | b'v'))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runtime_names_give_what_they_can() {
        let runtime = |name| runtime_in(name).map(|r| (r.version.to_string(), r.or_newer));
        assert_eq!(runtime("libcudart.so.10.1"), Some(("10.1".into(), false)));
        assert_eq!(
            runtime("libcudart-e409450e.so.11.0"),
            Some(("11.0".into(), true))
        );
        assert_eq!(
            runtime("libcudart.so.12.9.79"),
            Some(("12.9".into(), false))
        );
        assert_eq!(runtime("libcudart.so"), None);
        assert_eq!(runtime("libcublas.so.12"), None);
    }

    #[test]
    fn the_driver_and_frameworks_are_not_cuda_libraries() {
        assert!(is_cuda("libcublasLt.so.12") && is_cuda("libnvrtc-builtins.so.12.4"));
        assert!(
            !is_cuda("libcuda.so.1")
                && !is_cuda("libcudf.so")
                && !is_cuda("libtorch_cuda.so")
                && !is_cuda("libcurl.so.4")
        );
    }
}
