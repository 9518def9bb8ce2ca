//! Visits every piece of text in a script, and says what the text is there for.

use cudafit_facts::{
    relevance::is_secret_name,
    software::{
        Body, Script, places,
        python::{Module, PathEdit},
        shell::{Block, Command, Input, Piece, Statement, Word, text_of},
    },
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// It stands in a program's place.
    Program,
    /// It defines a function.
    Function,
    /// It starts with the name of a variable.
    Name,
    /// A test or a `case` compares it.
    Compared,
    Argument,
    /// It may be a secret, or it is only printed.
    Private,
}

pub(crate) type Rewrite<'a> = dyn FnMut(&str, Use) -> String + 'a;

/// Their arguments are names.
const TAKES_NAMES: &[&str] = &[
    "declare", "export", "let", "local", "read", "readonly", "typeset", "unset",
];

pub(crate) fn rewrite(script: &mut Script, change: &mut Rewrite) {
    rewrite_argv(&mut script.interpreter, change);
    match &mut script.body {
        Body::Shell(block) => each_statement(block, &mut |it| rewrite_statement(it, change)),
        Body::Python(module) => rewrite_module(module, change),
        Body::Unread => {}
    }
}

pub(super) fn each_command(block: &mut Block, visit: &mut dyn FnMut(&mut Command)) {
    each_statement(block, &mut |statement| {
        if let Statement::Run(command) = statement {
            visit(command);
        }
    });
}

/// Also those within other statements, and within words.
fn each_statement(block: &mut [Statement], visit: &mut dyn FnMut(&mut Statement)) {
    for statement in block {
        visit(statement);
        for inner in blocks_in(statement) {
            each_statement(inner, visit);
        }
    }
}

fn blocks_in(statement: &mut Statement) -> Vec<&mut [Statement]> {
    let mut blocks: Vec<&mut [Statement]> = Vec::new();
    let mut words: Vec<&mut Word> = Vec::new();
    match statement {
        Statement::Run(command) => {
            words.extend(command.assignments.iter_mut().flat_map(|it| &mut it.values));
            words.extend(command.words.iter_mut().chain(&mut command.writes));
            if let Some(Input::File(word) | Input::Text(word)) = &mut command.input {
                words.push(word);
            }
        }
        Statement::Chain(links) => {
            for (_, link) in links {
                blocks.push(std::slice::from_mut(link));
            }
        }
        Statement::Pipeline(body)
        | Statement::Not(body)
        | Statement::Background(body)
        | Statement::Subshell(body)
        | Statement::Group(body)
        | Statement::Function { body, .. } => blocks.push(body),
        Statement::If(branches) => {
            for branch in branches {
                blocks.extend([&mut branch.condition[..], &mut branch.body]);
            }
        }
        Statement::While(branch) => blocks.extend([&mut branch.condition[..], &mut branch.body]),
        Statement::For {
            words: list, body, ..
        } => {
            words.extend(list);
            blocks.push(body);
        }
        Statement::Case { word, arms } => {
            words.push(word);
            for arm in arms {
                words.extend(&mut arm.patterns);
                blocks.push(&mut arm.body);
            }
        }
        Statement::Arithmetic => {}
    }
    while let Some(word) = words.pop() {
        for piece in word {
            match piece {
                Piece::Output { body, .. } => blocks.push(body),
                Piece::Variable(variable) => words.push(&mut variable.operand),
                Piece::Bare(_) | Piece::Quoted(_) => {}
            }
        }
    }
    blocks
}

fn rewrite_statement(statement: &mut Statement, change: &mut Rewrite) {
    match statement {
        Statement::Run(command) => rewrite_command(command, change),
        Statement::For {
            variable, words, ..
        } => {
            for word in words {
                rewrite_word(word, value_of(variable), change);
            }
        }
        Statement::Case { word, arms } => {
            let patterns = arms.iter_mut().flat_map(|arm| &mut arm.patterns);
            let purpose = compared_with(std::slice::from_ref(word));
            for word in patterns.chain([word]) {
                rewrite_word(word, purpose, change);
            }
        }
        Statement::Function { name, .. } => *name = change(name, Use::Function),
        _ => {}
    }
}

