//! A file that many threads read at once, each at its own position.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::sync::Arc;

#[derive(Clone)]
pub enum SharedFile {
    OnDisk(Arc<File>),
    InMemory(Arc<[u8]>),
}

/// A run of a file's bytes. Its positions are the file's.
pub struct Part {
    pub file: SharedFile,
    offset: u64,
    end: u64,
}

impl SharedFile {
    pub fn new(file: File) -> Self {
        Self::OnDisk(Arc::new(file))
    }

    pub fn part(&self, offset: u64, length: u64) -> Part {
        Part { file: self.clone(), offset, end: offset.saturating_add(length) }
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.part(offset, buffer.len() as u64).read_exact(buffer)
    }
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.end.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        if most == 0 {
            return Ok(0);
        }
        let buffer = &mut buffer[..most];
        let count = match &self.file {
            #[cfg(unix)]
            SharedFile::OnDisk(file) => std::os::unix::fs::FileExt::read_at(&**file, buffer, self.offset)?,
            #[cfg(windows)]
            SharedFile::OnDisk(file) => {
                std::os::windows::fs::FileExt::seek_read(&**file, buffer, self.offset)?
            }
            SharedFile::InMemory(bytes) => {
                bytes.get(self.offset as usize..).unwrap_or_default().read(buffer)?
            }
        };
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for Part {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        let offset = match position {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.end.checked_add_signed(step),
        };
        self.offset = offset.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
