//! Holding the verified pairs against the poses.

use std::borrow::Cow;

use rayon::prelude::*;
use tiepoint_core::Result;
use tiepoint_geometry::two_view::RelativePose;

use super::Block;
use crate::mapper::group::Pair;
use crate::mapper::lenses::focal_length;
use crate::mapper::tracks;

/// A pair is judged by this many matches. It contradicts the model if less than the first share of them fit, and its
/// matches are all taken untested if the second share do.
const JUDGED_MATCHES: usize = 64;
const MIN_FITTING_SHARE: f64 = 0.5;
const CLEAN_SHARE: f64 = 0.95;

impl<'a> Block<'a> {
    /// Whether the poses put a match of a `pair` within an `angle` of its epipolar lines, or else within the gate.
    fn fits(&self, pair: &Pair, angle: Option<f64>) -> impl Fn(&[u32; 2]) -> bool {
        let posed = pair.images.map(|image| &self.model.images[image]);
        let pose = RelativePose::between(posed.map(|own| &own.camera_from_world));
        let cameras = posed.map(|own| &self.model.cameras[own.camera]);
        let images = pair.images.map(|image| self.group.images[image]);
        let gate = self.gate().pixels / focal_length(cameras[0]).min(focal_length(cameras[1]));
        move |features| {
            let rays = [0, 1].map(|side| images[side].ray(cameras[side], features[side] as usize));
            let deviation =
                (0..2).map(|side| images[side].deviation(features[side] as usize)).fold(0.0, f32::max);
            let limit = angle.unwrap_or(gate * f64::from(deviation));
            rays[0].zip(rays[1]).is_some_and(|(a, b)| pose.distance(&[a, b]) < limit)
        }
    }

    /// The share of a `pair`'s matches that [fit](Self::fits); `None` unless both photos are registered.
    fn fitting_share(&self, pair: &Pair, angle: Option<f64>) -> Option<f64> {
        let judged =
            pair.images.iter().all(|&image| self.registered[image]).then(|| pair.sample(JUDGED_MATCHES))?;
        Some(
            judged.filter(self.fits(pair, angle)).count() as f64 / pair.sample(JUDGED_MATCHES).count() as f64,
        )
    }

    /// Whether most matches of a `pair` lie within an `angle` of their epipolar lines; `None` unless both photos are registered.
    pub fn holds(&self, pair: &Pair, angle: f64) -> Option<bool> {
        Some(self.fitting_share(pair, Some(angle))? >= MIN_FITTING_SHARE)
    }

    /// From all pairs, without the matches that the poses contradict.
    pub(super) fn rebuild_tracks(&mut self) -> Result<()> {
        let usable = |pair: &Pair<'a>| match self.fitting_share(pair, None) {
            Some(share) if share < MIN_FITTING_SHARE => Cow::default(),
            Some(share) if share < CLEAN_SHARE => {
                pair.verified.matches.iter().copied().filter(self.fits(pair, None)).collect()
            }
            _ => Cow::Borrowed(&pair.verified.matches[..]),
        };
        self.tracks = self.context.stage("tracks", || {
            let matches: Vec<_> = self.group.pairs.par_iter().map(usable).collect();
            Ok(tracks::build(
                &self.group,
                self.group.pairs.iter().zip(&matches).map(|(pair, own)| (pair.images, &**own)),
            ))
        })?;
        Ok(())
    }
}
