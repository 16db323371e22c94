//! Photos without tags that one camera seems to have taken.
//!
//! Each such photo starts with a camera of its own. That leaves their distances loose and allows no further lens terms,
//! so poses are up to ten times less accurate. The mapper therefore tries one camera for all of one size.

use std::collections::BTreeMap;

use tiepoint_core::quantile;
use tiepoint_geometry::Intrinsics;
use tiepoint_scene::{Calibration, InitialCamera};

use super::lenses::{focal_length, is_adjustable};

/// At least so many cameras are merged.
const MIN_CAMERAS: usize = 3;
/// A focal length stands out if it differs from their median by this share, and by so many times the median difference.
const MIN_STRAY_SHARE: f64 = 0.015;
const STRAY_FACTOR: f64 = 5.0;

/// A camera that may be the same as others.
#[derive(Clone, Copy)]
pub struct Member {
    pub camera: usize,
    /// The most typical of those others.
    pub typical: usize,
    /// Whether its focal length stands out among them.
    pub stands_out: bool,
}

/// The `adjusted` cameras that may be the same as others. `photos` counts the registered photos of each.
pub fn alike(initial: &[InitialCamera], adjusted: &[Intrinsics], photos: &[usize]) -> Vec<Member> {
    let mut kinds = BTreeMap::<_, Vec<usize>>::new();
    for (index, camera) in initial.iter().enumerate() {
        if photos[index] == 1 && camera.calibration == Calibration::Guessed && is_adjustable(camera) {
            kinds.entry((camera.intrinsics.size(), camera.intrinsics.model().id())).or_default().push(index);
        }
    }
    let compared = |cameras: Vec<usize>| {
        let median = quantile(cameras.iter().map(|&own| focal_length(&adjusted[own])), 0.5)?;
        let difference = |own: &usize| (focal_length(&adjusted[*own]) / median).ln().abs();
        let limit = MIN_STRAY_SHARE.max(STRAY_FACTOR * quantile(cameras.iter().map(difference), 0.5)?);
        let typical = *cameras.iter().min_by(|a, b| difference(a).total_cmp(&difference(b)))?;
        Some(Vec::from_iter(cameras.iter().map(|&camera| Member {
            camera,
            typical,
            stands_out: difference(&camera) > limit,
        })))
    };
    kinds
        .into_values()
        .filter(|cameras| cameras.len() >= MIN_CAMERAS)
        .filter_map(compared)
        .flatten()
        .collect()
}
