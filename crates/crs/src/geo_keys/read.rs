//! From keys to a definition. Where keys contradict each other, they are taken as GDAL takes them.

use super::methods::{FALSE_ORIGIN, Parameter, STANDARD_PARALLEL, method};
use super::*;
use crate::datum::{Datum, Ellipsoid, authority};
use crate::definition::Definition;
use crate::horizontal::{Horizontal, Kind};
use crate::registry;
use crate::units::Unit;
use crate::vertical::Vertical;
use crate::wkt::{self, quoted};

impl GeoKeys<'_> {
    pub(crate) fn definition(self) -> Definition {
        let kind = self.kind();
        let code = match kind {
            Kind::Projected => self.epsg(PROJECTED_SYSTEM),
            _ => self.epsg(GEOGRAPHIC_SYSTEM).filter(|_| kind != Kind::Local),
        };
        let esri = || {
            self.citation(PROJECTED_CITATION)
                .chain(self.citation(CITATION))
                .find_map(|part| wkt::read(part.strip_prefix(ESRI_PREFIX)?))
        };
        let has_usual_model = matches!(self.code(MODEL_TYPE), Some(MODEL_PROJECTED..=MODEL_GEOCENTRIC));
        let mut definition = match (code.is_none() || !has_usual_model).then(esri).flatten() {
            Some(mut esri) => {
                esri.horizontal.code = esri.horizontal.code.or(code.filter(|_| esri.horizontal.kind == kind));
                esri
            }
            None => self
                .by_code(code, kind)
                .or_else(|| self.by_parameters(kind))
                .unwrap_or_else(|| self.opaque(kind)),
        };
        let vertical = self.vertical();
        if vertical.is_stated() {
            definition.vertical = vertical;
        }
        definition
    }

    fn kind(self) -> Kind {
        let is_projected =
            self.epsg(PROJECTED_SYSTEM).or(self.epsg(METHOD)).or(self.epsg(PROJECTION)).is_some();
        match self.code(MODEL_TYPE) {
            Some(MODEL_GEOGRAPHIC) => Kind::Geographic,
            Some(MODEL_GEOCENTRIC) => Kind::Geocentric,
            _ if is_projected => Kind::Projected,
            // Without a projection, these are lengths that are not tied to the Earth.
            Some(MODEL_PROJECTED | USER_DEFINED) => Kind::Local,
            _ if self.value(GEOGRAPHIC_SYSTEM).is_some() => Kind::Geographic,
            _ => Kind::Local,
        }
    }

    /// The unit that `key` names, or whose size is in the next key.
    fn unit(self, key: u16) -> Option<Unit> {
        let of_size = if key == ANGULAR_UNIT { Unit::angle } else { Unit::length };
        let unit = self.epsg(key).map_or_else(|| of_size(self.number(key + 1)?), Unit::from_epsg)?;
        (matches!(unit, Unit::Angle(_)) == (key == ANGULAR_UNIT)).then_some(unit)
    }

    fn by_code(self, code: Option<u16>, kind: Kind) -> Option<Definition> {
        let mut definition = Definition::from_epsg(code?);
        let horizontal = &mut definition.horizontal;
        match (horizontal.kind, kind) {
            (Kind::Unknown, _) => horizontal.kind = kind,
            // GeoTIFF 1.0 names a geocentric system by its geographic one.
            (Kind::Geographic, Kind::Geocentric) => return None,
            _ => {}
        }
        if let Some(unit) = self.unit(LINEAR_UNIT).filter(|_| horizontal.kind == Kind::Projected) {
            *horizontal = std::mem::take(horizontal).in_unit(unit);
        }
        Some(definition)
    }

    /// A system that the file defines itself.
    fn by_parameters(self, kind: Kind) -> Option<Definition> {
        let (datum, name) = (self.datum()?, quoted(&self.name().unwrap_or("unknown".into())));
        let angle = self.unit(ANGULAR_UNIT).unwrap_or(Unit::DEGREE);
        let (base_name, base_code) = (quoted(&datum.geographic_name), authority(datum.geographic_code));
        let base = format!("GEOGCS[{base_name},{},{}{base_code}]", datum.to_wkt(), angle.to_wkt());
        let length = |key| if self.value(key).is_some() { self.unit(key) } else { Some(Unit::METRE) };
        wkt::read(&match kind {
            Kind::Geographic => base,
            Kind::Geocentric => {
                format!("GEOCCS[{name},{},{}]", datum.to_wkt(), length(GEODETIC_LINEAR_UNIT)?.to_wkt())
            }
            // Versions of GDAL differ on whether a projection's angles are in degrees or in another angular unit.
            Kind::Projected if angle == Unit::DEGREE => {
                let unit = length(LINEAR_UNIT)?;
                format!("PROJCS[{name},{base},{},{}]", self.projection(unit)?, unit.to_wkt())
            }
            _ => return None,
        })
    }

    /// The `PROJECTION` and `PARAMETER` nodes.
    fn projection(self, unit: Unit) -> Option<String> {
        let value = |&(name, keys, default): &Parameter| {
            (name, keys.iter().find_map(|&key| self.number(key)).unwrap_or(default))
        };
        let (name, parameters): (_, Vec<_>) = match (self.epsg(METHOD), self.epsg(PROJECTION)) {
            (Some(code), _) => {
                let (name, parameters) = method(code, self.number(STANDARD_PARALLEL).is_some())?;
                (name, parameters.iter().chain(&FALSE_ORIGIN).map(value).collect())
            }
            // EPSG's codes for the northern and the southern UTM zones.
            (None, Some(code @ (16001..=16060 | 16101..=16160))) => {
                let parameters = [
                    ("latitude_of_origin", 0.0),
                    ("central_meridian", f64::from(code % 100) * 6.0 - 183.0),
                    ("scale_factor", 0.9996),
                    ("false_easting", 5e5 / unit.size()),
                    ("false_northing", if code > 16100 { 1e7 / unit.size() } else { 0.0 }),
                ];
                ("Transverse_Mercator", parameters.into())
            }
            _ => return None,
        };
        let parameters = parameters.iter().map(|(name, value)| format!(",PARAMETER[\"{name}\",{value}]"));
        Some(format!("PROJECTION[\"{name}\"]{}", parameters.collect::<String>()))
    }

    fn datum(self) -> Option<Datum> {
        if let Some(datum) =
            self.epsg(GEOGRAPHIC_SYSTEM).and_then(|code| registry::system(code)?.horizontal.datum)
        {
            return Some(datum);
        }
        let code = self.epsg(DATUM);
        let mut datum = match code
            .and_then(|code| registry::datums().iter().find(|own| own.code == Some(code)))
        {
            Some(registered) => Datum { geographic_code: None, ..registered.clone() },
            None => {
                // GDAL and ArcGIS write the names as "GCS Name = ...|Datum = ...|".
                let named = |label: &str| {
                    self.citation(GEOGRAPHIC_CITATION).find_map(|part| part.strip_prefix(label))
                };
                let whole = self.citation(GEOGRAPHIC_CITATION).find(|part| !part.contains('='));
                let geographic_name = named("GCS Name = ").or(whole).unwrap_or("unknown").to_owned();
                let name = named("Datum = ").or(whole).unwrap_or("unknown").to_owned();
                let geographic_code = self.epsg(GEOGRAPHIC_SYSTEM);
                Datum { code, geographic_code, name, geographic_name, ..Datum::unstated(self.ellipsoid()?) }
            }
        };
        let meridian = self.epsg(PRIME_MERIDIAN).and_then(|code| registry::part("PRIMEM", code)?.number(1));
        let degrees = self.unit(ANGULAR_UNIT).unwrap_or(Unit::DEGREE).size().to_degrees();
        let longitude = self.number(PRIME_MERIDIAN_LONGITUDE).map(|longitude| longitude * degrees);
        datum.prime_meridian = meridian.or(longitude).unwrap_or(datum.prime_meridian);
        let shift = self
            .numbers(TO_WGS84)
            .map(|values| std::array::from_fn(|index| values.get(index).copied().unwrap_or(0.0)));
        Some(Datum { to_wgs84: shift.or(datum.to_wgs84), ..datum })
    }

    fn ellipsoid(self) -> Option<Ellipsoid> {
        let Some(semi_major) = self.number(SEMI_MAJOR_AXIS) else {
            return registry::ellipsoid(self.epsg(ELLIPSOID)?);
        };
        match self.number(INVERSE_FLATTENING) {
            Some(inverse_flattening) => Ellipsoid::new(semi_major, inverse_flattening),
            None => Ellipsoid::from_axes(semi_major, self.number(SEMI_MINOR_AXIS)?),
        }
    }

    /// A system that cannot be followed, and is equal only to one with the same keys.
    fn opaque(self, kind: Kind) -> Definition {
        let defines = |(key, value): &(u16, Value)| {
            *key != RASTER_TYPE && *key < VERTICAL_SYSTEM && !matches!(value, Value::Text(_))
        };
        let mut entries: Vec<_> = self.entries().filter(defines).collect();
        entries.sort_by_key(|&(key, _)| key);
        let name = self.name();
        // Without a projection or its code, only the citation tells one system from another.
        let spelling = format!(
            "{entries:?} {:?}",
            name.as_ref().filter(|_| kind != Kind::Projected || self.datum().is_none())
        );
        let unit = self.unit(if kind == Kind::Geographic { ANGULAR_UNIT } else { LINEAR_UNIT });
        let local = unit.filter(|_| kind == Kind::Local).and_then(|unit| {
            wkt::read(&format!("LOCAL_CS[{},{}]", quoted(name.as_deref().unwrap_or("local")), unit.to_wkt()))
        });
        let horizontal = Horizontal { name, kind, unit, spelling, ..Horizontal::default() };
        local.unwrap_or(Definition { horizontal, ..Definition::default() })
    }

    fn name(self) -> Option<String> {
        let parts = [PROJECTED_CITATION, CITATION, GEOGRAPHIC_CITATION]
            .into_iter()
            .flat_map(|key| self.citation(key));
        let mut names = parts.filter(|part| !part.starts_with("LUnits = "));
        names
            .next()
            .map(|name| name.trim_start_matches("PCS Name = ").trim_start_matches("GCS Name = ").to_owned())
    }

    fn vertical(self) -> Vertical {
        // GeoTIFF 1.0's few systems have the codes of their datums.
        let code = self
            .epsg(VERTICAL_SYSTEM)
            .or(self.epsg(VERTICAL_DATUM).filter(|code| (5101..=5103).contains(code)));
        let name = self
            .citation(VERTICAL_CITATION)
            .next()
            .map(|name| name.trim_start_matches("VCS Name = ").to_owned());
        let vertical = code.map_or(Vertical { name, ..Vertical::default() }, Vertical::from_epsg);
        match self.epsg(VERTICAL_UNIT).and_then(Unit::from_epsg) {
            Some(unit @ Unit::Length(_)) => vertical.in_unit(unit),
            _ => vertical,
        }
    }
}
