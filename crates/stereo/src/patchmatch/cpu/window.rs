//! The weighted window around a pixel, and its correlation with a source.

use fearless_simd::{f32x8, i32x8, prelude::*, u32x8, u64x4};

use crate::patchmatch::settings::{Costs, INNER_SAMPLES, OFFSETS, SAMPLES};
use crate::picture::{Level, Pixel};

const LANES: usize = 8;
const VECTORS: usize = SAMPLES / LANES;
/// No sample lies further from the centre along x or y, before the window is spread.
const REACH: i32 = 2;
/// A grey level in a pyramid's columns.
const COLUMN_UNIT: f32 = Pixel::LUMA_UNIT / 2.0;
const _: () = assert!(INNER_SAMPLES == LANES);

/// The pixels of a window whose samples are `spacing` apart. Those outside the `picture` have no data.
#[inline(always)]
fn samples(picture: &Level, [x, y]: [i32; 2], spacing: i32) -> [u32; SAMPLES] {
    let (mut samples, [width, height], reach) =
        ([0; SAMPLES], picture.size.map(|side| side as i32), spacing * REACH);
    let place =
        |index: usize| [x + spacing * OFFSETS[0][index] as i32, y + spacing * OFFSETS[1][index] as i32];
    if x >= reach && y >= reach && x < width - reach && y < height - reach {
        for (index, sample) in samples.iter_mut().enumerate() {
            *sample = bytemuck::cast(
                picture.pixels[place(index)[1] as usize * picture.stride + place(index)[0] as usize],
            );
        }
    } else {
        samples
            .iter_mut()
            .enumerate()
            .for_each(|(index, sample)| *sample = bytemuck::cast(picture.at(place(index))));
    }
    samples
}

/// A source at one level.
pub(super) struct Source<'a> {
    columns: &'a [i32],
    stride: i32,
    last: [f32; 2],
}

impl<'a> Source<'a> {
    pub fn new((level, columns): (&Level, &'a [i32])) -> Self {
        assert!((2..=i32::MAX as usize).contains(&columns.len()));
        Self { columns, stride: level.stride as i32, last: level.size.map(|side| (side - 1) as f32) }
    }

    /// Bilinear samples, in [`COLUMN_UNIT`]s. The edge is repeated.
    #[inline(always)]
    fn sample<S: Simd>(&self, simd: S, x: f32x8<S>, y: f32x8<S>) -> f32x8<S> {
        let (x, y) = (x.max(0.0).min(self.last[0]), y.max(0.0).min(self.last[1]));
        let (column, row): (i32x8<S>, i32x8<S>) = (x.to_int(), y.to_int());
        let indices: u32x8<S> = (row * self.stride + column).bitcast();
        let indices = indices.min((self.columns.len() - 2) as u32).to_array();
        // SAFETY: each index was limited to two before the end, and any bytes are a valid integer.
        let pair = |lane: usize| unsafe {
            self.columns.as_ptr().add(indices[lane] as usize).cast::<u64>().read_unaligned()
        };
        let low: i32x8<S> = u64x4::from_fn(simd, pair).bitcast();
        let high: i32x8<S> = u64x4::from_fn(simd, |lane| pair(lane + 4)).bitcast();
        let (across, down) =
            (x - column.to_float::<f32x8<S>>(), (y - row.to_float::<f32x8<S>>()) * (1.0 / 65536.0));
        let (left, right) =
            (along_column(low.unzip_low(high), down), along_column(low.unzip_high(high), down));
        (right - left).mul_add(across, left)
    }
}

/// The low half stays in the step, where it is worth less than half a unit.
#[inline(always)]
fn along_column<S: Simd>(columns: i32x8<S>, down: f32x8<S>) -> f32x8<S> {
    columns.to_float::<f32x8<S>>().mul_add(down, (columns & 0xffff).to_float::<f32x8<S>>())
}

/// The samples around a pixel, weighted by how like it they look.
pub(super) struct Window<S: Simd> {
    /// They add up to 1.
    weights: [f32x8<S>; VECTORS],
    /// Each weight times its sample's distance from the mean, in grey levels.
    deviations: [f32x8<S>; VECTORS],
    mean: f32,
    pub variance: f32,
    spacing: f32,
    /// The difference in colour at which a sample has no weight.
    pub colour_range: f32,
}

impl<S: Simd> Window<S> {
    /// `None` if the pixel has no data, or no sample is like it.
    #[inline(always)]
    pub fn new(simd: S, costs: &Costs, picture: &Level, at: [i32; 2]) -> Option<Self> {
        let narrow = Self::with_spacing(simd, costs, picture, at, 1)?;
        if narrow.variance < costs.min_narrow_variance {
            Self::with_spacing(simd, costs, picture, at, 2)
        } else {
            Some(narrow)
        }
    }

