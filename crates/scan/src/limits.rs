//! The bounds on what an image as a whole can make us read or keep. docs/security.md lists them for users.

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// One layer, unpacked.
pub(crate) const LAYER_BYTES: u64 = 512 * GIB;

/// A layer may unpack to this much, plus [`EXPANSION_RATIO`] times what has been read of it.
pub(crate) const FREE_EXPANSION: u64 = 2 * GIB;
pub(crate) const EXPANSION_RATIO: u64 = 200;

/// The archives of a layer may unpack to this much, plus [`ARCHIVE_RATIO`] times their size, up to [`ARCHIVE_BYTES`].
pub(crate) const FREE_ARCHIVE_BYTES: u64 = 256 * MIB;
pub(crate) const ARCHIVE_RATIO: u64 = 32;
pub(crate) const ARCHIVE_BYTES: u64 = 16 * GIB;

/// Archives within each other, as a JAR in a WAR in an EAR.
pub(crate) const ARCHIVE_DEPTH: usize = 3;

/// The weight of the libraries in one archive. Those of a bundle with torch have about 2 MiB.
pub(crate) const ARCHIVE_FACT_BYTES: usize = 8 << 20;

/// Files, links and directories in one layer.
pub(crate) const LAYER_ENTRIES: u64 = 3_000_000;

/// The weight of an image's facts, over all its layers. vLLM with all its dependencies has 41 MiB.
pub(crate) const FACT_BYTES: u64 = 96 * MIB;

/// The large buffers of two layers together. It holds the head and the tail of an ELF file with all that is made of
/// them, or the largest zstd window.
pub(crate) const BUFFER_BYTES: u64 = 112 * MIB;

/// Any layer may have a zstd window of this size. zstd's levels up to 19 ask for 8 MiB, and 20 for this.
pub(crate) const ORDINARY_WINDOW_BYTES: u64 = 32 * MIB;

/// What `zstd --long` and level 22 ask for, and the most that `zstd -d` takes unless it is told otherwise.
pub(crate) const WINDOW_BYTES: u64 = 128 * MIB;

/// A long name, the extended attributes, or the sparse map of one tar entry. Go has the same limit.
pub(crate) const TAR_HEADER_BYTES: u64 = MIB;

/// As in Linux. No program could open a longer path.
pub(crate) const PATH_BYTES: usize = 4096;

/// The start and the end of an ELF file, where its dynamic tables lie.
pub(crate) const ELF_HEAD_BYTES: u64 = 48 * MIB;
pub(crate) const ELF_TAIL_BYTES: u64 = 32 * MIB;

/// In one file. cuFFT has the most containers, some 24,000, and cuBLASLt the most sets: 42, with 142 entries in all.
pub(crate) const CONTAINERS: usize = 150_000;
pub(crate) const KERNEL_SETS: usize = 2048;
pub(crate) const KERNEL_SET_ENTRIES: usize = 16_384;

/// Distinct entries in one container.
pub(crate) const CONTAINER_ENTRIES: usize = 256;

/// The names of libraries, and the kinds of PTX, among one file's strings. Real files have up to a dozen.
pub(crate) const NAMES_IN_STRINGS: usize = 64;

/// The weight of what is kept of one list of files, or of the loader's cache. Real ones have well under 1 MiB.
pub(crate) const METADATA_FACT_BYTES: usize = 8 << 20;

/// A package's list of files, or the loader's cache.
pub(crate) const METADATA_BYTES: u64 = 32 * MIB;

/// A part of `ld.so.conf`.
pub(crate) const LOADER_TEXT_BYTES: u64 = 256 * KIB;

/// A script or a module. A longer one is listed, and not read.
pub(crate) const SOURCE_BYTES: u64 = MIB;

/// The part of [`FACT_BYTES`] that scripts, modules and programs may have. That is some 150,000 modules. An image
/// with more is still scanned, and its start is not followed.
pub(crate) const SOFTWARE_FACT_BYTES: u64 = 76 * MIB;

/// The files of lower layers that are looked at again because a layer writes through a link above them. Real layers
/// do so through a link or two.
pub(crate) const FILES_BEHIND_LINKS: u64 = 5_000_000;

/// The weight of an image's installed packages while its report is made. A thousand have about 3 MiB.
pub(crate) const PACKAGE_BYTES: usize = 32 << 20;

/// A whole report, as JSON and by weight. The largest real ones have 300 KiB and weigh under 2 MiB.
pub(crate) const REPORT_JSON_BYTES: usize = 8 << 20;
pub(crate) const REPORT_WEIGHT: usize = 48 << 20;

/// In one report.
pub(crate) const REPORT_BINARIES: usize = 10_000;
pub(crate) const REPORT_UNOPENED: usize = 100;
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

/// The paths of [`REPORT_PROGRAMS`] real programs have half of this.
pub(crate) const REPORT_PROGRAM_BYTES: usize = 2 << 20;

/// The names and values of [`REPORT_VARIABLES`]. Real images have a few KiB.
pub(crate) const REPORT_VARIABLE_BYTES: usize = 256 << 10;

pub(crate) const CONF_DIRS: usize = 256;
