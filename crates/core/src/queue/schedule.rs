//! Which device takes which task, and which result is due. It does no work itself.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Queue;
use super::cpu_role::{CpuRole, is_gain};
use super::stats::Pace;
use crate::{Context, Device, Error, Result};

/// A device is slow beside one whose tasks take less than this share of its own time.
const SLOW: f64 = 0.5;
/// A slow device takes a task only if the others have this many times its time of work left.
const MARGIN: f64 = 1.5;

/// One try of one task.
pub(super) struct Attempt {
    pub task: usize,
    /// The device's place in the list of devices.
    pub slot: usize,
    /// The slots where it has run out of memory alone.
    refused: Vec<usize>,
    /// Whether its device has had its first task, in which a GPU may compile kernels.
    warm: bool,
}

struct Slot<'c> {
    device: &'c Context,
    at_once: usize,
    running: usize,
    /// Whether more than one task has been under way since it last had none.
    crowded: bool,
    busy_since: Instant,
}

pub(super) struct Schedule<'c, T> {
    stage: &'static str,
    count: usize,
    window: usize,
    cpu: CpuRole,
    threads: usize,
    slots: Vec<Slot<'c>>,
    started: usize,
    /// Tasks to run again, each with why.
    again: Vec<(Attempt, Error)>,
    finished: BTreeMap<usize, T>,
    delivered: usize,
    delivering: bool,
    error: Option<Error>,
}

impl<'c, T> Schedule<'c, T> {
    pub fn new(queue: Queue, context: &'c Context) -> Self {
        let slot = |device| Slot {
            device,
            at_once: (queue.at_once)(device).max(1),
            running: 0,
            crowded: false,
            busy_since: Instant::now(),
        };
        Self {
            stage: queue.stage,
            count: queue.count,
            window: queue.window.max(1),
            cpu: queue.cpu,
            threads: context.threads(),
            slots: context.devices().iter().map(slot).collect(),
            started: 0,
            again: Vec::new(),
            finished: BTreeMap::new(),
            delivered: 0,
            delivering: false,
            error: None,
        }
    }

    /// A task to start now, if there is one and a device for it.
    pub fn next(&mut self) -> Option<Attempt> {
        if self.error.is_some() || self.slots.iter().map(|slot| slot.running).sum::<usize>() >= self.threads {
            return None;
        }
        let retry = self
            .again
            .iter()
            .enumerate()
            .find_map(|(place, (attempt, _))| Some((place, self.slot_for(&attempt.refused)?)));
        let (task, slot, refused) = if let Some((place, slot)) = retry {
            let (attempt, _) = self.again.remove(place);
            (attempt.task, slot, attempt.refused)
        } else {
            let slot = self
                .slot_for(&[])
                .filter(|_| self.started < self.count && self.started - self.delivered < self.window)?;
            self.started += 1;
            (self.started - 1, slot, Vec::new())
        };
        let (warm, own) = (!self.is_gpu(slot) || self.pace(slot).tasks > 0, &mut self.slots[slot]);
        if own.running == 0 {
            own.busy_since = Instant::now();
        }
        (own.crowded, own.running) = (own.running > 0, own.running + 1);
        Some(Attempt { task, slot, refused, warm })
    }

    pub fn finish(&mut self, mut attempt: Attempt, result: Result<T>, time: Duration) {
        let slot = &mut self.slots[attempt.slot];
        let (stats, beside) = (slot.device.stats(), slot.running);
        slot.running -= 1;
        if slot.running == 0 {
            stats.add_busy(slot.busy_since.elapsed());
        }
        match result {
            Ok(result) => {
                self.finished.insert(attempt.task, result);
                stats.pace(self.stage, |pace| {
                    pace.tasks += 1;
                    if attempt.warm {
                        (pace.timed, pace.latency, pace.own_time) =
                            (pace.timed + 1, pace.latency + time, pace.own_time + time / beside as u32);
                    }
                });
            }
            Err(error @ Error::Device(_)) => {
                stats.fail(&error);
                self.again.push((attempt, error));
            }
            Err(error @ Error::OutOfMemory(_)) => {
                slot.at_once = slot.at_once.min(beside).div_ceil(2);
                attempt.refused.extend((!slot.crowded).then_some(attempt.slot));
                self.again.push((attempt, error));
            }
            Err(error) => _ = self.error.get_or_insert(error),
        }
        if let Some(place) =
            self.again.iter().position(|(attempt, _)| self.able(&attempt.refused).next().is_none())
        {
            self.error.get_or_insert(self.again.remove(place).1);
        }
    }

    /// The next result, unless it is not there or another is being handed over. Call [`Self::delivered`] after it.
    pub fn due(&mut self) -> Option<(usize, T)> {
        if self.delivering || self.error.is_some() {
            return None;
        }
        let result = self.finished.remove(&self.delivered)?;
        self.delivering = true;
        Some((self.delivered, result))
    }

