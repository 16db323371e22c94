//! The scales that a map projection can explain, and the units that explain others.

use tiepoint_core::{Error, RefusalKind, Result};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::shape::median;

use super::{ControlOptions, Pair};
use crate::units::UNITS;

/// A map projection and the height above the sea change lengths by up to this share. UTM does by 0.1% within its zones.
const PROJECTION_SCALE: f64 = 2e-3;
/// A scale within this share of the ratio of two units is taken for that ratio.
const UNIT_TOLERANCE: f64 = 0.01;
/// The unit is judged by the distances among this many points.
const MOST_POINTS: usize = 64;

/// The scales within a projection's reach of the expected one.
#[derive(Clone, Copy)]
pub struct ScaleRange {
    pub expected: f64,
    levelled: bool,
}

impl ScaleRange {
    /// Around the scale that `options` give. A free scale is around 1, or converts metres to the map's stated unit.
    ///
    /// Fails if the distances among `pairs` show another unit.
    pub fn of(pairs: &[Pair], options: &ControlOptions) -> Result<Self> {
        let ratios = distance_ratios(pairs);
        let votes = |scale: f64| ratios.iter().filter(|&&ratio| is_about(ratio, scale)).count();
        let found = median(ratios.iter().copied()).unwrap_or(0.0);
        let from_metres = options.map_unit.map(f64::recip).filter(|&scale| votes(scale) > votes(1.0));
        let range =
            Self { expected: options.scale.or(from_metres).unwrap_or(1.0), levelled: options.levelled };
        let is_other_unit = 2 * votes(found) > ratios.len()
            && !is_about(found, range.expected)
            && (is_about(found, 1.0) || units(found).is_some());
        if is_other_unit { Err(range.refusal(found, pairs.len())) } else { Ok(range) }
    }

    /// The fit at the best scale in the range.
    pub fn fit(&self, pairs: &[Pair]) -> Similarity {
        let free = Similarity::fit(pairs, None, self.levelled);
        // Points that coincide have no scale, and `max` takes the bound for that NaN.
        let scale = free
            .scale
            .max(self.expected * (1.0 - PROJECTION_SCALE))
            .min(self.expected * (1.0 + PROJECTION_SCALE));
        if scale == free.scale { free } else { Similarity::fit(pairs, Some(scale), self.levelled) }
    }

    /// That of [the fit](Self::fit).
    pub fn rmse(&self, pairs: &[Pair]) -> f64 {
        self.fit(pairs).rmse(pairs)
    }

    /// For so many `points` that fit at a `scale` outside the range.
    pub fn refusal(&self, scale: f64, points: usize) -> Error {
        let cause = match units(scale) {
            Some([scans, map]) => format!("the scans seem to be in {scans} and the map in {map}"),
            None if is_about(scale, 1.0) && !is_about(self.expected, 1.0) => {
                "the scans and the map seem to share their unit".into()
            }
            None if points < super::ENOUGH_POINTS => "a point may be wrong, which so few cannot show".into(),
            None => "the scans or the map may be scaled".into(),
        };
        RefusalKind::WrongScale.error(format!(
            "the control points fit at a scale of {scale:.6}, and no map projection is that far from {}: {cause}; check the points and their units, or give --scale {} if that scale is right",
            significant(self.expected),
            significant(scale)
        ))
    }
}

/// With seven significant digits.
fn significant(value: f64) -> f64 {
    format!("{value:.6e}").parse().unwrap_or(value)
}

fn is_about(scale: f64, other: f64) -> bool {
    (scale / other - 1.0).abs() < UNIT_TOLERANCE
}

/// The two different units, of the scans and of the map, that give `scale`. The more usual come first.
fn units(scale: f64) -> Option<[&'static str; 2]> {
    let pairs = (0..UNITS.len()).flat_map(|a| (0..a).flat_map(move |b| [[a, b], [b, a]]));
    let mut fitting = pairs.filter(|&[scans, map]| is_about(scale, UNITS[scans].metres / UNITS[map].metres));
    fitting.next().map(|pair| pair.map(|unit| UNITS[unit].name))
}

/// The ratios of distances on the map to those in the survey. A blunder changes only a few of them.
fn distance_ratios(pairs: &[Pair]) -> Vec<f64> {
    let some = &pairs[..pairs.len().min(MOST_POINTS)];
    let ratios = some.iter().enumerate().flat_map(|(own, a)| {
        some[..own].iter().filter(|b| a[1] != b[1]).map(move |b| (a[1] - b[1]).norm() / (a[0] - b[0]).norm())
    });
    ratios.collect()
}
