//! One visit to one pixel: the planes that it tries, and what each costs.

use fearless_simd::{f32x8, prelude::*};
use nalgebra::Vector2;

use super::inherited;
use super::sources::Sources;
use super::window::{Reference, Window};
use crate::patchmatch::plane::{Hypothesis, Plane};
use crate::patchmatch::settings::Moves;
use crate::patchmatch::{Inputs, Prior, Stage};

const DIRECTIONS: [[i32; 2]; 4] = [[-1, 0], [1, 0], [0, -1], [0, 1]];
/// Pixels of the other colour lie at odd distances.
const FAR_DISTANCES: [i32; 5] = [3, 5, 9, 15, 23];
const ALL_SOURCES: u8 = u8::MAX;
/// Planes are compared over this distance from the pixel.
const COMPARED_REACH: f32 = 2.0;
/// A perturbation tilts a plane by as much as it moves it, over this distance.
const TILT_REACH: f32 = 8.0;
/// A random plane leans from the picture's plane by up to this tangent, about each axis.
const MAX_RANDOM_SLOPE: f32 = 1.5;

/// What all pixels of a sweep share.
pub(super) struct Sweep<'a> {
    stage: &'a Stage,
    moves: &'a Moves,
    seed: u32,
    reference: Reference<'a>,
    sources: Sources<'a>,
    /// [`Stage::completed`] for each set of sources.
    completed: [u8; 256],
    prior: Option<Prior<'a>>,
    /// The hypotheses of the other colour.
    others: &'a [Hypothesis],
}

impl<'a> Sweep<'a> {
    pub fn new(inputs: &'a Inputs, moves: &'a Moves, seed: u32, others: &'a [Hypothesis]) -> Self {
        let (stage, (pyramid, level)) = (&inputs.stage, inputs.images[0]);
        let reference = Reference::new(pyramid.host(level).0, &stage.costs);
        let completed = std::array::from_fn(|views| stage.completed(views as u8, seed));
        Self {
            stage,
            moves,
            seed,
            reference,
            sources: Sources::new(inputs),
            completed,
            prior: inputs.prior,
            others,
        }
    }

    /// The hypothesis of the pixel so many `steps` from `at`, as seen from there.
    #[inline(always)]
    fn other(&self, at: [i32; 2], direction: [i32; 2], steps: i32) -> Option<Hypothesis> {
        let offset = direction.map(|step| step * steps);
        let place = [at[0] + offset[0], at[1] + offset[1]];
        let other =
            self.stage.camera.has(place).then(|| self.others[self.stage.layout.index_in_half(place)])?;
        Some(Hypothesis { plane: other.plane.moved(-Vector2::from(offset).cast()), ..other })
    }

    /// The new hypothesis of a pixel.
    #[inline(always)]
    pub fn visit<S: Simd>(&self, simd: S, at: [i32; 2], own: Hypothesis) -> Hypothesis {
        let (stage, moves) = (self.stage, self.moves);
        if 1.0 - f32::from(own.score) / Hypothesis::SCORE_UNIT < moves.settled_cost {
            let is_near = |direction| {
                self.other(at, direction, 1).is_none_or(|other| {
                    (other.plane.inverse_depth - own.plane.inverse_depth).abs() < stage.disparity_unit
                })
            };
            if DIRECTIONS.into_iter().all(is_near) {
                return own;
            }
        }
        let mut window = Window::new(simd, &stage.costs, &self.reference, at, 1);
        if window.as_ref().is_some_and(|window| window.variance < stage.costs.wide_variance) {
            window = Window::new(simd, &stage.costs, &self.reference, at, 2);
        }
        let Some(window) = window else {
            return Hypothesis { plane: own.plane, ..Hypothesis::default() };
        };
        let mut visit = Visit::new(simd, self, at, window, own);
        let mut random = Random::new(self.seed, at);
        // One loop, so that the compiler makes one copy of the correlation for all of these.
        let last = 10 + moves.random_planes + moves.perturbations;
        for number in i32::from(moves.rescoring == 0)..=last {
            if let Some((plane, views)) = visit.proposal(number, &mut random) {
                visit.consider(plane, views);
            }
        }
        if moves.refines != 0 {
            visit.refine();
        }
        visit.result()
    }
}