    #[inline(always)]
    fn with_spacing(simd: S, costs: &Costs, picture: &Level, at: [i32; 2], spacing: i32) -> Option<Self> {
        let centre = picture.at(at);
        if centre.luma == 0 {
            return None;
        }
        let (samples, zero) = (samples(picture, at, spacing), f32x8::splat(simd, 0.0));
        let (mut levels, mut weights, mut colour_range) = ([zero; VECTORS], [zero; VECTORS], 0.0);
        let (mut total, mut sum) = (zero, zero);
        for vector in 0..VECTORS {
            let pixels = u32x8::from_slice(simd, &samples[vector * LANES..][..LANES]);
            let [luma, blue, red]: [i32x8<S>; 3] =
                [(pixels & 0xffff).bitcast(), ((pixels >> 16) & 0xff).bitcast(), (pixels >> 24).bitcast()];
            let chroma =
                (blue - i32::from(centre.chroma[0])).abs() + (red - i32::from(centre.chroma[1])).abs();
            levels[vector] =
                (luma - i32::from(centre.luma)).to_float::<f32x8<S>>() * (1.0 / Pixel::LUMA_UNIT);
            let differences = chroma.to_float::<f32x8<S>>() + levels[vector].abs();
            let is_missing = luma.simd_eq(0);
            if vector == 0 {
                let inner = is_missing.select(zero, differences).reduce_sum() * (1.0 / INNER_SAMPLES as f32);
                colour_range = costs.min_colour_range + costs.colour_range_gain * inner;
            }
            let likeness = differences.mul_add(-1.0 / colour_range, 1.0).max(0.0);
            weights[vector] = is_missing.select(zero, likeness * likeness);
            (total, sum) = (total + weights[vector], weights[vector].mul_add(levels[vector], sum));
        }
        let scale = 1.0 / total.reduce_sum();
        let (mean, mut deviations, mut squares) = (sum.reduce_sum() * scale, [zero; VECTORS], zero);
        for vector in 0..VECTORS {
            weights[vector] *= scale;
            deviations[vector] = weights[vector] * (levels[vector] - mean);
            squares = deviations[vector].mul_add(levels[vector] - mean, squares);
        }
        let mean = mean + f32::from(centre.luma) * (1.0 / Pixel::LUMA_UNIT);
        scale.is_finite().then_some(Self {
            weights,
            deviations,
            mean,
            variance: squares.reduce_sum(),
            spacing: spacing as f32,
            colour_range,
        })
    }

    /// The weighted sums of a `source`'s samples, of their squares, and of their products with the window's.
    ///
    /// The two rows of `affine` take an offset in the window to a pixel of the source.
    #[inline(always)]
    pub fn sums(&self, simd: S, source: &Source, affine: [[f32; 3]; 2]) -> [f32; 3] {
        let zero = f32x8::splat(simd, 0.0);
        let (mut sum, mut squares, mut products) = (zero, zero, zero);
        for vector in 0..VECTORS {
            let across = f32x8::from_slice(simd, &OFFSETS[0][vector * LANES..][..LANES]) * self.spacing;
            let down = f32x8::from_slice(simd, &OFFSETS[1][vector * LANES..][..LANES]) * self.spacing;
            let x = across.mul_add(affine[0][0], down.mul_add(affine[0][1], affine[0][2]));
            let y = across.mul_add(affine[1][0], down.mul_add(affine[1][1], affine[1][2]));
            // About the reference's mean, so that the variance does not drown in rounding.
            let levels = source.sample(simd, x, y).mul_add(1.0 / COLUMN_UNIT, -self.mean);
            let weighted = self.weights[vector] * levels;
            (sum, squares) = (sum + weighted, weighted.mul_add(levels, squares));
            products = self.deviations[vector].mul_add(levels, products);
        }
        [sum.reduce_sum(), squares.reduce_sum(), products.reduce_sum()]
    }

