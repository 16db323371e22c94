//! Painted heads of known shape, for tests, benchmarks and pictures.

use nalgebra::{Rotation3, Vector2, Vector3};
use tiepoint_core::{Context, Result, seeded_rng};
use tiepoint_geometry::OrbitCamera;
use tiepoint_image::Image;
use tiepoint_image::synthetic::Texture;
use tiepoint_mesh::raster::cover;
use tiepoint_mesh::subdivide;

use crate::FaceOptions;
use crate::fit::fairing::sites;
use crate::fit::surface::normals;
use crate::layout::{LAYOUT, POINTS, unrolled};
use crate::train::normal;

type Colour = Vector3<f64>;

const SKIN: Colour = Colour::new(222.0, 172.0, 146.0);
const HAIR: Colour = Colour::new(66.0, 48.0, 38.0);
const BACKDROP: Colour = Colour::new(196.0, 204.0, 212.0);
/// The skull and the neck, which stand behind the face.
const ELLIPSOIDS: [Ellipsoid; 2] = [
    Ellipsoid { centre: [0.0, 22.0, -92.0], radii: [80.0, 88.0, 92.0], colour: HAIR },
    Ellipsoid {
        centre: [0.0, -110.0, -85.0],
        radii: [54.0, 130.0, 56.0],
        colour: Colour::new(128.0, 92.0, 78.0),
    },
];

struct Ellipsoid {
    centre: [f64; 3],
    radii: [f64; 3],
    colour: Colour,
}

/// A head that is drawn from the prior.
pub struct Head {
    /// In millimetres. The first are the 78 points.
    pub vertices: Vec<Vector3<f64>>,
    triangles: Vec<[u32; 3]>,
    /// Where each vertex is on the unrolled mean face, which is what is painted.
    sheet: Vec<Vector2<f64>>,
    seed: u64,
}

impl Head {
    /// Each `seed` gives another shape and other freckles.
    pub fn new(context: &Context, seed: u64) -> Result<Self> {
        let (mut rng, mut points) = (seeded_rng(seed), LAYOUT.shapes[0].clone());
        for mode in &LAYOUT.shapes[1..] {
            let weight = f64::from(normal(&mut rng, 1.0));
            points.iter_mut().zip(mode).for_each(|(point, by)| *point += by * weight);
        }
        let options = FaceOptions { levels: 4, ..Default::default() }.subdivision();
        let (mesh, sites) =
            (subdivide(context, &LAYOUT.mesh(&points), &options)?.mesh, sites(context, &options)?);
        let vertices = mesh
            .vertices
            .iter()
            .zip(&sites)
            .map(|(vertex, site)| Vector3::from(vertex) + site.fairing)
            .collect();
        Ok(Self {
            vertices,
            triangles: mesh.triangles,
            sheet: sites.iter().map(|site| unrolled(&site.place)).collect(),
            seed,
        })
    }

