//! Unpacks zstd, whose frames say how much memory that takes: the *window* of output that they may refer back to.

use crate::{Error, limits};
use std::io::{self, BufRead, Read};
use zstd::zstd_safe;

/// `ZSTD_error_frameParameter_windowTooLarge`, as zstd's functions return it.
const WINDOW_TOO_LARGE: usize = 16usize.wrapping_neg();

/// In a frame's descriptor: the window is the whole content.
const SINGLE_SEGMENT: u8 = 0x20;

pub(super) struct Decoder<R> {
    inner: zstd::Decoder<'static, R>,
    /// The most that any frame may ask for.
    window: u64,
}

impl<R: BufRead> Decoder<R> {
    /// Memory is set aside before a layer is read, so a window above the ordinary must show in the first frame.
    pub(super) fn new(mut stored: R) -> io::Result<Self> {
        let first = first_window(stored.fill_buf()?).unwrap_or(0);
        let window = first
            .clamp(limits::ORDINARY_WINDOW_BYTES, limits::WINDOW_BYTES)
            .next_power_of_two();
        let mut inner = zstd::Decoder::with_buffer(stored)?;
        inner.window_log_max(window.ilog2())?;
        Ok(Self { inner, window })
    }
}

impl<R> Decoder<R> {
    pub(super) fn extra_bytes(&self) -> u64 {
        self.window - limits::ORDINARY_WINDOW_BYTES
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.inner.read(buffer) {
            // The crate passes on the text of an error, and not its code.
            Err(error) if error.to_string() == zstd_safe::get_error_name(WINDOW_TOO_LARGE) => {
                Err(io::Error::other(Error::Window(self.window)))
            }
            other => other,
        }
    }
}

/// As RFC 8878 lays out a frame's header. Skippable frames may come first.
fn first_window(mut bytes: &[u8]) -> Option<u64> {
    while let [0x50..=0x5f, 0x2a, 0x4d, 0x18, rest @ ..] = bytes {
        let (size, content) = rest.split_first_chunk()?;
        bytes = content.get(u32::from_le_bytes(*size) as usize..)?;
    }
    let [_, _, _, _, descriptor, window, ..] = *bytes else {
        return None;
    };
    if descriptor & SINGLE_SEGMENT != 0 {
        return zstd_safe::get_frame_content_size(bytes).ok()?;
    }
    let base = 1024u64 << (window >> 3);
    Some(base + base / 8 * u64::from(window & 7))
}
