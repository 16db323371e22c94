//! Verifies a pair in which one photo or both are equirectangular panoramas.
//!
//! Their epipolar lines are curves, so the models are fitted to viewing rays: bᵀ E a = 0, or b ∥ H a if the scene is
//! flat or the camera only rotated. An ordinary photo's rays are those of a nominal focal length. The matrices absorb
//! the true one, so E is then only held to rank 2.

use std::collections::HashSet;
use std::f64::consts::TAU;

use nalgebra::{Matrix3, Vector3};
use tiepoint_core::{Context, Result};
use tiepoint_geometry::CameraPrior;
use tiepoint_geometry::two_view::{Rays, linear};
use tiepoint_scene::{Overlap, TwoViewGeometry};
use tiepoint_solve::ransac::{self, Estimator, Score};

use super::{Resident, gather_evidence};
use crate::descriptors::mutual_matches;
use crate::pair::MIN_SUPPORT;

/// Of the ratio test.
const RATIO: f64 = 0.8;
/// The largest error of an inlier as a share of the photo's longer side, and its bounds in pixels.
const TOLERANCE_SHARE: f64 = 1e-3;
const MIN_TOLERANCE_PIXELS: f64 = 1.5;
const MAX_TOLERANCE_PIXELS: f64 = 4.0;
/// A homography is chosen if it explains this share of what the epipolar geometry does.
const PLANAR_SHARE: f64 = 0.9;
/// Matches that move by fewer pixels show the tripod, the vehicle or a logo, unless they cover half of the cells.
const STATIC_PIXELS: f32 = 2.0;
const CELLS_PER_SIDE: u32 = 8;

/// A match, as the features' indices and their unit rays.
#[derive(Clone, Copy)]
struct Correspondence {
    features: [u32; 2],
    rays: Rays,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Essential,
    /// Between a sphere and a camera of unknown focal length.
    RankTwo,
    Homography,
}

struct RayProblem<'a> {
    kind: Kind,
    matches: &'a [Correspondence],
    /// The largest error of an inlier in each photo, in radians.
    tolerances: [f64; 2],
}

/// The ties of two `photos`; `None` if they have none that can be trusted.
///
/// Its matrices act on a sphere's unit rays, with COLMAP's axes, and on an ordinary photo's homogeneous pixels.
pub fn tie(context: &Context, photos: [&Resident; 2], seed: u64) -> Result<Option<TwoViewGeometry>> {
    let matches = correspondences(context, photos)?;
    if matches.len() < MIN_SUPPORT {
        return Ok(None);
    }
    let fit = |kind| {
        let problem = RayProblem { kind, matches: &matches, tolerances: photos.map(tolerance) };
        let (model, _) = ransac::estimate(&problem, &ransac::Options { seed, ..Default::default() })?;
        let inliers = problem.inliers(&model);
        problem.is_beyond_chance(inliers.len()).then_some((model, inliers))
    };
    let epipolar =
        fit(if photos.iter().all(|photo| photo.spherical) { Kind::Essential } else { Kind::RankTwo });
    let support = epipolar.as_ref().map_or(0, |(_, inliers)| inliers.len());
    let planar =
        fit(Kind::Homography).filter(|(_, inliers)| inliers.len() as f64 >= PLANAR_SHARE * support as f64);
    let Some((_, inliers)) = planar.as_ref().or(epipolar.as_ref()) else { return Ok(None) };
    let sorted = |matches: &[Correspondence]| {
        let mut features: Vec<_> = matches.iter().map(|own| own.features).collect();
        features.sort_unstable();
        features
    };
    let ([in_a, in_b], rows) = (photos.map(ray_from_pixel), |matrix: Matrix3<f64>| matrix.transpose().into());
    let epipolar_matrix = epipolar.as_ref().map_or(Matrix3::zeros(), |(matrix, _)| *matrix);
    Ok(Some(TwoViewGeometry {
        matches: sorted(&matches),
        inliers: sorted(inliers),
        evidence: gather_evidence(context, photos, &sorted(inliers))?,
        fundamental: rows(in_b.transpose() * epipolar_matrix * in_a),
        homography: planar.as_ref().and_then(|(matrix, _)| Some(rows(in_b.try_inverse()? * matrix * in_a))),
        overlap: Overlap {
            ties: inliers.len(),
            cells: [0, 1].map(|side| covered_cells(photos[side], side, inliers)),
        },
    }))
}

/// The matches by descriptors, the most distinct first, with one for each keypoint.
fn correspondences(context: &Context, photos: [&Resident; 2]) -> Result<Vec<Correspondence>> {
    let [a, b] = photos;
    let mut found = mutual_matches(context, &a.features.descriptors, &b.features.descriptors, RATIO)?;
    found.sort_by_key(|found| found.ratio.to_bits());
    // The features of one keypoint differ in direction only, and the first stands for all.
    let first = |photo: &Resident, index: usize| {
        let same = photo.keypoints[..index]
            .iter()
            .rev()
            .take_while(|other| other.same_place(&photo.keypoints[index]));
        (index - same.count()) as u32
    };
    let mut taken = [HashSet::new(), HashSet::new()];
    let mut matches: Vec<_> = found
        .iter()
        .map(|found| [first(a, found.a), first(b, found.b)])
        .filter(|features| taken[0].insert(features[0]) && taken[1].insert(features[1]))
        .map(|features| Correspondence { features, rays: [ray(a, features[0]), ray(b, features[1])] })
        .collect();
    let is_static = |own: &Correspondence| {
        let [p, q] = [0, 1].map(|side| &photos[side].keypoints[own.features[side] as usize]);
        (p.x - q.x).hypot(p.y - q.y) < STATIC_PIXELS
    };
    let unmoved: Vec<_> = matches.iter().copied().filter(is_static).collect();
    if 2 * covered_cells(a, 0, &unmoved).count_ones() < CELLS_PER_SIDE.pow(2) {
        matches.retain(|own| !is_static(own));
    }
    Ok(matches)
}

