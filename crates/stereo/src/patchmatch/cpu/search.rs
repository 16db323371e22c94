//! One visit to one pixel: the planes that it tries, and what each costs.

use fearless_simd::{f32x8, prelude::*};
use nalgebra::{Vector2, Vector3};

use super::inherited;
use super::sources::Sources;
use super::window::Window;
use crate::patchmatch::plane::{Hypothesis, Plane};
use crate::patchmatch::settings::{Moves, rescoring};
use crate::patchmatch::stage::{Inputs, Prior, Stage};
use crate::picture::Level;
use crate::transfer::DIRECTIONS;

// `search.cuh` has all of these too.
const ALL_SOURCES: u8 = u8::MAX;
/// The numbers at which the kinds of proposal start, after the pixel's own plane. Perturbations come last.
const NEAR: i32 = 1;
const FAR: i32 = 5;
const PRIOR: i32 = 9;
const FITTED: i32 = 10;
const RANDOM: i32 = 11;
/// Pixels of the other colour lie at odd distances.
const FAR_DISTANCES: [i32; 5] = [3, 5, 9, 15, 23];
/// A plane is fitted to the pixels so many steps away, unless they bend by more than this disparity and this share of their rise.
const FIT_STEPS: i32 = 3;
const FIT_TOLERANCE: f32 = 1.5;
const FIT_BEND_SHARE: f32 = 0.3;
/// Planes are compared over this distance from the pixel.
const COMPARED_REACH: f32 = 2.0;
/// A perturbation tilts a plane by as much as it moves it, over this distance.
const TILT_REACH: f32 = 3.0;
/// A random plane leans from the picture's plane by up to this tangent, about each axis.
const MAX_RANDOM_SLOPE: f32 = 0.5;
/// These are added to the curvature of the cost, the second times the prior's share. They keep a plane in place where
/// the photos say little.
const DAMPING: f32 = 0.002;
const PRIOR_DAMPING: f32 = 0.25;

/// What all pixels of a sweep share.
pub(super) struct Sweep<'a> {
    stage: &'a Stage,
    moves: &'a Moves,
    seed: u32,
    picture: &'a Level,
    sources: Sources<'a>,
    /// [`Stage::completed`] for each set of sources.
    completed: [u8; 256],
    prior: Option<Prior<'a>>,
    /// The hypotheses of the other colour.
    others: &'a [Hypothesis],
}

impl<'a> Sweep<'a> {
    pub fn new(inputs: &'a Inputs, moves: &'a Moves, seed: u32, others: &'a [Hypothesis]) -> Self {
        let (stage, picture) = (&inputs.stage, inputs.reference.host(inputs.level).0);
        let completed = std::array::from_fn(|views| stage.completed(views as u8, seed));
        Self {
            stage,
            moves,
            seed,
            picture,
            sources: Sources::new(inputs),
            completed,
            prior: inputs.prior,
            others,
        }
    }

    /// The hypothesis so many `steps` from the pixel `at`, if that lies in the picture.
    #[inline(always)]
    fn other(&self, [x, y]: [i32; 2], [across, down]: [i32; 2], steps: i32) -> Option<&Hypothesis> {
        let place = [x + steps * across, y + steps * down];
        if self.stage.camera.has(place) {
            Some(&self.others[self.stage.layout.index_in_half(place)])
        } else {
            None
        }
    }

    /// The same, with its plane as the pixel `at` sees it.
    #[inline(always)]
    fn borrowed(&self, at: [i32; 2], direction: [i32; 2], steps: i32) -> Option<Hypothesis> {
        let (other, back) = (self.other(at, direction, steps)?, -steps as f32);
        Some(Hypothesis {
            plane: other.plane.moved(Vector2::new(direction[0] as f32, direction[1] as f32) * back),
            ..*other
        })
    }

