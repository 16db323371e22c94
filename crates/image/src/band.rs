//! The one band of a source that is matched, read a window at a time and at any reduction.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use tiepoint_core::{Context, Error, Result};

use crate::grey::luma;
use crate::planar::hide;
use crate::tiling::Rect;
use crate::{Gaps, Grey, GreyPlane, Header, Image, Plane, Sample, Samples, Source, with_samples};

/// A reduced window is made from blocks of the source of about this side.
const BLOCK_SIDE: usize = 1024;
/// This many bytes can be summed in 16 bits.
const BYTES_TO_A_WORD: usize = 257;
/// A mask whose axes are more than 45° from those of its image is flipped or transposed.
const LEAST_AXIS_COSINE: f64 = std::f64::consts::FRAC_1_SQRT_2;

/// What is matched of an image.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Band<'a> {
    /// The image.
    pub source: &'a dyn Source,
    /// Which of its bands, from 1. By default the luma of three bands, or the mean of any other number.
    pub number: Option<usize>,
    /// An image of the same size. Pixels where its first band holds data other than 0 count as holding no data.
    pub mask: Option<&'a dyn Source>,
}

impl<'a> Band<'a> {
    /// All bands together, with no mask.
    pub fn of(source: &'a dyn Source) -> Self {
        Self { source, number: None, mask: None }
    }

    /// Fails if the image has no such band, or the mask has another size or lies another way round.
    pub fn validate(&self) -> Result<()> {
        let header @ Header { size, bands, .. } = self.source.header();
        let number = self.number.unwrap_or(1);
        Error::require(
            (1..=bands).contains(&number),
            "band",
            number,
            &format!("from 1 to the image's {bands}"),
        )?;
        match self.mask.map(|mask| mask.header()) {
            Some(mask) if !axes_agree([&header, &mask]) => Err(Error::InvalidInput(
                "the mask's grid is flipped or transposed against its image's; resample it onto the image's grid".into(),
            )),
            Some(Header { size: [width, height], .. }) if [width, height] != size => Err(Error::InvalidInput(format!(
                "a mask of {width} x {height} pixels does not fit its image of {} x {}; resample it onto the image's grid",
                size[0], size[1]
            ))),
            _ => Ok(()),
        }
    }
}

/// For operations; not part of the promised API.
#[doc(hidden)]
impl<'a> Band<'a> {
    /// Width and height after a reduction by `factor`, which drops what is left over at the far edges.
    pub fn size(&self, factor: usize) -> [usize; 2] {
        self.source.header().size.map(|side| side / factor)
    }

