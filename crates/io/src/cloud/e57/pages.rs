//! The pages of an E57 file. A physical offset counts their checksums, and a logical one does not.

use std::io::{self, Seek, Write};

use crc32c::crc32c;
use rayon::prelude::*;

use crate::cloud::read::Input;
use crate::problem::{Problem, Reading};

pub const PAGE: usize = 1024;
const PAYLOAD: usize = PAGE - 4;
/// The pages that one thread reads at a time.
const RUN: usize = 128;

pub fn logical(physical: u64) -> u64 {
    physical - physical / PAGE as u64 * 4
}

pub fn physical(logical: u64) -> u64 {
    logical + logical / PAYLOAD as u64 * 4
}

/// Reads into `buffer` the pages that hold `length` bytes from a logical offset on, and gives those bytes.
/// There are fewer if the file ends.
pub fn read<'a>(input: &Input, offset: u64, length: usize, buffer: &'a mut Vec<u8>) -> Reading<&'a [u8]> {
    let (first, skipped) = (offset / PAYLOAD as u64, (offset % PAYLOAD as u64) as usize);
    let left = (input.length / PAGE as u64).saturating_sub(first);
    buffer.resize(left.min((skipped + length).div_ceil(PAYLOAD) as u64) as usize * PAYLOAD, 0);
    buffer.par_chunks_mut(RUN * PAYLOAD).enumerate().try_for_each_init(
        Vec::new,
        |pages, (index, payloads)| {
            pages.resize(payloads.len() / PAYLOAD * PAGE, 0);
            input.file.read_at((first + (index * RUN) as u64) * PAGE as u64, pages)?;
            for (page, payload) in pages.chunks_exact(PAGE).zip(payloads.chunks_exact_mut(PAYLOAD)) {
                payload.copy_from_slice(&page[..PAYLOAD]);
                if crc32c(payload).to_be_bytes() != page[PAYLOAD..] {
                    return Err(Problem::damaged("a page does not match its checksum"));
                }
            }
            Ok(())
        },
    )?;
    Ok(buffer.get(skipped..buffer.len().min(skipped + length)).unwrap_or_default())
}

/// Cuts what it is given into pages.
pub struct Pages<W> {
    writer: W,
    /// The payload of the page under way.
    page: Vec<u8>,
    /// That of the first page, whose start is only known at the end.
    first: Option<Vec<u8>>,
    /// The logical offset of the next byte.
    pub offset: u64,
}

impl<W: Write + Seek> Pages<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, page: Vec::new(), first: None, offset: 0 }
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        while let Some(filling) = bytes.split_off(..PAYLOAD - self.page.len()) {
            self.page.extend_from_slice(filling);
            write_page(&mut self.writer, &self.page)?;
            self.first.get_or_insert_with(|| self.page.clone());
            self.page.clear();
        }
        self.page.extend_from_slice(bytes);
        Ok(())
    }

    /// Overwrites `bytes` that lie in the first page, from a logical `offset` on.
    pub fn amend(&mut self, offset: u64, bytes: &[u8]) {
        self.first.as_mut().unwrap_or(&mut self.page)[offset as usize..][..bytes.len()]
            .copy_from_slice(bytes);
    }

    /// Fills the last page, and overwrites the first bytes with what `header` makes of the file's length.
    pub fn finish(mut self, header: impl FnOnce(u64) -> Vec<u8>) -> io::Result<()> {
        self.write(&vec![0; PAYLOAD - self.page.len()])?;
        let (header, mut first) =
            (header(physical(self.offset)), self.first.expect("a page has been filled"));
        first[..header.len()].copy_from_slice(&header);
        self.writer.rewind()?;
        write_page(&mut self.writer, &first)
    }
}

fn write_page(writer: &mut impl Write, payload: &[u8]) -> io::Result<()> {
    writer.write_all(payload)?;
    writer.write_all(&crc32c(payload).to_be_bytes())
}