    /// The new hypothesis of a pixel.
    #[inline(always)]
    pub fn visit<S: Simd>(&self, simd: S, at: [i32; 2], own: Hypothesis) -> Hypothesis {
        let (stage, moves, mut neighbours) = (self.stage, self.moves, [own; 4]);
        for (neighbour, direction) in neighbours.iter_mut().zip(DIRECTIONS) {
            *neighbour = self.borrowed(at, direction, 1).unwrap_or(own);
        }
        let is_near = |other: &Hypothesis| {
            (other.plane.inverse_depth - own.plane.inverse_depth).abs() < stage.disparity_unit
        };
        if own.cost() < moves.settled_cost && neighbours.iter().all(is_near) {
            return own;
        }
        let Some(window) = Window::new(simd, &stage.costs, self.picture, at) else {
            return Hypothesis { plane: own.plane, ..Hypothesis::default() };
        };
        let (mut visit, mut random) =
            (Visit::new(simd, self, at, window, own, neighbours), Random::new(self.seed, at));
        // One loop, so that the compiler makes one copy of the correlation for all proposals.
        for number in
            i32::from(moves.rescoring == rescoring::NONE)..RANDOM + moves.random_planes + moves.perturbations
        {
            if let Some((plane, views)) = visit.proposal(number, &mut random) {
                visit.consider(plane, views);
            }
        }
        visit.refine();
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
    ray: Vector3<f32>,
    window: Window<S>,
    neighbours: [Hypothesis; 4],
    /// The share of the cost of smoothness that each carries, by how like the pixel it looks.
    neighbour_shares: [f32; 4],
    prior: Hypothesis,
    /// The share of its cost that the prior carries, by its confidence and by how blank the window is.
    prior_share: f32,
    best: Scored,
}

impl<'a, S: Simd> Visit<'a, S> {
    #[inline(always)]
    fn new(
        simd: S,
        sweep: &'a Sweep<'a>,
        at: [i32; 2],
        window: Window<S>,
        own: Hypothesis,
        neighbours: [Hypothesis; 4],
    ) -> Self {
        let (costs, centre, mut neighbour_shares) = (&sweep.stage.costs, sweep.picture.at(at), [0.0; 4]);
        for (share, [across, down]) in neighbour_shares.iter_mut().zip(DIRECTIONS) {
            let difference = centre.difference(sweep.picture.at([at[0] + across, at[1] + down]));
            *share = 0.25 * (1.0 - difference / window.colour_range).max(0.0);
        }
        let prior = sweep.prior.as_ref().map_or_else(Hypothesis::default, |prior| inherited(prior, at));
        let prior_share =
            f32::from(prior.confidence) / (255.0 * (1.0 + (window.variance / costs.prior_variance).powi(2)));
        let best = Scored { plane: own.plane, views: own.views, cost: own.cost(), energy: f32::INFINITY };
        let ray = sweep.stage.camera.ray(Vector2::from(at).cast());
        let mut visit =
            Self { simd, sweep, at, ray, window, neighbours, neighbour_shares, prior, prior_share, best };
        if sweep.moves.rescoring == rescoring::NONE {
            visit.best.energy = own.cost() + visit.penalty(&own.plane);
        }
        visit
    }

    /// The plane with this `number`, and the sources to score it in. `None` if it is not worth trying.
    #[inline(always)]
    fn proposal(&self, number: i32, random: &mut Random) -> Option<(Plane, u8)> {
        let (Sweep { stage, moves, completed, .. }, best) = (self.sweep, &self.best);
        let of = |other: Hypothesis| (other.plane, other.views);
        let (plane, views) = match number {
            ..NEAR if moves.rescoring == rescoring::OWN_SOURCES => {
                return Some((best.plane, completed[best.views as usize]));
            }
            ..NEAR => return Some((best.plane, ALL_SOURCES)),
            NEAR..FAR => of(self.neighbours[(number - NEAR) as usize]),
            FAR..PRIOR => of(self.best_far_neighbour(DIRECTIONS[(number - FAR) as usize])?),
            PRIOR => of(self.prior),
            FITTED => (self.fitted_plane(), best.views),
            RANDOM.. if best.cost < stage.costs.good_cost => return None,
            RANDOM.. => (self.random_plane(number - RANDOM, random), best.views),
        };
        let least =
            stage.costs.min_difference * stage.disparity_unit * if number == FITTED { 0.5 } else { 1.0 };
        let views = if moves.tries_all_sources != 0 { ALL_SOURCES } else { completed[views as usize] };
        (plane.distance(&best.plane, COMPARED_REACH) > least).then_some((plane, views))
    }

