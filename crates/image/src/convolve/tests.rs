use tiepoint_core::testing::reopen;
use tiepoint_core::{Context, device_tests};

use super::{Border, ConvolutionKernel, ConvolveMethod, ConvolveOptions, Convolver, convolve};
use crate::testing::{assert_windows_equal, band, banded, noise, values};
use crate::{Image, Source};

const BORDERS: [Border; 4] = [Border::Reflect, Border::Constant, Border::Nearest, Border::Wrap];
const METHODS: [ConvolveMethod; 2] = [ConvolveMethod::Direct, ConvolveMethod::Fft];

/// The pixel at `place`, by walking back into the image.
fn inside(border: Border, mut place: isize, length: isize) -> Option<usize> {
    while !(0..length).contains(&place) {
        place = match border {
            Border::Reflect => (if place < 0 { -1 } else { 2 * length - 1 }) - place,
            Border::Constant => return None,
            Border::Nearest => place.clamp(0, length - 1),
            Border::Wrap => place - place.signum() * length,
        };
    }
    Some(place as usize)
}

/// The definition, at one pixel. A tap of 0 meets nothing.
fn reference(
    values: &[f64],
    width: usize,
    kernel: &Image,
    weights: &[f64],
    border: Border,
    index: usize,
) -> f64 {
    let source = |at: usize, tap: usize, taps: usize, length: usize| {
        inside(border, (at + taps / 2) as isize - tap as isize, length as isize)
    };
    let term = |(tap, weight): (usize, &f64)| {
        let x = source(index % width, tap % kernel.width(), kernel.width(), width)?;
        let y = source(index / width, tap / kernel.width(), kernel.height(), values.len() / width)?;
        (*weight != 0.0).then(|| weight * values[y * width + x])
    };
    weights.iter().enumerate().filter_map(term).sum()
}

/// Compares about `count` pixels of each band.
fn assert_close(context: &Context, image: &Image, kernel: &Image, options: ConvolveOptions, count: usize) {
    let output = convolve(context, image, &ConvolutionKernel::of(kernel).unwrap(), &options).unwrap();
    let weights = values(kernel);
    for index in 0..image.bands() {
        let (mut input, output) = (band(image, index), band(&output, index));
        input
            .iter_mut()
            .filter(|value| Some(**value) == image.nodata || value.abs() > 1e30)
            .for_each(|value| *value = f64::NAN);
        let tolerance = 2e-6
            * input.iter().fold(0.0, |most, value| value.abs().max(most))
            * weights.iter().map(|weight| weight.abs()).sum::<f64>();
        for at in (0..input.len()).step_by((input.len() / count) | 1).chain([input.len() - 1]) {
            let (found, wanted) =
                (output[at], reference(&input, image.width(), kernel, &weights, options.border, at));
            let close = (found - wanted).abs() <= tolerance || (found.is_nan() && wanted.is_nan());
            assert!(
                close,
                "{found} for {wanted} at {at} of {:?}, {:?}, {options:?}",
                image.header().size,
                kernel.header().size
            );
        }
    }
}

fn random(size: [usize; 2]) -> Image {
    banded(size, 1, |x, y, _| noise(x, y, size[0]) as f32 - 0.4)
}

fn product(size: [usize; 2]) -> Image {
    banded(size, 1, |x, y, _| ((noise(x, 0, 1) - 0.3) * (noise(0, y, 2) - 0.3)) as f32)
}

fn an_even_kernel_by_hand(context: &Context) {
    // scipy.ndimage.convolve([[1, 2, 4]], [[1, 10]], mode=...)
    let (image, kernel) =
        (Image::new(3, 1, 1, vec![1u8, 2, 4]).unwrap(), ConvolutionKernel::new(2, 1, &[1.0, 10.0]).unwrap());
    for (border, last) in BORDERS.into_iter().zip([44.0, 40.0, 44.0, 41.0]) {
        let options = ConvolveOptions { border, ..Default::default() };
        assert_eq!(values(&convolve(context, &image, &kernel, &options).unwrap()), [12.0, 24.0, last]);
    }
}

fn every_way_follows_the_definition_at_every_border(context: &Context) {
    let small = [[1, 1], [3, 3], [5, 4], [2, 7], [9, 9], [18, 12], [37, 1], [1, 40]].map(random);
    for (index, kernel) in small.iter().chain(&[product([21, 40]), product([6, 5])]).enumerate() {
        for (turn, size) in [[1, 1], [1, 61], [61, 2], [300, 77]].into_iter().enumerate() {
            for (method, shift) in METHODS.into_iter().flat_map(|method| [(method, 0), (method, 1)]) {
                let options = ConvolveOptions { method, border: BORDERS[(index + turn + shift) % 4] };
                assert_close(context, &random(size), kernel, options, 300);
            }
        }
    }
}