    /// From the [`sums`](Self::sums) of several sources.
    #[inline(always)]
    pub fn correlations(
        &self,
        simd: S,
        costs: &Costs,
        [means, squares, products]: &[[f32; LANES]; 3],
    ) -> f32x8<S> {
        let means = f32x8::load_array_ref(simd, means);
        let variances =
            (f32x8::load_array_ref(simd, squares) - means * means).max(0.0) + costs.variance_floor;
        f32x8::load_array_ref(simd, products) / (variances * (self.variance + costs.variance_floor)).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use tiepoint_core::testing::cpu_contexts;
    use tiepoint_image::bilinear::{Cell, interpolate};

    use super::*;
    use crate::Plan;
    use crate::testing::{pyramids, row, wall_picture};

    /// The weighted correlation, as it is defined.
    fn plain(
        costs: &Costs,
        [reference, source]: [&Level; 2],
        [x, y]: [i32; 2],
        affine: [[f32; 3]; 2],
    ) -> f64 {
        let (centre, offsets) = (reference.at([x, y]), OFFSETS[0].into_iter().zip(OFFSETS[1]));
        let own: Vec<_> = offsets
            .clone()
            .map(|(across, down)| reference.at([x + across as i32, y + down as i32]))
            .collect();
        let inner = own[..INNER_SAMPLES].iter().map(|pixel| pixel.difference(centre)).sum::<f32>()
            / INNER_SAMPLES as f32;
        let range = costs.min_colour_range + costs.colour_range_gain * inner;
        let weights: Vec<_> = own
            .iter()
            .map(|pixel| f64::from(1.0 - pixel.difference(centre) / range).max(0.0).powi(2))
            .collect();
        let sample = |(across, down)| {
            let cell = Cell::clamped(
                [source.stride, source.size[1]],
                affine.map(|[a, b, c]| a * across + b * down + c),
            );
            interpolate(cell.corners(&source.pixels).map(|pixel| f32::from(pixel.luma)), cell.fractions)
        };
        let lumas: [Vec<f32>; 2] =
            [own.iter().map(|pixel| pixel.luma.into()).collect(), offsets.map(sample).collect()];
        let mean = |value: &dyn Fn(usize) -> f64| {
            (0..SAMPLES).map(|index| weights[index] * value(index)).sum::<f64>() / weights.iter().sum::<f64>()
        };
        let level = |image: usize, index: usize| f64::from(lumas[image][index] / Pixel::LUMA_UNIT);
        let covariance = |a, b| {
            mean(&|index| level(a, index) * level(b, index))
                - mean(&|index| level(a, index)) * mean(&|index| level(b, index))
        };
        covariance(0, 1)
            / [0, 1]
                .map(|image| covariance(image, image) + f64::from(costs.variance_floor))
                .iter()
                .product::<f64>()
                .sqrt()
    }

    #[test]
    fn the_correlation_is_the_plain_one() {
        let (plan, costs) = (
            Plan::new(&row(2), 3200).unwrap(),
            Costs { min_narrow_variance: 0.0, ..Costs::at_level(0, 1, 1.0) },
        );
        for context in cpu_contexts() {
            let pyramids = pyramids(&context, plan.views().iter().map(|view| wall_picture(view, |_| None)));
            let (reference, source) = (pyramids[0].host(0).0, pyramids[1].host(0));
            for step in 0..50 {
                let at = [30 + 2 * step, 10 + step];
                let affine = [[1.1, 0.2, at[0] as f32 - 21.3], [-0.1, 0.9, at[1] as f32 + 0.4]];
                let found = dispatch!(context.simd(), simd => {
                    let window = Window::new(simd, &costs, reference, at).unwrap();
                    window.correlations(simd, &costs, &window.sums(simd, &Source::new(source), affine).map(|sum| [sum; LANES]))[0]
                });
                assert!((f64::from(found) - plain(&costs, [reference, source.0], at, affine)).abs() < 2e-3);
            }
        }
    }
}
