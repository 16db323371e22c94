//! Text, a line or a run of whole lines at a time.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2, memrchr};

use crate::problem::{Problem, Reading};

/// How much of a file [`Lines::sample`] shows.
pub const SAMPLE_BYTES: usize = 1 << 16;
const LONGEST_LINE: usize = 1 << 24;

pub struct Lines {
    reader: Box<dyn Read>,
    buffer: Vec<u8>,
    /// Where the lines not yet taken start in `buffer`.
    start: usize,
    exhausted: bool,
    /// What ends a line: a carriage return in files from old Macs, else a line feed.
    pub ending: u8,
    /// The lines taken so far.
    pub taken: usize,
    /// Their length in bytes.
    pub offset: u64,
}

impl Lines {
    /// The lines of the bytes as they are.
    pub fn new(reader: impl Read + 'static) -> Reading<Self> {
        let (reader, buffer) = (Box::new(reader), Vec::new());
        let mut lines =
            Self { reader, buffer, start: 0, exhausted: false, ending: b'\n', taken: 0, offset: 0 };
        lines.fill(SAMPLE_BYTES)?;
        let first = memchr2(b'\r', b'\n', &lines.buffer).map(|end| &lines.buffer[end..]);
        if matches!(first, Some([b'\r', next, ..]) if *next != b'\n') {
            lines.ending = b'\r';
        }
        Ok(lines)
    }

    /// The lines as UTF-8, of a file that may be marked as UTF-8 or UTF-16.
    pub fn decoded(reader: impl Read + 'static) -> Reading<Self> {
        Self::new(decoder(reader))
    }

    /// The next few hundred lines, which stay to be taken.
    pub fn sample(&mut self) -> Reading<impl Iterator<Item = &[u8]>> {
        let length = self.whole_lines(SAMPLE_BYTES)?;
        Ok(split_lines(&self.buffer[self.start..][..length], self.ending))
    }

    /// Takes up to `most` lines, of about `bytes` in all. They are empty at the end of the file.
    pub fn take(&mut self, most: u64, bytes: usize) -> Reading<&[u8]> {
        let whole = self.whole_lines(bytes)?;
        let run = &self.buffer[self.start..][..whole];
        let unended = run.last().is_some_and(|&last| last != self.ending);
        let count = memchr_iter(self.ending, run).count() + usize::from(unended);
        let (count, length) = match usize::try_from(most) {
            Ok(most) if most < count => {
                (most, memchr_iter(self.ending, run).take(most).last().map_or(0, |end| end + 1))
            }
            _ => (count, whole),
        };
        self.start += length;
        self.taken += count;
        self.offset += length as u64;
        Ok(&run[..length])
    }

    /// Takes one line, and trims it.
    pub fn line(&mut self) -> Reading<Option<&[u8]>> {
        let (first, line) = (self.taken == 0, self.take(1, 1)?);
        Ok((!line.is_empty()).then(|| if first { unmarked(line) } else { line }.trim_ascii()))
    }

    /// Passes `count` lines that are not blank.
    pub fn skip(&mut self, mut count: u64) -> Reading<()> {
        let ending = self.ending;
        while count > 0 {
            let run = self.take(count, 16 * SAMPLE_BYTES)?;
            if run.is_empty() {
                return Err(Problem::CutShort);
            }
            count -= split_lines(run, ending).filter(|line| !line.is_empty()).count() as u64;
        }
        Ok(())
    }

    /// The length of the next lines: those that end within `bytes`, or else one.
    fn whole_lines(&mut self, bytes: usize) -> Reading<usize> {
        self.fill(bytes)?;
        loop {
            let rest = &self.buffer[self.start..];
            if self.exhausted && rest.len() <= bytes {
                return Ok(rest.len());
            }
            match memrchr(self.ending, &rest[..bytes]).or_else(|| memchr(self.ending, rest)) {
                Some(end) => return Ok(end + 1),
                None if self.exhausted => return Ok(rest.len()),
                None if rest.len() > LONGEST_LINE => return Err(Problem::damaged("a line has no end")),
                None => self.fill(2 * rest.len())?,
            }
        }
    }

    /// Has at least `bytes` ready, unless the file ends first.
    fn fill(&mut self, bytes: usize) -> Reading<()> {
        let ready = self.buffer.len() - self.start;
        if ready < bytes && !self.exhausted {
            self.buffer.copy_within(self.start.., 0);
            self.buffer.resize(bytes.max(SAMPLE_BYTES), 0);
            self.start = 0;
            let mut filled = ready;
            while filled < self.buffer.len() && !self.exhausted {
                let count = self.reader.read(&mut self.buffer[filled..])?;
                filled += count;
                self.exhausted = count == 0;
            }
            self.buffer.truncate(filled);
        }
        Ok(())
    }
}

/// Gives UTF-8 without a mark, of text that may be marked as UTF-8 or UTF-16.
pub fn decoder(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// Without the mark that an editor may put before the header of a format that is not [decoded](Lines::decoded).
pub fn unmarked(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// The lines of `run`. A blank one is empty; the others keep their tabs, which may part empty cells.
pub fn split_lines(mut run: &[u8], ending: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr(ending, run).map_or(run.len(), |end| end + 1);
        let line = run.split_off(..length).filter(|line| !line.is_empty())?;
        Some(if line.trim_ascii_start().is_empty() { &[] } else { line })
    })
}
