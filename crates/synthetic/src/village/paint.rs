//! The colours of surfaces and of the sky.

use nalgebra::Vector3;

use super::Part;
use super::facet::Hit;
use super::noise::fractal;

/// The unit vector towards the sun, which casts no shadows.
const SUN: Vector3<f64> = Vector3::new(-0.36, -0.48, 0.8);
/// The share of the light that comes from all sides.
const AMBIENT: f64 = 0.72;
/// The size in metres of the coarsest detail of a texture.
const COARSEST_DETAIL: f64 = 1.2;
/// The range of one octave, as a share of the way from a material's dark colour to its light one.
const OCTAVE_RANGE: f64 = 0.42;
/// A pixel that sees a surface at a slant averages up to this many samples along its footprint.
const MAX_TAPS: usize = 6;
/// The size of the finest detail of clouds, as a share of their coarsest.
const FINEST_CLOUD: f64 = 0.16;
const ZENITH: Vector3<f64> = Vector3::new(62.0, 116.0, 204.0);
const HAZE: Vector3<f64> = Vector3::new(182.0, 204.0, 226.0);
const CLOUD: Vector3<f64> = Vector3::new(228.0, 229.0, 232.0);

/// A texture that varies between two colours. It is blank if they are the same.
#[derive(Clone, Copy)]
pub struct Material {
    pub part: Part,
    dark: [u8; 3],
    light: [u8; 3],
}

impl Material {
    pub const fn new(part: Part, dark: [u8; 3], light: [u8; 3]) -> Self {
        Self { part, dark, light }
    }
}

/// The mean colour over the footprint of a pixel that spans `pixel_angle`. Only water depends on the `moment`.
pub fn surface(hit: &Hit, pixel_angle: f64, moment: usize) -> Vector3<f64> {
    let Hit { facet, distance, point, direction } = hit;
    let Material { part, dark, light } = facet.material;
    let seed = usize::from(facet.number) + if part == Part::Pond { moment } else { 0 };
    // The footprint is an ellipse, whose long axis lies along the ray.
    let (width, stretch) = (distance * pixel_angle / COARSEST_DETAIL, -1.0 / facet.normal.dot(direction));
    let taps = ((stretch + 0.5) as usize).min(MAX_TAPS);
    let spacing = width * stretch / taps as f64;
    let (centre, step) = (facet.flatten(point) / COARSEST_DETAIL, facet.flatten(direction) * spacing);
    let place = |tap: usize| centre + step * (tap as f64 - (taps - 1) as f64 / 2.0);
    let sum: f64 = (0..taps).map(|tap| fractal(seed, place(tap), spacing.max(width))).sum();
    let [dark, light] = [dark, light].map(|colour| Vector3::from(colour).cast::<f64>());
    let lighting = AMBIENT + (1.0 - AMBIENT) * facet.normal.dot(&SUN);
    dark.lerp(&light, 0.5 + OCTAVE_RANGE * sum / taps as f64) * lighting
}

/// A gradient with soft clouds, which depends on the `direction` alone.
pub fn sky(direction: &Vector3<f64>) -> Vector3<f64> {
    let elevation = direction.z.max(0.0);
    // The clouds are laid out on a dome, and thin out towards the horizon.
    let density = fractal(0, direction.xy() * 2.5 / (elevation + 0.3), FINEST_CLOUD);
    let cover = (1.2 * density + 0.2).clamp(0.0, 1.0) * (5.0 * elevation).min(1.0);
    HAZE.lerp(&ZENITH, elevation * (2.0 - elevation)).lerp(&CLOUD, cover * cover * (3.0 - 2.0 * cover))
}
