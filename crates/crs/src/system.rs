//! The public type.

use serde::{Deserialize, Serialize};
use tiepoint_core::{Error, Result};

use crate::datum::{Datum, Ellipsoid};
use crate::definition::Definition;
use crate::geo_keys::{self, GeoKeys};
use crate::horizontal::{Horizontal, Kind};
use crate::registry::{self, WEB_MERCATOR};
use crate::units::Unit;
use crate::vertical::Vertical;

const UNKNOWN_GEOGRAPHIC: &str = "longitude and latitude";

/// The system that a cloud's or a raster's coordinates are in, as its file states it.
///
/// `==` compares the words, and [`same_as`](Self::same_as) compares what they mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CoordinateSystem {
    /// Well-known text, a code such as `EPSG:32633`, a PROJ string, or whatever other text the file gives.
    Text(String),
    /// GeoTIFF's three tags, as LAS before 1.4 stores them.
    GeoKeys {
        /// The key directory.
        directory: Vec<u16>,
        /// The values of keys that are numbers.
        doubles: Vec<f64>,
        /// The values of keys that are text.
        text: String,
    },
}

impl CoordinateSystem {
    /// Reads a code such as `EPSG:32633` or `EPSG:2263+6360`, well-known text (OGC's or ESRI's), or a PROJ string.
    /// The word `local` stands for lengths that are not tied to the Earth.
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("local") {
            return Ok(Self::Text("local".into()));
        }
        let start: String = text.trim().chars().take(60).collect();
        let problem = match Definition::from_text(text) {
            Some(definition) if definition.horizontal.kind != Kind::Unknown => {
                return Ok(Self::Text(text.trim().into()));
            }
            Some(_) => {
                "is not among the horizontal coordinate systems that tiepoint knows; give its well-known text"
            }
            None => {
                "is no coordinate system; give a code such as EPSG:32633, well-known text or a PROJ string"
            }
        };
        Err(Error::InvalidOption(format!("{start:?} {problem}")))
    }

    /// The system with this EPSG code.
    pub fn from_epsg(code: u16) -> Self {
        Self::Text(format!("EPSG:{code}"))
    }

    /// Longitude and latitude in degrees, on a datum that is not stated.
    #[doc(hidden)]
    pub fn unknown_geographic() -> Self {
        let datum = Datum::unstated(Ellipsoid::WGS_84).to_wkt();
        Self::Text(format!("GEOGCS[\"{UNKNOWN_GEOGRAPHIC}\",{datum},{}]", Unit::DEGREE.to_wkt()))
    }

    /// What a file's `own` system becomes if a user names this one. `None` if the file keeps its own.
    ///
    /// A name stands in for no system, for one that is not tied to the Earth, and for degrees on an unstated datum. The
    /// unit that the file gives its heights stays.
    #[doc(hidden)]
    pub fn standing_in_for(&self, own: Option<&Self>) -> Option<Self> {
        let Some(own) = own.map(Self::definition) else { return Some(self.clone()) };
        let is_bare_degrees = own.horizontal.name.as_deref() == Some(UNKNOWN_GEOGRAPHIC);
        let stands_in = own.horizontal.kind == Kind::Local || is_bare_degrees && self.is_geographic();
        stands_in.then(|| self.with_height_unit(own.vertical.unit.map(Unit::size)))
    }

    /// The same with heights in a unit of so many `metres`, if that is given. The two kinds of foot count as one.
    #[doc(hidden)]
    pub fn with_height_unit(&self, metres: Option<f64>) -> Self {
        let own = self.definition();
        let differs = |unit: &Unit| own.height_unit().is_none_or(|own| !own.is_about(unit.size()));
        let changed = metres.and_then(Unit::length).filter(differs).and_then(|unit| {
            Definition { vertical: own.vertical.clone().in_unit(unit), ..own.clone() }.to_wkt()
        });
        changed.map_or_else(|| self.clone(), Self::Text)
    }

    /// Whether a user who names this system for a file in `own` says something else than the file.
    #[doc(hidden)]
    pub fn contradicts(&self, own: &Self) -> bool {
        !if self.definition().vertical.is_stated() { self.same_as(own) } else { self.same_horizontal_as(own) }
    }

    pub(crate) fn definition(&self) -> Definition {
        match self {
            Self::Text(text) => Definition::from_text(text).unwrap_or_else(|| Definition::from_name(text)),
            Self::GeoKeys { directory, doubles, text } => GeoKeys { directory, doubles, text }.definition(),
        }
    }

    /// Its name for a person: such as `EPSG:32633` or `EPSG:2263+6360` if it is one of EPSG's systems, however it is
    /// spelled, and otherwise the name that it gives itself.
    pub fn name(&self) -> Option<String> {
        self.definition().name()
    }

    /// Its name in a message.
    #[doc(hidden)]
    pub fn label(&self) -> String {
        self.name().unwrap_or("an unnamed coordinate system".into())
    }

    /// As [`name`](Self::name), without the vertical system.
    #[doc(hidden)]
    pub fn horizontal_name(&self) -> Option<String> {
        self.definition().horizontal_name()
    }

    /// The EPSG code of its horizontal system, whether it states that code or only the same definition.
    pub fn epsg(&self) -> Option<u16> {
        registry::identify(&self.definition().horizontal)
    }

    /// Whether x, y and z mean the same in both. Where one of them names no datum, the rest decides.
    pub fn same_as(&self, other: &Self) -> bool {
        self == other || self.definition().same_as(&other.definition())
    }

    /// Whether x and y mean the same in both.
    pub fn same_horizontal_as(&self, other: &Self) -> bool {
        self == other || self.definition().horizontal.same_as(&other.definition().horizontal)
    }

    /// Whether x and y are a longitude and a latitude.
    pub fn is_geographic(&self) -> bool {
        self.definition().horizontal.kind == Kind::Geographic
    }

    /// Whether it is not tied to the Earth, as a scanner's own system or a site grid.
    pub fn is_local(&self) -> bool {
        self.definition().horizontal.kind == Kind::Local
    }

    /// The unit of x and y, if it is known.
    pub fn horizontal_unit(&self) -> Option<Unit> {
        self.definition().horizontal.unit
    }

    /// The unit of z. Where none is stated it is that of x and y, or the metre if those are angles.
    pub fn vertical_unit(&self) -> Option<Unit> {
        self.definition().height_unit()
    }

    /// As well-known text. `None` if only its name is known, or a code that is not in the registry.
    pub fn to_wkt(&self) -> Option<String> {
        match self {
            Self::Text(text) if text.contains('[') && text.contains('"') => Some(text.clone()),
            _ => self.definition().to_wkt(),
        }
    }

    /// As a code such as `EPSG:32632` if that says all of it, or else as well-known text, or else by its name.
    #[doc(hidden)]
    pub fn to_text(&self) -> Option<String> {
        let is_whole =
            |code: &String| code.starts_with("EPSG:") && Self::parse(code).is_ok_and(|own| own.same_as(self));
        self.name().filter(is_whole).or_else(|| self.to_wkt()).or_else(|| self.name())
    }

    /// As [`GeoKeys`](Self::GeoKeys). `None` if only its name is known.
    pub fn to_geo_keys(&self) -> Option<Self> {
        match self {
            Self::GeoKeys { .. } => Some(self.clone()),
            Self::Text(_) => geo_keys::write(&self.definition()),
        }
    }

    /// A system in which x, y and z are lengths in one unit, with z up, for data around `place`. `None` if this one is.
    ///
    /// Degrees become a transverse Mercator projection in metres, centred within 0.05° of `place`.
    #[doc(hidden)]
    pub fn cartesian_near(&self, place: [f64; 2]) -> Option<Self> {
        let own = self.definition();
        let vertical = |unit| {
            Vertical {
                is_depth: false,
                ..if own.vertical.is_depth { Vertical::default() } else { own.vertical.clone() }
            }
            .in_unit(unit)
        };
        let cartesian = if own.horizontal.kind == Kind::Geographic {
            let degrees = own.horizontal.unit.unwrap_or(Unit::DEGREE).size().to_degrees();
            let [longitude, latitude] = place.map(|angle| (angle * degrees * 10.0).round() / 10.0 + 0.0);
            let projection = format!("+proj=tmerc +lat_0={latitude} +lon_0={longitude}");
            let datum = own.horizontal.datum.clone().unwrap_or(Datum::unstated(Ellipsoid::WGS_84));
            let name = format!("{projection} {}", datum.ellipsoid.to_proj());
            let vertical = if own.vertical.is_stated() { vertical(Unit::METRE) } else { Vertical::default() };
            Definition { horizontal: Horizontal::from_parts(&name, datum, projection, Unit::METRE), vertical }
        } else {
            let unit = own
                .horizontal
                .unit
                .filter(|&unit| own.vertical.is_depth || own.height_unit() != Some(unit))?;
            Definition { horizontal: own.horizontal.clone(), vertical: vertical(unit) }
        };
        cartesian.to_wkt().map(Self::Text).or_else(|| geo_keys::write(&cartesian))
    }

    /// The UTM zone of a longitude and a latitude in this system, on its datum and with its heights in metres.
    #[doc(hidden)]
    pub fn utm_zone(&self, place: [f64; 2]) -> Option<Self> {
        let own = self.definition();
        let radians = own.horizontal.unit?.size();
        let [longitude, latitude] = place.map(|angle| (angle * radians).to_degrees());
        let zone = ((longitude + 180.0).rem_euclid(360.0) / 6.0) as u8 + 1;
        let projection = format!("+proj=utm +zone={zone}{}", if latitude < 0.0 { " +south" } else { "" });
        let datum = own.horizontal.datum?;
        let name = format!("{} / UTM zone {zone}{}", datum.label(), if latitude < 0.0 { "S" } else { "N" });
        let vertical =
            if own.vertical.is_stated() { own.vertical.in_unit(Unit::METRE) } else { own.vertical };
        let horizontal = Horizontal::from_parts(&name, datum, projection, Unit::METRE);
        Definition { horizontal, vertical }.to_wkt().map(Self::Text)
    }

    /// Whether it is Web Mercator, whose "metres" are true only at the equator.
    #[doc(hidden)]
    pub fn is_web_mercator(&self) -> bool {
        self.same_horizontal_as(&Self::from_epsg(WEB_MERCATOR))
    }
}

impl std::str::FromStr for CoordinateSystem {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}
