//! Some slices on a device, and the steps of their reconstruction.

use rayon::prelude::*;
use tiepoint_core::{Backend, Buffer, Context, Result};

use super::geometry::{Geometry, LANES, Lanes, Tilt};
use super::{cpu, cuda};

/// What a backprojection needs beside the rays.
pub(super) struct Spreading {
    pub tilts: Buffer<Tilt>,
    /// What each voxel's sum is multiplied by.
    pub voxel_weights: Buffer<f32>,
}

/// The projector and its adjoint on one device.
pub(super) struct Projector<'a> {
    pub context: &'a Context,
    pub geometry: &'a Geometry,
    pub ray_weights: Buffer<f32>,
    pub spreading: Spreading,
}

/// Groups of [`LANES`] slices.
pub(super) struct Slab {
    pub groups: usize,
    /// By tilt, then group, then ray.
    pub measured: Buffer<Lanes>,
    /// What is spread back next, in the same order.
    pub corrections: Buffer<Lanes>,
    /// By group, then z, then x.
    pub voxels: Buffer<Lanes>,
}

impl<'a> Projector<'a> {
    /// `weights` are those of the rays and of the voxels.
    pub fn new(context: &'a Context, geometry: &'a Geometry, weights: &[Vec<f32>; 2]) -> Result<Self> {
        let spreading = Spreading {
            tilts: context.upload(&geometry.tilts)?,
            voxel_weights: context.upload(&weights[1])?,
        };
        Ok(Self { context, geometry, ray_weights: context.upload(&weights[0])?, spreading })
    }

    /// An empty slab that is to explain the `measured` rays.
    pub fn slab(&self, measured: Vec<Lanes>) -> Result<Slab> {
        let zeros = |count| match self.context.backend() {
            Backend::Cpu(_) => self.context.allocate(count),
            Backend::Cuda(gpu) => gpu.zeros(count).map(Buffer::Cuda),
        };
        let groups = measured.len() / (self.geometry.tilts.len() * self.geometry.pitch());
        let (corrections, voxels) = (zeros(measured.len())?, zeros(groups * self.geometry.area())?);
        Ok(Slab { groups, corrections, voxels, measured: self.context.adopt(measured)? })
    }

    /// Projects the voxels and makes the weighted misfits the corrections. Returns each group's sum of squared misfits.
    pub fn compare(&self, slab: &mut Slab) -> Result<Vec<f64>> {
        match self.context.backend() {
            Backend::Cpu(level) => Ok(cpu::compare(*level, self, slab)),
            Backend::Cuda(gpu) => cuda::compare(gpu, self, slab),
        }
    }

    /// Adds the backprojected corrections to the voxels, and raises those below `floor` to it.
    pub fn correct(&self, slab: &mut Slab, floor: f32) -> Result<()> {
        self.spread(&self.spreading, slab, floor)
    }

    /// Adds the weighted backprojection of the measured rays to the voxels.
    pub fn backproject(&self, slab: &mut Slab, floor: f32) -> Result<()> {
        let Self { context, geometry, .. } = *self;
        let linear = geometry.tilts.iter().map(|&tilt| Tilt { length: 1.0, ..tilt }).collect();
        let voxel_weights = context.adopt(vec![1.0; geometry.width * geometry.thickness])?;
        let (spreading, ramp) =
            (Spreading { tilts: context.adopt(linear)?, voxel_weights }, context.adopt(geometry.ramp())?);
        match context.backend() {
            Backend::Cpu(level) => cpu::filter(*level, geometry, ramp.host(), slab),
            Backend::Cuda(gpu) => cuda::filter(gpu, self, &ramp, slab)?,
        }
        self.spread(&spreading, slab, floor)
    }

    fn spread(&self, spreading: &Spreading, slab: &mut Slab, floor: f32) -> Result<()> {
        match self.context.backend() {
            Backend::Cpu(level) => cpu::spread(*level, self.geometry, spreading, slab, floor),
            Backend::Cuda(gpu) => cuda::spread(gpu, self.geometry, spreading, slab, floor)?,
        }
        Ok(())
    }
}

impl Slab {
    /// The first `slices`, by z, then slice, then x.
    pub fn into_values(self, geometry: &Geometry, slices: usize) -> Result<Vec<f32>> {
        drop((self.measured, self.corrections));
        let (voxels, width) = (self.voxels.into_vec()?, geometry.width);
        let mut values = vec![0.0; geometry.thickness * slices * width];
        values.par_chunks_mut(slices * width).enumerate().for_each(|(z, plane)| {
            for (rows, group) in plane.chunks_mut(LANES * width).zip(voxels.chunks(geometry.area())) {
                let line = &group[(z + 1) * geometry.pitch() + 1..][..width];
                for (lane, row) in rows.chunks_mut(width).enumerate() {
                    row.iter_mut().zip(line).for_each(|(value, voxel)| *value = voxel.0[lane]);
                }
            }
        });
        Ok(values)
    }
}