/// A plane with what it costs.
#[derive(Clone, Copy)]
struct Scored {
    plane: Plane,
    views: u8,
    /// By the photos alone, and with the neighbours and the prior.
    cost: f32,
    energy: f32,
}

struct Visit<'a, S: Simd> {
    simd: S,
    sweep: &'a Sweep<'a>,
    at: [i32; 2],
    window: Window<S>,
    neighbours: [Hypothesis; 4],
    /// What it costs to lie off each neighbour's plane.
    smoothness: [f32; 4],
    prior: Hypothesis,
    best: Scored,
    curvature: f32,
    prior_weight: f32,
}

impl<'a, S: Simd> Visit<'a, S> {
    #[inline(always)]
    fn new(simd: S, sweep: &'a Sweep<'a>, at: [i32; 2], window: Window<S>, own: Hypothesis) -> Self {
        let (costs, centre) = (&sweep.stage.costs, sweep.reference.level.at(at));
        let (mut neighbours, mut smoothness) = ([own; 4], [0.0; 4]);
        for (way, direction) in DIRECTIONS.into_iter().enumerate() {
            if let Some(neighbour) = sweep.other(at, direction, 1) {
                let colour = sweep.reference.level.at([at[0] + direction[0], at[1] + direction[1]]);
                let likeness = (1.0 - costs.colour_difference(centre, colour) / window.colour_range).max(0.0);
                (neighbours[way], smoothness[way]) = (neighbour, 0.25 * costs.smoothness_weight * likeness);
            }
        }
        let prior = sweep.prior.as_ref().map_or_else(Hypothesis::default, |prior| inherited(prior, at));
        let cost = 1.0 - f32::from(own.score) / Hypothesis::SCORE_UNIT;
        let best = Scored { plane: own.plane, views: own.views, cost, energy: f32::INFINITY };
        let prior_weight = costs.prior_weight * f32::from(prior.confidence) * (1.0 / 255.0)
            / (1.0 + (window.variance / costs.prior_var).powi(2));
        let mut visit = Self {
            prior_weight,
            simd,
            sweep,
            at,
            window,
            neighbours,
            smoothness,
            prior,
            best,
            curvature: 1.0,
        };
        if sweep.moves.rescoring == 0 {
            visit.best.energy = cost + visit.penalty(&own.plane);
        }
        visit
    }

    /// The plane with this `number`, and the sources to score it in. `None` if it is not worth trying.
    #[inline(always)]
    fn proposal(&self, number: i32, random: &mut Random) -> Option<(Plane, u8)> {
        let (Sweep { stage, moves, .. }, best) = (self.sweep, &self.best);
        let (plane, views) = match number {
            0 => {
                return Some((
                    best.plane,
                    if moves.rescoring == 1 {
                        self.sweep.completed[best.views as usize]
                    } else {
                        ALL_SOURCES
                    },
                ));
            }
            1..=4 => (self.neighbours[number as usize - 1].plane, self.neighbours[number as usize - 1].views),
            5..=8 => {
                self.best_far_neighbour(DIRECTIONS[number as usize - 5]).map(|far| (far.plane, far.views))?
            }
            9 if stage.costs.flat > 0.0 && best.cost > stage.costs.good_cost => {
                (Plane { gradient: Vector2::zeros(), ..best.plane }, best.views)
            }
            9 => (self.prior.plane, self.prior.views),
            10 => (self.plane_through_neighbours(), best.views),
            _ if best.cost < stage.costs.good_cost => return None,
            _ if number <= 10 + moves.random_planes => {
                let inverse_depth = stage.inverse_depths[0]
                    + (stage.inverse_depths[1] - stage.inverse_depths[0]) * (0.5 + 0.5 * random.next());
                let slope = Vector2::new(random.next(), random.next()) * stage.costs.random_slope;
                (
                    Plane { inverse_depth, gradient: slope * (inverse_depth / stage.camera.focal.x) },
                    best.views,
                )
            }
            _ => {
                let size = moves.perturbation * stage.disparity_unit
                    / (1 << (number - 11 - moves.random_planes)) as f32;
                let inverse_depth = best.plane.inverse_depth + size * random.next();
                let tilt = Vector2::new(random.next(), random.next()) * (size / TILT_REACH);
                (Plane { inverse_depth, gradient: best.plane.gradient + tilt }, best.views)
            }
        };
        let least = stage.costs.min_difference * stage.disparity_unit * if number == 10 { 0.5 } else { 1.0 };
        let is_new = plane.distance(&best.plane, COMPARED_REACH) > least;
        is_new.then_some((
            plane,
            if moves.tries_all_sources != 0 { ALL_SOURCES } else { self.sweep.completed[views as usize] },
        ))
    }

