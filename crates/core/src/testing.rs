//! One test body for every device.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::Level;

use crate::cuda::{Module, Nvrtc, Target};
use crate::{Context, ContextOptions, Device, Error, FaultInjector};

/// Declares a test that needs a GPU. It is ignored where the build saw none, unless `TIEPOINT_REQUIRE_CUDA=1`.
#[cfg(cuda_tests)]
#[macro_export]
macro_rules! cuda_test {
    ($test:item) => {
        #[test]
        $test
    };
}

/// Declares a test that needs a GPU. It is ignored where the build saw none, unless `TIEPOINT_REQUIRE_CUDA=1`.
#[cfg(not(cuda_tests))]
#[macro_export]
macro_rules! cuda_test {
    ($test:item) => {
        #[test]
        #[ignore = "needs an NVIDIA GPU"]
        $test
    };
}

/// Turns each named `fn(&Context)` into the tests `NAME::cpu` and `NAME::cuda`.
///
/// The first runs at every instruction set. A pipeline whose stages are tested so starts its list with
/// `pipeline:`, and runs at the best only.
#[macro_export]
macro_rules! device_tests {
    (pipeline: $($name:ident),+ $(,)?) => {
        $crate::device_tests!(@on [$crate::testing::cpu()]; $($name),+);
    };
    ($($name:ident),+ $(,)?) => {
        $crate::device_tests!(@on $crate::testing::cpu_contexts(); $($name),+);
    };
    (@on $cpus:expr; $($name:ident),+) => {$(
        mod $name {
            #[test]
            fn cpu() {
                $cpus.iter().for_each(super::$name);
            }

            $crate::cuda_test! {
                fn cuda() {
                    super::$name(&$crate::testing::cuda());
                }
            }
        }
    )+};
}

/// A CPU context at the best instruction set.
pub fn cpu() -> Context {
    Context::on(Device::Cpu).expect("the CPU opens")
}

/// A context on the first GPU.
pub fn cuda() -> Context {
    Context::on(Device::Cuda(0)).unwrap_or_else(|error| panic!("this test needs a GPU: {error}"))
}

/// A CPU context for the baseline instruction set, AVX2 and the best one, as far as they differ here.
pub fn cpu_contexts() -> Vec<Context> {
    let best = Level::new();
    let mut levels = vec![Level::baseline(), best];
    #[cfg(target_arch = "x86_64")]
    levels.extend(best.as_avx2().map(Level::Avx2));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels.into_iter().map(|level| cpu().with_simd(level)).collect()
}

/// A new context on the device and instruction set of `context`, with other options.
pub fn reopen(context: &Context, threads: Option<usize>, memory: Option<u64>) -> Context {
    let device = context.device();
    let opened =
        Context::new(&ContextOptions { device, threads, memory, ..Default::default() }).expect("it reopens");
    if device == Device::Cpu { opened.with_simd(context.simd()) } else { opened }
}

/// A new context that names the device of `context` several times.
pub fn several_devices(context: &Context, devices: usize, fault_injector: Option<FaultInjector>) -> Context {
    let (device, more_devices) = (context.device(), vec![context.device(); devices - 1]);
    let options = ContextOptions {
        device,
        more_devices,
        threads: Some(2 * devices),
        fault_injector,
        ..Default::default()
    };
    let opened = Context::new(&options).expect("it reopens");
    if device == Device::Cpu { opened.with_simd(context.simd()) } else { opened }
}

/// Makes the first device fail after it has started so many `tasks`.
pub fn first_device_fails(tasks: usize) -> Option<FaultInjector> {
    let seen = AtomicUsize::new(0);
    Some(Arc::new(move |slot, _, _| match slot == 0 && seen.fetch_add(1, Ordering::Relaxed) >= tasks {
        true => Err(Error::Device("it fell off the bus".into())),
        false => Ok(()),
    }))
}

/// Compiles `modules` for the oldest supported GPU and for Hopper. Needs NVRTC, but no GPU.
pub fn assert_kernels_compile(modules: &[&Module]) {
    let nvrtc = Nvrtc::find(u32::MAX).unwrap_or_else(|error| panic!("{error}"));
    for module in modules {
        for architecture in [75, 90] {
            let code =
                nvrtc.compile(module, Target::Cubin(architecture)).unwrap_or_else(|error| panic!("{error}"));
            assert!(code.starts_with(b"\x7fELF"), "{} for sm_{architecture} is no cubin", module.name);
        }
    }
}