    /// All of it, as [`read`](Self::read) gives it; borrowed if nothing has to change.
    pub fn whole(&self) -> Result<Cow<'a, Image>> {
        match self.source.in_memory() {
            Some(image) if self.number.is_none() && self.mask.is_none() => Ok(Cow::Borrowed(image)),
            _ => self.read(Rect { start: [0, 0], end: self.size(1) }, 1).map(Cow::Owned),
        }
    }

    /// A window of the means of squares of `factor` pixels, for [`Grey::of`](crate::Grey::of). A square
    /// holds data if most of its pixels do.
    pub fn read(&self, window: Rect, factor: usize) -> Result<Image> {
        if factor == 1 {
            let image = self.source.read(window)?;
            return if self.number.is_none() && self.mask.is_none() {
                Ok(image)
            } else {
                Image::new(image.width(), image.height(), 1, self.levels(&image, window)?)
            };
        }
        let [width, height] = window.size();
        let mut means = vec![0.0; width * height];
        // Memory is read fastest in whole rows. A file gives one row of blocks at a time, which its cache holds.
        let ([side, down], rows_at_least) = match self.plain_in_memory() {
            Some(_) => ([width, (BLOCK_SIDE.pow(2) / (width * factor * factor)).max(1)], 1),
            None => ([BLOCK_SIDE.div_ceil(factor); 2], usize::MAX),
        };
        means.par_chunks_mut(down * width).enumerate().with_min_len(rows_at_least).try_for_each(
            |(row, means)| {
                let (top, rows) = (window.start[1] + row * down, means.len() / width);
                let block = |left: usize| {
                    self.means(
                        Rect { start: [left, top], end: [window.end[0].min(left + side), top + rows] },
                        factor,
                    )
                };
                let blocks: Vec<Vec<f32>> = (window.start[0]..window.end[0])
                    .into_par_iter()
                    .step_by(side)
                    .map(block)
                    .collect::<Result<_>>()?;
                for (block, left) in blocks.iter().zip((0..).step_by(side)) {
                    let lines = means.chunks_mut(width).zip(block.chunks(block.len() / rows));
                    lines.for_each(|(line, part)| line[left..][..part.len()].copy_from_slice(part));
                }
                Ok::<_, Error>(())
            },
        )?;
        Image::new(width, height, 1, means)
    }

    /// The values that [`read`](Self::read) gives, as one band of floats with NaN where there is no data.
    pub fn values(&self, window: Rect, factor: usize) -> Result<Vec<f32>> {
        if factor > 1 { self.means(window, factor) } else { self.levels(&self.source.read(window)?, window) }
    }

    /// The grey levels of a window on the device, with NaN where there is no data, and their [gain](Grey::gain).
    pub fn upload(&self, context: &Context, window: Rect, factor: usize) -> Result<(GreyPlane, f64)> {
        if let Some(plane) = self.upload_in_place(context, window, factor) {
            return Ok((plane?, 1.0));
        }
        let image = self.read(window, factor)?;
        let grey = Grey::of(&image);
        Ok((grey.upload_with_gaps(context)?, grey.gain()))
    }

    /// As [`upload`](Self::upload), with narrow gaps bridged.
    pub fn upload_bridged(
        &self,
        context: &Context,
        window: Rect,
        factor: usize,
    ) -> Result<(GreyPlane, Gaps)> {
        if let Some(plane) = self.upload_in_place(context, window, factor) {
            return Ok((plane?, Gaps::default()));
        }
        let (image, [width, height]) = (self.read(window, factor)?, window.size());
        let grey = Grey::of(&image);
        Ok(match Gaps::bridge(&grey) {
            Some((levels, gaps)) => {
                (GreyPlane::Floats(Plane::upload(context, width, height, &levels)?), gaps)
            }
            None => (grey.upload(context)?, Gaps::default()),
        })
    }

    /// Uploads bytes that need no change from where they lie.
    fn upload_in_place(&self, context: &Context, window: Rect, factor: usize) -> Option<Result<GreyPlane>> {
        let image = self.plain_in_memory().filter(|_| factor == 1)?;
        let Samples::U8(values) = image.samples() else { return None };
        Some(Plane::upload_rows(context, &rows(values, image.width(), window)).map(GreyPlane::Bytes))
    }

    /// The image, if its one band of integers can be used where it lies.
    fn plain_in_memory(&self) -> Option<&Image> {
        let plain = |image: &&Image| {
            image.bands() == 1
                && !image.is_marked()
                && matches!(image.samples(), Samples::U8(_) | Samples::U16(_))
        };
        self.source.in_memory().filter(plain).filter(|_| self.mask.is_none() && self.number.is_none())
    }

    fn means(&self, block: Rect, factor: usize) -> Result<Vec<f32>> {
        let window = Rect { start: block.start.map(|at| at * factor), end: block.end.map(|at| at * factor) };
        let (area, all) = ((factor * factor) as f32, Rect { start: [0, 0], end: window.size() });
        let plain_means = |image: &Image, window| {
            let totals = match image.samples() {
                Samples::U8(values) if factor <= BYTES_TO_A_WORD => {
                    byte_sums(&rows(values, image.width(), window), factor)
                }
                samples => {
                    with_samples!(samples, values => sums(&rows(values, image.width(), window), factor, |value| value))
                }
            };
            Ok(totals.into_iter().map(|total| total / area).collect())
        };
        if let Some(image) = self.plain_in_memory() {
            return plain_means(image, window);
        }
        let image = self.source.read(window)?;
        if image.bands() == 1 && self.mask.is_none() && image.validity().is_none() {
            return plain_means(&image, all);
        }
        let values = self.levels(&image, window)?;
        let rows = rows(&values, image.width(), all);
        let counts = sums(&rows, factor, |value| f32::from(!value.is_nan()));
        let totals = sums(&rows, factor, |value| if value.is_nan() { 0.0 } else { value });
        Ok(totals
            .iter()
            .zip(counts)
            .map(|(total, count)| if 2.0 * count > area { total / count } else { f32::NAN })
            .collect())
    }

    /// The band's values in `image`, which is `window` of the source, with NaN where there is no data.
    fn levels(&self, image: &Image, window: Rect) -> Result<Vec<f32>> {
        let bands = self.number.map_or(0..image.value_bands(), |number| number - 1..number);
        let mut levels: Vec<f32> = with_samples!(image.samples(), values => {
            values.chunks_exact(image.bands()).map(|pixel| luma(&pixel[bands.clone()]) as f32).collect()
        });
        hide(
            &mut levels,
            self.number.map_or_else(|| image.completeness(), |number| image.band_validity(number - 1)),
        );
        if let Some(mask) = self.mask.map(|mask| mask.read(window)).transpose()? {
            hide(&mut levels, Some(with_samples!(mask.samples(), values => clear_pixels(values, &mask))));
        }
        Ok(levels)
    }
}

/// For each pixel of a user's `mask`, whether its first band is 0 or holds no data.
fn clear_pixels<T: Sample>(values: &[T], mask: &Image) -> Vec<bool> {
    let valid = mask.band_validity(0);
    let is_clear = |(index, &value): (usize, &T)| {
        value.into() == 0.0 || valid.as_ref().is_some_and(|valid| !valid[index])
    };
    values.iter().step_by(mask.bands()).enumerate().map(is_clear).collect()
}

