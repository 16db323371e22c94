//! Sets the bits of a scene from its tiles: whole bricks where the views agree, then blocks of 8³, then voxels.

mod cpu;
mod cuda;

use tiepoint_core::{Backend, Context, Result};

pub(super) use self::cuda::KERNELS;
use super::scene::Scene;

pub(super) fn carve(context: &Context, scene: &mut Scene) -> Result<()> {
    match context.backend() {
        Backend::Cpu(level) => cpu::carve(*level, scene),
        Backend::Cuda(gpu) => cuda::carve(gpu, scene)?,
    }
    Ok(())
}
