//! The rough map from A to B that the tiles start from: by the georeferencing, or else by content.

use std::borrow::Cow;

use nalgebra::{Matrix3, Vector2};
use tiepoint_core::{Context, Error, RefusalKind, Result, quantile};
use tiepoint_image::Whole;

use super::Scenes;
use super::search::{Agreed, Search};
use super::view::{Level, Overview, View};
use crate::correlation::MAX_RADIUS;
use crate::geometry::{Field, Frame, Match, Problem, spread};
use crate::pair::correspondence::{Correspondence, in_frame};
use crate::pair::verdict::unless_refused;
use crate::pair::{MatchOptions, Method, photos, support};

/// Keypoints in an overview, and points sought on the way down.
const KEYPOINTS: usize = 2000;
const POINTS: usize = 1000;
/// A search goes twice as far as the map is likely to be off, and this many pixels more.
const MARGIN: f64 = 7.0;
/// A pattern repeats if this share of the corners have a strong peak beside the guess.
const REPEATING: f64 = 0.5;
/// Two maps that are within this many pixels of an overview are the same repeat of any pattern that it shows.
const SAME_MAP: f64 = 2.0;
pub const COARSE: Search = Search {
    stage: "coarse",
    method: Method::Ncc,
    points: POINTS,
    radius: MAX_RADIUS,
    wallis: true,
    refine: true,
};

#[derive(Clone)]
pub struct Guess {
    pub field: Field,
    /// How far off it is likely to be, in B's pixels.
    doubt: f64,
}

impl Guess {
    /// Fails if the scenes share no content and do not overlap, or if they fit about as well at another shift.
    pub fn new(scenes: &Scenes) -> Result<Self> {
        let &Scenes { context, ref frame, overviews, maps, options, .. } = scenes;
        let by_content = Self::by_content(context, frame, overviews, options.seed);
        let Some(b_from_a) = maps.b_from_a() else { return by_content };
        let views = overviews.each_ref().map(Overview::view);
        // The search around a field, and the support that it finds: its correspondences, by how well they correlate.
        let corrected = |field: &Field| {
            let agreed =
                unless_refused(COARSE.run(&Level::new(context, views, field, 1), frame.pixel_size(0)))?;
            Ok::<_, Error>(agreed.map(|Agreed { found, .. }| {
                let support: f32 =
                    found.correspondences.iter().map(|correspondence| correspondence.score.powi(4)).sum();
                (Self::through(context, frame, &in_frame(frame, &found.correspondences)), support)
            }))
        };
        let placed = Field::plain(*frame, frame.affine(&b_from_a));
        let by_content = unless_refused(by_content)?;
        let guess = match (corrected(&placed)?, &by_content) {
            (Some((own, _)), Some(rival)) if own.agrees_with(rival, views[1]) => own,
            // Georeferencing that is a period off locks on a repeated pattern, but finds less support there.
            (Some(own), Some(rival)) => {
                corrected(&rival.field)?.filter(|rival| rival.1 > own.1).unwrap_or(own).0
            }
            (Some((guess, _)), None) => guess,
            (None, Some(guess)) => guess.clone(),
            // The overlap may be too small to show in an overview.
            (None, None) => {
                return require_overlap(frame, &b_from_a)
                    .map(|()| Self { field: placed, doubt: f64::INFINITY });
            }
        };
        // Features that occur once tell the repeats of a pattern apart.
        if by_content.is_some_and(|other| guess.agrees_with(&other, views[1]))
            || !guess.repeats(context, views)?
        {
            return Ok(guess);
        }
        Err(RefusalKind::Ambiguous.error(
            "the scenes show a repeated pattern that fits about as well at other shifts, and no unique feature tells \
             which is right; match a larger area that includes an edge of the pattern",
        ))
    }

