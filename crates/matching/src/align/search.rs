//! The search with no starting guess: swarms over every rotation and translation, on pictures of a few dozen pixels.
//!
//! The peak of a true pose is narrow, and broad false ones abound. So each swarm is given a box of its own, a
//! sector of rotations by a cell of translations, and every swarm's record is a candidate.

use std::f64::consts::{LN_2, PI};

use nalgebra::{Matrix2, Matrix3, Vector2};
use tiepoint_core::{Context, Result};
use tiepoint_image::Layer;
use tiepoint_swarm::flight::fly;
use tiepoint_swarm::{SwarmOptions, random};

use super::AlignModel;
use super::hypothesis::{Pair, PoseHypothesis};
use super::information::{Classes, Information, MAX_SIDE};
use super::look::Look;
use super::pose::{affine, apply, distance, extent, inverse, motion, zoom};
use super::scene::Scene;

/// One flight covers scales within this logarithm of its own: a factor of 1.26.
const SCALE_REACH: f64 = LN_2 / 3.0;
/// The greatest stretch along the axes or the diagonals: one direction may be 1.3 times as long as the other.
const STRETCH_REACH: f64 = 0.13;
/// The smaller image's centre may lie outside the larger by this share of its own side.
const OVERHANG: f64 = 0.1;
/// Of the smaller image, at which each motion is judged.
const SAMPLES: usize = 1024;
/// In a swarm that seeks a rigid motion. Each further parameter adds as many.
const PARTICLES: usize = 16;
const STEPS: usize = 24;
/// Of the full turn.
const SECTORS: usize = 16;
/// The side of a swarm's cell of translations, as a share of the smaller image's side.
const CELL: f64 = 0.42;
/// Past this many, cells grow instead.
const MAX_CELLS: f64 = 160.0;
/// A scale that makes one image more times as wide as the other is not tried.
const MAX_RATIO: f64 = 16.0;
/// The larger image has no more pixels in a search. The smaller one gets fewer instead.
const MAX_PIXELS: f64 = (1 << 20) as f64;
/// Candidates that differ by less than this share of the smaller image's side are one.
const SAME: f64 = 0.04;
/// How many candidates are followed, and how many echoes.
const FOLLOWED_CANDIDATES: usize = 12;
const FOLLOWED_ECHOES: usize = 4;

/// A swarm's least value, and the pose where it saw that.
type Find = (f64, Matrix3<f64>);

/// One way to search.
pub struct Attempt {
    pub look: Look,
    /// The side of the smaller image, in pixels.
    pub side: f64,
    pub model: AlignModel,
    pub seed: u64,
}

/// A part of a scene, with pixels of `step` on its ground.
struct Picture {
    raster: Layer<f32>,
    step: f64,
    /// On the ground.
    centre: Vector2<f64>,
}

impl Picture {
    /// From pixels that are counted from the centre.
    fn ground_from_grid(&self) -> Matrix3<f64> {
        affine(Matrix2::identity() * self.step, self.centre)
    }
}

impl Attempt {
    /// The likeliest poses of B's ground from A's, best first.
    pub fn candidates(&self, pair: &Pair) -> Result<Vec<Matrix3<f64>>> {
        let [a, b] = &pair.scenes;
        let mut finds = Vec::new();
        for (index, scale) in self.scales(b.area / a.area).enumerate() {
            let swapped = b.area < a.area * scale * scale;
            let (small, large, scale) = if swapped { (b, a, scale.recip()) } else { (a, b, scale) };
            if large.area > small.area * (scale * MAX_RATIO).powi(2) {
                continue;
            }
            let step = (small.area.sqrt() / self.side).max(least_step(small)).max(least_step(large) / scale);
            let (pictures, side) =
                ([self.whole(small, step), self.whole(large, step * scale)], small.area.sqrt() / step);
            let found = fly_over(pair.context, &pictures, side, self.model, random::key(self.seed, index))?;
            finds.extend(
                found.into_iter().map(|(value, pose)| (value, if swapped { inverse(&pose) } else { pose })),
            );
        }
        Ok(distinct(&pair.scenes, finds, FOLLOWED_CANDIDATES))
    }

    /// The poses that follow from that of `hypothesis` where the larger image looks like its own part of the overlap.
    ///
    /// The search for them is within one sensor, so it finds a repeat that the search between two has missed.
    pub fn echoes(&self, pair: &Pair, hypothesis: &PoseHypothesis) -> Result<Vec<Matrix3<f64>>> {
        let ([a, b], pose) = (&pair.scenes, hypothesis.pose);
        let in_b = b.area > a.area * zoom(&pose).powi(2);
        let (scene, own_from_a) = if in_b { (b, pose) } else { (a, Matrix3::identity()) };
        let side = hypothesis.overlap.area.sqrt() * zoom(&own_from_a);
        let step = (side / self.side).max(least_step(scene));
        let [low, high] = extent(hypothesis.overlap.points.iter().map(|&point| apply(&own_from_a, point)));
        let pictures =
            [self.picture(scene, (low + high) / 2.0, (high - low) / 2.0, step), self.whole(scene, step)];
        let found = fly_over(pair.context, &pictures, side / step, self.model, self.seed)?;
        let repeated =
            |(value, repeat): Find| (value, if in_b { repeat * pose } else { pose * inverse(&repeat) });
        Ok(distinct(&pair.scenes, found.into_iter().map(repeated).collect(), FOLLOWED_ECHOES))
    }

