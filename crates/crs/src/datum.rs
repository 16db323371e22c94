//! Geodetic datums: when two are one, and what is known of the shift between two that are not.

use crate::registry;
use crate::wkt::quoted;

/// WGS 84's and GRS 1980's minor axes differ by 0.1 mm, and are told apart.
const AXIS_TOLERANCE: f64 = 2e-5;
/// Older ellipsoids are published with their flattening or with their minor axis, which agree to this many metres.
const ROUNDED_AXIS_TOLERANCE: f64 = 0.02;
const MERIDIAN_TOLERANCE: f64 = 1e-7;
/// Names that writers give to a datum that they do not know.
const UNNAMED: [&str; 6] = ["unknown", "unnamed", "notspecified", "userdefined", "custom", "undefined"];

#[derive(Clone, Copy, Debug)]
pub struct Ellipsoid {
    /// In metres.
    pub semi_major: f64,
    /// 0 for a sphere.
    pub inverse_flattening: f64,
}

impl Ellipsoid {
    pub const WGS_84: Self = Self { semi_major: 6378137.0, inverse_flattening: 298.257223563 };

    pub fn new(semi_major: f64, inverse_flattening: f64) -> Option<Self> {
        let is_valid = semi_major > 0.0 && (inverse_flattening == 0.0 || inverse_flattening > 1.0);
        (is_valid && (semi_major + inverse_flattening).is_finite())
            .then_some(Self { semi_major, inverse_flattening })
    }

    pub fn from_axes(semi_major: f64, semi_minor: f64) -> Option<Self> {
        Self::new(
            semi_major,
            if semi_major == semi_minor { 0.0 } else { semi_major / (semi_major - semi_minor) },
        )
    }

    fn semi_minor(self) -> f64 {
        let flattening = if self.inverse_flattening == 0.0 { 0.0 } else { self.inverse_flattening.recip() };
        self.semi_major * (1.0 - flattening)
    }

    fn is_within(self, other: Self, metres: f64) -> bool {
        (self.semi_major - other.semi_major).abs() < metres
            && (self.semi_minor() - other.semi_minor()).abs() < metres
    }

    /// Whether it is WGS 84 or GRS 1980, on which the datums of the satellite age lie.
    fn is_modern(self) -> bool {
        self.is_within(Self::WGS_84, ROUNDED_AXIS_TOLERANCE)
    }

    pub fn to_proj(self) -> String {
        format!("+a={} +b={}", self.semi_major, self.semi_minor())
    }
}

#[derive(Clone, Debug)]
pub struct Datum {
    /// The datum's EPSG code, as stated.
    pub code: Option<u16>,
    /// The EPSG code of a geographic system on it, as stated.
    pub geographic_code: Option<u16>,
    pub name: String,
    pub geographic_name: String,
    pub ellipsoid: Ellipsoid,
    /// In degrees east of Greenwich.
    pub prime_meridian: f64,
    /// A Helmert transformation in the position vector convention: metres, arc seconds and parts per million.
    pub to_wgs84: Option<[f64; 7]>,
}

/// What tells a datum from others on its ellipsoid.
#[derive(PartialEq)]
enum Identity {
    Epsg(u16),
    Named(String),
    /// As in most PROJ strings.
    Unstated,
}

impl Datum {
    pub fn unstated(ellipsoid: Ellipsoid) -> Self {
        let (name, geographic_name) = ("unknown".into(), "unknown".into());
        Self {
            code: None,
            geographic_code: None,
            name,
            geographic_name,
            ellipsoid,
            prime_meridian: 0.0,
            to_wgs84: None,
        }
    }