fn rewrite_command(command: &mut Command, change: &mut Rewrite) {
    for assignment in &mut command.assignments {
        for value in &mut assignment.values {
            if is_secret_name(&assignment.name) && value.len() > 1 {
                // What follows a `$` in a password only looks like a variable.
                value.retain(|piece| matches!(piece, Piece::Output { .. }));
                value.push(Piece::unknown());
            }
            rewrite_word(value, value_of(&assignment.name), change);
        }
    }
    let argv: Vec<String> = command.words.iter().map(text_of).collect();
    let is_test = matches!(argv.first().map(String::as_str), Some("[" | "[[" | "test"));
    let compared = compared_with(&command.words);
    for (at, word) in command.words.iter_mut().enumerate() {
        let purpose = if is_test && at > 0 {
            compared
        } else {
            use_in(&argv, at)
        };
        rewrite_word(word, purpose, change);
    }
    for file in &mut command.writes {
        rewrite_word(file, Use::Argument, change);
    }
    match &mut command.input {
        Some(Input::File(file)) => rewrite_word(file, Use::Argument, change),
        Some(Input::Text(text)) if argv.iter().any(|word| places::is_shell(word)) => {
            rewrite_word(text, Use::Argument, change);
        }
        Some(Input::Text(text)) => rewrite_word(text, Use::Private, change),
        None => {}
    }
    if let Some(module) = &mut command.python {
        rewrite_module(module, change);
    }
}

fn use_in(argv: &[String], at: usize) -> Use {
    let Some(previous) = at.checked_sub(1).map(|before| argv[before].as_str()) else {
        return Use::Program;
    };
    let is_prose = matches!(argv[0].as_str(), "echo" | "printf") && argv[at].contains(' ');
    let is_prompt = argv[0] == "read" && previous.starts_with('-') && previous.ends_with('p');
    if previous == "exec" {
        Use::Program
    } else if is_prose || is_prompt || announces_secret(previous) {
        Use::Private
    } else if TAKES_NAMES.contains(&argv[0].as_str()) || (argv[0] == "printf" && previous == "-v") {
        Use::Name
    } else {
        Use::Argument
    }
}

/// Whether the next word is the value of an option such as `--token`.
pub(super) fn announces_secret(word: &str) -> bool {
    word.starts_with('-') && !word.contains('=') && is_secret_name(word)
}

pub(crate) fn value_of(variable: &str) -> Use {
    if is_secret_name(variable) {
        Use::Private
    } else {
        Use::Argument
    }
}

fn compared_with(words: &[Word]) -> Use {
    let mut pieces = words.iter().flatten();
    if pieces.any(|piece| matches!(piece, Piece::Variable(it) if is_secret_name(&it.name))) {
        Use::Private
    } else {
        Use::Compared
    }
}

/// Whether the rest of its word belongs to a URL or to the value of something like `--token=`.
fn leads_into_secret(text: &str) -> bool {
    let last = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    last.contains("://")
        || last
            .split_once('=')
            .is_some_and(|(name, _)| is_secret_name(name))
}

fn rewrite_word(word: &mut Word, mut purpose: Use, change: &mut Rewrite) {
    for piece in word {
        match piece {
            Piece::Bare(text) | Piece::Quoted(text) => {
                let is_rest_private = leads_into_secret(text);
                *text = change(text, purpose);
                if is_rest_private {
                    purpose = Use::Private;
                }
            }
            Piece::Variable(variable) => {
                // That of `${name:?}` is an error message.
                let is_private = is_secret_name(&variable.name) || variable.operator.ends_with('?');
                let purpose = if is_private { Use::Private } else { purpose };
                rewrite_word(&mut variable.operand, purpose, change);
            }
            Piece::Output { .. } => {}
        }
    }
}

fn rewrite_module(module: &mut Module, change: &mut Rewrite) {
    for argv in &mut module.commands {
        rewrite_argv(argv, change);
    }
    for PathEdit::First(dir) | PathEdit::Last(dir) | PathEdit::Site(dir) in &mut module.path_edits {
        *dir = change(dir, Use::Argument);
    }
}

fn rewrite_argv(argv: &mut [String], change: &mut Rewrite) {
    let before = argv.to_vec();
    for (at, word) in argv.iter_mut().enumerate() {
        *word = change(word, use_in(&before, at));
    }
}
