//! Whether a pair is matched whole, as photos, or in tiles, as scenes.

use tiepoint_core::{Context, Result};
use tiepoint_image::{Band, Whole};

use super::scene::AsPhotos;
use super::{MAX_PHOTO_PIXELS, Maps, MatchOptions, Method, PairMatch, photos, scene};
use crate::geometry::ModelKind;

/// One matrix suits two scenes if it keeps this share of their matches.
pub const EXPLAINED: f64 = 0.8;

pub fn by_either_route(
    context: &Context,
    bands: [Band; 2],
    maps: &Maps,
    options: &MatchOptions,
) -> Result<PairMatch> {
    let are_photos = options.method == Method::Sift
        && options.model != Some(ModelKind::Local)
        && bands.iter().all(|band| band.size(1).iter().product::<usize>() <= MAX_PHOTO_PIXELS);
    let as_photos = || {
        let whole = |side: usize| Whole::of(context.lead(), &bands[side]);
        let run = if maps.both_placed() { photos::run } else { photos::run_refusing_lookalikes };
        run(context.lead(), &context.stage("read", || Ok([whole(0)?, whole(1)?]))?, options)
    };
    let needs_field = |pair: &PairMatch| {
        let unexplained = pair.model.kind == ModelKind::Fundamental
            || (pair.verified as f64) < EXPLAINED * pair.matches as f64;
        unexplained && maps.both_placed() && options.model.is_none()
    };
    let mut pair = match are_photos.then(as_photos).transpose()? {
        Some(pair) if needs_field(&pair) => scene::run(context, bands, maps, options, AsPhotos::Unfit(pair))?,
        Some(pair) if scene::is_distant_view(context, &pair, maps, options) => {
            scene::run(context, bands, maps, options, AsPhotos::Fit(pair))?
        }
        Some(pair) => pair,
        None => scene::run(context, bands, maps, options, AsPhotos::Untried)?,
    };
    pair.candidates = Vec::new();
    Ok(pair.simplified(maps, options.model))
}