    /// Whether `other` is the same map over most of the overlap, as far as an `overview` of B shows.
    fn agrees_with(&self, other: &Self, overview: View) -> bool {
        let apart = support::overlap(&self.field)
            .into_iter()
            .map(|a| (self.field.transfer(a) - other.field.transfer(a)).norm());
        let pixel = self.field.coarser_pixel().max(self.field.frame.pixel * overview.scale as f64);
        quantile(apart, 0.5).is_some_and(|apart| apart < SAME_MAP * pixel)
    }

    /// Whether A also correlates well with what lies just beyond a search around the guess.
    fn repeats(&self, context: &Context, views: [View; 2]) -> Result<bool> {
        // A search goes by the pixels of A's overview.
        let beyond = 1.25 * (MAX_RADIUS * views[0].scale) as f64 * self.field.base.zoom();
        for axis in [Vector2::x(), Vector2::y()] {
            let mut beside = self.field.clone();
            beside.base.matrix.append_translation_mut(&(axis * beyond * beside.frame.pixel));
            if COARSE.strong_share(&Level::new(context, views, &beside, 1))? > REPEATING {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn by_content(context: &Context, frame: &Frame, overviews: &[Overview; 2], seed: u64) -> Result<Self> {
        let options =
            MatchOptions { max_keypoints: Some(KEYPOINTS), refine: Some(false), seed, ..Default::default() };
        let pair = photos::run(
            context.lead(),
            &overviews
                .each_ref()
                .map(|overview| &*overview.image)
                .map(|image| Whole::Host(Cow::Borrowed(image))),
            &options,
        )?;
        let point =
            |side: usize, pixel: [f64; 2]| frame.point(side, overviews[side].view().in_scene(pixel.into()));
        let matches: Vec<Match> =
            pair.tie_points.iter().map(|tie| Match { a: point(0, tie.a), b: point(1, tie.b) }).collect();
        Ok(Self::through(context, frame, &matches))
    }

    pub fn of_correspondences(scenes: &Scenes, correspondences: &[Correspondence]) -> Self {
        Self::through(scenes.context, &scenes.frame, &in_frame(&scenes.frame, correspondences))
    }

    /// Through `correspondences` that may crowd along one edge, and so take their rotation and scale from `plain`.
    pub fn parallel_to(plain: &Field, correspondences: &[Correspondence]) -> Self {
        let matches: Vec<Match> = spread(&in_frame(&plain.frame, correspondences), POINTS).collect();
        let (field, held_out) = Field::fit(plain.frame, plain.clone().centred_on(&matches).base, &matches);
        Self { field, doubt: held_out.bound }
    }

    fn through(context: &Context, frame: &Frame, matches: &[Match]) -> Self {
        let matches: Vec<Match> = spread(matches, POINTS).collect();
        let (field, held_out) = Problem { simd: context.simd(), frame, matches: &matches, seed: 0 }.field();
        Self { field, doubt: held_out.bound }
    }

    /// The radius of a search at `level`, and whether that is as far as the doubt calls for.
    pub fn radius(&self, level: &Level) -> (usize, bool) {
        let needed = 2.0 * self.doubt / level.views[1].scale as f64 + MARGIN;
        (needed.min(MAX_RADIUS as f64).ceil() as usize, needed <= MAX_RADIUS as f64 || needed.is_infinite())
    }
}

fn require_overlap(frame: &Frame, b_from_a: &Matrix3<f64>) -> Result<()> {
    let [in_a, in_b] = [0, 1].map(|side| Vector2::from(frame.pixel_size(side)).cast::<f64>());
    let (centre, half) =
        ((b_from_a * (in_a / 2.0).push(1.0)).xy(), b_from_a.fixed_view::<2, 2>(0, 0).abs() * in_a / 2.0);
    let gap = ((centre - in_b / 2.0).abs() - half - in_b / 2.0).max();
    if gap < 0.0 {
        return Ok(());
    }
    Err(RefusalKind::NoOverlap.error(format!(
        "the scenes do not overlap: by their georeferencing they lie {gap:.0} pixels of B apart, and they share no content"
    )))
}
