//! What GeoTIFF's tags say: where the pixels lie, and in which coordinate system (OGC GeoTIFF 1.1).

use crate::Georeference;

const MODEL_TYPE: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const CITATION: u16 = 1026;
const GEOGRAPHIC_SYSTEM: u16 = 2048;
const GEOGRAPHIC_CITATION: u16 = 2049;
const ANGULAR_UNIT: u16 = 2054;
const PROJECTED_SYSTEM: u16 = 3072;
const PROJECTED_CITATION: u16 = 3073;
const LINEAR_UNIT: u16 = 3076;
/// This key and the later ones are about heights.
const VERTICAL_SYSTEM: u16 = 4096;

const MODEL_PROJECTED: u16 = 1;
const PIXEL_IS_POINT: u16 = 2;
const USER_DEFINED: u16 = 32767;
/// The tags in which a key may have its value.
const IN_DOUBLES: u16 = 34736;
const IN_TEXT: u16 = 34737;

#[derive(Clone, Copy, PartialEq)]
enum Value<'a> {
    Code(u16),
    Numbers(&'a [f64]),
    Text(&'a str),
}

impl Georeference {
    /// The affine rows that take a pixel, with the centre of the top-left one at (0, 0), to map x and y.
    ///
    /// `None` if the tags give no such map, as with only RPCs or control points.
    pub fn map_from_pixel(&self) -> Option<[[f64; 3]; 2]> {
        let rows = match (&self.pixel_scale[..], &self.tie_points[..], &self.transformation[..]) {
            (&[width, height, ..], &[column, row, _, x, y, _, ..], _) if width != 0.0 && height != 0.0 => {
                // As GDAL does, take a negative height for a writer's mistake: north is up all the same.
                [[width, 0.0, x - column * width], [0.0, -height.abs(), y + row * height.abs()]]
            }
            (_, _, &[a, b, _, x, c, d, _, y, ..]) => [[a, b, x], [c, d, y]],
            _ => return None,
        };
        let centre = if self.code(RASTER_TYPE) == Some(PIXEL_IS_POINT) { 0.0 } else { 0.5 };
        let rows = rows.map(|[along, down, origin]| [along, down, origin + centre * (along + down)]);
        let area = rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0];
        (area.is_normal() && rows.as_flattened().iter().all(|value| value.is_finite())).then_some(rows)
    }

    /// For a grid `factor` times as fine, whose first pixel has the same centre.
    pub(crate) fn refined(&self, factor: f64) -> Self {
        // Tags count from the first pixel's corner, unless pixels are points.
        let centre = if self.code(RASTER_TYPE) == Some(PIXEL_IS_POINT) { 0.0 } else { 0.5 };
        let (mut refined, old) = (self.clone(), |place: f64| (place - centre) / factor + centre);
        match (&mut refined.pixel_scale[..], &mut refined.tie_points[..]) {
            ([width, height, ..], [column, row, _, x, y, _]) => {
                (*x, *y) = (*x + (old(*column) - *column) * *width, *y - (old(*row) - *row) * height.abs());
            }
            (_, points) => {
                let places = points.chunks_exact_mut(6).flat_map(|point| &mut point[..2]);
                places.for_each(|place| *place = (*place - centre) * factor + centre);
            }
        }
        refined.pixel_scale.iter_mut().take(2).for_each(|scale| *scale /= factor);
        for [along, down, _, origin] in refined.transformation.as_chunks_mut().0.iter_mut().take(3) {
            (*along, *down, *origin) =
                (*along / factor, *down / factor, *origin + old(0.0) * (*along + *down));
        }
        // The offsets and the scales of lines and samples, which count from the first pixel's centre.
        if let [_, _, line, sample, _, _, _, lines, samples, ..] = &mut refined.rpc[..] {
            [line, sample, lines, samples].into_iter().for_each(|value| *value *= factor);
        }
        refined
    }

    /// The coordinate system's EPSG code, unless the file defines its own system or names none.
    pub fn epsg(&self) -> Option<u16> {
        let key = if self.is_projected() { PROJECTED_SYSTEM } else { GEOGRAPHIC_SYSTEM };
        self.code(key).filter(|code| (1..USER_DEFINED).contains(code))
    }

    /// The coordinate system's name for a person: such as `EPSG:32621`, or else the file's citation.
    pub fn coordinate_system(&self) -> Option<String> {
        let citation = |key| match self.value(key)? {
            Value::Text(text) => text.split('|').map(str::trim).find(|part| !part.is_empty()),
            _ => None,
        };
        let cited = || [PROJECTED_CITATION, CITATION, GEOGRAPHIC_CITATION].into_iter().find_map(citation);
        match self.epsg() {
            Some(code) => Some(format!("EPSG:{code}")),
            None => cited().map(|name| name.replace(char::is_control, " ")),
        }
    }

    /// Whether map coordinates mean the same in both: they have one EPSG code, or else the same definition.
    /// Two that say nothing of their system count as the same.
    pub fn same_system(&self, other: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (self.epsg(), other.epsg()) {
            let units = self.code(LINEAR_UNIT).zip(other.code(LINEAR_UNIT));
            return ours == theirs && units.is_none_or(|(ours, theirs)| ours == theirs);
        }
        let definition = self.definition();
        // Without parameters, only the citation tells one system from another.
        let defined = definition.iter().any(|(_, value)| matches!(value, Value::Numbers(_)));
        definition == other.definition() && (defined || self.coordinate_system() == other.coordinate_system())
    }

    /// The unit of map coordinates: `m`, `degrees`, `ft`, or `map units` if it is another or not known.
    pub fn unit(&self) -> &'static str {
        if !self.is_projected() {
            let degrees = match self.code(ANGULAR_UNIT) {
                Some(unit) => matches!(unit, 9102 | 9122),
                None => self.code(GEOGRAPHIC_SYSTEM).is_some(),
            };
            return if degrees { "degrees" } else { "map units" };
        }
        match (self.code(LINEAR_UNIT), self.epsg()) {
            (Some(9001), _) => "m",
            (Some(9002 | 9003), _) => "ft",
            // GeoTIFF 1.1 leaves the unit to the code. These are the polar, web and UTM systems of most scenes.
            (
                None,
                Some(3031 | 3413 | 3857 | 25828..=25838 | 26901..=26923 | 32601..=32661 | 32701..=32761),
            ) => "m",
            _ => "map units",
        }
    }

    fn is_projected(&self) -> bool {
        self.code(MODEL_TYPE).map_or(self.code(PROJECTED_SYSTEM).is_some(), |model| model == MODEL_PROJECTED)
    }

    /// The keys that define the horizontal system, in order.
    fn definition(&self) -> Vec<(u16, Value<'_>)> {
        let defines = |(key, value): &(u16, Value)| {
            *key != RASTER_TYPE && *key < VERTICAL_SYSTEM && !matches!(value, Value::Text(_))
        };
        let mut entries: Vec<_> = self.entries().filter(defines).collect();
        entries.sort_by_key(|&(key, _)| key);
        entries
    }

    fn code(&self, key: u16) -> Option<u16> {
        match self.value(key)? {
            Value::Code(code) => Some(code),
            _ => None,
        }
    }

    fn value(&self, wanted: u16) -> Option<Value<'_>> {
        self.entries().find(|&(key, _)| key == wanted).map(|(_, value)| value)
    }

    /// The keys that follow the directory's header, but for any whose value is missing.
    fn entries(&self) -> impl Iterator<Item = (u16, Value<'_>)> {
        self.keys.as_chunks().0.iter().skip(1).filter_map(|&[key, place, count, value]| {
            let (start, end) = (usize::from(value), usize::from(value) + usize::from(count));
            let value = match place {
                0 => Value::Code(value),
                IN_DOUBLES => Value::Numbers(self.doubles.get(start..end)?),
                IN_TEXT => Value::Text(self.text.get(start..end.min(self.text.len()))?),
                _ => return None,
            };
            Some((key, value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(codes: &[(u16, u16)]) -> Georeference {
        let keys = codes.iter().flat_map(|&(key, code)| [key, 0, 1, code]);
        Georeference {
            pixel_scale: vec![30.0, 20.0, 0.0],
            tie_points: vec![1.0, 2.0, 0.0, 530.0, 960.0, 0.0],
            keys: [1, 1, 0, codes.len() as u16].into_iter().chain(keys).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn the_first_centre_is_half_a_pixel_in_unless_pixels_are_points() {
        assert_eq!(place(&[]).map_from_pixel(), Some([[30.0, 0.0, 515.0], [0.0, -20.0, 990.0]]));
        let points = place(&[(RASTER_TYPE, PIXEL_IS_POINT)]);
        assert_eq!(points.map_from_pixel(), Some([[30.0, 0.0, 500.0], [0.0, -20.0, 1000.0]]));
    }

    #[test]
    fn a_matrix_may_turn_the_grid_and_control_points_are_no_map() {
        let mut turned = Georeference { pixel_scale: Vec::new(), ..place(&[]) };
        assert_eq!(turned.map_from_pixel(), None);
        turned.transformation =
            [[4.0, 3.0, 0.0, 100.0], [3.0, -4.0, 0.0, 200.0], [0.0; 4], [0.0; 4]].concat();
        assert_eq!(turned.map_from_pixel(), Some([[4.0, 3.0, 103.5], [3.0, -4.0, 199.5]]));
        turned.transformation.fill(0.0);
        assert_eq!(turned.map_from_pixel(), None);
    }

    #[test]
    fn a_finer_grid_keeps_the_first_centre() {
        let transformation =
            [[4.0, 3.0, 0.0, 100.0], [3.0, -4.0, 0.0, 200.0], [0.0; 4], [0.0, 0.0, 0.0, 1.0]].concat();
        let turned = Georeference { transformation, ..Default::default() };
        for own in [place(&[]), place(&[(RASTER_TYPE, PIXEL_IS_POINT)]), turned] {
            let wanted =
                own.map_from_pixel().unwrap().map(|[along, down, origin]| [along / 4.0, down / 4.0, origin]);
            assert_eq!(own.refined(4.0).map_from_pixel(), Some(wanted));
        }
        let control = Georeference { pixel_scale: Vec::new(), rpc: vec![1.0; 92], ..place(&[]) }.refined(2.0);
        assert_eq!(control.tie_points, [1.5, 3.5, 0.0, 530.0, 960.0, 0.0]);
        assert_eq!(control.rpc[..10], [1.0, 1.0, 2.0, 2.0, 1.0, 1.0, 1.0, 2.0, 2.0, 1.0]);
    }

    #[test]
    fn systems_are_named_and_told_apart_by_their_codes() {
        let utm = place(&[(MODEL_TYPE, 1), (GEOGRAPHIC_SYSTEM, 4326), (PROJECTED_SYSTEM, 32621)]);
        let feet = place(&[(MODEL_TYPE, 1), (PROJECTED_SYSTEM, 2263), (LINEAR_UNIT, 9003)]);
        let globe = place(&[(MODEL_TYPE, 2), (GEOGRAPHIC_SYSTEM, 4326)]);
        let all = [&utm, &feet, &globe, &place(&[])];
        assert_eq!(all.map(Georeference::unit), ["m", "ft", "degrees", "map units"]);
        let names = all.map(|place| place.coordinate_system().unwrap_or_default());
        assert_eq!(names, ["EPSG:32621", "EPSG:2263", "EPSG:4326", ""]);
        let utm_points = place(&[(RASTER_TYPE, 2), (PROJECTED_SYSTEM, 32621), (LINEAR_UNIT, 9001)]);
        assert_eq!(all.map(|place| place.same_system(&utm_points)), [true, false, false, false]);
    }

    #[test]
    fn a_file_s_own_system_is_cited_and_compared_by_its_parameters() {
        let own = |name: &str, meridian: f64| {
            let mut own =
                place(&[(MODEL_TYPE, 1), (GEOGRAPHIC_SYSTEM, 4326), (PROJECTED_SYSTEM, USER_DEFINED)]);
            own.keys.extend([CITATION, IN_TEXT, name.len() as u16 + 1, 0, 3080, IN_DOUBLES, 1, 0]);
            Georeference { text: format!("{name}|"), doubles: vec![meridian], ..own }
        };
        assert_eq!(own("Albers", -96.0).coordinate_system().as_deref(), Some("Albers"));
        assert!(own("Albers", -96.0).same_system(&own("unnamed", -96.0)));
        assert!(!own("Albers", -96.0).same_system(&own("Albers", -154.0)));
    }
}
