//! Finds the strings that show what a file does with CUDA. One pass looks for them all.

use crate::{fatbin::LOOKAHEAD, limits, ptx};
use aho_corasick::{AhoCorasick, MatchKind};
use cudafit_facts::{CompilerCall, CudaVersion, Entry, libraries};
use std::{collections::BTreeSet, sync::LazyLock};

/// What comes before the version in the banner of a compiler, and in the cubins that it writes.
pub(crate) const COMPILER_BANNER: &str = "Cuda compilation tools, release ";

#[derive(Clone, Copy)]
enum Sign {
    Runtime,
    Runtime12,
    Compiler,
    Library,
    Ptx,
    Call(CompilerCall),
}

const SIGNS: &[(&str, Sign)] = &[
    // The name of an error, which every runtime can spell out.
    ("cudaErrorInsufficientDriver\0", Sign::Runtime),
    // Runtimes reach the driver through this from CUDA 12 on.
    ("cuGetProcAddress_v2\0", Sign::Runtime12),
    (COMPILER_BANNER, Sign::Compiler),
    ("libcu", Sign::Library),
    ("libnv", Sign::Library),
    (ptx::FIRST_DIRECTIVE, Sign::Ptx),
    ("nvrtcGetPTX\0", Sign::Call(CompilerCall::NvrtcForPtx)),
    ("nvrtcGetCUBIN\0", Sign::Call(CompilerCall::NvrtcForCubin)),
    ("nvvmCompileProgram\0", Sign::Call(CompilerCall::Nvvm)),
    ("nvJitLinkAddData", Sign::Call(CompilerCall::Assembler)),
    ("nvPTXCompilerCompile", Sign::Call(CompilerCall::Assembler)),
];

static SEARCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        // Only the leftmost kinds are searched with vector instructions.
        .match_kind(MatchKind::LeftmostFirst)
        .build(SIGNS.iter().map(|(text, _)| text))
        .expect("the patterns are few and short")
});

#[derive(Default)]
pub(super) struct Strings {
    pub(super) has_runtime: bool,
    pub(super) has_runtime_12: bool,
    pub(super) names_driver: bool,
    /// That of the first banner.
    pub(super) compiler: Option<CudaVersion>,
    /// The file names of CUDA libraries that end a string, unless that is a sentence.
    pub(super) libraries: BTreeSet<String>,
    pub(super) ptx: BTreeSet<Entry>,
    pub(super) compiler_calls: BTreeSet<CompilerCall>,
    /// The byte before those that come next.
    last_byte: u8,
}

impl Strings {
    /// Looks for those that start in the first `length` of `bytes`.
    pub(super) fn observe(&mut self, length: usize, bytes: &[u8]) {
        for found in SEARCHER.find_iter(bytes) {
            let at = found.start();
            if at >= length {
                break;
            }
            let before = bytes[..at].last().unwrap_or(&self.last_byte);
            let (_, sign) = SIGNS[found.pattern()];
            self.add(
                sign,
                &bytes[at..bytes.len().min(at + LOOKAHEAD)],
                *before == b' ',
            );
        }
        self.last_byte = *bytes[..length].last().unwrap_or(&self.last_byte);
    }

    fn add(&mut self, sign: Sign, text: &[u8], follows_space: bool) {
        match sign {
            Sign::Runtime => self.has_runtime = true,
            Sign::Runtime12 => self.has_runtime_12 = true,
            Sign::Compiler => self.compiler = self.compiler.or_else(|| banner_version(text)),
            Sign::Library => {
                self.names_driver |= text.starts_with(b"libcuda.so");
                if !follows_space && self.libraries.len() < limits::NAMES_IN_STRINGS {
                    self.libraries.extend(library_name(text));
                }
            }
            Sign::Ptx if self.ptx.len() < limits::NAMES_IN_STRINGS => {
                self.ptx.extend(ptx::among_strings(text));
            }
            Sign::Ptx => {}
            Sign::Call(call) => {
                self.compiler_calls.insert(call);
            }
        }
    }
}

/// From `Cuda compilation tools, release 12.4, V12.4.131`.
pub(crate) fn banner_version(banner: &[u8]) -> Option<CudaVersion> {
    let rest = banner.strip_prefix(COMPILER_BANNER.as_bytes())?;
    let version = &rest[..memchr::memchr(b',', rest)?];
    str::from_utf8(version).ok()?.parse().ok()
}

/// `libcublas.so.12` for itself, and `libnvrtc.so` for a name such as `libnvrtc.so.%d` that is completed at run time.
fn library_name(text: &[u8]) -> Option<String> {
    let string = str::from_utf8(&text[..memchr::memchr(0, text)?]).ok()?;
    let (name, version) = string.split_once(".so")?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !name.chars().all(is_plain) || !libraries::is_cuda(string) {
        return None;
    }
    if version.ends_with('.') || version.starts_with(".%") || version.starts_with(".{") {
        return Some(format!("{name}.so"));
    }
    let is_version = version.chars().all(|c| c.is_ascii_digit() || c == '.');
    is_version.then(|| string.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_named_by_the_end_of_a_string() {
        for (text, expected) in [
            ("libcublas.so.12\0", Some("libcublas.so.12")),
            ("libcudnn_ops.so\0", Some("libcudnn_ops.so")),
            ("libnvrtc.so.%d\0", Some("libnvrtc.so")),
            ("libnvrtc.so.\0", Some("libnvrtc.so")),
            ("libcublas.so.12 was not found\0", None),
            ("libcublas or libcudnn.so\0", None),
            ("libcurl.so.4\0", None),
            ("libcuda.so.1\0", None),
        ] {
            assert_eq!(library_name(text.as_bytes()).as_deref(), expected);
        }
    }
}
