//! Reads the directives at the start of PTX, which are what the driver goes by.

use cudafit_facts::{Compression, Entry, EntryKind};
use memchr::memmem;

pub(crate) const FIRST_DIRECTIVE: &str = ".version";

/// How far into a file the directives are looked for. A licence may come before them.
pub(crate) const FILE_START_BYTES: usize = 64 << 10;

/// Of the first directive, in those comments.
const MAX_MENTIONS: usize = 4;

/// It holds the first two directives, with a comment between them.
const DIRECTIVES_BYTES: usize = 256;

pub(crate) fn is_file(path: &str) -> bool {
    path.ends_with(".ptx")
}

/// Of a module that starts with these bytes, perhaps with comments.
pub(crate) fn of_module(start: &[u8]) -> Option<Entry> {
    let mentions = memmem::find_iter(start, FIRST_DIRECTIVE);
    let first = mentions
        .take(MAX_MENTIONS)
        .find(|&at| !is_in_comment(&start[..at]))?;
    let text = String::from_utf8_lossy(&start[first..start.len().min(first + DIRECTIVES_BYTES)]);
    directives(&mut words(&text))
}

fn is_in_comment(before: &[u8]) -> bool {
    let line_start = memchr::memrchr(b'\n', before).unwrap_or(0);
    memmem::find(&before[line_start..], b"//").is_some()
}

/// Of a module that lies among a binary's strings, from its first directive on. Compilers hold those two directives
/// in their messages as well, so the third must follow.
pub(crate) fn among_strings(start: &[u8]) -> Option<Entry> {
    let string = start.split(|byte| *byte == 0).next()?;
    let text = String::from_utf8_lossy(string);
    let mut words = words(&text);
    let entry = directives(&mut words)?;
    words.find(|word| *word == ".address_size")?;
    (words.next()? == "64").then_some(entry)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter_map(|line| line.split("//").next());
    code.flat_map(|line| line.split([' ', '\t', ',']))
        .filter(|word| !word.is_empty())
}

/// `words` start with the first directive.
fn directives<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Entry> {
    let version = words.nth(1)?.parse().ok()?;
    if words.next()? != ".target" {
        return None;
    }
    Some(Entry {
        kind: EntryKind::Ptx(version),
        target: words.next()?.strip_prefix("sm_")?.parse().ok()?,
        compression: Compression::None,
        grouped: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(entry: Option<Entry>) -> String {
        entry.map_or("-".to_owned(), |it| it.to_string())
    }

    #[test]
    fn a_module_is_read_as_people_and_compilers_write_it() {
        for (text, expected) in [
            (
                "//\n// .version 1.0\n\n.version 8.5\n.target sm_90a\n",
                "compute_90a@8.5",
            ),
            (
                "\u{feff}.version 7.0\r\n.target sm_80, debug\r\n",
                "compute_80@7.0",
            ),
            (
                "/* Licence */\n\t.version\t9.0 // new\n\t.target sm_100f\n",
                "compute_100f@9.0",
            ),
            (".version 8.5\n.target sm_9\0\0", "-"),
            (".version 8.5\n.entry main", "-"),
            ("a Pro Tools session", "-"),
        ] {
            assert_eq!(shown(of_module(text.as_bytes())), expected, "{text}");
        }
    }

    #[test]
    fn a_message_or_a_template_is_no_module() {
        for (text, expected) in [
            (
                ".version 8.5\n.target sm_52\n.address_size 64\n",
                "compute_52@8.5",
            ),
            (".version 8.5\n.target sm_52\0\n.address_size 64\n", "-"),
            (".version %d.%d\n.target sm_%d\n.address_size 64\n", "-"),
            (".version 8.5\n.target sm_52\n.address_size 64\x1c", "-"),
        ] {
            assert_eq!(shown(among_strings(text.as_bytes())), expected, "{text}");
        }
    }
}
