//! Makes an image's mask from a mask band, or from nodata values that one number cannot express.

use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{
    Header, Image, MaskKind, Sample, Source, is_nodata, join_planes, nodata_as, with_samples,
};

/// Where one plane of a mask comes from.
#[derive(Clone, PartialEq)]
pub enum Plane {
    /// This band of the mask's own image, which is 0 where there is no data.
    Stored(usize),
    /// The samples of the plane's band that differ from this nodata value.
    Nodata(Option<f64>),
    /// The pixels in which some band differs from its value here.
    NodataTogether(Vec<f64>),
}

#[derive(Default)]
pub struct MaskRule {
    /// The mask's own image, of the same size as the image.
    pub stored: Option<Box<dyn Source>>,
    /// None, one for all bands, or one for each.
    pub planes: Vec<Plane>,
}

impl MaskRule {
    pub fn kind(&self) -> Option<MaskKind> {
        match self.planes.len() {
            0 => None,
            1 => Some(MaskKind::PerPixel),
            _ => Some(MaskKind::PerBand),
        }
    }

    /// Gives `pixels`, which are `window` of the image of `header`, their mask, opacity and nodata.
    pub fn apply(&self, header: &Header, window: Rect, mut pixels: Image) -> Result<Image> {
        (pixels.alpha, pixels.nodata) = (header.alpha, header.nodata);
        if self.planes.is_empty() {
            return Ok(pixels);
        }
        let stored = self.stored.as_ref().map(|stored| stored.read(window)).transpose()?;
        let bands = pixels.bands();
        let flags = |(band, plane): (usize, &Plane)| {
            match plane {
            &Plane::Stored(own) => stored.as_ref().map(|mask| {
                with_samples!(mask.samples(), values => differing(&values[own..], mask.bands(), &[Some(0.0)]))
            }),
            &Plane::Nodata(nodata) => {
                Some(with_samples!(pixels.samples(), values => differing(&values[band..], bands, &[nodata])))
            }
            Plane::NodataTogether(nodata) => {
                let nodata: Vec<_> = nodata.iter().copied().map(Some).collect();
                Some(with_samples!(pixels.samples(), values => differing(values, bands, &nodata)))
            }
        }
        };
        let mask = join_planes(self.planes.iter().enumerate().map(flags), window.size().iter().product());
        pixels.set_mask(Some(mask)).map(|()| pixels)
    }
}

/// For each pixel of `bands` values, whether one of its first values differs from the `nodata` in its place.
fn differing<T: Sample>(values: &[T], bands: usize, nodata: &[Option<f64>]) -> Vec<bool> {
    let nodata: Vec<Option<T>> = nodata.iter().map(|&value| nodata_as(value)).collect();
    let differs = |pixel: &[T]| pixel.iter().zip(&nodata).any(|(&value, &nodata)| !is_nodata(value, nodata));
    values.chunks(bands).map(differs).collect()
}

/// A file's windows, with what its mask band and its side files add.
pub struct Masked {
    pub source: Box<dyn Source>,
    pub header: Header,
    pub rule: MaskRule,
}

impl Source for Masked {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.rule.apply(&self.header, window, self.source.read(window)?)
    }
}
