//! Reads a one-file bundle of PyInstaller: a small program, and after it a zlib stream for each file.
//!
//! The table of contents comes last, so streams are found by their first bytes and libraries go by their sonames.

use super::members::Members;
use crate::{
    elf, fatbin,
    window::{self, Window},
};
use flate2::{Decompress, FlushDecompress, bufread::ZlibDecoder};
use memchr::memmem;
use std::io;

/// Every bootloader sets `sys._MEIPASS`.
const MARKER: &[u8] = b"_MEIPASS";

/// Deflate with the usual window, and then one of the four levels.
const ZLIB_METHOD: u8 = 0x78;
const ZLIB_LEVELS: [u8; 4] = [0x01, 0x5e, 0x9c, 0xda];

/// It holds the code tables of a stream's first block, and its first few bytes.
const TRIAL_BYTES: usize = 1024;

/// A trial takes about as long as unpacking this much.
const TRIAL_COST: u64 = 8 << 10;

/// `None` for any other ELF file.
pub(super) fn end_of_bootloader(window: &mut Window) -> io::Result<Option<u64>> {
    let size = window.size;
    let Some(end) = elf::extent::end_of_program(window.fill(elf::START_BYTES)?) else {
        return Ok(None);
    };
    if end > size.min(window::CAPACITY as u64) {
        return Ok(None);
    }
    let program = &window.fill(end as usize)?[..end as usize];
    // A program that has kernels merely mentions it.
    let is_bootloader =
        memmem::find(program, MARKER).is_some() && memmem::find(program, &fatbin::MAGIC).is_none();
    Ok(is_bootloader.then_some(end))
}

pub(super) fn read(window: &mut Window, members: &mut Members) -> io::Result<()> {
    let mut decoder = Decompress::new(true);
    while find_stream(window)? {
        members.allowance.spend(TRIAL_COST)?;
        if !holds_elf(window.fill(TRIAL_BYTES)?, &mut decoder) {
            window.skip(1)?;
            continue;
        }
        let unnamed = format!("unnamed{}.so", members.found.len());
        if let Some(facts) = members.read(&unnamed, None, ZlibDecoder::new(&mut *window))? {
            members.add(facts.binary.soname.clone().unwrap_or(unnamed), facts)?;
        }
    }
    Ok(())
}

/// Goes on to where one may start. False at the end of the file.
fn find_stream(window: &mut Window) -> io::Result<bool> {
    loop {
        let bytes = window.fill(2)?;
        if bytes.len() < 2 {
            return Ok(false);
        }
        let last = bytes.len() - 1;
        let mut starts = memchr::memchr_iter(ZLIB_METHOD, &bytes[..last]);
        let found = starts.find(|at| ZLIB_LEVELS.contains(&bytes[at + 1]));
        window.skip(found.unwrap_or(last) as u64)?;
        if found.is_some() {
            return Ok(true);
        }
    }
}

fn holds_elf(stream: &[u8], decoder: &mut Decompress) -> bool {
    let mut start = [0; elf::MAGIC.len()];
    decoder.reset(true);
    let stream = &stream[..stream.len().min(TRIAL_BYTES)];
    let result = decoder.decompress(stream, &mut start, FlushDecompress::None);
    result.is_ok() && start == elf::MAGIC
}
