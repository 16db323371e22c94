//! Two images to verified tie points.
//!
//! There are two routes. `photos` holds both images whole on the device, matches SIFT features, verifies them,
//! and matches again, guided by the model. `scene` finds a rough map on overviews, and then goes through tiles,
//! by correlation or by SIFT. Both test each `link` against its `neighbours`, and end in a `verdict`.

mod contradiction;
mod contrast;
mod coverage;
mod grid;
mod guided;
mod link;
mod mirror;
mod neighbours;
mod options;
mod photos;
mod refine;
#[cfg(test)]
mod rendered;
mod result;
mod scene;
mod stamp;
pub(crate) mod stored;
#[cfg(test)]
mod tests;
mod verdict;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Backend, Context, Result};
use tiepoint_image::{Band, Image, Whole, wallis};

pub use self::contradiction::Contradiction;
pub use self::coverage::Coverage;
pub use self::options::{MatchOptions, Method};
pub(crate) use self::photos::sift_options;
pub use self::result::{Mapping, PairMatch, TiePoint};
pub(crate) use self::scene::Maps;
pub use self::scene::{MapShift, Overview, perform_tile};
pub(crate) use self::verdict::MIN_SUPPORT;
use crate::geometry::ModelKind;
use crate::{correlation, descriptors, harris, least_squares, sift};

/// The kernels of verification.
pub static KERNELS: [&Module; 2] = [&neighbours::cuda::KERNELS, &guided::cuda::KERNELS];
const HEADER: (&str, &str) = ("pair.cuh", include_str!("pair.cuh"));

/// An image with more pixels goes through in tiles, and is no photo of a block.
pub const MAX_PHOTO_PIXELS: usize = 1 << 26;
/// One matrix suits two scenes if it keeps this share of their matches.
const EXPLAINED: f64 = 0.8;

/// Finds the tie points between two images.
///
/// Fails with [`Error::NoReliableResult`](tiepoint_core::Error::NoReliableResult) and a reason if the
/// images are blank, unrelated or barely overlap.
pub fn match_images(context: &Context, a: &Image, b: &Image, options: &MatchOptions) -> Result<PairMatch> {
    match_bands(context, [Band::of(a), Band::of(b)], options)
}

/// As [`match_images`], for one band of each, with masks, and for images of any size.
pub fn match_bands(context: &Context, bands: [Band; 2], options: &MatchOptions) -> Result<PairMatch> {
    options.validate()?;
    bands.iter().try_for_each(Band::validate)?;
    context.install(|| {
        load_kernels(context, options.method)?;
        let maps = Maps::of(&bands);
        if !maps.are_mirrored() {
            return Ok(maps.annotate(by_either_route(context, bands, &maps, options)?));
        }
        let height = bands[1].size(1)[1];
        let flipped_maps = maps.with_b_moved(&mirror::flip(height));
        let pair =
            mirror::with_b_flipped(bands, |bands| by_either_route(context, bands, &flipped_maps, options))?;
        Ok(maps.annotate(pair.with_b_flipped(height)))
    })
}

fn by_either_route(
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
    match are_photos.then(as_photos).transpose()? {
        Some(pair) if !needs_field(&pair) => Ok(pair),
        _ => scene::run(context, bands, maps, options),
    }
}

/// Together, so that those that are not in the cache yet compile in parallel.
fn load_kernels(context: &Context, method: Method) -> Result<()> {
    let Backend::Cuda(gpu) = context.lead().backend() else { return Ok(()) };
    let correlating = [&wallis::KERNELS, &harris::KERNELS, &correlation::KERNELS];
    let own = if method == Method::Ncc { &correlating[..] } else { &[] };
    context.stage("open", || {
        gpu.load(
            &[&sift::KERNELS[..], &[&descriptors::KERNELS, &least_squares::KERNELS], &KERNELS, own].concat(),
        )
    })
}
