//! Whether control points lie so that they can fix a survey, and are lengths in the right order.

use nalgebra::Vector3;
use tiepoint_core::{Error, Result};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::shape::{Spread, median, median_point, mirrored};

use super::{GROSS_MISFIT, Pair};

/// Points are on a line if they stray from it by less than this share of their length.
const COLLINEAR: f64 = 0.02;
/// One fit is clearly better than another if it misses by this many times less.
const CLEARLY: f64 = 3.0;
/// A survey is tipped over if the cosine of its tilt is below this.
const TIPPED_COSINE: f64 = 0.98;
/// It is upright if that cosine is above this.
const UPRIGHT_COSINE: f64 = 0.998;
/// A metre is 0.00001 degrees, or up to ten times that of longitude. No two usual units of length differ so much.
pub const MOST_DEGREES_PER_LENGTH: f64 = 1e-4;
/// No survey of scans is wider than this, in degrees.
const WIDEST_DEGREES: f64 = 0.5;

pub fn require_count(pairs: &[Pair], levelled: bool) -> Result<()> {
    let needed = if levelled { 2 } else { 3 };
    if pairs.len() < needed {
        return Err(Error::InvalidInput(format!(
            "too few control points: the fit has {}, without check points, disabled points and those of unplaced scans; it needs 3, or 2 with --levelled",
            pairs.len()
        )));
    }
    Ok(())
}

/// Fails if the map's x and y are longitude and latitude, going by their range and by how little they vary.
pub fn require_lengths(pairs: &[Pair]) -> Result<()> {
    let [in_scans, on_map] = [0, 1].map(|side| {
        let centre = median_point(points(pairs, side));
        median(pairs.iter().map(|pair| (pair[side] - centre).xy().norm())).unwrap_or(0.0)
    });
    let centre = median_point(points(pairs, 1)).xy().abs();
    let is_in_range = centre.max() <= 360.0 && centre.min() <= 90.0;
    if is_in_range && on_map > 0.0 && on_map < WIDEST_DEGREES.min(MOST_DEGREES_PER_LENGTH * in_scans) {
        return Err(Error::InvalidInput(
            "the map coordinates of the control points seem to be degrees, which cannot be fitted as lengths; name their system, as in --crs EPSG:4326".into(),
        ));
    }
    Ok(())
}

/// As [`require_spread`], but a few points far away, as mistyped ones are, do not make the others a line.
pub fn require_spread_of_most(pairs: &[Pair], levelled: bool) -> Result<()> {
    let (mut nearest, centre) = (pairs.to_vec(), median_point(points(pairs, 1)));
    nearest.sort_by(|a, b| (a[1] - centre).norm().total_cmp(&(b[1] - centre).norm()));
    let fewest = (pairs.len() / 2 + 1).max(pairs.len().saturating_sub(super::blunders::MOST_BLUNDERS));
    let is_spread = (fewest..pairs.len()).any(|count| require_spread(&nearest[..count], levelled).is_ok());
    if is_spread { Ok(()) } else { require_spread(pairs, levelled).map(drop) }
}

/// The RMS distance of the map's points from their mean. Fails unless the points fix every rotation.
pub fn require_spread(pairs: &[Pair], levelled: bool) -> Result<f64> {
    require_count(pairs, levelled)?;
    let spreads = [0, 1].map(|side| Spread::of(points(pairs, side)));
    for spread in &spreads {
        if spread.is_line(&if levelled { Vector3::z() } else { spread.axes[0] }, COLLINEAR) {
            return Err(Error::InvalidInput(format!(
                "the control points are collinear{}, so the survey could turn about their line; add one well off it",
                if levelled { ", one above the other" } else { "" }
            )));
        }
    }
    Ok(spreads[1].radius())
}

/// Swapped axes are a mirror image. Points near one plane fit that too, by tipping the survey over.
pub fn require_handedness(pairs: &[Pair], spread: f64, levelled: bool) -> Result<()> {
    let [(given_rmse, given_up), (swapped_rmse, swapped_up)] = [pairs, &mirrored(pairs)].map(|pairs| {
        let fit = Similarity::fit(pairs, None, levelled);
        (fit.rmse(pairs), (fit.pose * Vector3::z()).z)
    });
    let beats = |a: f64, b: f64| CLEARLY * a + 1e-5 * spread < b;
    if swapped_rmse < GROSS_MISFIT * spread
        && (beats(swapped_rmse, given_rmse)
            || !beats(given_rmse, swapped_rmse) && given_up < TIPPED_COSINE && swapped_up > UPRIGHT_COSINE)
    {
        return Err(Error::InvalidInput(
            "easting and northing seem to be swapped: the control points fit as a mirror image of the survey; put easting first, or name the columns".into(),
        ));
    }
    Ok(())
}

/// The points in the survey, for `side` 0, or those on the map.
pub fn points(pairs: &[Pair], side: usize) -> impl Iterator<Item = Vector3<f64>> + Clone {
    pairs.iter().map(move |pair| pair[side])
}
