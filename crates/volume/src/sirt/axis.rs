//! Checks the direction of the tilt axis, which a low residual does not vouch for.
//!
//! Tilting moves no matter along the axis, so every tilt has the same profile of mass along it.

use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;

use super::TiltSeries;
use super::levels::{Levels, read_values};

const MOST_TILTS: usize = 12;
/// Along the longer side of a binned tilt.
const MOST_BINS: usize = 96;
/// That are read of each bin.
const MOST_ROWS: usize = 4;
/// In degrees.
const LEAST_ERROR: i32 = 3;
/// Another axis is named if the profiles differ this many times less along it.
const CLEAR_GAIN: f64 = 2.0;
/// Profiles that differ by less than this share agree.
const NEGLIGIBLE: f64 = 0.002;

/// The column, row and mass of each bin, counted from the middle of the tilt.
fn binned(series: &TiltSeries, levels: &Levels, index: usize) -> Result<Vec<[f64; 3]>> {
    let tilt = &*series.tilts[index];
    let [width, height] = tilt.header().size;
    let (side, mut bins) = (width.max(height).div_ceil(MOST_BINS), Vec::new());
    let [across, down] = [width / side, height / side];
    for y in 0..down {
        let mut values =
            read_values(tilt, Rect { start: [0, y * side], end: [width, y * side + side.min(MOST_ROWS)] })?;
        levels.apply(index, &mut values);
        let mass = |x: usize| {
            values
                .chunks(width)
                .flat_map(|row| &row[x * side..][..side])
                .filter(|value| value.is_finite())
                .sum::<f32>()
        };
        bins.extend(
            (0..across)
                .map(|x| [x as f64 - (across / 2) as f64, y as f64 - (down / 2) as f64, mass(x).into()]),
        );
    }
    Ok(bins)
}

/// How far the tilts' profiles along the axis at `degrees` are from their mean, as a share of their mass.
fn disagreement(tilts: &[Vec<[f64; 3]>], degrees: f64) -> f64 {
    let (sin, cos) = degrees.to_radians().sin_cos();
    let profile = |bins: &Vec<[f64; 3]>| {
        let (mut profile, total) = ([0.0; 2 * MOST_BINS], bins.iter().map(|bin| bin[2]).sum::<f64>());
        for &[x, y, mass] in bins {
            let at = y * cos - x * sin + MOST_BINS as f64;
            profile[at as usize] += (1.0 - at.fract()) * mass / total;
            profile[at as usize + 1] += at.fract() * mass / total;
        }
        // Running sums, so that noise counts for little in any direction.
        (1..profile.len()).for_each(|at| profile[at] += profile[at - 1]);
        profile
    };
    let (profiles, count) = (tilts.iter().map(profile).collect::<Vec<_>>(), tilts.len() as f64);
    let spread = |at: usize| {
        let mean = profiles.iter().map(|profile| profile[at]).sum::<f64>() / count;
        profiles.iter().map(|profile| (profile[at] - mean).abs()).sum::<f64>() / count
    };
    (0..2 * MOST_BINS).map(spread).sum::<f64>() / MOST_BINS as f64
}

/// A warning, if the tilts clearly speak for another axis than the one at `degrees`.
pub(super) fn doubt(series: &TiltSeries, levels: &Levels, degrees: f64) -> Result<Option<String>> {
    let chosen = (0..series.tilts.len()).into_par_iter().step_by(series.tilts.len().div_ceil(MOST_TILTS));
    let tilts: Vec<_> = chosen.map(|index| binned(series, levels, index)).collect::<Result<_>>()?;
    // Filtered tilts have no mass to speak of.
    let has_mass =
        |bins: &Vec<[f64; 3]>| bins.iter().map(|bin| 2.0 * bin[2] - bin[2].abs()).sum::<f64>() > 0.0;
    let given = disagreement(&tilts, degrees);
    if !tilts.iter().all(has_mass) || given < NEGLIGIBLE {
        return Ok(None);
    }
    let others =
        (-90..90).into_par_iter().map(|turn: i32| (disagreement(&tilts, degrees + f64::from(turn)), turn));
    let best = others
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|&(least, turn)| turn.abs() >= LEAST_ERROR && CLEAR_GAIN * least < given);
    Ok(best.map(|(_, turn)| {
        let found = (degrees + f64::from(turn) + 45.0).rem_euclid(180.0) - 45.0;
        format!("the tilts seem to turn about an axis at {found:.0}°, not {degrees}°; try --axis {found:.0}")
    }))
}
