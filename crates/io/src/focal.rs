//! A photo's focal length, from its EXIF tags.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use exif::{In, Tag, Value};

/// The diagonal of 35 mm film, in millimetres.
const FILM_DIAGONAL: f64 = 43.267;

/// The focal length in pixels of the photo at `path`, which has `size`.
///
/// `None` if its tags do not give a plausible one, or show that it was cropped to another shape.
pub fn focal_length(path: &Path, size: [usize; 2]) -> Option<f64> {
    let tags = exif::Reader::new().read_from_container(&mut BufReader::new(File::open(path).ok()?)).ok()?;
    let number = |tag: Tag| {
        let number = match &tags.get_field(tag, In::PRIMARY)?.value {
            Value::Rational(ratios) => ratios.first()?.to_f64(),
            value => value.get_uint(0)?.into(),
        };
        (number > 0.0).then_some(number)
    };
    let ([width, height], shape) = (size.map(|side| side as f64), |a: f64, b: f64| (a / b).ln().abs());
    let taken = number(Tag::PixelXDimension).zip(number(Tag::PixelYDimension)).unwrap_or((width, height));
    let by_sensor = || {
        let unit = if number(Tag::FocalPlaneResolutionUnit) == Some(3.0) { 10.0 } else { 25.4 };
        Some(number(Tag::FocalLength)? * number(Tag::FocalPlaneXResolution)? / unit / taken.0.hypot(taken.1))
    };
    let diagonals =
        number(Tag::FocalLengthIn35mmFilm).map(|length| length / FILM_DIAGONAL).or_else(by_sensor)?;
    let is_whole = (shape(width, height) - shape(taken.0, taken.1)).abs() < 0.02;
    (is_whole && (0.2..30.0).contains(&diagonals)).then(|| diagonals * width.hypot(height))
}

#[cfg(test)]
mod tests {
    use exif::Field;
    use exif::experimental::Writer;

    use super::*;

    #[test]
    fn the_focal_length_follows_a_resized_photo_but_not_a_cropped_one() {
        let tags =
            [(Tag::FocalLengthIn35mmFilm, 26), (Tag::PixelXDimension, 4000), (Tag::PixelYDimension, 3000)];
        let fields =
            tags.map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value: Value::Short(vec![value]) });
        let (mut writer, mut file) = (Writer::new(), tempfile::NamedTempFile::new().unwrap());
        fields.iter().for_each(|field| writer.push_field(field));
        writer.write(&mut file, true).unwrap();
        let lengths = [[4000, 3000], [600, 800], [900, 900]]
            .map(|size| focal_length(file.path(), size).map(f64::round));
        assert_eq!(lengths, [Some(3005.0), Some(601.0), None]);
    }
}
