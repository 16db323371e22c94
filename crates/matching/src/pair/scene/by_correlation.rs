//! One tile's correspondences by the Wallis filter, Harris corners, correlation and least squares.

use nalgebra::{Matrix2, Vector2};
use tiepoint_core::{Context, Result};
use tiepoint_image::GreyPlane;
use tiepoint_image::wallis::{WallisOptions, filter_grey};

use super::search::{Found, Search};
use super::view::Windows;
use crate::correlation::{self, PATCH_RADIUS, Peak};
use crate::harris::{self, Cells};
use crate::least_squares;
use crate::levels::Pairing;
use crate::pair::correspondence::Correspondence;

/// A peak is weak below this score,
const MIN_SCORE: f32 = 0.55;
/// and ambiguous unless it lacks less than this share of what its rival lacks of 1.
const DISTINCT: f32 = 0.75;
/// Unrelated ground seldom scores this.
const STRONG: f32 = 0.9;
/// The search back must end within this many pixels of where it began, and least squares of the peak.
const AGREEMENT: f32 = 1.0;
/// The greatest standard error of a fit, in pixels.
const MAX_ERROR: f32 = 0.25;

pub fn correspondences(windows: &Windows, cells: &Cells, search: &Search) -> Result<Found> {
    let context = windows.level.context;
    let filter =
        |plane| search.wallis.then(|| filter_grey(context, plane, &WallisOptions::default())).transpose();
    let [(plain_a, gaps_a), (plain_b, gaps_b)] = [windows.upload(0)?, windows.upload(1)?];
    let plain = [plain_a, plain_b];
    let filtered = [filter(&plain[0])?, filter(&plain[1])?];
    let [a, b] = [0, 1].map(|side| filtered[side].as_ref().unwrap_or(&plain[side]));

    let corners = harris::corners(context, a, cells)?;
    let inside =
        |pairing: &Pairing| (0..2).all(|axis| (0.0..b.size()[axis] as f32).contains(&pairing.to[axis]));
    let starts: Vec<Pairing> = corners
        .iter()
        .filter(|corner| gaps_a.admit([corner.x as f32, corner.y as f32], PATCH_RADIUS as f32))
        .map(|corner| windows.pairing(Vector2::new(corner.x, corner.y).map(f64::round).cast()))
        .filter(inside)
        .collect();
    let distinct = |(pairing, peak): (Pairing, Peak)| {
        (peak.score > MIN_SCORE && 1.0 - peak.score < DISTINCT * (1.0 - peak.rival) - 0.01)
            .then_some((pairing, peak.score))
    };
    let peaks: Vec<(Pairing, Peak)> = correlate(context, [a, b], &starts, search.radius)?.collect();
    let strong = peaks.iter().filter(|(_, peak)| peak.score > STRONG).count();
    let forward: Vec<(Pairing, f32)> = peaks.into_iter().filter_map(distinct).collect();

    let reversed: Vec<Pairing> = forward.iter().map(|(pairing, _)| pairing.reversed().on_pixel()).collect();
    let back = correlate(context, [b, a], &reversed, search.radius)?.zip(&reversed);
    let mut returns =
        back.map(|((ended, peak), begun)| peak.score > MIN_SCORE && (ended.to - begun.to).norm() < AGREEMENT);
    let mut mutual: Vec<(Pairing, f32)> =
        forward.into_iter().filter(|_| returns.next() == Some(true)).collect();

    if search.refine {
        // The filter's gain differs between the images near their edges, so the fit takes them as they are.
        let fits = least_squares::refine(
            context,
            plain.each_ref(),
            &mutual.iter().map(|found| found.0).collect::<Vec<_>>(),
        )?;
        let holds = |((start, _), fit): (&(Pairing, f32), least_squares::Fitted)| {
            let good = fit.score > MIN_SCORE
                && fit.error < MAX_ERROR
                && (fit.pairing.to - start.to).norm() < AGREEMENT;
            good.then_some((Pairing { to: fit.pairing.to, ..*start }, fit.score))
        };
        mutual = mutual.iter().zip(fits).filter_map(holds).collect();
    }
    mutual.retain(|(pairing, _)| {
        gaps_b.admit(pairing.to.into(), PATCH_RADIUS as f32 * pairing.affine.determinant().abs().sqrt())
    });
    let correspondence = |(pairing, score): (Pairing, f32)| Correspondence {
        places: [0; 2],
        a: pairing.from,
        b: pairing.to,
        similarity: pairing.affine,
        size: 0.0,
        score,
    };
    Ok(Found {
        features: [starts.len(), 0],
        strong,
        correspondences: mutual.into_iter().map(correspondence).collect(),
    })
}

/// Each of `starts` moved to its peak, and the peak.
fn correlate(
    context: &Context,
    planes: [&GreyPlane; 2],
    starts: &[Pairing],
    radius: usize,
) -> Result<impl Iterator<Item = (Pairing, Peak)>> {
    // A window that is hardly rotated or scaled is taken as it is, which is quicker and blurs nothing.
    let window = |start: &Pairing| {
        let upright = (start.affine - Matrix2::identity()).amax() * (PATCH_RADIUS as f32) < 0.25;
        if upright {
            Pairing { to: start.to.map(f32::round), affine: Matrix2::identity(), ..*start }
        } else {
            *start
        }
    };
    let peaks = correlation::peaks(context, planes, &starts.iter().map(window).collect::<Vec<_>>(), radius)?;
    Ok(starts.iter().zip(peaks).map(move |(start, peak)| {
        (Pairing { to: window(start).to + window(start).affine * peak.offset, ..*start }, peak)
    }))
}
