//! What an image can start: its programs, its scripts and its Python environments.

pub mod places;
pub mod python;
pub mod shell;

use crate::is_default;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Stands for any text: what is computed at run time, and what a report does not keep.
pub const UNKNOWN: char = '\u{fffd}';

pub fn is_known(text: &str) -> bool {
    !text.contains(UNKNOWN)
}

/// The facts by which a container's start is followed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Software {
    /// The names of the programs in each directory, without those among `scripts`. In a `bin` or `sbin` directory
    /// every file counts.
    #[serde(skip_serializing_if = "is_default")]
    pub programs: BTreeMap<String, BTreeSet<String>>,
    /// The programs that hold the name of the driver's library, as one does that opens it.
    #[serde(skip_serializing_if = "is_default")]
    pub driver_users: BTreeSet<String>,
    /// Shell scripts, and Python files that belong to no installed library.
    #[serde(skip_serializing_if = "is_default")]
    pub scripts: BTreeMap<String, Script>,
    /// The directories below which there was more than a report keeps. The root is `/`.
    #[serde(skip_serializing_if = "is_default")]
    pub cut_short: BTreeSet<String>,
    /// The directories that hold installed Python libraries.
    #[serde(skip_serializing_if = "is_default")]
    pub sites: BTreeMap<String, python::Site>,
    /// By the directory that holds `pyvenv.cfg`.
    #[serde(skip_serializing_if = "is_default")]
    pub venvs: BTreeMap<String, python::Venv>,
    /// The image's variables besides those of its configuration, with words left out as in scripts.
    #[serde(skip_serializing_if = "is_default")]
    pub variables: BTreeMap<String, String>,
    /// The image sets more of them than a report keeps.
    #[serde(skip_serializing_if = "is_default")]
    pub has_more_variables: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub users: Vec<User>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Script {
    /// The words of its `#!` line.
    #[serde(skip_serializing_if = "is_default")]
    pub interpreter: Vec<String>,
    pub body: Body,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Body {
    Shell(shell::Block),
    Python(Box<python::Module>),
    /// It is too long, compiled, malformed or in another language.
    #[default]
    Unread,
}

/// A line of `/etc/passwd`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub id: u32,
    pub home: String,
}
