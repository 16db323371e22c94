//! The map that control points are on, in lengths that a survey can be fitted to.

use tiepoint_cloud::CommonFrame;

use crate::{Cloud, ControlPoint, CoordinateSystem, Error, Reprojection, Result};

/// The length in metres over which a projection's scale factor is measured.
const BASELINE: f64 = 100.0;

pub struct Map {
    /// The system of the output, and the one in which the fit is made.
    pub frame: CommonFrame,
    /// The scale factor at the site of a projection that was chosen here, and otherwise 1.
    pub scale_factor: f64,
}

impl Map {
    /// The map of `points`, whose map coordinates are in `system`. Those are brought into its frame.
    pub fn of(system: &CoordinateSystem, points: &mut [ControlPoint]) -> Result<Self> {
        let mut cloud =
            Cloud::new(points.iter().filter(|point| point.enabled).map(|point| point.map).collect());
        cloud.coordinate_system = Some(system.clone());
        if system.is_web_mercator() {
            cloud.reproject(&CoordinateSystem::from_epsg(4326))?;
        }
        let degrees = cloud.coordinate_system.clone().filter(CoordinateSystem::is_geographic);
        let scale_factor = degrees.map_or(Ok(1.0), |degrees| project_to_zone(&mut cloud, &degrees))?;
        let frame = CommonFrame::of(&cloud)?;
        let reprojection = Reprojection::new(system, frame.working_system().unwrap_or(system))?;
        for point in points {
            // A disabled point may have any coordinates.
            let lost = || {
                Error::InvalidInput(format!("the point {} has no place in {}", point.name, system.label()))
            };
            point.map =
                reprojection.apply(point.map).or((!point.enabled).then_some(point.map)).ok_or_else(lost)?;
        }
        Ok(Self { frame, scale_factor })
    }
}

/// Projects a cloud in `degrees` to its UTM zone, and returns that zone's scale factor there.
fn project_to_zone(cloud: &mut Cloud, degrees: &CoordinateSystem) -> Result<f64> {
    let unknown = || Error::InvalidInput(format!("its points have no place in {}", degrees.label()));
    let (frame, first) = (CommonFrame::of(cloud)?, cloud.points[0]);
    let (ground, zone) =
        frame.working_system().zip(degrees.utm_zone([first[0], first[1]])).ok_or_else(unknown)?;
    let [x, y, _] = Reprojection::new(degrees, ground)?.apply(first).ok_or_else(unknown)?;
    let to_zone = Reprojection::new(ground, &zone)?;
    let (from, to) =
        to_zone.apply([x, y, 0.0]).zip(to_zone.apply([x + BASELINE, y, 0.0])).ok_or_else(unknown)?;
    cloud.reproject(&zone).map(|_| (to[0] - from[0]).hypot(to[1] - from[1]) / BASELINE)
}
