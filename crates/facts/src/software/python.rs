//! What Python code imports and starts, and where installed libraries lie.

use super::UNKNOWN;
use crate::{ParseError, is_default, serde_as_text};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

/// One file of Python.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Module {
    /// Dotted names, in order. A relative one starts with dots, and the last part may be no module.
    #[serde(skip_serializing_if = "is_default")]
    pub imports: Vec<Use>,
    /// Of a package, the submodules that an import of [`EVERY_NAME`] from it imports. That name is among them if it
    /// computes the list.
    #[serde(skip_serializing_if = "is_default")]
    pub exports: Vec<Use>,
    /// Of a package, the names that it may bind to something other than its submodule of that name, which
    /// `from package import name` then takes. A report keeps those of submodules that it may leave unimported.
    #[serde(skip_serializing_if = "is_default")]
    pub bound_names: BTreeSet<String>,
    /// The file names of shared libraries in its strings. An installed library's exception handlers are left out.
    #[serde(skip_serializing_if = "is_default")]
    pub libraries: Vec<Use>,
    /// It opens a shared library whose name it computes.
    #[serde(skip_serializing_if = "is_default")]
    pub opens_unnamed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub path_edits: Vec<PathEdit>,
    /// The commands that it may start. The interpreter itself is named [`OWN_INTERPRETER`].
    #[serde(skip_serializing_if = "is_default")]
    pub commands: Vec<Vec<String>>,
    /// It empties `CUDA_VISIBLE_DEVICES`, and not only in a branch.
    #[serde(skip_serializing_if = "is_default")]
    pub hides_gpus: bool,
    /// It does so in a branch, as a default, or with one of several values.
    #[serde(skip_serializing_if = "is_default")]
    pub may_hide_gpus: bool,
    /// It names a place among installed libraries, and copies, moves or removes files.
    #[serde(skip_serializing_if = "is_default")]
    pub edits_libraries: bool,
    /// It loads code whose name it computes.
    #[serde(skip_serializing_if = "is_default")]
    pub is_dynamic: bool,
}

pub const OWN_INTERPRETER: &str = "sys.executable";

/// The last part of what `from a import *` imports.
pub const EVERY_NAME: &str = "*";

/// Whether it can be one part of a dotted name.
pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// When a statement runs. The weakest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    /// In a branch, a `try` block, or a function that may not be called.
    Sometimes,
    /// Whenever the module is the program.
    AsMain,
    Always,
}

/// A module or library that code loads. It is stored as its name, with `?` for sometimes and `!` for as the program.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Use {
    pub name: String,
    pub when: When,
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.when {
            When::Sometimes => "?",
            When::AsMain => "!",
            When::Always => "",
        };
        write!(f, "{}{mark}", self.name)
    }
}

impl FromStr for Use {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, when) = if let Some(name) = text.strip_suffix('?') {
            (name, When::Sometimes)
        } else if let Some(name) = text.strip_suffix('!') {
            (name, When::AsMain)
        } else {
            (text, When::Always)
        };
        let name = name.to_owned();
        Ok(Self { name, when })
    }
}

serde_as_text!(Use);

/// A directory that code adds to `sys.path`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PathEdit {
    First(String),
    Last(String),
    /// It comes last, and its `.pth` files are read, as with `site.addsitedir`.
    Site(String),
}

impl PathEdit {
    pub fn dir(&self) -> &str {
        let (Self::First(dir) | Self::Last(dir) | Self::Site(dir)) = self;
        dir
    }
}

/// A directory of installed libraries.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Site {
    /// By their top-level names.
    #[serde(skip_serializing_if = "is_default")]
    pub libraries: BTreeMap<String, Library>,
    /// What its `.pth` files add to `sys.path`, in order. An entry is unknown where code edits that at every start.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Vec<String>,
    /// Those of `paths` that are added as sites, so that their own `.pth` files are read.
    #[serde(skip_serializing_if = "is_default")]
    pub added_sites: BTreeSet<String>,
    /// The dotted names of editable installs, each with the path of its package, or of its module without `.py`. The
    /// path is unknown where the hook builds the package.
    #[serde(skip_serializing_if = "is_default")]
    pub editable: BTreeMap<String, String>,
    /// Those whose hook Python asks before it searches `sys.path`.
    #[serde(skip_serializing_if = "is_default")]
    pub editable_first: BTreeSet<String>,
}

/// An installed top-level package or module, with all its files taken together. It names others by their top level.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Library {
    /// What is imported whenever it is.
    #[serde(skip_serializing_if = "is_default")]
    pub imports: BTreeSet<String>,
    /// What else its package requires, or many of its modules always import.
    #[serde(skip_serializing_if = "is_default")]
    pub builds_on: BTreeSet<String>,
    /// What else any of its modules imports.
    #[serde(skip_serializing_if = "is_default")]
    pub may_import: BTreeSet<String>,
    /// For a library that leads to CUDA code, the submodules that always import it, by their names below the top.
    #[serde(skip_serializing_if = "is_default")]
    pub imported_by: BTreeMap<String, BTreeSet<String>>,
    /// The names of the report's files that are loaded whenever it is imported.
    #[serde(skip_serializing_if = "is_default")]
    pub loads: BTreeSet<String>,
    /// The stems of the report's libraries that its strings name, outside exception handlers.
    #[serde(skip_serializing_if = "is_default")]
    pub opens: BTreeSet<String>,
    /// The other such stems, which are named only by modules that are not always imported with it.
    #[serde(skip_serializing_if = "is_default")]
    pub may_open: BTreeSet<String>,
    /// What importing it may do to `sys.path`. An edit that writes out an absolute directory counts wherever in the
    /// library it stands. Any other has an unknown directory, and counts only in a module that is always imported.
    #[serde(skip_serializing_if = "is_default")]
    pub path_edits: BTreeSet<PathEdit>,
    /// The submodules whose import may put an unknown directory first, by their names below the top. It is empty if
    /// `path_edits` says that of the whole library.
    #[serde(skip_serializing_if = "is_default")]
    pub path_editors: BTreeSet<String>,
    /// It has no `__init__.py`, so it hides no other copy.
    #[serde(skip_serializing_if = "is_default")]
    pub is_namespace: bool,
    /// Some module loads code whose name it computes, or starts commands.
    #[serde(skip_serializing_if = "is_default")]
    pub is_dynamic: bool,
    /// One of its binaries holds the name of the driver's library.
    #[serde(skip_serializing_if = "is_default")]
    pub uses_driver: bool,
}

impl Library {
    /// What may be done to `sys.path` once this dotted name within it is imported.
    pub fn path_edits_with(&self, name: &str) -> Vec<PathEdit> {
        let mut edits = Vec::from_iter(self.path_edits.iter().cloned());
        if is_within_any(name, &self.path_editors) {
            edits.push(PathEdit::First(UNKNOWN.into()));
        }
        edits
    }
}

/// Whether a dotted name is, or lies within, one of these submodules of its top.
pub fn is_within_any(name: &str, submodules: &BTreeSet<String>) -> bool {
    let Some((_, below)) = name.split_once('.') else {
        return false;
    };
    let ends = below.match_indices('.').map(|(at, _)| at);
    let mut packages = ends.chain([below.len()]).map(|end| &below[..end]);
    packages.any(|package| submodules.contains(package))
}

/// What `pyvenv.cfg` says.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Venv {
    /// The `bin` directory of the Python that it was made from.
    pub home: String,
    #[serde(skip_serializing_if = "is_default")]
    pub sees_system: bool,
}
