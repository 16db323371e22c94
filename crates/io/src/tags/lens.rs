//! Which camera took a photo, and its focal length in pixels.

use exif::{Tag, Value};

use super::fields::Fields;
use super::xmp::Xmp;

/// The diagonal of 35 mm film, in millimetres.
const FILM_DIAGONAL: f64 = 43.267;
/// The focal lengths that are believed, in diagonals of the photo.
const PLAUSIBLE_DIAGONALS: std::ops::Range<f64> = 0.2..30.0;
/// A focal-plane resolution is taken to be stale if it means a narrower view along the longer side, in degrees, or a
/// narrower sensor, in millimetres.
const NARROWEST_VIEW: f64 = 10.0;
const NARROWEST_SENSOR: f64 = 2.0;
/// Two sizes have one shape if their aspect ratios differ by less than this share.
const SHAPE_TOLERANCE: f64 = 0.02;

const RECORDED_SIZE: [Tag; 2] = [Tag::PixelXDimension, Tag::PixelYDimension];
/// Sizes that editors often leave as the camera wrote them, when they update [`RECORDED_SIZE`].
const EARLIER_SIZES: [[Tag; 2]; 2] =
    [[Tag::RelatedImageWidth, Tag::RelatedImageLength], [Tag::ImageWidth, Tag::ImageLength]];

const NAMING_TAGS: [Tag; 6] =
    [Tag::Make, Tag::Model, Tag::BodySerialNumber, Tag::LensMake, Tag::LensModel, Tag::LensSerialNumber];
/// These tell apart bodies, the lenses of a multispectral or multi-sensor camera, and photos that it has undistorted.
const NAMING_PROPERTIES: [&str; 11] = [
    "aux:SerialNumber",
    "aux:Lens",
    "aux:LensSerialNumber",
    "Camera:RigCameraIndex",
    "Camera:BandName",
    "DLS:SensorId",
    "drone-dji:CameraSerialNumber",
    "drone-dji:ImageSource",
    "drone-dji:BandName",
    "drone-dji:SensorIndex",
    "drone-dji:DewarpFlag",
];

/// Equal for photos from one body and lens at one zoom; `None` if the tags are too few to tell.
pub fn identity(fields: &Fields, xmp: &Xmp) -> Option<String> {
    let [real, equivalent] =
        [Tag::FocalLength, Tag::FocalLengthIn35mmFilm].map(|tag| fields.positive(tag).unwrap_or(0.0));
    let names = NAMING_TAGS.map(|tag| fields.text(tag)).join("|");
    let properties = NAMING_PROPERTIES.map(|name| xmp.text(name).unwrap_or_default()).join("|");
    let is_known = !fields.text(Tag::Model).is_empty() && real + equivalent > 0.0;
    is_known.then(|| format!("{names}|{properties}|{real:.3}|{equivalent:.3}|{:.2}", digital_zoom(fields)))
}

/// To two decimals. Cameras write 0, 1 or nothing if they have not zoomed.
fn digital_zoom(fields: &Fields) -> f64 {
    fields.number(Tag::DigitalZoomRatio).map_or(1.0, |ratio| (100.0 * ratio).round() / 100.0).max(1.0)
}

