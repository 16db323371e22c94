//! What an image's contrast asks of the pipeline: the Wallis filter or not, and how faint a feature may be.

use tiepoint_image::Grey;

use crate::geometry::quantile;

/// Local contrast is measured at this many places along each axis,
const PLACES: usize = 14;
/// on this many pixels along each axis, `STEP` apart.
const SAMPLES: usize = 6;
const STEP: usize = 3;
/// A place with a lower deviation in grey levels holds nothing that a filter could bring out.
const FLAT: f64 = 0.7;
/// A place in shadow has less than these shares of the mean and of the deviation of the upper quartile.
/// Sky and water are faint too, but seldom dark, and hold no tie points however they are filtered.
const SHADOW: [f64; 2] = [0.3, 0.2];
/// The filter gains more than it loses if this share of the places is in shadow.
const SHADOW_SHARE: f64 = 0.2;
/// SIFT's contrast threshold for an image that fills the grey scale, and for the dullest one.
const THRESHOLDS: [f64; 2] = [0.012, 0.004];
/// The filter raises the contrast of ordinary ground by about this factor.
const WALLIS_GAIN: f64 = 1.5;

/// Whether much of the image is textured, but so dark that its features would lose to the rest.
pub fn has_deep_shadows(grey: &Grey) -> bool {
    let places: Vec<[f64; 2]> =
        (0..PLACES * PLACES).filter_map(|place| moments(grey, [place % PLACES, place / PLACES])).collect();
    let [dark, faint] = [0, 1].map(|moment| {
        SHADOW[moment] * quantile(places.iter().map(|place| place[moment]), 0.75).unwrap_or(0.0)
    });
    let in_shadow =
        places.iter().filter(|[mean, deviation]| *mean < dark && (FLAT..faint).contains(deviation));
    in_shadow.count() as f64 > SHADOW_SHARE * places.len() as f64
}

/// The mean and the deviation at a place; `None` where data is missing.
fn moments(grey: &Grey, place: [usize; 2]) -> Option<[f64; 2]> {
    let span = STEP * (SAMPLES - 1);
    let start =
        |axis: usize| Some(grey.size()[axis].checked_sub(span + 1)? * (2 * place[axis] + 1) / (2 * PLACES));
    let (left, top, half) = (start(0)?, start(1)?, span as f32 / 2.0);
    let level =
        |index: usize| f64::from(grey.level(left + index % SAMPLES * STEP, top + index / SAMPLES * STEP));
    let levels: [f64; SAMPLES * SAMPLES] = std::array::from_fn(level);
    let mean = levels.iter().sum::<f64>() / levels.len() as f64;
    let variance = levels.iter().map(|level| (level - mean).powi(2)).sum::<f64>() / levels.len() as f64;
    grey.holds_data_around([left as f32 + half, top as f32 + half], half).then(|| [mean, variance.sqrt()])
}

/// SIFT's contrast threshold. It is low, since the cap on features decides where there is texture enough.
pub fn threshold(grey: &Grey, wallis: bool) -> f64 {
    let [black, white] = grey.range();
    (THRESHOLDS[0] * f64::from(white - black) / 255.0).max(THRESHOLDS[1])
        * if wallis { WALLIS_GAIN } else { 1.0 }
}
