//! Reads the import hook that a build backend writes for an editable install.
//!
//! Each backend has code of its own, but all write the names and places out as strings:
//!
//! | Backend | What it writes |
//! |---|---|
//! | setuptools | `MAPPING = {'a': '/src/a'}` |
//! | Hatch and PDM, through `editables` | `F.map_module('a', '/src/a/__init__.py')` |
//! | scikit-build-core | `install({'a': '/src/a/__init__.py', 'a.b': '/src/a/b.py'}, ...)` |
//! | meson-python, which builds at each import | `MesonpyMetaFinder('a', {'a'}, '/src/build', ...)` |

use super::{
    calls, encoding,
    tokens::{
        Token::{self, Mark, Name, Text},
        each_line,
    },
};
use cudafit_facts::{
    path,
    software::{UNKNOWN, python::is_identifier},
};
use std::collections::BTreeMap;

#[derive(Debug, Default, PartialEq)]
pub struct ImportHook {
    /// By its dotted name, the path of each package, or that of a module without `.py`.
    pub modules: BTreeMap<String, String>,
    /// Whether Python asks it before it searches `sys.path`.
    pub comes_first: bool,
}

pub fn import_hook(source: &[u8]) -> ImportHook {
    let text = encoding::decode(source);
    let mut hook = ImportHook::default();
    each_line(&text, |_, line| hook.read_line(line));
    hook
}

impl ImportHook {
    fn read_line(&mut self, tokens: &[Token]) {
        for (at, three) in tokens.windows(3).enumerate() {
            match three {
                [Name(b"meta_path"), Mark(b'.'), Name(b"insert")] => self.comes_first = true,
                [name @ Text { .. }, Mark(b':' | b','), file] => {
                    if let Some(file) = absolute_path(file) {
                        self.add(name, without_ending(&file));
                    }
                }
                [Mark(b'}'), Mark(b','), dir] if absolute_path(dir).is_some() => {
                    for name in set_ending(&tokens[..at]) {
                        self.add(name, &UNKNOWN.to_string());
                    }
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, name: &Token, place: &str) {
        if let Some(name) = calls::string(name)
            && name.split('.').all(is_identifier)
        {
            self.modules.insert(name, place.to_owned());
        }
    }
}

fn absolute_path(token: &Token) -> Option<String> {
    calls::string(token).filter(|text| text.starts_with('/'))
}

fn without_ending(file: &str) -> &str {
    if path::name(file).starts_with("__init__.") {
        return path::parent(file);
    }
    file.strip_suffix(".py").unwrap_or(file)
}

/// What follows the opening brace, if the tokens end within a set of strings.
fn set_ending<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut others = tokens.iter();
    match others.rposition(|token| !matches!(token, Text { .. } | Mark(b','))) {
        Some(at) if tokens[at] == Mark(b'{') => &tokens[at + 1..],
        _ => &[],
    }
}
