//! Makes the `tiff` crate give every band as it is stored.
//!
//! It does so only for MinIsBlack files: it refuses palettes, and drops the bands that follow RGB.
//! So it is shown the file with that value in the PhotometricInterpretation tag.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use tiff::tags::{PhotometricInterpretation, Tag, Type, ValueBuffer};

use crate::image::read::Input;
use crate::image::short_tag::{self, ShortTag};
use crate::problem::{Problem, Reading};

pub type Decoder = tiff::decoder::Decoder<AsMinIsBlack>;

/// A TIFF file, of which each thread can have its own decoder.
pub struct RawFile<'a> {
    path: &'a Path,
    photometric: ShortTag,
}

impl<'a> RawFile<'a> {
    pub fn new(input: &mut Input<'a>) -> Reading<Self> {
        let photometric = short_tag::find(&mut input.reader, Tag::PhotometricInterpretation.to_u16())?
            .ok_or_else(|| Problem::damaged("no PhotometricInterpretation tag"))?;
        Ok(Self { path: input.path, photometric })
    }

    /// The file's true PhotometricInterpretation.
    pub fn photometric(&self) -> u16 {
        self.photometric.value
    }

    pub fn decoder(&self) -> Reading<Decoder> {
        let reader = BufReader::with_capacity(1 << 15, File::open(self.path)?);
        Ok(Decoder::new(AsMinIsBlack { reader, position: 0, tag: self.photometric })?)
    }
}

/// A file with the two bytes of `tag` replaced.
pub struct AsMinIsBlack {
    reader: BufReader<File>,
    position: u64,
    tag: ShortTag,
}

impl Read for AsMinIsBlack {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let value = PhotometricInterpretation::BlackIsZero.to_u16();
        let bytes = if self.tag.big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
        for (position, byte) in (self.tag.position..).zip(bytes) {
            if (self.position..self.position + count as u64).contains(&position) {
                buffer[(position - self.position) as usize] = byte;
            }
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for AsMinIsBlack {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.position = self.reader.seek(target)?;
        Ok(self.position)
    }
}

/// The bytes of a tag's value; none if the tag is absent.
pub fn tag_bytes(decoder: &mut Decoder, tag: Tag) -> Reading<Vec<u8>> {
    let mut buffer = ValueBuffer::empty(Type::BYTE);
    decoder.image_ifd().find_tag_buf(tag, &mut buffer)?;
    Ok(buffer.as_bytes().to_vec())
}
