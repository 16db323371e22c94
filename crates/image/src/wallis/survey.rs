//! What the filter must know of a whole image before it filters any part.

use rayon::prelude::*;
use tiepoint_core::{Context, Result};

use crate::histogram::typical_range;
use crate::tiling::Rect;
use crate::{Image, Sample, Source, scan, with_samples};

/// At most this many pixels are kept for the typical range.
const PROBES: usize = 1 << 14;
const NO_EXTREMES: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

/// The values of one band, in the pixels that hold data.
pub(super) struct Spread {
    /// The least and the greatest.
    pub extremes: [f64; 2],
    pub typical: [f64; 2],
}

pub(super) struct Survey {
    /// Whether any sample holds no data.
    pub gaps: bool,
    /// But for opacity.
    pub bands: Vec<Spread>,
}

/// One band so far.
#[derive(Clone)]
struct Tally {
    extremes: [f64; 2],
    /// The value at each probe, if it has been seen and holds data.
    probed: Vec<Option<f64>>,
}

impl Survey {
    /// Reads all of `source` once. The answer does not depend on the windows that it comes in.
    pub fn of(context: &Context, source: &dyn Source, stage: &'static str) -> Result<Self> {
        let header = source.header();
        let (probes, mut gaps) = (probes(header.size), false);
        let blank = Tally { extremes: NO_EXTREMES, probed: vec![None; probes.len()] };
        let mut tallies = vec![blank; header.value_bands()];
        scan(context, source, stage, |window, pixels| {
            for (band, tally) in tallies.iter_mut().enumerate() {
                let valid = pixels.band_validity(band);
                gaps |= valid.is_some();
                with_samples!(pixels.samples(), values => {
                    tally.add(window, &probes, reader(pixels, &values[band..], valid.as_deref()))
                });
            }
            Ok(())
        })?;
        Ok(Self { gaps, bands: tallies.into_iter().map(Tally::finish).collect() })
    }
}

/// The value of each pixel that holds data, in the band that `values` starts with.
fn reader<T: Sample>(
    pixels: &Image,
    values: &[T],
    valid: Option<&[bool]>,
) -> impl Fn(usize) -> Option<f64> + Sync {
    let bands = pixels.bands();
    move |index| valid.is_none_or(|valid| valid[index]).then(|| values[index * bands].into())
}

/// Evenly spread pixels of an image, or all of a small one.
fn probes([width, height]: [usize; 2]) -> Vec<[usize; 2]> {
    let count = width * height;
    // Steps of the golden ratio fall in with no row length.
    let spread = |step: usize| (step as f64 * 0.618_033_988_749_895).fract() * count as f64;
    let index = |step: usize| if count <= PROBES { step } else { spread(step) as usize };
    (0..count.min(PROBES)).map(index).map(|index| [index % width, index / width]).collect()
}

impl Tally {
    fn add(&mut self, window: Rect, probes: &[[usize; 2]], value: impl Fn(usize) -> Option<f64> + Sync) {
        let [width, height] = window.size();
        // Only finite values come here, so plain comparisons do, and they are faster than `min` and `max`.
        let join = |a: [f64; 2], b: [f64; 2]| {
            [if b[0] < a[0] { b[0] } else { a[0] }, if b[1] > a[1] { b[1] } else { a[1] }]
        };
        let row = |y: usize| {
            (y * width..(y + 1) * width).filter_map(&value).map(|value| [value; 2]).fold(NO_EXTREMES, join)
        };
        self.extremes =
            join(self.extremes, (0..height).into_par_iter().map(row).reduce(|| NO_EXTREMES, join));
        let inside =
            |at: &[usize; 2]| (0..2).all(|axis| (window.start[axis]..window.end[axis]).contains(&at[axis]));
        for (probed, [x, y]) in self.probed.iter_mut().zip(probes).filter(|(_, at)| inside(at)) {
            *probed = value((y - window.start[1]) * width + x - window.start[0]);
        }
    }

    fn finish(self) -> Spread {
        let extremes = if self.extremes == NO_EXTREMES { [0.0; 2] } else { self.extremes };
        let probed: Vec<f64> = self.probed.into_iter().flatten().collect();
        let typical = typical_range(probed.len(), |index| Some(probed[index]));
        Spread { extremes, typical: if typical[0] < typical[1] { typical } else { extremes } }
    }
}
