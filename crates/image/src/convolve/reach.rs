//! The outputs that missing samples reach, found exactly, 64 pixels at a time.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::border::Padded;
use super::kernel::Taps;
use crate::planar::is_missing;

/// Where a kernel's taps are not 0: for each pattern of runs, as their starts and lengths, the rows that have it.
pub(super) struct Footprint(BTreeMap<Vec<[usize; 2]>, Vec<usize>>);

impl Footprint {
    pub fn of(taps: &Taps) -> Self {
        let mut patterns = BTreeMap::<_, Vec<_>>::new();
        for (y, row) in taps.values.chunks(taps.size[0]).enumerate() {
            let (mut runs, mut start) = (Vec::new(), 0);
            for run in row.chunk_by(|a, b| (*a == 0.0) == (*b == 0.0)) {
                runs.extend((run[0] != 0.0).then_some([start, run.len()]));
                start += run.len();
            }
            patterns.entry(runs).or_default().push(y);
        }
        Self(patterns)
    }

    /// Makes NaN of each of `output`, in rows of `width`, that a missing sample of `padded` reaches.
    pub fn spoil(&self, padded: Padded, output: &mut [f32], width: usize) {
        let words = padded.lines[0].len().div_ceil(64);
        let bits_of_row = |row: &mut Vec<f32>, y: usize| {
            padded.read(0, y, row);
            let word = |values: &[f32]| {
                (0..).zip(values).fold(0, |word, (bit, &value)| word | u64::from(is_missing(value)) << bit)
            };
            Some(row.chunks(64).map(word).collect::<Vec<u64>>())
                .filter(|bits| bits.iter().any(|&word| word != 0))
        };
        let rows = 0..padded.lines[1].len();
        let missing: Vec<_> = rows.into_par_iter().map_init(|| vec![0.0; 64 * words], bits_of_row).collect();
        output.par_chunks_mut(width).enumerate().for_each(|(y, output)| {
            for (values, word) in
                output.chunks_mut(64).zip(self.reached(&missing[y..], words)).filter(|(_, word)| *word != 0)
            {
                (0..)
                    .zip(values)
                    .filter(|(bit, _)| word >> bit & 1 == 1)
                    .for_each(|(_, value)| *value = f32::NAN);
            }
        });
    }

    /// The bits of one row of outputs, from those of the padded rows from its own on.
    fn reached(&self, missing: &[Option<Vec<u64>>], words: usize) -> Vec<u64> {
        let mut reached = vec![0; words];
        for (runs, rows) in &self.0 {
            let mut rows = rows.iter().flat_map(|&y| &missing[y]);
            let Some(mut merged) = rows.next().cloned() else { continue };
            rows.for_each(|row| merge(&mut merged, row, 0));
            for &[start, length] in runs {
                let (mut spread, mut covered) = (merged.clone(), 1);
                while covered < length {
                    let (before, step) = (spread.clone(), covered.min(length - covered));
                    merge(&mut spread, &before, step);
                    covered += step;
                }
                merge(&mut reached, &spread, start);
            }
        }
        reached
    }
}

/// Sets each bit of `target` for which that of `bits`, `shift` further on, is set.
fn merge(target: &mut [u64], bits: &[u64], shift: usize) {
    let (bits, shift) = (&bits[shift / 64..], shift % 64);
    target.iter_mut().zip(bits).for_each(|(word, more)| *word |= more >> shift);
    target.iter_mut().zip(&bits[1..]).for_each(|(word, more)| *word |= more << 1 << (63 - shift));
}
