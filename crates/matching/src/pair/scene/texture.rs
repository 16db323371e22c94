//! The motion of faint texture, which a patch's strong edges hide from correlation and from SIFT.
//!
//! Each pixel has one vote, whatever its contrast: the cosine between its gradient's directions in the two images.

use fearless_simd::{Level, dispatch};
use nalgebra::Vector2;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use tiepoint_core::quantile;

/// A chip's range lies between these shares of its values.
const RANGE: [f64; 2] = [0.03, 0.97];
/// Its dark side is below this share of its range,
const DARK: f32 = 0.4;
/// and its faint texture changes by less than this share from pixel to pixel.
const FAINT: f32 = 0.08;
/// A peak's excess of votes is this many standard deviations of all offsets' excess,
const SIGNIFICANT: f32 = 7.0;
/// and this share of the most votes for any offset.
pub const SUBSTANTIAL: f32 = 0.4;
/// Two layers of cloud and their shadows have this many offsets from the ground.
const MOST_PEAKS: usize = 4;
/// Offsets within this many pixels of each other are one peak.
const PEAK_RADIUS: i32 = 2;

/// A square of values around a correspondence, on A's lattice of pixels. NaN is missing.
pub struct Chip {
    radius: usize,
    values: Vec<f32>,
}

/// Which pixels of an image vote.
#[derive(Clone, Copy, Debug)]
pub struct Voters {
    /// The least and the greatest value.
    pub values: [f32; 2],
    pub steepest: f32,
}

impl Voters {
    /// The same faint texture on the other side of the edge.
    pub fn brighter(self) -> Self {
        Self { values: [self.values[1], f32::INFINITY], ..self }
    }
}

impl Chip {
    /// With `value` of each pixel's place from the centre.
    pub fn sampled(radius: usize, value: impl Fn(Vector2<f64>) -> f32) -> Self {
        let (side, mut values) = (2 * radius + 1, Vec::new());
        for y in 0..side {
            values.extend(
                (0..side).map(|x| value(Vector2::new(x as f64, y as f64).add_scalar(-(radius as f64)))),
            );
        }
        Self { radius, values }
    }

    fn side(&self) -> usize {
        2 * self.radius + 1
    }

    pub fn share_above(&self, level: f32) -> f32 {
        self.values.iter().filter(|&&value| value > level).count() as f32 / self.values.len() as f32
    }

    /// The faint texture on the dark side of what lies within `radius` of the centre.
    pub fn dark_side(&self, radius: usize) -> Voters {
        let span = self.radius - radius..self.radius + radius + 1;
        let rows = self.values.chunks(self.side()).skip(span.start).take(span.len()).step_by(2);
        let values =
            rows.flat_map(|row| row[span.clone()].iter().step_by(2)).filter(|value| value.is_finite());
        let [low, high] = RANGE
            .map(|share| quantile(values.clone().map(|&value| value.into()), share).unwrap_or(0.0) as f32);
        Voters { values: [f32::NEG_INFINITY, low + DARK * (high - low)], steepest: FAINT * (high - low) }
    }

    /// The unit gradients of the `voters`. They lack the chip's outermost pixels.
    pub fn directions(&self, voters: Voters) -> Directions {
        self.normalised(&self.gradients(voters), voters.steepest)
    }

    /// Those of the fainter half of the `voters`, which leaves out the edges of shadows too.
    pub fn fainter_directions(&self, voters: Voters) -> Directions {
        const STRIDE: usize = 3;
        let gradients = self.gradients(voters);
        let lengths = gradients.iter().step_by(STRIDE).map(|gradient| gradient.norm());
        let voting = lengths.filter(|&length| length > 0.0 && length < voters.steepest);
        self.normalised(&gradients, quantile(voting.map(f64::from), 0.5).unwrap_or(0.0) as f32)
    }

