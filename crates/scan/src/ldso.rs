//! The files that configure glibc's loader.

use crate::{
    file::FileFacts,
    limits,
    tree::{Inode, Tree},
};
use cudafit_facts::{ConfDir, LoaderConfig, path};
use std::collections::BTreeSet;

pub(crate) const CACHE: &str = "/etc/ld.so.cache";
const CONF: &str = "/etc/ld.so.conf";
const PRELOAD: &str = "/etc/ld.so.preload";

pub(crate) fn is_text(path: &str) -> bool {
    path == PRELOAD || path.contains("/ld.so.conf")
}

/// The names and paths of the 64-bit libraries, in the loader's order of preference.
///
/// A 48-byte header has the count at offset 20. Each 24-byte entry starts with flags, name and path,
/// the last two as offsets from the header. Before glibc 2.32 a table in an older format comes first.
pub(crate) fn parse_cache(bytes: &[u8]) -> Vec<(String, String)> {
    const MAX_ENTRIES: usize = 100_000;
    const ARCHITECTURE_FLAGS: usize = 0xff00;
    let Some(cache) = memchr::memmem::find(bytes, b"glibc-ld.so.cache1.1").map(|at| &bytes[at..])
    else {
        return Vec::new();
    };
    let word = |at: usize| Some(u32::from_le_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let string = |at: usize| {
        let rest = cache.get(word(at)?..)?;
        Some(
            String::from_utf8_lossy(&rest[..memchr::memchr(0, &rest[..rest.len().min(512)])?])
                .into_owned(),
        )
    };
    let entries = (0..word(20).unwrap_or(0).min(MAX_ENTRIES)).map(|index| 48 + 24 * index);
    let native =
        entries.filter(|&at| word(at).is_some_and(|flags| flags & ARCHITECTURE_FLAGS != 0));
    native
        .filter_map(|at| Some((string(at + 4)?, string(at + 8)?)))
        .collect()
}

/// The loader's configuration, for the library names that `is_wanted` accepts.
pub(crate) fn config(tree: &Tree, is_wanted: impl Fn(&str) -> bool) -> LoaderConfig {
    let mut config = LoaderConfig::default();
    read_conf(tree, CONF, &mut BTreeSet::new(), &mut config.conf);
    if let Some(FileFacts::LoaderCache(entries)) = tree.facts_at(CACHE) {
        // In reverse, so that the first entry for a name stays.
        config.cache = entries
            .iter()
            .rev()
            .filter(|(name, _)| is_wanted(name))
            .cloned()
            .collect();
    }
    let preload = lines(tree, PRELOAD)
        .flat_map(|line| line.split([' ', '\t', ':']))
        .filter(|name| is_wanted(path::name(name)));
    config.preload = preload.take(limits::CONF_DIRS).map(str::to_owned).collect();
    config
}

fn lines<'a>(tree: &'a Tree, file: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let text = if let Some(FileFacts::LoaderText(text)) = tree.facts_at(file) {
        text.as_str()
    } else {
        ""
    };
    text.lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .filter(|line| !line.is_empty())
}

fn read_conf(tree: &Tree, file: &str, seen: &mut BTreeSet<String>, dirs: &mut Vec<ConfDir>) {
    if seen.len() >= limits::CONF_DIRS || !seen.insert(file.to_owned()) {
        return;
    }
    for line in lines(tree, file).take(limits::CONF_DIRS) {
        match line.split_once([' ', '\t']) {
            Some(("include", patterns)) => {
                for pattern in patterns.split_whitespace().take(8) {
                    for included in expand(tree, &path::join(path::parent(file), pattern)) {
                        read_conf(tree, included, seen, dirs);
                    }
                }
            }
            _ if line.starts_with('/')
                && line.len() <= limits::PATH_BYTES
                && dirs.len() < limits::CONF_DIRS =>
            {
                dirs.push(ConfDir {
                    dir: path::clean(line),
                    file: file.to_owned(),
                });
            }
            _ => {}
        }
    }
}

/// The files that match a pattern with at most one `*`, in its last part.
fn expand<'a>(tree: &'a Tree, pattern: &str) -> Vec<&'a str> {
    let Some(dir) = tree.resolve(path::parent(pattern)) else {
        return Vec::new();
    };
    let wanted = path::name(pattern);
    let matches = |name: &str| {
        wanted
            .split_once('*')
            .map_or(name == wanted, |(start, end)| {
                name.starts_with(start) && name.ends_with(end)
            })
    };
    let children = tree
        .below(&dir)
        .take(4 * limits::CONF_DIRS)
        .map(|(file, _): (&str, &Inode)| file);
    children
        .filter(|file| path::parent(file) == dir && matches(path::name(file)))
        .collect()
}
