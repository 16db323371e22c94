//! Where a flight lies on the Earth. Its world is the tangent frame at one point, with x east, y north and z up.
//!
//! That point is near the edge of its UTM zone, so the grid's scale and the convergence of its meridians matter.

use nalgebra::Vector3;
use tiepoint_crs::{CoordinateSystem, Reprojection};

/// The EPSG code of the site's UTM zone.
pub const EPSG: u16 = 32632;
const WGS_84: u16 = 4326;
/// Of the origin, in degrees and in metres above the ellipsoid.
const LATITUDE: f64 = 46.5;
const LONGITUDE: f64 = 11.7;
const HEIGHT: f64 = 900.0;
const SEMI_MAJOR_AXIS: f64 = 6_378_137.0;
const SQUARED_ECCENTRICITY: f64 = 0.006_694_379_990_14;
/// Each step of the latitude gains more than two digits.
const LATITUDE_STEPS: usize = 6;

/// The latitude and longitude in degrees of a `point`, and its height above the ellipsoid of WGS 84.
pub fn geodetic(point: &Vector3<f64>) -> [f64; 3] {
    // Its distances from the Earth's axis and from the equator's plane. The first has a part in the origin's meridian, and x.
    let (sine, cosine) = LATITUDE.to_radians().sin_cos();
    let along_normal = prime_vertical(sine) + HEIGHT + point.z;
    let in_meridian = along_normal * cosine - point.y * sine;
    let from_equator = (along_normal - SQUARED_ECCENTRICITY * prime_vertical(sine)) * sine + point.y * cosine;
    let from_axis = in_meridian.hypot(point.x);
    let latitude = (0..LATITUDE_STEPS).fold(LATITUDE.to_radians(), |latitude, _| {
        (from_equator + SQUARED_ECCENTRICITY * prime_vertical(latitude.sin()) * latitude.sin())
            .atan2(from_axis)
    });
    let height = from_axis / latitude.cos() - prime_vertical(latitude.sin());
    [latitude.to_degrees(), LONGITUDE + point.x.atan2(in_meridian).to_degrees(), height]
}

/// The easting and northing of a `point` in the zone [`EPSG`], and its height above the ellipsoid.
pub fn on_map(point: &Vector3<f64>) -> Vector3<f64> {
    let [latitude, longitude, height] = geodetic(point);
    let [from, to] = [WGS_84, EPSG].map(CoordinateSystem::from_epsg);
    let projected =
        Reprojection::new(&from, &to).ok().and_then(|to_map| to_map.apply([longitude, latitude, height]));
    projected.expect("the site lies in its zone").into()
}

/// The radius of curvature across the meridian, at a latitude with this `sine`.
fn prime_vertical(sine: f64) -> f64 {
    SEMI_MAJOR_AXIS / (1.0 - SQUARED_ECCENTRICITY * sine * sine).sqrt()
}
