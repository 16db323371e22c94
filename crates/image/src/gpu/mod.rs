//! An image that lies on a GPU, in any sample type and layout: another library's, or a result that is to stay there.

mod filters;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use tiepoint_core::Result;
use tiepoint_core::cuda::{DeviceBuffer, DevicePointer, Gpu, Kernel, KernelArgument, Module};

use crate::tiling::Rect;
use crate::{Header, Image, Sample, SampleType, Samples, Source, with_samples};

/// The kernels that read and write such images.
pub static KERNELS: Module = Module { name: "gpu-image", source: include_str!("kernel.cu"), headers: &[] };
/// Mirrors `kernel.cu`.
const THREADS: usize = 256;

/// Mirrors `View` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct View {
    address: u64,
    /// In bytes, along x, y and the bands.
    strides: [i64; 3],
    shape: [u32; 3],
    sample_type: u32,
}

/// An image in a GPU's memory. Clones share it.
#[derive(Clone)]
pub struct GpuImage {
    gpu: Gpu,
    view: View,
    sample_type: SampleType,
    _memory: Arc<dyn Send + Sync>,
}

impl GpuImage {
    /// Of `shape`, which is width, height and bands, with `strides` in samples along each.
    ///
    /// # Safety
    /// All those samples lie aligned in the memory of `gpu`'s GPU, which `memory` keeps, and all writes to them are done.
    pub unsafe fn lent(
        gpu: &Gpu,
        address: u64,
        shape: [usize; 3],
        strides: [i64; 3],
        sample_type: SampleType,
        memory: Arc<dyn Send + Sync>,
    ) -> Result<Self> {
        Image::check_size(shape[0] as u64, shape[1] as u64, shape[2] as u64, sample_type)?;
        let strides = strides.map(|stride| stride * sample_type.bytes() as i64);
        let view =
            View { address, strides, shape: shape.map(|side| side as u32), sample_type: sample_type as u32 };
        Ok(Self { gpu: gpu.clone(), view, sample_type, _memory: memory })
    }

    /// Of a buffer with the bands of each pixel side by side.
    fn of<T: Sample>(
        gpu: &Gpu,
        values: Arc<DeviceBuffer<T>>,
        shape @ [width, _, bands]: [usize; 3],
    ) -> Result<Self> {
        assert!(shape.iter().product::<usize>() <= values.len());
        let strides = [bands, bands * width, 1].map(|stride| stride as i64);
        // SAFETY: the buffer holds the shape, and what writes it is queued on the same stream as what will read it.
        unsafe { Self::lent(gpu, values.pointer().address(), shape, strides, T::TYPE, values) }
    }

    /// A copy of `image`.
    pub fn upload(gpu: &Gpu, image: &Image) -> Result<Self> {
        let shape = [image.width(), image.height(), image.bands()];
        with_samples!(image.samples(), values => Self::of(gpu, Arc::new(gpu.upload(values)?), shape))
    }

    fn allocate(&self, shape: [usize; 3], sample_type: SampleType) -> Result<Self> {
        fn like<T: Sample>(_: Vec<T>, gpu: &Gpu, shape: [usize; 3]) -> Result<GpuImage> {
            GpuImage::of(gpu, Arc::new(gpu.allocate::<T>(shape.iter().product())?), shape)
        }
        with_samples!(Samples::empty(sample_type), none => like(none, &self.gpu, shape))
    }

    /// Its GPU.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Of its first sample.
    pub fn address(&self) -> u64 {
        self.view.address
    }

    /// Width, height and bands.
    pub fn shape(&self) -> [usize; 3] {
        self.view.shape.map(|side| side as usize)
    }

    /// In samples, along x, y and the bands.
    pub fn strides(&self) -> [i64; 3] {
        self.view.strides.map(|stride| stride / self.sample_type.bytes() as i64)
    }

    /// The samples from `start` on in `shape`, and of those only every `step`th pixel along x and y. Panics outside.
    fn part(&self, start: [usize; 3], shape: [usize; 3], step: usize) -> Self {
        let (mut part, steps) = (self.clone(), [step, step, 1]);
        for axis in 0..3 {
            assert!(start[axis] + (shape[axis] - 1) * steps[axis] < self.shape()[axis]);
            part.view.address =
                part.view.address.wrapping_add_signed(start[axis] as i64 * self.view.strides[axis]);
            part.view.strides[axis] *= steps[axis] as i64;
            part.view.shape[axis] = shape[axis] as u32;
        }
        part
    }

    fn band(&self, band: usize) -> Self {
        self.part([0, 0, band], [self.shape()[0], self.shape()[1], 1], 1)
    }

    fn pixels(&self) -> usize {
        self.shape()[0] * self.shape()[1]
    }

