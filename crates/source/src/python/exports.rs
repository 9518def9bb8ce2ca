//! Reads a package's `__all__`, which lists the submodules that `from package import *` imports.

use super::{
    MAX_USES, calls, encoding, flow,
    tokens::{
        Token::{self, Mark, Name, Text},
        each_line,
    },
    without_repeats,
};
use cudafit_facts::software::python::{EVERY_NAME, Use, When, is_identifier};
use memchr::memmem;
use std::collections::HashSet;

const LIST: &[u8] = b"__all__";

/// With these a module can bind a name that it never spells out.
const BINDERS: [&[u8]; 6] = [
    b"__getattr__",
    b"exec",
    b"globals",
    b"locals",
    b"setattr",
    b"vars",
];

/// `source` is that of an `__init__.py`.
pub fn exports(source: &[u8]) -> Vec<Use> {
    if memmem::find(source, LIST).is_none() {
        return Vec::new();
    }
    let text = encoding::decode(source);
    let mut reader = Reader::default();
    each_line(&text, |indentation, line| {
        reader.read_line(indentation, line)
    });
    reader.finish()
}

#[derive(Default)]
struct Reader<'a> {
    listed: Vec<Use>,
    /// How many of those may have left the list again.
    replaced: usize,
    is_computed: bool,
    may_bind_any_name: bool,
    /// Every name in the module's code.
    mentioned: HashSet<&'a [u8]>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, indentation: usize, tokens: &[Token<'a>]) {
        for token in tokens {
            if let Name(name) = token {
                self.mentioned.insert(name);
            }
        }
        self.may_bind_any_name |= tokens.windows(3).any(names_loaded_modules);
        let (header, body) = flow::split_header(tokens);
        let when = if indentation == 0 && header.is_empty() {
            When::Always
        } else {
            When::Sometimes
        };
        for statement in body.split(|token| *token == Mark(b';')) {
            match statement {
                [Name(LIST), change @ ..] | [Name(b"del"), Name(LIST), change @ ..] => {
                    self.read_change(change, when);
                }
                [.., Name(b"import"), Mark(b'*')] => self.may_bind_any_name = true,
                _ => {}
            }
        }
    }

    fn read_change(&mut self, change: &[Token], when: When) {
        match change {
            [Mark(b'+'), Mark(b'='), added @ ..]
            | [Mark(b'.'), Name(b"append" | b"extend"), added @ ..] => self.add(added, when),
            [Mark(b'.'), Name(b"sort"), ..] => {}
            _ => {
                self.replaced = self.listed.len();
                if let Some(at) = change.iter().position(|token| *token == Mark(b'=')) {
                    self.add(&change[at + 1..], when);
                }
            }
        }
    }

    fn add(&mut self, expression: &[Token], when: When) {
        if !expression.iter().all(is_part_of_a_plain_list) {
            self.is_computed = true;
            return;
        }
        for name in expression.iter().filter_map(calls::string) {
            if is_identifier(&name) {
                self.listed.push(Use { name, when });
            }
        }
    }

    fn finish(mut self) -> Vec<Use> {
        let may_bind_any =
            self.may_bind_any_name || BINDERS.iter().any(|it| self.mentioned.contains(it));
        for (at, export) in self.listed.iter_mut().enumerate() {
            // Python imports nothing for a name that the package has bound by itself.
            let may_be_bound = may_bind_any || self.mentioned.contains(export.name.as_bytes());
            if at < self.replaced || may_be_bound {
                export.when = When::Sometimes;
            }
        }
        if self.is_computed || self.listed.len() > MAX_USES {
            self.listed.truncate(MAX_USES);
            self.listed.push(Use {
                name: EVERY_NAME.to_owned(),
                when: When::Sometimes,
            });
        }
        without_repeats(self.listed)
    }
}

/// A lazy package puts another object in its own place there. `sys` may go by another name.
fn names_loaded_modules(tokens: &[Token]) -> bool {
    matches!(
        tokens,
        [Name(b"sys" | b"_sys"), Mark(b'.'), Name(b"modules")] | [Name(b"modules"), Mark(b'['), _]
    )
}

fn is_part_of_a_plain_list(token: &Token) -> bool {
    match token {
        Text { is_formatted, .. } => !is_formatted,
        Mark(mark) => b"[](),+".contains(mark),
        Name(_) => false,
    }
}
