//! Finds our built programs, and refuses one that is older than its sources.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

/// One of our programs, of the same profile as the running one.
pub fn binary(name: &str) -> PathBuf {
    // Each is checked once, so that editing a file does not fail a run that is under way.
    static CHECKED: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut checked = CHECKED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(program) = checked.get(name) {
        return program.clone();
    }
    let Some(program) = find(name) else {
        panic!("{name} is not built; run `make build`");
    };
    if let Some(source) = changed_source(&program) {
        panic!(
            "{name} is older than {}; run `make build`",
            source.display()
        );
    }
    checked.insert(name.to_owned(), program.clone());
    program
}

/// A test runs from `deps`, below the programs. The demo and the benchmarks run beside them.
fn find(name: &str) -> Option<PathBuf> {
    let own = std::env::current_exe().unwrap();
    let directories = own.ancestors().skip(1).take(2);
    directories
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}

/// A source that was edited or removed after the program was built.
///
/// Cargo lists the sources beside the program, as a make rule. A program that was copied elsewhere has no such list.
fn changed_source(program: &Path) -> Option<PathBuf> {
    let rule = fs::read_to_string(program.with_extension("d")).ok()?;
    let built = modified(program)?;
    prerequisites(&rule)
        .into_iter()
        .find(|source| modified(source).is_none_or(|edited| edited > built))
}

fn prerequisites(rule: &str) -> Vec<PathBuf> {
    // A space within a path is escaped, and no path holds a zero byte.
    let rule = rule.replace("\\ ", "\0");
    let paths = rule.split_whitespace().skip(1);
    paths.map(|path| path.replace('\0', " ").into()).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn write_at(path: &Path, seconds: u64) {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        fs::File::create(path).unwrap().set_modified(time).unwrap();
    }

    #[test]
    fn a_program_is_stale_once_a_source_is_edited_or_removed() {
        let dir = tempfile::tempdir().unwrap();
        let program = dir.path().join("program");
        let source = dir.path().join("a source.rs");
        let escaped = source.display().to_string().replace(' ', "\\ ");
        fs::write(
            dir.path().join("program.d"),
            format!("program: {escaped}\n"),
        )
        .unwrap();
        write_at(&source, 100);
        write_at(&program, 200);
        assert_eq!(changed_source(&program), None);

        write_at(&source, 300);
        assert_eq!(changed_source(&program).as_ref(), Some(&source));
        fs::remove_file(&source).unwrap();
        assert_eq!(changed_source(&program), Some(source));
    }
}
