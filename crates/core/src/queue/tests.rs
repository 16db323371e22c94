use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rayon::prelude::*;

use super::{CpuRole, Queue};
use crate::testing::{cpu, first_device_fails, reopen, several_devices};
use crate::{Context, Error, Result, device_tests};

const QUEUE: Queue =
    Queue { stage: "test", count: 300, at_once: &|_| 3, window: 8, cpu: CpuRole::Helps { gpu_tasks: 1.0 } };

/// Each task's number, by way of the device.
fn echo(context: &Context) -> Result<Vec<u32>> {
    QUEUE.collect(context, |device, task| Ok(device.upload(&[task as u32])?.into_vec()?[0]))
}

fn tasks(context: &Context) -> Vec<usize> {
    context.work().iter().map(|work| work.tasks.iter().map(|stage| stage.1).sum()).collect()
}

fn results_come_in_order_from_all_devices(context: &Context) {
    let context = several_devices(context, 3, None);
    assert!(echo(&context).unwrap().into_iter().eq(0..300));
    assert!(tasks(&context).iter().all(|&done| done > 0) && tasks(&context).iter().sum::<usize>() == 300);
}

fn a_device_that_fails_midway_is_dropped(context: &Context) {
    let context = several_devices(context, 2, first_device_fails(1));
    for _ in 0..2 {
        assert!(echo(&context).unwrap().into_iter().eq(0..300));
    }
    assert_eq!(
        (tasks(&context), context.work()[0].failure.as_deref()),
        (vec![1, 599], Some("it fell off the bus"))
    );
    assert_eq!(context.lead().id(), context.devices()[1].id());
}

fn a_task_that_does_not_fit_moves(context: &Context) {
    let full = |slot, _, task| if task % 2 == slot { Err(Error::OutOfMemory("full".into())) } else { Ok(()) };
    let context = several_devices(context, 2, Some(Arc::new(full)));
    assert!(echo(&context).unwrap().into_iter().eq(0..300));
    assert!(tasks(&context) == [150, 150] && context.work().iter().all(|work| work.failure.is_none()));
}

device_tests!(pipeline: results_come_in_order_from_all_devices, a_device_that_fails_midway_is_dropped, a_task_that_does_not_fit_moves);

crate::cuda_test! {
    fn tasks_too_large_for_the_gpu_go_to_the_cpu() {
        let options = crate::ContextOptions { device: crate::Device::Cuda(0), more_devices: vec![crate::Device::Cpu], memory: Some(1 << 20), ..Default::default() };
        let context = Context::new(&options).unwrap();
        let lengths = QUEUE.collect(&context, |device, task| Ok(device.allocate::<u8>(task % 2 * (2 << 20) + 1)?.len())).unwrap();
        assert!(lengths.len() == 300 && tasks(&context)[1] >= 150);
    }
}

#[test]
fn tasks_that_fit_only_alone_take_turns() {
    let (context, held) = (reopen(&cpu(), Some(4), None), AtomicUsize::new(0));
    let alone = |_: &Context, task| {
        let fits = held.fetch_add(1, SeqCst) == 0;
        std::thread::yield_now();
        held.fetch_sub(1, SeqCst);
        if fits { Ok(task) } else { Err(Error::OutOfMemory("full".into())) }
    };
    assert!(QUEUE.collect(&context, alone).unwrap().into_iter().eq(0..300));
}

#[test]
fn what_no_device_can_do_is_the_error() {
    let errors: [fn(String) -> Error; 3] = [Error::Device, Error::OutOfMemory, Error::InvalidInput];
    for error in errors {
        let context = several_devices(
            &cpu(),
            2,
            Some(Arc::new(move |_, _, task| if task == 40 { Err(error("no".into())) } else { Ok(()) })),
        );
        for _ in 0..2 {
            assert_eq!(echo(&context).unwrap_err().to_string(), "no");
        }
    }
}

#[test]
fn work_stays_within_the_window_and_nests_on_any_number_of_threads() {
    for threads in [1, 2, 7] {
        let (context, delivered) = (reopen(&cpu(), Some(threads), None), AtomicUsize::new(0));
        let work = |device: &mut &Context, task: usize| {
            assert!(task < delivered.load(SeqCst) + QUEUE.window);
            let inner = Queue { count: 5, ..QUEUE }
                .collect(device, |_, own| Ok((0..=own).into_par_iter().sum::<usize>()))?;
            Ok(task + inner[4])
        };
        let deliver = |task, result| {
            assert_eq!((task, result), (delivered.fetch_add(1, SeqCst), task + 10));
            Ok(())
        };
        context.install(|| QUEUE.run(&context, |device| device, work, deliver)).unwrap();
        assert_eq!(delivered.into_inner(), 300);
    }
}
