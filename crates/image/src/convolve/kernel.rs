//! The weights of a convolution.

use tiepoint_core::{Error, Result};

use crate::planar::floats;
use crate::{Image, Source};

const MAX_SIDE: usize = 2049;
/// A Gaussian is cut off this many deviations from its middle, as SciPy cuts it.
const GAUSSIAN_REACH: f64 = 4.0;
const MAX_SIGMA: f64 = (MAX_SIDE / 2) as f64 / GAUSSIAN_REACH;
/// A product of a row and a column may miss each tap by this share of it: a few roundings.
const PRODUCT_TOLERANCE: f32 = 4.0 * f32::EPSILON;

/// Weights in the order of the pixels that they meet, row after row.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Taps {
    pub size: [usize; 2],
    pub values: Vec<f32>,
}

impl Taps {
    /// How many parts of `size` cover them, along each axis.
    pub fn parts(&self, size: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(size[axis]))
    }

    /// Those parts, row after row, each filled up with zeros.
    pub fn cut(&self, size: [usize; 2]) -> Vec<f32> {
        let ([across, down], [width, height]) = (self.parts(size), size);
        let mut parts = vec![0.0; across * down * width * height];
        for (index, &value) in self.values.iter().enumerate() {
            let (x, y) = (index % self.size[0], index / self.size[0]);
            parts[((y / height * across + x / width) * height + y % height) * width + x % width] = value;
        }
        parts
    }

    /// The row and the column whose product they are, if there are such.
    fn factors(&self) -> Option<[Self; 2]> {
        let ([width, height], values) = (self.size, &self.values);
        let pivot = (0..values.len()).max_by(|&a, &b| values[a].abs().total_cmp(&values[b].abs()))?;
        let row = values[pivot / width * width..][..width].to_vec();
        let column: Vec<f32> =
            values[pivot % width..].iter().step_by(width).map(|tap| tap / values[pivot]).collect();
        let fits = values.chunks(width).zip(&column).all(|(taps, factor)| {
            taps.iter().zip(&row).all(|(tap, other)| {
                (factor * other - tap).abs() <= (PRODUCT_TOLERANCE * tap.abs()).max(f32::MIN_POSITIVE)
            })
        });
        fits.then_some([Self { size: [width, 1], values: row }, Self { size: [1, height], values: column }])
    }
}

/// The weights of a convolution, of up to 2049 on a side. The middle of an even side is the tap after its half.
#[derive(Clone, Debug, PartialEq)]
pub struct ConvolutionKernel {
    pub(super) taps: Taps,
    pub(super) factors: Option<[Taps; 2]>,
}

impl ConvolutionKernel {
    /// A kernel of `weights`, row after row. They are used as they are, and need not add up to 1.
    pub fn new(width: usize, height: usize, weights: &[f32]) -> Result<Self> {
        Self::check_size([width, height])?;
        if weights.len() != width * height {
            return Err(Error::InvalidInput(format!("{} weights are not {width} x {height}", weights.len())));
        }
        if let Some(index) = weights.iter().position(|weight| !weight.is_finite()) {
            let (row, column) = (index / width, index % width);
            return Err(Error::InvalidInput(format!(
                "the kernel has no finite float32 number in row {row}, column {column}, from 0; put 0 there"
            )));
        }
        let taps = Taps { size: [width, height], values: weights.iter().rev().copied().collect() };
        Ok(Self { factors: taps.factors(), taps })
    }

    /// Refuses a size that is empty or past the limit.
    #[doc(hidden)]
    pub fn check_size([width, height]: [usize; 2]) -> Result<()> {
        if width.min(height) == 0 || width.max(height) > MAX_SIDE {
            let problem = format!("a kernel of {width} x {height} is not from 1 to {MAX_SIDE} on each side");
            return Err(Error::InvalidInput(problem));
        }
        Ok(())
    }

    /// A kernel of the values of an image of one band.
    pub fn of(image: &Image) -> Result<Self> {
        let header = image.header();
        if header.bands != 1 {
            let problem = format!(
                "a kernel has one band, not {}; save an array of shape (height, width)",
                header.bands
            );
            return Err(Error::InvalidInput(problem));
        }
        Self::new(header.size[0], header.size[1], &floats(image))
    }

    /// The Gaussian of `scipy.ndimage.gaussian_filter`, with a deviation of `sigma` pixels, up to 256.
    pub fn gaussian(sigma: f64) -> Result<Self> {
        Error::require(sigma > 0.0 && sigma <= MAX_SIGMA, "sigma", sigma, "above 0 and at most 256")?;
        let radius = (GAUSSIAN_REACH * sigma + 0.5) as i32;
        let line: Vec<f64> =
            (-radius..=radius).map(|at| (-0.5 * (f64::from(at) / sigma).powi(2)).exp()).collect();
        let total = line.iter().sum::<f64>().powi(2);
        let weights: Vec<f32> =
            line.iter().flat_map(|a| line.iter().map(move |b| (a * b / total) as f32)).collect();
        Self::new(line.len(), line.len(), &weights)
    }

    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        self.taps.size
    }
}
