//! What a TIFF image's samples mean: its PhotometricInterpretation and its extra samples.

use tiepoint_image::{Sample, Samples, with_samples};
use tiff::tags::{ExtraSamples, PhotometricInterpretation as Photometric, Tag};

use super::codec::Codec;
use super::layout::Layout;
use super::tags::{Decoder, first_value};
use crate::image::colours::{ALPHA, GREY, RGB, UNDEFINED, from_cmyk};
use crate::image::numbers::Number;
use crate::problem::{Problem, Reading};

const AS_RGB: &str = "save it as grey or RGB";

#[derive(Clone)]
pub struct Colours {
    model: Model,
    /// The kinds of the last stored bands.
    extras: Vec<u16>,
    /// Whether the last stored band is opacity.
    alpha: bool,
}

#[derive(Clone, PartialEq)]
enum Model {
    Grey,
    Rgb,
    MinIsWhite,
    Palette(Vec<[u8; 3]>),
    Cmyk,
}

/// Samples in which more is brighter.
pub struct Pixels {
    pub samples: Samples,
    pub bands: usize,
    pub alpha: bool,
    pub nodata: Option<f64>,
}

impl Colours {
    pub fn read(decoder: &mut Decoder, layout: &Layout) -> Reading<Self> {
        let photometric = Photometric::from_u16(first_value(decoder, Tag::PhotometricInterpretation, 1)?);
        let extras: Vec<u16> = decoder.find_tag_unsigned_vec(Tag::ExtraSamples)?.unwrap_or_default();
        let alpha = layout.bands > 1 && extras.last().copied().is_some_and(is_opacity);
        let integers = matches!(layout.number, Number::Unsigned(1 | 2));
        let refuse = |name: &str| Err(Problem::unsupported(format!("TIFF in {name}"), AS_RGB));
        let model = match photometric {
            Some(Photometric::BlackIsZero) => Model::Grey,
            Some(Photometric::RGB) => Model::Rgb,
            Some(Photometric::WhiteIsZero) if integers || matches!(layout.number, Number::Float(_)) => {
                Model::MinIsWhite
            }
            Some(Photometric::WhiteIsZero) => return refuse("MinIsWhite with signed or wide integers"),
            Some(Photometric::YCbCr) if matches!(layout.codec, Codec::Jpeg { .. }) && layout.planes == 1 => {
                // The chunks are converted as they are decoded.
                Model::Rgb
            }
            Some(Photometric::YCbCr) => return refuse("YCbCr without interleaved JPEG compression"),
            Some(Photometric::RGBPalette) if integers && layout.bands == 1 + usize::from(alpha) => {
                Model::Palette(palette(decoder, layout.bits)?)
            }
            Some(Photometric::CMYK) if integers && layout.bands == 4 + usize::from(alpha) => Model::Cmyk,
            Some(Photometric::RGBPalette | Photometric::CMYK) => {
                return refuse("palette or CMYK with extra bands or wide samples");
            }
            Some(Photometric::CIELab | Photometric::IccLab | Photometric::ItuLab) => return refuse("L*a*b*"),
            _ => return refuse("this colour model"),
        };
        Ok(Self { model, extras, alpha })
    }

    /// For a mask band, whose samples are taken as they are stored.
    pub fn of_mask() -> Self {
        Self { model: Model::Grey, extras: Vec::new(), alpha: false }
    }

    /// Whether the bands are the stored ones.
    pub fn keeps_bands(&self) -> bool {
        !matches!(self.model, Model::Palette(_) | Model::Cmyk)
    }

