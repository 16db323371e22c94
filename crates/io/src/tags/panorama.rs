//! Recognises panoramas, which no pinhole camera describes.

use exif::Tag;
use serde::{Deserialize, Serialize};
use tiepoint_image::{Image, with_samples};

use super::fields::Fields;
use super::lens::is_cropped;
use super::xmp::Xmp;

/// Parts of the makes and models of cameras that take 360° photos, in lower case.
const CAMERAS_360: [&str; 14] = [
    "ricoh theta",
    "insta360",
    "arashi vision",
    "gopro max",
    "gopro fusion",
    "gear 360",
    "sm-c200",
    "sm-r210",
    "lg-r105",
    "keymission 360",
    "virb 360",
    "qoocam",
    "panono",
    "labpano",
];
/// Parts of the names of programs that stitch panoramas, in lower case.
const STITCHERS: [&str; 5] = ["hugin", "ptgui", "autopano", "microsoft ice", "image composite editor"];
/// What Apple writes into the CustomRendered tag of a panorama.
const APPLE_PANORAMA: f64 = 6.0;
/// No camera's single frame has a greater aspect ratio. The widest is 65:24.
const WIDEST_FRAME: f64 = 2.75;

/// How the scene maps to a photo's pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Projection {
    /// As through one lens.
    #[default]
    Perspective,
    /// An equirectangular panorama of the whole sphere, 360° wide and 180° high.
    Sphere,
    /// A panorama of a part of the sphere, or in an unknown projection.
    OtherPanorama,
}

impl Projection {
    pub(super) fn of_tags(fields: &Fields, xmp: &Xmp, size: [usize; 2]) -> Self {
        match xmp.text("GPano:ProjectionType").map(str::to_ascii_lowercase).as_deref() {
            Some("equirectangular") if covers_sphere(xmp, size) => Self::Sphere,
            Some("flat" | "rectilinear") => Self::Perspective,
            Some(_) => Self::OtherPanorama,
            None if is_stitched(fields, size) => Self::OtherPanorama,
            None => Self::Perspective,
        }
    }
}

/// Whether a photo is twice as wide as it is high.
pub fn has_shape_of_sphere([width, height]: [usize; 2]) -> bool {
    width.abs_diff(2 * height) <= 2
}

/// Whether an equirectangular photo is whole, by its shape and by the crop that Google's tags record.
fn covers_sphere(xmp: &Xmp, size: [usize; 2]) -> bool {
    let is_whole = |side: &str| {
        let [cropped, full] =
            ["CroppedAreaImage", "FullPano"].map(|area| xmp.number(&format!("GPano:{area}{side}Pixels")));
        cropped.zip(full).is_none_or(|(cropped, full)| (cropped - full).abs() <= 2.0)
    };
    has_shape_of_sphere(size) && is_whole("Width") && is_whole("Height")
}

/// Whether the camera is one for 360° photos. Its focal length then says nothing of a view that was cut from one.
pub fn is_from_360_camera(fields: &Fields) -> bool {
    let name = format!("{} {}", fields.text(Tag::Make), fields.text(Tag::Model)).to_lowercase();
    CAMERAS_360.iter().any(|known| name.contains(known))
}

/// Whether the EXIF tags show a panorama. They do not give its projection: a 360° camera may store two fisheye circles.
fn is_stitched(fields: &Fields, size: [usize; 2]) -> bool {
    let (make, software) = (fields.text(Tag::Make), fields.text(Tag::Software).to_lowercase());
    let is_drone = make == "DJI" || make == "Hasselblad";
    let is_swept = size[0].max(size[1]) as f64 > WIDEST_FRAME * size[0].min(size[1]) as f64
        && !fields.text(Tag::Model).is_empty();
    STITCHERS.iter().any(|known| software.contains(known))
        || make == "Apple" && fields.number(Tag::CustomRendered) == Some(APPLE_PANORAMA)
        || has_shape_of_sphere(size) && is_from_360_camera(fields)
        || (is_swept || has_shape_of_sphere(size) && is_drone) && !is_cropped(fields, size)
}

/// Whether the pixels are those of an equirectangular sphere, as in the untagged frames of a 360° video.
///
/// Its last column continues into its first, and its top and bottom rows each show little more than a point.
pub fn shows_whole_sphere(image: &Image) -> bool {
    /// The least correlation of the vertical gradients on both sides of the seam.
    const SEAM_CORRELATION: f64 = 0.5;
    /// The most that a pole's row varies, as a share of what the equator's does.
    const POLE_VARIATION: f64 = 0.6;
    /// The least brightness of the seam, as a share of the equator's. Around two fisheye circles it is black.
    const SEAM_BRIGHTNESS: f64 = 0.5;
    let (width, height, bands) = (image.width(), image.height(), image.bands());
    if !has_shape_of_sphere([width, height]) {
        return false;
    }
    let at = |x: usize, y: usize| with_samples!(image.samples(), values => Into::<f64>::into(values[(y * width + x) * bands]));
    let [top, equator, bottom] =
        [0, height / 2, height - 1].map(|y| (0..width).map(|x| at(x, y)).collect::<Vec<_>>());
    let [first, last] = [0, width - 1].map(|x| (0..height).map(|y| at(x, y)).collect::<Vec<_>>());
    let [left, right] =
        [&first, &last].map(|column| column.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>());
    covariance(&left, &right) > SEAM_CORRELATION * deviation(&left) * deviation(&right)
        && deviation(&top).max(deviation(&bottom)) < POLE_VARIATION * deviation(&equator)
        && mean(&first) > SEAM_BRIGHTNESS * mean(&equator)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f64>() / a.len() as f64
}

fn deviation(values: &[f64]) -> f64 {
    covariance(values, values).sqrt()
}
