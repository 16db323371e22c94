//! Reads well-known text: OGC's versions 1 and 2, and ESRI's dialect.
//!
//! `proj4wkt` translates the projection. The names, codes, datums and vertical systems, which it leaves out, are read here.

mod tree;

pub use self::tree::{Node, Value, quoted};
use crate::datum::{Datum, Ellipsoid, plain_name};
use crate::definition::Definition;
use crate::horizontal::{Horizontal, Kind};
use crate::proj_string::ProjString;
use crate::registry::{self, USER_DEFINED, WEB_MERCATOR};
use crate::units::Unit;
use crate::vertical::Vertical;

const PROJECTED: &[&str] = &["PROJCS", "PROJCRS", "PROJECTEDCRS"];
const GEODETIC: &[&str] =
    &["GEOGCS", "GEOGCRS", "GEOGRAPHICCRS", "GEODCRS", "GEODETICCRS", "GEOCCS", "BASEGEOGCRS", "BASEGEODCRS"];
const LOCAL: &[&str] = &["LOCAL_CS", "ENGCRS", "ENGINEERINGCRS"];
/// Systems that are derived from one of the others, in ways that are not followed here.
const DERIVED: &[&str] = &["DERIVEDPROJCRS", "FITTED_CS"];
pub const VERTICAL: &[&str] = &["VERT_CS", "VERTCS", "VERTCRS", "VERTICALCRS"];
const DATUM: &[&str] = &["DATUM", "GEODETICDATUM", "TRF", "ENSEMBLE"];
pub const ELLIPSOID: &[&str] = &["SPHEROID", "ELLIPSOID"];
const UNIT: &[&str] = &["UNIT", "LENGTHUNIT", "ANGLEUNIT"];

/// `None` if `text` is not the well-known text of a coordinate system.
pub fn read(text: &str) -> Option<Definition> {
    // ESRI puts a vertical system after the horizontal one, with nothing around the two.
    let root = Node::parse(&format!("ROOT[{text}]"))?;
    let system = root.find(&[PROJECTED, GEODETIC, LOCAL, DERIVED].concat());
    let vertical = root.find(VERTICAL).map(vertical).or_else(|| system.and_then(ellipsoidal_height));
    let mut horizontal = system.map(horizontal);
    if let Some(datum) = horizontal.as_mut().and_then(|horizontal| horizontal.datum.as_mut()) {
        datum.to_wgs84 = root.find(&["BOUNDCRS"]).and_then(bound_shift).or(datum.to_wgs84);
    }
    (horizontal.is_some() || vertical.is_some()).then(|| Definition {
        horizontal: horizontal.unwrap_or_default(),
        vertical: vertical.unwrap_or_default(),
    })
}

fn horizontal(system: &Node) -> Horizontal {
    let is_cartesian =
        system.child(&["CS"]).is_some_and(|axes| axes.name().eq_ignore_ascii_case("cartesian"));
    let kind = match () {
        () if system.is(LOCAL) => Kind::Local,
        () if !system.is(GEODETIC) => Kind::Projected,
        () if system.is(&["GEOCCS"]) || is_cartesian => Kind::Geocentric,
        () => Kind::Geographic,
    };
    let size = unit_size(system);
    let is_web = is_web_mercator(system);
    // A rotated pole is a geographic system with a conversion.
    let is_derived = system.is(DERIVED) || system.child(&["DERIVINGCONVERSION"]).is_some();
    Horizontal {
        code: system.epsg().filter(|&code| code < USER_DEFINED),
        name: Some(system.name().replace("\"\"", "\"")).filter(|name| !name.is_empty()),
        kind,
        unit: if kind == Kind::Geographic { size.and_then(Unit::angle) } else { size.and_then(Unit::length) },
        datum: if is_web {
            registry::system(4326).and_then(|own| own.horizontal.datum)
        } else {
            system.find(GEODETIC).and_then(datum)
        },
        projection: (!is_derived)
            .then(|| projection(system, kind))
            .flatten()
            .map(|own| if is_web { own.replace("=merc ", "=webmerc ") } else { own }),
        spelling: spelling(system),
        wkt: Some(system.clone()),
    }
}

/// WKT 1 has no method for Web Mercator. Many writers give an ordinary Mercator, and leave the rest to its name or its code.
fn is_web_mercator(system: &Node) -> bool {
    const NAMES: [&str; 4] = ["pseudomercator", "webmercator", "googlemaps", "popularvisualisation"];
    let name = plain_name(system.name());
    let is_mercator =
        system.child(&["PROJECTION"]).is_some_and(|method| method.name().starts_with("Mercator"));
    let has_its_code = matches!(system.epsg(), Some(WEB_MERCATOR | 3785));
    is_mercator && (has_its_code || NAMES.iter().any(|part| name.contains(part)))
}

/// The size of the unit of a system, which WKT 2 may state for each axis.
fn unit_size(system: &Node) -> Option<f64> {
    system.child(UNIT).or_else(|| system.child(&["AXIS"])?.child(UNIT))?.number(1)
}