    /// By Sobel's operator, and NaN beside a value that the `voters` do not have.
    fn gradients(&self, voters: Voters) -> Vec<Vector2<f32>> {
        let (side, [least, greatest]) = (self.side(), voters.values);
        let admit = |&value: &f32| if least < value && value <= greatest { value } else { f32::NAN };
        let values: Vec<f32> = self.values.iter().map(admit).collect();
        let mut gradients = Vec::with_capacity(values.len());
        for y in 1..side - 1 {
            let [above, own, below] = [y - 1, y, y + 1].map(|row| values[row * side..][..side].windows(3));
            gradients.extend(above.zip(own).zip(below).map(|((above, own), below)| {
                let across = above[2] - above[0] + 2.0 * (own[2] - own[0]) + below[2] - below[0];
                let down = below[0] - above[0] + 2.0 * (below[1] - above[1]) + below[2] - above[2];
                Vector2::new(across, down) / if own[1].is_nan() { f32::NAN } else { 8.0 }
            }));
        }
        gradients
    }

    fn normalised(&self, gradients: &[Vector2<f32>], steepest: f32) -> Directions {
        let component = |gradient: &Vector2<f32>, axis: usize| {
            let length = gradient.norm();
            if length > 0.0 && length <= steepest { gradient[axis] / length } else { 0.0 }
        };
        let components =
            [0, 1].map(|axis| gradients.iter().map(|gradient| component(gradient, axis)).collect());
        Directions { radius: self.radius - 1, components }
    }
}

/// The x and the y of a square of unit vectors, which are 0 where a pixel has no vote.
pub struct Directions {
    radius: usize,
    components: [Vec<f32>; 2],
}

/// The sum of the votes for each offset, in a square around none.
pub struct Votes {
    pub radius: usize,
    pub sums: Vec<f32>,
    /// How many pixels of A voted.
    pub voters: usize,
}

impl Directions {
    /// The votes of every `stride`-th row and column, for each offset at which `b` holds all of them.
    pub fn votes(&self, b: &Self, stride: usize) -> Votes {
        let mut votes = Votes::none(b.radius - self.radius);
        let [side_a, side_b, side] = [self.radius, b.radius, votes.radius].map(|radius| 2 * radius + 1);
        let (simd, steps) = (Level::new(), || (0..side_a).step_by(stride));
        for (x, y) in steps().flat_map(|y| steps().map(move |x| (x, y))) {
            let [across, down] = self.components.each_ref().map(|component| component[y * side_a + x]);
            if across == 0.0 && down == 0.0 {
                continue;
            }
            votes.voters += 1;
            dispatch!(simd, _simd => for (row, sums) in votes.sums.chunks_exact_mut(side).enumerate() {
                let [xs, ys] = b.components.each_ref().map(|component| &component[(y + row) * side_b + x..][..side]);
                sums.iter_mut().zip(xs.iter().zip(ys)).for_each(|(sum, (x, y))| *sum += across * x + down * y);
            });
        }
        votes
    }

