//! Turns the bytes of a file's name into text, so that names that differ stay different.
//!
//! Whatever names a file goes through here: archives, directories, ELF tables and the loader's configuration.

use crate::limits;
use std::borrow::Cow;

/// A byte that is not UTF-8 becomes the character this far above it, at the end of Unicode's private use.
const FIRST_ESCAPE: u32 = 0x10_fe00;

pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && (text.is_ascii() || !text.contains(is_escape))
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_escape(c) {
                text.extend(c.encode_utf8(&mut [0; 4]).bytes().map(escape));
            } else {
                text.push(c);
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    Cow::Owned(text)
}

/// Whether Linux would refuse the path that this text stands for.
pub(crate) fn is_too_long(path: &str) -> bool {
    let widths = path
        .chars()
        .map(|c| if is_escape(c) { 1 } else { c.len_utf8() });
    path.len() > limits::PATH_BYTES && widths.sum::<usize>() > limits::PATH_BYTES
}

fn escape(byte: u8) -> char {
    char::from_u32(FIRST_ESCAPE + u32::from(byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn is_escape(c: char) -> bool {
    (escape(0)..=escape(u8::MAX)).contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_stay_different() {
        assert_eq!(text("été".as_bytes()), "été");
        assert_ne!(text(b"\xe8"), text(b"\xe9"));
        assert_ne!(text(text(b"\xe8").as_bytes()), text(b"\xe8"));
    }

    #[test]
    fn a_path_is_as_long_as_its_bytes() {
        assert!(!is_too_long(&text(&[0xe8; limits::PATH_BYTES])));
        assert!(is_too_long(&text(&[0xe8; limits::PATH_BYTES + 1])));
    }
}
