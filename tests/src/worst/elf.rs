//! Shared libraries that no linker would write.

const HEADER_BYTES: usize = 64;
const SEGMENT_BYTES: usize = 56;
const SYMBOL_BYTES: usize = 24;
const STRINGS_AT: usize = HEADER_BYTES + 4 * SEGMENT_BYTES;

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const READ_ONLY: u32 = 4;
const WRITABLE: u32 = 6;
const DT_NEEDED: u64 = 1;
const DT_STRTAB: u64 = 5;
const DT_RUNPATH: u64 = 29;
const SHT_STRTAB: u32 = 3;
const SHT_DYNSYM: u32 = 11;
const GLOBAL_FUNCTION: u8 = 0x12;

#[derive(Default)]
pub struct Library {
    pub needed: Vec<String>,
    pub runpath: Option<String>,
    /// Each name is in the table this many times.
    pub imports: Vec<(String, usize)>,
    pub exports: Vec<(String, usize)>,
    pub device_code: Vec<u8>,
    /// It is padded to this. Its segments say that both its start and its end may hold tables.
    pub size: usize,
}

impl Library {
    pub fn needing(name: &str) -> Self {
        Self {
            needed: vec![name.to_owned()],
            ..Self::default()
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut file = vec![0; STRINGS_AT + 1];
        let mut dynamic = vec![DT_STRTAB, STRINGS_AT as u64];
        for name in &self.needed {
            dynamic.extend([DT_NEEDED, add_string(&mut file, name).into()]);
        }
        if let Some(runpath) = &self.runpath {
            dynamic.extend([DT_RUNPATH, add_string(&mut file, runpath).into()]);
        }
        let mut symbols = vec![0; SYMBOL_BYTES];
        for (section, names) in [(0, &self.imports), (1, &self.exports)] {
            for (name, count) in names {
                let mut symbol = [0; SYMBOL_BYTES];
                put(&mut symbol, 0, &add_string(&mut file, name).to_le_bytes());
                put(&mut symbol, 4, &[GLOBAL_FUNCTION, 0, section]);
                symbols.extend(symbol.repeat(*count));
            }
        }
        let strings = (STRINGS_AT, file.len() - STRINGS_AT);
        let dynamic = add_part(&mut file, &words(&dynamic));
        let symbols = add_part(&mut file, &symbols);
        add_part(&mut file, &self.device_code);
        file.extend(vec![0; self.size.saturating_sub(file.len())]);
        let sections = [
            vec![0; 64],
            section(SHT_STRTAB, strings),
            section(SHT_DYNSYM, symbols),
        ];
        let (sections_at, _) = add_part(&mut file, &sections.concat());
        let segments = [
            segment(PT_LOAD, READ_ONLY, (0, file.len())),
            segment(PT_LOAD, WRITABLE, (0, 0)),
            segment(PT_LOAD, WRITABLE, (0, 0)),
            segment(PT_DYNAMIC, WRITABLE, dynamic),
        ];
        put(&mut file, 0, &header(sections_at));
        put(&mut file, HEADER_BYTES, &segments.concat());
        file
    }
}

/// A fatbin container with a cubin for each of these targets, none of which has a payload.
pub fn container(targets: impl IntoIterator<Item = u32>) -> Vec<u8> {
    const ENTRY_BYTES: u8 = 48;
    let mut entries = Vec::new();
    for target in targets {
        let mut entry = [0; ENTRY_BYTES as usize];
        put(&mut entry, 0, &[2, 0, 0, 0, ENTRY_BYTES]);
        put(&mut entry, 28, &target.to_le_bytes());
        entries.extend(entry);
    }
    let magic = vec![0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
    [magic, words(&[entries.len() as u64]), entries].concat()
}

/// An offset and a length.
type Part = (usize, usize);

fn header(sections_at: usize) -> Vec<u8> {
    let identity = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec();
    let offsets = words(&[0, HEADER_BYTES as u64, sections_at as u64]);
    let sizes_and_counts = vec![0, 0, 0, 0, 64, 0, 56, 0, 4, 0, 64, 0, 3, 0, 1, 0];
    [identity, offsets, sizes_and_counts].concat()
}

fn segment(kind: u32, flags: u32, (offset, length): Part) -> Vec<u8> {
    let (offset, length) = (offset as u64, length as u64);
    let first = u64::from(kind) | u64::from(flags) << 32;
    words(&[first, offset, offset, offset, length, length, 8])
}

/// It has no name, and links to the strings.
fn section(kind: u32, (offset, length): Part) -> Vec<u8> {
    let first = u64::from(kind) << 32;
    words(&[
        first,
        0,
        0,
        offset as u64,
        length as u64,
        1,
        8,
        SYMBOL_BYTES as u64,
    ])
}

fn add_string(file: &mut Vec<u8>, text: &str) -> u32 {
    let at = file.len() - STRINGS_AT;
    file.extend(text.as_bytes());
    file.push(0);
    at as u32
}

fn add_part(file: &mut Vec<u8>, bytes: &[u8]) -> Part {
    let at = file.len().next_multiple_of(8);
    file.resize(at, 0);
    file.extend(bytes);
    (at, bytes.len())
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|it| it.to_le_bytes()).collect()
}

fn put(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}
