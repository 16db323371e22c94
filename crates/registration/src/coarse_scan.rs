//! A scan at the scale of its shapes: a few thousand points with their features.

use tiepoint_cloud::curve::{Curve, Lattice};
use tiepoint_cloud::fpfh::{self, Convention, Histogram};
use tiepoint_cloud::index::{Index, Motion, Reach};
use tiepoint_cloud::normals::{self, Normal, Spread};
use tiepoint_cloud::{Point, keypoints, thin};
use tiepoint_core::{Buffer, Context, Result};

use crate::distinctive::distinctiveness;
use crate::matches::MAX_FEATURES;
use crate::rigid::Pose;
use crate::scan::Scan;
use crate::surface::Surface;

/// The larger scan's voxel is at most this many times the pair's, which bounds its samples.
const FINEST: f64 = 2.2;
// Radii, in voxels.
const NORMAL_RADIUS: f64 = 2.0;
const FEATURE_RADIUS: f64 = 5.0;
const KEYPOINT_SEPARATION: f64 = 1.2;
/// A point with fewer neighbours has no feature.
const LEAST_NEIGHBOURS: u32 = 12;
/// Nor has one whose neighbours lie this near a plane, in voxels RMS: all such points look alike.
const FLAT: f64 = 0.12;

/// Points with a feature each.
pub struct Features {
    pub points: Vec<(Point, Normal)>,
    pub histograms: Buffer<Histogram>,
}

pub struct CoarseScan<'a> {
    pub scan: &'a Scan,
    pub voxel: f64,
    /// A point of the scan's fine surface for each voxel, so that a count of them is an area.
    pub samples: Surface,
    /// For each sample, from nearly 0 on a large plane to 1 on a small thing.
    pub distinctiveness: Vec<f32>,
    pub features: Features,
    /// The few features at keypoints, if they were asked for.
    pub salient: Features,
}

impl<'a> CoarseScan<'a> {
    /// With up to `keypoints` salient features.
    pub fn new(context: &Context, scan: &'a Scan, voxel: f64, keypoints: usize) -> Result<Self> {
        let means = voxel_means(context, scan, voxel)?;
        let (index, within) =
            (Index::new(context, &means)?, |voxels: f64| Reach::Radius((voxels * voxel) as f32));
        let mut normals =
            normals::fit(context, &index, within(NORMAL_RADIUS), Default::default())?.into_vec()?;
        // Which side was seen is not known, but both scans agree on which is hollow. On a plane neither matters.
        let spreads = normals::spreads(context, &index, within(FEATURE_RADIUS))?;
        for (normal, spread) in normals.iter_mut().zip(&spreads) {
            normal.direction *= 1f32.copysign(normal.direction.dot(&spread.offset));
        }
        let radius = (FEATURE_RADIUS * voxel) as f32;
        let histograms =
            fpfh::histograms(context, &index, &context.upload(&normals)?, radius, Convention::Open3d)?;
        let (means, histograms) = (means.into_vec()?, histograms.into_vec()?);
        let features = |positions: Vec<u32>| -> Result<Features> {
            let points = positions.iter().map(|&own| (means[own as usize], normals[own as usize])).collect();
            Ok(Features {
                points,
                histograms: context.adopt(positions.iter().map(|&own| histograms[own as usize]).collect())?,
            })
        };
        let has_shape = |spread: &Spread| {
            spread.count >= LEAST_NEIGHBOURS && f64::from(spread.variances[0]) > (FLAT * voxel).powi(2)
        };
        let described: Vec<u32> =
            (0..index.len() as u32).filter(|&own| has_shape(&spreads[own as usize])).collect();
        let stride = described.len().div_ceil(MAX_FEATURES).max(1);
        let mut salient = Vec::new();
        if keypoints > 0 {
            salient = keypoints::most_salient(context, &index, &spreads, within(KEYPOINT_SEPARATION))?;
            salient.truncate(keypoints);
        }
        let (sampled, described) = rayon::join(
            || Self::at_means(context, scan, voxel, &means),
            || features(described.into_iter().step_by(stride).collect()),
        );
        Ok(Self { features: described?, salient: features(salient)?, ..sampled? })
    }

    /// For following and judging poses, but not for finding them.
    pub fn without_features(context: &Context, scan: &'a Scan, voxel: f64) -> Result<Self> {
        Self::at_means(context, scan, voxel, &voxel_means(context, scan, voxel)?.into_vec()?)
    }

    /// With a sample for each of the voxels' `means`, and no features.
    fn at_means(context: &Context, scan: &'a Scan, voxel: f64, means: &[Point]) -> Result<Self> {
        let mut numbers: Vec<u32> = means.iter().map(|mean| mean.number).collect();
        numbers.sort_unstable();
        let samples = scan.fine.select(context, &numbers)?;
        let distinctiveness = distinctiveness(context.simd(), &samples, voxel as f32);
        let none = || context.adopt(Vec::new()).map(|histograms| Features { points: Vec::new(), histograms });
        Ok(Self { scan, voxel, samples, distinctiveness, features: none()?, salient: none()? })
    }

    /// The voxel at which two scans are compared.
    pub fn common_voxel([a, b]: [&Scan; 2]) -> f64 {
        (a.voxel * b.voxel).sqrt().max(a.voxel.max(b.voxel) / FINEST)
    }

    /// Of a pair, as one stage.
    pub fn both(context: &Context, [a, b]: [&'a Scan; 2], voxel: f64) -> Result<[Self; 2]> {
        context.stage("features", || {
            let (a, b) = rayon::join(|| Self::new(context, a, voxel, 0), || Self::new(context, b, voxel, 0));
            Ok([a?, b?])
        })
    }

    /// About how many samples lie well within what `other` saw through, at a pose that may be a voxel or two off.
    pub fn free_space_violations(&self, other: &Self, pose: &Pose) -> usize {
        const STRIDE: usize = 8;
        let (Some(visibility), Motion { rotation, translation }) = (&other.scan.visibility, (*pose).into())
        else {
            return 0;
        };
        let some = self.samples.points.iter().step_by(STRIDE);
        STRIDE
            * some
                .filter(|point| {
                    visibility.passed_through(rotation * point.at + translation, 2.0 * self.voxel as f32)
                })
                .count()
    }
}

fn voxel_means(context: &Context, scan: &Scan, voxel: f64) -> Result<Buffer<Point>> {
    let lattice = Lattice::new(voxel, 1.5 * scan.radius).askew();
    thin::means(context, &Curve::new(context, &context.upload(&scan.fine.points)?, lattice)?, 0)
}
