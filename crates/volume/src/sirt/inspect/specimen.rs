//! A specimen that stands free on an even background, as a particle or a needle does.

use nalgebra::{Matrix3, Vector3};
use rayon::prelude::*;
use tiepoint_core::quantile;

use super::overview::{FINE_BLUR, Grid, Overview, mean};

/// The width in bins of the rim that gives the background.
const RIM: usize = 2;
/// A frame with fewer bins than this along a side is a strip, whose long edges show no background.
const STRIP: usize = 12;
/// Values this many times the median deviation from the background are no noise: four standard deviations.
const BEYOND_NOISE: f64 = 6.0;
/// Neighbouring tilts are averaged into this many views, so that noise does not pass for matter.
const VIEWS: usize = 8;
/// Matter fainter than this share of the specimen's usual contrast is left out.
const FAINT: f64 = 0.03;
/// The rim of a free specimen deviates from the background by less than this share of that contrast.
const MOST_RIM_DEVIATION: f64 = 0.03;
/// The share of all contrast that must have one sign. Filtered tilts have as much of either.
const ONE_SIGN: f64 = 0.9;

pub struct Specimen {
    /// The tilts less their background, with the specimen positive, and 0 where it never is.
    pub matter: Overview,
    /// Whether it is darker than the background.
    pub is_dark: bool,
    /// The usual value of that background.
    pub level: f64,
    /// The bins where the specimen leaves what is known, each with the direction (x or y) in which it does.
    pub exits: Vec<(usize, usize)>,
}

impl Specimen {
    /// `None` if no such specimen shows.
    pub fn find(overview: &Overview) -> Option<Self> {
        let grid = &overview.grid;
        let still = mean(&overview.tilts);
        let empty = empty_rim(grid, &still)?;
        let level = quantile(empty.iter().map(|&bin| f64::from(still[bin])), 0.5)?;
        let mut tilts: Vec<_> =
            overview.tilts.par_iter().map(|tilt| less_plane(grid, tilt, &empty)).collect();
        let views =
            tilts.chunks(tilts.len().div_ceil(VIEWS)).map(|tilts| grid.blur(&mean(tilts), &FINE_BLUR));
        let views: Vec<_> = views.collect();
        let in_rim = views.iter().flat_map(|view| empty.iter().map(|&bin| f64::from(view[bin].abs())));
        let deviation = quantile(in_rim.filter(|value| value.is_finite()), 0.5)?;
        let clear = views.iter().flatten().map(|&value| f64::from(value));
        let [sum, absolute, squares] = clear
            .filter(|value| value.abs() > BEYOND_NOISE * deviation)
            .fold([0.0; 3], |[sum, absolute, squares], value| {
                [sum + value, absolute + value.abs(), squares + value * value]
            });
        let contrast = squares / absolute;
        if !(deviation < MOST_RIM_DEVIATION * contrast && sum.abs() > (2.0 * ONE_SIGN - 1.0) * absolute) {
            return None;
        }
        let (sign, least) = (sum.signum() as f32, (FAINT * contrast).max(BEYOND_NOISE * deviation) as f32);
        let held = (0..grid.count()).map(|bin| f32::from(views.iter().any(|view| sign * view[bin] > least)));
        let held: Vec<_> = held.collect();
        let (exits, nearby) = (exits(grid, &held, &tilts), grid.blur(&held, &[1.0; 2 * RIM + 1]));
        for (value, nearby) in tilts.iter_mut().flat_map(|tilt| tilt.iter_mut().zip(&nearby)) {
            *value = if *nearby > 0.0 && value.is_finite() { sign * *value } else { 0.0 };
        }
        Some(Self { matter: overview.with_tilts(tilts), is_dark: sum < 0.0, level, exits })
    }
}

/// The bins of the rim that lie on one plane in the `mean` tilt.
fn empty_rim(grid: &Grid, mean: &[f32]) -> Option<Vec<usize>> {
    let is_rim = |bin: usize| {
        let near_edge = |(at, side): (usize, usize)| side >= STRIP && (at < RIM || at >= side - RIM);
        grid.cell(bin).into_iter().zip(grid.size).any(near_edge)
    };
    let rim: Vec<_> = (0..grid.count()).filter(|&bin| is_rim(bin) && mean[bin].is_finite()).collect();
    let within_noise = |rest: Vec<f32>| {
        let most = BEYOND_NOISE * quantile(rim.iter().map(|&bin| f64::from(rest[bin].abs())), 0.5)?;
        Some(rim.iter().copied().filter(|&bin| f64::from(rest[bin].abs()) <= most).collect::<Vec<_>>())
    };
    let level = quantile(rim.iter().map(|&bin| f64::from(mean[bin])), 0.5)? as f32;
    let near_level = within_noise(mean.iter().map(|value| value - level).collect())?;
    within_noise(less_plane(grid, mean, &near_level))
}

/// `tilt` less the plane that fits it best at the `empty` bins. Uneven lighting would move its centre of mass.
fn less_plane(grid: &Grid, tilt: &[f32], empty: &[usize]) -> Vec<f32> {
    let terms = |bin: usize| {
        let [x, y] = grid.place(bin);
        Vector3::new(1.0, x, y)
    };
    // The slope across a single row is 0.
    let (mut normal, mut sums) = (Matrix3::from_diagonal(&Vector3::new(0.0, 1e-6, 1e-6)), Vector3::zeros());
    for &bin in empty.iter().filter(|&&bin| tilt[bin].is_finite()) {
        normal += terms(bin) * terms(bin).transpose();
        sums += terms(bin) * f64::from(tilt[bin]);
    }
    let plane = normal.cholesky().map_or(Vector3::repeat(f64::NAN), |normal| normal.solve(&sums));
    let mut rest = tilt.to_vec();
    for (row, values) in rest.chunks_mut(grid.size[0]).enumerate() {
        let (start, step) = (plane.dot(&terms(row * grid.size[0])), plane.y * grid.bin);
        (0..).zip(values).for_each(|(column, value)| *value -= (start + step * f64::from(column)) as f32);
    }
    rest
}

/// The bins that hold matter, and lie on the frame's edge or have no data in some tilt.
fn exits(grid: &Grid, held: &[f32], tilts: &[Vec<f32>]) -> Vec<(usize, usize)> {
    let bins = (0..grid.count()).filter(|&bin| held[bin] > 0.0);
    let leaves = |&(bin, axis): &(usize, usize)| {
        [0, grid.size[axis] - 1].contains(&grid.cell(bin)[axis])
            || tilts.iter().any(|tilt| tilt[bin].is_nan())
    };
    bins.flat_map(|bin| [(bin, 0), (bin, 1)]).filter(leaves).collect()
}
