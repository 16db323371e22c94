use tiepoint_core::testing::cuda;
use tiepoint_core::{Backend, Context, cuda_test};

use super::*;
use crate::convolve::{ConvolutionKernel, Convolver};
use crate::lapped::{LappedOptions, lapped, lapped_inverse};
use crate::synthetic::Texture;
use crate::upscale::{UpscaleOptions, upscale};
use crate::wallis::wallis;
use crate::{Grey, GreyPlane};

fn images() -> Vec<Image> {
    fn typed<T: Sample>(bands: usize, scale: f64, offset: f64) -> Image {
        let level =
            |at: usize| Texture((at % bands) as _).at((at / bands % 93) as f64, (at / bands / 93) as f64);
        Image::new(
            93,
            61,
            bands,
            (0..93 * 61 * bands).map(|at| T::nearest(scale * level(at) + offset)).collect(),
        )
        .unwrap()
    }
    vec![
        typed::<u8>(1, 1.0, 0.0),
        typed::<u8>(3, 1.0, 0.0),
        typed::<u8>(2, 1.0, 0.0),
        typed::<i8>(1, 1.0, -128.0),
        typed::<u16>(3, 200.0, 0.0),
        typed::<i16>(4, 99.0, -9e3),
        typed::<u32>(1, 1e7, 0.0),
        typed::<i32>(1, 1e6, -1e8),
        typed::<f32>(3, 0.01, 0.0),
        typed::<f64>(1, 0.3, 5.0),
    ]
}

fn upload(context: &Context, image: &Image) -> GpuImage {
    let Backend::Cuda(gpu) = context.backend() else { unreachable!() };
    GpuImage::upload(gpu, image).unwrap()
}

fn whole(image: GpuImage) -> Image {
    image.read(image.header().rect()).unwrap()
}

cuda_test! {
    fn filters_on_the_gpu_give_what_they_give_through_the_host() {
        let (context, kernel) = (&cuda(), ConvolutionKernel::gaussian(1.5).unwrap());
        let (convolver, fourfold) = (Convolver::new(context, &kernel, &Default::default()), UpscaleOptions { factor: 4 });
        let rounded = LappedOptions { step: Some(0.5), ..Default::default() };
        for image in images() {
            let (gpu, window) = (upload(context, &image), Rect { start: [5, 7], end: [40, 61] });
            assert!(gpu.read(window).unwrap() == image.read(window).unwrap());
            assert!(whole(gpu.convolve(&convolver).unwrap().unwrap()) == convolver.apply(&image).unwrap());
            assert!(whole(gpu.upscale(&fourfold).unwrap().unwrap()) == upscale(context, &image, &fourfold).unwrap());
            let coefficients = lapped(context, &image, &rounded).unwrap();
            // An array on the GPU has no place for the options that it was made with.
            let mut on_gpu = whole(gpu.lapped(&rounded).unwrap());
            on_gpu.lapped = coefficients.lapped;
            assert!(on_gpu == coefficients);
            let back = upload(context, &coefficients).lapped_inverse(context, Some([93, 61]), &rounded).unwrap();
            assert!(whole(back) == lapped_inverse(context, &coefficients, Some([93, 61]), &rounded).unwrap());
            let expected = (image.sample_type() == SampleType::U8).then(|| wallis(context, &image, &Default::default()).unwrap());
            assert!(gpu.wallis(context, &Default::default()).unwrap().map(whole) == expected);
        }
        let gap = upload(context, &Image::new(2, 1, 1, vec![1.0, f32::NAN]).unwrap());
        assert!(gap.convolve(&convolver).unwrap().is_none() && gap.upscale(&fourfold).unwrap().is_none());
    }
}

cuda_test! {
    fn grey_levels_on_the_gpu_are_those_of_the_host() {
        let context = &cuda();
        let levels = |grey: &Grey| match grey.upload(context).unwrap() {
            GreyPlane::Bytes(plane) => plane.into_vec().unwrap().into_iter().map(f32::from).collect(),
            GreyPlane::Floats(plane) => plane.into_vec().unwrap(),
        };
        for image in images() {
            let gpu = upload(context, &image);
            let (found, expected, places) = (Grey::of_gpu(&gpu).unwrap(), Grey::of(&image), [[0, 0], [92, 60], [17, 5]]);
            assert!(levels(&found) == levels(&expected) && found.range() == expected.range());
            assert_eq!(found.levels_at(&places).unwrap(), expected.levels_at(&places).unwrap());
        }
    }
}
