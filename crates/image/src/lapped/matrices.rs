//! The constants of the transform, along one axis.
//!
//! The pre-filter takes the differences between the samples that mirror each other in an edge, and multiplies them by
//! a matrix V. V is a scaling and two chains of lifting steps (the paper's type IV), so its inverse is exact.

use super::LappedOptions;

/// Scales, steps outwards and steps inwards, in 64ths, from the samples next to the edge on. They maximise the coding
/// gain for a first-order Markov signal with a correlation of 0.95. Stored coefficients depend on them.
const LIFTS_4: [&[i8]; 3] = [&[91, 85], &[-11], &[36]];
const LIFTS_8: [&[i8]; 3] = [&[90, 73, 72, 75], &[-23, -18, -6], &[48, 34, 20]];
const LIFTS_16: [&[i8]; 3] =
    [&[89, 73, 70, 69, 68, 67, 68, 68], &[-25, -24, -22, -19, -15, -10, -3], &[52, 42, 34, 28, 22, 16, 9]];

/// One direction. It is two steps on groups of `block` samples, the second on groups half a block further on.
pub(super) struct Transform {
    pub block: usize,
    pub overlap: bool,
    pub inverse: bool,
}

impl Transform {
    pub fn new(options: &LappedOptions, inverse: bool) -> Self {
        Self { block: options.block, overlap: options.overlap, inverse }
    }

    /// `size` in whole blocks.
    pub fn filled(&self, size: [usize; 2]) -> [usize; 2] {
        size.map(|side| side.next_multiple_of(self.block))
    }

    /// The weight of `sample` in the DCT's coefficient of `frequency`.
    pub fn cosine(&self, frequency: usize, sample: usize) -> f64 {
        let (block, weight) = (self.block as f64, if frequency == 0 { 1.0 } else { 2.0 });
        (weight / block).sqrt()
            * (std::f64::consts::PI * (sample as f64 + 0.5) * frequency as f64 / block).cos()
    }

    /// Multiplies half a block of `differences` by V, or by its inverse.
    pub fn lift(&self, differences: &mut [f64]) {
        let lifts = match self.block {
            4 => LIFTS_4,
            8 => LIFTS_8,
            _ => LIFTS_16,
        };
        let [scales, outwards, inwards] = lifts.map(|lifts| lifts.iter().map(|&lift| f64::from(lift) / 64.0));
        let outwards = outwards.enumerate().map(|(at, lift)| (at, at + 1, lift));
        let steps = outwards.chain(inwards.enumerate().rev().map(|(at, lift)| (at + 1, at, lift)));
        if self.inverse {
            steps.rev().for_each(|(from, to, lift)| differences[to] -= lift * differences[from]);
            differences.iter_mut().zip(scales).for_each(|(value, scale)| *value /= scale);
        } else {
            differences.iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
            steps.for_each(|(from, to, lift)| differences[to] += lift * differences[from]);
        }
    }

    /// Transforms a `line` of whole blocks, plainly.
    pub fn line(&self, line: &mut [f64]) {
        if self.inverse {
            self.cosines(line);
            self.filter(line);
        } else {
            self.filter(line);
            self.cosines(line);
        }
    }

    fn cosines(&self, line: &mut [f64]) {
        for block in line.chunks_mut(self.block) {
            let old = block.to_vec();
            for (to, value) in block.iter_mut().enumerate() {
                let weight = |from| if self.inverse { self.cosine(from, to) } else { self.cosine(to, from) };
                *value = old.iter().enumerate().map(|(from, old)| old * weight(from)).sum();
            }
        }
    }

    fn filter(&self, line: &mut [f64]) {
        for edge in (self.block..line.len()).step_by(self.block).filter(|_| self.overlap) {
            let old: Vec<f64> = (0..self.block / 2).map(|at| line[edge + at] - line[edge - 1 - at]).collect();
            let mut new = old.clone();
            self.lift(&mut new);
            for (at, (new, old)) in new.into_iter().zip(old).enumerate() {
                line[edge + at] += (new - old) / 2.0;
                line[edge - 1 - at] -= (new - old) / 2.0;
            }
        }
    }
}
