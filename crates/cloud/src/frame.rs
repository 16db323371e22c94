//! The one coordinate system in which several clouds are registered.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use tiepoint_core::Result;
use tiepoint_crs::{CoordinateSystem, Reprojection};

use crate::Cloud;

/// The system of a target cloud, and the Cartesian one that stands in for it while clouds are moved.
///
/// A rigid motion is one only where x, y and z are lengths in one unit. So a target in degrees, or with heights in
/// another unit, is registered in a Cartesian system, and the results are carried back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommonFrame {
    target: Option<CoordinateSystem>,
    cartesian: Option<CoordinateSystem>,
}

/// The way of one file's coordinates into a [`CommonFrame`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Conversion {
    /// The file's own system, and the one that it is reprojected to. `None` if it states none.
    reprojection: Option<[CoordinateSystem; 2]>,
    /// The system whose units it then takes, if nothing else is known between the two.
    units_of: Option<CoordinateSystem>,
    /// What the user should know, one line each.
    pub notes: Vec<String>,
}

impl CommonFrame {
    /// The frame of `target`.
    pub fn of(target: &Cloud) -> Result<Self> {
        Ok(Self { target: target.coordinate_system.clone(), cartesian: target.cartesian_system()? })
    }

    /// The target's own system.
    pub fn target(&self) -> Option<&CoordinateSystem> {
        self.target.as_ref()
    }

    /// The system in which clouds are moved.
    pub fn working_system(&self) -> Option<&CoordinateSystem> {
        self.cartesian.as_ref().or(self.target.as_ref())
    }

    /// The system in which [reported](Self::report_pose) poses act: the target's, unless that has degrees.
    pub fn system_of_poses(&self) -> Option<&CoordinateSystem> {
        self.target.as_ref().filter(|target| !target.is_geographic()).or(self.cartesian.as_ref())
    }

    /// How to bring `cloud` into the frame. A cloud with no coordinate system is taken as it is.
    pub fn conversion(&self, cloud: &Cloud) -> Result<Conversion> {
        let own_cartesian = cloud.cartesian_system()?;
        let Some(own) = &cloud.coordinate_system else { return Ok(Conversion::default()) };
        let converted = |to: &CoordinateSystem| {
            format!("it is first converted from {} to {}, where its pose applies", own.label(), to.label())
        };
        let (mut to, mut units_of, mut notes) = (own_cartesian.as_ref().unwrap_or(own), None, Vec::new());
        match self.target.as_ref().zip(self.working_system()) {
            None => notes.extend(own_cartesian.as_ref().map(converted)),
            Some((target, working)) if own.is_local() || target.is_local() => {
                let is_unchanged =
                    own_cartesian.is_none() && Reprojection::of_units(to, working).is_identity();
                let outcome =
                    if is_unchanged { "taken as they are" } else { "first converted to the target's unit" };
                let note = format!(
                    "{} cannot be transformed to {}, so its lengths are {outcome}",
                    own.label(),
                    target.label()
                );
                notes.extend((!own.same_as(target)).then_some(note));
                units_of = Some(working.clone());
            }
            Some((target, working)) => {
                let to_target = Reprojection::new(own, target)?;
                let is_moved = !to_target.is_identity() || target.is_geographic();
                notes.extend(self.system_of_poses().filter(|_| is_moved).map(converted));
                notes.extend_from_slice(to_target.warnings());
                to = working;
            }
        }
        Ok(Conversion { reprojection: Some([own.clone(), to.clone()]), units_of, notes })
    }

    /// Brings `cloud` into the frame, and returns how.
    pub fn enter(&self, cloud: &mut Cow<Cloud>) -> Result<Conversion> {
        let conversion = self.conversion(cloud)?;
        conversion.apply(cloud).map(|()| conversion)
    }

    /// Carries a cloud that has been placed in the frame to the target's own system.
    pub fn leave(&self, cloud: &mut Cloud) -> Result<()> {
        cloud.coordinate_system = self.working_system().cloned();
        self.target.as_ref().map_or(Ok(()), |target| cloud.reproject(target).map(drop))
    }

    /// The pose in the frame of a cloud that came by `conversion`, as it acts in the
    /// [system of poses](Self::system_of_poses).
    pub fn report_pose(&self, pose: &[[f64; 4]; 4], conversion: &Conversion) -> [[f64; 4]; 4] {
        let factor = self.height_factor();
        with_heights_scaled(pose, if conversion.is_of_a_system() { factor } else { 1.0 }, factor.recip())
    }

    /// The inverse of [`report_pose`](Self::report_pose).
    pub fn working_pose(&self, pose: &[[f64; 4]; 4], conversion: &Conversion) -> [[f64; 4]; 4] {
        let factor = self.height_factor();
        with_heights_scaled(pose, if conversion.is_of_a_system() { factor.recip() } else { 1.0 }, factor)
    }

    /// The frame's z for a z of 1 in the system of poses.
    fn height_factor(&self) -> f64 {
        let systems = self.system_of_poses().zip(self.cartesian.as_ref());
        systems.and_then(|(from, to)| Reprojection::of_units(from, to).scales()).map_or(1.0, |[.., z]| z)
    }
}

impl Conversion {
    /// Whether the file states a coordinate system.
    pub fn is_of_a_system(&self) -> bool {
        self.reprojection.is_some()
    }

    /// Converts a cloud of that file. One that is borrowed is copied only if its points move.
    pub fn apply(&self, cloud: &mut Cow<Cloud>) -> Result<()> {
        let Some([own, to]) = &self.reprojection else { return Ok(()) };
        let units = self.units_of.as_ref().map(|system| (Reprojection::of_units(to, system), system));
        let steps = std::iter::once((Reprojection::new(own, to)?, to)).chain(units);
        steps
            .filter(|(step, _)| !step.is_identity())
            .try_for_each(|(step, to)| cloud.to_mut().apply_reprojection(&step, to))
    }

    /// As [`apply`](Self::apply), for a cloud that is owned.
    pub fn applied(&self, cloud: Cloud) -> Result<Cloud> {
        let mut cloud = Cow::Owned(cloud);
        self.apply(&mut cloud).map(|()| cloud.into_owned())
    }
}

/// The motion that multiplies z by `before`, applies `pose`, and multiplies z by `after`.
fn with_heights_scaled(pose: &[[f64; 4]; 4], before: f64, after: f64) -> [[f64; 4]; 4] {
    let mut pose = *pose;
    pose.iter_mut().for_each(|row| row[2] *= before);
    pose[2] = pose[2].map(|value| value * after);
    pose
}
