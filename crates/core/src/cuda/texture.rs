//! Images that kernels read through the GPU's bilinear filter.

use std::ffi::c_uint;

use super::driver::{self, output};
use super::{DeviceBuffer, DevicePointer, Gpu};
use crate::Result;

// The values of these are those of cuda.h.
const RESOURCE_PITCHED: c_uint = 3;
const FORMAT_UNSIGNED_16: c_uint = 2;
const ADDRESS_CLAMP: c_uint = 1;
const FILTER_LINEAR: c_uint = 1;

/// `CUDA_RESOURCE_DESC`, for pitched memory.
#[derive(Default)]
#[repr(C)]
struct Resource {
    kind: c_uint,
    address: u64,
    format: c_uint,
    channels: c_uint,
    size: [usize; 2],
    pitch_bytes: usize,
    reserved: [c_uint; 22],
    flags: c_uint,
}

/// `CUDA_TEXTURE_DESC`. Its other fields stay zero.
#[derive(Default)]
#[repr(C)]
struct Sampling {
    address_modes: [c_uint; 3],
    filter_mode: c_uint,
    others: [c_uint; 22],
}

const _: () = assert!(size_of::<Resource>() == 144 && size_of::<Sampling>() == 104);

/// An image whose pixels are two 16-bit channels, the first in the low half.
///
/// `tex2D<float2>` interpolates them on a scale from 0 to 1, with the first pixel's centre at (0.5, 0.5), and repeats
/// the edge beyond the image.
pub struct Texture {
    gpu: Gpu,
    handle: u64,
    pixels: DeviceBuffer<u32>,
}

impl Texture {
    /// The distance from one row to the next must be a multiple of so many pixels.
    pub const ROW_ALIGNMENT: usize = 8;

    /// Uploads an image of `size`, whose rows fill `pixels` with any padding after each.
    pub fn new(gpu: &Gpu, pixels: &[u32], size: [usize; 2]) -> Result<Self> {
        let stride = pixels.len() / size[1];
        assert!(stride >= size[0] && stride.is_multiple_of(Self::ROW_ALIGNMENT));
        // On this thread alone, so that a cache may hold its lock meanwhile.
        let pixels = gpu.upload_in_runs(&[pixels], usize::MAX)?;
        let resource = Resource {
            kind: RESOURCE_PITCHED,
            address: pixels.pointer().address(),
            format: FORMAT_UNSIGNED_16,
            channels: 2,
            size,
            pitch_bytes: stride * size_of::<u32>(),
            ..Resource::default()
        };
        let sampling =
            Sampling { address_modes: [ADDRESS_CLAMP; 3], filter_mode: FILTER_LINEAR, ..Sampling::default() };
        let (resource, sampling) = ((&raw const resource).cast(), (&raw const sampling).cast());
        // SAFETY: both descriptions have the layouts of cuda.h, and the buffer holds all rows and outlives the handle.
        let handle = gpu.call(|| unsafe {
            output(|handle| driver::texture_create(handle, resource, sampling, std::ptr::null()))
        })?;
        Ok(Self { gpu: gpu.clone(), handle, pixels })
    }

    /// The `cudaTextureObject_t`.
    pub fn handle(&self) -> u64 {
        self.handle
    }

    /// The address of the first pixel.
    pub fn pointer(&self) -> DevicePointer {
        self.pixels.pointer()
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // A GPU that has failed runs no more kernels, so its errors do not matter here.
        self.gpu.wait().ok();
        // SAFETY: no queued kernel is left to read the texture, and this is its only owner.
        self.gpu.call(|| unsafe { driver::texture_destroy(self.handle) }).ok();
    }
}
