//! A picture on a device, in the layout that is fastest to sample there.

use std::sync::Arc;

use tiepoint_core::cuda::Texture;
use tiepoint_core::{Backend, Context, Result};

use crate::Picture;
use crate::picture::{Coarse, Level};

/// A picture on a device, ready for matching.
pub struct Pyramid {
    storage: Storage,
    pub(crate) noise_variance: f32,
    pub(crate) coarse: Arc<Coarse>,
}

enum Storage {
    Host { picture: Arc<Picture>, columns: Vec<Vec<i32>> },
    Cuda(Vec<Texture>),
}

impl Pyramid {
    /// It runs on the calling thread alone. On the CPU it keeps `picture`.
    pub fn new(context: &Context, picture: &Arc<Picture>) -> Result<Self> {
        let levels = picture.levels.iter();
        let storage = match context.backend() {
            Backend::Cpu(_) => {
                Storage::Host { picture: Arc::clone(picture), columns: levels.map(columns).collect() }
            }
            Backend::Cuda(gpu) => {
                let upload =
                    |level: &Level| Texture::new(gpu, bytemuck::cast_slice(&level.pixels), level.size);
                Storage::Cuda(levels.map(upload).collect::<Result<_>>()?)
            }
        };
        Ok(Self { storage, noise_variance: picture.noise_variance, coarse: Arc::clone(&picture.coarse) })
    }

    /// One level on the CPU, with its [`columns`].
    pub(crate) fn host(&self, level: usize) -> (&Level, &[i32]) {
        match &self.storage {
            Storage::Host { picture, columns } => (&picture.levels[level], &columns[level]),
            Storage::Cuda(_) => panic!("a GPU's pyramid reached CPU code"),
        }
    }

    /// One level on a GPU.
    pub(crate) fn texture(&self, level: usize) -> &Texture {
        match &self.storage {
            Storage::Host { .. } => panic!("a host pyramid reached CUDA code"),
            Storage::Cuda(textures) => &textures[level],
        }
    }
}

/// For each pixel, half its luma in the low 16 bits, and the step from that to the pixel below in the high ones. Two
/// of these in a row hold all that a bilinear sample needs, so the CPU takes one load for it.
fn columns(level: &Level) -> Vec<i32> {
    let mut columns = Vec::with_capacity(level.pixels.len());
    for y in 0..level.size[1] {
        let row = |y: usize| {
            level.pixels[y * level.stride..][..level.stride].iter().map(|pixel| i32::from(pixel.luma / 2))
        };
        let pairs = row(y).zip(row((y + 1).min(level.size[1] - 1)));
        columns.extend(pairs.map(|(upper, lower)| (lower - upper) << 16 | upper));
    }
    columns
}
