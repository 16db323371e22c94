//! What a matched pair says beyond its tie points: the map for a warp, and control points for GDAL.

use std::sync::Arc;

use fearless_simd::Level;
use nalgebra::Vector2;
use tiepoint_core::{Error, RefusalKind, Result};
use tiepoint_image::tiling::Rect;

use super::result::{flipped_if, steps_warning};
use super::support::{self, Support};
use super::{PairMatch, verdict};
use crate::geometry::{Field, Freedom, Match, ModelKind, Problem};

/// A displacement field that misses held-out points by more pixels than this would smear an image.
const MAX_WARP_ERROR: f64 = 1.0;
/// A smaller share of the overlap that is left empty is worth no warning.
const NOTABLE_SHARE: f64 = 0.005;
/// The window of control points is found on this many places along each axis of B,
const WINDOW_LATTICE: usize = 65;
/// and anchors stand on this many,
const ANCHOR_LATTICE: usize = 9;
/// if a polynomial through the tie points is in doubt at this share of them. Less is only a rim.
const ANCHORED_SHARE: f64 = 0.25;

/// Where each pixel of the first image lies in the second.
#[derive(Clone, Debug)]
#[doc(alias("displacement field", "warp"))]
pub struct Mapping {
    field: Field,
    is_flipped: bool,
    /// `None` if it holds everywhere.
    support: Option<Arc<Support>>,
    /// If it is a field of displacements, its error on points that were held out of its fit.
    pub held_out_rms_px: Option<f64>,
    /// Where it may be wrong or has no answer, one line each.
    pub warnings: Vec<String>,
}

impl Mapping {
    /// The place in B of a place in A. It is NaN so far from the tie points that the model may be more than
    /// about a pixel off, and [`Warped`](tiepoint_image::warp::Warped) then leaves that place empty.
    pub fn b_from_a(&self, a: [f64; 2]) -> [f64; 2] {
        let a = self.field.frame.point(0, a.into());
        if self.holds_at(a) { self.pixel_of_b(self.field.transfer(a)) } else { [f64::NAN; 2] }
    }

    fn holds_at(&self, a: Vector2<f64>) -> bool {
        self.support.as_ref().is_none_or(|support| support.holds_at(a))
    }

    /// Those of `count` × `count` places all over B where it holds, each with its place in A by the matrix.
    fn held_places(&self, count: usize) -> Vec<Match> {
        let in_b = support::lattice(self.field.frame.size(1) / 2.0, count);
        let places = in_b.filter_map(|b| Some(Match { a: self.field.base.transfer_back(b)?, b }));
        places.filter(|place| self.holds_at(place.a)).collect()
    }

    fn window(&self, matches: &[Match]) -> Rect {
        let (size, places) = (self.field.frame.pixel_size(1), self.held_places(WINDOW_LATTICE));
        let along =
            |axis: usize| places.iter().chain(matches).map(move |place| self.pixel_of_b(place.b)[axis]);
        let step = |axis: usize| size[axis] as f64 / (WINDOW_LATTICE - 1) as f64;
        // The casts saturate.
        let start = |axis: usize| (along(axis).fold(f64::INFINITY, f64::min) - step(axis)) as usize;
        let end = |axis: usize| (along(axis).fold(0.0, f64::max) + step(axis) + 1.0) as usize;
        Rect { start: [0, 1].map(start), end: [0, 1].map(|axis| end(axis).min(size[axis])) }
    }

    fn anchors(&self, matches: &[Match]) -> Vec<([f64; 2], [f64; 2])> {
        let polynomial = Support::of_matrix(&self.field, matches, Freedom::Quadratic);
        let places: Vec<Vector2<f64>> =
            self.held_places(ANCHOR_LATTICE).iter().map(|place| place.a).collect();
        if polynomial.share_lacking(&places) < ANCHORED_SHARE {
            return Vec::new();
        }
        let anchor = |a| (self.field.frame.pixels(0, a).into(), self.pixel_of_b(self.field.transfer(a)));
        places.into_iter().filter(|&a| !polynomial.holds_at(a)).map(anchor).collect()
    }

    fn pixel_of_b(&self, b: Vector2<f64>) -> [f64; 2] {
        flipped_if(self.is_flipped, &self.field.frame, self.field.frame.pixels(1, b).into())
    }
}

/// What keeps a program that fits its own model to the tie points from stretching it.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ControlLimits {
    /// The part of B around all places where our model holds.
    pub window: Rect,
    /// Places in A and in B by our model, where it holds but a polynomial through the tie points would not.
    pub anchors: Vec<([f64; 2], [f64; 2])>,
}

impl PairMatch {
    /// What lays the second image on the first. A fundamental matrix does not say, so a local model is fitted.
    ///
    /// Fails with [`Error::NoReliableResult`] if a matrix explains under half of many matches, or a local
    /// model misses held-out points by more than a pixel.
    pub fn mapping(&self) -> Result<Mapping> {
        self.mapping_with_kind().map_err(Error::without_kind)
    }

    /// As [`mapping`](Self::mapping), with the kind of a refusal.
    #[doc(hidden)]
    pub fn mapping_with_kind(&self) -> Result<Mapping> {
        let smears = |cause: String| {
            Err(RefusalKind::PoorFit.error(format!("{cause}. Without --warp the tie points are written")))
        };
        let mut mapping = self.unchecked_mapping();
        match mapping.held_out_rms_px {
            None if verdict::is_partial(self.matches, self.verified) => {
                let kind = self.model.kind;
                return smears(format!(
                    "the {kind} model leaves most matches out, so a warp by it would be wrong there; try --model local"
                ));
            }
            Some(error) if error > MAX_WARP_ERROR * mapping.field.base.zoom().max(1.0) => {
                return smears(format!(
                    "no smooth field lays B on A: it misses held-out tie points by {error:.1} px RMS, so a warp would smear the image; \
                     orthorectify with an elevation model, or try --method ncc with more --points"
                ));
            }
            _ => {}
        }
        let lacking = |support: &Arc<Support>| support.share_lacking(&support::overlap(&mapping.field));
        if let Some(share) = mapping.support.as_ref().map(lacking).filter(|&share| share > NOTABLE_SHARE) {
            mapping.warnings.push(format!(
                "{:.0}% of the overlap has no tie point nearby, so the model may be pixels off there and the warp is \
                 left empty; --preview shows where, and a simpler --model reaches further",
                100.0 * share
            ));
        }
        Ok(mapping)
    }

    fn unchecked_mapping(&self) -> Mapping {
        let matches = self.in_frame();
        let (field, held_out_rms_px, warnings) = if self.model.kind == ModelKind::Fundamental {
            let (field, held_out) =
                Problem { simd: Level::new(), frame: &self.field.frame, matches: &matches, seed: 0 }.field();
            (field, Some(held_out.rms), Vec::from_iter(steps_warning(held_out)))
        } else {
            (self.field.clone(), self.held_out_rms_px, Vec::new())
        };
        let support = match held_out_rms_px {
            Some(error) => Some(Support::of_field(&field, &matches, error)),
            None => self.freedom.map(|freedom| Support::of_matrix(&field, &matches, freedom)),
        };
        Mapping {
            field,
            is_flipped: self.is_flipped,
            support: support.map(Arc::new),
            held_out_rms_px,
            warnings,
        }
    }

    /// The limits on the tie points' use as ground control points.
    #[doc(hidden)]
    pub fn control_limits(&self) -> ControlLimits {
        let (mapping, matches) = (self.unchecked_mapping(), self.in_frame());
        ControlLimits { window: mapping.window(&matches), anchors: mapping.anchors(&matches) }
    }
}
