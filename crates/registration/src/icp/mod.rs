//! Iterative closest points. The device pairs points and sums their equations; the loop is here.
//!
//! Point to point counts the whole gap of a pair, and point to plane its part along m, the target's normal. For
//! generalised ICP (Segal, Hähnel and Thrun, 2009), each point is a disc of variance 1 and thickness ε. The inverse
//! of their summed covariances weighs the gap along m, halfway between the normals, by 2ε / (2 − (1 − ε)(1 + cos)).
//! Its terms of the order of ε are left out: over a large floor they add up, and draw the scan lines together.
//!
//! A rough pair has v times the variance of a smooth one. With a gap e it counts (s² / (s² + e²/v))² / v, which is
//! Geman and McClure's weight at the scale s.
//!
//! The steps are [`DenseSystem`]'s, but the loop is not `tiepoint_solve::minimize`. It moves many poses in lockstep, so that
//! one launch pairs the points for all, and drops each as it settles. Nor has it a cost to test, as each step pairs anew.

mod cpu;
mod cuda;
mod metric;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use nalgebra::{Matrix6, U6, Vector6};
use serde::{Deserialize, Serialize};
use tiepoint_cloud::index::Motion;
use tiepoint_core::{Backend, Context, Result};
use tiepoint_solve::DenseSystem;

pub use self::cuda::KERNELS;
pub use self::metric::Metric;
use crate::rigid::{self, Pose};
pub use crate::surface::Surface;

// These mirror `kernel.cu`.
const THICKNESS: f32 = 1e-3;
/// Pairs within this many times the scale are counted, and give the RMS.
const COUNTED: f32 = 3.0;
/// The upper triangle of the normal equations, their right side, Σ w, Σ w e², the count, and its Σ e².
type Sums<T> = [T; 32];

/// A scale that follows the noise is this many times the weighted RMS, which is about three deviations.
const NOISE_SCALE: f64 = 4.0;
/// Holds what the surfaces leave free, as a share of the pairs' weight.
const DAMPING: f64 = 1e-5;
/// The places in a step of the rotations about x and y, which levelled scans lack.
pub(crate) const TILTS: [usize; 2] = [0, 1];

/// How pairs are made and weighed.
#[derive(Clone, Copy, Debug)]
pub struct Pairing {
    /// What a gap costs.
    pub metric: Metric,
    /// The furthest that a point looks for its partner.
    pub reach: f64,
    /// The furthest that its partner may lie along the surface. Past that, the point overhangs the target's edge.
    pub overhang: f64,
    /// The least cosine between a pair's normals.
    pub least_cosine: f32,
    /// A pair whose roughness adds up to this counts half.
    pub rough: f32,
}

/// A run of steps with one reach.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// How pairs are made.
    pub pairing: Pairing,
    /// The robust scale at the start, and the least that it may fall to as it follows the noise.
    pub scales: [f64; 2],
    /// The most steps.
    pub steps: usize,
    /// It ends when a step moves the surface by less than this share of the scale.
    pub settled: f64,
    /// The only rotation is about z.
    pub levelled: bool,
}

impl Stage {
    /// The robust scale for gaps with this weighted RMS.
    pub(crate) fn scale_for(&self, noise: f64) -> f64 {
        (NOISE_SCALE * noise).clamp(self.scales[1], self.scales[0])
    }
}

/// The least-squares problem at a pose, for a rotation about the target's origin and then a translation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Equations {
    /// Σ Jᵀ W J.
    pub hessian: Matrix6<f64>,
    /// Σ Jᵀ W r.
    pub gradient: Vector6<f64>,
    /// The sum of the pairs' weights.
    pub weight: f64,
    /// The weighted RMS of their gaps.
    pub noise: f64,
    /// The pairs within three times the scale.
    pub pairs: usize,
    /// The plain RMS of those pairs' gaps.
    pub rmse: f64,
}

impl Equations {
    fn of(sums: &Sums<f64>) -> Self {
        let upper = |row: usize, column: usize| sums[row * (11 - row) / 2 + column];
        let root = |squares: f64, count: f64| if count > 0.0 { (squares / count).sqrt() } else { 0.0 };
        Self {
            hessian: Matrix6::from_fn(|row, column| upper(row.min(column), row.max(column))),
            gradient: Vector6::from_column_slice(&sums[21..27]),
            weight: sums[27],
            noise: root(sums[28], sums[27]),
            pairs: sums[29] as usize,
            rmse: root(sums[30], sums[29]),
        }
    }