    #[inline(always)]
    fn best_far_neighbour(&self, direction: [i32; 2]) -> Option<Hypothesis> {
        let (stage, mut best) = (self.sweep.stage, (0, 0));
        for &steps in &FAR_DISTANCES[..self.sweep.moves.far_neighbours as usize] {
            let place = [self.at[0] + steps * direction[0], self.at[1] + steps * direction[1]];
            if stage.camera.has(place) {
                let score = self.sweep.others[stage.layout.index_in_half(place)].score;

                best = if score > best.0 { (score, steps) } else { best };
            }
        }
        if best.0 > 0 { self.sweep.other(self.at, direction, best.1) } else { None }
    }

    /// The plane that fits the depths of the pixels three steps away, as far as they lie on the best one's surface.
    #[inline(always)]
    fn plane_through_neighbours(&self) -> Plane {
        const STEPS: i32 = 3;
        let (plane, reach) =
            (self.best.plane, self.sweep.stage.costs.smoothness_reach * self.sweep.stage.disparity_unit);
        let mut misses = [0.0; 4];
        for (miss, direction) in misses.iter_mut().zip(DIRECTIONS) {
            if let Some(other) = self.sweep.other(self.at, direction, STEPS) {
                let offset = Vector2::from(direction).cast() * STEPS as f32;
                let distance = other.plane.moved(offset).inverse_depth - plane.moved(offset).inverse_depth;
                *miss = if distance.abs() < reach { distance } else { 0.0 };
            }
        }
        let [left, right, above, below] = misses;
        Plane {
            inverse_depth: plane.inverse_depth + 0.125 * (left + right + above + below),
            gradient: plane.gradient + Vector2::new(right - left, below - above) * (0.5 / STEPS as f32),
        }
    }

    /// What a `plane` costs for lying off the neighbours and the prior.
    #[inline(always)]
    fn penalty(&self, plane: &Plane) -> f32 {
        let Stage { costs, disparity_unit, .. } = self.sweep.stage;
        let off_prior = (plane.inverse_depth - self.prior.plane.inverse_depth).abs()
            / (costs.prior_reach * disparity_unit);
        let mut penalty = self.prior_weight * off_prior.min(1.0);
        let ray = self.sweep.stage.camera.ray(Vector2::from(self.at).cast());
        let normal = plane.normal(&self.sweep.stage.camera, &ray);
        let secant = (normal.norm_squared() * ray.norm_squared()).sqrt() / plane.inverse_depth;
        penalty += costs.slant_weight * ((secant - 1.0) / costs.slant_reach).min(1.0);
        let scale = 1.0 / (costs.smoothness_reach * disparity_unit);
        for (neighbour, weight) in self.neighbours.iter().zip(self.smoothness) {
            penalty += weight * (plane.distance(&neighbour.plane, 1.0) * scale).min(1.0);
        }
        penalty
    }

    #[inline(always)]
    fn gains(&self, plane: &Plane, views: u8) -> f32x8<S> {
        self.sweep.sources.gains(
            self.simd,
            &self.sweep.stage.costs,
            &self.window,
            Vector2::from(self.at).cast(),
            plane,
            views,
        )
    }

