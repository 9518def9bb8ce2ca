//! Reads what a file of Python imports and starts.
//!
//! An image holds hundreds of megabytes of it, so this looks at tokens and indentation and builds no syntax tree.

mod bindings;
mod calls;
mod edits;
mod encoding;
mod exports;
mod flow;
mod guards;
mod hiding;
mod hooks;
mod imports;
#[cfg(test)]
mod tests;
mod tokens;

pub use bindings::bound_names;
pub use exports::exports;
pub use hooks::{ImportHook, import_hook};

use cudafit_facts::software::{
    UNKNOWN,
    python::{Module, PathEdit, Use, When},
};
use edits::LibraryEdits;
use flow::{Flow, Moment};
use hiding::Hiding;
use std::collections::HashSet;
use tokens::{Token, each_line};

/// Of each kind, in one file. With more it counts as dynamic.
const MAX_USES: usize = 4096;
const MAX_COMMANDS: usize = 32;
const MAX_PATH_EDITS: usize = 32;

/// Imports with their repeats. Each name after `from` is a copy of what precedes it, so they can outgrow the file.
const MAX_IMPORTS_NOTED: usize = 4 * MAX_USES;

#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    Application,
    Library,
}

pub fn parse(source: &[u8]) -> Module {
    read(source, Origin::Application)
}

/// A library is trusted to leave the GPUs and the others' files alone, so no time is spent in looking for that. Its
/// imports under an unknown guard stay sure, since they may preload the right copy of a shared library.
pub fn parse_installed(source: &[u8]) -> Module {
    read(source, Origin::Library)
}

fn read(source: &[u8], origin: Origin) -> Module {
    let text = encoding::decode(source);
    let mut reader = Reader {
        origin,
        ..Reader::default()
    };
    if origin == Origin::Application {
        reader.library_edits = Some(LibraryEdits::default());
        reader.flow.doubts_guards = true;
    }
    each_line(&text, |indentation, line| {
        reader.read_line(indentation, line)
    });
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    origin: Origin,
    flow: Flow<'a>,
    imports: Vec<(String, Moment)>,
    libraries: Vec<(String, Moment)>,
    library_edits: Option<LibraryEdits>,
    /// With all but its imports and libraries.
    module: Module,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, indentation: usize, tokens: &[Token<'a>]) {
        self.flow.leave_blocks(indentation);
        let (header, body) = flow::split_header(tokens);
        match header {
            [] => {}
            // One manager may catch the error of the next.
            [Token::Name(b"with"), items @ ..]
                if self.origin == Origin::Application && items.contains(&Token::Mark(b',')) =>
            {
                self.flow.enter_block(indentation, header);
                self.read_expressions(header);
            }
            _ if flow::is_definition(header) => self.flow.enter_block(indentation, header),
            _ => {
                self.read_expressions(header);
                self.flow.enter_block(indentation, header);
            }
        }
        if self.flow.is_dead() {
            return;
        }
        for statement in body.split(|token| *token == Token::Mark(b';')) {
            match statement {
                [Token::Name(b"import" | b"from"), ..] => {
                    let moment = self.flow.under_guards(self.flow.moment());
                    for name in imports::names(statement) {
                        if let Some(edits) = &mut self.library_edits {
                            edits.note_import(&name);
                        }
                        if self.imports.len() < MAX_IMPORTS_NOTED {
                            self.imports.push((name, moment));
                        } else {
                            self.module.is_dynamic = true;
                        }
                    }
                }
                _ => self.read_expressions(statement),
            }
            self.flow.pass_statement(statement);
        }
    }

    fn read_expressions(&mut self, tokens: &[Token<'a>]) {
        let moment = self.flow.moment_within(tokens);
        let catchable = self.flow.under_guards(moment);
        // A library's handler holds a fallback, which does not come ahead of the loader's own search.
        let is_fallback = self.origin == Origin::Library && self.flow.is_in_handler();
        for found in calls::find(tokens) {
            match found {
                calls::Found::Import(name) => self.imports.push((name, catchable)),
                calls::Found::Opened(_) | calls::Found::Named(_) if is_fallback => {}
                calls::Found::Opened(name) => self.libraries.push((name, catchable)),
                calls::Found::OpenedUnnamed => {
                    self.module.opens_unnamed = true;
                    self.module.is_dynamic = true;
                }
                calls::Found::Named(name) => self.libraries.push((name, moment.sometimes())),
                calls::Found::PathEdit(edit) => self.module.path_edits.push(edit),
                calls::Found::Command(argv) => self.module.commands.push(argv),
                calls::Found::Dynamic => self.module.is_dynamic = true,
            }
        }
        if let Some(edits) = &mut self.library_edits {
            edits.read(tokens);
        }
        if self.origin == Origin::Application {
            match hiding::find(tokens) {
                Some(Hiding::Surely) if moment.is_sure() => self.module.hides_gpus = true,
                Some(_) => self.module.may_hide_gpus = true,
                None => {}
            }
        }
        self.flow.note_calls(tokens, catchable);
    }

    fn finish(self) -> Module {
        let timetable = self.flow.finish();
        let uses = [self.imports, self.libraries].map(|found| {
            let timed = found.into_iter().map(|(name, moment)| Use {
                name,
                when: timetable.when(moment),
            });
            without_repeats(timed.collect())
        });
        let [imports, libraries] = uses;
        let mut module = Module {
            imports,
            libraries,
            edits_libraries: self.library_edits.is_some_and(|it| it.are_possible()),
            ..self.module
        };
        module.commands.dedup();
        // As after `from subprocess import run as shell`.
        let mut names = module.imports.iter().map(|it| it.name.as_str());
        if module.commands.is_empty() && names.any(calls::starts_commands) {
            module.commands.push(vec![UNKNOWN.into()]);
        }
        // After `from sys import path`, its edits cannot be told from those of any other list.
        if module.imports.iter().any(|it| it.name == "sys.path") {
            module.path_edits.push(PathEdit::First(UNKNOWN.into()));
        }
        module.is_dynamic |= module.imports.len().max(module.libraries.len()) > MAX_USES
            || module.commands.len() > MAX_COMMANDS
            || module.path_edits.len() > MAX_PATH_EDITS;
        module.imports.truncate(MAX_USES);
        module.libraries.truncate(MAX_USES);
        module.commands.truncate(MAX_COMMANDS);
        module.path_edits.truncate(MAX_PATH_EDITS);
        module
    }
}

/// Of the uses of one name it keeps the first of the surest.
pub fn without_repeats(uses: Vec<Use>) -> Vec<Use> {
    let mut order: Vec<usize> = (0..uses.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse::<When>(uses[at].when));
    let mut seen = HashSet::new();
    order.retain(|&at| seen.insert(uses[at].name.as_str()));
    order.sort_unstable();
    order.into_iter().map(|at| uses[at].clone()).collect()
}
