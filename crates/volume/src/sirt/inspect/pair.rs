//! The shift between two band-passed tilts, as a whole or within a window.

use nalgebra::{Matrix2, Vector2};

/// The farthest shift of a whole tilt that is sought, as a share of the frame.
const REACH: f64 = 0.25;

/// The squared difference of two tilts near a whole shift, as a quadratic (Lucas and Kanade 1981).
pub struct Difference {
    pub shift: Vector2<f64>,
    pub squares: f64,
    pub gradient: Vector2<f64>,
    pub hessian: Matrix2<f64>,
}

impl Difference {
    /// The step from `shift` to the least difference, and the inverse of the Hessian, unless that is singular.
    pub fn minimum(&self) -> Option<(Vector2<f64>, Matrix2<f64>)> {
        self.hessian.try_inverse().map(|inverse| (-inverse * self.gradient, inverse))
    }
}

/// The band-passed values of two tilts, row by row.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub size: [usize; 2],
    /// The part of the first that is compared: the start and end of its columns, and of its rows.
    pub window: [[usize; 2]; 2],
    pub first: &'a [f32],
    pub second: &'a [f32],
}

impl<'a> Pair<'a> {
    pub fn whole(size: [usize; 2], first: &'a [f32], second: &'a [f32]) -> Self {
        Self { size, window: size.map(|side| [0, side]), first, second }
    }

    /// The runs of bins that the tilts share when the second is shifted, `margin` bins or more from the edges of both:
    /// their starts in each, and their length.
    fn shared(&self, shift: [isize; 2], margin: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        let [columns, rows] = [0, 1].map(|axis| {
            let start = (-shift[axis]).max(0) as usize + margin;
            let end = self.size[axis].saturating_sub(shift[axis].max(0) as usize + margin);
            start.max(self.window[axis][0])..end.min(self.window[axis][1])
        });
        let (width, length) = (self.size[0], columns.len());
        rows.filter(move |_| length > 0).map(move |row| {
            let start = row * width + columns.start;
            (start, start.wrapping_add_signed(shift[1] * width as isize + shift[0]), length)
        })
    }

    /// The values of each such run.
    fn runs(&self, shift: [isize; 2]) -> impl Iterator<Item = (&[f32], &[f32])> {
        self.shared(shift, 0).map(|(a, b, length)| (&self.first[a..][..length], &self.second[b..][..length]))
    }

    /// The correlation coefficient at a shift; `None` if that takes half of the window out of the frame, or it has none.
    pub fn correlation(&self, shift: [isize; 2]) -> Option<f64> {
        let ([ab, aa, bb], count) = self.runs(shift).fold(([0.0; 3], 0), |([ab, aa, bb], count), (a, b)| {
            ([ab + dot(a, b), aa + dot(a, a), bb + dot(b, b)], count + a.len())
        });
        let area: usize = self.window.iter().map(|[start, end]| end.saturating_sub(*start)).product();
        Some(f64::from(ab / (aa * bb).sqrt())).filter(|value| value.is_finite() && 2 * count > area)
    }

    /// Of the second tilt against the first, in bins.
    pub fn shift(&self) -> Vector2<f64> {
        let best = |centre: [isize; 2], reach: [isize; 2], step: isize| {
            let offsets = |axis: usize| (-reach[axis]..=reach[axis]).map(move |at| centre[axis] + at * step);
            let shifts = offsets(1).flat_map(|y| offsets(0).map(move |x| [x, y]));
            let product =
                |shift| self.runs(shift).step_by(step as usize).map(|(a, b)| dot(a, b)).sum::<f32>();
            let scored = shifts.map(|shift| (product(shift), shift));
            scored.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are shifts").1
        };
        let coarse = best([0, 0], self.size.map(|side| (REACH * side as f64 / 2.0) as isize), 2);
        let whole = Vector2::from(best(coarse, [1, 1], 1).map(|part| part as f64));
        let rest = self.difference(whole).minimum().map_or(Vector2::zeros(), |(step, _)| step);
        whole + rest.map(|part| part.clamp(-0.5, 0.5))
    }

    /// It is NaN if the tilts share nothing there.
    pub fn difference(&self, near: Vector2<f64>) -> Difference {
        let (shift, width) = (near.map(f64::round), self.size[0]);
        let (mut squares, mut gradient, mut hessian, mut count) =
            (0.0, Vector2::zeros(), Matrix2::zeros(), 0.0);
        for (first, second, length) in self.shared([shift.x as isize, shift.y as isize], 1) {
            for (a, b) in (first..first + length).zip(second..) {
                let change = |step: usize| {
                    self.first[a + step] - self.first[a - step] + self.second[b + step]
                        - self.second[b - step]
                };
                let image_gradient = Vector2::new(change(1), change(width)).cast::<f64>() / 4.0;
                let gap = f64::from(self.second[b] - self.first[a]);
                squares += gap * gap;
                gradient += image_gradient * gap;
                hessian += image_gradient * image_gradient.transpose();
                count += 1.0;
            }
        }
        Difference { shift, squares: squares / count, gradient: gradient / count, hessian: hessian / count }
    }

    /// The mean squared difference at a shift; NaN if the tilts then share nothing.
    pub fn misfit(&self, at: Vector2<f64>) -> f64 {
        let Difference { shift, squares, gradient, hessian } = self.difference(at);
        let rest = at - shift;
        squares + 2.0 * gradient.dot(&rest) + rest.dot(&(hessian * rest))
    }
}

/// Eight sums side by side, so that it vectorises.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums =
        a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}
