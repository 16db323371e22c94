//! SIFT as the textbook has it, in double precision and for the first two octaves, to test against.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, Matrix3, Vector3};

/// Indexed by (x, y).
type Level = DMatrix<f64>;

pub struct Pyramid(Vec<Vec<Level>>);

fn blur(level: &Level, sigma: f64) -> Level {
    let radius = (5.0 * sigma) as isize;
    let weight = |tap: isize| (-0.5 * (tap as f64 / sigma).powi(2)).exp();
    let total: f64 = (-radius..=radius).map(weight).sum();
    let along_x = |level: &Level| {
        let last = level.nrows() as isize - 1;
        let at = |x: isize, y: usize| level[((last - (last - x.abs()).abs()) as usize, y)];
        level.map_with_location(|x, y, _| {
            (-radius..=radius).map(|tap| weight(tap) * at(x as isize + tap, y)).sum::<f64>() / total
        })
    };
    along_x(&along_x(level).transpose()).transpose()
}

fn sigma(level: f64) -> f64 {
    1.6 * (level / 3.0).exp2()
}

impl Pyramid {
    pub fn new([width, height]: [usize; 2], pixel: impl Fn(usize, usize) -> f64) -> Self {
        let doubled = Level::from_fn(2 * width - 1, 2 * height - 1, |x, y| {
            let (columns, rows) = ([x / 2, x.div_ceil(2)], [y / 2, y.div_ceil(2)]);
            columns.iter().flat_map(|&x| rows.map(|y| pixel(x, y))).sum::<f64>() / 4.0 / 255.0
        });
        let octave = |first: Level| {
            let further =
                (1..6).map(|level| blur(&first, (sigma(level.into()).powi(2) - sigma(0.0).powi(2)).sqrt()));
            std::iter::once(first.clone()).chain(further).collect::<Vec<_>>()
        };
        let first = octave(blur(&doubled, (sigma(0.0).powi(2) - 1.0).sqrt()));
        let second = octave(Level::from_fn(width, height, |x, y| first[3][(2 * x, 2 * y)]));
        Self(vec![first, second])
    }

    /// x, y and size of the extrema whose vertex lies in their own pixel.
    pub fn keypoints(&self, contrast: f64) -> Vec<[f64; 3]> {
        let mut found = Vec::new();
        for (levels, pixel) in self.0.iter().zip([0.5, 1.0]) {
            let differences: Vec<Level> = levels.windows(2).map(|pair| &pair[1] - &pair[0]).collect();
            let (width, height) = (levels[0].nrows() as isize, levels[0].ncols() as isize);
            for centre in (1..4).flat_map(|s| {
                (5..height - 5).flat_map(move |y| (5..width - 5).map(move |x| Vector3::new(x, y, s)))
            }) {
                let at = |step: Vector3<isize>| {
                    differences[(centre + step).z as usize]
                        [((centre + step).x as usize, (centre + step).y as usize)]
                };
                if let Some(offset) = vertex(at, contrast) {
                    let refined = centre.map(|value| value as f64) + offset;
                    found.push([refined.x * pixel, refined.y * pixel, 2.0 * sigma(refined.z) * pixel]);
                }
            }
        }
        found
    }

    /// Calls `visit` with each pixel's offset from a keypoint in units of σ, and its gradient's length and angle.
    fn gradients(&self, keypoint: &super::Keypoint, mut visit: impl FnMut(f64, f64, f64, f64)) {
        let level = &self.0[usize::from(keypoint.octave)][usize::from(keypoint.level)];
        let scale = 2.0 / f64::from(1 << keypoint.octave);
        let [x, y, sigma] =
            [keypoint.x, keypoint.y, keypoint.size / 2.0].map(|value| f64::from(value) * scale);
        let span = |centre: f64, size: usize| {
            ((centre - 11.0 * sigma) as usize).max(1)..((centre + 11.0 * sigma) as usize).min(size - 1)
        };
        for (column, row) in
            span(y, level.ncols()).flat_map(|row| span(x, level.nrows()).map(move |column| (column, row)))
        {
            let (dx, dy) = (
                level[(column + 1, row)] - level[(column - 1, row)],
                level[(column, row + 1)] - level[(column, row - 1)],
            );
            visit((column as f64 - x) / sigma, (row as f64 - y) / sigma, dx.hypot(dy), dy.atan2(dx));
        }
    }

