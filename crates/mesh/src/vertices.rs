//! Positions, in single or double precision.

use rayon::prelude::*;

/// Up to this far from the origin, `f32` has steps of a sixteenth of a millimetre in metres.
const SINGLE_REACH: f64 = 1024.0;
/// A mesh this many of its own sizes from the origin has lost four of the 24 bits of `f32`.
const SINGLE_SIZES: f64 = 16.0;

/// The positions of a mesh's vertices.
#[derive(Clone, Debug, PartialEq)]
pub enum Vertices {
    /// Enough near the origin.
    Single(Vec<[f32; 3]>),
    /// What map coordinates need.
    Double(Vec<[f64; 3]>),
}

impl From<Vec<[f32; 3]>> for Vertices {
    fn from(positions: Vec<[f32; 3]>) -> Self {
        Self::Single(positions)
    }
}

impl From<Vec<[f64; 3]>> for Vertices {
    fn from(positions: Vec<[f64; 3]>) -> Self {
        Self::Double(positions)
    }
}

impl Vertices {
    /// Their number.
    pub fn len(&self) -> usize {
        match self {
            Self::Single(positions) => positions.len(),
            Self::Double(positions) => positions.len(),
        }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of vertex `index`. Panics if there is none.
    #[inline]
    pub fn at(&self, index: usize) -> [f64; 3] {
        match self {
            Self::Single(positions) => positions[index].map(f64::from),
            Self::Double(positions) => positions[index],
        }
    }

    /// All positions, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = [f64; 3]> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }

    /// The least and the greatest coordinates.
    pub fn bounds(&self) -> [[f64; 3]; 2] {
        let union = |a: [[f64; 3]; 2], b: [[f64; 3]; 2]| {
            [
                [0, 1, 2].map(|axis| a[0][axis].min(b[0][axis])),
                [0, 1, 2].map(|axis| a[1][axis].max(b[1][axis])),
            ]
        };
        (0..self.len())
            .into_par_iter()
            .with_min_len(1 << 16)
            .map(|index| [self.at(index); 2])
            .reduce(|| [[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], union)
    }

    /// The longest side of the [bounds](Self::bounds).
    pub fn size(&self) -> f64 {
        longest_side(self.bounds())
    }

    /// Whether `f32` keeps the shape, and its millimetres if the unit is the metre.
    #[doc(hidden)]
    pub fn fit_single(&self) -> bool {
        let [least, most] = self.bounds();
        let reach = least.iter().chain(&most).fold(0.0, |reach: f64, value| reach.max(value.abs()));
        reach <= SINGLE_REACH && reach <= SINGLE_SIZES * longest_side([least, most])
    }
}

fn longest_side([least, most]: [[f64; 3]; 2]) -> f64 {
    (0..3).map(|axis| most[axis] - least[axis]).fold(0.0, f64::max)
}
