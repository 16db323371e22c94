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
    assert_eq!(values(&warp(&source, [64, 48], &coarse, Resample::Nearest)), [9.0; 64 * 48]);
    assert_eq!(calls.into_inner(), 5 * 4 + 4 * 3);
    // One pixel gathers more samples than a window may have.
    let beyond = |[x, y]: [f64; 2]| if x.max(y) < 2.0 { [600.0 * x, 600.0 * y] } else { [f64::NAN; 2] };
    assert_eq!(values(&warp(&source, [2, 2], &beyond, Resample::Cubic)), [9.0; 4]);
    assert!(source.0.into_inner() <= MOST_SAMPLES);
}

#[test]
fn a_reduction_by_hand() {
    let mut row = Image::new(6, 1, 1, vec![0.0f32, 8.0, 16.0, 80.0, -1.0, 40.0]).unwrap();
    let halved = |row: &Image| values(&warp(row, [3, 1], &|[x, y]| [2.0 * x + 0.5, y], Resample::Bilinear));
    // The weights are 1, 3, 3 and 1 in 8, of which the ends of the row lose one.
    assert_eq!(halved(&row)[1], (8.0 + 3.0 * 16.0 + 3.0 * 80.0 - 1.0) / 8.0);
    row.nodata = Some(-1.0);
    assert_eq!(halved(&row), [40.0f32 / 7.0, 296.0 / 7.0, 50.0].map(f64::from));
}

#[test]
fn a_coarser_grid_averages_fine_detail_and_keeps_coarse_detail() {
    let turned = |[x, y]: [f64; 2]| [300.0 + 4.3 * x - 2.5 * y, 40.0 + 2.5 * x + 4.3 * y];
    let squeezed = |[x, y]: [f64; 2]| [20.0 + 6.3 * x, 20.0 + 0.8 * y];
    let oblique = |[x, y]: [f64; 2]| [20.0 + 3.1 * x, 20.0 + 3.1 * y].map(|at| at / (1.0 - 0.005 * y));
    let coarse = |[x, y]: [f64; 2]| 0.1 * x + 0.2 * y;
    let source = render(700, 700, |x, y| (coarse([x, y]) + 50.0 * (2.4 * x).sin()) as f32);
    for mapping in [&turned as Mapping, &squeezed, &oblique] {
        for resample in [Resample::Bilinear, Resample::Cubic] {
            for (index, value) in values(&warp(&source, [80, 80], mapping, resample)).into_iter().enumerate()
            {
                let wanted = coarse(mapping([(index % 80) as f64, (index / 80) as f64]));
                assert!((value - wanted).abs() < 4.0, "{value} for {wanted} by {resample:?}");
            }
        }
    }
    // Rows that are not squeezed keep their detail.
    let lines = render(700, 100, |_, y| (y as u8 % 2) * 200);
    let kept = values(&warp(&lines, [1, 4], &|[x, y]| [20.0 + 6.3 * x, y], Resample::Cubic));
    assert_eq!(kept, [0.0, 200.0, 0.0, 200.0]);
}

#[test]
fn a_reduction_keeps_outlines_and_does_not_depend_on_the_window() {
    let sample = |index: usize| {
        let (x, y) = ((index / 2 % 1100) as f64, (index / 2 / 1100) as f64);
        let is_hole = Texture(3 + index as u64 % 2).at(x / 8.0, y / 8.0) < 100.0;
        if is_hole { -9999.0 } else { Texture(2).at(x, y) as f32 }
    };
    let mut source = Image::new(1100, 600, 2, (0..2 * 1100 * 600).map(sample).collect()).unwrap();
    source.nodata = Some(-9999.0);
    // From the source's own pixel size to eight times that.
    let growing = |[x, y]: [f64; 2]| [0.9 * x + 0.012 * x * x - 9.0, y + 0.01 * x * y - 9.0];
    let grid = Header::new([300, 200], 1, SampleType::U8);
    let warped = Warped::new(&source, &grid, &growing, Resample::Cubic);
    let (whole, nearest) =
        (warped.read(grid.rect()).unwrap(), warp(&source, grid.size, &growing, Resample::Nearest));
    assert!(whole.mask() == nearest.mask() && (10_000..55_000).contains(&whole.valid_pixels()));
    assert!(values(&whole).iter().all(|&value| value == -9999.0 || (-100.0..400.0).contains(&value)));
    for window in grid.rect().cut([83, 61]) {
        assert!(warped.read(window).unwrap() == whole.read(window).unwrap(), "{window:?}");
    }
}
