//! Notices a module that may write over installed libraries.

use super::tokens::Token::{self, Mark, Name, Text};

/// A longer string is no path.
const MAX_PATH_BYTES: usize = 255;

/// A destination is usually worked out in another statement than the call, so the two are noted apart.
#[derive(Default)]
pub(super) struct LibraryEdits {
    replaces_files: bool,
    names_libraries: bool,
}

impl LibraryEdits {
    pub(super) fn read(&mut self, statement: &[Token]) {
        for at in 0..statement.len() {
            self.replaces_files |= replaces_files(&statement[at..]);
            self.names_libraries |= names_libraries(&statement[at..]);
        }
    }

    /// For a dotted name.
    pub(super) fn note_import(&mut self, name: &str) {
        let function = name.strip_prefix("shutil.");
        self.replaces_files |= function.is_some_and(|it| is_shutil_writer(it.as_bytes()));
    }

    pub(super) fn are_possible(&self) -> bool {
        self.replaces_files && self.names_libraries
    }
}

/// Whether the tokens start with a call that copies, moves or removes files.
fn replaces_files(tokens: &[Token]) -> bool {
    match tokens {
        [Name(b"shutil"), Mark(b'.'), Name(function), ..] => is_shutil_writer(function),
        [Name(b"os"), Mark(b'.'), Name(function), ..] => {
            matches!(*function, b"remove" | b"rename" | b"replace" | b"symlink")
        }
        [Mark(b'.'), Name(method), Mark(b'('), ..] => {
            matches!(*method, b"extractall" | b"symlink_to" | b"unlink")
        }
        _ => false,
    }
}

fn is_shutil_writer(function: &[u8]) -> bool {
    matches!(
        function,
        b"copy" | b"copy2" | b"copyfile" | b"copytree" | b"move" | b"rmtree" | b"unpack_archive"
    )
}

/// Whether the tokens start with something that gives a place among installed libraries.
fn names_libraries(tokens: &[Token]) -> bool {
    match tokens {
        [Text { content, .. }, ..] if content.len() <= MAX_PATH_BYTES => {
            content.split(|byte| *byte == b'/').any(is_site_name)
        }
        [
            Name(b"getsitepackages" | b"getusersitepackages" | b"get_python_lib" | b"USER_SITE"),
            ..,
        ]
        | [Mark(b'.'), Name(b"__file__" | b"__path__"), ..] => true,
        _ => false,
    }
}

/// `purelib` and `platlib` are sysconfig's names for such a directory.
fn is_site_name(name: &[u8]) -> bool {
    matches!(
        name,
        b"site-packages" | b"dist-packages" | b"purelib" | b"platlib"
    )
}