    pub fn delivered(&mut self, outcome: Result<()>) {
        (self.delivering, self.delivered) = (false, self.delivered + 1);
        self.error = self.error.take().or(outcome.err());
    }

    pub fn end(self) -> Result<()> {
        // Tasks are left without an error only if all devices had failed before this queue.
        let failure = self.slots[0].device.stats().failure().filter(|_| self.delivered < self.count);
        self.error.or(failure.map(Error::Device)).map_or(Ok(()), Err)
    }

    fn able(&self, refused: &[usize]) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|slot| !refused.contains(slot) && !self.slots[*slot].device.has_failed())
    }

    /// The least occupied device that is free, and would not hold up the others.
    fn slot_for(&self, refused: &[usize]) -> Option<usize> {
        let free = self.able(refused).filter(|&slot| self.slots[slot].running < self.slots[slot].at_once);
        free.filter(|&slot| self.keeps_up(slot, refused))
            .min_by_key(|&slot| (self.slots[slot].running, self.pace(slot).tasks))
    }

    fn keeps_up(&self, slot: usize, refused: &[usize]) -> bool {
        let (own, room) = (self.pace(slot), (self.count - self.started).min(self.window) as f64);
        let beside_gpus = !self.is_gpu(slot) && self.able(refused).any(|other| self.is_gpu(other));
        let rivals = self.able(refused).filter(|&other| {
            if beside_gpus { self.is_gpu(other) } else { self.is_gpu(other) == self.is_gpu(slot) }
        });
        let faster = rivals
            .map(|other| self.pace(other))
            .filter(|other| other.timed > 0 && (beside_gpus || other.latency() < SLOW * own.latency()));
        let rate: f64 = faster.map(|other| other.rate()).sum();
        let ends_in_time = MARGIN * own.latency() * rate < room;
        match self.cpu {
            _ if !beside_gpus => rate == 0.0 || ends_in_time,
            CpuRole::StandsBy => false,
            CpuRole::Helps { .. } if own.timed > 0 && rate > 0.0 => ends_in_time && is_gain(own.rate(), rate),
            // One task finds out its speed.
            CpuRole::Helps { gpu_tasks } => {
                self.slots[slot].running == 0 && own.timed == 0 && MARGIN * gpu_tasks < room
            }
        }
    }

    fn is_gpu(&self, slot: usize) -> bool {
        self.slots[slot].device.device() != Device::Cpu
    }

    fn pace(&self, slot: usize) -> Pace {
        self.slots[slot].device.stats().pace(self.stage, |pace| *pace)
    }
}

impl Pace {
    /// Seconds from a task's start to its end; 0 if that is not known.
    fn latency(&self) -> f64 {
        self.latency.as_secs_f64() / self.timed.max(1) as f64
    }

    /// Tasks in a second.
    fn rate(&self) -> f64 {
        self.timed as f64 / self.own_time.as_secs_f64().max(1e-9)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::several_devices;

    /// Runs a schedule on a made-up clock, on which a task takes each device its own milliseconds. Gives the end.
    fn simulate(context: &Context, count: usize, costs: [u64; 2]) -> u64 {
        let mut schedule = Schedule::new(
            Queue {
                stage: "test",
                count,
                at_once: &|_| 1,
                window: 50,
                cpu: CpuRole::Helps { gpu_tasks: 1.0 },
            },
            context,
        );
        let (mut now, mut running) = (0, Vec::<(u64, Attempt)>::new());
        loop {
            running.extend(
                std::iter::from_fn(|| schedule.next()).map(|attempt| (now + costs[attempt.slot], attempt)),
            );
            running.sort_by_key(|(end, _)| u64::MAX - end);
            let Some((end, attempt)) = running.pop() else { return schedule.end().map(|()| now).unwrap() };
            let time = Duration::from_millis(costs[attempt.slot]);
            schedule.finish(attempt, Ok(()), time);
            std::iter::from_fn(|| schedule.due().map(|_| schedule.delivered(Ok(())))).count();
            now = end;
        }
    }

    #[test]
    fn a_slow_device_helps_but_never_holds_up_the_end() {
        for count in 100..120 {
            let context = several_devices(&crate::testing::cpu(), 2, None);
            let end = simulate(&context, count, [10, 130]);
            assert!(end <= 10 * (count as u64 - 5), "{count} tasks end at {end}");
        }
    }

    #[test]
    fn one_that_would_stall_the_window_gets_a_single_try() {
        let context = several_devices(&crate::testing::cpu(), 2, None);
        simulate(&context, 1000, [1, 70]);
        assert_eq!(context.work()[1].tasks, [("test", 1)]);
    }
}
