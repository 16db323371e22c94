//! What a photo's EXIF and XMP tags say of its camera and its place.
//!
//! | File | Does |
//! |---|---|
//! | `container` | Splits a JPEG or PNG file into its parts |
//! | `fields`, `xmp` | Read EXIF fields and XMP properties |
//! | `geotag` | Gathers what places a photo in space and in time |
//! | `lens` | Tells cameras apart, and finds the focal length |
//! | `panorama` | Recognises panoramas |
//! | `position` | Reads the GPS position and what a DJI drone adds to it |
//! | `privacy` | Removes the position from a file |

mod container;
mod fields;
mod geotag;
mod lens;
mod panorama;
mod position;
mod privacy;
#[cfg(test)]
mod tests;
mod xmp;

use std::path::Path;

use exif::Tag;
use serde::{Deserialize, Serialize};
use tiepoint_image::Image;

use self::fields::Fields;
pub use self::geotag::Geotag;
pub use self::panorama::Projection;
pub(crate) use self::panorama::has_shape_of_sphere;
pub use self::position::DroneTags;
pub(crate) use self::privacy::without_position;
use self::xmp::Xmp;

/// A photo's tags. Each is `None` where it is missing, damaged or not plausible.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tags {
    /// Equal for photos from one body and lens at one optical and digital zoom.
    pub camera: Option<String>,
    /// How the scene maps to the pixels.
    pub projection: Projection,
    /// In pixels of the photo's present size; `None` too if it was cropped, or the tags cannot be trusted.
    pub focal_length: Option<f64>,
    /// What the tags give at face value, whether or not it can be trusted.
    pub stated_focal_length: Option<f64>,
    /// Latitude and longitude in degrees.
    pub place: Option<[f64; 2]>,
    /// In metres.
    pub altitude: Option<f64>,
    /// Which way is down in the stored pixels.
    pub down: Option<[f64; 2]>,
    /// What a DJI drone adds.
    pub drone: DroneTags,
}

/// The [focal length](Tags::focal_length) of the photo at `path`, which has `size`.
pub fn focal_length(path: &Path, size: [usize; 2]) -> Option<f64> {
    crate::problem::open_file(path).ok()?;
    Tags::read(&std::fs::read(path).ok()?, size).focal_length
}

/// The Orientation tag of an EXIF block.
pub(crate) fn orientation(block: &[u8]) -> Option<u16> {
    Fields::of_block(block).number(Tag::Orientation).map(|value| value as u16)
}

fn down(fields: &Fields) -> Option<[f64; 2]> {
    match fields.number(Tag::Orientation).map(|value| value as u8) {
        Some(1) => Some([0.0, 1.0]),
        Some(3) => Some([0.0, -1.0]),
        Some(6) => Some([1.0, 0.0]),
        Some(8) => Some([-1.0, 0.0]),
        _ => None,
    }
}

impl Tags {
    /// Of a `file` whose photo has `size`.
    pub(crate) fn read(file: &[u8], size: [usize; 2]) -> Self {
        let fields = Fields::of_file(file);
        let xmp = Xmp::of_file(file, &fields);
        let (place, altitude) = position::read(&fields, &xmp);
        let projection = Projection::of_tags(&fields, &xmp, size);
        let is_pinhole = projection == Projection::Perspective && !panorama::is_from_360_camera(&fields);
        Self {
            camera: lens::identity(&fields, &xmp),
            projection,
            focal_length: lens::focal_length(&fields, &xmp, size).filter(|_| is_pinhole),
            stated_focal_length: lens::stated_focal_length(&fields, size),
            place,
            altitude,
            down: down(&fields),
            drone: DroneTags::read(&xmp),
        }
    }

    /// Of a `file` that holds `image`, whose pixels can show a sphere that no tag announces.
    pub(crate) fn of_photo(file: &[u8], image: &Image) -> Self {
        let tags = Self::read(file, [image.width(), image.height()]);
        if tags.projection != Projection::Sphere && panorama::shows_whole_sphere(image) {
            return Self { projection: Projection::Sphere, focal_length: None, ..tags };
        }
        tags
    }
}
