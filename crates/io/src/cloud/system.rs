//! Coordinate systems between their two forms, text and GeoTIFF's keys.

use tiepoint_cloud::CoordinateSystem;
use tiepoint_image::Georeference;

const MODEL_TYPE: u16 = 1024;
const PROJECTED_SYSTEM: u16 = 3072;
const VERTICAL_SYSTEM: u16 = 4096;
const PROJECTED: u16 = 1;
const GEOGRAPHIC: u16 = 2;
const USER_DEFINED: u16 = 32767;

/// A system's name for a person: the one in its well-known text, or such as `EPSG:32633`.
pub fn system_name(system: &CoordinateSystem) -> Option<String> {
    match system {
        CoordinateSystem::Text(text) => {
            let name = if is_well_known(text) { text.split('"').nth(1)? } else { text.lines().next()? };
            Some(name.to_owned())
        }
        keys => georeference(keys).coordinate_system(),
    }
}

/// The system as text. Keys have such a form only if they give an EPSG code.
pub fn as_text(system: &CoordinateSystem) -> Option<String> {
    if let CoordinateSystem::Text(text) = system {
        return Some(text.clone());
    }
    let heights = code(system, VERTICAL_SYSTEM).map(|code| format!("+{code}")).unwrap_or_default();
    Some(format!("EPSG:{}{heights}", georeference(system).epsg()?))
}

/// The system as well-known text or as keys, which are the forms that LAS holds.
pub fn for_las(system: &CoordinateSystem) -> Option<CoordinateSystem> {
    let text = match system {
        CoordinateSystem::Text(text) if !is_well_known(text) => text.trim().to_uppercase(),
        _ => return Some(system.clone()),
    };
    let codes = text.strip_prefix("EPSG:")?.split('+').map(|code| code.parse().ok());
    let codes: Vec<u16> = codes.collect::<Option<_>>()?;
    // Geographic systems have codes in this range, among others that only EPSG's tables tell from them.
    if codes.len() > 2 || (4000..5000).contains(&codes[0]) {
        return None;
    }
    let mut directory = vec![1, 1, 0, 1 + codes.len() as u16, MODEL_TYPE, 0, 1, PROJECTED];
    directory.extend(
        [PROJECTED_SYSTEM, VERTICAL_SYSTEM].into_iter().zip(codes).flat_map(|(key, code)| [key, 0, 1, code]),
    );
    Some(CoordinateSystem::GeoKeys { directory, doubles: Vec::new(), text: String::new() })
}

/// Whether x and y are degrees.
pub fn is_geographic(system: &CoordinateSystem) -> bool {
    match system {
        CoordinateSystem::Text(text) => text.contains("GEOGC") && !text.contains("PROJC"),
        keys => code(keys, MODEL_TYPE) == Some(GEOGRAPHIC),
    }
}

fn is_well_known(text: &str) -> bool {
    text.contains('[') && text.contains('"')
}

fn code(system: &CoordinateSystem, key: u16) -> Option<u16> {
    let keys = georeference(system).keys;
    let entry = keys.chunks_exact(4).skip(1).find(|entry| entry[..2] == [key, 0])?;
    (1..USER_DEFINED).contains(&entry[3]).then_some(entry[3])
}

fn georeference(system: &CoordinateSystem) -> Georeference {
    let mut place = Georeference::default();
    if let CoordinateSystem::GeoKeys { directory, doubles, text } = system {
        (place.keys, place.doubles, place.text) = (directory.clone(), doubles.clone(), text.clone());
    }
    place
}
