//! Intrinsic shape signature keypoints (Zhong, 2009).
//!
//! A point is salient by the least variance of its neighbours, if their three variances differ enough to give
//! it axes. A keypoint is more salient than all others near it.

mod cuda;

use tiepoint_core::{Backend, Context, Result};

pub use self::cuda::KERNELS;
use crate::index::{Index, Reach, cpu};
use crate::normals::{Spread, spreads};
use crate::{Cloud, NeighbourIndex};

/// Each variance is at most this share of the next.
const DISTINCT: f32 = 0.975;
/// Less than this share of the greatest variance is rounding.
const FLAT: f32 = 1e-5;
const LEAST_NEIGHBOURS: u32 = 6;
/// The default radius holds about this many points.
const NEIGHBOURS: usize = 100;

/// Options of [`keypoints`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KeypointOptions {
    /// Of the neighbourhood that is judged. Default: what holds about 100 points.
    pub radius: Option<f64>,
    /// The least distance between two keypoints. Default: two thirds of the radius.
    pub separation: Option<f64>,
}

/// The indices of the keypoints of `cloud`, the most salient first.
#[doc(alias("ISS", "intrinsic shape signatures"))]
pub fn keypoints(context: &Context, cloud: &Cloud, options: &KeypointOptions) -> Result<Vec<u32>> {
    let indexed = NeighbourIndex::new(context, cloud)?;
    context.stage("keypoints", || {
        let radius = options.radius.map_or_else(|| usual_radius(&indexed), Ok)?;
        let apart = Reach::radius("separation", options.separation.unwrap_or(radius * 2.0 / 3.0));
        let spreads = spreads(context, &indexed.index, Reach::radius("radius", radius)?)?;
        let (positions, points) =
            (most_salient(context, &indexed.index, &spreads, apart?)?, indexed.points.read()?);
        Ok(positions.into_iter().map(|position| points[position as usize].number).collect())
    })
}

fn usual_radius(indexed: &NeighbourIndex) -> Result<f64> {
    let mut spreads = spreads(indexed.context, &indexed.index, Reach::Nearest(NEIGHBOURS / 4))?;
    let (middle, mean) = (spreads.len() / 2, |spread: &Spread| spread.distances / spread.count as f32);
    let usual = mean(spreads.select_nth_unstable_by(middle, |a, b| mean(a).total_cmp(&mean(b))).1);
    // A disc's points lie at two thirds of its radius on average, and twice the radius holds four times as many.
    Ok(f64::from(3.0 * usual).max(1e-6 * indexed.extent.radius))
}

/// The positions of the keypoints of `index`, the most salient first, from the `spreads` of its points.
pub fn most_salient(context: &Context, index: &Index, spreads: &[Spread], apart: Reach) -> Result<Vec<u32>> {
    let salience = |&Spread { variances: [least, middle, most], count, .. }: &Spread| {
        let has_axes = count >= LEAST_NEIGHBOURS && least < DISTINCT * middle && middle < DISTINCT * most;
        if has_axes && least > FLAT * most { least } else { 0.0 }
    };
    let salience: Vec<f32> = spreads.iter().map(salience).collect();
    let beaten = match context.backend() {
        Backend::Cpu(level) => context.install(|| {
            cpu::each(
                *level,
                index,
                index,
                apart,
                #[inline(always)]
                |own, near| {
                    u8::from(
                        near.iter()
                            .any(|near| (salience[near.position()], near.position()) > (salience[own], own)),
                    )
                },
            )
        }),
        Backend::Cuda(gpu) => cuda::beaten(gpu, index, &salience, apart)?,
    };
    let mut found: Vec<u32> = (0..index.len() as u32)
        .filter(|&own| beaten[own as usize] == 0 && salience[own as usize] > 0.0)
        .collect();
    found.sort_by(|&a, &b| salience[b as usize].total_cmp(&salience[a as usize]));
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic::terrain;

    fn bumps_are_found_and_flat_ground_is_not(context: &Context) {
        let bumps = [([3.0, 3.0], 0.5), ([7.0, 6.0], 0.3)];
        let from = |point: [f64; 3], centre: [f64; 2]| (point[0] - centre[0]).hypot(point[1] - centre[1]);
        let mut cloud = terrain(20_000, 10.0, 7);
        for point in &mut cloud.points {
            point[2] = bumps
                .iter()
                .map(|&(centre, height)| height * (1.0 - from(*point, centre) / 0.5).max(0.0))
                .sum();
        }
        let options = KeypointOptions { radius: Some(0.6), separation: Some(1.5) };
        let found = keypoints(context, &cloud, &options).unwrap();
        assert_eq!(found.len(), 2);
        assert!(
            found.iter().zip(bumps).all(|(&own, (centre, _))| from(cloud.points[own as usize], centre) < 0.5)
        );
        let by_default = keypoints(context, &cloud, &KeypointOptions::default()).unwrap();
        assert!(
            by_default.len() >= 2
                && by_default
                    .iter()
                    .all(|&own| bumps.iter().any(|bump| from(cloud.points[own as usize], bump.0) < 1.0))
        );
    }

    tiepoint_core::device_tests!(pipeline: bumps_are_found_and_flat_ground_is_not);
}