    /// The registry's entry for this datum, found by a code or else by a name.
    pub fn registered(&self) -> Option<&'static Self> {
        let all = registry::datums();
        let by_name = |name: &str| registry::datum_named(&plain_name(name));
        let found = all.iter().find(|own| self.code.is_some() && own.code == self.code);
        found
            .or_else(|| {
                all.iter()
                    .find(|own| self.geographic_code.is_some() && own.geographic_code == self.geographic_code)
            })
            .or_else(|| by_name(&self.name))
            .or_else(|| by_name(&self.geographic_name))
            .filter(|own| own.ellipsoid.is_within(self.ellipsoid, ROUNDED_AXIS_TOLERANCE))
    }

    fn identity(&self) -> Identity {
        let name = plain_name(&self.name);
        match self.registered().and_then(|own| own.code) {
            Some(code) => Identity::Epsg(code),
            None if name.is_empty() || UNNAMED.iter().any(|word| name.starts_with(word)) => {
                Identity::Unstated
            }
            None => Identity::Named(name),
        }
    }

    /// Whether both have one ellipsoid and one prime meridian.
    pub fn same_figure_as(&self, other: &Self) -> bool {
        self.ellipsoid.is_within(other.ellipsoid, ROUNDED_AXIS_TOLERANCE)
            && (self.prime_meridian - other.prime_meridian).abs() < MERIDIAN_TOLERANCE
    }

    /// Whether a longitude and a latitude mean one place on both.
    ///
    /// A datum that is not stated counts as any other that agrees with all that is: its ellipsoid, and its shift.
    pub fn same_as(&self, other: &Self) -> bool {
        if !self.same_figure_as(other) {
            return false;
        }
        let agree = |ours: Option<u16>, theirs| ours.is_some() && ours == theirs;
        if agree(self.code, other.code) || agree(self.geographic_code, other.geographic_code) {
            return true;
        }
        match (self.identity(), other.identity()) {
            (Identity::Unstated, _) | (_, Identity::Unstated) => {
                let close = |(ours, theirs): ([f64; 7], [f64; 7])| {
                    ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-2)
                };
                let one_ellipsoid =
                    !self.ellipsoid.is_modern() || self.ellipsoid.is_within(other.ellipsoid, AXIS_TOLERANCE);
                one_ellipsoid && self.shift().zip(other.shift()).is_none_or(close)
            }
            (ours, theirs) => ours == theirs,
        }
    }

    /// The Helmert transformation to WGS 84, if one is known. Datums on WGS 84's or GRS 1980's ellipsoid that
    /// state none are taken to coincide with WGS 84, as they do to about 2 m.
    pub fn shift(&self) -> Option<[f64; 7]> {
        let registered = || self.registered()?.to_wgs84;
        self.to_wgs84.or_else(registered).or_else(|| self.ellipsoid.is_modern().then_some([0.0; 7]))
    }

    /// Its name for a person.
    pub fn label(&self) -> &str {
        match self.registered() {
            Some(own) => &own.geographic_name,
            None if self.identity() == Identity::Unstated => "an unstated datum",
            None => &self.name,
        }
    }

    /// The `DATUM` and `PRIMEM` nodes of WKT 1.
    pub fn to_wkt(&self) -> String {
        let Ellipsoid { semi_major, inverse_flattening } = self.ellipsoid;
        let shift = self.to_wgs84.filter(|_| self.code.is_none());
        let shift =
            shift.map(|shift| format!(",TOWGS84[{}]", shift.map(|value| value.to_string()).join(",")));
        let meridian = if self.prime_meridian == 0.0 { "Greenwich" } else { "unknown" };
        format!(
            "DATUM[{},SPHEROID[\"unknown\",{semi_major},{inverse_flattening}]{}{}],PRIMEM[\"{meridian}\",{}]",
            quoted(&self.name),
            shift.unwrap_or_default(),
            authority(self.code),
            self.prime_meridian
        )
    }
}

/// An `AUTHORITY` node with the comma before it, or nothing.
pub fn authority(code: Option<u16>) -> String {
    code.map(|code| format!(",AUTHORITY[\"EPSG\",\"{code}\"]")).unwrap_or_default()
}

/// A name without what differs between EPSG's and ESRI's spellings: `D_WGS_1984` and `WGS 84` are both `wgs84`.
pub fn plain_name(name: &str) -> String {
    let name = name.to_lowercase().replace('+', "plus");
    let name = ["d_", "gcs_"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
    let words = name
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !["datum", "ensemble"].contains(word));
    let mut plain = String::new();
    for word in words {
        let (letters, digits) = word.split_at(word.trim_end_matches(|own: char| own.is_ascii_digit()).len());
        plain += letters;
        plain += digits.strip_prefix("19").filter(|year| year.len() == 2).unwrap_or(digits);
    }
    plain.replace("northamerican", "nad").replace("worldgeodeticsystem", "wgs")
}
