//! A nameless file, written at its end and read anywhere.

use crate::Pool;
use crate::hosting::lock;
use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher};
use fusion_core::{Error, Result};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub(crate) struct SpillFile {
    file: Mutex<File>,
    folder: PathBuf,
    key: Option<[u8; 32]>,
    pool: Pool,
}

/// The bytes of one append. The file lasts as long as any of these.
#[derive(Clone)]
pub(crate) struct Extent {
    file: Arc<SpillFile>,
    range: Range<u64>,
}

fn failed(folder: &std::path::Path, error: impl std::fmt::Display) -> Error {
    Error::Spill(format!("cannot spill to {}: {error}", folder.display()))
}

impl SpillFile {
    pub fn create(pool: &Pool) -> Result<Arc<SpillFile>> {
        let (folder, encrypts) = pool.next_folder()?;
        let file = tempfile::tempfile_in(folder).map_err(|error| failed(folder, error))?;
        let mut key = encrypts.then_some([0; 32]);
        key.iter_mut().try_for_each(|key| getrandom::fill(key)).map_err(|e| failed(folder, e))?;
        Ok(Arc::new(SpillFile {
            file: file.into(),
            folder: folder.into(),
            key,
            pool: pool.clone(),
        }))
    }

    pub fn append(self: &Arc<Self>, bytes: &[u8]) -> Result<Extent> {
        self.pool.check_cancelled()?;
        let start = self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            let mut hidden = self.key.map(|_| bytes.to_vec());
            hidden.iter_mut().for_each(|bytes| self.apply_cipher(start, bytes));
            file.write_all(hidden.as_deref().unwrap_or(bytes)).map(|()| start)
        })?;
        self.pool.note_spilled(bytes.len());
        Ok(Extent { file: self.clone(), range: start..start + bytes.len() as u64 })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let file = &mut lock(&self.file);
        work(file).map_err(|error| failed(&self.folder, error))
    }

    /// No two extents start at the same place, so that serves as the nonce.
    fn apply_cipher(&self, start: u64, bytes: &mut [u8]) {
        if let Some(key) = &self.key {
            let nonce = u128::from(start).to_le_bytes();
            ChaCha20::new(key.into(), nonce[..12].into()).apply_keystream(bytes);
        }
    }
}

impl Extent {
    pub fn read(&self) -> Result<Vec<u8>> {
        self.file.pool.check_cancelled()?;
        let mut bytes = vec![0; (self.range.end - self.range.start) as usize];
        self.file.with_file(|file| {
            file.seek(SeekFrom::Start(self.range.start))?;
            file.read_exact(&mut bytes)
        })?;
        self.file.apply_cipher(self.range.start, &mut bytes);
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SpillOptions;

    #[test]
    fn an_encrypted_file_holds_no_plain_data() {
        let secret = b"a secret ".repeat(100);
        for encrypt in [false, true] {
            let pool = Pool::new(0, SpillOptions { encrypt, ..SpillOptions::default() });
            let (file, mut stored) = (SpillFile::create(&pool).unwrap(), Vec::new());
            let extents = [(); 2].map(|()| file.append(&secret).unwrap());
            file.with_file(|file| file.rewind().and(file.read_to_end(&mut stored))).unwrap();
            assert_eq!(stored.windows(6).any(|bytes| bytes == b"secret"), !encrypt);
            // Equal rows must not show as equal.
            assert_eq!(stored[..secret.len()] == stored[secret.len()..], !encrypt);
            assert!(extents.iter().all(|extent| extent.read().unwrap() == secret));
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_full_disk_is_an_error_that_names_the_folder() {
        let file = File::options().write(true).open("/dev/full").unwrap().into();
        let full = Arc::new(SpillFile {
            file,
            folder: "/scratch".into(),
            key: None,
            pool: Pool::default(),
        });
        let message = full.append(b"rows").err().unwrap().to_string();
        assert!(message.starts_with("cannot spill to /scratch: No space left"), "{message}");
    }
}
