//! One texture from both photos.
//!
//! Each texel blends the photos by how squarely they see it, and by how far it is from an edge, where the background may
//! show. The far cheek, which only the frontal photo grazes, borrows the near one's mirror image. Before that, the side
//! photo is given the frontal one's exposure and colour, place by place.

use std::ops::{Add, AddAssign, Mul, Sub};

use nalgebra::{Vector2, Vector3, Vector4};
use rayon::prelude::*;
use tiepoint_image::Image;
use tiepoint_image::bilinear::Cell;
use tiepoint_image::pyramid::Pyramid;
use tiepoint_mesh::Mesh;
use tiepoint_mesh::raster::{cover, shares};

use crate::fit::visibility::Visibility;

/// The width of the unrolled face, in millimetres.
const WIDTH: f64 = 210.0;
/// The least and the greatest side of a texture.
const MIN_SIDE: usize = 512;
const MAX_SIDE: usize = 1024;
/// A photo fades out between these distances from an edge of the face, in millimetres.
const FADE_INVISIBLE: f64 = 2.5;
const FADE_OPAQUE: f64 = 8.0;
/// Within this distance of an edge, a texel may show the background.
const DOUBTFUL: f64 = 9.0;
/// It is taken to, if its hue or its brightness is above the skin's by these shares.
const STRANGE_HUE: f32 = 0.25;
const STRANGE_BRIGHTNESS: f32 = 0.45;
/// The weight of the side photo beside the frontal one, where both see the skin squarely.
const SIDE_WEIGHT: f32 = 0.5;
/// Its mirror image comes in as the frontal photo's weight falls below this.
const GRAZING: f32 = 0.3;
/// The cells along a side of the map of exposures.
const CELLS: usize = 16;

/// A colour times its weight, and that weight.
type Weighted = Vector4<f32>;

/// Values on a square grid over the texture.
struct Grid<T> {
    side: usize,
    cells: Vec<T>,
}

impl<T: Copy + Default + Send + AddAssign + Add<Output = T> + Sub<Output = T> + Mul<f32, Output = T>>
    Grid<T>
{
    /// Bilinear, at a texel of a texture of `side`.
    fn at(&self, x: usize, y: usize, side: usize) -> T {
        let along = |at: usize| (at as f32 + 0.5) * self.side as f32 / side as f32 - 0.5;
        Cell::clamped([self.side; 2], [along(x), along(y)]).sample(&self.cells)
    }

    /// The sums of `value` over the cells, for a texture whose side of `texels` is a multiple of `side`.
    fn sums(side: usize, texels: usize, value: impl Fn(usize) -> T + Sync) -> Self {
        let (mut cells, each) = (vec![T::default(); side * side], texels / side);
        cells.par_chunks_mut(side).enumerate().for_each(|(row, cells)| {
            for y in row * each..(row + 1) * each {
                for (column, cell) in cells.iter_mut().enumerate() {
                    (column * each..(column + 1) * each).for_each(|x| *cell += value(y * texels + x));
                }
            }
        });
        Self { side, cells }
    }
}

/// Visits each of a square of `texels` with its column and row, in parallel.
fn each_texel(texels: &mut [Weighted], side: usize, visit: impl Fn(&mut Weighted, usize, usize) + Sync) {
    texels
        .par_chunks_mut(side)
        .enumerate()
        .for_each(|(y, row)| row.iter_mut().enumerate().for_each(|(x, texel)| visit(texel, x, y)));
}

impl Grid<Weighted> {
    /// Adds to each cell a little of its surroundings, and a little of theirs, so that none is left empty.
    fn filled(mut self, share: f32) -> Self {
        if self.side > 1 {
            let coarse = Self::sums(self.side / 2, self.side, |at| self.cells[at]).filled(share);
            let side = self.side;
            each_texel(&mut self.cells, side, |cell, x, y| *cell += coarse.at(x, y, side) * share);
        }
        self
    }
}

fn colour(sum: Weighted) -> Vector3<f32> {
    sum.xyz() / sum.w.max(f32::MIN_POSITIVE)
}

/// The texture of `mesh`, which has UVs and vertex normals, from one or two `photos`, the frontal one first.
pub fn bake(mesh: &Mesh, photos: &[(&Pyramid<3>, Visibility)]) -> Image {
    let side = ((photos[0].1.camera.scale * WIDTH) as usize).next_power_of_two().clamp(MIN_SIDE, MAX_SIDE);
    let mut layers: Vec<Vec<Weighted>> = {
        let skin = Skin::of(mesh, side);
        photos.iter().map(|(photo, visibility)| skin.seen_in(photo, visibility)).collect()
    };
    if let [_, turned] = &layers[..] {
        layers.push(turned.chunks(side).flat_map(|row| row.iter().rev().copied()).collect());
    }
    let (front, others) = layers.split_first_mut().expect("there is a photo");
    others.par_iter_mut().for_each(|layer| match_exposure(layer, front, side));
    let blend = |at: usize| match &layers[..] {
        [front, side, mirrored] => {
            front[at]
                + (side[at] + mirrored[at] * (1.0 - front[at].w / GRAZING).max(0.0).powi(2)) * SIDE_WEIGHT
        }
        layers => layers[0][at],
    };
    let blended = Grid { side, cells: (0..side * side).into_par_iter().map(blend).collect() }.filled(0.03);
    let texels: Vec<[u8; 3]> =
        blended.cells.par_iter().map(|&sum| colour(sum).map(|band| (band + 0.5) as u8).into()).collect();
    Image::new(side, side, 3, texels.into_flattened()).expect("a texture is within the limits")
}

