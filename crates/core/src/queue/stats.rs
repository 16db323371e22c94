//! What a device has done, how fast, and whether it has failed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::context::FaultInjector;
use crate::{Device, Error, Result};

/// What one device of a context did of the work that was shared out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeviceWork {
    /// The device.
    pub device: Device,
    /// The tasks that it finished in each stage.
    pub tasks: Vec<(&'static str, usize)>,
    /// How long it had any under way.
    pub busy: Duration,
    /// Why it was dropped, if it was.
    pub failure: Option<String>,
}

/// A device's speed in one stage.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub tasks: usize,
    /// Those of them that say something of its speed, and their times added up.
    pub timed: usize,
    pub latency: Duration,
    /// The same times, each divided by the tasks that shared the device.
    pub own_time: Duration,
}

pub(crate) struct DeviceStats {
    /// Unique in the process.
    pub id: u64,
    fault_injector: Option<(FaultInjector, usize)>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    stages: Vec<(&'static str, Pace)>,
    busy: Duration,
    failure: Option<String>,
}

impl DeviceStats {
    /// For the device at `slot` in its list.
    pub fn new(fault_injector: Option<FaultInjector>, slot: usize) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let (id, fault_injector) = (
            OPENED.fetch_add(1, Ordering::Relaxed),
            fault_injector.map(|fault_injector| (fault_injector, slot)),
        );
        Self { id, fault_injector, record: Mutex::default() }
    }

    pub(super) fn inject_fault(&self, stage: &'static str, task: usize) -> Result<()> {
        self.fault_injector
            .as_ref()
            .map_or(Ok(()), |(fault_injector, slot)| fault_injector(*slot, stage, task))
    }

    pub(super) fn pace<T>(&self, stage: &'static str, visit: impl FnOnce(&mut Pace) -> T) -> T {
        let stages = &mut self.record.lock().stages;
        let place = stages.iter().position(|(own, _)| *own == stage).unwrap_or_else(|| {
            stages.push((stage, Pace::default()));
            stages.len() - 1
        });
        visit(&mut stages[place].1)
    }

    pub(super) fn add_busy(&self, time: Duration) {
        self.record.lock().busy += time;
    }

    pub fn failure(&self) -> Option<String> {
        self.record.lock().failure.clone()
    }

    pub fn fail(&self, error: &Error) {
        self.record.lock().failure.get_or_insert_with(|| error.to_string());
    }

    pub fn work(&self, device: Device) -> DeviceWork {
        let record = self.record.lock();
        let tasks =
            record.stages.iter().map(|(stage, pace)| (*stage, pace.tasks)).filter(|(_, tasks)| *tasks > 0);
        DeviceWork { device, tasks: tasks.collect(), busy: record.busy, failure: record.failure.clone() }
    }
}
