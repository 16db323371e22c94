//! Two images to verified tie points.
//!
//! There are two routes. `photos` holds both images whole on the device, matches SIFT features, verifies them,
//! and matches again, guided by the model. `scene` finds a rough map on overviews, and then goes through tiles,
//! by correlation or by SIFT. Both test each `correspondence` against its `neighbours`, and end in a `verdict`.

mod contradiction;
mod contrast;
mod correspondence;
mod coverage;
mod grid;
mod guided;
mod mapping;
mod mirror;
mod neighbours;
mod options;
mod photos;
mod refine;
#[cfg(test)]
mod rendered;
mod result;
mod route;
mod scene;
mod simpler;
mod stamp;
pub(crate) mod stored;
mod support;
mod symmetry;
#[cfg(test)]
mod tests;
mod verdict;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Backend, Context, Error, Result};
use tiepoint_image::{Band, Image, wallis};

pub use self::coverage::Coverage;
pub use self::mapping::Mapping;
pub use self::options::{MatchOptions, Method};
pub(crate) use self::photos::sift_options;
pub use self::result::{PairMatch, TiePoint};
use self::route::by_either_route;
pub(crate) use self::scene::Maps;
pub use self::scene::{MapShift, Overview, perform_tile};
pub(crate) use self::verdict::MIN_SUPPORT;
use crate::{correlation, descriptors, harris, least_squares, sift};

/// The kernels of verification.
pub static KERNELS: [&Module; 2] = [&neighbours::cuda::KERNELS, &guided::cuda::KERNELS];
const HEADER: (&str, &str) = ("pair.cuh", include_str!("pair.cuh"));

/// An image with more pixels goes through in tiles, and is no photo of a block.
pub const MAX_PHOTO_PIXELS: usize = 1 << 26;

/// Finds the tie points between two images.
///
/// Fails with [`Error::NoReliableResult`] and a reason if the
/// images are blank, unrelated or barely overlap.
pub fn match_images(context: &Context, a: &Image, b: &Image, options: &MatchOptions) -> Result<PairMatch> {
    match_bands(context, [Band::of(a), Band::of(b)], options)
}

/// As [`match_images`], for one band of each, with masks, and for images of any size.
pub fn match_bands(context: &Context, bands: [Band; 2], options: &MatchOptions) -> Result<PairMatch> {
    match_bands_with_kind(context, bands, options).map_err(Error::without_kind)
}

/// As [`match_bands`], with the kind of a refusal.
pub fn match_bands_with_kind(
    context: &Context,
    bands: [Band; 2],
    options: &MatchOptions,
) -> Result<PairMatch> {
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