fn large_kernels_span_blocks_and_parts(context: &Context) {
    let options = ConvolveOptions { method: ConvolveMethod::Fft, border: Border::Reflect };
    for (image, kernel) in
        [([2100, 1030], [127, 127]), ([700, 600], [31, 31]), ([333, 41], [1100, 3]), ([90, 70], [200, 810])]
    {
        assert_close(context, &random(image), &random(kernel), options, 60);
    }
    assert_close(
        context,
        &random([1200, 500]),
        &product([101, 90]),
        ConvolveOptions { method: ConvolveMethod::Direct, ..options },
        60,
    );
}

fn a_gap_spoils_only_what_it_reaches(context: &Context) {
    let value = |x, y, band| match (x, y, band) {
        (0, 3, 0) | (70, 20, 1) => f32::NAN,
        (128, 39, 0) => f32::MIN,
        (90..95, 0..2, _) => -9999.0,
        _ => noise(x, y, band) as f32,
    };
    let mut image = banded([150, 40], 2, value);
    image.nodata = Some(-9999.0);
    let ring = banded([9, 8], 1, |x, y, _| f32::from((x + 2 * y) % 5 > 1));
    for kernel in [ring, product([70, 3])] {
        for (method, border) in
            METHODS.into_iter().flat_map(|method| [(method, Border::Wrap), (method, Border::Reflect)])
        {
            assert_close(context, &image, &kernel, ConvolveOptions { method, border }, usize::MAX);
        }
    }
}

fn opacity_is_kept_and_what_it_hides_takes_no_part(context: &Context) {
    let mut image = banded([6, 1], 2, |x, _, band| {
        [[10u8, 255], [20, 200], [30, 255], [40, 255], [50, 255], [99, 0]][x][band]
    });
    image.alpha = true;
    let output =
        convolve(context, &image, &ConvolutionKernel::new(3, 1, &[1.0; 3]).unwrap(), &Default::default())
            .unwrap();
    assert_eq!(band(&output, 0)[..4], [40.0, 60.0, 90.0, 120.0]);
    assert_eq!(band(&output, 1), [255.0, 200.0, 255.0, 255.0, 0.0, 0.0]);
}

fn tiles_equal_the_whole(context: &Context) {
    let (small, mut image) = (
        reopen(context, Some(3), Some(24 << 20)),
        banded([1100, 530], 2, |x, y, band| (noise(x, y, band) * 6e4) as u16),
    );
    image.nodata = Some(values(&image)[9]);
    for (kernel, method, border) in
        [(random([7, 6]), 0, 3), (product([33, 35]), 0, 0), (random([20, 31]), 1, 3), (random([9, 9]), 1, 1)]
    {
        let (kernel, options) = (
            ConvolutionKernel::of(&kernel).unwrap(),
            ConvolveOptions { method: METHODS[method], border: BORDERS[border] },
        );
        let whole = convolve(context, &image, &kernel, &options).unwrap();
        assert_windows_equal(&*Convolver::new(&small, &kernel, &options).windows(&image), &whole);
    }
}

fn the_choice_follows_the_kernel(context: &Context) {
    let method =
        |kernel: &ConvolutionKernel| Convolver::new(context, kernel, &Default::default()).method([4096; 2]);
    let [small, large] = [3, 127].map(|side| ConvolutionKernel::of(&random([side; 2])).unwrap());
    assert_eq!(
        [&small, &large, &ConvolutionKernel::gaussian(1.8).unwrap()].map(method),
        ["direct", "fft", "separable"]
    );
}

device_tests!(
    an_even_kernel_by_hand,
    every_way_follows_the_definition_at_every_border,
    large_kernels_span_blocks_and_parts,
    a_gap_spoils_only_what_it_reaches,
    opacity_is_kept_and_what_it_hides_takes_no_part,
    tiles_equal_the_whole,
    the_choice_follows_the_kernel,
);

#[test]
fn a_gaussian_is_scipys() {
    // scipy.ndimage.gaussian_filter of a unit impulse, with a sigma of 1.2.
    let taps = ConvolutionKernel::gaussian(1.2).unwrap().taps;
    assert_eq!(taps.size, [11, 11]);
    assert!(
        (taps.values[60] - 0.110_524_84).abs() < 1e-7 && (taps.values.iter().sum::<f32>() - 1.0).abs() < 1e-6
    );
}

#[test]
fn bad_kernels_are_named() {
    let refusals = [
        (ConvolutionKernel::new(0, 3, &[]), "0 x 3"),
        (ConvolutionKernel::new(2, 2, &[1.0; 3]), "3 weights"),
        (ConvolutionKernel::new(2, 2, &[1.0, 1.0, f32::NAN, 1.0]), "row 1, column 0"),
        (ConvolutionKernel::new(2050, 1, &[1.0; 2050]), "2049"),
        (ConvolutionKernel::of(&banded([3, 3], 3, |_, _, _| 1u8)), "one band"),
        (ConvolutionKernel::gaussian(f64::NAN), "sigma"),
    ];
    for (refusal, cause) in refusals {
        assert!(refusal.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
