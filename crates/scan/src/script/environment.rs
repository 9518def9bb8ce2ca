//! Reads the files that shape a Python's `sys.path`, and the list of users whose homes are on it.

use cudafit_facts::{
    path,
    software::{
        UNKNOWN, User,
        python::{PathEdit, Venv},
    },
};
use cudafit_source::python;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Of any one file. Real ones have a handful.
const MAX_ENTRIES: usize = 64;
const MAX_ENTRY_BYTES: usize = 512;

/// Accounts below this, other than root, are a distribution's own, and nobody installs packages for them.
const FIRST_ORDINARY_USER: u32 = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Setting {
    /// A `.pth` file.
    Paths {
        dirs: Vec<String>,
        /// Those of `dirs` that it adds as sites.
        sites: Vec<String>,
        /// The dotted names that its code imports.
        imports: Vec<String>,
    },
    /// The import hook of an editable install.
    Editable {
        /// The outermost dotted names that it knows, each with its path.
        modules: Vec<(String, String)>,
        comes_first: bool,
        is_cut_short: bool,
    },
    Venv(Venv),
    Users(Vec<User>),
}

pub(super) type Parser = fn(&[u8]) -> Setting;

pub(super) fn parser_for(file: &str) -> Option<Parser> {
    let name = path::name(file);
    let is_in_site = is_site(path::parent(file));
    match name {
        "pyvenv.cfg" => Some(parse_venv),
        _ if file == Setting::USERS => Some(parse_users),
        _ if is_in_site && name.ends_with(".pth") => Some(parse_paths),
        _ if is_in_site && is_named_like_hook(name) => Some(parse_hook),
        _ => None,
    }
}

fn is_site(dir: &str) -> bool {
    path::name(dir).ends_with("-packages") || is_wheel_in_uvs_cache(dir)
}

/// As `/root/.cache/uv/archive-v0/ID`. A layer may hold a file there, and only a hard link to it in the site.
fn is_wheel_in_uvs_cache(dir: &str) -> bool {
    let wheels = path::parent(dir);
    let cache = path::name(path::parent(wheels));
    path::name(wheels).starts_with("archive-v") && (cache.contains("uv") || cache.contains("cache"))
}

/// As `__editable___a_1_finder.py`, `_editable_impl_a.py` and `_a_editable_loader.py` are.
fn is_named_like_hook(name: &str) -> bool {
    name.starts_with('_') && name.contains("editable") && name.ends_with(".py")
}

impl Setting {
    pub(crate) const USERS: &str = "/etc/passwd";

    pub(crate) fn texts(&self) -> Vec<&String> {
        match self {
            Self::Paths {
                dirs,
                sites,
                imports,
            } => dirs.iter().chain(sites).chain(imports).collect(),
            Self::Editable { modules, .. } => {
                modules.iter().flat_map(|(name, at)| [name, at]).collect()
            }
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
    let mut sites = Vec::new();
    let mut imports = Vec::new();
    for line in lines(bytes) {
        if dirs.len().max(imports.len()) > MAX_ENTRIES {
            break;
        }
        if !line.starts_with("import ") && !line.starts_with("import\t") {
            dirs.push(line);
            continue;
        }
        let code = python::parse(line.as_bytes());
        imports.extend(code.imports.into_iter().map(|it| it.name));
        for edit in code.path_edits {
            if let PathEdit::Site(dir) = &edit {
                sites.push(dir.clone());
            }
            dirs.push(dir_added_at_start(edit));
        }
    }
    if dirs.len().max(imports.len()) > MAX_ENTRIES {
        imports.truncate(MAX_ENTRIES);
        sites.truncate(MAX_ENTRIES);
        dirs.truncate(MAX_ENTRIES);
        dirs.push(UNKNOWN.into());
    }
    Setting::Paths {
        dirs,
        sites,
        imports,
    }
}

/// A site's directories come after it, so one that comes first has no place among them, and counts as unknown.
fn dir_added_at_start(edit: PathEdit) -> String {
    match edit {
        PathEdit::First(_) => UNKNOWN.into(),
        PathEdit::Last(dir) | PathEdit::Site(dir) => dir,
    }
}

fn parse_hook(bytes: &[u8]) -> Setting {
    let hook = python::import_hook(bytes);
    let mut modules = Vec::new();
    for (name, place) in &hook.modules {
        if !is_within_another(name, &hook.modules) {
            modules.push((name.clone(), place.clone()));
        }
    }
    let is_cut_short = modules.len() > MAX_ENTRIES;
    modules.truncate(MAX_ENTRIES);
    Setting::Editable {
        modules,
        comes_first: hook.comes_first,
        is_cut_short,
    }
}

/// Then it is looked for in that package.
fn is_within_another(name: &str, modules: &BTreeMap<String, String>) -> bool {
    let mut ends = name.match_indices('.').map(|(at, _)| at);
    ends.any(|end| modules.contains_key(&name[..end]))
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
