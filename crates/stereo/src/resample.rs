//! Resamples a photo into a view.
//!
//! A photo that is much finer than the view is first averaged in square cells. The lens is then evaluated on a lattice,
//! and positions within a cell of it are interpolated, wherever that is exact enough.

use std::borrow::Cow;

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::Intrinsics;

use crate::View;
use crate::picture::{Level, Pixel};

/// The side of a lattice cell, in pixels of the view.
const CELL: usize = 8;
/// Interpolation may miss the middle of a cell by this many pixels.
const MAX_LATTICE_ERROR: f32 = 0.05;
/// A ray is beyond the fold of a lens if its pixel leads back to a ray this many radians away.
const MAX_ROUND_TRIP: f64 = 1e-3;
/// Bilinear interpolation alone aliases little up to a reduction of 2 less this.
const AVERAGING_MARGIN: f64 = 0.3;
/// Bilinear weights have this many bits along each axis.
const FRACTION_BITS: u32 = 6;
/// Three channels share one integer, in fields of this many bits.
const FIELD_BITS: u32 = 21;

/// A photo as it is stored.
#[derive(Clone, Copy)]
pub struct Photo<'a> {
    /// It has the photo's size.
    pub camera: &'a Intrinsics,
    /// Row after row.
    pub colours: &'a [[u8; 3]],
    /// False where a mask or transparency leaves a pixel out.
    pub validity: Option<&'a [bool]>,
}

/// The `photo` as the `view` sees it.
pub(crate) fn resample(view: &View, photo: Photo) -> Level {
    let (mut level, grid) =
        (Level::new(view.size), Grid::new(photo, (view.reduction + AVERAGING_MARGIN) as usize));
    if photo.camera.lens().is_pinhole() && view.reduction == 1.0 {
        for (y, row) in level.rows_mut().enumerate() {
            row.iter_mut().zip(y * view.size[0]..).for_each(|(pixel, index)| *pixel = grid.pixel(index));
        }
        return level;
    }
    let position = |[x, y]: [f64; 2]| Some(photo_pixel(view, photo.camera, [x, y])? / grid.cell as f32);
    let columns = view.size[0].div_ceil(CELL);
    let nodes = |y: usize| (0..=columns).map(|x| position([(x * CELL) as f64, y as f64])).collect::<Vec<_>>();
    let (mut rows, mut above) = (level.rows_mut().collect::<Vec<_>>(), nodes(0));
    for (band, top) in rows.chunks_mut(CELL).zip((0..).step_by(CELL)) {
        let below = nodes(top + CELL);
        for (column, left) in (0..columns).zip((0..).step_by(CELL)) {
            let corners = [above[column], above[column + 1], below[column], below[column + 1]];
            if corners == [None; 4] {
                continue;
            }
            let smooth = interpolable(corners, position([left, top].map(|start| (start + CELL / 2) as f64)));
            for (down, row) in band.iter_mut().enumerate() {
                let pixels = row[left..].iter_mut().take(CELL).enumerate();
                if let Some([a, b, c, d]) = smooth {
                    let share = (down as f32 + 0.5) / CELL as f32;
                    let (start, step) = (a.lerp(&c, share), (b - a).lerp(&(d - c), share) / CELL as f32);
                    pixels.for_each(|(across, pixel)| {
                        *pixel = grid.sample(start + step * (across as f32 + 0.5))
                    });
                } else {
                    let exact = |across| position([left + across, top + down].map(|at| at as f64 + 0.5));
                    pixels.for_each(|(across, pixel)| {
                        *pixel = exact(across).map_or(Pixel::NONE, |at| grid.sample(at))
                    });
                }
            }
        }
        above = below;
    }
    drop(rows);
    level
}

/// Where the `camera` shows what the `view` shows at a `pixel`. Both count from the corner of the first pixel.
fn photo_pixel(view: &View, camera: &Intrinsics, pixel: [f64; 2]) -> Option<Vector2<f32>> {
    let [x, y] = [0, 1].map(|axis| (pixel[axis] - view.principal_point[axis]) / view.focal[axis]);
    let ray = view.photo_from_view * Vector3::new(x, y, 1.0).normalize();
    let projected = camera.project(&ray)?;
    ((camera.unproject(&projected)? - ray).norm() < MAX_ROUND_TRIP).then(|| projected.cast())
}

/// The `corners` of a cell, if their mean is its `middle`.
fn interpolable(
    corners: [Option<Vector2<f32>>; 4],
    middle: Option<Vector2<f32>>,
) -> Option<[Vector2<f32>; 4]> {
    let [a, b, c, d] = [corners[0]?, corners[1]?, corners[2]?, corners[3]?];
    (((a + b + c + d) / 4.0 - middle?).norm() < MAX_LATTICE_ERROR).then_some([a, b, c, d])
}

/// A photo, averaged in squares of `cell` pixels on a side.
struct Grid<'a> {
    cell: usize,
    size: [usize; 2],
    colours: Cow<'a, [[u8; 3]]>,
    validity: Option<Cow<'a, [bool]>>,
}

