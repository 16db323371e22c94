//! An image as its own file has it, and what it means together with its side files.

use tiepoint_core::Result;
use tiepoint_image::{Header, Image, Source};

use super::masked::{MaskRule, Masked, Plane};
use super::orientation::Orientation;
use super::side::SideFiles;

pub enum Pixels {
    Decoded(Box<Image>),
    /// They stay in the file.
    Windows(Box<dyn Source>),
}

pub struct Stored {
    /// On the stored grid.
    pub pixels: Pixels,
    /// What the file says of them.
    pub header: Header,
    /// Only decoded pixels can be turned.
    pub orientation: Orientation,
    /// A mask band in the file, of the image's size: one for all bands, or one for each.
    pub mask: Option<Box<dyn Source>>,
    /// One for each band, if a pixel is missing only where all bands have theirs.
    pub nodata_values: Vec<f64>,
    /// Whether the values or bands differ from the stored ones, which are those that a side file speaks of.
    pub is_converted: bool,
}

impl Stored {
    pub fn new(pixels: Pixels, header: Header) -> Self {
        let orientation = Orientation::default();
        Self { pixels, header, orientation, mask: None, nodata_values: Vec::new(), is_converted: false }
    }

    pub fn decoded(image: Image) -> Self {
        let header = image.header();
        Self::new(Pixels::Decoded(Box::new(image)), header)
    }

    /// The image as GDAL understands it. A mask file may keep `cache_bytes` in memory.
    pub fn resolve(mut self, side: &SideFiles, cache_bytes: usize) -> Result<Pixels> {
        side.place(&mut self.header.georeference)?;
        if !self.is_converted {
            side.label(&mut self.header);
        }
        let rule = self.mask_rule(side, cache_bytes)?;
        let Self { pixels, mut header, orientation, .. } = self;
        header.mask = rule.kind();
        Ok(match pixels {
            Pixels::Windows(source) => Pixels::Windows(Box::new(Masked { source, header, rule })),
            Pixels::Decoded(image) => {
                let image = orientation.upright(rule.apply(&header, header.rect(), *image)?)?;
                Pixels::Decoded(Box::new(header.describe(image)))
            }
        })
    }

    /// In GDAL's order: the file's own mask, a mask file, nodata values for whole pixels, and each band's nodata.
    fn mask_rule(&mut self, side: &SideFiles, cache_bytes: usize) -> Result<MaskRule> {
        let (bands, by_nodata) = (self.header.bands, self.settle_nodata(side));
        if let Some(mask) = self.mask.take() {
            let planes = if mask.header().bands == bands { bands } else { 1 };
            return Ok(MaskRule { stored: Some(mask), planes: (0..planes).map(Plane::Stored).collect() });
        }
        let described = if self.is_converted { 1 } else { bands };
        if let Some(file) = side.mask(self.header.size, described, cache_bytes)? {
            let nodata =
                |band: usize| by_nodata.get(band).cloned().unwrap_or(Plane::Nodata(self.header.nodata));
            let plane =
                |(band, own): (usize, &Option<usize>)| own.map_or_else(|| nodata(band), Plane::Stored);
            let mut planes: Vec<_> = file.bands.iter().enumerate().map(plane).collect();
            if planes.iter().all(|plane| *plane == Plane::Stored(0)) {
                planes.truncate(1);
            }
            return Ok(MaskRule { stored: Some(file.source), planes });
        }
        let together = side.auxiliary.nodata_values.as_ref().unwrap_or(&self.nodata_values);
        let is_together = together.len() == bands && !self.is_converted;
        let planes = if is_together { vec![Plane::NodataTogether(together.clone())] } else { by_nodata };
        Ok(MaskRule { stored: None, planes })
    }

    /// Gives the header the nodata value of its bands. If they differ, it gets none, and a mask's planes are returned.
    fn settle_nodata(&mut self, side: &SideFiles) -> Vec<Plane> {
        let (own, value_bands) = (self.header.nodata, self.header.value_bands());
        let nodata = |band: usize| side.auxiliary.nodata(band).filter(|_| !self.is_converted).or(own);
        if (1..value_bands).all(|band| nodata(band).map(f64::to_bits) == nodata(0).map(f64::to_bits)) {
            self.header.nodata = nodata(0);
            return Vec::new();
        }
        self.header.nodata = None;
        (0..self.header.bands)
            .map(|band| Plane::Nodata(nodata(band).filter(|_| band < value_bands)))
            .collect()
    }
}

impl Pixels {
    pub fn into_source(self) -> Box<dyn Source> {
        match self {
            Self::Decoded(image) => image,
            Self::Windows(source) => source,
        }
    }

    pub fn into_image(self) -> Result<Image> {
        match self {
            Self::Decoded(image) => Ok(*image),
            Self::Windows(source) => {
                let header = source.header();
                source.read(header.rect()).map(|pixels| header.describe(pixels))
            }
        }
    }
}
