//! The coordinate system of a raster.

use std::sync::Arc;

use tiepoint_core::Result;
use tiepoint_crs::{CoordinateSystem, GeoKeys};

use crate::tiling::Rect;
use crate::{Georeference, Header, Image, Source};

impl Georeference {
    pub(super) fn geo_keys(&self) -> GeoKeys<'_> {
        GeoKeys { directory: &self.keys, doubles: &self.doubles, text: &self.text }
    }

    /// The coordinate system that its keys state, if they state one.
    pub fn system(&self) -> Option<CoordinateSystem> {
        self.geo_keys().state_a_system().then(|| CoordinateSystem::GeoKeys {
            directory: self.keys.clone(),
            doubles: self.doubles.clone(),
            text: self.text.clone(),
        })
    }

    /// Replaces its keys by those of `system`. The grid stays where it is.
    pub fn set_system(&mut self, system: &CoordinateSystem) {
        let is_point = self.geo_keys().pixel_is_point();
        // A system of which only the name is known must still differ from others.
        let by_name = || {
            CoordinateSystem::Text(format!("LOCAL_CS[\"{}\"]", system.label().replace('"', "'")))
                .to_geo_keys()
        };
        (self.keys, self.doubles, self.text) = match system.to_geo_keys().or_else(by_name) {
            Some(CoordinateSystem::GeoKeys { directory, doubles, text }) => (directory, doubles, text),
            _ => Default::default(),
        };
        GeoKeys::set_pixel_is_point(&mut self.keys, is_point);
    }

    /// The coordinate system's EPSG code, whether the file states that code or only the same definition.
    pub fn epsg(&self) -> Option<u16> {
        self.system()?.epsg()
    }

    /// The coordinate system's name for a person: such as `EPSG:32621`, or else the file's citation.
    pub fn coordinate_system(&self) -> Option<String> {
        self.system()?.horizontal_name()
    }

    /// Whether map coordinates mean the same in both, however each spells its system.
    /// Two that say nothing of their system count as the same.
    pub fn same_system(&self, other: &Self) -> bool {
        match (self.system(), other.system()) {
            (Some(ours), Some(theirs)) => ours.same_horizontal_as(&theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        }
    }

    /// The unit of map coordinates: `m`, `degrees`, `ft`, or `map units` if it is another or not known.
    pub fn unit(&self) -> &'static str {
        self.system().and_then(|system| system.horizontal_unit()?.symbol()).unwrap_or("map units")
    }
}

/// A source under a header that has gained a coordinate system.
struct InSystem(Arc<dyn Source>, Header);

impl Source for InSystem {
    fn header(&self) -> Header {
        self.1.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.0.read(window)
    }
}

/// `source` in `system`, if it is georeferenced and has no system of its own. Otherwise `source` as it is.
pub fn with_system(source: Arc<dyn Source>, system: &CoordinateSystem) -> Arc<dyn Source> {
    let mut header = source.header();
    let Some(place) = &mut header.georeference else { return source };
    let Some(system) = system.standing_in_for(place.system().as_ref()) else { return source };
    place.set_system(&system);
    Arc::new(InSystem(source, header))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geo::tests::{RASTER_TYPE, place};

    const MODEL_TYPE: u16 = 1024;
    const CITATION: u16 = 1026;
    const GEOGRAPHIC_SYSTEM: u16 = 2048;
    const PROJECTED_SYSTEM: u16 = 3072;
    const LINEAR_UNIT: u16 = 3076;
    const USER_DEFINED: u16 = 32767;
    const IN_DOUBLES: u16 = 34736;
    const IN_TEXT: u16 = 34737;

    #[test]
    fn a_new_system_leaves_the_grid_where_it_is() {
        for mut own in [place(&[]), place(&[(RASTER_TYPE, 2), (PROJECTED_SYSTEM, 32621)])] {
            let grid = own.map_from_pixel();
            own.set_system(&CoordinateSystem::from_epsg(2263));
            assert_eq!((own.map_from_pixel(), own.epsg(), own.unit()), (grid, Some(2263), "ft"));
        }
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
            own.keys.extend([CITATION, IN_TEXT, name.len() as u16 + 1, 0, 3075, 0, 1, 11]);
            own.keys.extend([3078, IN_DOUBLES, 1, 1, 3080, IN_DOUBLES, 1, 0]);
            Georeference { text: format!("{name}|"), doubles: vec![meridian, 30.0], ..own }
        };
        assert_eq!(own("Albers", -96.0).coordinate_system().as_deref(), Some("Albers"));
        assert!(own("Albers", -96.0).same_system(&own("unnamed", -96.0)));
        assert!(!own("Albers", -96.0).same_system(&own("Albers", -154.0)));
    }
}
