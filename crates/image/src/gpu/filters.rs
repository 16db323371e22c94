//! The filters from a GPU to the same GPU. Each gives `None` for an image whose gaps or type need the host.

use std::sync::Arc;

use tiepoint_core::cuda::DeviceBuffer;
use tiepoint_core::{Buffer, Context, Result};

use super::GpuImage;
use crate::convolve::Convolver;
use crate::lapped::{self, LappedOptions};
use crate::upscale::{self, UpscaleOptions};
use crate::wallis::{MAX_BYTE_WINDOW, WallisOptions, filter_grey};
use crate::{GreyPlane, Plane, Sample, SampleType, Source};

impl GpuImage {
    /// An image of `size` and `sample_type`, whose bands are what `filter` makes of this one's, rounded to `step`.
    fn by_bands<T: Sample>(
        &self,
        [width, height]: [usize; 2],
        sample_type: SampleType,
        step: f32,
        mut filter: impl FnMut(Self) -> Result<DeviceBuffer<T>>,
    ) -> Result<Self> {
        let result = self.allocate([width, height, self.shape()[2]], sample_type)?;
        for band in 0..self.shape()[2] {
            Self::of(&self.gpu, Arc::new(filter(self.band(band))?), [width, height, 1])?
                .copy_to(&result.band(band), step)?;
        }
        Ok(result)
    }

    /// As [`Convolver::apply`], whose context has this GPU.
    pub fn convolve(&self, convolver: &Convolver) -> Result<Option<Self>> {
        let size = self.header().size;
        let filter = |band: Self| convolver.resident(&self.gpu, &Buffer::Cuda(band.planes()?), size)?();
        self.is_complete()?.then(|| self.by_bands(size, SampleType::F32, 0.0, filter)).transpose()
    }

    /// As [`wallis`](crate::wallis::wallis), for 8-bit data. `context` has this GPU.
    pub fn wallis(&self, context: &Context, options: &WallisOptions) -> Result<Option<Self>> {
        let size = self.header().size;
        let filter = |band: Self| match filter_grey(
            context,
            &GreyPlane::Bytes(Plane::of_gpu(size, band.planes()?)),
            options,
        )? {
            GreyPlane::Bytes(plane) => Ok(plane.into_gpu()),
            GreyPlane::Floats(_) => unreachable!("bytes stay bytes"),
        };
        let suits = self.sample_type == SampleType::U8 && options.window <= MAX_BYTE_WINDOW;
        suits.then(|| self.by_bands(size, SampleType::U8, 0.0, filter)).transpose()
    }

    /// As [`lapped`](lapped::lapped).
    pub fn lapped(&self, options: &LappedOptions) -> Result<Self> {
        options.validate()?;
        let (size, step) = (self.header().size, options.step.unwrap_or(0.0) as f32);
        let filter = |band: Self| lapped::on_gpu(&self.gpu, &band.planes()?, size, options, false);
        self.by_bands(size.map(|side| side.next_multiple_of(options.block)), SampleType::F32, step, filter)
    }

    /// As [`lapped_inverse`](lapped::lapped_inverse).
    pub fn lapped_inverse(
        &self,
        context: &Context,
        size: Option<[usize; 2]>,
        options: &LappedOptions,
    ) -> Result<Self> {
        let ([width, height], filled) =
            (lapped::inverse(context, self, size, options)?.header().size, self.header().size);
        let filter = |band: Self| lapped::on_gpu(&self.gpu, &band.planes()?, filled, options, true);
        Ok(self.by_bands(filled, SampleType::F32, 0.0, filter)?.part(
            [0; 3],
            [width, height, self.shape()[2]],
            1,
        ))
    }

    /// As [`upscale`](upscale::upscale).
    pub fn upscale(&self, options: &UpscaleOptions) -> Result<Option<Self>> {
        options.validate()?;
        let double = |image: Self| {
            let header = image.header();
            let mut bands =
                upscale::on_gpu(&self.gpu, &image.planes()?, header.size, header.bands, header.rect())?
                    .into_iter();
            let next = |_| Ok(bands.next().expect("each band is doubled"));
            let large = image.by_bands(header.size.map(|side| 2 * side), self.sample_type, 0.0, next)?;
            image.copy_to(&large.part([0; 3], image.shape(), 2), 0.0).map(|()| large)
        };
        self.is_complete()?
            .then(|| (0..options.factor / 2).try_fold(self.clone(), |image, _| double(image)))
            .transpose()
    }
}
