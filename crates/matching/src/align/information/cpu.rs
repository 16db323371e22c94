//! Mutual information on the CPU: motions in parallel, and samples in the lanes of vectors.

use fearless_simd::Level;
use rayon::prelude::*;

use super::{CLASSES, COUNTER_BITS, Information, LOG_UNIT, PLACES, Point};
use crate::align::pose::motion;

/// Fewer are not worth a task.
const SAMPLES_PER_TASK: usize = 1 << 15;

/// One row of a motion's matrix, with [`PLACES`] binary places.
#[derive(Clone, Copy)]
pub struct Row(pub i16, pub i16, pub i32);

/// For each class of the samples, how many land on each class.
pub type Joint = [[u16; CLASSES]; CLASSES];

pub fn evaluate(simd: Level, information: &Information, parameters: &[f64], values: &mut [f64]) {
    let count = information.samples.len();
    let motions = parameters.par_chunks(parameters.len() / values.len()).zip(values);
    motions.with_min_len(SAMPLES_PER_TASK.div_ceil(count)).for_each(|(parameters, value)| {
        let (matrix, unit) = (motion(parameters), f64::from(1 << PLACES));
        let rows = [0, 1].map(|axis| {
            let translation = matrix[(axis, 2)] + f64::from(information.size[axis] / 2) + 0.5;
            let [x, y, translation] = [matrix[(axis, 0)], matrix[(axis, 1)], translation]
                .map(|entry| (entry * unit + 0.5f64.copysign(entry)) as i32);
            Row(x as i16, y as i16, translation)
        });
        *value = -f64::from(evidence(&joint(simd, information, rows), information.logs.host()))
            / (LOG_UNIT * count as f64);
    });
}

fn joint(simd: Level, information: &Information, [across, down]: [Row; 2]) -> Joint {
    #[cfg(target_arch = "x86_64")]
    if let Some(joint) = super::x86::joint(simd, information, [across, down]) {
        return joint;
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = simd;
    let (samples, shifts, [width, height]) =
        (information.samples.host(), information.shifts.host(), information.size);
    let mut joint = [[0; CLASSES]; CLASSES];
    for (row, class) in joint.iter_mut().zip(samples.chunks_exact(samples.len() / CLASSES)) {
        for batch in class.chunks(u8::MAX.into()) {
            let index =
                |&sample| down.landing(sample).min(height) * (width + 1) + across.landing(sample).min(width);
            // A byte for each class.
            let one = |index: u32| 1u64.unbounded_shl((shifts[index as usize] * (8 / COUNTER_BITS)).into());
            let counters: u64 = batch.iter().map(index).map(one).sum();
            row.iter_mut().zip(counters.to_le_bytes()).for_each(|(count, byte)| *count += u16::from(byte));
        }
    }
    joint
}

/// n·I, in the steps of the table.
fn evidence(joint: &Joint, logs: &[i32]) -> i32 {
    let (mut columns, mut sum) = ([0; CLASSES], 0);
    for row in joint.map(|row| row.map(usize::from)) {
        for (column, count) in columns.iter_mut().zip(row) {
            *column += count;
            sum += logs[count];
        }
        sum -= logs[row.iter().sum::<usize>()];
    }
    sum + logs[columns.iter().sum::<usize>()] - columns.iter().map(|&count| logs[count]).sum::<i32>()
}

impl Row {
    /// A negative coordinate becomes a huge one, so one bound catches both.
    #[inline(always)]
    fn landing(self, Point(x, y): Point) -> u32 {
        ((i32::from(self.0) * i32::from(x) + i32::from(self.1) * i32::from(y)).wrapping_add(self.2) >> PLACES)
            as u32
    }
}
