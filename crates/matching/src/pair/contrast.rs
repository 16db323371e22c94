//! What an image's contrast asks of the pipeline: the Wallis filter or not, and how faint a feature may be.

use tiepoint_core::{Result, quantile};
use tiepoint_image::Grey;

/// Local contrast is measured at this many places along each axis,
const PLACES: usize = 14;
/// on this many pixels along each axis, `STEP` apart.
const SAMPLES: usize = 6;
const STEP: usize = 3;
/// A place with a lower deviation in grey levels holds nothing that a filter could bring out.
const FLAT: f64 = 0.7;
/// A place in shadow has less than these shares of the mean and of the deviation of the upper quartile.
/// Sky and water are faint too, but seldom dark, and hold no tie points however they are filtered.
const SHADOW_MEAN: f64 = 0.3;
const SHADOW_DEVIATION: f64 = 0.2;
/// The filter gains more than it loses if this share of the places is in shadow.
const SHADOW_SHARE: f64 = 0.2;
/// SIFT's contrast threshold for an image that fills the grey scale, and for the dullest one.
const FULL_RANGE_THRESHOLD: f64 = 0.012;
const MIN_THRESHOLD: f64 = 0.004;
/// The filter raises the contrast of ordinary ground by about this factor.
const WALLIS_GAIN: f64 = 1.5;

/// Whether much of the image is textured, but so dark that its features would lose to the rest.
fn has_deep_shadows(grey: &Grey) -> Result<bool> {
    let pixels: Vec<_> = (0..PLACES * PLACES)
        .filter_map(|place| pixels(grey, [place % PLACES, place / PLACES]))
        .flatten()
        .collect();
    let places: Vec<[f64; 2]> = grey.levels_at(&pixels)?.chunks(SAMPLES * SAMPLES).map(moments).collect();
    let upper_quartile =
        |moment: usize| quantile(places.iter().map(|place| place[moment]), 0.75).unwrap_or(0.0);
    let (dark, faint) = (SHADOW_MEAN * upper_quartile(0), SHADOW_DEVIATION * upper_quartile(1));
    let in_shadow =
        places.iter().filter(|[mean, deviation]| *mean < dark && (FLAT..faint).contains(deviation));
    Ok(in_shadow.count() as f64 > SHADOW_SHARE * places.len() as f64)
}

/// The pixels of a place; `None` where data is missing.
fn pixels(grey: &Grey, place: [usize; 2]) -> Option<[[usize; 2]; SAMPLES * SAMPLES]> {
    let span = STEP * (SAMPLES - 1);
    let start =
        |axis: usize| Some(grey.size()[axis].checked_sub(span + 1)? * (2 * place[axis] + 1) / (2 * PLACES));
    let (left, top, half) = (start(0)?, start(1)?, span as f32 / 2.0);
    let pixel = |index: usize| [left + index % SAMPLES * STEP, top + index / SAMPLES * STEP];
    grey.holds_data_around([left as f32 + half, top as f32 + half], half).then(|| std::array::from_fn(pixel))
}

/// The mean and the deviation.
fn moments(levels: &[f32]) -> [f64; 2] {
    let (levels, count) = (|| levels.iter().copied().map(f64::from), levels.len() as f64);
    let mean = levels().sum::<f64>() / count;
    [mean, (levels().map(|level| (level - mean).powi(2)).sum::<f64>() / count).sqrt()]
}

/// Whether either image has deep shadows.
pub fn wants_wallis([a, b]: &[Grey; 2]) -> Result<bool> {
    Ok(has_deep_shadows(a)? || has_deep_shadows(b)?)
}

/// SIFT's contrast threshold. It is low, since the cap on features decides where there is texture enough.
pub fn threshold(grey: &Grey, wallis: bool) -> f64 {
    let [black, white] = grey.range();
    (FULL_RANGE_THRESHOLD * f64::from(white - black) / 255.0).max(MIN_THRESHOLD)
        * if wallis { WALLIS_GAIN } else { 1.0 }
}
