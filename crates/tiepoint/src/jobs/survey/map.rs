//! The map that control points are on, in lengths that a survey can be fitted to.

use std::borrow::Cow;

use tiepoint_cloud::CommonFrame;

use crate::{Cloud, CoordinateSystem, Error, Reprojection, Result, Unit};

/// The length in metres over which a projection's scale factor is measured.
const BASELINE: f64 = 100.0;

pub struct Map {
    /// The system of the output, and the one in which the fit is made.
    pub frame: CommonFrame,
    /// The scale factor of a projection that was chosen here, and otherwise 1.
    scale_factor: f64,
}

impl Map {
    /// The map of `points` in `system`, and those points in its frame.
    pub fn of(system: CoordinateSystem, points: Vec<[f64; 3]>) -> Result<(Self, Vec<[f64; 3]>)> {
        let (mut cloud, mut scale_factor) = (Cloud::new(points), 1.0);
        cloud.coordinate_system = Some(system.clone());
        if system.is_web_mercator() {
            cloud.reproject(&CoordinateSystem::from_epsg(4326))?;
        }
        if let Some(degrees) = cloud.coordinate_system.clone().filter(CoordinateSystem::is_geographic) {
            let local = CommonFrame::of(&cloud)?;
            let unknown = || {
                Error::InvalidInput(format!(
                    "the datum of {} is not known; give its well-known text",
                    system.label()
                ))
            };
            let local = local.working_system().ok_or_else(unknown)?;
            let first = cloud.points[0];
            let zone = degrees.utm_zone([first[0], first[1]]).ok_or_else(unknown)?;
            let (to_local, to_zone) = (Reprojection::new(&degrees, local)?, Reprojection::new(local, &zone)?);
            let [x, y, _] = to_local.apply(first).ok_or_else(unknown)?;
            let [from, to] =
                [0.0, BASELINE].map(|east| to_zone.apply([x + east, y, 0.0]).unwrap_or([f64::NAN; 3]));
            scale_factor = (to[0] - from[0]).hypot(to[1] - from[1]) / BASELINE;
            cloud.reproject(&zone)?;
        }
        let (frame, mut cloud) = (CommonFrame::of(&cloud)?, Cow::Owned(cloud));
        frame.enter(&mut cloud)?;
        Ok((Self { frame, scale_factor }, cloud.into_owned().points))
    }

    /// The map's lengths to one of the scans', which are in the `scans` frame, as far as the two systems tell.
    pub fn scale_from(&self, scans: &CommonFrame) -> f64 {
        let metres = |frame: &CommonFrame| frame.working_system()?.horizontal_unit().map(Unit::size);
        let units = metres(scans).zip(metres(&self.frame)).map_or(1.0, |(scans, map)| scans / map);
        // Scans in a projection of their own have about that scale factor already.
        let is_projected = scans.target().is_some_and(|own| !own.is_local() && !own.is_geographic());
        if is_projected { units } else { units * self.scale_factor }
    }
}
