//! Soft cloud at many heights, found by a motion that changes with brightness.
//!
//! Such cloud has no sharp edges, and its motions fill the whole range up from the ground's, as those of a deformation
//! do. But a deformation moves dark and bright places alike. Under cloud, the correspondences of one motion are darker than
//! nearly all others.

use nalgebra::Vector2;

use crate::geometry::{Field, median};
use crate::pair::correspondence::Correspondence;
use crate::pair::verdict::MIN_SUPPORT;

/// Correspondences within this many pixels of the coarser image share a motion. Past twice as much, they clearly have another.
const SAME_MOTION: f64 = 0.3;
/// The ground moves as the georeferencing says, or else as this darkest share of the correspondences does.
const DARKEST_SHARE: f64 = 0.05;
/// A smaller share of correspondences with other motions is left to the robust fit.
const MIN_OTHER_SHARE: f64 = 0.2;
/// How often a correspondence of the ground's motion is darker than one of another. Real cloud has given 0.87 to 0.99, and
/// deformed clear scenes up to 0.81.
const MIN_DARKER_SHARE: f64 = 0.86;
/// The ground's correspondences outnumber those that nearly share their motion by this factor,
const CONCENTRATION: usize = 2;
/// and are at least so many if the georeferencing does not confirm them.
const MIN_UNCONFIRMED: usize = 100;

/// Correspondences of one motion, and the brighter ones of other motions.
pub struct Split {
    pub dark: Vec<Correspondence>,
    pub bright: Vec<Correspondence>,
    /// Whether the dark ones stand out as the ground. If not, they may be thinner cloud.
    pub is_ground: bool,
}

/// `placed` is the map that the georeferencing gives, and `brightness` the greatest level of a correspondence's patch.
pub fn split(
    placed: &Field,
    correspondences: &[Correspondence],
    brightness: impl Fn(&Correspondence) -> f32,
) -> Option<Split> {
    let pixel = placed.coarser_pixel() / placed.frame.pixel;
    let motion = |correspondence: &Correspondence| {
        (correspondence.b.cast() - placed.in_pixels(correspondence.a.cast())) / pixel
    };
    let mut rising: Vec<(f32, Correspondence)> =
        correspondences.iter().map(|correspondence| (brightness(correspondence), *correspondence)).collect();
    rising.sort_by(|one, other| one.0.total_cmp(&other.0));
    let darkest =
        rising.iter().take(MIN_SUPPORT.max((DARKEST_SHARE * correspondences.len() as f64) as usize));
    let candidates = [
        (Vector2::zeros(), MIN_SUPPORT),
        (median(darkest.map(|(_, correspondence)| motion(correspondence))), MIN_UNCONFIRMED),
    ];
    let splits = candidates.into_iter().filter_map(|(common, least)| {
        let part = |holds: fn(f64) -> bool| {
            let members =
                rising.iter().filter(|(_, correspondence)| holds((motion(correspondence) - common).norm()));
            members.copied().unzip::<f32, Correspondence, Vec<_>, Vec<_>>()
        };
        let (dark_levels, dark) = part(|miss| miss < SAME_MOTION);
        let (bright_levels, bright) = part(|miss| miss > 2.0 * SAME_MOTION);
        let is_split = dark.len() >= MIN_SUPPORT
            && bright.len() as f64 > MIN_OTHER_SHARE * correspondences.len() as f64
            && darker_share(&dark_levels, &bright_levels) > MIN_DARKER_SHARE;
        let between = correspondences.len() - dark.len() - bright.len();
        let is_ground = dark.len() >= least.max(CONCENTRATION * between);
        is_split.then_some(Split { dark, bright, is_ground })
    });
    splits.min_by_key(|split| !split.is_ground)
}

/// Of all pairs of a `dark` and a `bright` level, the share in which the first is lower. Both lists rise.
fn darker_share(dark: &[f32], bright: &[f32]) -> f64 {
    let lower: usize = bright.iter().map(|level| dark.partition_point(|other| other < level)).sum();
    lower as f64 / (dark.len() * bright.len()) as f64
}
