//! Makes x, y and z lengths in one unit, which every distance, voxel and normal needs.

use rayon::prelude::*;
use tiepoint_core::{Error, Result};
use tiepoint_crs::{CoordinateSystem, Reprojection};

use crate::{Cloud, Extent};

/// Within this many metres of its centre, a transverse Mercator projection keeps lengths to 1%.
const MAX_RADIUS: f64 = 900_000.0;
/// The share of a cloud in degrees that may be strays, far from the rest or off the globe.
const MAX_STRAYS: f64 = 0.02;
/// A cloud whose heights spread this many times as far as its x and y has those in another unit. A degree is about
/// 100,000 m, and the slenderest masts have a ratio of 100, as their shaft alone.
const MIN_DEGREE_RATIO: f64 = 100.0;
/// The points that are looked at to tell.
const SAMPLES: usize = 1024;

/// The conversion of a cloud in degrees, or with heights in another unit than x and y.
pub(crate) struct Lengths(Reprojection);

impl Lengths {
    /// `None` if the cloud's coordinates are lengths in one unit already.
    pub fn of(cloud: &Cloud) -> Result<Option<Self>> {
        let systems = cloud.coordinate_system.as_ref().zip(cloud.cartesian_system()?);
        systems.map(|(own, cartesian)| Reprojection::new(own, &cartesian).map(Self)).transpose()
    }

    /// NaN for a point that is no place on the globe.
    pub fn point(&self, point: [f64; 3]) -> [f64; 3] {
        self.0.apply(point).unwrap_or([f64::NAN; 3])
    }

    /// A cloud of nothing but the converted `points`.
    pub fn cloud(&self, points: &[[f64; 3]]) -> Cloud {
        Cloud::new(points.par_iter().with_min_len(1 << 10).map(|&point| self.point(point)).collect())
    }
}

impl Cloud {
    /// Carries the cloud to another coordinate system, with its normals, its viewpoint and its poses.
    ///
    /// Returns the [warnings](Reprojection::warnings) of the conversion. Fails if the cloud has no system, if the two
    /// cannot be converted, or if a point lies outside either; the cloud may then be partly moved.
    pub fn reproject(&mut self, to: &CoordinateSystem) -> Result<Vec<String>> {
        let missing = || Error::InvalidInput("the cloud has no coordinate system; name it with --crs".into());
        let reprojection = Reprojection::new(self.coordinate_system.as_ref().ok_or_else(missing)?, to)?;
        self.apply_reprojection(&reprojection, to).map(|()| reprojection.warnings().to_vec())
    }

    pub(crate) fn apply_reprojection(
        &mut self,
        reprojection: &Reprojection,
        to: &CoordinateSystem,
    ) -> Result<()> {
        let from = self.coordinate_system.replace(to.clone());
        if reprojection.is_identity() {
            return Ok(());
        }
        self.map_positions(|point| {
            reprojection.apply(point).ok_or_else(|| {
                let (from, to) = (from.as_ref().map(CoordinateSystem::label).unwrap_or_default(), to.label());
                Error::InvalidInput(format!(
                    "the point {point:?} of {from} has no place in {to}; check the coordinate system"
                ))
            })
        })
    }

    /// Fails unless x, y and z are lengths in one unit, as far as that can be told.
    #[doc(hidden)]
    pub fn require_lengths(&self) -> Result<()> {
        let Some((own, _)) = self.coordinate_system.as_ref().zip(self.cartesian_system()?) else {
            return Ok(());
        };
        Err(Error::InvalidInput(format!(
            "x, y and z in {} are not lengths in one unit; reproject the cloud first",
            own.label()
        )))
    }

    /// The system in which to measure this cloud, unless its own has lengths in one unit.
    pub(crate) fn cartesian_system(&self) -> Result<Option<CoordinateSystem>> {
        let Some(system) = &self.coordinate_system else { return self.require_no_degrees().map(|()| None) };
        if !system.is_geographic() {
            return Ok(system.cartesian_near([0.0; 2]));
        }
        let centre = Extent::of(self)?.centre;
        let cartesian = system.cartesian_near([centre.x, centre.y]);
        let reprojection = cartesian.as_ref().and_then(|cartesian| Reprojection::new(system, cartesian).ok());
        let is_near = |point| {
            reprojection.as_ref().and_then(|own| own.apply(point)).is_some_and(|[x, ..]| x.abs() < MAX_RADIUS)
        };
        // Some writers put missed returns at 0, 0.
        let sample: Vec<_> = self.sample().into_iter().filter(|point| point[..2] != [0.0; 2]).collect();
        if sample.iter().filter(|&&point| !is_near(point)).count() as f64 > MAX_STRAYS * sample.len() as f64 {
            return Err(Error::InvalidInput(format!(
                "the cloud is in {}, but is not a region of up to 1,800 km in degrees; check its coordinate system, or project it",
                system.label()
            )));
        }
        Ok(cartesian)
    }

    /// Fails if a cloud with no coordinate system is plainly in degrees.
    fn require_no_degrees(&self) -> Result<()> {
        let sample = Cloud::new(self.sample().into_iter().filter(|point| point[..2] != [0.0; 2]).collect());
        let Some([low, high]) = sample.bounds() else { return Ok(()) };
        let [width, depth, height] = [0, 1, 2].map(|axis| high[axis] - low[axis]);
        let (side, reach) = (width.max(depth), [0, 1].map(|axis| low[axis].abs().max(high[axis].abs())));
        let is_on_globe = reach[0].max(reach[1]) <= 360.0 && reach[0].min(reach[1]) <= 90.0;
        let is_off_centre = reach[0].max(reach[1]) > 2.0 * side;
        if is_on_globe && is_off_centre && width.min(depth) > 0.0 && height > MIN_DEGREE_RATIO * side {
            return Err(Error::InvalidInput(format!(
                "x and y span {side:.6} and z spans {height:.1}, so x and y seem to be degrees; name the coordinate \
                 system, as in --crs EPSG:4326, or give --crs local if they are lengths"
            )));
        }
        Ok(())
    }

    /// Finite points from all over the list.
    fn sample(&self) -> Vec<[f64; 3]> {
        let stretches = self.points.chunks(self.points.len().div_ceil(SAMPLES).max(1));
        stretches
            .filter_map(|own| own.iter().find(|point| point.iter().all(|value| value.is_finite())).copied())
            .collect()
    }
}
