//! Two scenes of any size to their tie points, a tile at a time.
//!
//! | File | Does |
//! |---|---|
//! | `guess` | A rough map from overviews: the georeferencing (`maps`), corrected by correlation, or else SIFT |
//! | `view` | Reduces the finer scene, and finds the window of B that a tile of A shows |
//! | `search` | Goes through the tiles, `by_correlation` or `by_features`, and tests the correspondences against their neighbours |
//! | `ground` | Keeps the correspondences on the ground where a second motion shows, such as `cloud`, which the faint `texture` beside its edges or in the `background` reveals, or a motion that changes with `brightness` |
//!
//! While the rough map is in more doubt than a search can cover, it is improved at a size in between.

mod background;
mod brightness;
mod by_correlation;
mod by_features;
mod cloud;
mod ground;
mod guess;
mod maps;
mod search;
#[cfg(test)]
mod tests;
mod texture;
mod view;

use tiepoint_core::{Context, Error, Result, quantile};
use tiepoint_image::{Band, Grey};

use self::ground::Motions;
pub(super) use self::ground::is_distant_view;
use self::guess::{COARSE, Guess};
pub use self::maps::{MapShift, Maps};
pub use self::search::perform_tile;
use self::search::{Agreed, Search};
pub use self::view::Overview;
use self::view::{Level, View};
use super::correspondence::{Correspondence, in_frame};
use super::grid::Grid;
use super::result::{Law, Record};
use super::route::EXPLAINED;
use super::{Coverage, MatchOptions, Method, PairMatch, contrast, verdict};
use crate::correlation::PATCH_RADIUS;
use crate::geometry::{Field, Frame, HeldOut, ModelKind, Problem, scattered};

const OVERVIEW_PIXELS: usize = 1 << 20;
const DEFAULT_POINTS: usize = 10_000;
/// Each size on the way down is this many times the last.
const DESCENT: usize = 3;
/// The kind of model is chosen on this many correspondences.
const CHOICE_CORRESPONDENCES: usize = 1500;
/// Thresholds allow for the long tail of errors that features of all sizes have. Patches of one size need this share.
const ONE_SIZE: f64 = 0.75;
/// A matrix is enough if it misses by less than this many pixels RMS,
const ENOUGH_RMS: f64 = 0.3;
/// or by less than this many times a field's error.
const ENOUGH_OVER_FIELD: f64 = 1.5;

/// Correspondences that are further apart than this many pixels do not share one chance peak of the correlation.
const INDEPENDENT: f32 = 3.0 * PATCH_RADIUS as f32;
/// A correspondence of a field needs so many such correspondences within as many times that distance, or as many mean spacings.
const COMPANY: usize = 3;

/// What matching the images whole has given.
pub(super) enum AsPhotos {
    Untried,
    /// A model that leaves much of the scenes unexplained.
    Unfit(PairMatch),
    /// A result that stands, if its motion is the ground's.
    Fit(PairMatch),
}

/// The pair, and what every step needs of it.
struct Scenes<'a> {
    context: &'a Context,
    bands: [Band<'a>; 2],
    maps: &'a Maps,
    options: &'a MatchOptions,
    frame: Frame,
    overviews: &'a [Overview<'a>; 2],
    greys: [Grey<'a>; 2],
}

pub(super) fn run(
    context: &Context,
    bands: [Band; 2],
    maps: &Maps,
    options: &MatchOptions,
    as_photos: AsPhotos,
) -> Result<PairMatch> {
    let overview = |side: usize| Overview::of(&bands[side], OVERVIEW_PIXELS);
    let (a, b) = context.stage("overview", || Ok(rayon::join(|| overview(0), || overview(1))))?;
    let (frame, overviews) = (Frame::new(bands.map(|band| band.size(1))), &[a?, b?]);
    let greys = overviews.each_ref().map(|overview| Grey::of(&overview.image));
    let scenes = Scenes { context, bands, maps, options, frame, overviews, greys };
    let motions = match &as_photos {
        AsPhotos::Untried => Motions::default(),
        AsPhotos::Unfit(pair) | AsPhotos::Fit(pair) => scenes.motions(pair)?,
    };
    match as_photos {
        AsPhotos::Fit(pair) if motions.cloud.is_none() && motions.ground.is_none() => Ok(pair),
        _ => scenes.in_tiles(motions),
    }
}

