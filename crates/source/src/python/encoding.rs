//! Decodes Python source by its `coding` comment.

use encoding_rs::{Encoding, UTF_8};
use memchr::memmem;
use std::borrow::Cow;

/// In Shift JIS, GBK and Big5 the second byte of a character can look like a backslash.
pub(super) fn decode(source: &[u8]) -> Cow<'_, str> {
    declared(source).unwrap_or(UTF_8).decode(source).0
}

/// The comment is on the first or second line. `None` also for an encoding that only Python knows.
fn declared(source: &[u8]) -> Option<&'static Encoding> {
    let mut lines = source.split(|&byte| byte == b'\n').take(2);
    let name = lines.find_map(name_in_comment)?;
    let label = match name.to_ascii_lowercase().as_str() {
        "cp932" => "shift_jis".to_owned(),
        "cp936" => "gbk".to_owned(),
        "cp950" => "big5".to_owned(),
        other => other.replace('_', "-"),
    };
    let encoding = Encoding::for_label(label.as_bytes())?;
    encoding.is_ascii_compatible().then_some(encoding)
}

fn name_in_comment(line: &[u8]) -> Option<&str> {
    let comment = line.trim_ascii_start().strip_prefix(b"#")?;
    let after = &comment[memmem::find(comment, b"coding")? + b"coding".len()..];
    let [b':' | b'=', value @ ..] = after else {
        return None;
    };
    let mut names = value
        .trim_ascii_start()
        .split(|it| !it.is_ascii_alphanumeric() && !b"-_.".contains(it));
    str::from_utf8(names.next()?).ok()
}
