//! Dates the CUDA runtime inside a file, from byte patterns. It has no version field.

use super::strings::Strings;
use cudafit_facts::{Binary, CudaVersion, Runtime, libraries};
use std::{collections::BTreeMap, ops::Range};

/// One above the newest CUDA release. Raising it changes a layer's facts, and so `LAYER_VERSION`.
const NEWEST_LIKELY_MAJOR: u16 = 14;

/// The major versions that a stored number is taken for at all.
const PLAUSIBLE_MAJORS: Range<u16> = 9..20;

/// `cudaRuntimeGetVersion` has the store twice, with and without profiling hooks.
const MIN_STORES: u32 = 2;

pub(super) struct Markers {
    /// The file ranges that hold x86-64 code.
    code: Vec<Range<u64>>,
    pub(super) strings: Strings,
    /// How often each plausible version is stored through a pointer.
    stores: BTreeMap<CudaVersion, u32>,
}

impl Markers {
    pub(super) fn new(code: Vec<Range<u64>>) -> Self {
        Self {
            code,
            strings: Strings::default(),
            stores: BTreeMap::new(),
        }
    }

    /// Looks for patterns that start in the first `length` of `bytes`.
    pub(super) fn observe(&mut self, offset: u64, length: usize, bytes: &[u8]) {
        self.strings.observe(length, bytes);
        if self.has_code_in(offset..offset + length as u64) {
            for version in stored_versions(&bytes[..bytes.len().min(length + STORE - 1)]) {
                *self.stores.entry(version).or_default() += 1;
            }
        }
    }

    fn has_code_in(&self, piece: Range<u64>) -> bool {
        self.code
            .iter()
            .any(|code| code.start < piece.end && piece.start < code.end)
    }

    /// The runtime that the file is, or has linked in.
    pub(super) fn runtime(&self, binary: &Binary, file_name: &str) -> Option<Runtime> {
        let by_name = runtime_by_name(binary, file_name);
        let is_name_exact = by_name.is_some_and(|runtime| !runtime.or_newer);
        // Programs that link the runtime may spell out its errors too.
        if !self.strings.has_runtime || is_name_exact || needs_runtime(binary) {
            return by_name;
        }
        let candidates = self.candidates(by_name);
        if let Some(&oldest) = candidates.first() {
            return Some(Runtime {
                version: oldest,
                or_newer: candidates.len() > 1,
            });
        }
        if by_name.is_none() && self.strings.has_runtime_12 {
            return Some(Runtime {
                version: CudaVersion::new(12, 0),
                or_newer: true,
            });
        }
        by_name
    }

    /// The stored numbers that could be the runtime's version, the oldest first.
    fn candidates(&self, by_name: Option<Runtime>) -> Vec<CudaVersion> {
        let mut candidates = Vec::new();
        for (&version, &stores) in &self.stores {
            let has_right_major = match by_name {
                Some(named) => named.version.major == version.major,
                None => (version.major >= 12) == self.strings.has_runtime_12,
            };
            if has_right_major && stores >= MIN_STORES {
                candidates.push(version);
            }
        }
        // A round number such as 10000 or 15000 is far more often a buffer size or a timeout.
        if candidates.iter().any(|version| version.minor > 0) {
            candidates.retain(|version| version.minor > 0);
        } else {
            candidates.retain(|version| version.major <= NEWEST_LIKELY_MAJOR);
        }
        candidates
    }
}

/// From the file's name or its soname, whichever is exact.
fn runtime_by_name(binary: &Binary, file_name: &str) -> Option<Runtime> {
    let names = std::iter::once(file_name).chain(binary.soname.as_deref());
    names
        .filter_map(libraries::runtime_in)
        .min_by_key(|runtime| runtime.or_newer)
}

fn needs_runtime(binary: &Binary) -> bool {
    let mut needed = binary.needed.iter();
    needed.any(|name| libraries::stem(name) == "cudart")
}

/// `mov dword [reg], imm32`: C7, a ModRM byte, and the value.
const STORE: usize = 6;

/// The values of such instructions that could be a CUDA version, which is major * 1000 + minor * 10.
fn stored_versions(code: &[u8]) -> Vec<CudaVersion> {
    const BLOCK: usize = 64;
    let mut found = Vec::new();
    let mut rest = code;
    while let Some(block) = rest.first_chunk::<{ BLOCK + STORE - 1 }>() {
        // Free of branches, so that it is vectorised. Nearly every block fails it.
        let is_candidate = |at: usize| {
            (block[at] == 0xc7)
                & (block[at + 1] < 8)
                & (block[at + 3] != 0)
                & (block[at + 4] | block[at + 5] == 0)
        };
        if (0..BLOCK).fold(false, |any, at| any | is_candidate(at)) {
            found.extend(block.windows(STORE).filter_map(stored_version));
        }
        rest = &rest[BLOCK..];
    }
    found.extend(rest.windows(STORE).filter_map(stored_version));
    found
}

#[inline]
fn stored_version(instruction: &[u8]) -> Option<CudaVersion> {
    let &[0xc7, 0..=3 | 6 | 7, low, high, 0, 0] = instruction else {
        return None;
    };
    let value = u32::from(u16::from_le_bytes([low, high]));
    let version = CudaVersion::from_packed(value)?;
    let is_plausible =
        value % 10 == 0 && PLAUSIBLE_MAJORS.contains(&version.major) && version.minor < 10;
    is_plausible.then_some(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_is_found_once_wherever_it_lies() {
        for at in 0..200 {
            let mut code = vec![0x90; 206];
            code[at..at + STORE].copy_from_slice(&[0xc7, 0x03, 0x08, 0x2f, 0, 0]);
            assert_eq!(stored_versions(&code), [CudaVersion::new(12, 4)], "at {at}");
        }
    }
}
