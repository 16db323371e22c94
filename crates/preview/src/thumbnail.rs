//! An image of any type and size as the grey levels of a panel.

use rayon::prelude::*;
use tiepoint_image::histogram::ranked;
use tiepoint_image::{Image, LUMA, Sample, with_samples};

/// The share of the pixels that may be black, and the share that may be white.
const CLIPPED: f64 = 0.01;

/// `image` at `width` × `height`, from 0 for black to 1 for white. NaN is where it holds no data.
pub fn thumbnail(image: &Image, width: usize, height: usize) -> Vec<f32> {
    let grey = with_samples!(image.samples(), values => resample(image, values, width, height));
    stretch(&grey, display_range(&grey))
}

/// As [`thumbnail`], for `images` each at a size, all with the stretch of the first.
pub fn alike(images: &[(&Image, [usize; 2])]) -> Vec<Vec<f32>> {
    let grey = |&(image, [width, height]): &(&Image, [usize; 2])| with_samples!(image.samples(), values => resample(image, values, width, height));
    let greys: Vec<_> = images.iter().map(grey).collect();
    greys.iter().map(|grey| stretch(grey, display_range(&greys[0]))).collect()
}

fn stretch(grey: &[f64], (black, white): (f64, f64)) -> Vec<f32> {
    grey.iter().map(|value| ((value - black) / (white - black)).clamp(0.0, 1.0) as f32).collect()
}

/// The values to show as black and as white: percentiles of those that are not NaN.
fn display_range(grey: &[f64]) -> (f64, f64) {
    let valid: Vec<f64> = grey.iter().copied().filter(|value| !value.is_nan()).collect();
    let Some(last) = valid.len().checked_sub(1) else { return (0.0, 1.0) };
    // A few marks on a plain ground fall outside the percentiles. Averaging leaves a flat image only nearly flat.
    [(last as f64 * CLIPPED) as usize, 0]
        .into_iter()
        .map(|clipped| ranked(&valid, [clipped, last - clipped]).into())
        .find(|(black, white): &(f64, f64)| white - black > 1e-12 * white.abs())
        .unwrap_or((valid[0] - valid[0].abs() - 1.0, valid[0] + valid[0].abs() + 1.0))
}

/// For each of `target` pixels along an axis, the `source` pixels under it and how much of each.
///
/// The window is never narrower than a source pixel, which makes enlarging a linear interpolation.
fn footprints(source: usize, target: usize) -> Vec<Vec<(usize, f64)>> {
    let step = source as f64 / target as f64;
    let footprint = |index: usize| {
        let (centre, half) = ((index as f64 + 0.5) * step, step.max(1.0) / 2.0);
        let (start, end) = ((centre - half).max(0.0), (centre + half).min(source as f64));
        let overlap = |pixel: usize| (pixel, end.min(pixel as f64 + 1.0) - start.max(pixel as f64));
        (start as usize..end.ceil() as usize).map(overlap).collect()
    };
    (0..target).map(footprint).collect()
}

/// The mean grey of the valid pixels under each target pixel.
fn resample<T: Sample>(image: &Image, values: &[T], width: usize, height: usize) -> Vec<f64> {
    let validity = image.completeness();
    let columns = footprints(image.width(), width);
    let (row_length, colour) = (image.width() * image.bands(), image.value_bands() >= 3);
    let grey = |pixel: &[T]| match pixel {
        &[red, green, blue, ..] if colour => {
            LUMA[0] * red.into() + LUMA[1] * green.into() + LUMA[2] * blue.into()
        }
        _ => pixel[0].into(),
    };
    let mut resampled = vec![0.0; width * height];
    resampled.par_chunks_mut(width).zip(footprints(image.height(), height)).for_each(|(target, rows)| {
        // Each source column's weighted sum over `rows`, and its weight.
        let mut sums = vec![(0.0, 0.0); image.width()];
        for (y, weight) in rows {
            let pixels = values[y * row_length..][..row_length].chunks_exact(image.bands());
            let valid = validity.as_ref().map(|valid| &valid[y * image.width()..]);
            for (x, (sum, pixel)) in sums.iter_mut().zip(pixels).enumerate() {
                if valid.is_none_or(|valid| valid[x]) {
                    *sum = (sum.0 + weight * grey(pixel), sum.1 + weight);
                }
            }
        }
        for (target, footprint) in target.iter_mut().zip(&columns) {
            let add = |(sum, weight), &(x, share): &(usize, f64)| {
                (sum + share * sums[x].0, weight + share * sums[x].1)
            };
            let (sum, weight) = footprint.iter().fold((0.0, 0.0), add);
            *target = sum / weight;
        }
    });
    resampled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pixels_are_averaged_by_area_without_nodata() {
        let values = [3i16, 6, 9, -1, -1, -1];
        let mut image = Image::new(6, 1, 1, values.to_vec()).unwrap();
        image.nodata = Some(-1.0);
        let resampled = resample(&image, &values, 4, 1);
        assert_eq!(resampled[..2], [4.0, 8.0]);
        assert!(resampled[2..].iter().all(|value| value.is_nan()));
    }

    #[test]
    fn the_stretch_ignores_outliers() {
        let mut grey: Vec<f64> = (0..=100).map(f64::from).chain([f64::NAN]).collect();
        grey[100] = 1e9;
        assert_eq!(display_range(&grey), (1.0, 99.0));
        let flat = Image::new(7, 7, 3, vec![77u8; 147]).unwrap();
        assert!(thumbnail(&flat, 30, 30).iter().all(|grey| (grey - 0.5).abs() < 1e-6));
    }
}
