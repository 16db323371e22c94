//! The georeferencing in a GMLJP2 document, as Sentinel-2 has it.
//!
//! GML gives coordinates in the order of the system's axes, which only the EPSG database knows in general.
//! It is known here for degrees and for UTM on WGS 84. In any other system a grid is taken only if one order makes it
//! nearly north-up.

use quick_xml::Reader;
use quick_xml::events::Event;
use tiepoint_crs::CoordinateSystem;
use tiepoint_image::Georeference;

/// From the document's first `RectifiedGrid`, whose origin is the centre of the first pixel.
pub fn georeference(text: &str) -> Option<Georeference> {
    let (mut reader, mut inside) = (Reader::from_str(text), false);
    let (mut code, mut origin, mut steps) = (None, None, Vec::new());
    while steps.len() < 2 || origin.is_none() {
        let element = match reader.read_event().ok()? {
            Event::Start(element) => element,
            Event::Eof => return None,
            _ => continue,
        };
        let name = element.local_name().into_inner();
        inside |= name == "RectifiedGrid";
        if let Some(system) = element.try_get_attribute("srsName").ok()?.filter(|_| inside) {
            code = system
                .value
                .rsplit([':', '/'])
                .next()?
                .parse()
                .ok()
                .filter(|_| system.value.contains("EPSG"));
        }
        let mut pair = || pair(&reader.read_text(element.name()).ok()?.into_inner());
        match name {
            "pos" | "coordinates" if inside => origin = Some(pair()?),
            "offsetVector" if inside => steps.push(pair()?),
            _ => {}
        }
    }
    place(code?, [origin?, steps[0], steps[1]])
}

fn pair(text: &str) -> Option<[f64; 2]> {
    let mut numbers =
        text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|word| !word.is_empty());
    Some([numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?])
}

/// GeoTIFF's tags for a first centre, and the steps along a row and down a column.
fn place(code: u16, vectors: [[f64; 2]; 3]) -> Option<Georeference> {
    let (system, swapped) =
        (CoordinateSystem::from_epsg(code), vectors.map(|[first, second]| [second, first]));
    let is_north_up =
        |[_, along, down]: &[[f64; 2]; 3]| along[0] > along[1].abs() && -down[1] > down[0].abs();
    let [centre, along, down] = match code {
        32601..=32660 | 32701..=32760 => vectors,
        _ if system.is_geographic() && !is_north_up(&vectors) => swapped,
        _ => [vectors, swapped].into_iter().find(is_north_up)?,
    };
    let [x, y] = [0, 1].map(|axis| centre[axis] - (along[axis] + down[axis]) / 2.0);
    let mut place = Georeference::default();
    place.set_system(&system);
    place.set_geotransform([x, along[0], down[0], y, along[1], down[1]]);
    Some(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(code: u16, [origin, along, down]: [&str; 3]) -> String {
        format!(
            "<gml:RectifiedGrid><gml:origin><gml:Point srsName='urn:ogc:def:crs:EPSG::{code}'>\
             <gml:pos>{origin}</gml:pos></gml:Point></gml:origin>\
             <gml:offsetVector>{along}</gml:offsetVector><gml:offsetVector>{down}</gml:offsetVector>"
        )
    }

    #[test]
    fn a_grid_is_placed_if_the_order_of_its_axes_is_known() {
        let map = |code, vectors| georeference(&document(code, vectors))?.map_from_pixel();
        assert_eq!(map(32633, ["305 795", "10 0", "0 -10"]), Some([[10.0, 0.0, 305.0], [0.0, -10.0, 795.0]]));
        assert_eq!(map(4326, ["50 8", "0.25 0.5", "-0.5 0"]), Some([[0.5, 0.0, 8.0], [0.25, -0.5, 50.0]]));
        assert_eq!(map(31467, ["795 305", "0 10", "-10 0"]), Some([[10.0, 0.0, 305.0], [0.0, -10.0, 795.0]]));
        assert_eq!(map(31467, ["305 795", "10 0", "0 10"]), None);
        assert_eq!(map(32633, ["305", "10 0", "0 -10"]), None);
    }
}
