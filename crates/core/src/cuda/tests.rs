use super::{Gpu, Kernel, KernelArgument, Module, driver};
use crate::{Error, cuda_test};

static TEST: Module = Module { name: "core-test", source: include_str!("test.cu"), headers: &[] };

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    crate::testing::assert_kernels_compile(&[&TEST]);
}

cuda_test! {
    fn data_survives_the_staging_ring() {
        let gpu = Gpu::open(0, None).unwrap();
        for len in [0, 1, 1 << 18, (3 << 20) + 7] {
            let values: Vec<u32> = (0..len).map(|index: u32| index.wrapping_mul(2_654_435_761)).collect();
            assert!(gpu.upload(&values).unwrap().download().unwrap() == values);
        }
    }
}

cuda_test! {
    fn a_kernel_scans_across_several_rounds() {
        let gpu = Gpu::open(0, None).unwrap();
        let (values, total) = (gpu.upload(&[3u32; 5001]).unwrap(), gpu.zeros::<u32>(1).unwrap());
        // SAFETY: the arguments are those of `scan`, and the count is the buffer's length.
        unsafe { gpu.launch(Kernel(&TEST, "scan"), [1, 1], 256, &[&values.pointer(), &5001, &total.pointer()]) }.unwrap();
        assert_eq!(values.download().unwrap(), (0..5001).map(|index| 3 * index).collect::<Vec<u32>>());
        assert_eq!(total.download().unwrap(), [15_003]);
    }
}

cuda_test! {
    fn a_launch_with_the_wrong_arguments_is_stopped() {
        let gpu = Gpu::open(0, None).unwrap();
        let buffer = gpu.zeros::<u32>(1).unwrap();
        let pointer = buffer.pointer();
        let cases: [&[&dyn KernelArgument]; 2] = [&[&pointer, &1u64, &pointer], &[&pointer, &1, &pointer, &1]];
        for arguments in cases {
            // SAFETY: the check stops it before anything is queued, with the drivers that tests are run on.
            let launch = || unsafe { gpu.launch(Kernel(&TEST, "scan"), [1, 1], 256, arguments) };
            assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(launch)).is_err());
        }
    }
}

cuda_test! {
    fn the_pool_reuses_blocks_and_keeps_its_budget() {
        let gpu = Gpu::open(0, Some(8 << 20)).unwrap();
        let first = gpu.allocate::<u8>(5 << 20).unwrap().pointer();
        let again = gpu.allocate::<u8>((5 << 20) - 100).unwrap();
        assert_eq!((again.pointer(), gpu.peak_memory()), (first, 5 << 20));
        assert!(matches!(gpu.allocate::<u8>(4 << 20), Err(Error::OutOfMemory(_))));
        drop(again);
        assert!(gpu.allocate::<u8>(7 << 20).is_ok());
    }
}

cuda_test! {
    fn the_thread_s_current_context_is_left_as_it_was() {
        // SAFETY: the driver writes the handle.
        let current = || unsafe { driver::output(|context| driver::context_get_current(context)) }.unwrap();
        let other = Gpu::open(0, None).unwrap();
        let work = || assert_eq!(Gpu::open(0, None).unwrap().zeros::<u8>(9).unwrap().download().unwrap(), [0; 9]);
        work();
        assert!(current().is_null());
        let [before, after] = other.call(|| Ok([current(), { work(); current() }])).unwrap();
        assert!(!before.is_null() && before == after);
    }
}
