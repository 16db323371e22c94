//! Dropping points that lie apart from the others.
//!
//! A scanner's density falls with the square of the range, so no one distance tells a stray from a far wall. The
//! statistical rule therefore compares each point's *spacing*, the mean distance to its nearest points, with the
//! spacings of those points. That ratio is a simplified local outlier factor (Breunig, Kriegel, Ng and Sander, 2000).
//!
//! Two cases need more than the ratio. Strays that are far from everything have only each other for neighbours, so they
//! are compared with the cloud's sparsest surfaces. A wire or a sparse wall beside a dense surface has a high ratio, so a
//! suspect stays if it continues a line or a plane of its neighbours (`shape`).

mod cuda;
mod shape;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use tiepoint_core::{Backend, Context, Error, Result, quantile};

pub use self::cuda::KERNELS;
use crate::index::{Index, MAX_NEAREST, Near, Reach, cpu};
use crate::normals::{Spread, spreads};
use crate::{Cloud, NeighbourIndex, Point};

/// One deviation, as a share of the neighbours' spacing.
const DEVIATION: f64 = 0.25;
/// The ratio to one neighbour counts as at most this many times the limit. So a few very dense neighbours, such as
/// repeated points, make no outlier.
const RATIO_CAP: f32 = 3.5;
/// A neighbourhood is a surface or a line if less than this share of its variance lies across it.
const FLATNESS: f32 = 0.01;
/// The spacing of the cloud's sparsest surfaces is this quantile of the spacings on all its surfaces.
const SPARSEST_SURFACES: f64 = 0.99;
/// It is at least this quantile of all spacings, so that a cloud with few surfaces, such as a forest, keeps its points.
const MOST_POINTS: f64 = 0.9;
/// About this many points are sampled for those quantiles.
const QUANTILE_SAMPLES: usize = 1 << 16;

/// What makes a point an outlier.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outliers {
    /// Its mean distance to its nearest points is much longer than theirs, or than on any surface of the cloud, and it
    /// continues no line or plane of those points.
    Statistical {
        /// How many nearest points, from 1 to 127.
        neighbours: usize,
        /// How much longer, in deviations of 25% each.
        deviations: f64,
    },
    /// Too few other points are near it.
    Radius {
        /// What is near.
        radius: f64,
        /// The least number that keeps it, from 1 to 127.
        neighbours: usize,
    },
}

impl Default for Outliers {
    fn default() -> Self {
        Self::Statistical { neighbours: 20, deviations: 3.0 }
    }
}

impl Outliers {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        self.reach().map(drop)
    }

    /// Both rules look at a number of nearest points, so a large radius costs nothing.
    fn reach(&self) -> Result<Reach> {
        let (Self::Statistical { neighbours, .. } | Self::Radius { neighbours, .. }) = *self;
        match *self {
            Self::Statistical { deviations, .. } => {
                Error::require(deviations > 0.0, "deviations", deviations, "above 0")?
            }
            Self::Radius { radius, .. } => _ = Reach::radius("radius", radius)?,
        }
        Error::require((1..MAX_NEAREST).contains(&neighbours), "neighbours", neighbours, "from 1 to 127")?;
        Ok(Reach::Nearest(neighbours + 1))
    }
}

/// `cloud` without its outliers and its missed returns. The points keep their order, and withheld ones stay.
#[doc(alias = "statistical outlier removal")]
pub fn remove_outliers(context: &Context, cloud: &Cloud, rule: &Outliers) -> Result<Cloud> {
    let (reach, indexed) = (rule.reach()?, NeighbourIndex::new(context, cloud)?);
    let points = indexed.points.read()?;
    let stays: Vec<bool> = context.stage("denoise", || {
        let spreads = spreads(context, &indexed.index, reach)?;
        match *rule {
            Outliers::Radius { radius, neighbours } => Ok(spreads
                .iter()
                .map(|spread| spread.count as usize > neighbours && f64::from(spread.furthest) < radius)
                .collect()),
            Outliers::Statistical { deviations, .. } => {
                let most_ratio = (1.0 + DEVIATION * deviations) as f32;
                let suspects = suspects(&indexed, &points, spreads, reach, most_ratio)?;
                let mut stays = vec![true; points.len()];
                for position in shape::unsupported(context, &indexed.index, &points, &suspects)? {
                    stays[position as usize] = false;
                }
                Ok(stays)
            }
        }
    })?;
    let kept = indexed
        .in_order_of(&points, |position| stays[position], false)
        .into_iter()
        .zip(0..)
        .filter_map(|(stays, index)| stays.then_some(index));
    Ok(cloud.filtered(kept.collect()))
}

/// The positions of the points whose spacing is more than `most_ratio` times that around them.
fn suspects(
    indexed: &NeighbourIndex,
    points: &[Point],
    spreads: Vec<Spread>,
    reach: Reach,
    most_ratio: f32,
) -> Result<Vec<u32>> {
    let describe = |own: &Spread| {
        let spacing = (own.distances / (own.count.max(2) - 1) as f32).max(f32::MIN_POSITIVE);
        (spacing, own.variances[0] < FLATNESS * own.variances.iter().sum::<f32>())
    };
    let (spacings, is_flat): (Vec<f32>, Vec<bool>) =
        indexed.context.install(|| spreads.par_iter().map(describe).unzip());
    drop(spreads);
    let ratios = spacing_ratios(indexed.context, &indexed.index, &spacings, reach, RATIO_CAP * most_ratio)?;

    let sampled = (0..points.len()).step_by(points.len().div_ceil(QUANTILE_SAMPLES).max(1));
    let usual = sampled.filter(|&own| ratios[own] <= most_ratio).map(|own| (own, f64::from(spacings[own])));
    let of_surfaces = usual.clone().filter(|&(own, _)| is_flat[own]).map(|(_, spacing)| spacing);
    let of_most = quantile(usual.map(|(_, spacing)| spacing), MOST_POINTS).unwrap_or(f64::INFINITY);
    let sparsest = quantile(of_surfaces, SPARSEST_SURFACES).unwrap_or(0.0).max(of_most) as f32;

    let is_scattered = |own: usize| {
        // Beyond the bulk of a scan, real spacings keep growing with the range.
        let growth = (points[own].at.norm() / indexed.extent.radius as f32).max(1.0);
        !is_flat[own] && spacings[own] > most_ratio * sparsest * growth
    };
    let is_suspect = |&own: &u32| ratios[own as usize] > most_ratio || is_scattered(own as usize);
    Ok(indexed.context.install(|| (0..points.len() as u32).into_par_iter().filter(is_suspect).collect()))
}

/// For each point, the mean over its neighbours of its spacing divided by theirs, each at most `cap`.
fn spacing_ratios(
    context: &Context,
    index: &Index,
    spacings: &[f32],
    reach: Reach,
    cap: f32,
) -> Result<Vec<f32>> {
    match context.backend() {
        Backend::Cpu(level) => Ok(context.install(|| {
            cpu::each(
                *level,
                index,
                index,
                reach,
                #[inline(always)]
                |own, near| {
                    let ratio = |near: &Near| (spacings[own] / spacings[near.position()]).min(cap);
                    // The point is its own neighbour, with a ratio of 1.
                    (near.iter().map(ratio).sum::<f32>() - 1.0) / (near.len().max(2) - 1) as f32
                },
            )
        })),
        Backend::Cuda(gpu) => cuda::spacing_ratios(gpu, index, spacings, reach, cap),
    }
}
