//! Points that a photo should show, and does not (after Heinly, Dunn and Frahm, 2014).
//!
//! Where a model lays one side of a thing on its look-alike, two photos seem to stand side by side. They share the points
//! on what looks alike, and each has points of its own where the other shows something else.

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_scene::{Observation, SparseModel};

use super::tracks::cell;

/// Each photo is cut into this many cells along each side.
const GRID: usize = 6;
/// So many points of each photo are looked for in the other.
const SAMPLED_POINTS: usize = 1000;
/// A point should show from a direction that is this many radians from one that shows it, but no more than its own track
/// spans. So foliage, which matches over small angles only, is not expected over large ones.
const MAX_ANGLE: f64 = 15_f64.to_radians();
/// And from a distance within this factor.
const MAX_RANGE_RATIO: f64 = 1.5;
/// It may be hidden if it lies this many times as far away as the nearest point of its cell.
const HIDDEN_RANGE_RATIO: f64 = 1.2;
/// A cell of a photo is judged if so many points should show in it. It conflicts if none does.
const MIN_POINTS_PER_CELL: u32 = 4;

/// The cells of two photos that could be judged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cells {
    /// Those with some of the other photo's points.
    pub agreeing: usize,
    /// Those with none of them.
    pub conflicting: usize,
}

/// The points of each image of a model.
pub struct Visibility<'a> {
    model: &'a SparseModel,
    centres: Vec<Vector3<f64>>,
    /// For each image, some of its points, each with the cosine of the angle within which it should show.
    samples: Vec<Vec<(usize, f64)>>,
    /// For each image, the distance to the nearest point of each cell.
    least_ranges: Vec<[f64; GRID * GRID]>,
}

impl<'a> Visibility<'a> {
    pub fn new(model: &'a SparseModel) -> Self {
        let centres: Vec<_> = model.images.iter().map(|image| image.centre()).collect();
        let mut points = vec![Vec::new(); centres.len()];
        let mut least_ranges = vec![[f64::INFINITY; GRID * GRID]; centres.len()];
        for (point, track) in model.tracks.iter().enumerate() {
            for own in track {
                let image = own.image as usize;
                let least = &mut least_ranges[image][cell(own.pixel, model.camera_of(image).size(), GRID)];
                *least = least.min((centres[image] - model.points[point]).norm());
                points[image].push(point as u32);
            }
        }
        let with_reach = |&point: &u32| {
            let (position, track) = (model.points[point as usize], &model.tracks[point as usize]);
            let directions = track.iter().map(|own| (centres[own.image as usize] - position).normalize());
            let farthest = |from: Vector3<f64>| {
                directions.clone().min_by(|a, b| a.dot(&from).total_cmp(&b.dot(&from))).unwrap_or(from)
            };
            let end = farthest(directions.clone().sum());
            (point as usize, MAX_ANGLE.min(end.angle(&farthest(end))).cos())
        };
        let sample = |all: &Vec<u32>| {
            all.iter().step_by(all.len().div_ceil(SAMPLED_POINTS).max(1)).map(with_reach).collect()
        };
        Self { model, samples: points.par_iter().map(sample).collect(), centres, least_ranges }
    }

    /// Looks for the points of each of two images in the other.
    pub fn compare(&self, [a, b]: [usize; 2]) -> Cells {
        let mut cells = Cells::default();
        for [from, to] in [[a, b], [b, a]] {
            let (mut expected, mut found) = ([0; GRID * GRID], [false; GRID * GRID]);
            for &(point, cosine) in &self.samples[from] {
                if let Some(cell) = self.expected_cell(&self.model.points[point], cosine, [from, to]) {
                    expected[cell] += 1;
                    found[cell] |=
                        self.model.tracks[point].iter().any(|own: &Observation| own.image as usize == to);
                }
            }
            for cell in (0..GRID * GRID).filter(|&cell| expected[cell] >= MIN_POINTS_PER_CELL) {
                cells.agreeing += usize::from(found[cell]);
                cells.conflicting += usize::from(!found[cell]);
            }
        }
        cells
    }

    /// Where the second image should show a `point` of the first, if it sees that from within the angle with this `cosine`.
    fn expected_cell(&self, point: &Vector3<f64>, cosine: f64, images: [usize; 2]) -> Option<usize> {
        let [from, to] = images.map(|image| self.centres[image] - point);
        let (first, second) = (from.norm(), to.norm());
        if from.dot(&to) < cosine * first * second || first.max(second) > MAX_RANGE_RATIO * first.min(second)
        {
            return None;
        }
        let (pixel, camera) = (self.model.project(images[1], point)?, self.model.camera_of(images[1]));
        let cell = cell(pixel.cast().into(), camera.size(), GRID);
        (camera.contains(&pixel) && second < HIDDEN_RANGE_RATIO * self.least_ranges[images[1]][cell])
            .then_some(cell)
    }
}
