//! Finds the expressions that load code or start it, other than by an `import` statement.

use super::tokens::{
    Token::{self, Mark, Name, Text},
    first_item,
};
use cudafit_facts::{
    path,
    software::{
        UNKNOWN,
        python::{OWN_INTERPRETER, PathEdit},
    },
};

/// A longer string is data, and no name or command.
const MAX_STRING_BYTES: usize = 4096;
const MAX_ARGUMENTS: usize = 64;

/// Calls within calls are looked at this many times in one statement.
const MAX_FOUND: usize = 32;

/// What `onnxruntime.preload_dlls` opens in NVIDIA's wheels.
const PRELOADED: [&str; 7] = [
    "cublas", "cublasLt", "cudart", "cudnn", "cufft", "curand", "nvrtc",
];

pub(super) enum Found {
    Import(String),
    /// A shared library that the statement opens.
    Opened(String),
    /// It opens one whose name it computes.
    OpenedUnnamed,
    /// One that it only names.
    Named(String),
    PathEdit(PathEdit),
    Command(Vec<String>),
    Dynamic,
}

pub(super) fn find(tokens: &[Token]) -> Vec<Found> {
    let mut found = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if found.len() >= MAX_FOUND {
            found.push(Found::Dynamic);
            break;
        }
        match (token, &tokens[at + 1..]) {
            (Text { content, .. }, _) => found.extend(within_string(token, content)),
            (Name(b"sys" | b"_sys"), [Mark(b'.'), Name(b"path"), rest @ ..]) => {
                found.extend(path_edit(rest, at == 0).map(Found::PathEdit));
            }
            (Name(b"preload_dlls"), [Mark(b'('), ..]) => {
                found.extend(PRELOADED.map(|stem| Found::Named(format!("lib{stem}.so"))));
            }
            (Name(function), [Mark(b'('), rest @ ..]) => {
                found.extend(call(owner(&tokens[..at]), function, rest));
            }
            _ => {}
        }
    }
    found
}

fn within_string(token: &Token, content: &[u8]) -> Option<Found> {
    // virtualenv's way to switch to another environment.
    if content.ends_with(b"activate_this.py") {
        return Some(Found::PathEdit(PathEdit::First(UNKNOWN.into())));
    }
    library_name(token).map(Found::Named)
}

/// What stands before the dot in `subprocess.run`. It is empty for a plain function.
fn owner<'a>(before: &[Token<'a>]) -> &'a [u8] {
    match before {
        [.., Name(owner), Mark(b'.')] => owner,
        [.., Mark(b'.')] => b".",
        _ => b"",
    }
}

/// `rest` starts with the first argument.
fn call(owner: &[u8], function: &[u8], rest: &[Token]) -> Option<Found> {
    match (owner, function) {
        (_, b"import_module" | b"__import__") => Some(import_of(&value(argument(rest, 0)))),
        (_, b"CDLL" | b"PyDLL" | b"LoadLibrary" | b"load_library") => {
            let name = argument(rest, 0).iter().find_map(library_name);
            Some(name.map_or(Found::OpenedUnnamed, Found::Opened))
        }
        (b"", b"exec")
        | (_, b"run_path" | b"run_module" | b"spec_from_file_location" | b"SourceFileLoader")
        | (_, b"entry_points" | b"load_entry_point" | b"import_string" | b"instantiate")
        | (b"pydoc", b"locate")
        | (b"pkgutil", b"resolve_name") => Some(Found::Dynamic),
        (b"uvicorn", b"run" | b"Config") => {
            let application = value(argument(rest, 0));
            let (module, _) = application.split_once(':')?;
            Some(import_of(module))
        }
        (_, b"addsitedir") => Some(Found::PathEdit(PathEdit::Site(value(argument(rest, 0))))),
        (b"subprocess" | b"sp", b"run" | b"call" | b"getoutput" | b"getstatusoutput")
        | (_, b"Popen" | b"check_call" | b"check_output" | b"create_subprocess_shell")
        | (b"os" | b"", b"system" | b"popen") => Some(Found::Command(command(argument(rest, 0)))),
        (b"pip" | b"_internal", b"main") | (b"", b"pip_main" | b"pipmain") => {
            let arguments = command(argument(rest, 0));
            Some(Found::Command([vec!["pip".to_owned()], arguments].concat()))
        }
        (b"os" | b"", b"execv" | b"execve" | b"execvp" | b"execvpe") => {
            Some(Found::Command(command(argument(rest, 1))))
        }
        (b"os", b"execl" | b"execlp") | (_, b"create_subprocess_exec") => {
            Some(Found::Command(vec![UNKNOWN.into()]))
        }
        // They may have been imported from `subprocess`.
        (b"", b"run" | b"call") if matches!(rest, [Mark(b'['), Text { .. } | Name(b"sys"), ..]) => {
            Some(Found::Command(command(argument(rest, 0))))
        }
        _ => None,
    }
}