    /// # Safety
    /// As for [`Gpu::launch`], where the kernel takes this image and then `more`.
    unsafe fn launch(&self, name: &'static str, threads: usize, more: &[&dyn KernelArgument]) -> Result<()> {
        let arguments = [&[&self.view as &dyn KernelArgument], more].concat();
        // SAFETY: the view lies in live memory, and the caller vouches for the rest.
        unsafe {
            self.gpu.launch(Kernel(&KERNELS, name), [threads.div_ceil(THREADS), 1], THREADS, &arguments)
        }
    }

    /// Writes the nearest values to `target`, which is ours; first rounded to multiples of `step`, unless that is 0.
    fn copy_to(&self, target: &Self, step: f32) -> Result<()> {
        assert_eq!(self.shape(), target.shape());
        // SAFETY: these are the arguments of `copy`, and both images have the shape that it goes through.
        unsafe { self.launch("copy", self.pixels(), &[&target.view, &step]) }
    }

    /// A copy of type `T`, whose samples lie `strides` apart with no gap.
    fn buffer<T: Sample>(&self, strides: [usize; 3]) -> Result<DeviceBuffer<T>> {
        let values = self.gpu.allocate(self.pixels() * self.shape()[2])?;
        // SAFETY: strides with no gap stay within the buffer, which outlives the image.
        let target = unsafe { self.over::<T>(values.pointer(), self.shape(), strides) }?;
        self.copy_to(&target, 0.0).map(|()| values)
    }

    /// The bands one after the other.
    fn planes<T: Sample>(&self) -> Result<DeviceBuffer<T>> {
        self.buffer([1, self.shape()[0], self.pixels()])
    }

    /// # Safety
    /// Those samples lie in a buffer of this GPU that outlives the image.
    unsafe fn over<T: Sample>(
        &self,
        first: DevicePointer,
        shape: [usize; 3],
        strides: [usize; 3],
    ) -> Result<Self> {
        // SAFETY: the caller vouches for it, and all work on our buffers goes through one stream.
        unsafe {
            Self::lent(
                &self.gpu,
                first.address(),
                shape,
                strides.map(|stride| stride as i64),
                T::TYPE,
                Arc::new(()),
            )
        }
    }

    /// Whether no sample is NaN, infinite or a fill value.
    pub fn is_complete(&self) -> Result<bool> {
        if !self.sample_type.is_float() {
            return Ok(true);
        }
        let found = self.gpu.zeros::<u32>(1)?;
        // SAFETY: these are the arguments of `find_missing`, which writes one word.
        unsafe { self.launch("find_missing", self.pixels(), &[&found.pointer()]) }?;
        Ok(found.download()? == [0])
    }

    /// The luma of each of `pixels`, which are counted row after row.
    pub(crate) fn lumas(&self, pixels: &[usize]) -> Result<Vec<f64>> {
        assert!(pixels.iter().all(|&pixel| pixel < self.pixels()));
        let numbers = self.gpu.upload(&pixels.iter().map(|&pixel| pixel as u32).collect::<Vec<_>>())?;
        let lumas = self.gpu.allocate(pixels.len())?;
        // SAFETY: these are the arguments of `gather`. The pixels are the image's, and there is room for a luma of each.
        unsafe {
            self.launch(
                "gather",
                pixels.len(),
                &[&numbers.pointer(), &lumas.pointer(), &(pixels.len() as u32)],
            )
        }?;
        lumas.download()
    }

    /// (luma − `low`) · `gain` of each pixel.
    pub(crate) fn grey<T: Sample>(&self, low: f64, gain: f64) -> Result<DeviceBuffer<T>> {
        let (levels, [width, height, _]) = (self.gpu.allocate(self.pixels())?, self.shape());
        // SAFETY: the buffer has a level for each pixel and outlives its image, and these are the arguments of `grey`.
        unsafe {
            let target = self.over::<T>(levels.pointer(), [width, height, 1], [1, width, 0])?;
            self.launch("grey", self.pixels(), &[&target.view, &low, &gain])?;
        }
        Ok(levels)
    }
}

impl Source for GpuImage {
    fn header(&self) -> Header {
        let [width, height, bands] = self.shape();
        Header::new([width, height], bands, self.sample_type)
    }

    fn read(&self, window: Rect) -> Result<Image> {
        fn download<T: Sample>(_: Vec<T>, part: &GpuImage) -> Result<Image> {
            let [width, height, bands] = part.shape();
            Image::new(width, height, bands, part.buffer::<T>([bands, bands * width, 1])?.download()?)
        }
        self.header().check_window(window)?;
        let ([left, top], [width, height]) = (window.start, window.size());
        let part = self.part([left, top, 0], [width, height, self.shape()[2]], 1);
        with_samples!(Samples::empty(self.sample_type), none => download(none, &part))
    }

    fn on_gpu(&self) -> Option<&GpuImage> {
        Some(self)
    }
}
