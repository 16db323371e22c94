//! What places a photo in space and in time.

use std::io::Read;
use std::path::Path;

use exif::{DateTime, Tag};

use super::container::JPEG_START;
use super::fields::Fields;
use super::position::{self, DroneTags};
use super::xmp::Xmp;
use crate::problem::open_file;

/// A JPEG's tags are looked for in this many bytes. Other formats may have them anywhere.
const JPEG_HEAD_BYTES: u64 = 1 << 18;

/// Where, when and how a photo was taken. Each is `None` where it is missing or damaged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Geotag {
    /// Longitude and latitude in degrees.
    pub place: Option<[f64; 2]>,
    /// In metres.
    pub altitude: Option<f64>,
    /// The stated standard deviations of the position towards east, north and up, in metres.
    pub deviations: Option<[f64; 3]>,
    /// The height above the take-off point, in metres.
    pub relative_height: Option<f64>,
    /// By the camera's clock, in seconds from one fixed moment.
    pub time: Option<f64>,
    /// Which edge is down in the stored pixels, by the Orientation tag.
    pub down: Option<[f64; 2]>,
    /// The direction of gravity by the gimbal's angles: to the right, downwards in the photo, and along the view.
    pub gravity: Option<[f64; 3]>,
}

impl Geotag {
    /// That of the photo at `path`. A file that cannot be read has none.
    pub fn read(path: &Path) -> Self {
        let bytes = || {
            let (mut file, mut bytes) = (open_file(path).ok()?.0, Vec::new());
            file.by_ref().take(JPEG_HEAD_BYTES).read_to_end(&mut bytes).ok()?;
            if !bytes.starts_with(JPEG_START) {
                file.read_to_end(&mut bytes).ok()?;
            }
            Some(bytes)
        };
        bytes().map(|bytes| Self::of_file(&bytes)).unwrap_or_default()
    }

    pub(super) fn of_file(file: &[u8]) -> Self {
        let fields = Fields::of_file(file);
        let xmp = Xmp::of_file(file, &fields);
        let ((place, altitude), drone) = (position::read(&fields, &xmp), DroneTags::read(&xmp));
        Self {
            place: place.map(|[latitude, longitude]| [longitude, latitude]),
            altitude,
            deviations: drone.rtk_deviations.or_else(|| stated_deviations(&fields, &xmp)),
            relative_height: drone.relative_height,
            time: time(&fields),
            down: super::down(&fields),
            gravity: gravity(drone.gimbal),
        }
    }
}

/// From Pix4D's tags, which senseFly and Parrot write, or from EXIF's horizontal error.
fn stated_deviations(fields: &Fields, xmp: &Xmp) -> Option<[f64; 3]> {
    let metres = |name| {
        let text = xmp.text(name)?;
        let (above, below) = text.split_once('/').unwrap_or((text, "1"));
        Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?)
            .filter(|own| own.is_normal() && *own > 0.0)
    };
    let horizontal = metres("Camera:GPSXYAccuracy").or_else(|| fields.positive(Tag::GPSHPositioningError))?;
    Some([horizontal, horizontal, metres("Camera:GPSZAccuracy").unwrap_or(2.0 * horizontal)])
}

fn time(fields: &Fields) -> Option<f64> {
    let time = DateTime::from_ascii(fields.text(Tag::DateTimeOriginal).as_bytes()).ok()?;
    let fraction = format!("0.{}", fields.text(Tag::SubSecTimeOriginal)).parse().unwrap_or(0.0);
    // Years are counted from March, so that a leap day is the last of its year.
    let months = (12 * u32::from(time.year) + u32::from(time.month)).checked_sub(3)?;
    let (year, month) = (months / 12, months % 12);
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + u32::from(time.day);
    let seconds = 3600 * u32::from(time.hour) + 60 * u32::from(time.minute) + u32::from(time.second);
    Some(86_400.0 * f64::from(days) + f64::from(seconds) + fraction)
}

fn gravity(gimbal: [Option<f64>; 3]) -> Option<[f64; 3]> {
    // Some drones write three zeros whatever their gimbal does.
    let [_, pitch, roll] = Some(gimbal).filter(|angles| *angles != [Some(0.0); 3])?;
    let (pitch, roll) = (pitch?.to_radians(), roll?.to_radians());
    Some([pitch.cos() * roll.sin(), pitch.cos() * roll.cos(), -pitch.sin()])
}