/// Whether two grids' rows, and their columns, run the same way on the map. Without both grids, they are taken to.
fn axes_agree(headers: [&Header; 2]) -> bool {
    let [Some(a), Some(b)] = headers.map(|header| header.georeference.as_ref()?.map_from_pixel()) else {
        return true;
    };
    (0..2).all(|axis| {
        let lengths = a[0][axis].hypot(a[1][axis]) * b[0][axis].hypot(b[1][axis]);
        a[0][axis] * b[0][axis] + a[1][axis] * b[1][axis] > LEAST_AXIS_COSINE * lengths
    })
}

fn rows<T>(values: &[T], width: usize, window: Rect) -> Vec<&[T]> {
    (window.start[1]..window.end[1]).map(|y| &values[y * width..][window.start[0]..window.end[0]]).collect()
}

/// The sum of `term` over each square of `factor` pixels.
fn sums<T: Sample>(rows: &[&[T]], factor: usize, term: impl Fn(f32) -> f32) -> Vec<f32> {
    let (mut sums, mut columns) =
        (Vec::with_capacity(rows.len() * rows[0].len() / factor / factor), vec![0.0; rows[0].len()]);
    for rows in rows.chunks_exact(factor) {
        columns.fill(0.0);
        dispatch!(Level::new(), _simd => rows.iter().for_each(#[inline(always)] |row| add(&mut columns, row, &term)));
        sums.extend(columns.chunks_exact(factor).map(|square| square.iter().sum::<f32>()));
    }
    sums
}

/// As [`sums`] of the values themselves. It reads all rows of a square together, at the speed of memory.
fn byte_sums(rows: &[&[u8]], factor: usize) -> Vec<f32> {
    const LANES: usize = 128;
    let width = rows[0].len();
    let (mut sums, mut columns) =
        (Vec::with_capacity(rows.len() * width / factor / factor), vec![0u16; width]);
    for rows in rows.chunks_exact(factor) {
        dispatch!(Level::new(), _simd => {
            let (whole, rest) = columns.as_chunks_mut::<LANES>();
            for (index, columns) in whole.iter_mut().enumerate() {
                let mut totals = [0; LANES];
                for row in rows {
                    totals.iter_mut().zip(&row.as_chunks::<LANES>().0[index]).for_each(|(total, &value)| *total += u16::from(value));
                }
                *columns = totals;
            }
            for (column, x) in rest.iter_mut().zip(width - width % LANES..) {
                *column = rows.iter().map(|row| u16::from(row[x])).sum();
            }
        });
        sums.extend(
            columns
                .chunks_exact(factor)
                .map(|square| square.iter().map(|&column| u32::from(column)).sum::<u32>() as f32),
        );
    }
    sums
}

#[inline(always)]
fn add<T: Sample>(sums: &mut [f32], row: &[T], term: impl Fn(f32) -> f32) {
    for (sum, &value) in sums.iter_mut().zip(row) {
        *sum += term(value.into() as f32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic::render;

    #[test]
    fn squares_are_averaged_across_blocks() {
        let image = render(2111, 1300, |x, y| (x + 10.0 * y) as u16);
        let reduced = Band::of(&image).read(Rect { start: [2, 1], end: [703, 433] }, 3).unwrap();
        let Samples::F32(means) = reduced.samples() else { panic!() };
        let wanted = |index: usize| (3 * (index % 701 + 2) + 1 + 10 * (3 * (index / 701 + 1) + 1)) as f32;
        assert!(
            means.len() == 701 * 432
                && means.iter().enumerate().all(|(index, mean)| (mean - wanted(index)).abs() < 0.01)
        );
    }

    #[test]
    fn bytes_sum_as_other_values_do() {
        let values: Vec<u8> = (0..300 * 12).map(|index| (index * 37 % 256) as u8).collect();
        let rows: Vec<&[u8]> = values.chunks(300).collect();
        for factor in [2, 3, 12] {
            assert_eq!(byte_sums(&rows, factor), sums(&rows, factor, |value| value));
        }
    }

    #[test]
    fn masked_and_missing_pixels_take_no_part() {
        let mut image =
            Image::new(4, 2, 2, vec![1u8, 10, 1, 20, 1, 30, 1, 0, 1, 60, 1, 99, 1, 50, 1, 70]).unwrap();
        image.nodata = Some(0.0);
        let mask = Image::new(4, 2, 1, vec![0u8, 0, 255, 0, 0, 1, 0, 0]).unwrap();
        let band = Band { source: &image, number: Some(2), mask: Some(&mask) };
        let Samples::F32(means) = band.read(Rect { start: [0, 0], end: [2, 1] }, 2).unwrap().into_samples()
        else {
            panic!()
        };
        assert!(means[0] == 30.0 && means[1].is_nan());
        assert!(Band { number: Some(3), ..band }.validate().is_err());
        assert!(Band { source: &render(5, 2, |_, _| 0u8), number: None, ..band }.validate().is_err());
    }
}