    /// The colour interpretation of a stored band.
    pub fn colour(&self, band: usize, bands: usize) -> &'static str {
        let extra = (band + self.extras.len()).checked_sub(bands).map(|index| self.extras[index]);
        match (&self.model, band) {
            (Model::Rgb, 0..3) => RGB[band],
            (_, 0) => GREY,
            _ if extra.is_some_and(is_opacity) => ALPHA,
            _ => UNDEFINED,
        }
    }

    /// What [`interpret`](Self::interpret) does that GDAL does not.
    pub fn unlike_gdal(&self, layout: &Layout) -> Option<&'static str> {
        match self.model {
            Model::MinIsWhite => Some("a MinIsWhite TIFF"),
            Model::Palette(_) => Some("a TIFF with a palette"),
            Model::Cmyk => Some("a CMYK TIFF"),
            Model::Grey | Model::Rgb => (layout.bits < 8).then_some("a TIFF of fewer than 8 bits"),
        }
    }

    pub fn interpret(&self, mut samples: Samples, mut nodata: Option<f64>, layout: &Layout) -> Pixels {
        let (mut bands, alpha) = (layout.bands, self.alpha);
        if let Model::Palette(palette) = &self.model {
            let alpha = alpha || nodata.is_some();
            let colours = with_samples!(&samples, values => look_up(values, layout, palette, nodata, alpha));
            return Pixels {
                samples: Samples::U8(colours),
                bands: 3 + usize::from(alpha),
                alpha,
                nodata: None,
            };
        }
        if let (Samples::U8(values), 1..8) = (&mut samples, layout.bits) {
            let gain = 255 / ((1 << layout.bits) - 1);
            values.iter_mut().for_each(|value| *value = value.saturating_mul(gain));
            nodata = nodata.map(|value| value * f64::from(gain));
        }
        let full = match layout.number {
            Number::Unsigned(1) => 255.0,
            Number::Unsigned(2) => f64::from((1u32 << layout.bits) - 1),
            _ => 1.0,
        };
        if matches!(self.model, Model::MinIsWhite) {
            with_samples!(&mut samples, values => invert(values, bands, full));
            nodata = nodata.map(|value| full - value);
        } else if matches!(self.model, Model::Cmyk) {
            samples = with_samples!(&samples, values => from_cmyk(values, bands, full));
            (bands, nodata) = (bands - 1, None);
        }
        Pixels { samples, bands, alpha, nodata }
    }
}

/// Whether an extra sample of this kind is opacity. libtiff takes Corel's 999 for it too.
fn is_opacity(kind: u16) -> bool {
    kind == ExtraSamples::AssociatedAlpha.to_u16()
        || kind == ExtraSamples::UnassociatedAlpha.to_u16()
        || kind == 999
}

fn palette(decoder: &mut Decoder, bits: usize) -> Reading<Vec<[u8; 3]>> {
    let levels = decoder.get_tag_u16_vec(Tag::ColorMap)?;
    let count = levels.len() / 3;
    if count < 1 << bits {
        return Err(Problem::damaged("its palette is too short"));
    }
    // The levels should have 16 bits, but old writers give 8.
    let shift = if levels.iter().all(|&level| level < 256) { 0 } else { 8 };
    Ok((0..count).map(|index| [0, 1, 2].map(|band| (levels[band * count + index] >> shift) as u8)).collect())
}

/// The palette's colours, with an opacity band if `alpha`. The nodata index is transparent.
fn look_up<T: Sample>(
    values: &[T],
    layout: &Layout,
    palette: &[[u8; 3]],
    nodata: Option<f64>,
    alpha: bool,
) -> Vec<u8> {
    let mut colours = Vec::with_capacity(values.len() / layout.bands * (3 + usize::from(alpha)));
    let opacity_gain = 255.0 / ((1 << layout.bits) - 1) as f64;
    for pixel in values.chunks_exact(layout.bands) {
        let index: f64 = pixel[0].into();
        colours.extend(palette.get(index as usize).unwrap_or(&[0; 3]));
        if alpha {
            let opacity = pixel.get(1).map_or(255, |&opacity| u8::nearest(opacity.into() * opacity_gain));
            colours.push(if Some(index) == nodata { 0 } else { opacity });
        }
    }
    colours
}

/// Inverts the first band; any others are extra samples.
fn invert<T: Sample>(values: &mut [T], bands: usize, full: f64) {
    values.iter_mut().step_by(bands).for_each(|value| *value = T::nearest(full - (*value).into()));
}
