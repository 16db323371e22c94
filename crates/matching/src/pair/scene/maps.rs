//! What the two images' georeferencing says about the pair.

use nalgebra::{Matrix3, Vector2};
use tiepoint_image::{Band, Georeference};

use crate::geometry::quantile;
use crate::pair::{PairMatch, TiePoint};

/// What must be added to the second image's map coordinates for it to lie on the first: the median over the
/// tie points.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MapShift {
    /// Along the map's x, which mostly points east.
    pub x: f64,
    /// Along its y, which mostly points north.
    pub y: f64,
    /// `m`, `ft`, `degrees` or `map units`.
    pub unit: &'static str,
}

/// For each image, its georeferencing and the matrix from its pixels to the map.
pub struct Maps([Option<(Georeference, Matrix3<f64>)>; 2]);

impl Maps {
    pub fn of(bands: &[Band; 2]) -> Self {
        Self(bands.map(|band| {
            let georeference = band.source.header().georeference?;
            let [first, second] = georeference.map_from_pixel()?;
            Some((georeference, Matrix3::from([first, second, [0.0, 0.0, 1.0]]).transpose()))
        }))
    }

    pub fn both_placed(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    fn in_one_system(&self) -> Option<[Matrix3<f64>; 2]> {
        let [Some(a), Some(b)] = &self.0 else { return None };
        a.0.same_system(&b.0).then_some([a.1, b.1])
    }

    /// From A's pixels to B's, if both lie in one coordinate system.
    pub fn b_from_a(&self) -> Option<Matrix3<f64>> {
        self.in_one_system().and_then(|[a, b]| Some(b.try_inverse()? * a))
    }

    /// Adds the shift on the map, or the warning that there is none to give.
    pub fn annotate(&self, mut pair: PairMatch) -> PairMatch {
        let [Some((a, _)), Some((b, _))] = &self.0 else { return pair };
        let Some(maps) = self.in_one_system() else {
            let [a, b] =
                [a, b].map(|own| own.coordinate_system().unwrap_or("an unnamed coordinate system".into()));
            pair.warnings.push(format!("A is in {a} and B in {b}, so they were matched by content alone"));
            return pair;
        };
        let on_map = |side: usize, pixel: [f64; 2]| (maps[side] * Vector2::from(pixel).push(1.0)).xy();
        let shift = |point: &TiePoint| on_map(0, point.a) - on_map(1, point.b);
        let [x, y] = [0, 1]
            .map(|axis| quantile(pair.tie_points.iter().map(|point| shift(point)[axis]), 0.5).unwrap_or(0.0));
        pair.map_shift = Some(MapShift { x, y, unit: a.unit() });
        pair
    }
}
