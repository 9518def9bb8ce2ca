//! Keeps secrets out of the facts of a script.
//!
//! A password looks like any other word, and so does the name of an environment or a module. So a layer's facts hold
//! a hash in place of each such word. A report has the word back if it is also the name of one of the image's files or
//! packages, and otherwise has [`UNKNOWN`].

use super::texts::{self, Use};
use cudafit_facts::{
    relevance::{COMMON_WORDS, is_secret_name},
    software::UNKNOWN,
};
use std::collections::HashMap;

/// It stands before each hash, and is of Unicode's private use.
const SEAL: char = '\u{e000}';

/// Enough that no word is taken for another, among a million names.
const HASH_DIGITS: usize = 12;

/// What is longer, or has more digits, looks more like a key than like a name.
const MAX_NAME_BYTES: usize = 40;
const MAX_NAME_DIGITS: usize = 5;
const MAX_PROGRAM_BYTES: usize = 24;

/// As in `-euxo`. A longer word after one dash may be a password, as in `-pswordfish`.
const MAX_SHORT_OPTIONS: usize = 4;

/// A longer text is data.
const MAX_TEXT_BYTES: usize = 4096;

/// Linux allows a file no longer name. It bounds how much a text grows when it is revealed.
const MAX_WORD_BYTES: usize = 255;

/// These end a path, besides ending a word.
const DELIMITERS: &str = ":=,;&|()<>\"'`${}[]*?!~\\";

pub(crate) fn seal(text: &str, purpose: Use) -> String {
    if text.is_empty() {
        return String::new();
    }
    let is_test_syntax = matches!(text, "]" | "]]" | "=" | "==" | "!=" | "!" | "&&" | "||")
        || matches!(text, "(" | ")" | "-z" | "-n" | "-a" | "-o");
    if (purpose == Use::Private && !is_test_syntax) || text.len() > MAX_TEXT_BYTES {
        return UNKNOWN.into();
    }
    if purpose == Use::Function {
        return text.to_owned();
    }
    if purpose == Use::Name {
        return seal_after_name(text);
    }
    let mut sealed = String::new();
    let mut follows_secret_option = false;
    for word in text.split_inclusive(char::is_whitespace) {
        let bare = word.trim_end();
        if (follows_secret_option && !bare.is_empty()) || bare.contains("://") {
            sealed.push(UNKNOWN);
        } else {
            seal_word(bare, purpose, &mut sealed);
        }
        sealed.push_str(&word[bare.len()..]);
        if !bare.is_empty() {
            follows_secret_option = texts::announces_secret(bare);
        }
    }
    sealed
}

/// For `NAME`, `NAME=value` and `name++`.
fn seal_after_name(text: &str) -> String {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let (name, rest) = text.split_at(end.unwrap_or(text.len()));
    match rest.strip_prefix('=') {
        Some(value) => format!("{name}={}", seal(value, texts::value_of(name))),
        None => name.to_owned() + &seal(rest, Use::Argument),
    }
}

fn seal_word(word: &str, purpose: Use, sealed: &mut String) {
    for (at, part) in parts(word) {
        let after = &word[at + part.len()..];
        let is_variable = after.starts_with('=') || word[..at].ends_with(['$', '{']);
        if part.starts_with(is_delimiter) || (is_variable && is_capitalised_name(part)) {
            sealed.push_str(part);
        } else {
            seal_path(part, purpose, sealed);
        }
        if after.starts_with('=') && is_secret_name(part) {
            sealed.extend(['=', UNKNOWN]);
            return;
        }
    }
}

fn is_delimiter(c: char) -> bool {
    c == UNKNOWN || DELIMITERS.contains(c)
}

/// Each delimiter, and each run of characters between two, with its offset.
fn parts(word: &str) -> Vec<(usize, &str)> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, delimiter) in word.match_indices(is_delimiter) {
        parts.extend([(start, &word[start..at]), (at, delimiter)]);
        start = at + delimiter.len();
    }
    parts.push((start, &word[start..]));
    parts.retain(|(_, part)| !part.is_empty());
    parts
}

