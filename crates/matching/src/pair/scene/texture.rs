//! The motion of faint texture, which a patch's strong edges hide from correlation and from SIFT.
//!
//! Each pixel has one vote, whatever its contrast: the cosine between its gradient's directions in the two images.

use fearless_simd::{Level, dispatch};
use nalgebra::Vector2;
use tiepoint_core::quantile;

/// A chip's range lies between these shares of its values.
const RANGE: [f64; 2] = [0.03, 0.97];
/// Its dark side is below this share of its range,
const DARK: f32 = 0.4;
/// and its faint texture changes by less than this share from pixel to pixel.
const FAINT: f32 = 0.08;

/// A square of values around a link, on A's lattice of pixels. NaN is missing.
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

    /// The unit gradients of the `voters`, by Sobel's operator. They lack the chip's outermost pixels.
    pub fn directions(&self, voters: Voters) -> Directions {
        let (side, [least, greatest]) = (self.side(), voters.values);
        let admit = |&value: &f32| if least < value && value <= greatest { value } else { f32::NAN };
        let values: Vec<f32> = self.values.iter().map(admit).collect();
        let mut components = [0, 1].map(|_| Vec::with_capacity(values.len()));
        for y in 1..side - 1 {
            let [above, own, below] = [y - 1, y, y + 1].map(|row| values[row * side..][..side].windows(3));
            for ((above, own), below) in above.zip(own).zip(below) {
                let across = above[2] - above[0] + 2.0 * (own[2] - own[0]) + below[2] - below[0];
                let down = below[0] - above[0] + 2.0 * (below[1] - above[1]) + below[2] - above[2];
                let length = (across * across + down * down).sqrt();
                let votes = length > 0.0 && length < 8.0 * voters.steepest && !own[1].is_nan();
                components[0].push(if votes { across / length } else { 0.0 });
                components[1].push(if votes { down / length } else { 0.0 });
            }
        }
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

    /// How many more votes `offset` has than its opposite. A texture's likeness to itself, such as that of crop
    /// rows, is the same both ways and cancels.
    pub fn excess(&self, offset: Vector2<i32>) -> f32 {
        self.at(offset) - self.at(-offset).max(0.0)
    }
}
