//! What a photo's EXIF tags say of its camera and its place.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use exif::{Exif, In, Tag, Value};
use serde::{Deserialize, Serialize};

/// The diagonal of 35 mm film, in millimetres.
const FILM_DIAGONAL: f64 = 43.267;

/// A photo's tags. Each is `None` where it is missing, damaged or not plausible.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tags {
    /// Equal for photos from one body and lens at one zoom.
    pub camera: Option<String>,
    /// In pixels; `None` too if the photo was cropped to another shape.
    pub focal_length: Option<f64>,
    /// Latitude and longitude in degrees.
    pub place: Option<[f64; 2]>,
    /// In metres.
    pub altitude: Option<f64>,
    /// Which way is down in the stored pixels.
    pub down: Option<[f64; 2]>,
}

/// The [focal length](Tags::focal_length) of the photo at `path`, which has `size`.
pub fn focal_length(path: &Path, size: [usize; 2]) -> Option<f64> {
    Tags::read(&mut BufReader::new(File::open(path).ok()?), size).focal_length
}

impl Tags {
    /// Of a file whose photo has `size`.
    pub(crate) fn read(file: &mut (impl BufRead + Seek), size: [usize; 2]) -> Self {
        let read = exif::Reader::new().continue_on_error(true).read_from_container(file);
        let Ok(fields) = read.or_else(|error| error.distill_partial_result(drop)).map(Fields) else {
            return Self::default();
        };
        let place = fields.place();
        let sign = if fields.number(Tag::GPSAltitudeRef) == Some(1.0) { -1.0 } else { 1.0 };
        Self {
            camera: fields.camera(),
            focal_length: fields.focal_length(size),
            place,
            altitude: place.and(fields.number(Tag::GPSAltitude)).map(|altitude| sign * altitude),
            down: match fields.number(Tag::Orientation).map(|value| value as u8) {
                Some(1) => Some([0.0, 1.0]),
                Some(3) => Some([0.0, -1.0]),
                Some(6) => Some([1.0, 0.0]),
                Some(8) => Some([-1.0, 0.0]),
                _ => None,
            },
        }
    }
}

struct Fields(Exif);

impl Fields {
    fn numbers(&self, tag: Tag) -> Option<Vec<f64>> {
        Some(match &self.0.get_field(tag, In::PRIMARY)?.value {
            Value::Rational(ratios) => ratios.iter().map(|ratio| ratio.to_f64()).collect(),
            Value::SRational(ratios) => ratios.iter().map(|ratio| ratio.to_f64()).collect(),
            value => value.iter_uint()?.map(f64::from).collect(),
        })
    }

    fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag)?.first().copied().filter(|number| number.is_finite())
    }

    fn positive(&self, tag: Tag) -> Option<f64> {
        self.number(tag).filter(|&number| number > 0.0)
    }

    fn text(&self, tag: Tag) -> Option<String> {
        let Value::Ascii(lines) = &self.0.get_field(tag, In::PRIMARY)?.value else { return None };
        Some(String::from_utf8_lossy(lines.first()?).trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn camera(&self) -> Option<String> {
        let lengths =
            [Tag::FocalLength, Tag::FocalLengthIn35mmFilm].map(|tag| self.positive(tag).unwrap_or(0.0));
        let names = [Tag::Make, Tag::Model, Tag::BodySerialNumber, Tag::LensModel]
            .map(|tag| self.text(tag).unwrap_or_default());
        let is_known = !names[1].is_empty() && lengths != [0.0; 2];
        is_known.then(|| format!("{}|{:.3}|{:.3}", names.join("|"), lengths[0], lengths[1]))
    }

    fn focal_length(&self, size: [usize; 2]) -> Option<f64> {
        let ([width, height], shape) = (size.map(|side| side as f64), |a: f64, b: f64| (a / b).ln().abs());
        let taken = self
            .positive(Tag::PixelXDimension)
            .zip(self.positive(Tag::PixelYDimension))
            .unwrap_or((width, height));
        let by_sensor = || {
            let unit = match self.number(Tag::FocalPlaneResolutionUnit).map(|unit| unit as u8) {
                Some(3) => 10.0,
                Some(4) => 1.0,
                Some(5) => 0.001,
                _ => 25.4,
            };
            Some(
                self.positive(Tag::FocalLength)? * self.positive(Tag::FocalPlaneXResolution)?
                    / unit
                    / taken.0.hypot(taken.1),
            )
        };
        let diagonals = self
            .positive(Tag::FocalLengthIn35mmFilm)
            .map(|length| length / FILM_DIAGONAL)
            .or_else(by_sensor)?;
        let is_whole = (shape(width, height) - shape(taken.0, taken.1)).abs() < 0.02;
        (is_whole && (0.2..30.0).contains(&diagonals)).then(|| diagonals * width.hypot(height))
    }

    /// A receiver without a fix writes zeros, or marks its reading as void.
    fn place(&self) -> Option<[f64; 2]> {
        let angle = |tag: Tag, side: Tag, negative: &str, most: f64| {
            let degrees: f64 = self
                .numbers(tag)?
                .iter()
                .zip([1.0, 60.0, 3600.0])
                .map(|(part, per_degree)| part / per_degree)
                .sum();
            let flipped = self.text(side).is_some_and(|side| side.eq_ignore_ascii_case(negative));
            (degrees.abs() <= most).then_some(if flipped { -degrees.abs() } else { degrees })
        };
        let place = [
            angle(Tag::GPSLatitude, Tag::GPSLatitudeRef, "S", 90.0)?,
            angle(Tag::GPSLongitude, Tag::GPSLongitudeRef, "W", 180.0)?,
        ];
        (place != [0.0; 2] && self.text(Tag::GPSStatus).as_deref() != Some("V")).then_some(place)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use exif::Field;
    use exif::experimental::Writer;

    use super::*;

    fn read(tags: &[(Tag, Value)], size: [usize; 2]) -> Tags {
        let fields: Vec<_> =
            tags.iter().cloned().map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value }).collect();
        let (mut writer, mut file) = (Writer::new(), Cursor::new(Vec::new()));
        fields.iter().for_each(|field| writer.push_field(field));
        writer.write(&mut file, true).unwrap();
        Tags::read(&mut Cursor::new(file.into_inner()), size)
    }

    #[test]
    fn the_focal_length_follows_a_resized_photo_but_not_a_cropped_one() {
        let tags =
            [(Tag::FocalLengthIn35mmFilm, 26), (Tag::PixelXDimension, 4000), (Tag::PixelYDimension, 3000)];
        let tags = tags.map(|(tag, value)| (tag, Value::Short(vec![value])));
        let lengths =
            [[4000, 3000], [600, 800], [900, 900]].map(|size| read(&tags, size).focal_length.map(f64::round));
        assert_eq!(lengths, [Some(3005.0), Some(601.0), None]);
    }

    #[test]
    fn a_place_has_its_signs_and_one_of_zeros_is_none() {
        let place = |[degrees, minutes]: [u32; 2], denominator: u32| {
            let angle =
                Value::Rational(vec![(degrees, denominator).into(), (minutes, 1).into(), (0, 1).into()]);
            let tags = [
                (Tag::GPSLatitude, angle.clone()),
                (Tag::GPSLongitude, angle),
                (Tag::GPSLongitudeRef, Value::Ascii(vec![b"W".into()])),
                (Tag::GPSAltitude, Value::Rational(vec![(25, 2).into()])),
                (Tag::GPSAltitudeRef, Value::Byte(vec![1])),
            ];
            let tags = read(&tags, [9, 9]);
            tags.place.zip(tags.altitude)
        };
        assert_eq!(place([46, 30], 1), Some(([46.5, -46.5], -12.5)));
        assert_eq!([place([0, 0], 1), place([0, 0], 0), place([91, 0], 1)], [None; 3]);
    }
}