    #[inline(always)]
    fn best_far_neighbour(&self, direction: [i32; 2]) -> Option<Hypothesis> {
        let (mut best_score, mut best_steps) = (0, 0);
        for &steps in &FAR_DISTANCES[..self.sweep.moves.far_neighbours as usize] {
            let score = self.sweep.other(self.at, direction, steps).map_or(0, |other| other.score);
            (best_score, best_steps) =
                if score > best_score { (score, steps) } else { (best_score, best_steps) };
        }
        if best_score > 0 { self.sweep.borrowed(self.at, direction, best_steps) } else { None }
    }

    /// Through the depths of two pairs of opposite pixels, as far as each pair lies on a line with the best plane's depth.
    #[inline(always)]
    fn fitted_plane(&self) -> Plane {
        let (best, mut fitted) = (self.best.plane, self.best.plane);
        for axis in 0..2 {
            let [Some(behind), Some(ahead)] =
                [0, 1].map(|side| self.sweep.other(self.at, DIRECTIONS[2 * axis + side], FIT_STEPS))
            else {
                continue;
            };
            let bend = ahead.plane.inverse_depth + behind.plane.inverse_depth - 2.0 * best.inverse_depth;
            let rise = ahead.plane.inverse_depth - behind.plane.inverse_depth;
            if bend.abs() < FIT_TOLERANCE * self.sweep.stage.disparity_unit + FIT_BEND_SHARE * rise.abs() {
                // The pixel's own depth counts as much as the four together.
                fitted.inverse_depth += 0.125 * bend;
                fitted.gradient[axis] = rise * (0.5 / FIT_STEPS as f32);
            }
        }
        fitted
    }

    /// The first ones are drawn from the whole range, and the others perturb the best plane.
    #[inline(always)]
    fn random_plane(&self, number: i32, random: &mut Random) -> Plane {
        let (Sweep { stage, moves, .. }, best) = (self.sweep, self.best.plane);
        let (deep, tilt) = (random.next(), Vector2::new(random.next(), random.next()));
        if number < moves.random_planes {
            let [far, near] = stage.inverse_depths;
            let inverse_depth = far + (near - far) * (0.5 + 0.5 * deep);
            return Plane {
                inverse_depth,
                gradient: tilt * (MAX_RANDOM_SLOPE * inverse_depth / stage.camera.focal.x),
            };
        }
        let size =
            stage.disparity_unit * (1 << (moves.random_planes + moves.perturbations - 1 - number)) as f32;
        Plane {
            inverse_depth: best.inverse_depth + size * deep,
            gradient: best.gradient + tilt * (size / TILT_REACH),
        }
    }

    /// What a `plane` costs for its slant, and for lying off the neighbours and the prior.
    #[inline(always)]
    fn penalty(&self, plane: &Plane) -> f32 {
        let Stage { costs, camera, disparity_unit, .. } = self.sweep.stage;
        let (scale, normal) = (1.0 / disparity_unit, plane.normal(camera, &self.ray));
        let secant = (normal.norm_squared() * self.ray.norm_squared()).sqrt() / plane.inverse_depth;
        let off_prior = (plane.inverse_depth - self.prior.plane.inverse_depth).abs() * scale;
        let mut penalty = costs.slant.at(secant - 1.0) + self.prior_share * costs.prior.at(off_prior);
        for (neighbour, share) in self.neighbours.iter().zip(self.neighbour_shares) {
            penalty += share * costs.smoothness.at(plane.distance(&neighbour.plane, 1.0) * scale);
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
        let shift = (-slope / (curvature + DAMPING + PRIOR_DAMPING * self.prior_share)).clamp(-1.0, 1.0);
        self.best.plane.inverse_depth = (best.plane.inverse_depth + shift * step).max(0.0);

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
        let confidence = (255.0 * correlation).max(blankness * f32::from(self.prior.confidence)) as u8;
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
