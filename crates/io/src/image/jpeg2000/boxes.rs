//! The boxes of a JP2 file that the decoder does not show (ISO/IEC 15444-1, annex I).

use tiepoint_image::Georeference;

use super::{END_OF_CODESTREAM, gml};
use crate::image::colours::{ALPHA, GREY, RGB, UNDEFINED};
use crate::image::tiff;
use crate::problem::{Problem, Reading};

/// Marks the box of GeoJP2, which holds a GeoTIFF of one pixel.
const GEO_JP2: [u8; 16] = 0xb14b_f8bd_083d_4b43_a5ae_8cd7_d5a6_ce03_u128.to_be_bytes();
/// GMLJP2 has its text in a box within two others.
const DEEPEST: usize = 2;
/// The method of a colour specification that names its space by a number, and some of those numbers.
const ENUMERATED: u8 = 1;
const CMYK: u32 = 12;
const YCCK: u32 = 13;
const LAB: u32 = 14;
const SRGB: u32 = 16;
const GREYSCALE: u32 = 17;
const SYCC: u32 = 18;
/// The types of channels.
const COLOUR: u16 = 0;
const OPACITY: u16 = 1;
const PREMULTIPLIED_OPACITY: u16 = 2;

#[derive(Default)]
pub struct Contents<'a> {
    pub codestream: &'a [u8],
    pub palette: bool,
    /// The number of an enumerated colour space.
    colour_space: Option<u32>,
    /// The entries of the channel definition: the index of a component, its type, and the colour that it belongs to.
    channels: &'a [[u8; 6]],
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

    /// Whether the decoder must turn the components into colours.
    pub fn needs_conversion(&self) -> bool {
        self.palette || matches!(self.colour_space, Some(YCCK | LAB | SYCC))
    }

    pub fn is_cmyk(&self) -> bool {
        matches!(self.colour_space, Some(CMYK | YCCK))
    }

    /// The colour interpretation of a component, as GDAL gives it. It is empty where the file says nothing.
    pub fn colour(&self, band: usize, bands: usize) -> &'static str {
        let numbers = |entry: &[u8; 6]| [0, 2, 4].map(|at| u16::from_be_bytes([entry[at], entry[at + 1]]));
        let channel = self.channels.iter().map(numbers).find(|entry| usize::from(entry[0]) == band);
        let primary = |index: usize| RGB.get(index).copied().unwrap_or(UNDEFINED);
        match (channel, self.colour_space) {
            (Some([_, OPACITY | PREMULTIPLIED_OPACITY, _]), _) => ALPHA,
            (_, Some(GREYSCALE)) if bands <= 2 => GREY,
            (Some([_, COLOUR, colour @ 1..=3]), Some(SRGB)) => primary(usize::from(colour) - 1),
            (None, Some(SRGB)) if self.channels.is_empty() => primary(band),
            (_, Some(SRGB | GREYSCALE)) => UNDEFINED,
            _ => "",
        }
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
                b"colr" => {
                    if let [ENUMERATED, _, _, a, b, c, d, ..] = *body {
                        self.colour_space.get_or_insert(u32::from_be_bytes([a, b, c, d]));
                    }
                }
                b"cdef" => self.channels = body.get(2..).unwrap_or_default().as_chunks().0,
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
