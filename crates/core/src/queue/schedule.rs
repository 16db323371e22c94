//! Which device takes which task, and which result is due. It does no work itself.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Queue;
use super::cpu_role::{CpuRole, is_gain};
use super::ledger::Pace;
use crate::{Context, Device, Error, Result};

/// A device is slow beside one whose tasks take less than this share of its own time.
const SLOW: f64 = 0.5;
/// A slow device takes a task only if the others have this many times its time of work left.
const MARGIN: f64 = 1.5;

/// One try of one task.
pub(super) struct Turn {
    pub task: usize,
    /// The device's place in the crew.
    pub seat: usize,
    /// The seats where it has run out of memory alone.
    refused: Vec<usize>,
    /// Whether its device has had its first task, in which a GPU may compile kernels.
    warm: bool,
}

struct Seat<'c> {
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
    seats: Vec<Seat<'c>>,
    started: usize,
    /// Tasks to run again, each with why.
    again: Vec<(Turn, Error)>,
    finished: BTreeMap<usize, T>,
    delivered: usize,
    delivering: bool,
    error: Option<Error>,
}

impl<'c, T> Schedule<'c, T> {
    pub fn new(queue: Queue, context: &'c Context) -> Self {
        let seat = |device| Seat {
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
            seats: context.crew().iter().map(seat).collect(),
            started: 0,
            again: Vec::new(),
            finished: BTreeMap::new(),
            delivered: 0,
            delivering: false,
            error: None,
        }
    }

    /// A task to start now, if there is one and a device for it.
    pub fn next(&mut self) -> Option<Turn> {
        if self.error.is_some() || self.seats.iter().map(|seat| seat.running).sum::<usize>() >= self.threads {
            return None;
        }
        let retry = self
            .again
            .iter()
            .enumerate()
            .find_map(|(place, (turn, _))| Some((place, self.seat_for(&turn.refused)?)));
        let (task, seat, refused) = if let Some((place, seat)) = retry {
            let (turn, _) = self.again.remove(place);
            (turn.task, seat, turn.refused)
        } else {
            let seat = self
                .seat_for(&[])
                .filter(|_| self.started < self.count && self.started - self.delivered < self.window)?;
            self.started += 1;
            (self.started - 1, seat, Vec::new())
        };
        let (warm, own) = (!self.is_gpu(seat) || self.pace(seat).tasks > 0, &mut self.seats[seat]);
        if own.running == 0 {
            own.busy_since = Instant::now();
        }
        (own.crowded, own.running) = (own.running > 0, own.running + 1);
        Some(Turn { task, seat, refused, warm })
    }

    pub fn finish(&mut self, mut turn: Turn, result: Result<T>, time: Duration) {
        let seat = &mut self.seats[turn.seat];
        let (ledger, beside) = (seat.device.ledger(), seat.running);
        seat.running -= 1;
        if seat.running == 0 {
            ledger.add_busy(seat.busy_since.elapsed());
        }
        match result {
            Ok(result) => {
                self.finished.insert(turn.task, result);
                ledger.pace(self.stage, |pace| {
                    pace.tasks += 1;
                    if turn.warm {
                        (pace.timed, pace.latency, pace.own_time) =
                            (pace.timed + 1, pace.latency + time, pace.own_time + time / beside as u32);
                    }
                });
            }
            Err(error @ Error::Device(_)) => {
                ledger.fail(&error);
                self.again.push((turn, error));
            }
            Err(error @ Error::OutOfMemory(_)) => {
                seat.at_once = seat.at_once.min(beside).div_ceil(2);
                turn.refused.extend((!seat.crowded).then_some(turn.seat));
                self.again.push((turn, error));
            }
            Err(error) => _ = self.error.get_or_insert(error),
        }
        if let Some(place) = self.again.iter().position(|(turn, _)| self.able(&turn.refused).next().is_none())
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
        let failure = self.seats[0].device.ledger().failure().filter(|_| self.delivered < self.count);
        self.error.or(failure.map(Error::Device)).map_or(Ok(()), Err)
    }

    fn able(&self, refused: &[usize]) -> impl Iterator<Item = usize> {
        (0..self.seats.len()).filter(|seat| !refused.contains(seat) && !self.seats[*seat].device.has_failed())
    }

    /// The least occupied device that is free, and would not hold up the others.
    fn seat_for(&self, refused: &[usize]) -> Option<usize> {
        let free = self.able(refused).filter(|&seat| self.seats[seat].running < self.seats[seat].at_once);
        free.filter(|&seat| self.keeps_up(seat, refused))
            .min_by_key(|&seat| (self.seats[seat].running, self.pace(seat).tasks))
    }

    fn keeps_up(&self, seat: usize, refused: &[usize]) -> bool {
        let (own, room) = (self.pace(seat), (self.count - self.started).min(self.window) as f64);
        let beside_gpus = !self.is_gpu(seat) && self.able(refused).any(|other| self.is_gpu(other));
        let rivals = self.able(refused).filter(|&other| {
            if beside_gpus { self.is_gpu(other) } else { self.is_gpu(other) == self.is_gpu(seat) }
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
                self.seats[seat].running == 0 && own.timed == 0 && MARGIN * gpu_tasks < room
            }
        }
    }

    fn is_gpu(&self, seat: usize) -> bool {
        self.seats[seat].device.device() != Device::Cpu
    }

    fn pace(&self, seat: usize) -> Pace {
        self.seats[seat].device.ledger().pace(self.stage, |pace| *pace)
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
    use crate::testing::crew;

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
        let (mut now, mut running) = (0, Vec::<(u64, Turn)>::new());
        loop {
            running.extend(std::iter::from_fn(|| schedule.next()).map(|turn| (now + costs[turn.seat], turn)));
            running.sort_by_key(|(end, _)| u64::MAX - end);
            let Some((end, turn)) = running.pop() else { return schedule.end().map(|()| now).unwrap() };
            let time = Duration::from_millis(costs[turn.seat]);
            schedule.finish(turn, Ok(()), time);
            std::iter::from_fn(|| schedule.due().map(|_| schedule.delivered(Ok(())))).count();
            now = end;
        }
    }

    #[test]
    fn a_slow_device_helps_but_never_holds_up_the_end() {
        for count in 100..120 {
            let context = crew(&crate::testing::cpu(), 2, None);
            let end = simulate(&context, count, [10, 130]);
            assert!(end <= 10 * (count as u64 - 5), "{count} tasks end at {end}");
        }
    }

    #[test]
    fn one_that_would_stall_the_window_gets_a_single_try() {
        let context = crew(&crate::testing::cpu(), 2, None);
        simulate(&context, 1000, [1, 70]);
        assert_eq!(context.work()[1].tasks, [("test", 1)]);
    }
}
