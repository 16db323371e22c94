//! A shaded view of a mesh, without perspective.
//!
//! Triangles first compete for samples by depth, and then each sample is shaded once. So the cost of shading does not
//! grow with the mesh.

use nalgebra::{Rotation3, Vector2, Vector3};
use rayon::prelude::*;
use tiepoint_geometry::OrbitCamera;
use tiepoint_image::{Image, SampleType, with_samples};
use tiepoint_mesh::areas::area_normal;
use tiepoint_mesh::depth::{DepthBuffer, Hit};
use tiepoint_mesh::raster::shares;
use tiepoint_mesh::{Attribute, Mesh};

use crate::canvas::{BACKDROP, Canvas, Rectangle};

/// A pixel is the mean of this many samples along each side.
const SAMPLES: usize = 2;
pub const CLAY: [f64; 3] = [0.86, 0.81, 0.73];
/// The share of a panel that the mesh fills.
const FILLED: f64 = 0.92;

/// A mesh to draw.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    /// It passes [`Mesh::validate`].
    pub mesh: &'a Mesh,
    /// The decoded texture of each material.
    pub textures: &'a [Option<Image>],
}

/// What a surface shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    /// Its facets, in clay.
    Clay,
    /// Clay, shaded by its normals.
    Polished,
    /// Its colours and textures, if it has any, on its facets.
    Painted,
    /// Its colours and textures alone, for one that has its light in them.
    Unlit,
}

/// An orthographic view of a mesh, framed in a panel's samples.
pub struct Viewport {
    camera: OrbitCamera,
    /// The height of the mesh's middle towards the viewer.
    middle_height: f64,
    size: [usize; 2],
}

impl Viewport {
    /// Sees all of `meshes` in a panel of `size`, from `yaw` degrees around y from +z and `pitch` degrees above.
    pub fn around(meshes: &[&Mesh], [yaw, pitch]: [f64; 2], size: [usize; 2]) -> Self {
        let rotation = Rotation3::from_axis_angle(&Vector3::x_axis(), pitch.to_radians())
            * Rotation3::from_axis_angle(&Vector3::y_axis(), -yaw.to_radians());
        Self::rotated(meshes, rotation.matrix().transpose().into(), size)
    }

    /// As [`around`](Self::around), where the rows of `axes` point right, up and at the viewer.
    pub fn rotated(meshes: &[&Mesh], axes: [[f64; 3]; 3], size: [usize; 2]) -> Self {
        let rotation = Rotation3::from_matrix_unchecked(axes.into()).transpose();
        let union = |a: [Vector3<f64>; 2], b: [Vector3<f64>; 2]| [a[0].inf(&b[0]), a[1].sup(&b[1])];
        let firsts = meshes.par_iter().flat_map(|mesh| {
            let used = mesh.triangles.as_flattened().par_iter().with_min_len(1 << 14);
            used.map(move |&vertex| [rotation * Vector3::from(mesh.vertices.at(vertex as usize)); 2])
        });
        let [least, most] = firsts.reduce_with(union).expect("a mesh has a triangle");
        let (size, span) = (size.map(|side| side * SAMPLES), most - least);
        let zoom = FILLED * (size[0] as f64 / span.x).min(size[1] as f64 / span.y);
        let (scale, middle) = (if zoom.is_finite() { zoom } else { 1.0 }, (least + most) / 2.0);
        let camera = OrbitCamera {
            rotation,
            principal_point: Vector2::from(size).cast() / 2.0,
            translation: Vector2::new(-middle.x, middle.y) * scale,
            scale,
            inverse_distance: 0.0,
        };
        Self { camera, middle_height: middle.z, size }
    }

    /// In samples, with z towards the viewer.
    fn project(&self, mesh: &Mesh, vertex: u32) -> Vector3<f64> {
        let (sample, height) = self.camera.project(&mesh.vertices.at(vertex as usize).into());
        sample.push((height - self.middle_height) * self.camera.scale)
    }

    /// Fills `panel`, which has the viewport's size.
    pub fn draw(&self, canvas: &mut Canvas, panel: Rectangle, model: Model, finish: Finish) {
        let (width, light) = (self.size[0], Vector3::new(-0.35, -0.5, 0.8).normalize());
        let project = |vertex| self.project(model.mesh, vertex);
        let nearest = DepthBuffer::render(self.size, &model.mesh.triangles, project);
        let shade = |at: usize| {
            let Some(Hit { triangle, .. }) = nearest.hit(at) else {
                return Vector3::from(BACKDROP.map(f64::from));
            };
            let corners = model.mesh.triangles[triangle].map(project);
            let shares = shares(&corners.map(|corner| corner.xy()), at % width, at / width);
            let facet = area_normal(corners);
            let normal = match &model.mesh.normals {
                Some(normals) if finish == Finish::Polished => (self.camera.rotation
                    * Vector3::from(blend(model.mesh, normals, triangle, shares)))
                .component_mul(&Vector3::new(1.0, -1.0, 1.0)),
                _ => facet * facet.z.signum(),
            };
            let lit = if finish == Finish::Unlit { 1.0 } else { normal.normalize().dot(&light).max(0.0) };
            let paint =
                matches!(finish, Finish::Painted | Finish::Unlit).then(|| model.paint(triangle, shares));
            paint.flatten().unwrap_or(CLAY.into()) * (255.0 * (0.25 + 0.75 * lit))
        };
        let samples: Vec<_> = (0..width * self.size[1]).into_par_iter().map(shade).collect();
        canvas.fill(panel, |x, y| {
            let rows = (y * SAMPLES..(y + 1) * SAMPLES)
                .flat_map(|row| &samples[row * width + x * SAMPLES..][..SAMPLES]);
            rows.sum::<Vector3<f64>>().map(|sum| (sum / (SAMPLES * SAMPLES) as f64 + 0.5) as u8).into()
        });
    }
}

