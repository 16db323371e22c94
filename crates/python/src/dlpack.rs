//! Arrays on a GPU, to and from other libraries by DLPack.
//!
//! A producer is asked to order its work before CUDA's legacy default stream, which is then waited for. A result is
//! complete when it is handed over, so it suits any stream, and its memory is reused only once the GPU is idle.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use tiepoint::{Context, Device, Source};
use tiepoint_core::Backend;
use tiepoint_image::gpu::GpuImage;

use crate::arrays::sample_type;
use crate::call::{Call, exception};

const UNUSED: &CStr = c"dltensor";
const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;
/// NumPy's kinds, in the order of DLPack's codes.
const KINDS: [char; 3] = ['i', 'u', 'f'];
const BOOL: u8 = 6;

/// `DLManagedTensor` of dlpack.h, with its `DLTensor` spelt out.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements; null for C order.
    strides: *const i64,
    byte_offset: u64,
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Tensor)>,
}

impl Call<'_> {
    /// Borrows an array of shape (height, width, bands) on a GPU, and has the call run on that GPU.
    pub fn gpu_image(&mut self, name: &str, array: &Bound<PyAny>) -> PyResult<GpuImage> {
        let capsule = self.py.import("tiepoint._arrays")?.call_method1("to_dlpack", (array,))?;
        let pointer: NonNull<Tensor> = capsule.cast::<PyCapsule>()?.pointer_checked(Some(UNUSED))?.cast();
        // SAFETY: a capsule of this name holds a tensor until it is destroyed, as long as nobody takes it over.
        let tensor = unsafe { pointer.as_ref() };
        let kind = if tensor.code == BOOL { Some(&'u') } else { KINDS.get(usize::from(tensor.code)) };
        let sample_type = kind.and_then(|&kind| sample_type(kind, usize::from(tensor.bits / 8)));
        let Some(sample_type) = sample_type.filter(|_| tensor.lanes == 1 && tensor.dimensions == 3) else {
            let expected = "integers of up to 32 bits, float32 or float64";
            return Err(PyTypeError::new_err(format!("{name}: expected {expected} on the GPU")));
        };
        let ([kind, index], address) = (tensor.device, tensor.data as u64 + tensor.byte_offset);
        let device = Device::Cuda(index as usize);
        let suits =
            [Device::Auto, device].contains(&self.context.device) && self.context.more_devices.is_empty();
        if ![CUDA, CUDA_MANAGED].contains(&kind)
            || !suits
            || !address.is_multiple_of(sample_type.bytes() as u64)
        {
            let wanted = self.context.device;
            return Err(PyValueError::new_err(format!(
                "{name}: expected an aligned array on {wanted}, but it is on {device}"
            )));
        }
        // SAFETY: a tensor of three dimensions has three lengths, and three strides or none.
        let ([height, width, bands], strides) =
            unsafe { (*tensor.shape.cast::<[i64; 3]>(), tensor.strides.cast::<[i64; 3]>().as_ref()) };
        let [down, across, between] = strides.copied().unwrap_or([width * bands, bands, 1]);
        self.context.device = device;
        let gpu = self.run(|options| match Context::new(options)?.backend() {
            Backend::Cuda(gpu) => gpu.wait_for_default_stream().map(|()| gpu.clone()),
            Backend::Cpu(_) => unreachable!("a named GPU never falls back"),
        })?;
        let (shape, memory) =
            ([width, height, bands].map(|length| length as usize), Arc::new(capsule.unbind()));
        // SAFETY: the tensor describes aligned memory of this GPU, which its capsule keeps, and its writes were waited for.
        unsafe { GpuImage::lent(&gpu, address, shape, [across, down, between], sample_type, memory) }
            .map_err(exception)
    }
}

/// A finished image on a GPU, for a library's `from_dlpack`.
#[pyclass(frozen, module = "tiepoint._native")]
pub struct GpuArray(pub GpuImage);

/// A tensor, first so that its address is this one's, and what it points to.
#[repr(C)]
struct Exported {
    tensor: Tensor,
    shape_and_strides: [[i64; 3]; 2],
    image: GpuImage,
}

unsafe extern "C" fn delete(tensor: *mut Tensor) {
    // SAFETY: this is the box that `__dlpack__` leaked, and a tensor is deleted once.
    let Exported { image, .. } = *unsafe { Box::from_raw(tensor.cast::<Exported>()) };
    image.gpu().wait_for_all().ok();
}

unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this with the live capsule. One that still has its name has not been taken over.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            delete(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

#[pymethods]
impl GpuArray {
    fn __dlpack_device__(&self) -> (i32, usize) {
        (CUDA, self.0.gpu().index())
    }

    #[pyo3(signature = (**_options))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        _options: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (image, sample_type) = (self.0.clone(), self.0.header().sample_type);
        let shape_and_strides =
            [image.shape().map(|length| length as i64), image.strides()].map(|[x, y, bands]| [y, x, bands]);
        let tensor = Tensor {
            data: image.address() as _,
            device: [CUDA, image.gpu().index() as i32],
            dimensions: 3,
            code: KINDS.iter().take_while(|&&kind| !sample_type.name().starts_with(kind)).count() as u8,
            bits: 8 * sample_type.bytes() as u8,
            lanes: 1,
            shape: std::ptr::null(),
            strides: std::ptr::null(),
            byte_offset: 0,
            manager: std::ptr::null_mut(),
            deleter: Some(delete),
        };
        let exported = Box::leak(Box::new(Exported { tensor, shape_and_strides, image }));
        [exported.tensor.shape, exported.tensor.strides] =
            exported.shape_and_strides.each_ref().map(|list| list.as_ptr());
        let pointer = std::ptr::from_mut(exported).cast();
        // SAFETY: the name is static, and the pointer is a tensor that `destroy` or a consumer deletes.
        unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(pointer, UNUSED.as_ptr(), Some(destroy)))
        }
    }
}
