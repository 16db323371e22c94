//! The surfaces that a face can have, as a linear model with standard normal coefficients.
//!
//! The 78 points follow the prior's modes, and a subdivision surface passes through them. Round bumps along the mean
//! face's normals add what 78 points cannot hold. Most come in mirrored pairs, so the half that both photos see gives the
//! other its shape.

use nalgebra::{DMatrix, DVector, Vector3};
use tiepoint_core::{Context, Result};
use tiepoint_mesh::Subdivision;
use tiepoint_mesh::areas::normal_sums;

use super::fairing::{Site, sites};
use crate::FaceOptions;
use crate::layout::LAYOUT;

/// A kind of bump. Lengths are in millimetres.
struct BumpKind {
    width: f64,
    deviation: f64,
    /// 1 if the other half of the face moves alike, and −1 if it moves the opposite way.
    symmetry: f64,
}

const BUMPS: [BumpKind; 3] = [
    BumpKind { width: 7.0, deviation: 1.2, symmetry: 1.0 },
    BumpKind { width: 20.0, deviation: 1.0, symmetry: 1.0 },
    BumpKind { width: 20.0, deviation: 0.4, symmetry: -1.0 },
];

struct Bump {
    centre: Vector3<f64>,
    width: f64,
    height: f64,
    /// 1 if its mirror image rises with it, and −1 if that sinks.
    symmetry: f64,
}

impl Bump {
    fn at(&self, place: &Vector3<f64>) -> f64 {
        let hill = |x: f64| {
            (-(Vector3::new(x, place.y, place.z) - self.centre).norm_squared() / (2.0 * self.width.powi(2)))
                .exp()
        };
        self.height * (hill(place.x) + self.symmetry * hill(-place.x))
    }
}

/// The model, on the vertices of two levels of Loop. The first are the 78 points.
pub struct Surface {
    pub triangles: Vec<[u32; 3]>,
    sites: Vec<Site>,
    /// Three columns for each vertex: how its x, y and z change with the modes, and then with the bumps.
    pub basis: DMatrix<f64>,
    bumps: Vec<Bump>,
}

impl Surface {
    pub fn new(context: &Context) -> Result<Self> {
        let options = FaceOptions::default().subdivision();
        let (subdivision, sites) = (
            Subdivision::new(context, &LAYOUT.mesh(&LAYOUT.shapes[0]), &options)?,
            sites(context, &options)?,
        );
        let bumps: Vec<Bump> = BUMPS.into_iter().flat_map(|kind| spread(&sites, kind)).collect();
        let mut rows = Vec::new();
        for mode in &LAYOUT.shapes[1..] {
            rows.extend(subdivision.apply(context, &LAYOUT.mesh(mode).vertices)?.0.iter().flatten());
        }
        for bump in &bumps {
            rows.extend(
                sites.iter().flat_map(|Site { place, normal, .. }| <[f64; 3]>::from(normal * bump.at(place))),
            );
        }
        let basis = DMatrix::from_row_slice(rows.len() / (3 * sites.len()), 3 * sites.len(), &rows);
        Ok(Self { triangles: subdivision.triangles()?, sites, basis, bumps })
    }

    /// The modes of the prior, which are the first coefficients.
    pub fn modes(&self) -> usize {
        LAYOUT.shapes.len() - 1
    }

    pub fn vertices(&self, coefficients: &DVector<f64>) -> Vec<Vector3<f64>> {
        let offsets = self.basis.tr_mul(coefficients);
        self.sites
            .iter()
            .zip(offsets.as_slice().chunks(3))
            .map(|(site, offset)| site.place + Vector3::from_column_slice(offset))
            .collect()
    }

    /// The 78 points, before the bumps.
    pub fn points(&self, coefficients: &DVector<f64>) -> Vec<Vector3<f64>> {
        let point = |(index, mean): (usize, &Vector3<f64>)| {
            LAYOUT.shapes[1..]
                .iter()
                .zip(coefficients)
                .fold(*mean, |sum, (mode, &weight)| sum + mode[index] * weight)
        };
        LAYOUT.shapes[0].iter().enumerate().map(point).collect()
    }

    /// How far the fairing and the bumps move the vertex at `site`, of any subdivision.
    pub fn relief(
        &self,
        coefficients: &DVector<f64>,
        Site { place, normal, fairing }: &Site,
    ) -> Vector3<f64> {
        fairing
            + normal
                * self
                    .bumps
                    .iter()
                    .zip(&coefficients.as_slice()[self.modes()..])
                    .map(|(bump, weight)| weight * bump.at(place))
                    .sum::<f64>()
    }
}

/// Bumps over one half of the face, a little more than a `width` apart, whose sum has the standard `deviation`.
fn spread(sites: &[Site], BumpKind { width, deviation, symmetry }: BumpKind) -> Vec<Bump> {
    let mut bumps: Vec<Bump> = Vec::new();
    for centre in sites.iter().map(|site| site.place).filter(|place| place.x > -0.1) {
        if bumps.iter().all(|bump| (bump.centre - centre).norm() > 1.1 * width) {
            bumps.push(Bump { centre, width, height: 1.0, symmetry });
        }
    }
    let variance =
        sites.iter().flat_map(|site| bumps.iter().map(|bump| bump.at(&site.place).powi(2))).sum::<f64>()
            / sites.len() as f64;
    bumps.iter_mut().for_each(|bump| bump.height = deviation / variance.sqrt());
    bumps
}

/// The area-weighted normal of each vertex.
pub fn normals(vertices: &[Vector3<f64>], triangles: &[[u32; 3]]) -> Vec<Vector3<f64>> {
    let sums = normal_sums(vertices, triangles, triangles, vertices.len());
    sums.iter().map(|sum| sum.try_normalize(0.0).unwrap_or_else(Vector3::z)).collect()
}
