//! The 78 points of a face: their names, their triangles, and the shapes that heads have. `data/README.md` has the credits.

use std::str::FromStr;
use std::sync::LazyLock;

use nalgebra::{Rotation3, Vector2, Vector3};
use tiepoint_mesh::{Attribute, Material, Mesh, Part};

use crate::frame::{Frame, Point, distance};

/// What a turned head is taken to be turned by until it is fitted, in radians.
pub const USUAL_YAW: f32 = 0.7;
pub const POINTS: usize = 78;
/// The first points run around the face, in order.
pub const OUTLINE: usize = 18;
pub const PUPILS: [usize; 2] = [39, 64];
/// A face is unrolled from an upright cylinder whose axis is this far behind the pupils, in millimetres.
const AXIS: f64 = 78.0;
/// The texture's empty border, as a share of its side.
const TEXTURE_MARGIN: f64 = 0.02;

pub struct Layout {
    names: Vec<&'static str>,
    /// The unrolled face at the texture's bottom left, and its extent across the texture.
    sheet: [Vector2<f64>; 2],
    pub triangles: Vec<[u32; 3]>,
    /// The mean head, and then its modes, each of one standard deviation. In millimetres, with x to the right of a
    /// frontal photo, y up and z to its camera.
    pub shapes: Vec<Vec<Vector3<f64>>>,
}

pub static LAYOUT: LazyLock<Layout> = LazyLock::new(|| {
    let shapes: Vec<Vec<_>> = numbers(include_str!("../data/prior78.csv"), 1)
        .map(|row| row.chunks(3).map(Vector3::from_column_slice).collect())
        .collect();
    let ends = |[least, most]: [Vector2<f64>; 2], at: Vector2<f64>| [least.inf(&at), most.sup(&at)];
    let [least, most] = shapes[0].iter().map(unrolled).fold([Vector2::zeros(); 2], ends);
    let margin = (most - least) * TEXTURE_MARGIN;
    Layout {
        names: include_str!("../data/names78.csv").lines().skip(1).collect(),
        sheet: [least - margin, most - least + 2.0 * margin],
        triangles: numbers(include_str!("../data/triangles136.csv"), 0)
            .map(|row| [row[0], row[1], row[2]])
            .collect(),
        shapes,
    }
});

/// Where a point of a face is once it is unrolled, in millimetres.
pub fn unrolled(point: &Vector3<f64>) -> Vector2<f64> {
    Vector2::new(AXIS * point.x.atan2(point.z + AXIS), point.y)
}

/// The rows of an embedded table, without its header and its first `labels` columns.
fn numbers<T: FromStr>(table: &str, labels: usize) -> impl Iterator<Item = Vec<T>> {
    let number = |cell: &str| cell.parse().ok().expect("an embedded table has numbers");
    table.lines().skip(1).map(move |line| line.split(',').skip(labels).map(number).collect())
}

impl Layout {
    /// The mesh of 78 `points`, with UVs and a material.
    pub fn mesh(&self, points: &[Vector3<f64>]) -> Mesh {
        let mut mesh = Mesh::new(
            points.iter().map(|&point| point.into()).collect::<Vec<[f64; 3]>>(),
            self.triangles.clone(),
        );
        let uv = |point| (unrolled(point) - self.sheet[0]).component_div(&self.sheet[1]).cast().into();
        mesh.uvs = Some(Attribute::of_vertices(self.shapes[0].iter().map(uv).collect()));
        (mesh.materials, mesh.parts) =
            (vec![Material::new("skin")], vec![Part::new(Some(0), 0..self.triangles.len())]);
        mesh
    }

    /// The mean face in a photo, from far off, with its nose turned as usual to the right (a `yaw_sign` of 1) or the left (−1).
    pub fn seen(&self, yaw_sign: i32) -> (Rotation3<f64>, Vec<Point>) {
        let rotation = Rotation3::from_axis_angle(&Vector3::y_axis(), f64::from(yaw_sign as f32 * USUAL_YAW));
        let turned = self.shapes[0].iter().map(|point| rotation * point);
        (rotation, turned.map(|point| Point::new(point.x as f32, -point.y as f32)).collect())
    }

    /// Whether the mean shape of a model's view is this layout, upright, to within a centimetre.
    pub fn resembles(&self, mean: &[Point], yaw_sign: i32) -> bool {
        let own = self.seen(yaw_sign).1;
        let frame = Frame::fit(&own, mean);
        let apart = own.iter().zip(mean).map(|(&own, &point)| distance(own, frame.inner(point))).sum::<f32>();
        mean.len() == POINTS && frame.linear.re > 0.9 * frame.scale() && apart < 10.0 * POINTS as f32
    }

    /// The place on the unrolled mean face that a UV stands for.
    pub fn unrolled_at(&self, uv: Vector2<f64>) -> Vector2<f64> {
        self.sheet[0] + self.sheet[1].component_mul(&uv)
    }

    /// How far a point that is found in a frontal photo lies from its place on the head, in millimetres. For a point of
    /// the outline, this is across the outline.
    pub fn deviation(&self, point: usize) -> f64 {
        let starts = |words: &[&str]| words.iter().any(|word| self.names[point].starts_with(word));
        if starts(&["pupil", "eye", "lid", "mouth", "lip", "stomion", "subnasale", "ala"]) {
            1.5
        } else if starts(&["temple", "forehead", "cheek"]) {
            4.0
        } else {
            2.5
        }
    }
}