impl<'a> Grid<'a> {
    fn new(photo: Photo<'a>, cell: usize) -> Self {
        let [width, height] = photo.camera.size();
        let cell = cell.min(width).min(height);
        let size = [width / cell, height / cell];
        if cell == 1 {
            return Self {
                cell,
                size,
                colours: photo.colours.into(),
                validity: photo.validity.map(Cow::from),
            };
        }
        let starts = (0..size[1]).flat_map(|y| (0..size[0]).map(move |x| (y * width + x) * cell));
        let runs =
            |start: usize| (0..cell).map(move |down| start + down * width..start + down * width + cell);
        let mean = |start: usize| {
            let colours = runs(start).flat_map(|run| &photo.colours[run]);
            let sum =
                colours.fold(Vector3::zeros(), |sum, &colour| sum + Vector3::from(colour).cast::<f32>());
            (sum / (cell * cell) as f32).map(|level| (level + 0.5) as u8).into()
        };
        let validity = photo.validity.map(|valid| {
            starts.clone().map(|start| runs(start).all(|run| !valid[run].contains(&false))).collect()
        });
        Self { cell, size, colours: starts.map(mean).collect(), validity }
    }

    #[inline]
    fn pixel(&self, index: usize) -> Pixel {
        match &self.validity {
            Some(valid) if !valid[index] => Pixel::NONE,
            _ => Pixel::from_rgb(self.colours[index].map(|level| u32::from(level) << 8)),
        }
    }

    /// At a `position` that counts from the corner of the first pixel.
    #[inline]
    fn sample(&self, position: Vector2<f32>) -> Pixel {
        const ONE: u64 = 1 << FRACTION_BITS;
        let [width, height] = self.size;
        if !(position.min() >= 0.0 && position.x <= width as f32 && position.y <= height as f32) {
            return Pixel::NONE;
        }
        let [(left, right, across), (top, bottom, down)] =
            [(position.x, width), (position.y, height)].map(|(at, side)| {
                let fixed = ((at - 0.5) * ONE as f32 + 0.5) as u32 as usize;
                let first = fixed >> FRACTION_BITS;
                (first, (first + 1).min(side - 1), fixed as u64 % ONE)
            });
        let indices =
            [top * width + left, top * width + right, bottom * width + left, bottom * width + right];
        if self.validity.as_ref().is_some_and(|valid| indices.iter().any(|&index| !valid[index])) {
            return Pixel::NONE;
        }
        let [a, b, c, d] = indices.map(|index| {
            let [red, green, blue] = self.colours[index].map(u64::from);
            red | green << FIELD_BITS | blue << (2 * FIELD_BITS)
        });
        let sum = (a * (ONE - across) + b * across) * (ONE - down) + (c * (ONE - across) + d * across) * down;
        let field = |channel: u32| (sum >> (channel * FIELD_BITS)) as u32 % (1 << FIELD_BITS);
        Pixel::from_rgb([0, 1, 2].map(|channel| field(channel) >> (2 * FRACTION_BITS - 8)))
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use tiepoint_geometry::CameraModel;

    use super::*;
    use crate::testing::model;
    use crate::view::views_of;

    const SIZE: [usize; 2] = [480, 240];

    /// Smooth, and the same at the left and the right edge.
    fn colour([x, y]: [f64; 2]) -> [f64; 3] {
        [128.0 + 100.0 * (TAU * x / 120.0).sin(), 128.0 + 100.0 * (y / 20.0).cos(), 90.0]
    }

    #[test]
    fn each_pixel_has_the_colour_of_its_ray_unless_that_is_masked() {
        let centres = || {
            (0..SIZE[0] * SIZE[1]).map(|index| [index % SIZE[0], index / SIZE[0]].map(|at| at as f64 + 0.5))
        };
        let colours: Vec<_> = centres().map(|at| colour(at).map(|level| level.round() as u8)).collect();
        let validity: Vec<_> = centres().map(|[_, y]| y > 30.0).collect();
        let cameras = [
            (Intrinsics::new(CameraModel::SimplePinhole, SIZE, &[400.0, 240.0, 120.0]), 480),
            (Intrinsics::new(CameraModel::SimplePinhole, SIZE, &[400.0, 240.0, 120.0]), 200),
            (Intrinsics::new(CameraModel::SimpleRadial, SIZE, &[400.0, 230.0, 125.0, -0.2]), 1000),
            (Intrinsics::new(CameraModel::Equirectangular, SIZE, &[480.0, 240.0]), 1000),
        ];
        for (camera, max_side) in cameras {
            for view in views_of(&model(camera, &[[0.0; 3]]), max_side) {
                let level =
                    resample(&view, Photo { camera: &camera, colours: &colours, validity: Some(&validity) });
                for (x, y) in (0..view.size[1]).flat_map(|y| (0..view.size[0]).map(move |x| (x, y))) {
                    let at =
                        photo_pixel(&view, &camera, [x as f64 + 0.5, y as f64 + 0.5]).unwrap().cast::<f64>();
                    let pixel = level.row(y)[x];
                    if at.y < 30.0 || at.x < -0.1 {
                        assert_eq!(pixel, Pixel::NONE);
                    } else if at.y > 34.0 && at.y < 238.0 && at.x > 2.0 && at.x < 478.0 {
                        let miss = Vector3::from(pixel.rgb()).cast() - Vector3::from(colour(at.into()));
                        assert!(miss.amax() < 3.0, "{:?} at {at:?}: {miss:?}", camera.model());
                    }
                }
            }
        }
    }
}