impl Model<'_> {
    /// The product of the material's colour, its texture and the vertices' colours; `None` if there is none of them.
    fn paint(&self, triangle: usize, shares: Vector3<f64>) -> Option<Vector3<f64>> {
        let (mesh, material) = (self.mesh, self.mesh.material_of(triangle));
        let flat =
            material.map(|material| Vector3::from_fn(|band, _| mesh.materials[material].colour[band].into()));
        let texture = material.and_then(|material| self.textures[material].as_ref()).zip(mesh.uvs.as_ref());
        let texel = texture.map(|(texture, uvs)| texel(texture, blend(mesh, uvs, triangle, shares)));
        let tint = mesh.colours.as_ref().map(|colours| blend(mesh, colours, triangle, shares));
        let tint = tint.map(|[red, green, blue, _]| Vector3::new(red, green, blue) / 255.0);
        [flat, texel, tint].into_iter().flatten().reduce(|a, b| a.component_mul(&b))
    }
}

fn blend<T: Copy + Into<f64>, const N: usize>(
    mesh: &Mesh,
    attribute: &Attribute<[T; N]>,
    triangle: usize,
    shares: Vector3<f64>,
) -> [f64; N] {
    let corners = attribute.indices(&mesh.triangles)[triangle].map(|index| attribute.values[index as usize]);
    std::array::from_fn(|part| shares.dot(&Vector3::from(corners.map(|value| value[part].into()))))
}

/// The nearest pixel of a texture that repeats.
fn texel(texture: &Image, [u, v]: [f64; 2]) -> Vector3<f64> {
    let along = |share: f64, side: usize| ((share.rem_euclid(1.0) * side as f64) as usize).min(side - 1);
    pixel(texture, along(u, texture.width()), along(1.0 - v, texture.height()))
}

/// Red, green and blue, from 0 to 1.
pub fn pixel(image: &Image, x: usize, y: usize) -> Vector3<f64> {
    let first = (y * image.width() + x) * image.bands();
    let band = |band: usize| first + if image.value_bands() >= 3 { band } else { 0 };
    let white = match image.sample_type() {
        SampleType::U8 => 255.0,
        SampleType::U16 => 65_535.0,
        _ => 1.0,
    };
    fn colour<T: Copy + Into<f64>>(values: &[T], at: [usize; 3]) -> Vector3<f64> {
        at.map(|at| values[at].into()).into()
    }
    with_samples!(image.samples(), values => colour(values, [0, 1, 2].map(band))) / white
}

#[cfg(test)]
mod tests {
    use tiepoint_image::Samples;
    use tiepoint_mesh::{Material, Part, synthetic};

    use super::*;

    #[test]
    fn the_nearest_surface_shows_its_texture_upright() {
        let mut mesh = synthetic::sheet(1, 1, 0, |x, y| [x.into(), y.into(), 0.0]);
        let behind = mesh.vertices.iter().map(|[x, y, _]| [x, y, -1.0]);
        mesh.vertices = mesh.vertices.iter().chain(behind).collect::<Vec<_>>().into();
        mesh.uvs.as_mut().unwrap().values.extend([[0.0; 2]; 4]);
        mesh.triangles.extend([[4, 5, 7], [4, 7, 6]]);
        (mesh.materials, mesh.parts) =
            (vec![Material::new("")], vec![Part::new(Some(0), 0..2), Part::new(None, 2..4)]);
        let textures = [Image::new(2, 2, 3, vec![255u8, 0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0]).ok()];
        let (mut canvas, panel) = (Canvas::new(40, 40), Rectangle { left: 0, top: 0, width: 40, height: 40 });
        let model = Model { mesh: &mesh, textures: &textures };
        Viewport::around(&[&mesh], [0.0; 2], [40; 2]).draw(&mut canvas, panel, model, Finish::Painted);
        let Samples::U8(pixels) = canvas.into_image().into_samples() else { unreachable!() };
        let lit = |x: usize, y: usize| pixels.as_chunks::<3>().0[y * 40 + x].map(|band| band > 128);
        assert_eq!(
            [lit(10, 10), lit(30, 10), lit(10, 30)],
            [[true, false, false], [false, true, false], [false, false, true]]
        );
        assert_eq!(pixels[..3], BACKDROP);
    }
}
