//! A true Cartesian frame beside a map.

use crate::definition::Definition;
use crate::horizontal::{Horizontal, Kind};
use crate::{CoordinateSystem, Reprojection, Unit};

/// The length, in the map's unit, over which the axes and the distortion are measured.
const BASELINE: f64 = 100.0;

type Vector = [f64; 3];

/// A Cartesian frame in metres that touches a map at one point: x runs along the grid's x there, and z is up.
///
/// A map is not Cartesian: its grid stretches lengths but not heights, and it lays the curved Earth flat. For a local
/// system the frame is a translation, in that system's unit.
pub struct TangentFrame {
    /// From the map to geocentric coordinates on its datum, and back.
    geocentric: Option<[Reprojection; 2]>,
    origin: Vector,
    axes: [Vector; 3],
    distortion: f64,
}

impl TangentFrame {
    /// At `origin` on a `map`. `None` if that is neither projected nor local, or has no such place.
    pub fn new(map: &CoordinateSystem, origin: Vector) -> Option<Self> {
        let horizontal = map.definition().horizontal;
        if horizontal.kind == Kind::Local {
            let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
            return Some(Self { geocentric: None, origin, axes, distortion: 0.0 });
        }
        let datum = horizontal.datum.filter(|_| horizontal.kind == Kind::Projected)?;
        let horizontal =
            Horizontal::from_parts("geocentric", datum, Kind::Geocentric.plain_projection()?, Unit::METRE);
        let earth = CoordinateSystem::Text(Definition { horizontal, ..Definition::default() }.to_wkt()?);
        let [to_earth, to_map] = [Reprojection::new(map, &earth).ok()?, Reprojection::new(&earth, map).ok()?];
        let centre = to_earth.apply(origin)?;
        let step = |axis: usize| {
            let mut end = origin;
            end[axis] += BASELINE;
            Some(difference(to_earth.apply(end)?, centre))
        };
        let [x, y, z] = [step(0)?, step(1)?, step(2)?];
        let up = normalized(z);
        let north = normalized(cross(up, x));
        let axes = [cross(north, up), north, up];
        let lengths = [dot(x, axes[0]), dot(y, north), dot(z, up)];
        let distortion = (0..3).map(|axis| (lengths[axis] / lengths[(axis + 1) % 3] - 1.0).abs());
        let distortion = distortion.fold(0.0, f64::max);
        Some(Self { geocentric: Some([to_earth, to_map]), origin: centre, axes, distortion })
    }

    /// The greatest share by which the map's scale differs between two of its axes at the origin. It is 0.0004 in the
    /// middle of a UTM zone, and more than 1 if the grid is a mirror image.
    pub fn distortion(&self) -> f64 {
        self.distortion
    }

    /// Where a `point` of the map is in this frame; `None` outside the projection.
    pub fn locate(&self, point: Vector) -> Option<Vector> {
        let point = self.geocentric.as_ref().map_or(Some(point), |[to_earth, _]| to_earth.apply(point))?;
        Some(self.axes.map(|axis| dot(axis, difference(point, self.origin))))
    }

    /// The inverse of [`locate`](Self::locate).
    pub fn to_map(&self, point: Vector) -> Option<Vector> {
        let point = [0, 1, 2].map(|row| self.origin[row] + dot(self.axes.map(|axis| axis[row]), point));
        self.geocentric.as_ref().map_or(Some(point), |[_, to_map]| to_map.apply(point))
    }
}

fn difference(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

fn normalized(vector: Vector) -> Vector {
    let length = dot(vector, vector).sqrt();
    vector.map(|value| value / length)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(system: &str, origin: Vector) -> Option<TangentFrame> {
        TangentFrame::new(&system.parse().unwrap(), origin)
    }

    #[test]
    fn a_kilometre_of_utm_is_longer_on_the_ground_and_falls_away() {
        let frame = frame("EPSG:32632", [5e5, 5e6, 0.0]).unwrap();
        let [x, y, z] = frame.locate([501_000.0, 5e6, 0.0]).unwrap();
        assert!((x - 1000.4).abs() < 1e-3 && y.abs() < 1e-3 && (z + 0.0783).abs() < 1e-3, "{x} {y} {z}");
        let miss = difference(frame.to_map([x, y, z]).unwrap(), [501_000.0, 5e6, 0.0]);
        assert!(dot(miss, miss) < 1e-10 && (frame.distortion() - 4e-4).abs() < 1e-6);
    }

    #[test]
    fn feet_become_metres_on_any_datum() {
        for (system, origin, metres) in [
            ("EPSG:2263", [1e6, 2e5, 50.0], 30.48),
            ("EPSG:27700", [4e5, 3e5, 50.0], 100.0),
            ("EPSG:27572", [6e5, 2.2e6, 50.0], 100.0),
            ("+proj=tmerc +lon_0=9 +ellps=bessel", [0.0, 5e6, 50.0], 100.0),
            ("local", [1.0, 2.0, 3.0], 100.0),
        ] {
            let (frame, point) = (frame(system, origin).unwrap(), origin.map(|value| value + 100.0));
            let found = frame.locate(point).unwrap();
            assert!(found.iter().all(|value| (value / metres - 1.0).abs() < 1e-3), "{system} {found:?}");
            let miss = difference(frame.to_map(found).unwrap(), point);
            assert!(dot(miss, miss) < 1e-8, "{system} {miss:?}");
        }
    }

    #[test]
    fn degrees_have_no_frame_and_web_mercator_is_distorted() {
        assert!(frame("EPSG:4326", [9.0, 45.0, 0.0]).is_none());
        assert!(frame("EPSG:3857", [1e6, 5.6e6, 0.0]).unwrap().distortion() > 0.3);
    }
}
