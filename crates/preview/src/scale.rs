//! The colour scale for residuals and depths.

use crate::canvas::{Colour, mix};

/// Viridis from 0.25 to 1: ordered by lightness, so that it reads with any colour vision.
/// Its darkest quarter would be lost on a photo.
const STOPS: [Colour; 7] = [
    [59, 82, 139],
    [44, 114, 142],
    [33, 145, 140],
    [40, 174, 128],
    [94, 201, 98],
    [173, 220, 48],
    [253, 231, 37],
];
/// The share of the residuals that the scale must span; the rest take its last colour.
const SPANNED: f64 = 0.99;
/// The shortest scale, in pixels.
const SHORTEST: f64 = 0.01;

/// A scale of `steps` round steps.
#[derive(Debug, PartialEq)]
pub struct Scale {
    pub start: f64,
    pub step: f64,
    pub steps: usize,
    /// Whether some residuals are past its end.
    pub exceeded: bool,
}

impl Scale {
    /// The scale for `residuals`, which are in rising order.
    pub fn spanning(residuals: impl Iterator<Item = f64>) -> Self {
        let residuals: Vec<f64> = residuals.filter(|residual| residual.is_finite()).collect();
        let needed =
            residuals.get((residuals.len() as f64 * SPANNED) as usize).map_or(1.0, |high| high.max(SHORTEST));
        let scale = Self::up_to(needed, false);
        Self {
            exceeded: residuals.last().is_some_and(|&most| most > scale.steps as f64 * scale.step),
            ..scale
        }
    }

    /// The shortest from 0 that reaches `needed`, which is above 0.
    pub fn up_to(needed: f64, exceeded: bool) -> Self {
        Self::between(0.0, needed, exceeded)
    }

    /// The shortest that holds `low` and the greater `high`.
    pub fn between(low: f64, high: f64, exceeded: bool) -> Self {
        let step = round_up((high - low) / 5.0);
        let start = (low / step).floor() * step;
        Self { start, step, steps: ((high - start) / step).ceil() as usize, exceeded }
    }

    pub fn colour(&self, value: f64) -> Colour {
        colour_at(((value - self.start) / (self.step * self.steps as f64)) as f32)
    }

    /// The number under the end of `step` steps.
    pub fn label(&self, step: usize) -> String {
        let decimals = (-self.step.log10() - 1e-9).ceil().max(0.0) as usize;
        let more = if step == self.steps && self.exceeded { "+" } else { "" };
        format!("{:.decimals$}{more}", self.start + step as f64 * self.step)
    }
}

/// The next number that is 1, 2 or 5 times a power of ten.
pub fn round_up(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|digit| digit * power >= least).unwrap_or(10.0)
}

/// The colour that is `share` (0 to 1) of the way along the scale. NaN takes the last.
pub fn colour_at(share: f32) -> Colour {
    let position = if share < 1.0 { share.max(0.0) } else { 1.0 } * (STOPS.len() - 1) as f32;
    let stop = (position as usize).min(STOPS.len() - 2);
    mix(STOPS[stop], STOPS[stop + 1], position - stop as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_round_and_not_set_by_an_outlier() {
        let scale = Scale::spanning((0..750).map(|index| f64::from(index) / 1000.0).chain([50.0, f64::NAN]));
        assert_eq!(
            (0..=scale.steps).map(|step| scale.label(step)).collect::<Vec<_>>(),
            ["0.0", "0.2", "0.4", "0.6", "0.8+"]
        );
        assert_eq!(
            [0.0, 0.4, 50.0, f64::NAN].map(|residual| scale.colour(residual)),
            [0, 3, 6, 6].map(|stop| STOPS[stop])
        );
        assert_eq!(Scale::spanning([0.0].into_iter()).label(5), "0.010");
    }
}
