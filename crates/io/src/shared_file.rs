//! A file that many threads read at once, each at its own position.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

#[derive(Clone)]
pub struct SharedFile(Arc<File>);

/// A run of a file's bytes.
pub struct Part {
    file: SharedFile,
    offset: u64,
    left: u64,
}

impl SharedFile {
    pub fn new(file: File) -> Self {
        Self(Arc::new(file))
    }

    pub fn part(&self, offset: u64, length: u64) -> Part {
        Part { file: self.clone(), offset, left: length }
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.part(offset, buffer.len() as u64).read_exact(buffer)
    }
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.left.min(buffer.len() as u64) as usize;
        if most == 0 {
            return Ok(0);
        }
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file.0, &mut buffer[..most], self.offset)?;
        #[cfg(windows)]
        let count =
            std::os::windows::fs::FileExt::seek_read(&*self.file.0, &mut buffer[..most], self.offset)?;
        self.offset += count as u64;
        self.left -= count as u64;
        Ok(count)
    }
}
