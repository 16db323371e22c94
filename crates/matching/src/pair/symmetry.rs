//! Two photos of the opposite halves of something symmetric, such as the wings of a palace.
//!
//! Each window and each pavilion is symmetric too, so it matches its counterpart, and all of those matches lie on
//! epipolar lines. But the parts come in reverse order. Parallax can also change the order of two things, so a
//! reversed pair is refused only if the mirror image of one photo matches the other as well.

use std::borrow::Cow;

use tiepoint_core::{RefusalKind, Result};

use super::correspondence::{self, Correspondence, Side};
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
    if reversed_share(ties) < REVERSED_SHARE {
        return Ok(());
    }
    let mirrored = mirrored_support(pair)?;
    if (mirrored as f64) < COMPARABLE * support as f64 {
        return Ok(());
    }
    Err(RefusalKind::LookAlike.error(format!(
        "{support} matches join parts that come in reverse order, and the mirror image of B has {mirrored}: the images seem to show \
         the opposite halves of something symmetric; add photos in between and use `tiepoint match-all`, or flip an image that is mirrored"
    )))
}

/// Of the area in A of the triangles between `ties`, the share whose corners run the other way round in B.
fn reversed_share(ties: &[Correspondence]) -> f32 {
    let sample: Vec<Correspondence> = spread(ties, SAMPLE_SIZE).collect();
    let (mut reversed, mut all) = (0.0, f32::MIN_POSITIVE);
    for (index, first) in sample.iter().enumerate() {
        for (index, second) in sample[..index].iter().enumerate() {
            for third in &sample[..index] {
                let in_a = (second.a - first.a).perp(&(third.a - first.a));
                let in_b = (second.b - first.b).perp(&(third.b - first.b));
                all += in_a.abs();
                reversed += if in_a * in_b < 0.0 { in_a.abs() } else { 0.0 };
            }
        }
    }
    reversed / all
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
    let correspondences = correspondence::distinct(
        &sides,
        correspondence::by_descriptors(pair.context, [a.features, &on_device])?,
    );
    let verified = unless_refused(Pair { sides, ..*pair }.verify(&correspondences))?;
    Ok(verified.map_or(0, |(_, patches)| patches.len()))
}