    /// The density of gradient directions at each whole degree, as a share of the highest.
    pub fn directions(&self, keypoint: &super::Keypoint) -> Vec<f64> {
        let mut density = vec![0.0; 360];
        self.gradients(keypoint, |x, y, length, angle| {
            if x.hypot(y) < 4.5 {
                for (degree, density) in density.iter_mut().enumerate() {
                    let apart = (angle.to_degrees() - degree as f64 + 540.0) % 360.0 - 180.0;
                    *density += length * (-(x * x + y * y) / 4.5 - 0.5 * (apart / 14.5).powi(2)).exp();
                }
            }
        });
        let highest = density.iter().copied().fold(0.0, f64::max);
        density.iter().map(|density| density / highest).collect()
    }

    /// RootSIFT of unit length from every pixel of the window.
    pub fn descriptor(&self, keypoint: &super::Keypoint) -> Vec<f64> {
        let direction = f64::from(keypoint.angle).to_radians();
        let (sine, cosine) = direction.sin_cos();
        let mut bins = vec![0.0; 128];
        self.gradients(keypoint, |x, y, length, angle| {
            let (u, v) = ((x * cosine + y * sine) / 3.0, (y * cosine - x * sine) / 3.0);
            let (eighths, weight) =
                ((direction - angle) / TAU * 8.0, length * (-(u * u + v * v) / 8.0).exp());
            let triangle = |distance: f64| (1.0 - distance.abs()).max(0.0);
            for (index, bin) in bins.iter_mut().enumerate() {
                let around = (eighths - (index % 8) as f64 + 20.0) % 8.0 - 4.0;
                *bin += weight
                    * triangle(v + 1.5 - (index / 32) as f64)
                    * triangle(u + 1.5 - (index / 8 % 4) as f64)
                    * triangle(around);
            }
        });
        let ceiling = 0.2 * bins.iter().map(|bin| bin * bin).sum::<f64>().sqrt();
        let sum: f64 = bins.iter().map(|bin| bin.min(ceiling)).sum();
        bins.iter().map(|bin| (bin.min(ceiling) / sum).sqrt()).collect()
    }
}

fn vertex(at: impl Fn(Vector3<isize>) -> f64, contrast: f64) -> Option<Vector3<f64>> {
    let centre = at(Vector3::zeros());
    let mut neighbours = (0..27)
        .filter(|&index| index != 13)
        .map(|index| at(Vector3::new(index % 3 - 1, index / 3 % 3 - 1, index / 9 - 1)));
    neighbours.all(|value| value * centre.signum() < centre.abs()).then_some(())?;
    let axis = |index: usize| Vector3::ith(index, 1);
    let gradient = Vector3::from_fn(|i, _| (at(axis(i)) - at(-axis(i))) / 2.0);
    let hessian = Matrix3::from_fn(|i, j| match (axis(i), axis(j)) {
        (a, b) if a == b => at(a) + at(-a) - 2.0 * centre,
        (a, b) => (at(a + b) + at(-a - b) - at(a - b) - at(b - a)) / 4.0,
    });
    let (offset, space) = (-hessian.try_inverse()? * gradient, hessian.fixed_view::<2, 2>(0, 0));
    let strong = 3.0 * (centre + gradient.dot(&offset) / 2.0).abs() > contrast;
    (strong && offset.amax() < 0.6 && space.trace().powi(2) < 12.1 * space.determinant()).then_some(offset)
}
