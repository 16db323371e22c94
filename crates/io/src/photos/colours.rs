//! The colours of a photo, in 8 bits.

use serde::{Deserialize, Serialize};
use tiepoint_core::Result;
use tiepoint_image::{Image, Sample, SampleType, Samples, with_samples};

use super::{Fingerprint, PhotoFile, StoredPhoto, masks};
use crate::Tags;
use crate::image::{Orientation, decode_image};

/// The values that may stand for white in a photo that is not 8-bit: a float's, and those of 8, 12, 14 and 16 bits.
const WHITES: [f64; 5] = [1.0, 255.0, 4095.0, 16383.0, 65535.0];

/// The colours of a photo's keypoints, which a database does not hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeypointColours {
    /// One for each keypoint.
    pub colours: Vec<[u8; 3]>,
    /// Whether a mask or transparency leaves out any of the photo.
    pub is_masked: bool,
}

/// All pixels of a photo, row after row.
pub struct ColourPhoto {
    /// The width and the height.
    pub size: [usize; 2],
    /// Red, green and blue.
    pub colours: Vec<[u8; 3]>,
    /// False where a mask or transparency leaves a pixel out.
    pub validity: Option<Vec<bool>>,
    /// Of the bytes that gave them.
    pub fingerprint: Fingerprint,
}

impl PhotoFile {
    /// Reads its colours and applies its mask. It stays as it is stored, unless `upright` asks for the quarter turn of
    /// a photo that [lies on its side](Self::lies_on_its_side).
    pub fn read_colours(&self, upright: bool) -> Result<ColourPhoto> {
        let (bytes, fingerprint) = self.bytes()?;
        let mut image = decode_image(&self.path, &bytes).map_err(|problem| problem.about(&self.path))?;
        let tags = Tags::read(&bytes, [image.width(), image.height()]);
        self.mask.iter().try_for_each(|mask| masks::apply(mask, &mut image, &tags))?;
        if let Some(orientation) = quarter_turn(&tags).filter(|_| upright) {
            image = orientation.upright(image)?;
        }
        let (size, validity) = ([image.width(), image.height()], image.validity());
        Ok(ColourPhoto { size, colours: into_rgb_pixels(image), validity, fingerprint })
    }

    /// Whether its EXIF orientation asks for a quarter turn. `size` is the one that it is stored in.
    pub fn lies_on_its_side(&self, size: [usize; 2]) -> Result<bool> {
        Ok(quarter_turn(&Tags::read(&self.bytes()?.0, size)).is_some())
    }
}

fn quarter_turn(tags: &Tags) -> Option<Orientation> {
    match tags.down? {
        [1.0, _] => Some(Orientation(6)),
        [-1.0, _] => Some(Orientation(8)),
        _ => None,
    }
}

/// As [`rgb_pixels`], with no copy of an image that has them already.
fn into_rgb_pixels(image: Image) -> Vec<[u8; 3]> {
    if (image.bands(), image.value_bands(), image.sample_type()) != (3, 3, SampleType::U8) {
        return rgb_pixels(&image);
    }
    let Samples::U8(bytes) = image.into_samples() else { unreachable!("its type is known") };
    bytemuck::try_cast_vec(bytes).unwrap_or_else(|(_, bytes)| bytes.as_chunks().0.to_vec())
}

impl StoredPhoto {
    /// The `keypoints` count from the corner of the first pixel.
    pub fn keypoint_colours(&self, keypoints: impl Iterator<Item = [f32; 2]>) -> KeypointColours {
        let [width, height] = [self.image.width(), self.image.height()];
        let indices =
            keypoints.map(|[x, y]| (y as usize).min(height - 1) * width + (x as usize).min(width - 1));
        let colours = match &self.ycbcr {
            Some(ycbcr) => indices.map(|index| rgb_from_ycbcr(ycbcr_pixels(ycbcr)[index])).collect(),
            None => {
                let pixels = rgb_pixels(&self.image);
                indices.map(|index| pixels[index]).collect()
            }
        };
        KeypointColours { colours, is_masked: self.image.validity().is_some() }
    }

    /// The colours of all pixels, row after row.
    pub fn colours(&self) -> Vec<[u8; 3]> {
        match &self.ycbcr {
            Some(ycbcr) => ycbcr_pixels(ycbcr).iter().copied().map(rgb_from_ycbcr).collect(),
            None => rgb_pixels(&self.image),
        }
    }
}

fn ycbcr_pixels(ycbcr: &Image) -> &[[u8; 3]] {
    let Samples::U8(bytes) = ycbcr.samples() else { unreachable!("JPEG has 8 bits") };
    bytes.as_chunks().0
}

/// The first band of a JPEG's YCbCr.
pub(super) fn luma(ycbcr: &Image) -> Result<Image> {
    let levels = ycbcr_pixels(ycbcr).iter().map(|pixel| pixel[0]).collect();
    let mut luma = Image::new(ycbcr.width(), ycbcr.height(), 1, levels)?;
    luma.set_mask(ycbcr.validity()).map(|()| luma)
}

fn rgb_from_ycbcr([luma, blue, red]: [u8; 3]) -> [u8; 3] {
    tiepoint_image::ycbcr::to_rgb(luma.into(), [blue, red])
}

/// The first three bands of each pixel, or else its first band three times.
pub(super) fn rgb_pixels(image: &Image) -> Vec<[u8; 3]> {
    fn scaled<T: Sample>(values: &[T], image: &Image) -> Vec<[u8; 3]> {
        let bands = if image.value_bands() >= 3 { [0, 1, 2] } else { [0; 3] };
        let pixels = values.chunks_exact(image.bands()).map(|pixel| bands.map(|band| pixel[band].into()));
        let white = match image.samples() {
            Samples::U8(_) => 255.0,
            _ => {
                let brightest =
                    pixels.clone().flatten().filter(|value| value.is_finite()).fold(0.0, f64::max);
                WHITES.into_iter().find(|&white| white >= brightest).unwrap_or(brightest)
            }
        };
        pixels.map(|pixel| pixel.map(|value| (value * (255.0 / white) + 0.5) as u8)).collect()
    }
    with_samples!(image.samples(), values => scaled(values, image))
}
