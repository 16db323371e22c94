//! Where a photo was taken: its GPS tags, and what a DJI drone adds to them in XMP.

use exif::Tag;
use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::xmp::Xmp;

/// The RTK flag of a receiver that has no position.
const NO_SOLUTION: u8 = 0;

/// What a DJI drone records of a photo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DroneTags {
    /// The height above the take-off point, in metres.
    pub relative_height: Option<f64>,
    /// The gimbal's yaw, pitch and roll in degrees, from north, east and down. A pitch of −90 looks straight down.
    pub gimbal: [Option<f64>; 3],
    /// The RTK solution: 0 for none, 16 for a single point, 32 to 49 for a float and 50 for a fixed one.
    pub rtk_flag: Option<u8>,
    /// The standard deviations of the position towards east, north and up, in metres, if there is a solution.
    pub rtk_deviations: Option<[f64; 3]>,
}

impl DroneTags {
    pub(super) fn read(xmp: &Xmp) -> Self {
        let rtk_flag = dji(xmp, "RtkFlag").map(|flag| flag as u8);
        let deviation = |axis| dji(xmp, axis).filter(|&metres| metres > 0.0 && rtk_flag != Some(NO_SOLUTION));
        let deviations = || Some([deviation("RtkStdLon")?, deviation("RtkStdLat")?, deviation("RtkStdHgt")?]);
        Self {
            relative_height: dji(xmp, "RelativeAltitude"),
            gimbal: ["GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree"].map(|name| dji(xmp, name)),
            rtk_flag,
            rtk_deviations: deviations(),
        }
    }
}

fn dji(xmp: &Xmp, name: &str) -> Option<f64> {
    xmp.number(&format!("drone-dji:{name}"))
}

/// The latitude and longitude, and the altitude.
///
/// EXIF comes first, since programs that correct positions after a flight write there.
pub fn read(fields: &Fields, xmp: &Xmp) -> (Option<[f64; 2]>, Option<f64>) {
    // A receiver without a fix writes zeros, or marks its reading as void.
    let is_fix = |place: &[f64; 2]| {
        *place != [0.0; 2]
            && place[0].abs() <= 90.0
            && place[1].abs() <= 180.0
            && fields.text(Tag::GPSStatus) != "V"
    };
    let place = exif_place(fields).filter(is_fix).or_else(|| dji_place(xmp).filter(is_fix));
    // The references 1 and 3 mean below the ellipsoid and below sea level.
    let is_below = matches!(fields.number(Tag::GPSAltitudeRef), Some(1.0 | 3.0));
    let altitude =
        fields.number(Tag::GPSAltitude).map(|metres| if is_below { -metres.abs() } else { metres });
    (place, place.and(altitude.or_else(|| dji(xmp, "AbsoluteAltitude"))))
}

fn exif_place(fields: &Fields) -> Option<[f64; 2]> {
    let angle = |tag: Tag, side: Tag, negative: char| {
        let parts = fields.numbers(tag)?.into_iter().zip([1.0, 60.0, 3600.0]);
        let degrees: f64 = parts.map(|(part, per_degree)| part / per_degree).sum();
        Some(if fields.text(side).to_uppercase().starts_with(negative) { -degrees.abs() } else { degrees })
    };
    Some([
        angle(Tag::GPSLatitude, Tag::GPSLatitudeRef, 'S')?,
        angle(Tag::GPSLongitude, Tag::GPSLongitudeRef, 'W')?,
    ])
}

fn dji_place(xmp: &Xmp) -> Option<[f64; 2]> {
    let any = |names: &[&str]| names.iter().find_map(|name| dji(xmp, name));
    // Some of DJI's firmware misspells the longitude.
    Some([any(&["GpsLatitude", "Latitude"])?, any(&["GpsLongitude", "GpsLongtitude", "Longitude"])?])
}