    /// Keeps a `plane` if it is the best so far, in the best of its `views`.
    #[inline(always)]
    fn consider(&mut self, plane: Plane, views: u8) {
        let (costs, penalty) = (&self.sweep.stage.costs, self.penalty(&plane));
        // What the sources must gain together, for the plane to win.
        let needed = (costs.max_cost + penalty - self.best.energy) * costs.used_sources as f32;
        if plane.inverse_depth < 0.0 || costs.used_sources as f32 * costs.max_cost <= needed {
            return;
        }
        let mut gains = self.gains(&plane, views);
        let (mut total, mut views) = (gains.reduce_sum(), gains.simd_gt(0.0).to_bitmask() as u8);
        while total > needed && views.count_ones() > costs.used_sources as u32 {
            let least = gains.simd_gt(0.0).select(gains, f32x8::splat(self.simd, f32::MAX)).reduce_min();
            let source = gains.simd_eq(least).to_bitmask().trailing_zeros() as usize;
            (gains[source], total, views) = (0.0, total - least, views ^ 1 << source);
        }
        if total > needed {
            let cost = costs.max_cost - total / costs.used_sources as f32;
            self.best = Scored { plane, views, cost, energy: cost + penalty };
        }
    }

    /// Moves the best plane to the vertex of the parabola through its cost and those a step to either side.
    #[inline(always)]
    fn refine(&mut self) {
        let (Stage { costs, disparity_unit, .. }, best) = (self.sweep.stage, self.best);
        let step = costs.refinement_step * disparity_unit;
        let mut gains = [0.0; 2];
        for (gain, offset) in gains.iter_mut().zip([-step, step]) {
            *gain = self
                .gains(&Plane { inverse_depth: best.plane.inverse_depth + offset, ..best.plane }, best.views)
                .reduce_sum();
        }
        let [before, after] = gains.map(|gain| costs.max_cost - gain / costs.used_sources as f32 - best.cost);
        let (slope, curvature) = (0.5 * (after - before), (after + before).max(0.0));
        // The damping keeps a plane in place where the photos say little.
        let shift =
            (-slope / (curvature + costs.damping + costs.prior_damping * self.prior_weight)).clamp(-1.0, 1.0);
        self.best.plane.inverse_depth = (best.plane.inverse_depth + shift * step).max(0.0);
        self.curvature = curvature;
        self.best.cost = (best.cost + shift * (slope + 0.5 * shift * curvature)).max(0.0);
    }

    #[inline(always)]
    fn result(&self) -> Hypothesis {
        let (Stage { costs, disparity_unit, .. }, Scored { plane, views, cost, .. }) =
            (self.sweep.stage, self.best);
        let mean_gain = (costs.max_cost - cost) * costs.used_sources as f32 / views.count_ones() as f32;
        let correlation = if views == 0 { 0.0 } else { 1.0 - costs.max_cost + mean_gain };
        let follows_prior = (plane.inverse_depth - self.prior.plane.inverse_depth).abs() < *disparity_unit;
        let blankness =
            if follows_prior { (costs.blank_variance / self.window.variance).min(1.0) } else { 0.0 };
        let confidence = (255.0 * correlation * self.curvature / (self.curvature + costs.min_curv + 1e-9))
            .max(blankness * f32::from(self.prior.confidence)) as u8;
        Hypothesis { plane, score: ((1.0 - cost) * Hypothesis::SCORE_UNIT) as u16, views, confidence }
    }
}

/// A pixel's own random numbers, which are the same on both devices.
struct Random(u32);

impl Random {
    #[inline(always)]
    fn new(seed: u32, [x, y]: [i32; 2]) -> Self {
        Self(
            seed ^ (x as u32).wrapping_mul(0x85eb_ca6b)
                ^ (y as u32).wrapping_mul(0xc2b2_ae35).rotate_left(16),
        )
    }

    /// From −1 to 1, by O'Neill's PCG with 32 bits of state.
    #[inline(always)]
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = (self.0 >> ((self.0 >> 28) + 4) ^ self.0).wrapping_mul(277_803_737);
        (word >> 22 ^ word) as i32 as f32 / -(i32::MIN as f32)
    }
}
