//! The bounds on what an image as a whole can make us read or keep. docs/security.md lists them for users.

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// One layer, unpacked.
pub(crate) const LAYER_BYTES: u64 = 512 * GIB;

/// A layer may unpack to this much, plus [`EXPANSION_RATIO`] times what has been read of it.
pub(crate) const FREE_EXPANSION: u64 = 2 * GIB;
pub(crate) const EXPANSION_RATIO: u64 = 200;

/// Files, links and directories in one layer.
pub(crate) const LAYER_ENTRIES: u64 = 3_000_000;

/// Roughly the memory for one layer's facts, and for a whole image's.
pub(crate) const FACT_BYTES: u64 = 128 * MIB;

/// The long names and extended attributes of one tar entry.
pub(crate) const TAR_HEADER_BYTES: u64 = MIB;

/// As in Linux. No program could open a longer path.
pub(crate) const PATH_BYTES: usize = 4096;

/// The start and the end of an ELF file, where its dynamic tables lie.
pub(crate) const ELF_HEAD_BYTES: u64 = 48 * MIB;
pub(crate) const ELF_TAIL_BYTES: u64 = 32 * MIB;

/// In one file.
pub(crate) const CONTAINERS: usize = 1_000_000;
pub(crate) const KERNEL_SETS: usize = 2048;

/// Distinct entries in one container.
pub(crate) const CONTAINER_ENTRIES: usize = 256;

/// A package's list of files, or the loader's cache.
pub(crate) const METADATA_BYTES: u64 = 32 * MIB;

/// A part of `ld.so.conf`.
pub(crate) const LOADER_TEXT_BYTES: u64 = 256 * KIB;

/// A script or a module. A longer one is listed, and not read.
pub(crate) const SOURCE_BYTES: u64 = MIB;

/// Roughly the memory for the facts of scripts, modules and programs, in one layer and in a whole image. That is
/// some 200,000 modules. An image with more is still scanned, and its start is not followed.
pub(crate) const SOFTWARE_FACT_BYTES: u64 = 96 * MIB;

/// In one report.
pub(crate) const REPORT_BINARIES: usize = 10_000;
pub(crate) const REPORT_LINKS: usize = 20_000;
pub(crate) const REPORT_SCRIPTS: usize = 1_000;
pub(crate) const REPORT_PROGRAMS: usize = 12_000;
pub(crate) const REPORT_LINKS_TO_SCRIPTS: usize = 2_000;
pub(crate) const REPORT_VARIABLES: usize = 256;
/// Directories of Python libraries, venvs, and directories that `.pth` files add.
pub(crate) const REPORT_SITES: usize = 256;

/// The JSON of all scripts in a report, and that of all libraries. Both together compress to less than a stored
/// report holds.
pub(crate) const REPORT_SCRIPT_BYTES: usize = 768 << 10;
pub(crate) const REPORT_LIBRARY_BYTES: usize = 768 << 10;
pub(crate) const CONF_DIRS: usize = 256;