/// For a dotted name that is imported.
pub(super) fn starts_commands(name: &str) -> bool {
    let function = name.strip_prefix("subprocess.");
    matches!(
        function,
        Some("run" | "call" | "check_call" | "check_output" | "Popen")
    )
}

fn import_of(name: &str) -> Found {
    let is_name = name
        .chars()
        .all(|c| c.is_alphanumeric() || "._".contains(c));
    if is_name && !name.is_empty() {
        Found::Import(name.to_owned())
    } else {
        Found::Dynamic
    }
}

/// `rest` follows `sys.path`.
fn path_edit(rest: &[Token], starts_statement: bool) -> Option<PathEdit> {
    match rest {
        [Mark(b'.'), Name(b"insert"), Mark(b'('), rest @ ..] => {
            Some(PathEdit::First(value(argument(rest, 1))))
        }
        [Mark(b'.'), Name(b"append"), Mark(b'('), rest @ ..] => {
            Some(PathEdit::Last(value(argument(rest, 0))))
        }
        [Mark(b'.'), Name(b"extend" | b"remove" | b"pop"), ..] => {
            Some(PathEdit::First(UNKNOWN.into()))
        }
        _ if starts_statement && rest.contains(&Mark(b'=')) => {
            Some(PathEdit::First(UNKNOWN.into()))
        }
        _ => None,
    }
}

/// One of the items that `tokens` lists before its bracket closes. It is empty if there are fewer.
fn argument<'t, 'a>(tokens: &'t [Token<'a>], wanted: usize) -> &'t [Token<'a>] {
    items(tokens).get(wanted).copied().unwrap_or_default()
}

fn items<'t, 'a>(mut tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut items = Vec::new();
    loop {
        let item = first_item(tokens);
        let [end, rest @ ..] = &tokens[item.len()..] else {
            return items;
        };
        if !item.is_empty() {
            items.push(item);
        }
        if *end != Mark(b',') {
            return items;
        }
        tokens = rest;
    }
}

/// A list is a command as it stands, and a string is one for the shell.
fn command(argument: &[Token]) -> Vec<String> {
    match argument {
        [Mark(b'[' | b'('), rest @ ..] => {
            let mut argv: Vec<String> = items(rest).into_iter().map(value).collect();
            if argv.len() > MAX_ARGUMENTS || !matches!(rest.last(), Some(Mark(b']' | b')'))) {
                argv.truncate(MAX_ARGUMENTS);
                argv.push(UNKNOWN.into());
            }
            argv
        }
        [first @ Text { .. }, rest @ ..] => {
            let mut text = string(first).unwrap_or_default();
            if !matches!(rest, [] | [Mark(b'.'), Name(b"split"), ..]) {
                text.push(UNKNOWN);
            }
            vec!["sh".to_owned(), "-c".to_owned(), text]
        }
        _ => vec![UNKNOWN.into()],
    }
}

/// What an expression comes to, if it is plain enough to say.
fn value(expression: &[Token]) -> String {
    match expression {
        [Name(b"sys"), Mark(b'.'), Name(b"executable")] => OWN_INTERPRETER.to_owned(),
        [only] => string(only).unwrap_or_else(|| UNKNOWN.into()),
        _ => UNKNOWN.into(),
    }
}

/// With [`UNKNOWN`] for each field. Escapes are not worked out, so a string with one is unknown from there.
pub(super) fn string(token: &Token) -> Option<String> {
    let Text {
        content,
        is_formatted,
    } = *token
    else {
        return None;
    };
    if content.len() > MAX_STRING_BYTES {
        return Some(UNKNOWN.into());
    }
    let mut text = String::new();
    let mut fields = 0usize;
    for c in String::from_utf8_lossy(content).chars() {
        match c {
            '\\' => {
                text.push(UNKNOWN);
                break;
            }
            '{' if is_formatted => fields += 1,
            '}' if fields > 0 => {
                fields -= 1;
                text.push(UNKNOWN);
            }
            _ if fields > 0 => {}
            _ => text.push(c),
        }
    }
    Some(text)
}

/// `libcublas.so` from `nvidia/cublas/lib/libcublas.so.*[0-9]`.
fn library_name(token: &Token) -> Option<String> {
    const MAX_PATH_BYTES: usize = 255;
    let Text { content, .. } = token else {
        return None;
    };
    if content.len() > MAX_PATH_BYTES || !content.windows(3).any(|it| it == b".so") {
        return None;
    }
    let text = string(token)?;
    let (name, version) = path::name(&text).split_once(".so")?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    let is_name = !name.is_empty() && name.chars().all(is_plain) && !text.contains([' ', ':']);
    let is_whole = !version.contains(|c: char| c.is_ascii_alphabetic());
    (is_name && is_whole).then(|| format!("{name}.so"))
}
