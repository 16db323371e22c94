//! GeoTIFF's keys (OGC GeoTIFF 1.1), which LAS uses too.

mod methods;
mod read;
mod write;

pub(crate) use self::write::write;
use crate::registry::USER_DEFINED;

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const CITATION: u16 = 1026;
const GEOGRAPHIC_SYSTEM: u16 = 2048;
const GEOGRAPHIC_CITATION: u16 = 2049;
const DATUM: u16 = 2050;
const PRIME_MERIDIAN: u16 = 2051;
const GEODETIC_LINEAR_UNIT: u16 = 2052;
const ANGULAR_UNIT: u16 = 2054;
const ELLIPSOID: u16 = 2056;
const SEMI_MAJOR_AXIS: u16 = 2057;
const SEMI_MINOR_AXIS: u16 = 2058;
const INVERSE_FLATTENING: u16 = 2059;
const PRIME_MERIDIAN_LONGITUDE: u16 = 2061;
const TO_WGS84: u16 = 2062;
const PROJECTED_SYSTEM: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const PROJECTION: u16 = 3074;
const METHOD: u16 = 3075;
const LINEAR_UNIT: u16 = 3076;
const VERTICAL_SYSTEM: u16 = 4096;
const VERTICAL_CITATION: u16 = 4097;
const VERTICAL_DATUM: u16 = 4098;
const VERTICAL_UNIT: u16 = 4099;

const MODEL_PROJECTED: u16 = 1;
const MODEL_GEOGRAPHIC: u16 = 2;
const MODEL_GEOCENTRIC: u16 = 3;
const PIXEL_IS_POINT: u16 = 2;
/// The tags in which a key may have its value.
const IN_DOUBLES: u16 = 34736;
const IN_TEXT: u16 = 34737;
/// What comes before the well-known text that ArcGIS and GDAL put into a citation.
const ESRI_PREFIX: &str = "ESRI PE String = ";

/// A view of the three tags that hold the keys.
#[derive(Clone, Copy)]
pub struct GeoKeys<'a> {
    /// The key directory.
    pub directory: &'a [u16],
    /// The values of keys that are numbers.
    pub doubles: &'a [f64],
    /// The values of keys that are text.
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Value<'a> {
    Code(u16),
    Numbers(&'a [f64]),
    Text(&'a str),
}

impl<'a> GeoKeys<'a> {
    /// Whether a raster's tie points name the centres of pixels, and not their corners.
    pub fn pixel_is_point(self) -> bool {
        self.code(RASTER_TYPE) == Some(PIXEL_IS_POINT)
    }

    /// Adds to a key `directory` that pixels are points, or takes that out.
    pub fn set_pixel_is_point(directory: &mut Vec<u16>, is_point: bool) {
        let (header, entries) = directory.split_first_chunk().unwrap_or((&[1, 1, 0, 0], &[]));
        let mut entries: Vec<[u16; 4]> = entries.as_chunks().0.to_vec();
        entries.retain(|entry| entry[0] != RASTER_TYPE);
        entries.push([RASTER_TYPE, 0, 1, if is_point { PIXEL_IS_POINT } else { 1 }]);
        entries.sort_by_key(|entry| entry[0]);
        let header: [u16; 4] = [header[0], header[1], header[2], entries.len() as u16];
        *directory = [&header, entries.as_flattened()].concat();
    }

    /// Whether they say anything of a coordinate system.
    pub fn state_a_system(self) -> bool {
        let definition = self.definition();
        let horizontal = &definition.horizontal;
        let has_parts =
            horizontal.unit.is_some() || horizontal.datum.is_some() || definition.vertical.is_stated();
        has_parts
            || horizontal.code.is_some()
            || horizontal.name.is_some()
            || self.entries().any(|(key, _)| key == METHOD || key == PROJECTION)
    }

    fn code(self, key: u16) -> Option<u16> {
        match self.value(key)? {
            Value::Code(code) => Some(code),
            _ => None,
        }
    }

    /// The value of `key`, unless it stands for "undefined" or "user-defined".
    fn epsg(self, key: u16) -> Option<u16> {
        self.code(key).filter(|code| (1..USER_DEFINED).contains(code))
    }

    fn numbers(self, key: u16) -> Option<&'a [f64]> {
        match self.value(key)? {
            Value::Numbers(numbers) if numbers.iter().all(|number| number.is_finite()) => Some(numbers),
            _ => None,
        }
    }

    fn number(self, key: u16) -> Option<f64> {
        self.numbers(key)?.first().copied()
    }

    /// The parts of a citation, which bars divide.
    fn citation(self, key: u16) -> impl Iterator<Item = &'a str> {
        let text = if let Some(Value::Text(text)) = self.value(key) { text } else { "" };
        text.split(['|', '\0']).map(str::trim).filter(|part| !part.is_empty())
    }

    fn value(self, wanted: u16) -> Option<Value<'a>> {
        self.entries().find(|&(key, _)| key == wanted).map(|(_, value)| value)
    }

    /// The keys that follow the directory's header, but for any whose value is missing.
    fn entries(self) -> impl Iterator<Item = (u16, Value<'a>)> {
        self.directory.as_chunks().0.iter().skip(1).filter_map(move |&[key, place, count, value]| {
            let (start, end) = (usize::from(value), usize::from(value) + usize::from(count));
            let value = match place {
                0 => Value::Code(value),
                IN_DOUBLES => Value::Numbers(self.doubles.get(start..end)?),
                IN_TEXT => Value::Text(self.text.get(start..end.min(self.text.len()))?),
                _ => return None,
            };
            (key != 0).then_some((key, value))
        })
    }
}
