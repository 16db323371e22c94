//! Counting on the CPU: each task has tables of its own, which are added up at its end.
//!
//! An increment must wait for the last one of the same counter. So neighbours go to different tables, or a run
//! of equal values is counted at once.

use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::Word;
use super::bins::{Bins, Edge};

const WORDS: usize = 1 << 16;
/// From this many bytes in a task on, it pays to count them two at a time, as words.
const PAIRED_BYTES: usize = 1 << 19;
/// Tasks are no longer, so that 32-bit counters hold.
const LONGEST_TASK: usize = 1 << 31;
/// Values that are handled together.
const BATCH: usize = 32;

/// Cuts `values` into a task for each thread, of at least `least` values, and adds up what `count` finds.
fn in_tasks<T: Sync>(
    values: &[T],
    least: usize,
    counts: &mut [u64],
    count: impl Fn(&[T]) -> Vec<u32> + Sync,
) {
    let length = values.len().div_ceil(rayon::current_num_threads()).max(least).min(LONGEST_TASK);
    let counts = Mutex::new(counts);
    values.par_chunks(length.next_multiple_of(BATCH)).map(&count).for_each(|found| {
        let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.iter_mut().zip(found).for_each(|(count, more)| *count += u64::from(more));
    });
}

impl Word for u8 {
    fn count(values: &[u8], counts: &mut [u64]) {
        in_tasks(values, 1 << 16, counts, |part| {
            if part.len() < PAIRED_BYTES {
                return bytes(part);
            }
            let (before, pairs, after) = bytemuck::pod_align_to::<u8, u16>(part);
            let mut counts = bytes(&[before, after].concat());
            for (high, row) in words(pairs).as_chunks::<256>().0.iter().enumerate() {
                counts[high] += row.iter().sum::<u32>();
                counts.iter_mut().zip(row).for_each(|(count, more)| *count += more);
            }
            counts
        });
    }
}

impl Word for u16 {
    fn count(values: &[u16], counts: &mut [u64]) {
        in_tasks(values, 2 * WORDS, counts, words);
    }
}

pub(super) fn bytes(values: &[u8]) -> Vec<u32> {
    let (mut tables, (fours, rest)) = ([[0u32; 256]; 4], values.as_chunks::<4>());
    for four in fours {
        tables.iter_mut().zip(four).for_each(|(table, &value)| table[usize::from(value)] += 1);
    }
    rest.iter().for_each(|&value| tables[0][usize::from(value)] += 1);
    (0..256).map(|value| tables.iter().map(|table| table[value]).sum()).collect()
}

fn words(values: &[u16]) -> Vec<u32> {
    let (mut counts, (batches, rest)) = (vec![0; WORDS], values.as_chunks::<BATCH>());
    let table: &mut [u32; WORDS] = counts.first_chunk_mut().expect("it has that length");
    for batch in batches {
        if batch[0] == batch[BATCH - 1] && *batch == [batch[0]; BATCH] {
            table[usize::from(batch[0])] += BATCH as u32;
        } else {
            batch.iter().for_each(|&value| table[usize::from(value)] += 1);
        }
    }
    rest.iter().for_each(|&value| table[usize::from(value)] += 1);
    counts
}

pub(super) fn binned<E: Edge>(level: Level, values: &[E], bins: &Bins<E>, nodata: E, counts: &mut [u64]) {
    let (length, [low, high]) = (counts.len(), bins.ends());
    in_tasks(values, (2 * length).max(1 << 15), counts, |part| {
        let mut counts = vec![0; length];
        dispatch!(level, _simd => for batch in part.chunks(BATCH) {
            let flat = batch.iter().fold(true, #[inline(always)] |flat, &value| flat & (value == batch[0]));
            let (distinct, times) = if flat { (&batch[..1], batch.len() as u32) } else { (batch, 1) };
            for &value in distinct {
                if value >= low && value <= high && value != nodata {
                    counts[bins.settle(value, ((value - low) * bins.scale).into() as i32 as usize)] += times;
                }
            }
        });
        counts
    });
}

pub(super) fn no_extremes<E: Edge>() -> [E; 2] {
    [E::nearest(f64::INFINITY), E::nearest(f64::NEG_INFINITY)]
}

#[inline(always)]
pub(super) fn widen<E: Edge>(a: [E; 2], b: [E; 2]) -> [E; 2] {
    [if b[0] < a[0] { b[0] } else { a[0] }, if b[1] > a[1] { b[1] } else { a[1] }]
}

/// The least and the greatest of the finite `values` that are not `nodata`.
pub(super) fn extremes<E: Edge>(level: Level, values: &[E], nodata: E) -> [E; 2] {
    let [above, below] = no_extremes::<E>();
    let of_part = |part: &[E]| {
        let (mut least, mut greatest) = ([above; BATCH], [below; BATCH]);
        dispatch!(level, _simd => for batch in part.chunks(BATCH) {
            for ((least, greatest), &value) in least.iter_mut().zip(&mut greatest).zip(batch) {
                let holds_data = (value > below) & (value < above) & (value != nodata);
                [*least, *greatest] = widen([*least, *greatest], if holds_data { [value; 2] } else { [above, below] });
            }
        });
        least.into_iter().zip(greatest).map(Into::into).fold([above, below], widen)
    };
    values.par_chunks(1 << 16).map(of_part).reduce(no_extremes, widen)
}
