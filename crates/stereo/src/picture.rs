//! A view's pixels on the host, at its full size and halved again and again.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::cuda::Texture;
use tiepoint_core::quantile;

use crate::resample::resample;
use crate::{Photo, View};

/// Noise is measured in about so many squares with this side, as the variance that this share of them stays under.
const NOISE_SQUARES: usize = 2000;
const NOISE_SQUARE_SIDE: usize = 4;
const BLANKEST_SHARE: f64 = 0.03;
/// A square whose mean grey level lies outside this range has lost its noise.
const UNSATURATED: std::ops::Range<f32> = 8.0..247.0;
/// Rounding alone makes about the first, in squared grey levels. More than the second is texture.
const MIN_NOISE_VARIANCE: f32 = 0.3;
const MAX_NOISE_VARIANCE: f32 = 3.0;
/// A square has texture if its variance is so many times that of the noise.
const MIN_TEXTURE_OVER_NOISE: f32 = 6.0;

/// A colour as JFIF's YCbCr. The luma has eight more bits, which keep the faint texture that averaging brings out.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pixel {
    /// 256 for each grey level, and at least 1. It is 0 where the view has no data.
    pub luma: u16,
    pub chroma: [u8; 2],
}

impl Pixel {
    pub const NONE: Self = Self { luma: 0, chroma: [0; 2] };
    /// A grey level in its luma.
    pub const LUMA_UNIT: f32 = 256.0;

    /// In grey levels: the sum over its three channels.
    #[inline(always)]
    pub fn difference(self, other: Self) -> f32 {
        let chroma = u32::from(self.chroma[0].abs_diff(other.chroma[0]))
            + u32::from(self.chroma[1].abs_diff(other.chroma[1]));
        f32::from(self.luma.abs_diff(other.luma)) * (1.0 / Self::LUMA_UNIT) + chroma as f32
    }

    /// From channels with 256 for each level.
    #[inline]
    pub fn from_rgb(rgb: [u32; 3]) -> Self {
        let [red, green, blue] = rgb.map(|level| level as i32);
        let luma = (306 * red + 601 * green + 117 * blue) >> 10;
        let chroma =
            |level: i32, gain: i32| ((((level - luma) * gain + (1 << 17)) >> 18) + 128).clamp(0, 255) as u8;
        Self { luma: luma.max(1) as u16, chroma: [chroma(blue, 578), chroma(red, 730)] }
    }

    /// On a scale up to 255.
    #[inline]
    pub fn rgb(self) -> [u8; 3] {
        tiepoint_image::ycbcr::to_rgb(f32::from(self.luma) / Self::LUMA_UNIT, self.chroma)
    }

    /// It has data only if all four have.
    #[inline]
    fn mean(pixels: [Self; 4]) -> Self {
        let mean = |values: [u32; 4]| (values.iter().sum::<u32>() + 2) / 4;
        let chroma = [0, 1].map(|channel| mean(pixels.map(|pixel| pixel.chroma[channel].into())) as u8);
        let lumas = pixels.map(|pixel| u32::from(pixel.luma));
        if lumas.iter().all(|&luma| luma > 0) {
            Self { luma: mean(lumas) as u16, chroma }
        } else {
            Self::NONE
        }
    }
}

/// One size of a picture. Its rows are padded, as a GPU's textures need.
#[derive(Clone)]
pub(crate) struct Level {
    pub size: [usize; 2],
    /// The distance between two rows, which is more than the width.
    pub stride: usize,
    pub pixels: Vec<Pixel>,
}

impl Level {
    pub fn stride_for(width: usize) -> usize {
        (width + 1).next_multiple_of(Texture::ROW_ALIGNMENT)
    }

    /// With no data.
    pub fn new(size: [usize; 2]) -> Self {
        let stride = Self::stride_for(size[0]);
        Self { size, stride, pixels: bytemuck::zeroed_vec(stride * size[1]) }
    }

    #[inline]
    pub fn row(&self, y: usize) -> &[Pixel] {
        &self.pixels[y * self.stride..][..self.size[0]]
    }

