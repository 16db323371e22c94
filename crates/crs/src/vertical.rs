//! The vertical part of a coordinate system.

use crate::datum::{authority, plain_name};
use crate::registry;
use crate::units::Unit;
use crate::wkt::{self, quoted};

const ELLIPSOIDAL: &str = "ellipsoidal height";
/// EPSG's systems of heights that are not in metres: the code, its unit's code, and the code of the same in metres.
const IN_FEET: [(u16, u16, Option<u16>); 13] = [
    (5614, 9002, Some(5789)),
    (5702, 9003, Some(7968)),
    (6130, 9002, None),
    (6131, 9002, None),
    (6132, 9002, None),
    (6358, 9003, Some(6357)),
    (6359, 9003, None),
    (6360, 9003, Some(5703)),
    (8050, 9002, Some(5714)),
    (8051, 9002, Some(5715)),
    (8052, 9003, Some(5714)),
    (8053, 9003, Some(5715)),
    (8228, 9002, Some(5703)),
];
/// EPSG's systems of depths, but for those of single countries' charts.
const DEPTHS: [u16; 16] =
    [5614, 5715, 5789, 5831, 5861, 5862, 5863, 5864, 5865, 5866, 5867, 6357, 6358, 6359, 8051, 8053];

/// All is `None` for a system that says nothing of heights.
#[derive(Clone, Debug, Default)]
pub struct Vertical {
    pub code: Option<u16>,
    pub name: Option<String>,
    pub unit: Option<Unit>,
    /// Whether z grows downwards.
    pub is_depth: bool,
}

impl Vertical {
    pub fn ellipsoidal(unit: Option<Unit>) -> Self {
        Self { name: Some(ELLIPSOIDAL.into()), unit, ..Self::default() }
    }

    pub fn from_epsg(code: u16) -> Self {
        // GeoTIFF 1.0 names heights by an ellipsoid or by a datum, and GeoTIFF 1.1 by a three-dimensional system.
        let code = match code {
            5001..=5033 => return Self::ellipsoidal(None),
            code if registry::has_ellipsoidal_heights(code) => return Self::ellipsoidal(None),
            5101 => 5701,
            5102 => 7968,
            5103 => 5703,
            code => code,
        };
        let unit = IN_FEET.iter().find(|(own, ..)| *own == code).map_or(9001, |&(_, unit, _)| unit);
        Self { code: Some(code), name: None, unit: Unit::from_epsg(unit), is_depth: DEPTHS.contains(&code) }
    }

    /// The same datum with heights in `unit`.
    pub fn in_unit(self, unit: Unit) -> Self {
        let metric = self.metric_code();
        let in_feet =
            IN_FEET.iter().find(|own| own.2 == metric && metric.is_some() && Some(own.1) == unit.epsg());
        let code = if self.unit == Some(unit) { self.code } else { in_feet.map(|own| own.0).or(metric) };
        Self { code, unit: Some(unit), ..self }
    }

    pub fn is_stated(&self) -> bool {
        self.code.is_some() || self.name.is_some() || self.unit.is_some()
    }

    /// Its code, if the heights are in that code's unit.
    pub fn epsg(&self) -> Option<u16> {
        self.code.filter(|&code| self.unit.is_none_or(|unit| Self::from_epsg(code).unit == Some(unit)))
    }

    /// The code of the system with the same datum in metres.
    fn metric_code(&self) -> Option<u16> {
        let code = self.code?;
        Some(IN_FEET.iter().find(|(own, ..)| *own == code).and_then(|own| own.2).unwrap_or(code))
    }

    /// Its name for a person, if it names a datum.
    pub fn label(&self) -> Option<String> {
        let stated =
            self.name.clone().filter(|name| !["", "unknown", "unnamed"].contains(&&*plain_name(name)));
        let registered = |code| registry::part("VERT_CS", code).and_then(|node| wkt::vertical(&node).name);
        stated.or_else(|| self.code.map(|code| registered(code).unwrap_or(format!("EPSG:{code}"))))
    }

    /// Whether both name a datum, and not the same one.
    pub fn datum_differs(&self, other: &Self) -> bool {
        if let Some((ours, theirs)) = self.metric_code().zip(other.metric_code()) {
            return ours != theirs;
        }
        // Names go on with a unit or a geoid, as in "NAVD88 height (ftUS)" and "NAVD88 - Geoid12B".
        let stem = |name: String| {
            plain_name(name.split(['(', '-']).next().unwrap_or_default()).replace("height", "")
        };
        let stems = self.label().map(stem).zip(other.label().map(stem));
        stems.is_some_and(|(ours, theirs)| !ours.starts_with(&theirs) && !theirs.starts_with(&ours))
    }

    /// A `VERT_CS` node. `unit` stands in if it has none.
    pub fn to_wkt(&self, unit: Unit) -> String {
        if let Some(node) = self.epsg().and_then(|code| registry::part("VERT_CS", code)) {
            return node.to_string();
        }
        let name = quoted(&self.label().unwrap_or("unknown".into()));
        // OGC's types of vertical datum.
        let kind = if self.name.as_deref() == Some(ELLIPSOIDAL) { 2002 } else { 2005 };
        let axis = if self.is_depth { "\"Depth\",DOWN" } else { "\"Up\",UP" };
        let (unit, code) = (self.unit.unwrap_or(unit).to_wkt(), authority(self.epsg()));
        format!("VERT_CS[{name},VERT_DATUM[{name},{kind}],{unit},AXIS[{axis}]{code}]")
    }
}
