//! Points with their normals, indexed on the device and readable on the host.

use nalgebra::Vector3;
use tiepoint_cloud::Point;
use tiepoint_cloud::index::{Index, Reach};
use tiepoint_cloud::normals::{self, Normal};
use tiepoint_core::{Buffer, Context, Result};

/// What ICP aligns. All lists go by position in the index.
pub struct Surface {
    /// The points on the device.
    pub index: Index,
    /// Their normals there, to either side.
    pub normals: Buffer<Normal>,
    /// The points on the host.
    pub points: Vec<Point>,
    /// Empty if `normals` is on the host.
    copied_normals: Vec<Normal>,
}

impl Surface {
    /// Fits normals to `points`, which are in the order of a curve.
    pub fn fit(context: &Context, points: Buffer<Point>, reach: Reach) -> Result<Self> {
        let index = Index::new(context, &points)?;
        let normals = normals::fit(context, &index, reach, Vector3::zeros())?;
        let copied_normals =
            if matches!(normals, Buffer::Host(_)) { Vec::new() } else { normals.read()?.into_owned() };
        Ok(Self { index, normals, points: points.into_vec()?, copied_normals })
    }

    /// The points at `positions`, which rise.
    pub(crate) fn select(&self, context: &Context, positions: &[u32]) -> Result<Self> {
        let (points, normals): (Vec<Point>, Vec<Normal>) = positions
            .iter()
            .map(|&own| (self.points[own as usize], self.host_normals()[own as usize]))
            .unzip();
        Self::upload(context, points, normals)
    }

    /// The same on another device. It takes nothing from its own.
    pub(crate) fn copy_to(&self, context: &Context) -> Result<Self> {
        Self::upload(context, self.points.clone(), self.host_normals().to_vec())
    }

    pub(crate) fn upload(context: &Context, points: Vec<Point>, normals: Vec<Normal>) -> Result<Self> {
        let index = Index::new(context, &context.upload(&points)?)?;
        Ok(Self { index, normals: context.upload(&normals)?, points, copied_normals: normals })
    }

    pub(crate) fn host_normals(&self) -> &[Normal] {
        match &self.normals {
            Buffer::Host(normals) => normals,
            Buffer::Cuda(_) => &self.copied_normals,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.points.len()
    }
}
