//! Two photos of the opposite halves of something symmetric, such as the wings of a palace.
//!
//! Each window and each pavilion is symmetric too, so it matches its counterpart, and all of those matches lie on
//! epipolar lines. But the parts come in reverse order. Parallax can also change the order of two things, so a
//! reversed pair is refused only if the mirror image of one photo matches the other as well.

use std::borrow::Cow;

use tiepoint_core::{RefusalKind, Result};

use super::correspondence::{self, Correspondence, Side};
use super::grid::Point;
use super::photos::Pair;
use super::verdict::unless_refused;
use crate::geometry::spread;
use crate::sift::{DeviceFeatures, Features};

/// The triangles between so many tie points stand for all.
const SAMPLE_SIZE: usize = 32;
/// The order is in doubt if this share of their area is reversed. Right pairs of facades have under 0.1, and opposite wings over 0.8.
const REVERSED_SHARE: f32 = 0.3;
/// The mirror image matches as well if it has this share of the pair's support.
const COMPARABLE: f64 = 0.5;

/// Fails if the `ties` of `pair`, which grew from `support` matches, join the halves of something symmetric.
pub fn require_same_half(pair: &Pair, ties: &[Correspondence], support: usize) -> Result<()> {
    if !are_reversed(spread(ties, SAMPLE_SIZE).map(|tie| [tie.a, tie.b])) {
        return Ok(());
    }
    let mirrored = mirrored_support(pair)?;
    if !is_comparable(mirrored, support) {
        return Ok(());
    }
    Err(RefusalKind::LookAlike.error(format!(
        "{support} matches join parts that come in reverse order, and the mirror image of B has {mirrored}: the images seem to show \
         the opposite halves of something symmetric; add photos in between and use `tiepoint match-all`, or flip an image that is mirrored"
    )))
}

/// Whether A matches the mirror image of B about as well as it matches B.
pub fn mirror_matches_as_well(pair: &Pair) -> Result<bool> {
    Ok(is_comparable(mirrored_support(pair)?, support(pair)?))
}

fn is_comparable(mirrored_support: usize, support: usize) -> bool {
    mirrored_support as f64 >= COMPARABLE * support as f64
}

/// Whether many of the triangles between a `sample` of tie points, by their area in A, run the other way round in B.
pub fn are_reversed(sample: impl Iterator<Item = [Point; 2]>) -> bool {
    let sample: Vec<[Point; 2]> = sample.collect();
    let (mut reversed, mut all) = (0.0, f32::MIN_POSITIVE);
    for (index, first) in sample.iter().enumerate() {
        for (index, second) in sample[..index].iter().enumerate() {
            for third in &sample[..index] {
                let [in_a, in_b] =
                    [0, 1].map(|side| (second[side] - first[side]).perp(&(third[side] - first[side])));
                all += in_a.abs();
                reversed += if in_a * in_b < 0.0 { in_a.abs() } else { 0.0 };
            }
        }
    }
    reversed / all >= REVERSED_SHARE
}

/// How many matches between A and the mirror image of B agree on one geometry.
fn mirrored_support(pair: &Pair) -> Result<usize> {
    let [a, b] = &pair.sides;
    let mirrored = Features {
        keypoints: b.keypoints.to_vec(),
        descriptors: b.features.descriptors.read()?.into_owned(),
    }
    .mirrored(b.size[0]);
    let on_device = DeviceFeatures::upload(pair.context, &mirrored)?;
    let side = |size, features, keypoints| Side {
        size,
        grey: None,
        features,
        keypoints: Cow::Borrowed(keypoints),
        grid: Default::default(),
    };
    let sides =
        [side(a.size, a.features, &a.keypoints[..]), side(b.size, &on_device, &mirrored.keypoints[..])];
    support(&Pair { sides, ..*pair })
}

/// How many matches of a `pair` agree on one geometry.
fn support(pair: &Pair) -> Result<usize> {
    let matches =
        correspondence::by_descriptors(pair.context, pair.sides.each_ref().map(|side| side.features))?;
    let verified = unless_refused(pair.verify(&correspondence::distinct(&pair.sides, matches)))?;
    Ok(verified.map_or(0, |(_, patches)| patches.len()))
}
