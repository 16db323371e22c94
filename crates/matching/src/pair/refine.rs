//! Least-squares matching of SIFT's correspondences.

use tiepoint_core::{Context, Result, quantile};
use tiepoint_image::{Grey, GreyPlane};

use super::correspondence::Correspondence;
use super::neighbours::Patch;
use crate::least_squares::{self, REACH};
use crate::levels::Pairing;

/// A fit replaces SIFT's place if the patches correlate this well,
const MIN_SCORE: f32 = 0.75;
/// its standard error in pixels is at most this,
const MAX_ERROR: f32 = 0.2;
/// and it lies within this many pixels of that place,
const MAX_MOVE_PIXELS: f32 = 0.3;
/// plus this share of the feature's size.
const MAX_MOVE_SIZES: f32 = 0.2;

/// The correspondences of `patches`, each moved to where its surroundings fit best, if they fit well.
///
/// The patch is taken from the coarser image, where it spans more of the scene, and its point there stays.
/// `planes` are the unfiltered `greys` on the device.
pub fn correspondences(
    context: &Context,
    greys: &[Grey; 2],
    planes: [&GreyPlane; 2],
    patches: &[Patch],
) -> Result<Vec<Correspondence>> {
    let reversed =
        quantile(patches.iter().map(|patch| patch.surface.affine.determinant().into()), 0.5) < Some(0.8);
    let either_way = |pairing: Pairing| if reversed { pairing.reversed() } else { pairing };
    let starts: Vec<Pairing> = patches
        .iter()
        .map(|Patch { correspondence, surface }| {
            either_way(Pairing { from: correspondence.a, to: correspondence.b, affine: surface.affine })
        })
        .collect();
    let [from, to] = if reversed { [1, 0] } else { [0, 1] };
    let fits = least_squares::refine(context, [planes[from], planes[to]], &starts)?;
    let moved =
        |((Patch { correspondence, .. }, start), fit): ((&Patch, &Pairing), least_squares::Fitted)| {
            let zoom = start.affine.determinant().abs().sqrt();
            let good = fit.score > MIN_SCORE
                && fit.error < MAX_ERROR
                && (fit.pairing.to - start.to).norm()
                    < zoom * (MAX_MOVE_PIXELS + MAX_MOVE_SIZES * correspondence.size)
                && greys[from].holds_data_around(start.from.into(), REACH as f32)
                && greys[to].holds_data_around(start.to.into(), REACH as f32 * zoom);
            let Pairing { from: a, to: b, .. } = either_way(if good { fit.pairing } else { *start });
            Correspondence { a, b, ..*correspondence }
        };
    Ok(patches.iter().zip(&starts).zip(fits).map(moved).collect())
}
