//! Reads the files that decide what a start runs: scripts, Python modules and Python's own settings.

mod environment;
mod library;
mod own;
pub(crate) mod seal;
pub(crate) mod texts;

pub(crate) use environment::Setting;
pub(crate) use library::LibraryModule;
pub(crate) use own::ScriptFacts;

use crate::{file::FileFacts, limits, window::Window};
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
    let bytes = if window.size <= limits::SOURCE_BYTES {
        Some(window.read_all()?)
    } else {
        None
    };
    Ok(match kind {
        Kind::Setting(parse) => FileFacts::Setting(parse(&bytes.unwrap_or_default())),
        Kind::LibraryModule => {
            let is_unread = bytes.is_none();
            let source = bytes.unwrap_or_default();
            let mut module = python::parse_installed(&source);
            if is_package(file) {
                module.exports = python::exports(&source);
            }
            module.is_dynamic |= is_unread;
            FileFacts::LibraryModule(LibraryModule::of(&module, file))
        }
        Kind::Script(language) => FileFacts::Script(Box::new(ScriptFacts::read(
            file,
            language,
            bytes.as_deref(),
        ))),
    })
}

pub(crate) fn is_package(file: &str) -> bool {
    path::name(file) == "__init__.py"
}
