//! What the two images' georeferencing says about the pair.

use std::fmt;

use nalgebra::{Matrix3, Vector2};
use tiepoint_core::quantile;
use tiepoint_image::{Band, Georeference};

use crate::pair::PairMatch;

/// What must be added to the second image's map coordinates for it to lie on the first: the median over the
/// tie points, or over the overlap of an alignment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("translation", "georeferencing offset"))]
pub struct MapShift {
    /// Along the map's x, which mostly points east.
    pub x: f64,
    /// Along its y, which mostly points north.
    pub y: f64,
    /// `m`, `ft`, `degrees` or `map units`.
    pub unit: &'static str,
}

impl fmt::Display for MapShift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { x, y, unit } = self;
        let digits = if *unit == "degrees" { 8 } else { 3 };
        write!(f, "{x:+.digits$} in x and {y:+.digits$} in y ({unit})")
    }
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

    /// Whether one grid shows the ground as the other's mirror image.
    pub fn are_mirrored(&self) -> bool {
        let [Some(a), Some(b)] = &self.0 else { return false };
        // Against a map, a grid without a system may be a mere count of pixels, whose y grows downwards.
        a.0.coordinate_system().is_some() == b.0.coordinate_system().is_some()
            && (a.1.determinant() > 0.0) != (b.1.determinant() > 0.0)
    }

    /// The maps of A and of a B with other pixels, which `old_from_new` takes to its present ones.
    pub fn with_b_moved(&self, old_from_new: &Matrix3<f64>) -> Self {
        let [a, b] = self.0.clone();
        Self([a, b.map(|(georeference, map_from_old)| (georeference, map_from_old * old_from_new))])
    }

    fn in_one_system(&self) -> Option<[Matrix3<f64>; 2]> {
        let [Some(a), Some(b)] = &self.0 else { return None };
        a.0.same_system(&b.0).then_some([a.1, b.1])
    }

    /// From A's pixels to B's, if both lie in one coordinate system.
    pub fn b_from_a(&self) -> Option<Matrix3<f64>> {
        self.in_one_system().and_then(|[a, b]| Some(b.try_inverse()? * a))
    }

    /// The warning that both are placed, but in different coordinate systems.
    pub fn mismatch(&self) -> Option<String> {
        let [Some((a, _)), Some((b, _))] = &self.0 else { return None };
        let [in_a, in_b] =
            [a, b].map(|own| own.coordinate_system().unwrap_or("an unnamed coordinate system".into()));
        (!a.same_system(b))
            .then(|| format!("A is in {in_a} and B in {in_b}, so they were matched by content alone"))
    }

    /// The median shift of `points`, each a place in A and in B, if both lie in one coordinate system.
    pub fn shift(&self, points: impl Iterator<Item = [[f64; 2]; 2]> + Clone) -> Option<MapShift> {
        let (maps, unit) = (self.in_one_system()?, self.0[0].as_ref()?.0.unit());
        let on_map = |side: usize, pixel: [f64; 2]| (maps[side] * Vector2::from(pixel).push(1.0)).xy();
        let shifts = points.map(|[a, b]| on_map(0, a) - on_map(1, b));
        let [x, y] = [0, 1].map(|axis| quantile(shifts.clone().map(|shift| shift[axis]), 0.5).unwrap_or(0.0));
        Some(MapShift { x, y, unit })
    }

    /// Adds the shift on the map, or the warning that there is none to give.
    pub fn annotate(&self, mut pair: PairMatch) -> PairMatch {
        pair.warnings.extend(self.mismatch());
        pair.map_shift = self.shift(pair.tie_points.iter().map(|point| [point.a, point.b]));
        if let Some(shift) = pair.map_shift.filter(|_| !pair.shift_holds_at_centre()) {
            pair.map_shift = None;
            pair.warnings.push(format!(
                "the tie points lie on one side and do not tell the shift of the whole overlap; where they lie, B moves by {shift}"
            ));
        }
        pair
    }
}
