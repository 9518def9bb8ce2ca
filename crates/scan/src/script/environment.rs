//! Reads the files that shape a Python's `sys.path`, and the list of users whose homes are on it.

use cudafit_facts::{
    path,
    software::{
        UNKNOWN, User,
        python::{PathEdit, Venv},
    },
};
use serde::{Deserialize, Serialize};

/// Of any one file. Real ones have a handful.
const MAX_ENTRIES: usize = 64;
const MAX_ENTRY_BYTES: usize = 512;

/// Accounts below this, other than root, are a distribution's own, and nobody installs packages for them.
const FIRST_ORDINARY_USER: u32 = 100;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Setting {
    /// The directories in a `.pth` file.
    Paths(Vec<String>),
    /// The top-level names that an editable install's finder knows, each with its path.
    Editable(Vec<(String, String)>),
    Venv(Venv),
    Users(Vec<User>),
}

pub(super) type Parser = fn(&[u8]) -> Setting;

pub(super) fn parser_for(file: &str) -> Option<Parser> {
    let name = path::name(file);
    let is_in_site = path::name(path::parent(file)).ends_with("-packages");
    match name {
        "pyvenv.cfg" => Some(parse_venv),
        _ if file == Setting::USERS => Some(parse_users),
        _ if is_in_site && name.ends_with(".pth") => Some(parse_paths),
        _ if name.starts_with("__editable__") && name.ends_with("_finder.py") => Some(parse_finder),
        _ => None,
    }
}

impl Setting {
    pub(crate) const USERS: &str = "/etc/passwd";

    pub(crate) fn texts(&self) -> Vec<&String> {
        match self {
            Self::Paths(dirs) => dirs.iter().collect(),
            Self::Editable(pairs) => pairs.iter().flat_map(|(name, at)| [name, at]).collect(),
            Self::Venv(venv) => vec![&venv.home],
            Self::Users(users) => users.iter().flat_map(|it| [&it.name, &it.home]).collect(),
        }
    }
}

fn lines(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let all = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    all.filter(|line| (1..=MAX_ENTRY_BYTES).contains(&line.len()) && !line.starts_with('#'))
        .map(str::to_owned)
        .collect()
}

/// A line that starts with `import` is code.
fn parse_paths(bytes: &[u8]) -> Setting {
    let mut dirs = Vec::new();
    for line in lines(bytes) {
        if !line.starts_with("import ") && !line.starts_with("import\t") {
            dirs.push(line);
            continue;
        }
        for edit in cudafit_source::python::parse(line.as_bytes()).path_edits {
            dirs.push(match edit {
                PathEdit::First(_) => UNKNOWN.into(),
                PathEdit::Last(dir) => dir,
            });
        }
    }
    if dirs.len() > MAX_ENTRIES {
        dirs.truncate(MAX_ENTRIES);
        dirs.push(UNKNOWN.into());
    }
    Setting::Paths(dirs)
}

/// setuptools writes a dictionary named `MAPPING`.
fn parse_finder(bytes: &[u8]) -> Setting {
    let strings = cudafit_source::python::strings_assigned_to("MAPPING", bytes);
    let (pairs, _) = strings.as_chunks::<2>();
    let pairs = pairs.iter().take(MAX_ENTRIES).cloned();
    Setting::Editable(pairs.map(<(String, String)>::from).collect())
}

fn parse_venv(bytes: &[u8]) -> Setting {
    // Python's default, though every tool writes the key.
    let mut venv = Venv {
        sees_system: true,
        ..Venv::default()
    };
    for line in lines(bytes) {
        let Some((key, value)) = line.split_once('=') else {
            continue;
        };
        let value = value.trim();
        match key.trim().to_ascii_lowercase().as_str() {
            "home" => venv.home = value.to_owned(),
            "include-system-site-packages" => venv.sees_system = value.eq_ignore_ascii_case("true"),
            _ => {}
        }
    }
    Setting::Venv(venv)
}

fn parse_users(bytes: &[u8]) -> Setting {
    let mut users = Vec::new();
    for line in lines(bytes) {
        if let [name, _, id, _, _, home, ..] = line.split(':').collect::<Vec<_>>()[..]
            && let Ok(id) = id.parse()
            && (id == 0 || id >= FIRST_ORDINARY_USER)
        {
            let (name, home) = (name.to_owned(), home.to_owned());
            users.push(User { name, id, home });
        }
    }
    users.truncate(MAX_ENTRIES);
    Setting::Users(users)
}
