//! Reads the files that decide what a start runs: scripts, Python modules and Python's own settings.

mod environment;
mod library;
mod own;
pub(crate) mod seal;
pub(crate) mod texts;

pub(crate) use environment::Setting;
pub(crate) use library::LibraryModule;
pub(crate) use own::ScriptFacts;

use crate::{file::FileFacts, limits, return_free_memory, window::Window};
use cudafit_facts::{path, relevance, software::places};
use cudafit_source::python;
use own::Language;
use std::io;

/// How a file is to be read.
pub(crate) enum Kind {
    Setting(environment::Parser),
    LibraryModule,
    Script(Language),
}

impl Kind {
    /// Whether parsing a file of this size may leave over 8 MiB of freed memory behind. A real image has some hundreds.
    fn is_costly(&self, size: u64) -> bool {
        const COSTLY_SHELL_BYTES: u64 = 1 << 10;
        const COSTLY_BYTES: u64 = 192 << 10;
        match self {
            Self::Script(Language::Shell) => size > COSTLY_SHELL_BYTES,
            _ => size > COSTLY_BYTES,
        }
    }

    /// The most that a file of this size takes while it is parsed.
    fn needed_bytes(&self, size: u64, room: u64) -> u64 {
        /// What is nothing but one-letter names takes this many times its size.
        const PER_BYTE: u64 = 48;
        /// Even a short script can take much of this.
        const SHELL_BYTES: u64 = 32 << 20;
        match self {
            // A start script is too important to leave unread for want of room.
            Self::Script(Language::Shell) => SHELL_BYTES.min(room),
            _ => size * PER_BYTE,
        }
    }
}

/// `start` holds the file's first line.
pub(crate) fn kind_of(file: &str, size: u64, start: &[u8]) -> Option<Kind> {
    if let Some(parser) = environment::parser_for(file) {
        return Some(Kind::Setting(parser));
    }
    // An installer may have made the real file a hard link to the one in its cache.
    if file.ends_with(".py")
        && (path::site_packages(file).is_some() || relevance::is_in_cache(file))
    {
        let is_test = file.contains("/tests/") && !is_package(file);
        return (!is_test).then_some(Kind::LibraryModule);
    }
    if !places::may_hold_own_scripts(file) {
        return None;
    }
    Language::of(file, size, start).map(Kind::Script)
}

pub(crate) fn read(kind: Kind, file: &str, window: &mut Window) -> io::Result<FileFacts> {
    let is_costly = kind.is_costly(window.size);
    let mut bytes = None;
    if window.size <= limits::SOURCE_BYTES {
        bytes = window.read_all(kind.needed_bytes(window.size, window.room()))?;
    }
    let facts = parse(kind, file, bytes);
    if is_costly {
        return_free_memory();
    }
    Ok(facts)
}

/// `bytes` is `None` if the file is too long to read.
pub(crate) fn parse(kind: Kind, file: &str, bytes: Option<&[u8]>) -> FileFacts {
    match kind {
        Kind::Setting(parse) => FileFacts::Setting(parse(bytes.unwrap_or_default())),
        Kind::LibraryModule => {
            let is_unread = bytes.is_none();
            let source = bytes.unwrap_or_default();
            let mut module = python::parse_installed(source);
            if is_package(file) {
                module.exports = python::exports(source);
            }
            module.is_dynamic |= is_unread;
            FileFacts::LibraryModule(LibraryModule::of(&module, file))
        }
        Kind::Script(language) => {
            FileFacts::Script(Box::new(ScriptFacts::read(file, language, bytes)))
        }
    }
}

pub(crate) fn is_package(file: &str) -> bool {
    path::name(file) == "__init__.py"
}
