//! Reads PROJ strings, such as `+proj=utm +zone=32 +datum=WGS84`.

use proj4rs::Proj;

use crate::datum::{Datum, Ellipsoid};
use crate::definition::Definition;
use crate::horizontal::Horizontal;
use crate::registry;
use crate::units::Unit;
use crate::vertical::Vertical;

const ELLIPSOID_KEYS: &[&str] = &["ellps", "a", "b", "rf", "f", "es", "e", "R", "datum"];
const UNIT_KEYS: &[&str] = &["units", "to_meter"];
const VERTICAL_UNIT_KEYS: &[&str] = &["vunits", "vto_meter"];
/// The other keys that are no part of the projection.
const OTHER_KEYS: &[&str] = &[
    "pm",
    "towgs84",
    "nadgrids",
    "geoidgrids",
    "geoid_crs",
    "no_defs",
    "wktext",
    "type",
    "title",
    "lon_wrap",
    "over",
];
/// The datums that PROJ knows by name, and the EPSG codes of their geographic systems.
const DATUMS: [(&str, u16); 10] = [
    ("WGS84", 4326),
    ("GGRS87", 4121),
    ("NAD83", 4269),
    ("NAD27", 4267),
    ("potsdam", 4314),
    ("carthage", 4223),
    ("hermannskogel", 4312),
    ("ire65", 4299),
    ("nzgd49", 4272),
    ("OSGB36", 4277),
];

/// Each key with its value, which is empty for a flag.
pub struct ProjString(Vec<(String, String)>);

impl ProjString {
    /// `None` if `text` names no projection.
    pub fn parse(text: &str) -> Option<Self> {
        let entry = |word: &str| {
            let word = word.trim_start_matches('+');
            let (key, value) = word.split_once('=').unwrap_or((word, ""));
            (key.to_owned(), value.to_owned())
        };
        let parsed = Self(text.split_whitespace().map(entry).filter(|(key, _)| !key.is_empty()).collect());
        parsed.get("proj").is_some().then_some(parsed)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.parse().ok()
    }

    fn joined(&self, keep: impl Fn(&str) -> bool) -> String {
        let word = |(key, value): &(String, String)| {
            format!("+{key}{}{value}", if value.is_empty() { "" } else { "=" })
        };
        self.0.iter().filter(|(key, _)| keep(key)).map(word).collect::<Vec<_>>().join(" ")
    }

    /// Whether it is the old spelling of Web Mercator: a Mercator on a sphere, with the change of ellipsoid turned off.
    pub fn is_web_mercator(&self) -> bool {
        let radius = Some(Ellipsoid::WGS_84.semi_major);
        let is_sphere =
            self.number("R") == radius || self.number("a") == radius && self.number("b") == radius;
        self.get("proj") == Some("merc") && is_sphere && self.get("nadgrids") == Some("@null")
    }

    /// The parameters of the projection alone. A radius stays, since it chooses the formulas for a sphere.
    pub fn projection(&self) -> String {
        let method = match self.get("proj").unwrap_or_default() {
            "longlat" | "latlong" | "lonlat" | "latlon" => return "+proj=longlat".into(),
            "geocent" | "cart" => return "+proj=geocent".into(),
            _ if self.is_web_mercator() => "webmerc",
            method => method,
        };
        let others = [ELLIPSOID_KEYS, UNIT_KEYS, VERTICAL_UNIT_KEYS, OTHER_KEYS, &["proj"]].concat();
        format!("+proj={method} {}", self.joined(|key| key == "R" || !others.contains(&key)))
    }

    /// What `proj4rs` makes of these `keys` alone.
    fn resolve(&self, keys: &[&str]) -> Option<Proj> {
        Proj::from_proj_string(&format!("+proj=geocent {}", self.joined(|key| keys.contains(&key)))).ok()
    }

    fn datum(&self) -> Option<Datum> {
        let name = if self.is_web_mercator() { Some("WGS84") } else { self.get("datum") };
        let mut datum = match name {
            Some(name) => {
                let (_, code) = DATUMS.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))?;
                registry::system(*code)?.horizontal.datum?
            }
            None => {
                let (semi_major, semi_minor) = self.resolve(ELLIPSOID_KEYS)?.ellipse_parameters();
                Datum::unstated(Ellipsoid::from_axes(semi_major, semi_minor)?)
            }
        };
        datum.prime_meridian = self.resolve(&["pm"])?.from_greenwich().to_degrees();
        if let Some(text) = self.get("towgs84") {
            let values: Vec<f64> = text.split(',').map(|value| value.parse().ok()).collect::<Option<_>>()?;
            datum.to_wgs84 = Some(std::array::from_fn(|index| values.get(index).copied().unwrap_or(0.0)));
        }
        Some(datum)
    }

    /// `None` if it names a datum, an ellipsoid or a unit that is not known.
    pub fn definition(&self) -> Option<Definition> {
        let projection = self.projection();
        let is_geographic = projection == "+proj=longlat";
        let unit =
            if is_geographic { Unit::DEGREE } else { Unit::length(self.resolve(UNIT_KEYS)?.to_meter())? };
        let mut vertical =
            Vertical { name: self.get("geoidgrids").map(str::to_owned), ..Vertical::default() };
        if VERTICAL_UNIT_KEYS.iter().any(|key| self.get(key).is_some()) {
            vertical.unit = Some(Unit::length(self.resolve(VERTICAL_UNIT_KEYS)?.vto_meter())?);
        }
        let name = self.joined(|key| !["no_defs", "type", "wktext"].contains(&key));
        Some(Definition {
            horizontal: Horizontal::from_parts(&name, self.datum()?, projection, unit),
            vertical,
        })
    }
}
