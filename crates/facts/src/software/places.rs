//! Where a scan looks for programs and scripts. A file that is in such a place and not in the report does not exist.
//!
//! These rules decide what a layer's facts hold, so changing them raises the scanner's `LAYER_VERSION`.

use crate::{path, relevance};

/// They hold thousands of a distribution's own scripts, with which no container starts.
const PACKAGED_DIRS: &[&str] = &[
    "/lib",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/var/cache",
    "/var/lib",
];

pub fn is_program_dir(dir: &str) -> bool {
    matches!(path::name(dir), "bin" | "sbin" | "condabin")
}

/// Whether a distribution installs its own programs there.
pub fn is_system_program_dir(dir: &str) -> bool {
    matches!(dir, "/bin" | "/sbin" | "/usr/bin" | "/usr/sbin")
}

/// Whether the scripts there are an image's own, as opposed to those of its distribution and its libraries.
pub fn may_hold_own_scripts(file: &str) -> bool {
    let is_packaged = PACKAGED_DIRS.iter().any(|dir| path::is_within(file, dir))
        || path::ancestors(file).any(is_library_dir);
    !is_packaged && !relevance::is_in_conda_cache(file)
}

/// As `lib/python3.12`, which holds the standard library and `site-packages`.
fn is_library_dir(dir: &str) -> bool {
    let name = path::name(dir);
    let is_pythons = python_version(name).is_some_and(|version| !version.is_empty())
        && path::name(path::parent(dir)).starts_with("lib");
    is_pythons || matches!(name, "site-packages" | "dist-packages" | "node_modules")
}

/// What follows `python` in the name of an interpreter or its directory: `3.12`, `3` or nothing.
pub fn python_version(name: &str) -> Option<&str> {
    let version = name.strip_prefix("python")?;
    let is_version = version.chars().all(|c| c.is_ascii_digit() || c == '.');
    is_version.then_some(version)
}

/// Whether a file is read as shell for its name alone, as one that is sourced has no `#!` line.
pub fn is_named_like_shell(file: &str) -> bool {
    let name = path::name(file).trim_start_matches('.');
    match name.rsplit_once('.') {
        Some((_, extension)) => matches!(extension, "sh" | "bash" | "bashrc" | "env"),
        None => {
            let parts = ["shrc", "profile", "shinit", "bash_", "env"];
            name == "activate"
                || (parts.iter().any(|part| name.contains(part))
                    && !name.contains("history")
                    && !relevance::is_secret_name(name)
                    && !is_program_dir(path::parent(file)))
        }
    }
}

/// Whether its name shows that it is a script or a program, if it exists. `.dockerenv` only looks like one.
pub fn is_surely_listed(file: &str) -> bool {
    let endings = [
        ".py",
        ".sh",
        ".env",
        "/activate",
        "bashrc",
        "/.bash_login",
        "profile",
    ];
    endings.iter().any(|it| file.ends_with(it)) || is_program_dir(path::parent(file))
}

/// Whether what lies there is made after the image was.
pub fn is_made_at_run_time(file: &str) -> bool {
    let dirs = ["/dev", "/proc", "/run", "/sys", "/var/run"];
    dirs.iter().any(|dir| path::is_within(file, dir))
}

pub fn is_shell(program: &str) -> bool {
    matches!(
        path::name(program),
        "sh" | "bash" | "dash" | "ash" | "zsh" | "ksh"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_of_distributions_and_libraries_are_not_an_images_own() {
        for (file, expected) in [
            ("/app/start.sh", true),
            ("/app/lib/python/main.py", true),
            ("/etc/profile.d/conda.sh", true),
            ("/usr/local/bin/serve", true),
            ("/usr/share/doc/a.sh", false),
            ("/opt/conda/lib/python3.12/os.py", false),
            ("/venv/Lib/site-packages/a/b.py", false),
            ("/opt/conda/pkgs/a-1-0/bin/a.sh", false),
        ] {
            assert_eq!(may_hold_own_scripts(file), expected, "{file}");
        }
    }

    #[test]
    fn start_up_files_are_shell_and_files_of_credentials_are_not() {
        for (file, expected) in [
            ("/root/.bashrc", true),
            ("/root/.bash_profile", true),
            ("/etc/bash.bashrc", true),
            ("/etc/shinit_v2", true),
            ("/venv/bin/activate", true),
            ("/app/.env", true),
            ("/venv/bin/activate.fish", false),
            ("/usr/bin/printenv", false),
            ("/root/.bash_history", false),
            ("/root/.netrc", false),
        ] {
            assert_eq!(is_named_like_shell(file), expected, "{file}");
        }
    }
}
