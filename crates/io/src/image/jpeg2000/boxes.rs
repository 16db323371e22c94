//! The boxes of a JP2 file that the decoder does not show (ISO/IEC 15444-1, annex I).

use tiepoint_image::Georeference;

use super::{END_OF_CODESTREAM, gml};
use crate::image::tiff;
use crate::problem::{Problem, Reading};

/// Marks the box of GeoJP2, which holds a GeoTIFF of one pixel.
const GEO_JP2: [u8; 16] = 0xb14b_f8bd_083d_4b43_a5ae_8cd7_d5a6_ce03_u128.to_be_bytes();
/// GMLJP2 has its text in a box within two others.
const DEEPEST: usize = 2;

#[derive(Default)]
pub struct Contents<'a> {
    pub codestream: &'a [u8],
    pub palette: bool,
    geotiff: Option<&'a [u8]>,
    texts: Vec<&'a str>,
}

impl<'a> Contents<'a> {
    /// Refuses a file that is cut short.
    pub fn of(file: &'a [u8]) -> Reading<Self> {
        let mut contents = Self::default();
        match file {
            [0xFF, ..] => contents.codestream = file,
            _ => contents.collect(file, 0)?,
        }
        let padding = contents.codestream.iter().rev().take_while(|&&byte| byte == 0).count();
        let whole = contents.codestream[..contents.codestream.len() - padding].ends_with(&END_OF_CODESTREAM);
        if whole { Ok(contents) } else { Err(Problem::CutShort) }
    }

    /// From GeoJP2 or else from GMLJP2, which is GDAL's order.
    pub fn georeference(&self) -> Reading<Option<Georeference>> {
        let tagged = self.geotiff.map(tiff::georeference_in).transpose()?.flatten();
        Ok(tagged.or_else(|| self.texts.iter().find_map(|text| gml::georeference(text))))
    }

    fn collect(&mut self, mut bytes: &'a [u8], depth: usize) -> Reading<()> {
        // Fewer bytes than a box's header, after the codestream, are padding.
        while bytes.len() >= 8 {
            let (kind, body, rest) = split_box(bytes).ok_or(Problem::CutShort)?;
            match &kind {
                b"jp2c" if self.codestream.is_empty() => self.codestream = body,
                b"pclr" => self.palette = true,
                b"uuid" => self.geotiff = self.geotiff.or(body.strip_prefix(&GEO_JP2)),
                b"xml " => self.texts.extend(str::from_utf8(body)),
                b"jp2h" | b"asoc" if depth < DEEPEST => self.collect(body, depth + 1)?,
                _ => {}
            }
            bytes = rest;
        }
        Ok(())
    }
}

/// The first box's kind and body, and what follows it.
fn split_box(bytes: &[u8]) -> Option<([u8; 4], &[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (kind, rest) = rest.split_first_chunk()?;
    let (header, length) = match u32::from_be_bytes(*length) {
        0 => (8, bytes.len()),
        1 => (16, usize::try_from(u64::from_be_bytes(*rest.first_chunk()?)).ok()?),
        length => (8, length as usize),
    };
    Some((*kind, bytes.get(header..length)?, &bytes[length..]))
}