    /// The votes of all pixels for the offsets within `radius`, against each of `in_b`, which have the same size. What an offset takes
    /// out of B on one side comes in on the other, where it votes at random.
    pub fn votes_by_fft(&self, in_b: &[Self; 2], radius: usize) -> [Votes; 2] {
        let side = (2 * self.radius + 1).next_power_of_two();
        let mut planner = FftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(side), planner.plan_fft_inverse(side));
        let spectrum = |directions: &Self| transposed_fft(directions.padded(side), &*forward);
        let in_a = spectrum(self);
        in_b.each_ref().map(|in_b| {
            let products = in_a.iter().zip(spectrum(in_b)).map(|(a, b)| a.conj() * b).collect();
            let sums = transposed_fft(products, &*inverse);
            let mut votes = Votes::none(radius);
            let sum = |offset: Vector2<i32>| {
                let [x, y] = offset.map(|along| along.rem_euclid(side as i32) as usize).into();
                sums[y * side + x].re / (side * side) as f32
            };
            votes.sums = votes.offsets().map(sum).collect();
            votes
        })
    }

    /// How many voters meet one of `b`, which has the same size, at `offset`.
    pub fn pairs_at(&self, b: &Self, offset: Vector2<i32>) -> usize {
        let side = 2 * self.radius as i32 + 1;
        let votes = |own: &Self, x: i32, y: i32| {
            own.components.iter().any(|component| component[(y * side + x) as usize] != 0.0)
        };
        let span = |along: i32| (-along).max(0)..side - along.max(0);
        let meets = |x: i32, y: i32| votes(self, x, y) && votes(b, x + offset.x, y + offset.y);
        span(offset.y).map(|y| span(offset.x).filter(|&x| meets(x, y)).count()).sum()
    }

    /// As complex numbers, in the corner of a square of zeros.
    fn padded(&self, side: usize) -> Vec<Complex32> {
        let (mut square, own_side) = (vec![Complex32::ZERO; side * side], 2 * self.radius + 1);
        for (index, (&re, &im)) in self.components[0].iter().zip(&self.components[1]).enumerate() {
            square[index / own_side * side + index % own_side] = Complex32 { re, im };
        }
        square
    }
}

/// The transpose of the two-dimensional transform of `square`.
fn transposed_fft(mut square: Vec<Complex32>, fft: &dyn Fft<f32>) -> Vec<Complex32> {
    let side = fft.len();
    fft.process(&mut square);
    let mut columns =
        Vec::from_iter((0..side * side).map(|index| square[index % side * side + index / side]));
    fft.process(&mut columns);
    columns
}

impl Votes {
    pub fn none(radius: usize) -> Self {
        Self { radius, sums: vec![0.0; (2 * radius + 1).pow(2)], voters: 0 }
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += more);
        self.voters += other.voters;
        self
    }

    pub fn offsets(&self) -> impl Iterator<Item = Vector2<i32>> + use<> {
        let span = -(self.radius as i32)..=self.radius as i32;
        span.clone().flat_map(move |y| span.clone().map(move |x| Vector2::new(x, y)))
    }

    pub fn at(&self, offset: Vector2<i32>) -> f32 {
        let [x, y] = offset.map(|along| (along + self.radius as i32) as usize).into();
        self.sums[y * (2 * self.radius + 1) + x]
    }

    /// The votes for no offset.
    pub fn centre(&self) -> f32 {
        self.at(Vector2::zeros())
    }

    /// Their mean.
    pub fn centre_mean(&self) -> f32 {
        self.centre() / self.voters.max(1) as f32
    }

    /// How many more votes `offset` has than its opposite. A texture's likeness to itself, such as that of crop
    /// rows, is the same both ways and cancels.
    pub fn excess(&self, offset: Vector2<i32>) -> f32 {
        self.at(offset) - self.at(-offset).max(0.0)
    }

    /// The offsets that the texture votes for, the strongest first.
    pub fn peaks(&self) -> Vec<Vector2<i32>> {
        /// The median magnitude of a normal variable, in standard deviations.
        const MEDIAN_MAGNITUDE: f32 = 0.6745;
        let differences = self.offsets().map(|offset| f64::from(self.at(offset) - self.at(-offset)).abs());
        let deviation = quantile(differences, 0.5).unwrap_or(0.0) as f32 / MEDIAN_MAGNITUDE;
        let most = self.sums.iter().copied().fold(0.0, f32::max);
        let least = (SIGNIFICANT * deviation).max(SUBSTANTIAL * most);
        let mut strong = Vec::from_iter(self.offsets().filter(|&offset| self.excess(offset) > least));
        strong.sort_by(|one, other| self.excess(*other).total_cmp(&self.excess(*one)));
        let mut peaks: Vec<Vector2<i32>> = Vec::new();
        for offset in strong {
            if peaks.len() < MOST_PEAKS && peaks.iter().all(|peak| (peak - offset).abs().max() > PEAK_RADIUS)
            {
                peaks.push(offset);
            }
        }
        peaks
    }
}