/// Multiplies `layer` by the smooth ratio of `front` to it, which is measured where both see the skin.
fn match_exposure(layer: &mut [Weighted], front: &[Weighted], side: usize) {
    let means = |of: &[Weighted]| {
        let shared = |at: usize| layer[at].w.min(front[at].w);
        Grid::sums(CELLS, side, |at| {
            colour(of[at]).add_scalar(4.0).push(1.0) * (shared(at) * shared(at).sqrt())
        })
        .filled(0.1)
    };
    let ratio = |(wanted, own): (&Weighted, &Weighted)| {
        if own.w > 0.0 { wanted.component_div(own) } else { Weighted::repeat(1.0) }
    };
    let gains =
        Grid { side: CELLS, cells: means(front).cells.iter().zip(&means(layer).cells).map(ratio).collect() };
    each_texel(layer, side, |texel, x, y| {
        if texel.w > 0.0 {
            texel.component_mul_assign(&gains.at(x, y, side))
        }
    });
}

/// A mesh, texel by texel.
struct Skin<'a> {
    mesh: &'a Mesh,
    side: usize,
    /// Each triangle in texels.
    corners: Vec<[Vector2<f64>; 3]>,
    triangles: Vec<Option<u32>>,
}

impl<'a> Skin<'a> {
    fn of(mesh: &'a Mesh, side: usize) -> Self {
        let uvs = mesh.uvs.as_ref().expect("a face has UVs");
        let texel = |index: u32| {
            let [u, v] = uvs.values[index as usize].map(f64::from);
            (Vector2::new(u, 1.0 - v) * side as f64).add_scalar(-0.5)
        };
        let corners: Vec<_> =
            uvs.indices(&mesh.triangles).iter().map(|triangle| triangle.map(texel)).collect();
        let mut triangles = vec![None; side * side];
        for (corners, triangle) in corners.iter().zip(0..) {
            cover(corners, [side; 2], |x, y, _| triangles[y * side + x] = Some(triangle));
        }
        Self { mesh, side, corners, triangles }
    }

    fn seen_in(&self, photo: &Pyramid<3>, visibility: &Visibility) -> Vec<Weighted> {
        let (camera, normals) =
            (&visibility.camera, &self.mesh.normals.as_ref().expect("a face has normals").values);
        let sampler = photo.sampler((camera.scale * WIDTH / self.side as f64) as f32);
        let texel = |(at, triangle): (usize, &Option<u32>)| {
            let triangle = (*triangle)? as usize;
            let (mut point, mut normal) = (Vector3::zeros(), Vector3::zeros());
            for (&vertex, &share) in self.mesh.triangles[triangle].iter().zip(&shares(
                &self.corners[triangle],
                at % self.side,
                at / self.side,
            )) {
                point += share * Vector3::from(self.mesh.vertices.at(vertex as usize));
                normal += share * Vector3::from(normals[vertex as usize]).cast();
            }
            let (pixel, size) = (camera.project(&point).0, Vector2::from(photo.size()).cast::<f64>());
            let clearance =
                visibility.clearance(&point)?.min(pixel.inf(&(size - pixel)).min() / camera.scale);
            let fade = ((clearance - FADE_INVISIBLE) / (FADE_OPAQUE - FADE_INVISIBLE)).clamp(0.0, 1.0);
            let weight = (fade * normal.dot(&camera.towards(&point)).max(0.05).powi(2)).powi(2);
            let level = Vector3::from(sampler.at(pixel.cast().into()));
            Some((level.push(1.0) * weight as f32, clearance < DOUBTFUL))
        };
        let texels = self.triangles.par_iter().enumerate().with_min_len(1 << 12);
        let (mut layer, at_edge): (Vec<Weighted>, Vec<bool>) =
            texels.map(|each| texel(each).unwrap_or_default()).unzip();
        drop_strangers(&mut layer, &at_edge, self.side);
        layer
    }
}

/// Takes the weight from places near an edge that are unlike the skin further in. Hair and shadows are let be.
fn drop_strangers(layer: &mut [Weighted], at_edge: &[bool], side: usize) {
    let part = |cells: usize, of_edge: bool| {
        Grid::sums(cells, side, |at| if at_edge[at] == of_edge { layer[at] } else { Weighted::zeros() })
    };
    let (inner, edge) = (part(CELLS, false).filled(0.01), part(8 * CELLS, true));
    let strangeness = |(at, &sum): (usize, &Weighted)| {
        let usual = colour(inner.at(at % edge.side, at / edge.side, edge.side)).add_scalar(8.0);
        let ratios = colour(sum).add_scalar(8.0).component_div(&usual);
        let hue = (ratios.max() / ratios.min() - 1.0) * ratios.mean().min(1.0).powi(2);
        (hue / STRANGE_HUE).max((ratios.mean() - 1.0) / STRANGE_BRIGHTNESS).min(3.0)
    };
    let strangeness =
        Grid { side: edge.side, cells: edge.cells.iter().enumerate().map(strangeness).collect() };
    each_texel(layer, side, |texel, x, y| {
        if at_edge[y * side + x] {
            *texel /= 1.0 + strangeness.at(x, y, side).powi(12)
        }
    });
}
