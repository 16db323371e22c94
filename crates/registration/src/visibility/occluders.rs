//! The parts of a scan that no ray can have passed through, which tell where its scanner cannot have stood.

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_cloud::Point;
use tiepoint_cloud::index::{Index, Reach};
use tiepoint_cloud::normals::{self, Spread};
use tiepoint_core::{Buffer, Context, Result};

use crate::columns::Columns;

// Lengths are in voxels.
const NEIGHBOURHOOD: f32 = 2.0;
/// A point is inside a flat surface if its neighbours vary less than this across it,
const MAX_NORMAL_VARIANCE: f32 = 0.03;
/// and more than this in every direction along it, where a full disc has 1.
const MIN_TANGENT_VARIANCE: f32 = 0.7;
/// Such a point stands for a disc of this radius.
const DISC_RADIUS: f32 = 0.6;
/// A disc hides only what lies this far behind its plane.
const MIN_DEPTH: f32 = 1.0;
/// About this many points are tested.
const RAYS: usize = 300;

/// Discs on the flat parts of a scan, and points from all over it. Lengths are in voxels.
pub struct Occluders {
    discs: Columns,
    points: Vec<Vector3<f32>>,
    voxel: f32,
}

impl Occluders {
    /// `means` has a point for each `voxel`.
    pub fn new(context: &Context, means: Buffer<Point>, voxel: f32) -> Result<Self> {
        let (index, reach) = (Index::new(context, &means)?, Reach::Radius(NEIGHBOURHOOD * voxel));
        let normals = normals::fit(context, &index, reach, Vector3::zeros())?;
        let spreads = normals::spreads(context, &index, reach)?;
        let (means, normals) = (means.into_vec()?, normals.into_vec()?);
        let is_inside = |(_, Spread { variances, .. }): &(_, &Spread)| {
            variances[0] < MAX_NORMAL_VARIANCE * voxel * voxel
                && variances[1] > MIN_TANGENT_VARIANCE * voxel * voxel
        };
        let flat = means.iter().zip(&normals).zip(&spreads).filter(is_inside);
        let discs = Columns::new(flat.map(|((mean, normal), _)| [mean.at / voxel, normal.direction]));
        let points = means.iter().step_by(means.len().div_ceil(RAYS).max(1)).map(|mean| mean.at / voxel);
        Ok(Self { discs, points: points.collect(), voxel })
    }

    /// The share of the scan that lies behind its own surfaces, seen from `place`.
    pub fn hidden_from(&self, place: Vector3<f32>) -> f32 {
        let place = place / self.voxel;
        let hidden =
            self.points.par_iter().with_min_len(32).filter(|&&point| self.block(place, point - place));
        hidden.count() as f32 / self.points.len().max(1) as f32
    }

    /// Half of the scan's area lies within this distance from its centre.
    pub fn median_distance(&self) -> Option<f32> {
        super::distance(&self.points, Vector3::zeros(), 0.5).map(|voxels| voxels * self.voxel)
    }

    fn block(&self, from: Vector3<f32>, ray: Vector3<f32>) -> bool {
        let [x, y, z, nx, ny, nz] = self.discs.slices();
        (0..x.len()).fold(false, |blocked, disc| {
            let (x, y, z) = (x[disc] - from.x, y[disc] - from.y, z[disc] - from.z);
            let to_plane = x * nx[disc] + y * ny[disc] + z * nz[disc];
            let to_end = ray.x * nx[disc] + ray.y * ny[disc] + ray.z * nz[disc];
            let share = to_plane / to_end;
            let miss =
                (share * ray.x - x).powi(2) + (share * ray.y - y).powi(2) + (share * ray.z - z).powi(2);
            let behind = to_end.abs() > to_plane.abs() + MIN_DEPTH;
            blocked | (share > 0.0) & behind & (miss < DISC_RADIUS * DISC_RADIUS)
        })
    }
}
