//! Finds the names that a package binds by itself. `from package import name` imports no submodule for those.

use super::{
    encoding, flow,
    tokens::{
        Token::{self, Mark, Name},
        each_line,
    },
};
use std::collections::BTreeSet;

/// `source` is that of an `__init__.py`, and `package` the name of its directory. A submodule that it imports under its
/// own name is not among them.
pub fn bound_names(source: &[u8], package: &str) -> BTreeSet<String> {
    let text = encoding::decode(source);
    let mut reader = Reader {
        package: package.as_bytes(),
        definition: None,
        bound: BTreeSet::new(),
    };
    each_line(&text, |indentation, line| {
        reader.read_line(indentation, line)
    });
    let names = reader.bound.into_iter().map(String::from_utf8_lossy);
    names.map(String::from).collect()
}

struct Reader<'a> {
    package: &'a [u8],
    /// The indentation of the function or class that is being read, whose names are its own.
    definition: Option<usize>,
    bound: BTreeSet<&'a [u8]>,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, indentation: usize, tokens: &[Token<'a>]) {
        self.definition.take_if(|header| indentation <= *header);
        let (header, body) = flow::split_header(tokens);
        if self.definition.is_none()
            && let [Name(b"def" | b"class"), Name(name), ..] | [_, Name(b"def"), Name(name), ..] =
                header
        {
            self.bound.insert(name);
            self.definition = Some(indentation);
        }
        for statement in body.split(|token| *token == Mark(b';')) {
            match statement {
                [Name(b"global"), listed @ ..] => self.bound.extend(names_in(listed)),
                _ if self.definition.is_some() => {}
                [Name(b"import" | b"from"), ..] => self.read_import(statement),
                [Name(name), Mark(b':'), rest @ ..] if rest.contains(&Mark(b'=')) => {
                    self.bound.insert(name);
                }
                _ => self.bound.extend(names_in(targets_of(statement))),
            }
        }
    }

    fn read_import(&mut self, statement: &[Token<'a>]) {
        let Some(at) = statement.iter().position(|it| *it == Name(b"import")) else {
            return;
        };
        let is_from_package = match statement[..at] {
            [Name(b"from"), Mark(b'.')] => true,
            [Name(b"from"), .., Name(last)] => last == self.package,
            _ => false,
        };
        for item in statement[at + 1..].split(|token| *token == Mark(b',')) {
            let names: Vec<&[u8]> = names_in(item).collect();
            let (imported, bound) = match names[..] {
                [first, .., b"as", alias] => (first, alias),
                [first, ..] => (first, first),
                [] => continue,
            };
            if !is_from_package || imported != bound {
                self.bound.insert(bound);
            }
        }
    }
}

/// What stands before the last `=` in `a = b, c = value`. It is empty for any other statement.
fn targets_of<'t, 'a>(statement: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut end = 0;
    for (at, token) in statement.iter().enumerate() {
        match token {
            Mark(b'=') => end = at,
            Name(_) | Mark(b',' | b')') => {}
            Mark(b'(') if at == 0 => {}
            _ => break,
        }
    }
    &statement[..end]
}

fn names_in<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a [u8]> {
    tokens.iter().filter_map(|token| match token {
        Name(name) => Some(*name),
        _ => None,
    })
}
