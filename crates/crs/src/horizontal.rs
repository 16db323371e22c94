//! The horizontal part of a coordinate system.

use proj4rs::Proj;

use crate::datum::{Datum, authority};
use crate::proj_string::ProjString;
use crate::units::Unit;
use crate::wkt::{Node, Value, quoted};

/// Two projections are one if they agree to this many metres. Writers round parameters by a few millimetres.
const PROJECTION_TOLERANCE: f64 = 0.01;
/// They are compared at these places, in degrees east and towards the equator from the projection's centre.
const PROBES: [[f64; 2]; 4] = [[0.0, 0.0], [2.0, 0.5], [-1.0, 2.0], [-2.0, 1.0]];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    Projected,
    Geographic,
    Geocentric,
    /// Not tied to the Earth, as a scanner's own or a site grid.
    Local,
    /// Only a code or a name is known.
    #[default]
    Unknown,
}

impl Kind {
    /// The PROJ parameters of a kind that has no projection.
    pub fn plain_projection(self) -> Option<String> {
        match self {
            Self::Geographic => Some("+proj=longlat".into()),
            Self::Geocentric => Some("+proj=geocent".into()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Horizontal {
    /// The EPSG code that is stated, which may be wrong.
    pub code: Option<u16>,
    pub name: Option<String>,
    pub kind: Kind,
    pub unit: Option<Unit>,
    pub datum: Option<Datum>,
    /// PROJ's parameters without the datum and the unit, if the method is one that can be translated.
    pub projection: Option<String>,
    /// What tells this system from others if its projection cannot be computed.
    pub spelling: String,
    pub wkt: Option<Node>,
}

impl Horizontal {
    /// A system that is given by PROJ's parameters.
    pub fn from_parts(name: &str, datum: Datum, projection: String, unit: Unit) -> Self {
        let geographic = |unit: Unit| {
            let (name, code) = (quoted(&datum.geographic_name), authority(datum.geographic_code));
            format!("GEOGCS[{name},{},{}{code}]", datum.to_wkt(), unit.to_wkt())
        };
        let (kind, text) = match projection.as_str() {
            "+proj=longlat" => (Kind::Geographic, geographic(unit)),
            "+proj=geocent" => {
                (Kind::Geocentric, format!("GEOCCS[{},{},{}]", quoted(name), datum.to_wkt(), unit.to_wkt()))
            }
            _ => {
                // This is how GDAL writes a projection that it has only as a PROJ string.
                let whole = quoted(&proj_parameters(&projection, &datum, unit, datum.to_wgs84));
                let (name, base, unit) = (quoted(name), geographic(Unit::DEGREE), unit.to_wkt());
                let text = format!(
                    "PROJCS[{name},{base},PROJECTION[\"custom_proj4\"],{unit},EXTENSION[\"PROJ4\",{whole}]]"
                );
                (Kind::Projected, text)
            }
        };
        let (name, spelling, wkt) = (Some(name.into()), projection.clone(), Node::parse(&text));
        Self {
            code: None,
            name,
            kind,
            unit: Some(unit),
            datum: Some(datum),
            projection: Some(projection),
            spelling,
            wkt,
        }
    }

    /// The same projected system with coordinates in another unit.
    pub fn in_unit(mut self, unit: Unit) -> Self {
        let Some(old) = self.unit.replace(unit).filter(|&old| old != unit) else { return self };
        let name = format!("{} ({})", self.name.as_deref().unwrap_or("unknown"), unit.name());
        if let Some(system) = &mut self.wkt {
            system.remove_children(&["UNIT", "AUTHORITY", "AXIS"]);
            system.values[0] = Value::Quoted(name.replace('"', "'"));
            system.values.extend(Node::parse(&unit.to_wkt()).map(Value::Node));
            system.visit_mut(&mut |node| {
                if let Some(length) = node.number(1).filter(|_| node.name().starts_with("false_")) {
                    node.values[1] = Value::Bare((length * old.size() / unit.size()).to_string());
                }
            });
        }
        Self { code: None, name: Some(name), ..self }
    }

    /// For `proj4rs`, with this `shift` to WGS 84 or with none. `None` if the projection cannot be computed.
    pub fn proj(&self, shift: Option<[f64; 7]>) -> Option<Proj> {
        let text = proj_parameters(self.projection.as_ref()?, self.datum.as_ref()?, self.unit?, shift);
        Proj::from_proj_string(&text).ok().filter(|proj| proj.has_forward() && proj.has_inverse())
    }

    /// The longitudes and latitudes that this system projects, in degrees.
    pub fn base(&self) -> Option<Self> {
        let datum = self.datum.clone()?;
        let name = datum.geographic_name.clone();
        Some(Self::from_parts(&name, datum, Kind::Geographic.plain_projection()?, Unit::DEGREE))
    }

    /// Whether a pair of coordinates means one place in both.
    pub fn same_as(&self, other: &Self) -> bool {
        let kinds_differ = self.kind != other.kind && ![self.kind, other.kind].contains(&Kind::Unknown);
        if kinds_differ || self.unit.zip(other.unit).is_some_and(|(ours, theirs)| ours != theirs) {
            return false;
        }
        let datums = self.datum.as_ref().zip(other.datum.as_ref());
        if let (Some(ours), Some(theirs)) = (self.proj(None), other.proj(None)) {
            // EPSG has moved some systems to datums of their own, under the codes that they had.
            let same_code = self.code.is_some() && self.code == other.code;
            let same_datum = datums.is_some_and(|(ours, theirs)| {
                ours.same_as(theirs) || same_code && ours.same_figure_as(theirs)
            });
            return same_datum
                && (self.projection == other.projection || self.projections_agree(&ours, &theirs));
        }
        match self.code.zip(other.code) {
            Some((ours, theirs)) => ours == theirs,
            None => {
                self.spelling == other.spelling && datums.is_none_or(|(ours, theirs)| ours.same_as(theirs))
            }
        }
    }

    /// One projection has many sets of parameters, such as a UTM zone or its meridian, so their results are compared.
    fn projections_agree(&self, ours: &Proj, theirs: &Proj) -> bool {
        let parameters = self.projection.as_deref().and_then(ProjString::parse);
        let (Some(base), Some(parameters), Some(unit)) =
            (self.base().and_then(|base| base.proj(None)), parameters, self.unit)
        else {
            return false;
        };
        let longitude = parameters.number("lonc").unwrap_or(ours.longitude_of_origin().to_degrees());
        let latitude =
            ["lat_ts", "lat_1", "lat_0"].iter().find_map(|key| parameters.number(key)).unwrap_or(0.0);
        PROBES.iter().all(|[east, inwards]| {
            let place =
                ((longitude + east).to_radians(), (latitude - inwards.copysign(latitude)).to_radians(), 0.0);
            let project = |proj| {
                let mut point = place;
                proj4rs::transform::transform(&base, proj, &mut point).ok().map(|()| point)
            };
            let distance =
                project(ours).zip(project(theirs)).map(|(a, b)| (a.0 - b.0).hypot(a.1 - b.1) * unit.size());
            distance.is_some_and(|metres| metres < PROJECTION_TOLERANCE)
        })
    }
}

fn proj_parameters(projection: &str, datum: &Datum, unit: Unit, shift: Option<[f64; 7]>) -> String {
    let mut text = format!("{projection} {}", datum.ellipsoid.to_proj());
    if datum.prime_meridian != 0.0 {
        text += &format!(" +pm={}", datum.prime_meridian);
    }
    if let Unit::Length(metres) = unit {
        text += &format!(" +to_meter={metres}");
    }
    text.extend(shift.map(|shift| format!(" +towgs84={}", shift.map(|value| value.to_string()).join(","))));
    text
}
