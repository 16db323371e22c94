//! GPS heights that drift while the photos are taken.
//!
//! A steady drift leaves no residual, since the block tilts to follow it. It shows only in that the cameras climb, while
//! they keep their height if the block stands as its photos suggest.

use nalgebra::{UnitQuaternion, Vector3};
use tiepoint_geometry::Similarity;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::shape::{Spread, mean, median, root_mean_square};
use tiepoint_scene::SparseModel;

use super::Survey;
use super::measurement::Measurement;
use super::network::{Kind, Network};
use super::upright::{self, Cue};

/// A drift spreads the heights by at most so many of their stated standard deviations.
const MAX_DRIFT: f64 = 3.0;
/// It tilts a block by at most so many degrees. Cameras that climb more steeply follow a wall.
const MAX_TILT: f64 = 30.0;
/// The cameras keep their height if less than this share of that spread remains.
const MAX_REMAINING_SHARE: f64 = 0.5;

/// A drift that was taken out of the fixes.
#[derive(Clone, Copy, Debug)]
pub struct Drift {
    /// How far it had tilted the block, in radians.
    pub angle: f64,
    /// What gives the tilt in its place.
    pub cue: Cue,
}

impl Network {
    /// If plain GPS has tilted a fitted flight by a drift, stands it upright and corrects the heights of the fixes to match.
    /// It `is_line` if the positions left its roll open.
    pub fn remove_drift(&mut self, model: &mut SparseModel, survey: &Survey, is_line: bool) -> Option<Drift> {
        if self.of_kind(Kind::Rtk).chain(self.of_kind(Kind::Control)).next().is_some() {
            return None;
        }
        let stated =
            median(self.of_kind(Kind::Gps).map(|fix| fix.deviations.z).filter(|own| own.is_finite()))?;
        let middle = mean(model.images.iter().map(|image| image.centre()));
        let centres: Vec<_> = model.images.iter().map(|image| image.centre() - middle).collect();
        let spread = Spread::of(centres.iter().copied());
        let (up, cue) = upright::up(model, &survey.captures, is_line.then_some(&spread.axes[0]));
        let climb = |up: Vector3<f64>| root_mean_square(centres.iter().map(|centre| centre.dot(&up)));
        let (by_gps, by_cue) = (climb(Vector3::z())?, climb(up)?);
        let could_be_drift = (cue.deviation() * spread.deviations.x..MAX_DRIFT * stated).contains(&by_gps);
        // On the ground, a camera climbs and pitches with the road.
        if cue == Cue::Horizon || !could_be_drift || by_cue > MAX_REMAINING_SHARE * by_gps {
            return None;
        }
        let rotation = UnitQuaternion::rotation_between(&up, &Vector3::z())
            .filter(|own| own.angle() < MAX_TILT.to_radians())?;
        let pose = Pose::rotation_wrt_point(rotation, middle.into());
        self.transform(model, &Similarity { pose, scale: 1.0 });
        for fix in self.constraints.iter_mut().filter(|own| own.kind == Kind::Gps) {
            if let Measurement::Position { position, .. } = &mut fix.measurement {
                position.z += centres[fix.subject].dot(&(up - Vector3::z()));
            }
        }
        Some(Drift { angle: rotation.angle(), cue })
    }
}
