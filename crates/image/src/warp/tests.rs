use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::synthetic::{Texture, render};
use crate::with_samples;

const ALL: [Resample; 3] = [Resample::Nearest, Resample::Bilinear, Resample::Cubic];

fn warp(source: &dyn Source, size: [usize; 2], mapping: Mapping, resample: Resample) -> Image {
    let grid = Header::new(size, 1, SampleType::U8);
    Warped::new(source, &grid, mapping, resample).read(grid.rect()).unwrap()
}

fn values(image: &Image) -> Vec<f64> {
    fn widen<T: Sample>(values: &[T]) -> Vec<f64> {
        values.iter().map(|&value| value.into()).collect()
    }
    with_samples!(image.samples(), values => widen(values))
}

/// A row of pixels, moved to the left by `shift`.
fn shifted(row: &Image, shift: f64, resample: Resample) -> Image {
    warp(row, [row.width(), 1], &|[x, y]| [x + shift, y], resample)
}

fn bent([x, y]: [f64; 2]) -> [f64; 2] {
    [20.0 + 0.9 * x - 0.1 * y + 5.0 * (y / 70.0).sin(), 9.0 + 0.1 * x + 0.9 * y + 2.0 * (x / 9.0).cos()]
}

#[test]
fn a_step_by_hand() {
    let step = render(6, 5, |x, _| if x < 3.0 { 10u8 } else { 250 });
    let row = |resample| values(&warp(&step, [4, 1], &|[x, _]| [x + 1.25, 2.0], resample));
    assert_eq!(row(Resample::Nearest), [10.0, 10.0, 250.0, 250.0]);
    assert_eq!(row(Resample::Bilinear), [10.0, 70.0, 250.0, 250.0]);
    // The weights are −9, 111, 29 and −3 in 128, and the overshoot to 267 is clipped.
    assert_eq!(row(Resample::Cubic), [4.0, 59.0, 255.0, 250.0]);
}

#[test]
fn the_identity_keeps_every_value() {
    let wide = render(300, 40, |x, y| (4e9 + 1e6 * Texture(1).at(x, y)) as u32);
    let mut colour = Image::new(30, 20, 3, (0..1800).map(|index| (index * 7 % 250) as u8).collect()).unwrap();
    colour.nodata = Some(0.0);
    for (image, resample) in
        [&wide, &colour].into_iter().flat_map(|image| ALL.map(|resample| (image, resample)))
    {
        assert!(warp(image, image.header().size, &|pixel| pixel, resample).samples() == image.samples());
    }
}

#[test]
fn a_bent_mapping_is_followed_to_a_few_hundredths_of_a_pixel() {
    for axis in 0..2 {
        let ramp = render(400, 400, |x, y| [x, y][axis]);
        for resample in [Resample::Bilinear, Resample::Cubic] {
            for (index, value) in values(&warp(&ramp, [300, 120], &bent, resample)).into_iter().enumerate() {
                let wanted = bent([(index % 300) as f64, (index / 300) as f64])[axis];
                assert!((value - wanted).abs() < 0.1, "{value} for {wanted}");
            }
        }
    }
}

#[test]
fn pixels_do_not_depend_on_the_window() {
    let (source, grid) = (Texture(2).image(280, 270), Header::new([330, 300], 1, SampleType::U8));
    for resample in ALL {
        let warped = Warped::new(&source, &grid, &bent, resample);
        let whole = warped.read(grid.rect()).unwrap();
        assert!((50_000..90_000).contains(&whole.valid_pixels()));
        for window in grid.rect().cut([47, 61]) {
            assert!(warped.read(window).unwrap() == whole.read(window).unwrap(), "{window:?}");
        }
    }
}

#[test]
fn missing_samples_take_no_part_and_keep_their_outline() {
    let mut marked = Image::new(5, 1, 1, vec![100i16, 200, -9999, 400, 800]).unwrap();
    marked.nodata = Some(-9999.0);
    let holed = Image::new(5, 1, 1, vec![100.0, 200.0, f32::NAN, 400.0, 800.0]).unwrap();
    let mut clear = Image::new(3, 1, 2, vec![100u8, 255, 200, 9, 77, 0]).unwrap();
    clear.alpha = true;
    for resample in [Resample::Bilinear, Resample::Cubic] {
        assert_eq!(values(&shifted(&marked, 0.25, resample)), [125.0, 200.0, -9999.0, 500.0, 800.0]);
        assert_eq!(values(&shifted(&marked, 0.75, resample)), [175.0, -9999.0, 400.0, 700.0, -9999.0]);
        assert_eq!(
            format!("{:?}", values(&shifted(&holed, 0.75, resample))),
            "[175.0, NaN, 400.0, 700.0, NaN]"
        );
        let moved = shifted(&clear, 0.25, resample);
        assert_eq!((values(&moved), moved.nodata), (vec![125.0, 255.0, 200.0, 9.0, 0.0, 0.0], None));
    }
}

#[test]
fn no_value_moves_and_missing_pixels_are_masked() {
    let plain = shifted(&Image::new(3, 1, 1, vec![5u16, 0, 7]).unwrap(), 1.0, Resample::Cubic);
    assert_eq!((values(&plain), plain.nodata), (vec![0.0, 7.0, 0.0], None));
    assert_eq!(plain.mask().unwrap(), [true, true, false]);
    let mut crossing = Image::new(2, 1, 1, vec![-1.0f32, 3.0]).unwrap();
    crossing.nodata = Some(0.0);
    let crossed = shifted(&crossing, 0.25, Resample::Bilinear);
    assert_eq!((values(&crossed)[0], crossed.valid_pixels()), (0.0, 2));
}

#[test]
fn where_the_mapping_has_no_answer_there_is_no_data() {
    let source = render(60, 60, |_, _| 9u8);
    for beyond in [f64::NAN, f64::INFINITY, -1e300] {
        let half = |[x, y]: [f64; 2]| if x < 21.0 { [x, y] } else { [beyond, y] };
        assert_eq!(warp(&source, [60, 60], &half, Resample::Cubic).valid_pixels(), 21 * 60);
    }
}

/// A flat scene far too large for memory, which remembers the largest window read.
struct Vast(AtomicUsize);

impl Source for Vast {
    fn header(&self) -> Header {
        Header::new([1 << 20; 2], 1, SampleType::U8)
    }

    fn read(&self, window: Rect) -> Result<Image> {
        let [width, height] = window.size();
        self.0.fetch_max(width * height, Ordering::Relaxed);
        Image::new(width, height, 1, vec![9u8; width * height])
    }
}

#[test]
fn a_coarse_grid_reads_small_windows_and_a_smooth_mapping_is_seldom_called() {
    let (source, calls) = (Vast(AtomicUsize::new(0)), AtomicUsize::new(0));
    let coarse = |pixel: [f64; 2]| {
        calls.fetch_add(1, Ordering::Relaxed);
        pixel.map(|at| 5000.0 * at)
    };
    assert_eq!(values(&warp(&source, [64, 48], &coarse, Resample::Cubic)), [9.0; 64 * 48]);
    assert!(source.0.into_inner() <= MOST_SAMPLES && calls.into_inner() == 5 * 4 + 4 * 3);
}
