//! A photo as a drone's camera stores it: a JPEG with EXIF, and DJI's XMP.

use std::fmt::Write;
use std::io::Cursor;

use exif::experimental::Writer;
use exif::{Field, In, Rational, Tag, Value};
use jpeg_encoder::{ColorType, Encoder};
use tiepoint_geometry::Intrinsics;
use tiepoint_image::{Image, Samples};

const QUALITY: u8 = 95;
const FILM_DIAGONAL_MM: f64 = 43.267;
/// Seconds of arc and metres are stored in this many parts.
const PARTS: u32 = 100_000;
/// DJI's flag for an RTK solution with fixed ambiguities.
const RTK_FIXED: u8 = 50;

/// What a photo's file says of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tags {
    /// The focal length that gives the same view on 35 mm film.
    pub equivalent_focal_mm: Option<u16>,
    /// When it was taken, from midnight.
    pub seconds: usize,
    /// Its latitude north and longitude east in degrees, and its height. None is negative.
    pub position: Option<[f64; 3]>,
    /// The standard deviations of an RTK position towards east, north and up.
    pub rtk_deviations: Option<[f64; 3]>,
    /// Its height above the take-off point.
    pub relative_height: Option<f64>,
}

impl Tags {
    /// With the focal length of a `camera`, to the nearest millimetre as cameras give it.
    pub fn of(camera: &Intrinsics) -> Self {
        let [width, height] = camera.size().map(|side| side as f64);
        let millimetres = camera.calibration().m11 / width.hypot(height) * FILM_DIAGONAL_MM;
        Self { equivalent_focal_mm: Some(millimetres.round() as u16), ..Self::default() }
    }

    /// The file of a [`photo`](crate::View::photo) with these tags.
    pub fn jpeg(&self, photo: &Image) -> Vec<u8> {
        let Samples::U8(levels) = photo.samples() else { panic!("a rendered photo has 8 bits") };
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, QUALITY);
        for segment in [self.exif(), self.xmp()] {
            encoder.add_app_segment(1, segment).expect("the tags are short");
        }
        let bands = if photo.bands() == 1 { ColorType::Luma } else { ColorType::Rgb };
        encoder
            .encode(levels, photo.width() as u16, photo.height() as u16, bands)
            .expect("the photo has one band or three");
        file
    }

    fn exif(&self) -> Vec<u8> {
        let text = |text: &str| Value::Ascii(vec![text.into()]);
        let seconds = self.seconds;
        let time = format!("2024:06:01 {:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        let mut values = vec![
            (Tag::Make, text("tiepoint")),
            (Tag::Model, text("Rendered")),
            (Tag::DateTimeOriginal, text(&time)),
        ];
        values.extend(
            self.equivalent_focal_mm.map(|length| (Tag::FocalLengthIn35mmFilm, Value::Short(vec![length]))),
        );
        if let Some([latitude, longitude, height]) = self.position {
            values.extend([
                (Tag::GPSLatitudeRef, text("N")),
                (Tag::GPSLatitude, sexagesimal(latitude)),
                (Tag::GPSLongitudeRef, text("E")),
                (Tag::GPSLongitude, sexagesimal(longitude)),
                (Tag::GPSAltitude, Value::Rational(vec![rational(height)])),
            ]);
        }
        let fields =
            Vec::from_iter(values.into_iter().map(|(tag, value)| Field { tag, ifd_num: In::PRIMARY, value }));
        let (mut writer, mut block) = (Writer::new(), Cursor::new(Vec::new()));
        fields.iter().for_each(|field| writer.push_field(field));
        writer.write(&mut block, true).expect("the fields are valid");
        [b"Exif\0\0", &block.into_inner()[..]].concat()
    }

    fn xmp(&self) -> Vec<u8> {
        let mut properties = Vec::from_iter(self.relative_height.map(|height| ("RelativeAltitude", height)));
        if let Some([east, north, up]) = self.rtk_deviations {
            properties.extend([
                ("RtkFlag", RTK_FIXED.into()),
                ("RtkStdLon", east),
                ("RtkStdLat", north),
                ("RtkStdHgt", up),
            ]);
        }
        let mut packet = String::from("http://ns.adobe.com/xap/1.0/\0<rdf:Description");
        packet.push_str(r#" xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/""#);
        for (name, value) in properties {
            _ = write!(packet, r#" drone-dji:{name}="{value}""#);
        }
        (packet + "/>").into()
    }
}

fn rational(number: f64) -> Rational {
    Rational { num: (number * f64::from(PARTS)).round() as u32, denom: PARTS }
}

/// Whole degrees, whole minutes, and seconds.
fn sexagesimal(degrees: f64) -> Value {
    let minutes = 60.0 * degrees.fract();
    Value::Rational([degrees.trunc(), minutes.trunc(), 60.0 * minutes.fract()].map(rational).into())
}