/// As in an [`Overlap`], for the photo on that `side` of the pair.
fn covered_cells(photo: &Resident, side: usize, matches: &[Correspondence]) -> u64 {
    let cell = |at: f32, length: usize| {
        ((at / length as f32 * CELLS_PER_SIDE as f32) as u32).min(CELLS_PER_SIDE - 1)
    };
    let keypoints = matches.iter().map(|own| &photo.keypoints[own.features[side] as usize]);
    keypoints.fold(0, |cells, own| {
        cells | 1 << (CELLS_PER_SIDE * cell(own.y, photo.size[1]) + cell(own.x, photo.size[0]))
    })
}

/// For an ordinary photo this is its nominal focal length.
fn pixels_per_radian(photo: &Resident) -> f64 {
    let longer = photo.size[0].max(photo.size[1]) as f64;
    if photo.spherical { longer / TAU } else { longer }
}

fn tolerance(photo: &Resident) -> f64 {
    let pixels = TOLERANCE_SHARE * photo.size[0].max(photo.size[1]) as f64;
    pixels.clamp(MIN_TOLERANCE_PIXELS, MAX_TOLERANCE_PIXELS) / pixels_per_radian(photo)
}

/// From an ordinary photo's homogeneous pixels to its rays. For a sphere it is the identity.
fn ray_from_pixel(photo: &Resident) -> Matrix3<f64> {
    let [x, y] = photo.size.map(|side| side as f64 / 2.0);
    if photo.spherical {
        Matrix3::identity()
    } else {
        Matrix3::new(1.0, 0.0, -x, 0.0, 1.0, -y, 0.0, 0.0, pixels_per_radian(photo))
    }
}

/// With x to the right, y down, and z through the middle of the photo.
fn ray(photo: &Resident, feature: u32) -> Vector3<f64> {
    let keypoint = &photo.keypoints[feature as usize];
    let (x, y) = (f64::from(keypoint.x), f64::from(keypoint.y));
    if !photo.spherical {
        return (ray_from_pixel(photo) * Vector3::new(x, y, 1.0)).normalize();
    }
    CameraPrior::spherical(photo.size).ray([x, y])
}

impl RayProblem<'_> {
    /// The squared error of a match, which is 1 at the tolerance. For an epipolar model it is Sampson's.
    fn error(&self, model: &Matrix3<f64>, Correspondence { rays: [a, b], .. }: &Correspondence) -> f64 {
        let ([in_a, in_b], mapped) = (self.tolerances.map(|radians| radians * radians), model * a);
        match self.kind {
            Kind::Homography => (mapped.normalize() - b).norm_squared() / (in_a + in_b),
            _ => {
                b.dot(&mapped).powi(2)
                    / (in_b * mapped.norm_squared() + in_a * model.tr_mul(b).norm_squared())
            }
        }
    }

    fn inliers(&self, model: &Matrix3<f64>) -> Vec<Correspondence> {
        self.matches.iter().copied().filter(|own| self.error(model, own) < 1.0).collect()
    }

    /// Whether fewer than one model would have this `support` if all matches were wrong (Moisan and Stival, 2004).
    fn is_beyond_chance(&self, support: usize) -> bool {
        let log_binomial =
            |n: usize, k: usize| (0..k).map(|i| ((n - i) as f64 / (i + 1) as f64).ln()).sum::<f64>();
        // About the share of a photo that lies within the tolerance of a line, or of a point.
        let near_line = 2.0 * self.tolerances[0].hypot(self.tolerances[1]);
        let chance = if self.kind == Kind::Homography { near_line * near_line } else { near_line };
        let (count, sample) = (self.matches.len(), self.sample_size());
        support >= MIN_SUPPORT
            && log_binomial(count, support)
                + log_binomial(support, sample)
                + (support - sample) as f64 * chance.ln()
                < 0.0
    }

    /// The direct linear transform through `matches`, brought to the nearest matrix of its kind.
    fn fit(&self, matches: &[Correspondence]) -> Option<Matrix3<f64>> {
        let rays = matches.iter().map(|own| own.rays);
        if self.kind == Kind::Homography {
            return linear::homography(rays);
        }
        let mut svd = linear::epipolar(rays)?.svd(true, true);
        match self.kind {
            Kind::Essential => svd.singular_values = Vector3::new(1.0, 1.0, 0.0),
            _ => svd.singular_values.z = 0.0,
        }
        svd.recompose().ok()
    }
}

impl Estimator for RayProblem<'_> {
    type Model = Matrix3<f64>;

    fn population(&self) -> usize {
        self.matches.len()
    }

    fn sample_size(&self) -> usize {
        if self.kind == Kind::Homography { 4 } else { 8 }
    }

    fn solve(&self, sample: &[usize], models: &mut Vec<Self::Model>) {
        models.extend(self.fit(&sample.iter().map(|&index| self.matches[index]).collect::<Vec<_>>()));
    }

    fn score(&self, model: &Self::Model) -> Score {
        let errors = self.matches.iter().map(|own| self.error(model, own));
        errors.fold(Score { cost: 0.0, inliers: 0 }, |sum, error| Score {
            cost: sum.cost + error.min(1.0),
            inliers: sum.inliers + usize::from(error < 1.0),
        })
    }

    fn refit(&self, model: &Self::Model) -> Option<Self::Model> {
        let inliers = self.inliers(model);
        (inliers.len() > self.sample_size()).then(|| self.fit(&inliers)).flatten()
    }
}
