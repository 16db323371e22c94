//! From a definition to keys.

use super::*;
use crate::CoordinateSystem;
use crate::definition::Definition;
use crate::horizontal::Kind;
use crate::registry;

/// EPSG's systems are named by their codes. Any other goes into a citation as well-known text, where GDAL and ArcGIS
/// look for it. `None` if only a name is known.
pub fn write(definition: &Definition) -> Option<CoordinateSystem> {
    let (horizontal, vertical) = (&definition.horizontal, &definition.vertical);
    let (mut entries, mut text) = (Vec::new(), String::new());
    let mut cite = |key, citation: &str| {
        let citation = citation.replace(|letter: char| letter == '|' || !letter.is_ascii(), "?") + "|";
        let entry = [key, IN_TEXT, citation.len().try_into().ok()?, text.len().try_into().ok()?];
        text += &citation;
        Some(entry)
    };
    // A three-dimensional system goes under the vertical key, beside the two-dimensional one on its datum.
    let code = registry::identify(horizontal);
    let with_heights = code.filter(|&code| registry::has_ellipsoidal_heights(code));
    let code = if with_heights.is_some() {
        horizontal.datum.as_ref().and_then(|own| own.registered()?.geographic_code)
    } else {
        code
    };
    let vertical_code = vertical.code.or(with_heights);
    let codes = match (code, horizontal.kind) {
        (Some(code), Kind::Geographic) => vec![(MODEL_TYPE, MODEL_GEOGRAPHIC), (GEOGRAPHIC_SYSTEM, code)],
        (Some(code), Kind::Geocentric) => vec![(MODEL_TYPE, MODEL_GEOCENTRIC), (GEOGRAPHIC_SYSTEM, code)],
        (Some(code), _) => {
            let unit = horizontal.unit.and_then(|unit| Some((LINEAR_UNIT, unit.epsg()?)));
            [(MODEL_TYPE, MODEL_PROJECTED), (PROJECTED_SYSTEM, code)].into_iter().chain(unit).collect()
        }
        (None, _) => {
            entries.push(cite(PROJECTED_CITATION, &format!("{ESRI_PREFIX}{}", horizontal.wkt.as_ref()?))?);
            vec![(MODEL_TYPE, USER_DEFINED)]
        }
    };
    if let Some(label) = vertical.label().filter(|_| vertical_code.is_none()) {
        entries.push(cite(VERTICAL_CITATION, &label)?);
    }
    let system = vertical.is_stated().then(|| (VERTICAL_SYSTEM, vertical_code.unwrap_or(USER_DEFINED)));
    let unit = vertical.unit.and_then(|unit| Some((VERTICAL_UNIT, unit.epsg()?)));
    entries.extend(codes.into_iter().chain(system).chain(unit).map(|(key, code)| [key, 0, 1, code]));
    entries.sort_unstable();
    // GDAL reads the vertical keys of revision 1.1 only.
    let header = [1, 1, vertical.is_stated().into(), entries.len() as u16];
    let directory = [&header, entries.as_flattened()].concat();
    Some(CoordinateSystem::GeoKeys { directory, doubles: Vec::new(), text })
}
