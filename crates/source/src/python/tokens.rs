//! Splits Python source into logical lines of tokens.

use memchr::{memchr2, memchr3};

/// No statement that matters is this long, and tables of data are far longer.
const MAX_STATEMENT_TOKENS: usize = 2048;

/// How deep formatted strings may lie within each other's fields.
const MAX_STRING_DEPTH: usize = 8;

const TAB_WIDTH: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, a keyword or a number.
    Name(&'a [u8]),
    /// What stands between the quotes.
    Text {
        content: &'a [u8],
        is_formatted: bool,
    },
    /// One character of an operator or a bracket.
    Mark(u8),
}

/// Calls `read` with the indentation and the tokens of each line that has any.
pub(super) fn each_line<'a>(text: &'a str, mut read: impl FnMut(usize, &[Token<'a>])) {
    let mut lines = Lines {
        source: text.as_bytes(),
        at: 0,
    };
    let mut tokens = Vec::new();
    while let Some(indentation) = lines.next(&mut tokens) {
        read(indentation, &tokens);
    }
}

/// The tokens that no bracket encloses, with their positions. The outermost opening brackets are among them.
pub(super) fn outside_brackets<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = (usize, &'t Token<'a>)> {
    let mut brackets = 0usize;
    tokens.iter().enumerate().filter(move |(_, token)| {
        let is_outside = brackets == 0;
        match token {
            Token::Mark(b'(' | b'[' | b'{') => brackets += 1,
            Token::Mark(b')' | b']' | b'}') => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        is_outside
    })
}

/// The tokens up to the comma or closing bracket that ends the first item, or all of them if there is none.
pub(super) fn first_item<'t, 'a>(items: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let end = outside_brackets(items)
        .find(|(_, token)| matches!(token, Token::Mark(b',' | b')' | b']' | b'}')))
        .map_or(items.len(), |(at, _)| at);
    &items[..end]
}

struct Lines<'a> {
    source: &'a [u8],
    at: usize,
}

const IS_NAME_BYTE: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

impl<'a> Lines<'a> {
    /// Replaces `tokens` by those of the next line that has any, and returns its indentation.
    fn next(&mut self, tokens: &mut Vec<Token<'a>>) -> Option<usize> {
        tokens.clear();
        while self.at < self.source.len() {
            let indentation = self.indentation();
            self.read_line(tokens);
            if !tokens.is_empty() {
                return Some(indentation);
            }
        }
        None
    }

    fn peek(&self, ahead: usize) -> Option<u8> {
        self.source.get(self.at + ahead).copied()
    }

    fn rest(&self) -> &'a [u8] {
        &self.source[self.at.min(self.source.len())..]
    }

    fn indentation(&mut self) -> usize {
        let mut width = 0;
        loop {
            match self.peek(0) {
                Some(b' ') => width += 1,
                Some(b'\t') => width += TAB_WIDTH - width % TAB_WIDTH,
                Some(b'\x0c') => width = 0,
                _ => return width,
            }
            self.at += 1;
        }
    }

    fn read_line(&mut self, tokens: &mut Vec<Token<'a>>) {
        let mut brackets = 0usize;
        let mut room = MAX_STATEMENT_TOKENS;
        while let Some(byte) = self.peek(0) {
            let token = match byte {
                b' ' | b'\t' | b'\x0c' => {
                    self.at += 1;
                    continue;
                }
                b'\n' | b'\r' => {
                    self.at += 1;
                    if brackets == 0 {
                        return;
                    }
                    continue;
                }
                b'#' => {
                    self.at += memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
                    continue;
                }
                b'\\' => {
                    self.skip_escape();
                    continue;
                }
                b'"' | b'\'' => self.string(false, 0),
                _ if IS_NAME_BYTE[usize::from(byte)] => self.name_or_string(0),
                _ => {
                    match byte {
                        b'(' | b'[' | b'{' => brackets += 1,
                        b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
                        _ => {}
                    }
                    self.at += 1;
                    Token::Mark(byte)
                }
            };
            if token == Token::Mark(b';') {
                room = MAX_STATEMENT_TOKENS;
            }
            if room > 0 {
                room -= 1;
                tokens.push(token);
            }
        }
    }

    /// A backslash, and the character or line ending after it.
    fn skip_escape(&mut self) {
        let is_before_crlf = self.rest().starts_with(b"\\\r\n");
        self.at += if is_before_crlf { 3 } else { 2 };
    }

    fn name_or_string(&mut self, depth: usize) -> Token<'a> {
        let rest = self.rest();
        let end = rest.iter().position(|&it| !IS_NAME_BYTE[usize::from(it)]);
        let name = &rest[..end.unwrap_or(rest.len())];
        self.at += name.len();
        let is_prefix = matches!(self.peek(0), Some(b'"' | b'\''))
            && name.len() <= 2
            && name.iter().all(|it| b"rRbBuUfFtT".contains(it));
        if is_prefix {
            self.string(name.iter().any(|it| b"fFtT".contains(it)), depth)
        } else {
            Token::Name(name)
        }
    }

    /// One that is not closed ends with its line, or if it has three quotes with the file.
    fn string(&mut self, is_formatted: bool, depth: usize) -> Token<'a> {
        let quote = self.source[self.at];
        let three = [quote; 3];
        let is_long = self.rest().starts_with(&three);
        let closing = if is_long { &three[..] } else { &three[..1] };
        self.at += closing.len();
        let content = self.rest();
        loop {
            self.at += self.plain_bytes(quote, is_long, is_formatted);
            let length = content.len() - self.rest().len();
            match self.peek(0) {
                Some(b'\\') if is_formatted && self.peek(1) == Some(b'{') => self.at += 1,
                Some(b'\\') => self.skip_escape(),
                Some(b'{') if self.peek(1) == Some(b'{') => self.at += 2,
                Some(b'{') => self.skip_field(depth),
                Some(byte) if byte == quote && !self.rest().starts_with(closing) => self.at += 1,
                end => {
                    if end == Some(quote) {
                        self.at += closing.len();
                    }
                    return Token::Text {
                        content: &content[..length],
                        is_formatted,
                    };
                }
            }
        }
    }

    /// How many bytes of a string follow that mean only themselves.
    fn plain_bytes(&self, quote: u8, is_long: bool, is_formatted: bool) -> usize {
        let rest = self.rest();
        let found = match (is_long, is_formatted) {
            (true, false) => memchr2(quote, b'\\', rest),
            (true, true) => memchr3(quote, b'\\', b'{', rest),
            (false, false) => memchr3(quote, b'\\', b'\n', rest),
            (false, true) => rest
                .iter()
                .position(|&it| it == quote || matches!(it, b'\\' | b'\n' | b'{')),
        };
        found.unwrap_or(rest.len())
    }

    /// From Python 3.12 on, a field may hold the quote that encloses it.
    fn skip_field(&mut self, depth: usize) {
        self.at += 1;
        let mut brackets = 0usize;
        while let Some(byte) = self.peek(0) {
            match byte {
                // What follows a colon is text again.
                b'}' | b':' if brackets == 0 => {
                    self.at += 1;
                    return;
                }
                b'"' | b'\'' if depth < MAX_STRING_DEPTH => {
                    self.string(false, depth + 1);
                }
                _ if IS_NAME_BYTE[usize::from(byte)] && depth < MAX_STRING_DEPTH => {
                    self.name_or_string(depth + 1);
                }
                _ => {
                    match byte {
                        b'(' | b'[' | b'{' => brackets += 1,
                        b')' | b']' | b'}' => brackets = brackets.saturating_sub(1),
                        _ => {}
                    }
                    self.at += 1;
                }
            }
        }
    }
}