    /// The middle of each flight's scales. They reach a factor of 2 past 1, and past that which would make the
    /// images cover the same ground.
    fn scales(&self, area_ratio: f64) -> impl Iterator<Item = f64> {
        let flights = (area_ratio.ln() / (4.0 * SCALE_REACH)).round() as i32;
        let range =
            if self.model == AlignModel::Rigid { 0..=0 } else { flights.min(0) - 1..=flights.max(0) + 1 };
        range.map(|flight| (2.0 * SCALE_REACH * f64::from(flight)).exp())
    }

    fn whole(&self, scene: &Scene, step: f64) -> Picture {
        self.picture(scene, Vector2::zeros(), scene.reach(), step)
    }

    fn picture(&self, scene: &Scene, centre: Vector2<f64>, reach: Vector2<f64>, step: f64) -> Picture {
        let half = (reach / step).map(f64::ceil);
        let size = [half.x, half.y].map(|half| 2 * half as usize + 1);
        let levels =
            scene.whole(step).resampled(&affine(Matrix2::identity() * step, centre - half * step), size);
        Picture { raster: self.look.of(&levels), step, centre }
    }
}

/// The least step at which a picture of `scene` is within the limits.
fn least_step(scene: &Scene) -> f64 {
    (4.0 * scene.reach().product() / MAX_PIXELS).sqrt().max(2.1 * scene.reach().max() / MAX_SIDE as f64)
}

/// Seeks the first picture, whose data has a side of `side` pixels, in the second. The poses are between their grounds.
fn fly_over(
    context: &Context,
    [small, large]: &[Picture; 2],
    side: f64,
    model: AlignModel,
    seed: u64,
) -> Result<Vec<Find>> {
    let Some(classes) = Classes::new(&small.raster, &large.raster, SAMPLES, seed) else {
        return Ok(Vec::new());
    };
    let information = Information::upload(context, &classes)?;
    let bounds = boxes(large.raster.size, side, model.parameters());
    let mut options = SwarmOptions::default();
    (options.swarms, options.particles) =
        (bounds.len() / model.parameters(), PARTICLES * (model.parameters() - 2));
    (options.steps, options.exchange_every, options.patience) = (STEPS, STEPS / 2, STEPS / 4);
    options.seed = seed;
    let flight =
        fly(context, &bounds, &options, |points, values| information.evaluate(context, points, values))?;
    let pose = |parameters: &[f64]| {
        large.ground_from_grid() * motion(parameters) * inverse(&small.ground_from_grid())
    };
    Ok(flight.records.iter().map(|record| (record.value, pose(&record.position))).collect())
}

/// The bounds of each swarm's first `parameters`, for a smaller image of `side` in a larger of `size`.
fn boxes(size: [usize; 2], side: f64, parameters: usize) -> Vec<[f64; 2]> {
    let reach = size.map(|length| length as f64 / 2.0 + OVERHANG * side);
    let cell = (CELL * side).max((4.0 * reach[0] * reach[1] / MAX_CELLS).sqrt());
    let [columns, rows] = reach.map(|reach| (2.0 * reach / cell).round().clamp(1.0, MAX_CELLS) as usize);
    let part = |reach: f64, index: usize, parts: usize| {
        [index, index + 1].map(|edge| reach * (2.0 * edge as f64 / parts as f64 - 1.0))
    };
    let bounds = |swarm: usize| {
        let (sector, cell) = (swarm % SECTORS, swarm / SECTORS);
        // Half a sector on, so that quarter turns, the commonest, lie in the middle of a box.
        let angles = part(PI, sector, SECTORS).map(|angle| angle + PI / SECTORS as f64);
        let [scales, stretches] = [SCALE_REACH, STRETCH_REACH].map(|reach| [-reach, reach]);
        [
            part(reach[0], cell % columns, columns),
            part(reach[1], cell / columns, rows),
            angles,
            scales,
            stretches,
            stretches,
        ]
        .into_iter()
        .take(parameters)
    };
    (0..SECTORS * columns * rows).flat_map(bounds).collect()
}

/// The poses of the best finds, without those that repeat a better one.
fn distinct([a, b]: &[Scene; 2], mut finds: Vec<Find>, most: usize) -> Vec<Matrix3<f64>> {
    finds.sort_by(|one, other| one.0.total_cmp(&other.0));
    let mut poses: Vec<Matrix3<f64>> = Vec::new();
    for (_, pose) in finds {
        let area = a.area.min(b.area / zoom(&pose).powi(2));
        let corners = if area < a.area {
            b.corners().map(|corner| apply(&inverse(&pose), corner))
        } else {
            a.corners()
        };
        if poses.len() < most
            && poses.iter().all(|known| distance(&pose, known, &corners) > SAME * area.sqrt())
        {
            poses.push(pose);
        }
    }
    poses
}