    /// About how far `step` moves the paired points, along their surface too.
    fn displacement(&self, step: &Vector6<f64>) -> f64 {
        let lever = (self.hessian.fixed_view::<3, 3>(0, 0).trace() / self.weight).max(0.0).sqrt();
        lever * step.fixed_rows::<3>(0).norm() + step.fixed_rows::<3>(3).norm()
    }

    /// The RMS of what `step` changes the gaps by.
    pub(crate) fn movement(&self, step: &Vector6<f64>) -> f64 {
        (step.dot(&(self.hessian * step)) / self.weight).max(0.0).sqrt()
    }

    /// The Gauss-Newton step; zero if there are no pairs.
    pub(crate) fn step(&self, levelled: bool) -> Vector6<f64> {
        let mut system = DenseSystem::<U6> { hessian: self.hessian, gradient: self.gradient };
        for part in [0, 3] {
            let damping = DAMPING * self.hessian.fixed_view::<3, 3>(part, part).trace();
            (part..part + 3).for_each(|axis| system.hessian[(axis, axis)] += damping);
        }
        if levelled {
            TILTS.into_iter().for_each(|tilt| system.hold(tilt));
        }
        system.solve(0.0).unwrap_or_default()
    }
}

/// A pose on its way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fit {
    /// From the source's points to the target's.
    pub pose: Pose,
    /// The robust scale.
    pub scale: f64,
    /// As they were before the last step.
    pub equations: Equations,
}

/// Mirrors `Trial` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trial {
    motion: Motion,
    scale: f32,
}

/// Mirrors `Rule` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rule {
    metric: u32,
    reach: f32,
    overhang: f32,
    least_cosine: f32,
    smoothing: f32,
}

/// The equations of source and target at each pose and robust scale.
pub fn linearise(
    context: &Context,
    surfaces: [&Surface; 2],
    pairing: &Pairing,
    at: &[(Pose, f64)],
) -> Result<Vec<Equations>> {
    let Pairing { metric, reach, overhang, least_cosine, rough } = *pairing;
    let rule = Rule {
        metric: metric as u32,
        reach: reach as f32,
        overhang: overhang as f32,
        least_cosine,
        smoothing: rough.recip(),
    };
    let trials: Vec<Trial> =
        at.iter().map(|&(pose, scale)| Trial { motion: pose.into(), scale: scale as f32 }).collect();
    let sums = match context.backend() {
        Backend::Cpu(level) => context.install(|| cpu::sums(*level, surfaces, &rule, &trials)),
        Backend::Cuda(gpu) => cuda::sums(gpu, surfaces, &rule, &trials)?,
    };
    Ok(sums.iter().map(Equations::of).collect())
}

/// Takes all `poses` through one stage together.
pub fn run(context: &Context, surfaces: [&Surface; 2], poses: &[Pose], stage: &Stage) -> Result<Vec<Fit>> {
    let mut fits: Vec<Fit> = poses
        .iter()
        .map(|&pose| Fit { pose, scale: stage.scales[0], equations: Equations::default() })
        .collect();
    let mut moving: Vec<&mut Fit> = fits.iter_mut().collect();
    for _ in 0..stage.steps {
        if moving.is_empty() {
            break;
        }
        let at: Vec<(Pose, f64)> = moving.iter().map(|fit| (fit.pose, fit.scale)).collect();
        let mut found = linearise(context, surfaces, &stage.pairing, &at)?.into_iter();
        moving.retain_mut(|fit| {
            let equations = found.next().expect("there are equations for each pose");
            let (step, before) = (equations.step(stage.levelled), fit.scale);
            // A floor that fits already must not shrink the scale past the walls that still have to.
            let moved = equations.displacement(&step);
            let scale = stage.scale_for(equations.noise).max(0.5 * before).max(2.0 * moved).min(before);
            **fit = Fit { pose: rigid::stepped(&fit.pose, &step), scale, equations };
            moved >= stage.settled * scale || scale < 0.9 * before
        });
    }
    Ok(fits)
}
