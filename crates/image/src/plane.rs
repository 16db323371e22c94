//! One band on the device.

use bytemuck::Pod;
use tiepoint_core::cuda::DeviceBuffer;
use tiepoint_core::{Buffer, Context, Result};

/// One band on the device, row after row with no padding.
pub struct Plane<T> {
    width: usize,
    height: usize,
    values: Buffer<T>,
}

impl<T: Pod> Plane<T> {
    /// Copies `width` × `height` values to the device.
    pub fn upload(context: &Context, width: usize, height: usize, values: &[T]) -> Result<Self> {
        assert_eq!(values.len(), width * height);
        Ok(Self { width, height, values: context.upload(values)? })
    }

    /// Copies `rows`, which are of one length and at least one, to the device.
    pub fn upload_rows(context: &Context, rows: &[&[T]]) -> Result<Self> {
        Ok(Self { width: rows[0].len(), height: rows.len(), values: context.upload_rows(rows)? })
    }

    /// A plane of unspecified content.
    pub fn allocate(context: &Context, width: usize, height: usize) -> Result<Self> {
        Ok(Self { width, height, values: context.allocate(width * height)? })
    }

    pub(crate) fn of_gpu([width, height]: [usize; 2], values: DeviceBuffer<T>) -> Self {
        assert_eq!(values.len(), width * height);
        Self { width, height, values: Buffer::Cuda(values) }
    }

    pub(crate) fn into_gpu(self) -> DeviceBuffer<T> {
        let Buffer::Cuda(values) = self.values else { panic!("a host buffer reached CUDA code") };
        values
    }

    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        [self.width, self.height]
    }

    /// The values.
    pub fn values(&self) -> &Buffer<T> {
        &self.values
    }

    /// The values of a plane on the host, to write.
    pub fn host_mut(&mut self) -> &mut [T] {
        self.values.host_mut()
    }

    /// The values, on the host.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.values.into_vec()
    }
}

/// Grey levels on the device, on the scale of 8-bit data: 0 is black and 255 is white.
pub enum GreyPlane {
    /// From 8-bit data.
    Bytes(Plane<u8>),
    /// From anything else. Values may lie outside the scale. They are finite, but for the NaN of
    /// [`Grey::upload_with_gaps`](crate::Grey::upload_with_gaps), which SIFT does not take.
    Floats(Plane<f32>),
}

impl GreyPlane {
    /// Width and height.
    pub fn size(&self) -> [usize; 2] {
        match self {
            Self::Bytes(plane) => plane.size(),
            Self::Floats(plane) => plane.size(),
        }
    }
}
