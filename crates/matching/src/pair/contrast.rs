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
/// A place is faint if it has less than this share of the contrast of the image's upper quartile.
const FAINT: f64 = 0.2;
/// The filter is worth its time if this share of the places is faint.
const FAINT_SHARE: f64 = 0.2;
/// SIFT's contrast threshold for an image that fills the grey scale, and for the dullest one.
const THRESHOLDS: [f64; 2] = [0.012, 0.004];

/// Whether much of the image is textured, but so faintly that its features would lose to the rest.
pub fn is_uneven(grey: &Grey) -> bool {
    let deviations: Vec<f64> = (0..PLACES * PLACES).filter_map(|place| deviation(grey, [place % PLACES, place / PLACES])).collect();
    let strong = quantile(deviations.iter().copied(), 0.75).unwrap_or(0.0);
    let faint = deviations.iter().filter(|deviation| (FLAT..FAINT * strong).contains(deviation)).count();
    if std::env::var_os("DBG").is_some() { eprintln!("strong {strong:.1} faint {:.2} q10 {:.1} q25 {:.1} range {:?}", faint as f64 / deviations.len() as f64, quantile(deviations.iter().copied(), 0.1).unwrap(), quantile(deviations.iter().copied(), 0.25).unwrap(), grey.range()); }
    faint as f64 > FAINT_SHARE * deviations.len() as f64
}

/// `None` where data is missing.
fn deviation(grey: &Grey, place: [usize; 2]) -> Option<f64> {
    let span = STEP * (SAMPLES - 1);
    let start = |axis: usize| Some(grey.size()[axis].checked_sub(span + 1)? * (2 * place[axis] + 1) / (2 * PLACES));
    let (left, top, half) = (start(0)?, start(1)?, span as f32 / 2.0);
    let level = |index: usize| f64::from(grey.level(left + index % SAMPLES * STEP, top + index / SAMPLES * STEP));
    let count = (SAMPLES * SAMPLES) as f64;
    let (sum, squares) = (0..SAMPLES * SAMPLES).map(level).fold((0.0, 0.0), |(sum, squares), level| (sum + level, squares + level * level));
    let variance = squares / count - (sum / count).powi(2);
    grey.holds_data_around([left as f32 + half, top as f32 + half], half).then(|| variance.max(0.0).sqrt())
}

/// SIFT's contrast threshold. It is low, since the cap on features decides where there is texture enough.
pub fn threshold(grey: &Grey) -> f64 {
    let [black, white] = grey.range();
    (THRESHOLDS[0] * f64::from(white - black) / 255.0).max(THRESHOLDS[1])
}