impl Scenes<'_> {
    fn in_tiles(&self, motions: Motions) -> Result<PairMatch> {
        let Self { context, options, .. } = *self;
        let wallis = options.wallis.map_or_else(
            || Ok(options.method == Method::Ncc || contrast::wants_wallis(&self.greys)?),
            Ok::<_, Error>,
        )?;
        let guess = motions.ground.as_ref().map_or_else(
            || Guess::new(self),
            |correspondences| Ok(Guess::of_correspondences(self, correspondences)),
        )?;
        let guess = self.descend(guess, wallis)?;
        let level = Level::new(context, self.bands.map(View::full), &guess.field, 1);
        let search = Search {
            stage: "tiles",
            method: options.method,
            points: options.points.unwrap_or(DEFAULT_POINTS),
            radius: guess.radius(&level).0,
            wallis,
            refine: options.refine != Some(false),
        };
        let found = search.run(&level, self.frame.pixel_size(0))?;
        let (found, warning) = if ground::may_have_depth(self.maps, options) {
            (found, None)
        } else {
            self.on_ground(&search, found, motions.cloud)?
        };
        context.stage("verify", || self.conclude(found, wallis, warning))
    }

    /// Improves `guess` at ever larger sizes, until a search at full size covers its doubt.
    fn descend(&self, mut guess: Guess, wallis: bool) -> Result<Guess> {
        let (context, views) = (self.context, self.bands.map(View::full));
        let mut factor = self.overviews[0].factor.min(self.overviews[1].factor);
        while self.options.method == Method::Ncc
            && factor >= 2 * DESCENT
            && !guess.radius(&Level::new(context, views, &guess.field, 1)).1
        {
            factor /= DESCENT;
            let level = Level::new(context, views, &guess.field, factor);
            let search =
                Search { points: 4 * COARSE.points, radius: guess.radius(&level).0, wallis, ..COARSE };
            guess = Guess::of_correspondences(
                self,
                &search.run(&level, self.frame.pixel_size(0))?.found.correspondences,
            );
        }
        Ok(guess)
    }

    fn conclude(
        &self,
        Agreed { found, matches }: Agreed,
        wallis: bool,
        warning: Option<String>,
    ) -> Result<PairMatch> {
        let Self { context, maps, options, ref frame, .. } = *self;
        let (law, correspondences, mut warnings) =
            lay_down(context, frame, found.correspondences, maps, options)?;
        warnings.extend(warning);
        let coverage = |side: usize, points: &mut dyn Iterator<Item = _>| {
            Coverage::of(Some(&self.greys[side]), self.overviews[side].factor, frame.pixel_size(side), points)
        };
        // The georeferencing vouches for a sliver that content alone could not.
        if maps.b_from_a().is_none() {
            verdict::require_span(
                &correspondences,
                coverage,
                options.model.is_some() && 2 * correspondences.len() < matches,
            )?;
        }
        let coverage = [0, 1].map(|side| {
            coverage(side, &mut correspondences.iter().map(|correspondence| correspondence.point(side)))
        });
        let record =
            Record { wallis, features: found.features, matches, verified: correspondences.len(), warnings };
        Ok(PairMatch::new(context.simd(), frame, correspondences, law, coverage, record))
    }
}

/// The model for correspondences that agree with their neighbours, those that it keeps, and any warnings.
fn lay_down(
    context: &Context,
    frame: &Frame,
    correspondences: Vec<Correspondence>,
    maps: &Maps,
    options: &MatchOptions,
) -> Result<(Law, Vec<Correspondence>, Vec<String>)> {
    let matches = in_frame(frame, &correspondences);
    let all = Problem { simd: context.simd(), frame, matches: &matches, seed: options.seed };
    if options.model == Some(ModelKind::Local) {
        return Ok(local(&all, &correspondences, options.method, all.field()));
    }
    let some = scattered(&matches, CHOICE_CORRESPONDENCES);
    let Some(choice) = Problem { matches: &some, ..all }.choose(options.model) else {
        return verdict::unrelated(correspondences.len(), 0, options.model);
    };
    let mut estimate = all.improve(&choice.estimate);
    if options.method == Method::Ncc {
        estimate.threshold *= ONE_SIZE;
    }
    let inliers = all.inliers(&estimate, &correspondences);

    let misses = estimate.fit.residuals(all.simd, &some);
    // What two in three stay within stands for the RMS, whatever the outliers.
    let missed = quantile(misses.into_iter(), 0.67).unwrap_or(0.0) / frame.pixel;
    let (planar, partial) =
        (estimate.fit.kind.is_planar(), (inliers.len() as f64) < EXPLAINED * correspondences.len() as f64);
    if options.model.is_none() && (partial || missed > ENOUGH_RMS || !planar) {
        let (field, held_out) = all.field();
        if partial || if planar { missed > ENOUGH_OVER_FIELD * held_out.rms } else { maps.both_placed() } {
            return Ok(local(&all, &correspondences, options.method, (field, held_out)));
        }
    }
    if inliers.len() < verdict::MIN_SUPPORT.max(correspondences.len() / 10) {
        return verdict::unrelated(correspondences.len(), inliers.len(), options.model);
    }
    let warnings = verdict::warnings(&choice, some.len(), inliers.len() * some.len() / correspondences.len());
    Ok((Law::Plain(estimate), inliers, warnings))
}

/// The local model that was `fitted` to `all` of the `correspondences`, without isolated clumps of them. Patches that overlap
/// agree even on a chance peak, and a field would pass through it where a matrix would reject it.
fn local(
    all: &Problem,
    correspondences: &[Correspondence],
    method: Method,
    fitted: (Field, HeldOut),
) -> (Law, Vec<Correspondence>, Vec<String>) {
    let size = all.frame.pixel_size(0);
    let independent = INDEPENDENT * fitted.0.base.zoom().recip().round().max(1.0) as f32;
    let spacing = ((size[0] * size[1]) as f32 / correspondences.len() as f32).sqrt();
    let grid = Grid::new(size, correspondences.iter().map(|correspondence| correspondence.a), 1.0);
    let has_company = |correspondence: &&Correspondence| {
        let mut count = 0;
        let reach = COMPANY as f32 * independent.max(spacing);
        grid.within(correspondence.a, reach, |_, squared| {
            count += usize::from(squared > independent * independent)
        });
        count >= COMPANY
    };
    let kept: Vec<Correspondence> = correspondences.iter().filter(has_company).copied().collect();
    if method != Method::Ncc || kept.len() == correspondences.len() || kept.len() < verdict::MIN_SUPPORT {
        return (Law::Local(fitted.0, fitted.1), correspondences.to_vec(), Vec::new());
    }
    let (field, held_out) = Problem { matches: &in_frame(all.frame, &kept), ..*all }.field();
    (Law::Local(field, held_out), kept, Vec::new())
}
