//! Seeded clouds whose truth is known, for tests, benchmarks and pictures. Lengths are metres.

use std::f64::consts::{PI, TAU};

use nalgebra::{Isometry3, Vector3};
use rand::Rng;
use rayon::prelude::*;
use tiepoint_core::seeded_rng;

use crate::Cloud;

/// A scanner measures this far, and from this angle below the horizon to straight up.
const MAX_RANGE: f64 = 70.0;
const LOWEST: f64 = -PI / 3.0;

/// `count` points of rolling ground, uniform over a square of `side`.
pub fn terrain(count: usize, side: f64, seed: u64) -> Cloud {
    let mut rng = seeded_rng(seed);
    let point = |_| {
        let [x, y] = [(); 2].map(|()| side * rng.random::<f64>());
        [x, y, 2.0 * (x / 3.0).sin() * (y / 4.0).cos() + 0.3 * (2.0 * x + y).sin()]
    };
    Cloud::new((0..count).map(point).collect())
}

/// A box or an upright cylinder.
#[derive(Clone, Debug)]
struct Solid {
    own_from_world: Isometry3<f64>,
    half: Vector3<f64>,
    round: bool,
}

impl Solid {
    /// How far along a ray, given in the solid's frame, it begins.
    fn hit(&self, from: Vector3<f64>, along: Vector3<f64>) -> Option<f64> {
        let (mut enters, mut leaves) = (0.0f64, MAX_RANGE);
        for axis in 0..3 {
            let [a, b] = [-1.0, 1.0].map(|side| (side * self.half[axis] - from[axis]) / along[axis]);
            (enters, leaves) = (enters.max(a.min(b)), leaves.min(a.max(b)));
        }
        if self.round && enters < leaves {
            let (from, along) = (from.xy(), along.xy());
            let nearest = -from.dot(&along) / along.norm_squared();
            let rest = Some(self.half.x.powi(2) - (from + along * nearest).norm_squared())
                .filter(|&rest| rest > 0.0)?;
            let half = (rest / along.norm_squared()).sqrt();
            (enters, leaves) = (enters.max(nearest - half), leaves.min(nearest + half));
        }
        (enters > 0.0 && enters < leaves).then_some(enters)
    }
}

/// Solids on level ground, which can be scanned.
#[derive(Clone, Debug, Default)]
pub struct Site(Vec<Solid>);

impl Site {
    /// Adds a box of `size` whose floor has its middle at `place`, rotated by `yaw` radians.
    pub fn block(&mut self, place: [f64; 3], size: [f64; 3], yaw: f64) {
        let half = Vector3::from(size) / 2.0;
        let own_from_world =
            Isometry3::new(Vector3::from(place) + Vector3::z() * half.z, Vector3::z() * yaw).inverse();
        self.0.push(Solid { own_from_world, half, round: false });
    }

    /// Adds a column that stands on the ground.
    pub fn column(&mut self, [x, y]: [f64; 2], radius: f64, height: f64) {
        let half = Vector3::new(radius, radius, height / 2.0);
        self.0.push(Solid { own_from_world: Isometry3::translation(-x, -y, -half.z), half, round: true });
    }

    /// A hall of 30 × 14 m with a tower, a wing, buttresses and a porch, and things standing around it.
    pub fn building(seed: u64) -> Self {
        let (mut site, mut rng) = (Self::default(), seeded_rng(seed));
        let mut between = |low: f64, high: f64| low + (high - low) * rng.random::<f64>();
        site.block([0.0; 3], [30.0, 14.0, 9.0], 0.0);
        site.block([0.0, 0.0, 8.4], [30.8, 14.8, 0.6], 0.0);
        site.block([-13.0, 5.0, 0.0], [7.0, 7.0, 17.0], 0.0);
        site.block([8.0, -8.5, 0.0], [8.0, 6.0, 5.5], 0.0);
        site.block([17.0, 0.0, 4.5], [4.5, 8.5, 0.7], 0.0);
        for y in [-3.6, -1.2, 1.2, 3.6] {
            site.column([18.5, y], 0.35, 4.5);
        }
        for (side, bay) in
            [-1.0, 1.0].into_iter().flat_map(|side| (0..6).map(move |bay| (side, f64::from(bay))))
        {
            let x = 5.0 * bay - 13.0 + between(-1.0, 1.0);
            site.block([x, 7.0 * side, 0.0], [between(0.6, 1.2), between(1.2, 3.0), between(4.0, 8.0)], 0.0);
            site.block(
                [x + 2.4, 7.0 * side, between(2.0, 5.0)],
                [between(1.0, 2.0), 0.6, between(1.0, 2.5)],
                0.0,
            );
        }
        for step in 0..36 {
            let (angle, out) = (
                TAU * (f64::from(step) + between(0.0, 0.8)) / 36.0,
                if step % 3 == 0 { between(-5.5, -3.5) } else { between(4.0, 12.0) },
            );
            let place = [(27.0 + out) * angle.cos(), (19.0 + out) * angle.sin()];
            if step % 4 == 1 {
                site.column(place, between(0.2, 0.7), between(2.0, 7.0));
            } else {
                site.block(
                    [place[0], place[1], 0.0],
                    [between(0.8, 3.5), between(0.8, 2.0), between(0.7, 3.0)],
                    between(0.0, PI),
                );
            }
        }
        site
    }

    /// `world_from_scan` of station `number` of `count` on a ring around the building, level and rotated any way.
    pub fn station(number: usize, count: usize) -> Isometry3<f64> {
        let angle = TAU * number as f64 / count as f64;
        let place = Vector3::new(27.0 * angle.cos(), 19.0 * angle.sin(), 1.5 + 0.1 * (number % 3) as f64);
        Isometry3::new(place, Vector3::z() * 2.4 * (number + 1) as f64)
    }

    /// What a scanner sees with about `rays` at equal angles, in its own frame, with Gaussian `noise` in range.
    pub fn scan(&self, world_from_scan: &Isometry3<f64>, rays: usize, noise: f64, seed: u64) -> Cloud {
        let step = (TAU * (PI / 2.0 - LOWEST) / rays as f64).sqrt();
        let frames: Vec<Isometry3<f64>> =
            self.0.iter().map(|solid| solid.own_from_world * world_from_scan).collect();
        let column = |column: usize| {
            let (mut rng, (sine, cosine)) =
                (seeded_rng(seed << 32 | column as u64), (column as f64 * step).sin_cos());
            // Only solids that the column's plane passes can be hit.
            let passed = |(solid, frame): &(&Solid, &Isometry3<f64>)| {
                let across = *frame * Vector3::new(-sine, cosine, 0.0);
                across.dot(&frame.translation.vector).abs() <= across.abs().dot(&solid.half)
            };
            let near: Vec<_> = self.0.iter().zip(&frames).filter(passed).collect();
            (0..((PI / 2.0 - LOWEST) / step) as usize).filter_map(move |row| {
                let (up, out) = (LOWEST + row as f64 * step).sin_cos();
                let ray = Vector3::new(out * cosine, out * sine, up);
                let ground = Some(-world_from_scan.translation.z / (world_from_scan * ray).z)
                    .filter(|range| (0.0..MAX_RANGE).contains(range));
                let hits = near
                    .iter()
                    .filter_map(|(solid, frame)| solid.hit(frame.translation.vector, *frame * ray));
                let range = hits.chain(ground).reduce(f64::min)?;
                let error =
                    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos();
                Some(<[f64; 3]>::from(ray * (range + noise * error)))
            })
        };
        Cloud::new((0..(TAU / step) as usize).into_par_iter().flat_map_iter(column).collect())
    }
}
