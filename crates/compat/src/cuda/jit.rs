//! What a container's settings say about compiling PTX.

use crate::workload::Start;

/// Of each pair, the first that is set counts.
const FORCE_JIT: [&str; 2] = ["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"];
const DISABLE_JIT: [&str; 2] = ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"];

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct JitSettings {
    pub(super) is_forced: bool,
    pub(super) is_disabled: bool,
    pub(super) may_change: bool,
    /// With compiling disabled, the driver still loads what it compiled before. Its cache can be on any volume.
    pub(super) may_have_cache: bool,
}

impl JitSettings {
    pub(crate) fn new(start: &Start) -> Self {
        let mut variables = FORCE_JIT.iter().chain(&DISABLE_JIT);
        let is_unknown = variables.any(|name| start.env.is_unknown(name));
        Self {
            is_forced: is_on(FORCE_JIT, start),
            is_disabled: is_on(DISABLE_JIT, start),
            may_change: is_unknown || start.changes.sets_cuda_variables,
            may_have_cache: start.disk.has_data_volume(),
        }
    }
}

fn is_on(variables: [&str; 2], start: &Start) -> bool {
    let value = variables.iter().find_map(|name| start.env.get(name));
    value.and_then(leading_number) == Some(1)
}

/// The driver skips spaces, and reads the digits that follow.
fn leading_number(value: &str) -> Option<u32> {
    let mut runs = value.trim_start().split(|it: char| !it.is_ascii_digit());
    runs.next()?.parse().ok()
}
