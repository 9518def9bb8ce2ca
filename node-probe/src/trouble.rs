//! What can be amiss on a node before any kernel has run, and the state and sentence that each gives.

use cudafit_cluster::crd::State;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Trouble {
    NoGpuOrDriver,
    DriverFindsNoGpu,
    PassedThrough,
    GpuWithoutDriver,
    DriverNotLoaded,
    DriverMismatch,
    NoLibraries,
    LibrariesReplaced,
    NotAllowed,
    /// With the device file.
    Withheld(String),
    MigIsHidden,
    NotReady,
    NotAttested,
    NotSupported,
    NvmlFails(String),
    /// With the state that it means, and the rest of the sentence.
    NvmlGaveNoAnswer(State, String),
    GpuDoesNotOpen {
        file: String,
        error: String,
    },
    /// NVML counts none of the GPUs on the bus.
    AllUncounted {
        on_bus: usize,
    },
    /// The others may be hidden on purpose, or from this container alone.
    Uncounted {
        counted: usize,
        on_bus: usize,
    },
    GpusAreGone,
}

impl Trouble {
    pub(crate) fn state(&self) -> State {
        match self {
            Self::NoGpuOrDriver | Self::DriverFindsNoGpu | Self::PassedThrough => State::NoGpu,
            Self::GpuWithoutDriver | Self::DriverNotLoaded => State::DriverNotLoaded,
            Self::DriverMismatch => State::DriverMismatch,
            Self::NoLibraries
            | Self::LibrariesReplaced
            | Self::NotAllowed
            | Self::Withheld(_)
            | Self::MigIsHidden
            | Self::NotReady
            | Self::NotAttested
            | Self::NotSupported
            | Self::Uncounted { .. } => State::NotProbed,
            Self::NvmlFails(_)
            | Self::GpuDoesNotOpen { .. }
            | Self::AllUncounted { .. }
            | Self::GpusAreGone => State::Failed,
            Self::NvmlGaveNoAnswer(state, _) => *state,
        }
    }

    /// Whether the devices that were found can still be tested.
    pub(crate) fn allows_tests(&self) -> bool {
        matches!(self, Self::MigIsHidden | Self::Uncounted { .. })
    }

    /// Whether it lies with what this container was given.
    pub(crate) fn is_denial(&self) -> bool {
        matches!(
            self,
            Self::NotAllowed | Self::Withheld(_) | Self::MigIsHidden
        )
    }

    pub(crate) fn message(&self) -> String {
        match self {
            Self::NoGpuOrDriver => "There is no NVIDIA driver and no NVIDIA GPU.".into(),
            Self::DriverFindsNoGpu => "The NVIDIA driver finds no GPU.".into(),
            Self::PassedThrough => "The GPUs are kept for virtual machines.".into(),
            Self::GpuWithoutDriver => "There is an NVIDIA GPU, but no driver is loaded.".into(),
            Self::DriverNotLoaded => "The NVIDIA driver is not loaded.".into(),
            Self::DriverMismatch => {
                "The NVIDIA kernel module and its libraries are of different versions.".into()
            }
            Self::NoLibraries => {
                "The NVIDIA driver is loaded, but the probe was not given its libraries.".into()
            }
            Self::LibrariesReplaced => {
                "The driver's libraries on the host were replaced after this container was made."
                    .into()
            }
            Self::NotAllowed => "The probe is not allowed to open the GPUs.".into(),
            Self::Withheld(file) => format!("The probe was not given the use of {file}."),
            Self::MigIsHidden => {
                "MIG is on, and the probe may not see its devices; set probe.privileged.".into()
            }
            Self::NotReady => "NVML says that the system is not ready yet.".into(),
            Self::NotAttested => {
                "The GPUs are in confidential mode, and take no work until they are attested."
                    .into()
            }
            Self::NotSupported => "This NVML does not support a call that the probe needs.".into(),
            Self::NvmlFails(error) => format!("NVML cannot read the GPUs: {error}."),
            Self::NvmlGaveNoAnswer(_, detail) => format!("The call to NVML {detail}."),
            Self::GpuDoesNotOpen { file, error } => {
                format!("NVML misses a GPU that is on the bus, and {file} does not open: {error}.")
            }
            Self::AllUncounted { on_bus } => {
                format!(
                    "NVML counts 0 of the {on_bus} GPUs on the bus; the kernel's log may say why."
                )
            }
            Self::Uncounted { counted, on_bus } => format!(
                "NVML counts {counted} of the {on_bus} GPUs on the bus; the rest have failed or are hidden from the probe."
            ),
            Self::GpusAreGone => "The GPUs that the probe found earlier are gone.".into(),
        }
    }
}