/// The focal length in pixels of a photo that now has `size`, if its tags can be trusted.
pub fn focal_length(fields: &Fields, xmp: &Xmp, size: [usize; 2]) -> Option<f64> {
    if xmp.text("crs:HasCrop").is_some_and(|cropped| cropped.eq_ignore_ascii_case("true")) {
        return None;
    }
    // Makers differ on whether their tags take in a digital zoom. Apple's 35 mm equivalent does, and so does Canon's
    // focal-plane resolution.
    let (zoom, make) = (digital_zoom(fields), fields.text(Tag::Make));
    if fields.positive(Tag::FocalLengthIn35mmFilm).is_some() {
        return stated_focal_length(fields, size).filter(|_| zoom == 1.0 || make == "Apple");
    }
    let (size, recorded) = (size.map(|side| side as f64), recorded_size(fields, size));
    let earlier = EARLIER_SIZES.into_iter().filter_map(|tags| fields.size(tags));
    let earlier = earlier.chain(canon_sensor_size(fields).filter(|_| make == "Canon" && zoom == 1.0));
    let taken = earlier.fold(recorded, |a, b| if diagonal(b) > diagonal(a) { b } else { a });
    let pixels_per_mm = pixels_per_mm(fields)?;
    let focal = rescaled(fields.positive(Tag::FocalLength)? * pixels_per_mm, taken, size)?;
    let view = 2.0 * (0.5 * longer(size) / focal).atan().to_degrees();
    let is_stale = view < NARROWEST_VIEW || zoom * longer(taken) / pixels_per_mm < NARROWEST_SENSOR;
    (!is_stale && (zoom == 1.0 || make == "Canon")).then_some(focal)
}

/// The size that a Canon took the photo in. It writes each focal-plane resolution as a thousand times its pixels over
/// the sensor's side in thousandths of an inch, and editors copy those fractions.
fn canon_sensor_size(fields: &Fields) -> Option<[f64; 2]> {
    let fraction = |tag| match fields.value(tag)? {
        Value::Rational(all) => all.first().filter(|one| one.num.is_multiple_of(1000)),
        _ => None,
    };
    let (across, down) = (fraction(Tag::FocalPlaneXResolution)?, fraction(Tag::FocalPlaneYResolution)?);
    (across.denom > down.denom).then(|| [across, down].map(|side| f64::from(side.num / 1000)))
}

/// The focal length in pixels that the tags give at face value.
pub fn stated_focal_length(fields: &Fields, size: [usize; 2]) -> Option<f64> {
    let recorded = recorded_size(fields, size);
    let focal = match fields.positive(Tag::FocalLengthIn35mmFilm) {
        Some(equivalent) => equivalent / FILM_DIAGONAL * diagonal(recorded),
        None => fields.positive(Tag::FocalLength)? * pixels_per_mm(fields)?,
    };
    rescaled(focal, recorded, size.map(|side| side as f64))
}

/// The size that the tags record, or else the present `size`.
fn recorded_size(fields: &Fields, size: [usize; 2]) -> [f64; 2] {
    fields.size(RECORDED_SIZE).unwrap_or(size.map(|side| side as f64))
}

/// Whether a photo of `size` has another shape than its tags record.
pub fn is_cropped(fields: &Fields, size: [usize; 2]) -> bool {
    !has_same_shape(recorded_size(fields, size), size.map(|side| side as f64))
}

fn pixels_per_mm(fields: &Fields) -> Option<f64> {
    let unit_mm = match fields.number(Tag::FocalPlaneResolutionUnit).map(|unit| unit as u8) {
        Some(3) => 10.0,
        Some(4) => 1.0,
        Some(5) => 0.001,
        _ => 25.4,
    };
    Some(fields.positive(Tag::FocalPlaneXResolution)? / unit_mm)
}

/// A `focal` length in pixels of the size `from`, in those of the size `to`; `None` after a crop, or if it is absurd.
fn rescaled(focal: f64, from: [f64; 2], to: [f64; 2]) -> Option<f64> {
    let diagonals = focal / diagonal(from);
    (has_same_shape(from, to) && PLAUSIBLE_DIAGONALS.contains(&diagonals)).then(|| diagonals * diagonal(to))
}

/// A photo that was turned on its side keeps its shape.
fn has_same_shape(a: [f64; 2], b: [f64; 2]) -> bool {
    let [a, b] = [a, b].map(|[width, height]| (width / height).ln().abs());
    (a - b).abs() < SHAPE_TOLERANCE
}

fn diagonal([width, height]: [f64; 2]) -> f64 {
    width.hypot(height)
}

fn longer([width, height]: [f64; 2]) -> f64 {
    width.max(height)
}
