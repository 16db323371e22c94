//! Two scenes of any size to their tie points, a tile at a time.
//!
//! | File | Does |
//! |---|---|
//! | `guess` | A rough map from overviews: the georeferencing (`maps`), corrected by correlation, or else SIFT |
//! | `view` | Reduces the finer scene, and finds the window of B that a tile of A shows |
//! | `search` | Goes through the tiles, `by_correlation` or `by_features`, and tests the links against their neighbours |
//!
//! While the rough map is in more doubt than a search can cover, it is improved at a size in between.

mod by_correlation;
mod by_features;
mod guess;
mod maps;
mod search;
#[cfg(test)]
mod tests;
mod view;

use tiepoint_core::{Context, Error, Result, quantile};
use tiepoint_image::{Band, Grey};

use self::guess::{COARSE, Guess};
pub use self::maps::{MapShift, Maps};
pub use self::search::perform_tile;
use self::search::{Agreed, Search};
pub use self::view::Overview;
use self::view::{Level, View};
use super::link::{Link, in_frame};
use super::result::{Law, Record};
use super::route::EXPLAINED;
use super::{Coverage, MatchOptions, Method, PairMatch, contrast, verdict};
use crate::geometry::{Frame, Match, ModelKind, Problem, spread};

const OVERVIEW_PIXELS: usize = 1 << 20;
const DEFAULT_POINTS: usize = 10_000;
/// Each size on the way down is this many times the last.
const DESCENT: usize = 3;
/// The kind of model is chosen on this many links.
const CHOICE_LINKS: usize = 1500;
/// Thresholds allow for the long tail of errors that features of all sizes have. Patches of one size need this share.
const ONE_SIZE: f64 = 0.75;
/// A matrix that misses by less than this many pixels RMS, or than this factor times a field's error, is enough.
const ENOUGH: (f64, f64) = (0.3, 1.5);

pub(super) fn run(
    context: &Context,
    bands: [Band; 2],
    maps: &Maps,
    options: &MatchOptions,
) -> Result<PairMatch> {
    let (sizes, overview) =
        (bands.map(|band| band.size(1)), |side: usize| Overview::of(&bands[side], OVERVIEW_PIXELS));
    let (a, b) = context.stage("overview", || Ok(rayon::join(|| overview(0), || overview(1))))?;
    let (frame, overviews) = (Frame::new(sizes), [a?, b?]);
    let greys = overviews.each_ref().map(|overview| Grey::of(&overview.image));
    let wallis = options.wallis.map_or_else(
        || Ok(options.method == Method::Ncc || contrast::wants_wallis(&greys)?),
        Ok::<_, Error>,
    )?;

    let (mut guess, doubts) = Guess::new(context, &frame, &overviews, maps, options.seed)?;
    let views = bands.map(View::full);
    let mut factor = overviews[0].factor.min(overviews[1].factor);
    while options.method == Method::Ncc
        && factor >= 2 * DESCENT
        && !guess.radius(&Level::new(context, views, &guess.field, 1)).1
    {
        factor /= DESCENT;
        let level = Level::new(context, views, &guess.field, factor);
        let search = Search { points: 4 * COARSE.points, radius: guess.radius(&level).0, wallis, ..COARSE };
        guess =
            Guess::through(context, &frame, &in_frame(&frame, &search.run(&level, sizes[0])?.found.links));
    }
    let level = Level::new(context, views, &guess.field, 1);
    let (points, refine) = (options.points.unwrap_or(DEFAULT_POINTS), options.refine != Some(false));
    let search = Search {
        stage: "tiles",
        method: options.method,
        points,
        radius: guess.radius(&level).0,
        wallis,
        refine,
    };
    let Agreed { found, matches } = search.run(&level, sizes[0])?;

    context.stage("verify", || {
        let (law, links, mut warnings) = lay_down(context, &frame, found.links, maps, options)?;
        warnings.extend(doubts);
        let coverage = |side: usize, points: &mut dyn Iterator<Item = _>| {
            Coverage::of(Some(&greys[side]), overviews[side].factor, sizes[side], points)
        };
        // The georeferencing vouches for a sliver that content alone could not.
        if maps.b_from_a().is_none() {
            verdict::require_span(&links, coverage, options.model.is_some() && 2 * links.len() < matches)?;
        }
        let coverage = [0, 1].map(|side| coverage(side, &mut links.iter().map(|link| link.point(side))));
        let record = Record { wallis, features: found.features, matches, verified: links.len(), warnings };
        Ok(PairMatch::new(context.simd(), &frame, links, law, coverage, record))
    })
}

/// The model for links that agree with their neighbours, those that it keeps, and any warnings.
fn lay_down(
    context: &Context,
    frame: &Frame,
    links: Vec<Link>,
    maps: &Maps,
    options: &MatchOptions,
) -> Result<(Law, Vec<Link>, Vec<String>)> {
    let matches = in_frame(frame, &links);
    let all = Problem { simd: context.simd(), frame, matches: &matches, seed: options.seed };
    if options.model == Some(ModelKind::Local) {
        let (field, held_out) = all.field();
        return Ok((Law::Local(field, held_out), links, Vec::new()));
    }
    // The links come tile by tile, and a search wants its first few spread out.
    let mut some: Vec<(usize, Match)> = spread(&matches, CHOICE_LINKS).enumerate().collect();
    some.sort_by_key(|(index, _)| index.reverse_bits());
    let some: Vec<Match> = some.into_iter().map(|(_, seen)| seen).collect();
    let Some(choice) = Problem { matches: &some, ..all }.choose(options.model) else {
        return verdict::unrelated(links.len(), 0, options.model);
    };
    let mut estimate = all.improve(&choice.estimate);
    if options.method == Method::Ncc {
        estimate.threshold *= ONE_SIZE;
    }
    let inliers = all.inliers(&estimate, &links);

    let misses = estimate.fit.residuals(all.simd, &some);
    // What two in three stay within stands for the RMS, whatever the outliers.
    let missed = quantile(misses.into_iter(), 0.67).unwrap_or(0.0) / frame.pixel;
    let (planar, partial) =
        (estimate.fit.kind.is_planar(), (inliers.len() as f64) < EXPLAINED * links.len() as f64);
    if options.model.is_none() && (partial || missed > ENOUGH.0 || !planar) {
        let (field, held_out) = all.field();
        if partial || if planar { missed > ENOUGH.1 * held_out.rms } else { maps.both_placed() } {
            return Ok((Law::Local(field, held_out), links, Vec::new()));
        }
    }
    if inliers.len() < verdict::MIN_SUPPORT.max(links.len() / 10) {
        return verdict::unrelated(links.len(), inliers.len(), options.model);
    }
    let warnings = verdict::warnings(&choice, some.len(), inliers.len() * some.len() / links.len());
    Ok((Law::Plain(estimate), inliers, warnings))
}