    /// [`Pixel::NONE`] outside.
    #[inline(always)]
    pub fn at(&self, [x, y]: [i32; 2]) -> Pixel {
        let is_inside = (x as usize) < self.size[0] && (y as usize) < self.size[1];
        if is_inside { self.pixels[y as usize * self.stride + x as usize] } else { Pixel::NONE }
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [Pixel]> {
        self.pixels.chunks_exact_mut(self.stride).map(|row| &mut row[..self.size[0]])
    }

    /// The mean and the variance of the grey levels in the square of `side` pixels whose first is at `left` and `top`.
    fn statistics(&self, [left, top]: [usize; 2], side: usize) -> (f32, f32) {
        let rows =
            (top..self.size[1].min(top + side)).map(|y| &self.row(y)[left..self.size[0].min(left + side)]);
        let lumas = rows.flatten().map(|pixel| u64::from(pixel.luma));
        let [count, sum, squares] =
            lumas.fold([0; 3], |[count, sum, squares], luma| [count + 1, sum + luma, squares + luma * luma]);
        let scale = 1.0 / (count as f32 * Pixel::LUMA_UNIT);
        (sum as f32 * scale, (count * squares - sum * sum) as f32 * scale * scale)
    }

    /// The variance of its noise: about that of its blankest squares, unless they are saturated.
    fn noise_variance(&self) -> f32 {
        let step = (self.size[0] * self.size[1] / NOISE_SQUARES).isqrt().max(NOISE_SQUARE_SIDE);
        let starts = |axis: usize| (0..self.size[axis]).step_by(step);
        let squares = starts(1)
            .flat_map(|top| starts(0).map(move |left| self.statistics([left, top], NOISE_SQUARE_SIDE)));
        let variances =
            squares.filter(|(mean, _)| UNSATURATED.contains(mean)).map(|(_, variance)| variance.into());
        (quantile(variances, BLANKEST_SHARE).unwrap_or(0.0) as f32)
            .clamp(MIN_NOISE_VARIANCE, MAX_NOISE_VARIANCE)
    }

    /// A last odd row or column is repeated.
    fn halved(&self) -> Self {
        let mut half = Self::new(self.size.map(|side| side.div_ceil(2)));
        for (y, row) in half.rows_mut().enumerate() {
            let [upper, lower] = [2 * y, (2 * y + 1).min(self.size[1] - 1)].map(|y| self.row(y).chunks(2));
            for (pixel, (upper, lower)) in row.iter_mut().zip(upper.zip(lower)) {
                *pixel = Pixel::mean([upper[0], upper[upper.len() - 1], lower[0], lower[lower.len() - 1]]);
            }
        }
        half
    }
}

/// The level of a picture's coarse depth map, which the host reads on any device.
pub(crate) struct Coarse {
    pub level: Level,
    /// For each pixel, whether the full size has texture there, which halving may have averaged away.
    pub has_fine_texture: Vec<bool>,
}

/// A photo resampled into a view, at all sizes, on the host.
pub struct Picture {
    /// The full size comes first.
    pub(crate) levels: Vec<Level>,
    pub(crate) coarse: Arc<Coarse>,
    /// At the full size, in squared grey levels.
    pub(crate) noise_variance: f32,
}

impl Picture {
    /// It runs on the calling thread alone, so a lock may be held meanwhile.
    pub fn new(view: &View, photo: Photo) -> Self {
        let mut levels = vec![resample(view, photo)];
        for level in 0..view.top_level() {
            levels.push(levels[level].halved());
        }
        let (full, side, noise_variance) = (&levels[0], 1 << view.coarse_level(), levels[0].noise_variance());
        let starts = |axis: usize| (0..view.size[axis]).step_by(side);
        let variances =
            starts(1).flat_map(|top| starts(0).map(move |left| full.statistics([left, top], side).1));
        let has_fine_texture =
            variances.map(|variance| variance > MIN_TEXTURE_OVER_NOISE * noise_variance).collect();
        let coarse = Arc::new(Coarse { level: levels[view.coarse_level()].clone(), has_fine_texture });
        Self { levels, coarse, noise_variance }
    }
}