/// A word with no slash is a path of one name.
fn seal_path(path: &str, purpose: Use, sealed: &mut String) {
    let is_rooted = ["/", "./", "../"].iter().any(|it| path.starts_with(it));
    for (at, name) in path.split('/').enumerate() {
        if at > 0 {
            sealed.push('/');
        }
        let is_public = match purpose {
            Use::Program => is_program_name(name) || (is_rooted && is_name(name)),
            Use::Compared if !name.contains(|c: char| c.is_ascii_digit()) => is_name(name),
            _ => is_rooted && is_name(name) && !name.contains(char::is_uppercase),
        };
        if is_public || is_option(name) || is_small_number(name) || COMMON_WORDS.contains(&name) {
            sealed.push_str(name);
        } else {
            let hashes: Vec<String> = name.split('.').map(hashed).collect();
            sealed.push_str(&hashes.join("."));
        }
    }
}

/// Each part of a dotted name is sealed alone, since a module's name is made of the names of its directories.
fn hashed(word: &str) -> String {
    if word.is_empty() || is_small_number(word) || COMMON_WORDS.contains(&word) {
        return word.to_owned();
    }
    format!("{SEAL}{:0HASH_DIGITS$x}", hash(word))
}

fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+".contains(c);
    text.len() <= MAX_NAME_BYTES
        && text.chars().all(is_plain)
        && text.matches(|c: char| c.is_ascii_digit()).count() <= MAX_NAME_DIGITS
}

/// A key that stands on a line of its own is parsed as a command too.
fn is_program_name(text: &str) -> bool {
    is_name(text) && text.len() <= MAX_PROGRAM_BYTES && !text.contains(char::is_uppercase)
}

fn is_capitalised_name(text: &str) -> bool {
    is_name(text) && !text.contains(char::is_lowercase)
}

fn is_option(text: &str) -> bool {
    match text.strip_prefix(['-', '+']) {
        Some(long) if long.starts_with('-') => is_name(text),
        Some(short) => short.len() <= MAX_SHORT_OPTIONS && is_name(short),
        None => false,
    }
}

/// Also a version, a duration, nothing at all, and the dots of a path.
fn is_small_number(text: &str) -> bool {
    let number = text.strip_suffix(['s', 'm', 'h', 'd']).unwrap_or(text);
    let is_special_variable = matches!(text, "@" | "#");
    is_special_variable || (is_name(text) && number.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn hash(word: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(word.as_bytes()) >> (u64::BITS as usize - 4 * HASH_DIGITS)
}

/// The words behind the hashes of some sealed texts, as far as a report may show them.
#[derive(Default)]
pub(crate) struct Vocabulary(HashMap<u64, Option<Box<str>>>);

impl Vocabulary {
    /// An image may have millions of words, so only those that are asked for are kept.
    pub(crate) fn ask_for(&mut self, text: &str) {
        for piece in text.split(SEAL).skip(1) {
            if let Some(hash) = piece.get(..HASH_DIGITS).and_then(hash_in) {
                self.0.entry(hash).or_default();
            }
        }
    }

    pub(crate) fn add(&mut self, name: &str) {
        for word in name.split('.').filter(|it| it.len() <= MAX_WORD_BYTES) {
            if let Some(known @ None) = self.0.get_mut(&hash(word)) {
                *known = Some(word.into());
            }
        }
    }

    /// For text that is sealed already. What stands in it in the clear is no secret elsewhere either.
    pub(crate) fn add_unsealed(&mut self, text: &str) {
        for (_, part) in parts(text) {
            if !part.contains(SEAL) {
                self.add(part);
            }
        }
    }

    pub(crate) fn reveal(&self, text: &str) -> String {
        let mut pieces = text.split(SEAL);
        let mut revealed = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (digits, rest) = piece.split_at_checked(HASH_DIGITS).unwrap_or_default();
            match self.word(digits) {
                Some(word) => revealed.push_str(word),
                None => revealed.push(UNKNOWN),
            }
            revealed.push_str(rest);
        }
        revealed
    }

    fn word(&self, digits: &str) -> Option<&str> {
        self.0.get(&hash_in(digits)?)?.as_deref()
    }
}

fn hash_in(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}
