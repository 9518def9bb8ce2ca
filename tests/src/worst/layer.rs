//! Writes a layer straight into zstd, since its tar may have gigabytes.

use std::io::Write;
use tar::EntryType;

pub struct Layer(tar::Builder<std::io::BufWriter<zstd::Encoder<'static, Vec<u8>>>>);

impl Default for Layer {
    /// With the largest window that every layer being read may have.
    fn default() -> Self {
        Self::with_window_mib(32)
    }
}

impl Layer {
    pub fn with_window_mib(mib: u32) -> Self {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(20 + mib.ilog2()).unwrap();
        let buffered = std::io::BufWriter::with_capacity(1 << 20, encoder);
        Self(tar::Builder::new(buffered))
    }

    pub fn file(&mut self, path: &str, content: impl AsRef<[u8]>) -> &mut Self {
        let content = content.as_ref();
        let mut header = header(EntryType::Regular, content.len());
        self.0.append_data(&mut header, path, content).unwrap();
        self
    }

    pub fn symlink(&mut self, path: &str, target: &str) -> &mut Self {
        self.link(EntryType::Symlink, path, target)
    }

    pub fn hard_link(&mut self, path: &str, target: &str) -> &mut Self {
        self.link(EntryType::Link, path, target)
    }

    fn link(&mut self, kind: EntryType, path: &str, target: &str) -> &mut Self {
        let mut header = header(kind, 0);
        self.0.append_link(&mut header, path, target).unwrap();
        self
    }

    pub fn finish(self) -> Vec<u8> {
        let mut buffered = self.0.into_inner().unwrap();
        buffered.flush().unwrap();
        buffered.into_parts().0.finish().unwrap()
    }
}

fn header(kind: EntryType, size: usize) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header
}