    /// A photo of `size` from 80 cm, with the nose turned right by `yaw` degrees; and the 78 points in it.
    pub fn photo(&self, yaw: f64, size: [usize; 2]) -> (Image, Vec<[f64; 2]>) {
        let (rotation, scale) =
            (Rotation3::from_axis_angle(&Vector3::y_axis(), yaw.to_radians()), size[1] as f64 / 330.0);
        let (principal_point, translation) =
            (Vector2::from(size).cast() / 2.0, Vector2::new(40.0 * yaw.to_radians().sin(), -10.0) * scale);
        let camera =
            OrbitCamera { rotation, principal_point, translation, scale, inverse_distance: 1.0 / 800.0 };
        let mut pixels = vec![(f32::MIN, BACKDROP.map(|band| band as u8)); size[0] * size[1]];
        let mut draw = |vertices: &[Vector3<f64>],
                        triangles: &[[u32; 3]],
                        lift: f64,
                        paint: &dyn Fn([usize; 3], Vector3<f64>) -> Colour| {
            let (normals, light) = (normals(vertices, triangles), Vector3::new(0.0, 0.45, 0.9).normalize());
            for corners in triangles.iter().map(|triangle| triangle.map(|vertex| vertex as usize)) {
                let seen = corners.map(|vertex| camera.project(&vertices[vertex]));
                cover(&seen.map(|seen| seen.0), size, |x, y, shares| {
                    let (height, pixel) = (
                        (shares.dot(&Vector3::from(seen.map(|seen| seen.1))) + lift) as f32,
                        &mut pixels[y * size[0] + x],
                    );
                    if height > pixel.0 {
                        let facing = (0..3)
                            .map(|k| rotation * normals[corners[k]] * shares[k])
                            .sum::<Vector3<f64>>()
                            .dot(&light);
                        *pixel = (
                            height,
                            (paint(corners, shares) * (0.45 + 0.55 * facing.max(0.0))).map(|band| band as u8),
                        );
                    }
                });
            }
        };
        for Ellipsoid { centre, radii, colour } in ELLIPSOIDS {
            let ball = tiepoint_mesh::synthetic::sheet(48, 24, 0, |x, y| {
                let [around, up] =
                    [f64::from(x), f64::from(y) - 12.0].map(|steps| (7.5 * steps).to_radians());
                let unit = [up.cos() * around.sin(), up.sin(), up.cos() * around.cos()];
                [0, 1, 2].map(|axis| centre[axis] + radii[axis] * unit[axis])
            });
            draw(
                &ball.vertices.iter().map(Vector3::from).collect::<Vec<_>>(),
                &ball.triangles,
                0.0,
                &|_, _| colour,
            );
        }
        draw(&self.vertices, &self.triangles, 40.0, &|corners, shares| {
            self.paint((0..3).map(|k| self.sheet[corners[k]] * shares[k]).sum())
        });
        let bytes: Vec<u8> = pixels.iter().flat_map(|pixel| <[u8; 3]>::from(pixel.1)).collect();
        let points = self.vertices[..POINTS].iter().map(|point| camera.project(point).0.into()).collect();
        (Image::new(size[0], size[1], 3, bytes).expect("a photo is within the limits"), points)
    }

    fn paint(&self, place: Vector2<f64>) -> Colour {
        // Both halves have the features of the left.
        let (at, point) = (Vector2::new(-place.x.abs(), place.y), |index: usize| self.sheet[index]);
        let sides = |line: &'static [usize]| {
            line.windows(2).map(|ends| (point(ends[0]), point(ends[1]) - point(ends[0])))
        };
        let away = |line| {
            let from = |(start, along): (Vector2<f64>, Vector2<f64>)| {
                (at - start - along * ((at - start).dot(&along) / along.norm_squared()).clamp(0.0, 1.0))
                    .norm()
            };
            sides(line).map(from).fold(f64::MAX, f64::min)
        };
        let inside = |ring| {
            sides(ring)
                .map(|(start, along)| (at - start).perp(&along) / along.norm())
                .fold(f64::MAX, f64::min)
        };
        let (eye, pupil) = (inside(&[33, 34, 35, 36, 37, 38, 33]) + 0.6, (at - point(39)).norm());
        // Each layer's colour, and how far within it the place is, in widths of its soft edge.
        let layers = [
            (SKIN * 0.8, (7.0 - away(&[33, 34, 35, 36])) / 7.0),
            (HAIR * 1.2, (3.8 - away(&[28, 29, 30, 31])) / 2.5),
            (Colour::new(226.0, 220.0, 214.0), eye / 0.5),
            (Colour::new(84.0, 72.0, 54.0), eye.min(5.6 - pupil) / 0.5),
            (Colour::repeat(20.0), eye.min(2.2 - pupil) / 0.5),
            (HAIR * 0.6, (1.0 - away(&[33, 34, 35, 36])) / 0.7),
            (SKIN * 0.72, (1.6 - away(&[41, 42, 43])) / 2.0),
            (
                HAIR,
                (3.0 - (at - point(43) - Vector2::new(2.0, 2.5))
                    .component_mul(&Vector2::new(0.7, 1.3))
                    .norm())
                    / 1.5,
            ),
            (
                Colour::new(196.0, 122.0, 116.0),
                (inside(&[49, 50, 23, 25, 51, 49]).max(-away(&[23, 25])) + 1.0) / 1.2,
            ),
            (Colour::new(96.0, 48.0, 48.0), (1.1 - away(&[49, 24])) / 0.8),
        ];
        let colour =
            layers.iter().fold(SKIN, |under, (over, within)| under.lerp(over, within.clamp(0.0, 1.0)));
        colour * (0.93 + 0.14 * Texture(self.seed).at(3.0 * place.x + 900.0, 3.0 * place.y + 900.0) / 255.0)
    }
}
