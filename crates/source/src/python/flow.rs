//! Works out when a statement runs, from the blocks around it and from the calls of its function.

use super::{
    guards,
    tokens::{
        Token::{self, Mark, Name, Text},
        outside_brackets,
    },
};
use cudafit_facts::software::python::When;
use std::{collections::HashMap, mem};

/// An index into the scopes. The first is the module's top level, and the others are its own functions.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct ScopeId(usize);

/// When a statement runs, given that its scope does.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    scope: ScopeId,
    when: When,
}

impl Moment {
    const TOP: Self = Self {
        scope: ScopeId(0),
        when: When::Always,
    };

    fn at_most(self, when: When) -> Self {
        Self {
            when: self.when.min(when),
            ..self
        }
    }

    pub(super) fn is_sure(self) -> bool {
        self.when != When::Sometimes
    }

    pub(super) fn sometimes(self) -> Self {
        self.at_most(When::Sometimes)
    }
}

#[derive(Clone, Copy)]
struct Block {
    /// Of its header.
    indentation: usize,
    moment: Moment,
    is_handler: bool,
    /// It lies within a `with` statement or a decorated function whose guard is doubted, so its calls are not sure.
    is_guarded: bool,
    /// It never runs in a container.
    is_dead: bool,
    /// A `return` here leaves a method or an inner function, and not the scope.
    is_inner_function: bool,
}

#[derive(Default)]
struct Scope<'a> {
    calls: Vec<(&'a [u8], When)>,
    /// Whether it may have been left already.
    may_have_ended: bool,
}

pub(super) struct Flow<'a> {
    blocks: Vec<Block>,
    scopes: Vec<Scope<'a>>,
    functions: HashMap<&'a [u8], ScopeId>,
    /// An unknown context manager or decorator may be there to catch the error of an import, or to put it off.
    pub(super) doubts_guards: bool,
    /// Whether one stands above the next definition.
    has_unknown_decorator: bool,
}

impl Default for Flow<'_> {
    fn default() -> Self {
        Self {
            blocks: Vec::new(),
            scopes: vec![Scope::default()],
            functions: HashMap::new(),
            doubts_guards: false,
            has_unknown_decorator: false,
        }
    }
}

/// The header of a compound statement, if the line has one, and the statements after it.
pub(super) fn split_header<'t, 'a>(line: &'t [Token<'a>]) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    let is_compound = match line {
        [
            Name(
                b"if" | b"elif" | b"else" | b"for" | b"while" | b"try" | b"except" | b"finally"
                | b"with" | b"def" | b"class" | b"async",
            ),
            ..,
        ] => true,
        // These are keywords only there.
        [Name(b"match"), .., Mark(b':')] => true,
        [Name(b"case"), second, ..] => !matches!(second, Mark(b'=' | b'.' | b':')),
        _ => false,
    };
    if !is_compound {
        return (&[], line);
    }
    for (at, token) in outside_brackets(line) {
        if *token == Mark(b':') && line.get(at + 1) != Some(&Mark(b'=')) {
            return (&line[..at], &line[at + 1..]);
        }
    }
    (line, &[])
}

pub(super) fn is_definition(header: &[Token]) -> bool {
    matches!(header, [Name(b"def"), ..] | [_, Name(b"def"), ..])
}

impl<'a> Flow<'a> {
    pub(super) fn leave_blocks(&mut self, indentation: usize) {
        while self
            .blocks
            .pop_if(|block| block.indentation >= indentation)
            .is_some()
        {}
    }