fn projection(system: &Node, kind: Kind) -> Option<String> {
    let extension = system.child(&["EXTENSION"]).filter(|extension| extension.name() == "PROJ4");
    let extension = extension.and_then(|extension| ProjString::parse(extension.text(1)?));
    match kind {
        Kind::Local => None,
        Kind::Geographic | Kind::Geocentric if extension.is_none() => kind.plain_projection(),
        // GDAL corrects the ordinary Mercator that it writes for Web Mercator in the extension.
        _ if extension.as_ref().is_some_and(ProjString::is_web_mercator) || kind != Kind::Projected => {
            extension.map(|extension| extension.projection())
        }
        _ => {
            let projection =
                ProjString::parse(&proj4wkt::wkt_to_projstring(&system.to_string()).ok()?)?.projection();
            // ESRI gives a conic with two parallels a scale factor too, which the translation leaves out.
            let is_scale = |node: &&Node| node.is(&["PARAMETER"]) && node.name() == "Scale_Factor";
            let scale = system.children().find(is_scale).and_then(|node| node.number(1));
            let lost = scale.filter(|&scale| scale != 1.0 && !projection.contains("+k"));
            Some(lost.map_or(projection.clone(), |scale| format!("{projection} +k_0={scale}")))
        }
    }
}

/// The method and its parameters, in a form that does not depend on their order or letter case.
fn spelling(system: &Node) -> String {
    let conversion = system.child(&["CONVERSION", "DERIVINGCONVERSION"]).unwrap_or(system);
    let Some(method) = conversion.child(&["PROJECTION", "METHOD"]) else { return system.to_string() };
    let plain = |name: &str| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    let parameter = |node: &Node| match node.keyword.as_str() {
        "PARAMETER" => node
            .number(1)
            .filter(|&value| value != 0.0)
            .map(|value| format!("{}={value:.9e}", plain(node.name()))),
        "EXTENSION" => Some(node.to_string()),
        _ => None,
    };
    let mut parameters: Vec<_> = conversion.children().filter_map(parameter).collect();
    parameters.sort();
    format!("{} {}", plain(method.name()), parameters.join(" "))
}

pub fn datum(geodetic: &Node) -> Option<Datum> {
    let node = geodetic.child(DATUM)?;
    let shift =
        node.child(&["TOWGS84"]).map(|shift| std::array::from_fn(|index| shift.number(index).unwrap_or(0.0)));
    Some(Datum {
        code: node.epsg(),
        geographic_code: geodetic.epsg(),
        name: node.name().to_owned(),
        geographic_name: geodetic.name().to_owned(),
        ellipsoid: ellipsoid(node.child(ELLIPSOID)?)?,
        prime_meridian: geodetic.child(&["PRIMEM", "PRIMEMERIDIAN"]).and_then(prime_meridian).unwrap_or(0.0),
        to_wgs84: shift,
    })
}

pub fn ellipsoid(node: &Node) -> Option<Ellipsoid> {
    let metres = node.child(UNIT).and_then(|unit| unit.number(1)).unwrap_or(1.0);
    Ellipsoid::new(node.number(1)? * metres, node.number(2)?)
}

/// In degrees. GDAL and ESRI write degrees whatever the system's unit, and WKT 2 names the unit.
fn prime_meridian(node: &Node) -> Option<f64> {
    /// Writers that follow OGC's text give the one meridian that goes with grads in grads.
    const PARIS_IN_GRADS: f64 = 2.5969213;
    let (value, radians) = (node.number(1)?, node.child(UNIT).and_then(|unit| unit.number(1)));
    Some(match radians {
        Some(radians) => (value * radians).to_degrees(),
        None if (value - PARIS_IN_GRADS).abs() < 1e-6 => value * 0.9,
        None => value,
    })
}

/// The Helmert transformation to WGS 84 in a `BOUNDCRS`, in the units and signs of `TOWGS84`.
fn bound_shift(bound: &Node) -> Option<[f64; 7]> {
    let target = bound.child(&["TARGETCRS"])?.children().next()?;
    let transformation = bound.child(&["ABRIDGEDTRANSFORMATION"])?;
    let parameter = |code| transformation.children().find(|own| own.epsg() == Some(code))?.number(1);
    let is_to_wgs84 = target.epsg() == Some(4326) || target.name() == "WGS 84";
    let [x, y, z] = [parameter(8605).filter(|_| is_to_wgs84)?, parameter(8606)?, parameter(8607)?];
    let method = transformation.child(&["METHOD"])?.name().to_lowercase();
    let sign = if method.contains("coordinate frame") { -1.0 } else { 1.0 };
    let [rx, ry, rz] = [8608, 8609, 8610].map(|code| sign * parameter(code).unwrap_or(0.0));
    Some([x, y, z, rx, ry, rz, (parameter(8611).unwrap_or(1.0) - 1.0) * 1e6])
}

pub fn vertical(system: &Node) -> Vertical {
    let axis = system.child(&["AXIS"]).and_then(|axis| axis.text(1));
    let is_esri_direction = |own: &&Node| own.name().eq_ignore_ascii_case("direction");
    let direction = system.children().find(is_esri_direction).and_then(|own| own.number(1));
    Vertical {
        code: system.epsg(),
        name: Some(system.name().to_owned()),
        unit: unit_size(system).and_then(Unit::length),
        is_depth: axis.is_some_and(|axis| axis.eq_ignore_ascii_case("down")) || direction == Some(-1.0),
    }
}

/// The third axis of a three-dimensional system.
fn ellipsoidal_height(system: &Node) -> Option<Vertical> {
    let is_up =
        |axis: &&Node| axis.is(&["AXIS"]) && axis.text(1).is_some_and(|own| own.eq_ignore_ascii_case("up"));
    let unit = system
        .children()
        .find(is_up)
        .and_then(|axis| axis.child(UNIT))
        .or_else(|| system.child(&["LINUNIT"]))?;
    let vertical = Vertical::ellipsoidal(unit.number(1).and_then(Unit::length));
    (!system.is(LOCAL)).then_some(vertical)
}
