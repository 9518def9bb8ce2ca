//! Dates the CUDA runtime or compiler inside a file, from byte patterns. Neither has a version field.

use cudafit_facts::{Binary, CudaVersion, Runtime, libraries};
use memchr::memmem::Finder;
use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

/// One above the newest CUDA release. Raising it changes what the same bytes give.
const NEWEST_LIKELY_MAJOR: u16 = 14;

/// The name of an error, which every runtime can spell out.
static RUNTIME: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"cudaErrorInsufficientDriver\0"));

/// Runtimes reach the driver through this from CUDA 12 on.
static RUNTIME_12: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"cuGetProcAddress_v2\0"));

static COMPILER: LazyLock<Finder> =
    LazyLock::new(|| Finder::new(b"Cuda compilation tools, release "));

pub(super) struct Markers {
    /// The file ranges that hold x86-64 code.
    code: Vec<Range<u64>>,
    is_compiler: bool,
    has_runtime: bool,
    has_runtime_12: bool,
    /// How often each plausible version is stored through a pointer.
    stores: BTreeMap<CudaVersion, u32>,
    pub(super) compiler: Option<CudaVersion>,
}

impl Markers {
    pub(super) fn new(code: Vec<Range<u64>>, is_compiler: bool) -> Self {
        Self {
            code,
            is_compiler,
            has_runtime: false,
            has_runtime_12: false,
            stores: BTreeMap::new(),
            compiler: None,
        }
    }

    /// Looks for patterns that start in the first `length` of `bytes`.
    pub(super) fn observe(&mut self, offset: u64, length: usize, bytes: &[u8]) {
        self.has_runtime = self.has_runtime || RUNTIME.find(bytes).is_some();
        self.has_runtime_12 = self.has_runtime_12 || RUNTIME_12.find(bytes).is_some();
        if self.is_compiler && self.compiler.is_none() {
            self.compiler = COMPILER.find_iter(bytes).find_map(|at| {
                let mut rest =
                    bytes[at + COMPILER.needle().len()..].splitn(2, |byte| *byte == b',');
                let (version, _) = rest.next().zip(rest.next())?;
                str::from_utf8(version).ok()?.parse().ok()
            });
        }
        if self
            .code
            .iter()
            .any(|range| range.start < offset + length as u64 && offset < range.end)
        {
            for version in stored_versions(&bytes[..bytes.len().min(length + STORE - 1)]) {
                *self.stores.entry(version).or_default() += 1;
            }
        }
    }

    /// The runtime that the file is, or has linked in.
    pub(super) fn runtime(&self, binary: &Binary, file_name: &str) -> Option<Runtime> {
        let names = [Some(file_name), binary.soname.as_deref()]
            .into_iter()
            .flatten();
        let by_name = names
            .filter_map(libraries::runtime_in)
            .min_by_key(|runtime| runtime.or_newer);
        // Programs that link the runtime may spell out its errors too.
        if !self.has_runtime
            || by_name.is_some_and(|runtime| !runtime.or_newer)
            || binary
                .needed
                .iter()
                .any(|name| libraries::stem(name) == "cudart")
        {
            return by_name;
        }
        let fits = |version: &&CudaVersion| {
            by_name.map_or((version.major >= 12) == self.has_runtime_12, |named| {
                named.version.major == version.major
            })
        };
        // `cudaRuntimeGetVersion` has the store twice, with and without profiling hooks.
        let mut candidates: Vec<&CudaVersion> = self
            .stores
            .iter()
            .filter(|(_, count)| **count >= 2)
            .map(|(version, _)| version)
            .filter(fits)
            .collect();
        // A round number such as 10000 or 15000 is far more often a buffer size or a timeout.
        candidates.retain(|version| version.minor > 0 || version.major <= NEWEST_LIKELY_MAJOR);
        if candidates.iter().any(|version| version.minor > 0) {
            candidates.retain(|version| version.minor > 0);
        }
        match candidates[..] {
            [&version] => Some(Runtime {
                version,
                or_newer: false,
            }),
            [&oldest, ..] => Some(Runtime {
                version: oldest,
                or_newer: true,
            }),
            [] => by_name.or(self.has_runtime_12.then_some(Runtime {
                version: CudaVersion::new(12, 0),
                or_newer: true,
            })),
        }
    }
}

/// `mov dword [reg], imm32`: C7, a ModRM byte, and the value.
const STORE: usize = 6;

/// The values of such instructions that could be a CUDA version, which is major * 1000 + minor * 10.
fn stored_versions(code: &[u8]) -> Vec<CudaVersion> {
    const BLOCK: usize = 64;
    let decode = |bytes: &[u8]| {
        let &[0xc7, 0..=3 | 6 | 7, low, high, 0, 0] = bytes else {
            return None;
        };
        let value = u32::from(u16::from_le_bytes([low, high]));
        CudaVersion::from_packed(value).filter(|version| {
            value % 10 == 0 && (9..20).contains(&version.major) && version.minor < 10
        })
    };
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
            found.extend(block.windows(STORE).filter_map(decode));
        }
        rest = &rest[BLOCK..];
    }
    found.extend(rest.windows(STORE).filter_map(decode));
    found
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
