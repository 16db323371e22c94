//! The mean face without ripples.
//!
//! A subdivision surface through points as unevenly spaced as these ripples across the cheeks, and folds at the eyes. A
//! thin-plate spline through the same points, over the unrolled face, does neither. Every face gets the difference between
//! the two for the mean face, which is zero at the 78 points.

use nalgebra::{DMatrix, Vector2, Vector3};
use tiepoint_core::{Context, Result};
use tiepoint_mesh::{SubdivideOptions, subdivide};

use super::surface::normals;
use crate::layout::{LAYOUT, POINTS, unrolled};

/// Between these distances from the texture's middle, in half sides, a vertex goes from its straight place on the
/// unrolled face to the subdivision's, which rounds the outline.
const ROUNDING_START: f64 = 0.7;
const ROUNDING_END: f64 = 0.95;

/// A vertex of the mean face.
pub struct Site {
    pub place: Vector3<f64>,
    pub normal: Vector3<f64>,
    /// To `place`, from where subdivision puts it.
    pub fairing: Vector3<f64>,
}

/// The vertices of the mean face under `options`.
pub fn sites(context: &Context, options: &SubdivideOptions) -> Result<Vec<Site>> {
    let mesh = subdivide(context, &LAYOUT.mesh(&LAYOUT.shapes[0]), options)?.mesh;
    let (uvs, mut straight) =
        (mesh.uvs.as_ref().expect("the layout has UVs"), vec![[0.0; 2]; mesh.vertices.len()]);
    for (&vertex, &uv) in
        mesh.triangles.as_flattened().iter().zip(uvs.indices(&mesh.triangles).as_flattened())
    {
        straight[vertex as usize] = uvs.values[uv as usize];
    }
    let (spline, subdivided) = (Spline::through(&LAYOUT.shapes[0]), mesh.vertices.iter().map(Vector3::from));
    let place = |(vertex, uv): (Vector3<f64>, [f32; 2])| {
        let uv = Vector2::from(uv).cast::<f64>();
        let share = ((2.0 * uv.add_scalar(-0.5).norm() - ROUNDING_START) / (ROUNDING_END - ROUNDING_START))
            .clamp(0.0, 1.0);
        spline.at(LAYOUT.unrolled_at(uv).lerp(&unrolled(&vertex), share))
    };
    let places: Vec<_> = subdivided.clone().zip(straight).map(place).collect();
    let site = |((&place, normal), vertex)| Site { place, normal, fairing: place - vertex };
    Ok(places.iter().zip(normals(&places, &mesh.triangles)).zip(subdivided).map(site).collect())
}

struct Spline {
    knots: Vec<Vector2<f64>>,
    weights: Vec<Vector3<f64>>,
}

impl Spline {
    fn through(points: &[Vector3<f64>]) -> Self {
        let spline = Self { knots: points.iter().map(unrolled).collect(), weights: Vec::new() };
        let (mut system, mut targets) =
            (DMatrix::zeros(POINTS + 3, POINTS + 3), DMatrix::zeros(POINTS + 3, 3));
        for (row, (&knot, point)) in spline.knots.iter().zip(points).enumerate() {
            for (column, term) in spline.terms(knot).enumerate() {
                (system[(row, column)], system[(column, row)]) = (term, term);
            }
            targets.row_mut(row).tr_copy_from(point);
        }
        let weights = system.lu().solve(&targets).expect("the points are apart");
        Self {
            weights: weights.row_iter().map(|row| Vector3::from_fn(|axis, _| row[axis])).collect(),
            ..spline
        }
    }

    fn terms(&self, at: Vector2<f64>) -> impl Iterator<Item = f64> {
        let bend = move |knot: &Vector2<f64>| {
            (knot - at).norm_squared() * (knot - at).norm_squared().max(f64::MIN_POSITIVE).ln()
        };
        self.knots.iter().map(bend).chain([1.0, at.x, at.y])
    }

    fn at(&self, at: Vector2<f64>) -> Vector3<f64> {
        self.terms(at).zip(&self.weights).map(|(term, weight)| weight * term).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FaceOptions;

    #[test]
    fn the_fair_face_passes_through_its_points_and_has_no_fold() {
        let (context, options) = (tiepoint_core::testing::cpu(), FaceOptions::default().subdivision());
        let sites = sites(&context, &options).unwrap();
        assert!(sites.iter().zip(&LAYOUT.shapes[0]).all(|(site, point)| (site.place - point).norm() < 1e-3));
        for triangle in subdivide(&context, &LAYOUT.mesh(&LAYOUT.shapes[0]), &options).unwrap().mesh.triangles
        {
            let [a, b, c] = triangle.map(|vertex| unrolled(&sites[vertex as usize].place));
            assert!((b - a).perp(&(c - a)) > 0.0, "{a}");
        }
    }
}
