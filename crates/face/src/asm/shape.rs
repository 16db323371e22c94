//! The shapes that a face can have: a mean and its principal modes, after Procrustes alignment (Cootes, Taylor, Cooper
//! and Graham, 1995).

use nalgebra::{DMatrix, DVector};

use crate::frame::{Frame, Point};

/// No coefficient goes further from the mean, in standard deviations.
const BOUND: f32 = 4.0;

/// In the unit of the detector's square, around its centre.
#[derive(Clone, Debug, PartialEq)]
pub struct ShapeModel {
    pub mean: Vec<Point>,
    /// Orthonormal columns of x and y in turn.
    pub modes: DMatrix<f32>,
    pub deviations: DVector<f32>,
}

pub fn as_vector(points: &[Point]) -> DVector<f32> {
    DVector::from_iterator(2 * points.len(), points.iter().flat_map(|point| [point.re, point.im]))
}

pub fn as_points(vector: &[f32]) -> impl Iterator<Item = Point> {
    vector.as_chunks().0.iter().map(|&[x, y]| Point::new(x, y))
}

impl ShapeModel {
    /// The generalised Procrustes mean of `shapes`, laid on `start`.
    pub fn mean_of(shapes: &[&[Point]], start: &[Point]) -> Vec<Point> {
        let mut mean = start.to_vec();
        for _ in 0..4 {
            let mut sums = vec![Point::default(); mean.len()];
            for shape in shapes {
                let frame = Frame::fit(&mean, shape);
                sums.iter_mut().zip(*shape).for_each(|(sum, &point)| *sum += frame.inner(point));
            }
            let back = Frame::fit(start, &sums);
            mean = sums.iter().map(|&sum| back.inner(sum)).collect();
        }
        mean
    }

    /// The `most` strongest modes of `shapes`, whose mean is laid on `start`.
    pub fn learn(shapes: &[&[Point]], start: &[Point], most: usize) -> Self {
        let mean = Self::mean_of(shapes, start);
        let offsets: Vec<_> = shapes.iter().map(|shape| offsets(&mean, shape).1.cast::<f64>()).collect();
        let offsets = DMatrix::from_columns(&offsets);
        let eigen = (&offsets * offsets.transpose() / shapes.len() as f64).symmetric_eigen();
        let mut order: Vec<usize> = (0..2 * mean.len()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        order.truncate(most.min(2 * mean.len() - 4));
        let deviations =
            eigen.eigenvalues.select_rows(&order).map(|variance| variance.max(1e-12).sqrt() as f32);
        Self { mean, modes: eigen.eigenvectors.select_columns(&order).cast(), deviations }
    }

    /// Where `shape` lies, and its coefficients in standard deviations.
    pub fn parameters(&self, shape: &[Point]) -> (Frame, DVector<f32>) {
        let (frame, offsets) = offsets(&self.mean, shape);
        (frame, self.modes.tr_mul(&offsets).component_div(&self.deviations))
    }

    /// The nearest shape that the model allows.
    pub fn constrain(&self, shape: &[Point]) -> Vec<Point> {
        let (frame, coefficients) = self.parameters(shape);
        let offsets = &self.modes
            * coefficients.map(|value| value.clamp(-BOUND, BOUND)).component_mul(&self.deviations);
        self.mean
            .iter()
            .zip(as_points(offsets.as_slice()))
            .map(|(mean, offset)| frame.outer(mean + offset))
            .collect()
    }

    pub fn placed(&self, frame: &Frame) -> Vec<Point> {
        self.mean.iter().map(|&point| frame.outer(point)).collect()
    }
}

fn offsets(mean: &[Point], shape: &[Point]) -> (Frame, DVector<f32>) {
    let frame = Frame::fit(mean, shape);
    let offsets: Vec<Point> =
        shape.iter().zip(mean).map(|(&point, mean)| frame.inner(point) - mean).collect();
    (frame, as_vector(&offsets))
}
