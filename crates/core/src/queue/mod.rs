//! One work queue for all devices of a [`Context`].
//!
//! Tasks are numbers. Each runs on one of the context's threads, for one device, and several at once so that reading,
//! uploading and computing overlap. Whichever thread ends a task starts the next, and hands over the results that are
//! due, in the tasks' order. No thread ever waits for another, so tasks may use rayon, and queues of their own.
//!
//! | If | Then |
//! |---|---|
//! | A task runs out of memory beside others | Its device takes fewer at once, and it runs again |
//! | It runs out of memory alone | It moves to another device |
//! | A device fails | It is dropped for good, and its tasks run elsewhere |
//! | A device is slow | It takes a task only if the others would not have to wait for it |

mod cpu_role;
mod schedule;
mod stats;
#[cfg(test)]
mod tests;

use std::time::Instant;

use parking_lot::Mutex;
use rayon::Scope;

pub use self::cpu_role::{CpuRole, SharingTrial};
use self::schedule::{Attempt, Schedule};
pub(crate) use self::stats::DeviceStats;
pub use self::stats::DeviceWork;
use crate::{Context, Result};

/// Tasks to share out. Not part of the promised API.
#[derive(Clone, Copy)]
pub struct Queue<'a> {
    /// Names them in the progress and in the devices' records.
    pub stage: &'static str,
    /// They are the numbers below this.
    pub count: usize,
    /// How many a device takes at once; at least one, and all together no more than the threads.
    pub at_once: &'a (dyn Fn(&Context) -> usize + Sync),
    /// How far the work may run ahead of the first result that is not handed over yet.
    pub window: usize,
    /// What the CPU does if there is a GPU too.
    pub cpu: CpuRole,
}

impl Queue<'_> {
    /// What `work` makes of each task, in their order.
    pub fn collect<'c, T: Send>(
        self,
        context: &'c Context,
        work: impl Fn(&'c Context, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut results = Vec::with_capacity(self.count);
        let keep = |_, result| {
            results.push(result);
            Ok(())
        };
        self.run(context, |device| device, |device, task| work(device, task), keep).map(|()| results)
    }

    /// Gives `deliver` what `work` makes of each task, in their order. `worker` makes what `work` reuses on a device.
    pub fn run<'c, W: Send, T: Send>(
        self,
        context: &'c Context,
        worker: impl Fn(&'c Context) -> W + Sync,
        work: impl Fn(&mut W, usize) -> Result<T> + Sync,
        mut deliver: impl FnMut(usize, T) -> Result<()> + Send,
    ) -> Result<()> {
        let running = RunningQueue {
            context,
            worker: &worker,
            work: &work,
            deliver: Mutex::new(&mut deliver),
            idle: context.devices().iter().map(|_| Mutex::default()).collect(),
            schedule: Mutex::new(Schedule::new(self, context)),
            queue: self,
        };
        context.step(self.stage, 0, self.count)?;
        context.install(|| rayon::scope(|scope| running.fill(scope)));
        running.schedule.into_inner().end()
    }
}

type Deliver<'a, T> = &'a mut (dyn FnMut(usize, T) -> Result<()> + Send);

/// A queue under way.
struct RunningQueue<'a, 'c, W, T> {
    queue: Queue<'a>,
    context: &'c Context,
    worker: &'a (dyn Fn(&'c Context) -> W + Sync),
    work: &'a (dyn Fn(&mut W, usize) -> Result<T> + Sync),
    /// The schedule lets one thread at a time have it.
    deliver: Mutex<Deliver<'a, T>>,
    /// For each device.
    idle: Vec<Mutex<Vec<W>>>,
    schedule: Mutex<Schedule<'c, T>>,
}

impl<W: Send, T: Send> RunningQueue<'_, '_, W, T> {
    fn fill<'s>(&'s self, scope: &Scope<'s>) {
        let mut schedule = self.schedule.lock();
        while let Some(attempt) = schedule.next() {
            scope.spawn(move |scope| self.take(attempt, scope));
        }
    }

    fn take<'s>(&'s self, attempt: Attempt, scope: &Scope<'s>) {
        let (device, idle, start) =
            (&self.context.devices()[attempt.slot], &self.idle[attempt.slot], Instant::now());
        let rested = idle.lock().pop();
        let mut worker = rested.unwrap_or_else(|| (self.worker)(device));
        let result = device
            .stats()
            .inject_fault(self.queue.stage, attempt.task)
            .and_then(|()| (self.work)(&mut worker, attempt.task));
        // After a failure, the memory that workers hold may be what is lacking.
        if result.is_ok() {
            idle.lock().push(worker);
        } else {
            drop((worker, std::mem::take(&mut *idle.lock())));
        }
        self.schedule.lock().finish(attempt, result, start.elapsed());
        self.fill(scope);
        loop {
            let Some((task, result)) = self.schedule.lock().due() else { return };
            let delivered = (self.deliver.lock())(task, result);
            let outcome =
                delivered.and_then(|()| self.context.step(self.queue.stage, task + 1, self.queue.count));
            self.schedule.lock().delivered(outcome);
            self.fill(scope);
        }
    }
}