    pub(super) fn enter_block(&mut self, indentation: usize, header: &[Token<'a>]) {
        let outer = self.moment();
        let is_decorated = mem::take(&mut self.has_unknown_decorator) && is_definition(header);
        let has_unknown_guard = is_decorated || has_unknown_manager(header);
        let mut block = Block {
            indentation,
            moment: outer.at_most(when_entered(header)),
            is_handler: self.is_in_handler() || header[0] == Name(b"except"),
            is_guarded: self.is_guarded() || (self.doubts_guards && has_unknown_guard),
            is_dead: self.is_dead() || is_never_entered(header),
            is_inner_function: self.blocks.last().is_some_and(|it| it.is_inner_function),
        };
        match header {
            [Name(b"def"), Name(name), ..] | [_, Name(b"def"), Name(name), ..]
                if self.blocks.is_empty() =>
            {
                block.moment = Moment {
                    scope: ScopeId(self.scopes.len()),
                    when: When::Always,
                };
                self.functions.insert(name, block.moment.scope);
                self.scopes.push(Scope::default());
            }
            _ => block.is_inner_function |= is_definition(header),
        }
        self.blocks.push(block);
    }

    pub(super) fn moment(&self) -> Moment {
        let moment = self.blocks.last().map_or(Moment::TOP, |block| block.moment);
        if self.scopes[moment.scope.0].may_have_ended {
            moment.sometimes()
        } else {
            moment
        }
    }

    /// For an import or a call at `moment`, whose error a doubted guard may catch.
    pub(super) fn under_guards(&self, moment: Moment) -> Moment {
        if self.is_guarded() {
            moment.sometimes()
        } else {
            moment
        }
    }

    /// That of a call among these tokens.
    pub(super) fn moment_within(&self, tokens: &[Token]) -> Moment {
        let moment = self.moment();
        let mut after_first = tokens.iter().skip(1);
        let is_conditional = moment.when == When::Sometimes
            || matches!(tokens, [Name(b"elif" | b"except" | b"lambda"), ..])
            || after_first
                .any(|it| matches!(it, Name(b"if" | b"and" | b"or" | b"for" | b"lambda")));
        if is_conditional {
            moment.sometimes()
        } else {
            moment
        }
    }

    pub(super) fn is_in_handler(&self) -> bool {
        self.blocks.last().is_some_and(|block| block.is_handler)
    }

    fn is_guarded(&self) -> bool {
        self.blocks.last().is_some_and(|block| block.is_guarded)
    }

    pub(super) fn is_dead(&self) -> bool {
        self.blocks.last().is_some_and(|block| block.is_dead)
    }

    pub(super) fn note_calls(&mut self, tokens: &[Token<'a>], moment: Moment) {
        if moment.when == When::Sometimes {
            return;
        }
        for (at, pair) in tokens.windows(2).enumerate() {
            if let [Name(name), Mark(b'(')] = *pair
                && (at == 0 || tokens[at - 1] != Mark(b'.'))
            {
                self.scopes[moment.scope.0].calls.push((name, moment.when));
            }
        }
    }

    pub(super) fn pass_statement(&mut self, statement: &[Token<'a>]) {
        let scope = self.moment().scope;
        let is_in_inner_function = self.blocks.last().is_some_and(|it| it.is_inner_function);
        let is_at_top = scope == Moment::TOP.scope && !is_in_inner_function;
        if let [Mark(b'@'), decorator @ ..] = statement {
            self.has_unknown_decorator |= !guards::is_plain_decorator(decorator);
        }
        if self.doubts_guards {
            for token in rebound_names(statement, is_at_top) {
                if let Name(name) = token {
                    self.functions.remove(name);
                }
            }
        }
        if !is_in_inner_function && may_end_well(statement) {
            self.scopes[scope.0].may_have_ended = true;
        }
    }

    pub(super) fn finish(self) -> Timetable {
        let mut whens = vec![When::Sometimes; self.scopes.len()];
        whens[0] = When::Always;
        let mut pending = vec![ScopeId(0)];
        while let Some(caller) = pending.pop() {
            for (name, when) in &self.scopes[caller.0].calls {
                let when = whens[caller.0].min(*when);
                if let Some(&callee) = self.functions.get(name)
                    && whens[callee.0] < when
                {
                    whens[callee.0] = when;
                    pending.push(callee);
                }
            }
        }
        Timetable(whens)
    }
}

/// When each scope runs.
pub(super) struct Timetable(Vec<When>);

impl Timetable {
    pub(super) fn when(&self, moment: Moment) -> When {
        self.0[moment.scope.0].min(moment.when)
    }
}

/// When the body of a compound statement runs, given that its header does. An error in it must not be caught.
fn when_entered(header: &[Token]) -> When {
    let is_main = |token: &Token| {
        matches!(
            token,
            Text {
                content: b"__main__",
                ..
            }
        )
    };
    match header {
        [Name(b"if"), Name(b"__name__"), Mark(b'='), Mark(b'='), main]
        | [Name(b"if"), main, Mark(b'='), Mark(b'='), Name(b"__name__")]
            if is_main(main) =>
        {
            When::AsMain
        }
        [Name(b"with"), items @ ..] if !guards::catch_errors(items) => When::Always,
        [Name(b"class" | b"finally"), ..] => When::Always,
        _ => When::Sometimes,
    }
}

/// After `main = retry(main)`, a call of that name is no longer one of the module's function.
fn rebound_names<'t, 'a>(statement: &'t [Token<'a>], is_at_top: bool) -> &'t [Token<'a>] {
    match statement {
        [Name(b"global"), names @ ..] => names,
        [name, Mark(b'='), called, Mark(b'('), ..] if name == called => &[],
        [_, Mark(b'='), ..] if is_at_top => &statement[..1],
        _ => &[],
    }
}

fn has_unknown_manager(header: &[Token]) -> bool {
    matches!(header, [Name(b"with"), items @ ..] if !guards::are_plain(items))
}

fn is_never_entered(header: &[Token]) -> bool {
    let [Name(b"if" | b"elif"), condition @ ..] = header else {
        return false;
    };
    match condition {
        [Name(b"TYPE_CHECKING" | b"False")] | [Name(_), Mark(b'.'), Name(b"TYPE_CHECKING")] => true,
        [
            Name(b"sys"),
            Mark(b'.'),
            Name(b"platform"),
            Mark(b'='),
            Mark(b'='),
            Text { content, .. },
        ] => *content != b"linux",
        _ => false,
    }
}

/// Whether a statement leaves its function or the program without an error.
fn may_end_well(statement: &[Token]) -> bool {
    let status = match statement {
        [Name(b"return" | b"yield"), ..] => return true,
        [Name(b"os"), Mark(b'.'), Name(name), ..] if name.starts_with(b"exec") => return true,
        [
            Name(b"sys" | b"os"),
            Mark(b'.'),
            Name(b"exit" | b"_exit"),
            rest @ ..,
        ]
        | [Name(b"raise"), Name(b"SystemExit"), rest @ ..]
        | [Name(b"exit" | b"quit"), rest @ ..] => rest,
        _ => return false,
    };
    let is_failure = matches!(
        status,
        [Mark(b'('), Text { .. }, ..] | [Mark(b'('), Name([b'1'..=b'9', ..]), Mark(b')')]
    );
    !is_failure
}
