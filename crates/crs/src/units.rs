//! Units of length and of angle.

use std::f64::consts::PI;

pub const FOOT: f64 = 0.3048;
pub const US_SURVEY_FOOT: f64 = 1200.0 / 3937.0;
const DEGREE: f64 = PI / 180.0;
const GRAD: f64 = PI / 200.0;

/// A size within this ratio of a well-known unit's is that unit, rounded. The two feet differ by 2 × 10⁻⁶.
const ROUNDING: f64 = 1.5e-6;
/// Other sizes are equal within this ratio.
const TOLERANCE: f64 = 1e-8;

/// The unit of one axis.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Unit {
    /// A length of so many metres.
    Length(f64),
    /// An angle of so many radians.
    Angle(f64),
}

impl Unit {
    pub(crate) const METRE: Self = Self::Length(1.0);
    pub(crate) const DEGREE: Self = Self::Angle(DEGREE);

    pub(crate) fn length(metres: f64) -> Option<Self> {
        unrounded(metres, &[1.0, FOOT, US_SURVEY_FOOT]).map(Self::Length)
    }

    pub(crate) fn angle(radians: f64) -> Option<Self> {
        unrounded(radians, &[DEGREE, GRAD]).map(Self::Angle)
    }

    /// The unit with this EPSG code.
    pub(crate) fn from_epsg(code: u16) -> Option<Self> {
        Some(match code {
            9001 => Self::METRE,
            9002 => Self::Length(FOOT),
            9003 => Self::Length(US_SURVEY_FOOT),
            9005 => Self::Length(0.3047972654),
            9014 => Self::Length(1.8288),
            9030 => Self::Length(1852.0),
            9031 => Self::Length(1.0000135965),
            9036 => Self::Length(1000.0),
            9096 => Self::Length(0.9144),
            1025 => Self::Length(0.001),
            1033 => Self::Length(0.01),
            9101 => Self::Angle(1.0),
            // 9107, 9108 and 9110 are ways to write degrees, and GeoTIFF holds plain numbers.
            9102 | 9107 | 9108 | 9110 | 9122 => Self::DEGREE,
            9103 => Self::Angle(DEGREE / 60.0),
            9104 => Self::Angle(DEGREE / 3600.0),
            9105 | 9106 => Self::Angle(GRAD),
            _ => return None,
        })
    }

    /// The EPSG code of the metre, either foot or the degree.
    pub(crate) fn epsg(self) -> Option<u16> {
        [9001, 9002, 9003, 9102].into_iter().find(|&code| Self::from_epsg(code) == Some(self))
    }

    /// Its size, in metres or in radians.
    pub fn size(self) -> f64 {
        let (Self::Length(size) | Self::Angle(size)) = self;
        size
    }

    /// Whether it is a length of so many `metres`, as nearly as the two kinds of foot are one.
    #[doc(hidden)]
    pub fn is_about(self, metres: f64) -> bool {
        matches!(self, Self::Length(own) if (own / metres - 1.0).abs() < 1e-5)
    }

    /// Its name, as well-known text has it.
    pub fn name(self) -> &'static str {
        match self.epsg() {
            Some(9001) => "metre",
            Some(9002) => "foot",
            Some(9003) => "US survey foot",
            Some(9102) => "degree",
            _ => "unknown",
        }
    }

    /// Its short name in a report: `m`, `ft` or `degrees`.
    pub fn symbol(self) -> Option<&'static str> {
        self.epsg().map(|code| match code {
            9001 => "m",
            9102 => "degrees",
            _ => "ft",
        })
    }

    pub(crate) fn to_wkt(self) -> String {
        let authority = self.epsg().map(|code| format!(",AUTHORITY[\"EPSG\",\"{code}\"]"));
        format!("UNIT[\"{}\",{}{}]", self.name(), self.size(), authority.unwrap_or_default())
    }
}

impl PartialEq for Unit {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
            && (self.size() / other.size() - 1.0).abs() < TOLERANCE
    }
}

/// `size`, or the one of `known` that it is a rounding of. `None` if it is no size.
fn unrounded(size: f64, known: &[f64]) -> Option<f64> {
    let error = |known: f64| (size / known - 1.0).abs();
    // British and Indian feet lie within a few millionths of the others, but are written with all their digits.
    let is_rounding = |known: &f64| (1..=17).any(|digits| format!("{known:.digits$}").parse() == Ok(size));
    let matches = |known: &f64| error(*known) < TOLERANCE || error(*known) < ROUNDING && is_rounding(known);
    (size.is_normal() && size > 0.0).then(|| known.iter().copied().find(matches).unwrap_or(size))
}
