//! Photos without tags that one camera seems to have taken.
//!
//! Each such photo starts with a camera of its own. That leaves their distances loose and allows no further lens terms,
//! so poses are up to ten times less accurate. The mapper therefore tries one camera for those that come out alike.

use std::collections::BTreeMap;

use tiepoint_core::quantile;
use tiepoint_geometry::Intrinsics;
use tiepoint_scene::{Calibration, InitialCamera};

use super::lenses::{focal_length, is_adjustable};

/// At least so many cameras are merged.
const MIN_CAMERAS: usize = 3;
/// One stays apart if its focal length differs from their median by this share, and by so many times the median difference.
const MIN_STRAY_SHARE: f64 = 0.015;
const STRAY_FACTOR: f64 = 5.0;

/// Sets of `adjusted` cameras that may be one, each with its most typical first. `photos` counts the registered photos of each.
pub fn alike(initial: &[InitialCamera], adjusted: &[Intrinsics], photos: &[usize]) -> Vec<Vec<usize>> {
    let mut kinds = BTreeMap::<_, Vec<usize>>::new();
    for (index, camera) in initial.iter().enumerate() {
        if photos[index] == 1 && camera.calibration == Calibration::Guessed && is_adjustable(camera) {
            kinds.entry((camera.intrinsics.size(), camera.intrinsics.model().id())).or_default().push(index);
        }
    }
    let without_strays = |mut members: Vec<usize>| {
        let median = quantile(members.iter().map(|&own| focal_length(&adjusted[own])), 0.5)?;
        let difference = |own: &usize| (focal_length(&adjusted[*own]) / median).ln().abs();
        let limit = MIN_STRAY_SHARE.max(STRAY_FACTOR * quantile(members.iter().map(difference), 0.5)?);
        members.retain(|own| difference(own) < limit);
        members.sort_by(|a, b| difference(a).total_cmp(&difference(b)));
        (members.len() >= MIN_CAMERAS).then_some(members)
    };
    kinds.into_values().filter_map(without_strays).collect()
}
