//! Whether the CPU is worth using beside a GPU.
//!
//! The CPU's threads also feed the GPU, and shared work is cut smaller and copied more. So the CPU gets tasks only
//! where it adds a good share to the speed. That is judged from an estimate before the work, from the time of each
//! task during it, or, where reading and writing set the pace, by a [`SharingTrial`] of whole batches.

use crate::{Context, Device};

/// The share that the CPU must add to the speed of the GPUs.
const MIN_GAIN: f64 = 0.15;
/// In a trial, the GPU has this many batches to itself. It may compile kernels in the first.
const BATCHES_ALONE: usize = 3;
/// A shared batch can take as long as three others, so a job of fewer than this many is not worth a trial.
const MIN_BATCHES: f64 = 64.0;
/// About how many tasks of a batch the GPU finishes while the CPU does one.
const GPU_TASKS_IN_TRIAL: f64 = 3.0;

/// What the CPU does in a queue that also has a GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CpuRole {
    /// It takes tasks for as long as their times show that it gains.
    Helps {
        /// About how many tasks the GPUs finish while the CPU does one, until that is measured.
        gpu_tasks: f64,
    },
    /// It takes only the tasks that no GPU can do.
    StandsBy,
}

impl CpuRole {
    /// For tasks that each use all threads, and that the GPUs are estimated to do `speedup` times as fast.
    pub fn for_speedup(speedup: f64) -> Self {
        if is_gain(1.0, speedup) { Self::Helps { gpu_tasks: speedup } } else { Self::StandsBy }
    }

    /// Whether more than one device of `context` would get tasks. If not, the work is faster undivided.
    pub fn divides_work(self, context: &Context) -> bool {
        context.devices().len() > 1 && !(self == Self::StandsBy && is_one_gpu_with_cpu(context))
    }
}

/// Whether the CPU's rate adds enough to that of the GPUs.
pub(super) fn is_gain(cpu_rate: f64, gpu_rate: f64) -> bool {
    cpu_rate >= MIN_GAIN * gpu_rate
}

fn is_one_gpu_with_cpu(context: &Context) -> bool {
    let is_cpu = |device: &Context| device.device() == Device::Cpu;
    !is_cpu(context) && !context.has_failed() && context.devices()[1..].iter().all(is_cpu)
}

/// Times a job's batches, each of which is a queue, on the GPU alone and then shared, and keeps to the faster way.
#[derive(Default)]
pub struct SharingTrial {
    batches: usize,
    /// In jobs a second.
    best_alone: f64,
    lost: bool,
}

impl SharingTrial {
    /// For the next batch. Work that is divided among GPUs anyway needs no trial.
    pub fn role(&self, context: &Context) -> CpuRole {
        if self.shares() || !is_one_gpu_with_cpu(context) {
            CpuRole::Helps { gpu_tasks: GPU_TASKS_IN_TRIAL }
        } else {
            CpuRole::StandsBy
        }
    }

    fn shares(&self) -> bool {
        self.batches >= BATCHES_ALONE && !self.lost
    }

    /// Notes a batch that is `part` of the job.
    pub fn note(&mut self, part: f64, seconds: f64) {
        let rate = part / seconds;
        if self.shares() {
            self.lost = !is_gain(rate - self.best_alone, self.best_alone);
        } else {
            self.best_alone = self.best_alone.max(rate);
            self.lost |= part * MIN_BATCHES > 1.0;
        }
        self.batches += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sharing_goes_on_only_while_it_gains() {
        for (batches, shared_seconds, shared_batches) in
            [(100, 1.2, 1), (100, 0.95, 1), (100, 0.7, 97), (30, 0.7, 0)]
        {
            let mut trial = SharingTrial::default();
            let shared = (0..batches).filter(|&batch| {
                let (shares, alone_seconds) = (trial.shares(), if batch == 0 { 10.0 } else { 1.0 });
                trial.note(1.0 / f64::from(batches), if shares { shared_seconds } else { alone_seconds });
                shares
            });
            assert_eq!(shared.count(), shared_batches);
        }
    }
}
