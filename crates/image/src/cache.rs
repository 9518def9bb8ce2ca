//! Layer facts on disk, shared by every process that uses the same directory.
//!
//! An entry appears by rename, whole or not at all, and carries a checksum. Locks are the kernel's, so they
//! end with their process. Any failure here costs a scan and nothing more.

use cudafit_scan::{Digest, LAYER_VERSION, Layer, Memory};
use std::{
    fs::{self, File, TryLockError},
    io::{self, BufReader, BufWriter},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

const ENTRY: &str = "facts";
const LOCK: &str = "lock";
const PARTIAL: &str = "partial";

/// No write takes this long, so an older partial file was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(3600);

/// The kernel cannot wake a task when a lock is free.
const LOCK_POLL: Duration = Duration::from_millis(50);

#[derive(Debug, Clone)]
pub struct Cache {
    dir: PathBuf,
    max_bytes: u64,
}

/// The place of one layer's facts.
#[derive(Debug, Clone)]
pub(crate) struct Slot {
    cache: Cache,
    file: PathBuf,
}

impl Cache {
    pub fn new(dir: &Path, max_bytes: u64) -> Self {
        Self {
            dir: dir.join("layers"),
            max_bytes,
        }
    }

    /// Entries of different scopes are kept apart.
    pub(crate) fn slot(&self, scope: &str, digest: &Digest) -> Slot {
        let scope = if scope.is_empty() {
            String::new()
        } else {
            format!("-{}", &Digest::sha256(scope.as_bytes()).hex()[..32])
        };
        Slot {
            cache: self.clone(),
            file: self
                .dir
                .join(format!("v{LAYER_VERSION}-{}{scope}.{ENTRY}", digest.hex())),
        }
    }

    /// Removes the entries used longest ago until the rest fit, and what killed processes left.
    fn trim(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for child in fs::read_dir(&self.dir)?.flatten() {
            // Another process may be trimming too.
            let Ok(metadata) = child.metadata() else {
                continue;
            };
            let Ok(used) = metadata.modified() else {
                continue;
            };
            let file = child.path();
            match file.extension().and_then(|extension| extension.to_str()) {
                Some(ENTRY) => entries.push((used, metadata.len(), file)),
                Some(LOCK | PARTIAL) if used.elapsed().is_ok_and(|age| age > ABANDONED) => {
                    remove_if_possible(&file)
                }
                _ => {}
            }
        }
        entries.sort();
        let mut total = 0;
        for (_, size, file) in entries.into_iter().rev() {
            total += size;
            if total > self.max_bytes {
                remove_if_possible(&file);
            }
        }
        Ok(())
    }
}

/// Another process may have removed it first.
fn remove_if_possible(file: &Path) {
    let _ = fs::remove_file(file);
}

impl Slot {
    pub(crate) fn load(&self, memory: &Memory) -> Option<Layer> {
        let file = File::open(&self.file).ok()?;
        let text = BufReader::new(zstd::Decoder::new(&file).ok()?);
        let layer = Layer::read_from(text, memory).ok()?;
        // A read-only cache is still of use.
        let _ = file.set_modified(SystemTime::now());
        Some(layer)
    }

    pub(crate) fn store(&self, layer: &Layer) {
        if !layer.may_be_cached() {
            return;
        }
        if let Err(error) = self.write(layer).and_then(|()| self.cache.trim()) {
            tracing::warn!(%error, dir = %self.cache.dir.display(), "cannot write to the layer cache");
        }
    }

    fn write(&self, layer: &Layer) -> io::Result<()> {
        let partial = tempfile::Builder::new()
            .suffix(&format!(".{PARTIAL}"))
            .tempfile_in(&self.cache.dir)?;
        let mut encoder = zstd::Encoder::new(partial, 1)?;
        encoder.include_checksum(true)?;
        let mut text = BufWriter::new(encoder);
        layer.write_to(&mut text)?;
        text.into_inner()?.finish()?.persist(&self.file)?;
        remove_if_possible(&self.file.with_extension(LOCK));
        Ok(())
    }

    /// Waits until nobody else is scanning this layer. The lock lasts as long as the file is open.
    pub(crate) async fn lock(&self) -> Option<File> {
        fs::create_dir_all(&self.cache.dir).ok()?;
        let file = File::create(self.file.with_extension(LOCK)).ok()?;
        loop {
            match file.try_lock() {
                Ok(()) => return Some(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(_)) => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn stored(cache: &Cache, name: &str) -> Slot {
        let slot = cache.slot("", &Digest::sha256(name.as_bytes()));
        let _lock = slot.lock().await;
        slot.store(&Layer::default());
        // File times are coarse.
        tokio::time::sleep(Duration::from_millis(20)).await;
        slot
    }

    #[tokio::test]
    async fn the_entry_used_longest_ago_goes_first() {
        let dir = tempfile::tempdir().unwrap();
        let first = stored(&Cache::new(dir.path(), u64::MAX), "first").await;
        let cache = Cache::new(dir.path(), 2 * first.file.metadata().unwrap().len());
        let second = stored(&cache, "second").await;
        first.load(&Memory::default()).unwrap();
        let third = stored(&cache, "third").await;
        assert_eq!(
            [first, second, third].map(|slot| slot.load(&Memory::default()).is_some()),
            [true, false, true]
        );
    }

    #[tokio::test]
    async fn a_damaged_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let slot = stored(&Cache::new(dir.path(), u64::MAX), "layer").await;
        let whole = fs::read(&slot.file).unwrap();
        for length in 0..whole.len() {
            fs::write(&slot.file, &whole[..length]).unwrap();
            assert_eq!(slot.load(&Memory::default()), None, "cut at {length}");
        }
    }
}
