//! Words for the build that would fit. A tenant can choose one, and seldom a driver.

use crate::{
    Capability, CudaVersion,
    cuda::{CommonBuild, Driver, Toolkits},
    issue::Subject,
};
use cudafit_text as text;
use std::fmt::{self, Display, Formatter};

/// "CUDA 12.8 or newer (cu128)", with the tag that package indexes give the nearest such build.
impl Display for Toolkits {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match (self.oldest, self.newest) {
            (Some(oldest), Some(newest)) if oldest == newest => {
                write!(f, "CUDA {oldest} ({})", tag(oldest))
            }
            (Some(oldest), Some(newest)) => {
                write!(
                    f,
                    "CUDA {oldest} to {newest} ({} to {})",
                    tag(oldest),
                    tag(newest)
                )
            }
            (Some(oldest), None) => write!(f, "CUDA {oldest} or newer ({})", tag(oldest)),
            (None, Some(newest)) => write!(f, "CUDA {newest} or older ({})", tag(newest)),
            (None, None) => f.write_str("any CUDA"),
        }
    }
}

fn tag(cuda: CudaVersion) -> String {
    format!("cu{}{}", cuda.major, cuda.minor)
}

/// For a file that has no kernels for the GPU. `is_too_new` says that all it has are for older ones.
pub(super) fn with_kernels(subject: &Subject, gpu: Capability, is_too_new: bool) -> String {
    let sm = gpu.sm();
    let mut toolkits = Toolkits::for_gpu(gpu);
    if is_too_new {
        toolkits.newest = None;
    } else {
        toolkits.oldest = None;
    }
    let is_limited = toolkits != Toolkits::default();
    match (subject.is_installed, is_limited) {
        (true, true) => format!("Use a build for {toolkits} that has sm_{sm} kernels"),
        (true, false) => format!("Use a build with sm_{sm} kernels"),
        (false, true) => format!(
            "Build it for sm_{sm} too, with {toolkits} and {}",
            gencode(sm)
        ),
        (false, false) => format!("Build it for sm_{sm} too, with {}", gencode(sm)),
    }
}

fn gencode(sm: u32) -> String {
    format!("-gencode arch=compute_{sm},code=sm_{sm}")
}

/// For a runtime or a cubin that is too new.
pub(super) fn for_driver(driver: &Driver) -> String {
    up_to(Toolkits::for_driver(driver).newest)
}

/// For what minor version compatibility does not cover.
pub(super) fn no_newer_than(driver: &Driver) -> String {
    up_to(driver.cuda)
}

fn up_to(newest: Option<CudaVersion>) -> String {
    match newest {
        Some(_) => format!(
            "Use a build for {}",
            Toolkits {
                oldest: None,
                newest
            }
        ),
        None => "Use a build for an older CUDA".to_owned(),
    }
}

impl Display for CommonBuild {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Toolkits {
            oldest: Some(oldest),
            newest: Some(newest),
        } = self.toolkits
            && self.toolkits.is_empty()
        {
            return write!(
                f,
                "No one build runs on all these nodes: some need CUDA {oldest} or newer, and some {newest} or older"
            );
        }
        let proviso = match self.cuda {
            Some(cuda) if self.toolkits.newest != Some(cuda) => {
                format!(", if it needs no PTX or driver feature newer than CUDA {cuda}")
            }
            _ => String::new(),
        };
        let capabilities = Vec::from_iter(self.gpus.iter().map(Capability::to_string));
        let targets = Vec::from_iter(self.gpus.iter().map(|it| it.sm().to_string()));
        write!(
            f,
            "A build for {} with kernels for {} would run on all these nodes{proviso}. \
             For your own code, set TORCH_CUDA_ARCH_LIST=\"{}\" or CMAKE_CUDA_ARCHITECTURES=\"{}\"",
            self.toolkits,
            text::list(&capabilities),
            capabilities.join(";"),
            targets.join(";"),
        )
    }
}

#[cfg(test)]
mod tests {
    use crate::{CommonBuild, Node};

    #[test]
    fn a_fleet_takes_the_toolkits_that_know_each_gpu_and_run_on_each_driver() {
        for (nodes, expected) in [
            (
                &[("T4", "535"), ("B200", "580")][..],
                "A build for CUDA 12.8 to 12.9 (cu128 to cu129) with kernels for 7.5 and 10.0 would run on all these \
                 nodes, if it needs no PTX or driver feature newer than CUDA 12.2. \
                 For your own code, set TORCH_CUDA_ARCH_LIST=\"7.5;10.0\" or CMAKE_CUDA_ARCHITECTURES=\"75;100\"",
            ),
            (
                &[("A100", "580"), ("H100", "590")],
                "A build for CUDA 11.8 or newer (cu118) ",
            ),
            (
                &[("V100", "580"), ("A100", "580")],
                "A build for CUDA 11.0 to 12.9 ",
            ),
            (
                &[("A100", "470"), ("H100", "535")],
                "A build for CUDA 11.8 (cu118) ",
            ),
            (
                &[("K80", "470"), ("B200", "580")],
                "No one build runs on all these nodes: some need CUDA 12.8 or newer, and some 11.8 or older",
            ),
        ] {
            let nodes = nodes
                .iter()
                .map(|(gpu, driver)| Node::new(gpu.parse().unwrap(), driver.parse().unwrap()));
            let said = CommonBuild::of(&Vec::from_iter(nodes)).to_string();
            assert!(said.starts_with(expected), "{said}");
        }
    }
}
