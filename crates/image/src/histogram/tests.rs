use tiepoint_core::{Context, Error, device_tests};

use super::{Histogram, HistogramOptions, histogram, ranked};
use crate::Image;
use crate::testing::{Windows, band, banded, cramped, noise};

fn count(context: &Context, image: &Image, bins: Option<usize>, range: Option<[f64; 2]>) -> Vec<Histogram> {
    histogram(context, image, &HistogramOptions { bins, range }).unwrap()
}

/// Holds each band to a search of its own edges, a sample at a time.
fn assert_counted(context: &Context, image: &Image, bins: Option<usize>, range: Option<[f64; 2]>) {
    for (index, Histogram { edges, counts }) in count(context, image, bins, range).into_iter().enumerate() {
        let (mut wanted, last) = (vec![0; edges.len() - 1], edges.len() - 1);
        for value in band(image, index) {
            if value >= edges[0] && value <= edges[last] && Some(value) != image.nodata {
                wanted[edges[..last].partition_point(|&edge| edge <= value) - 1] += 1;
            }
        }
        assert!(bins.is_none_or(|bins| bins == last) && wanted.iter().any(|&count| count > 0));
        assert!(counts == wanted, "band {index} of {:?}, {bins:?}, {range:?}", image.sample_type());
    }
}

fn seven_values_by_hand(context: &Context) {
    let image = Image::new(7, 1, 1, vec![0u8, 1, 2, 2, 5, 6, 7]).unwrap();
    let found = &count(context, &image, Some(3), Some([0.0, 6.0]))[0];
    assert_eq!((&found.edges[..], &found.counts[..]), (&[0.0, 2.0, 4.0, 6.0][..], &[2, 2, 2][..]));
    let by_value = &count(context, &image, None, None)[0];
    assert_eq!((by_value.counts.len(), by_value.total()), (256, 7));
    assert_eq!([0.0, 50.0, 100.0].map(|percent| by_value.percentile(percent).unwrap()), [0.0, 2.0, 7.0]);
}

fn every_type_is_counted_exactly(context: &Context) {
    let size = [211, 97];
    let mut images = [
        banded(size, 3, |x, y, band| (256.0 * noise(x, y, band)) as u8),
        banded(size, 1, |x, y, _| (256.0 * noise(x, y, 1) - 128.0) as i8),
        banded(size, 2, |x, y, band| (65_536.0 * noise(x, y, band)) as u16),
        banded(size, 1, |x, y, _| (900.0 * noise(x, y, 2) - 400.0) as i16),
        banded(size, 1, |x, y, _| (4e9 * noise(x, y, 3).powi(9)) as u32),
        banded(size, 2, |x, y, band| (300.0 * noise(x, y, band) - 90.0) as i32),
        banded(size, 2, |x, y, band| {
            [f32::NAN, f32::INFINITY, (noise(x, y, band) * 9e3).round() as f32 / 64.0][x.min(2)]
        }),
        banded(size, 1, |x, y, _| noise(x, y, 5) * 200.0 - 20.0),
    ];
    for image in &mut images {
        assert_counted(context, image, None, None);
        image.nodata = Some(7.0);
        for (bins, range) in [(None, Some([-3.0, 100.5])), (Some(1), None), (Some(37), Some([5.0, 116.0]))] {
            assert_counted(context, image, bins, range);
        }
    }
    for bins in [12_289, 65_536, 100_000] {
        assert_counted(context, &images[6], Some(bins), None);
    }
}

fn flat_and_long_images_are_counted_exactly(context: &Context) {
    let size = [1201, 999];
    assert_counted(
        context,
        &banded(size, 1, |x, y, _| if y < 400 { 255 } else { (x * y) as u8 }),
        None,
        None,
    );
    assert_counted(
        context,
        &banded(size, 1, |x, y, _| if y < 400 { 65_535 } else { (x * y) as u16 }),
        None,
        None,
    );
    assert_counted(context, &banded(size, 1, |x, y, _| (x / 50 * (y / 400)) as f32), Some(90_000), None);
}

fn edges_are_numpys(context: &Context) {
    // numpy.histogram(numpy.float32([0.1, 0.3, 0.5, 0.7]), 3), and the same of one value and of none.
    let floats = |values: &[f32]| {
        count(context, &Image::new(values.len(), 1, 1, values.to_vec()).unwrap(), Some(3), None).remove(0)
    };
    let found = floats(&[0.1, 0.3, 0.5, 0.7]);
    assert_eq!(found.edges, [0.1, 0.29999998, 0.49999997, 0.7f32].map(f64::from));
    assert_eq!(found.counts, [1, 1, 2]);
    let (one, none) = (floats(&[4.0]), floats(&[f32::NAN]));
    assert_eq!((one.edges[0], one.edges[3], one.counts), (3.5, 4.5, vec![0, 1, 0]));
    assert_eq!((none.edges[3], none.total(), none.percentile(50.0)), (1.0, 0, None));
}

fn defaults_suit_closed_ranges_flat_floats_and_many_bands(context: &Context) {
    let bytes = banded([256, 1], 1, |x, _, _| x as u8);
    for range in [[0.0, 255.0], [0.0, 256.0]] {
        assert_eq!(count(context, &bytes, None, Some(range))[0].counts, [1; 256]);
    }
    assert_counted(context, &banded([9, 9], 1, |_, _, _| 1e5f32), None, None);
    assert_counted(context, &banded([3, 2], 1100, |x, _, band| (x * band) as u16), Some(16), None);
}

fn windows_give_the_counts_of_the_whole(context: &Context) {
    let size = [700, 530];
    for image in
        [banded(size, 3, |x, y, band| (x * y + band) as u8), banded(size, 1, |x, y, _| (x * y) as f32)]
    {
        let found = histogram(&cramped(context), &Windows(&image), &HistogramOptions::default());
        assert!(found.unwrap() == count(context, &image, None, None));
    }
}

device_tests!(
    seven_values_by_hand,
    every_type_is_counted_exactly,
    flat_and_long_images_are_counted_exactly,
    edges_are_numpys,
    defaults_suit_closed_ranges_flat_floats_and_many_bands,
    windows_give_the_counts_of_the_whole,
);

#[test]
fn bad_bins_and_ranges_are_named() {
    let (context, image) =
        (tiepoint_core::testing::cpu(), Image::new(2, 1, 1, vec![1.0f32, 1.000_001]).unwrap());
    let refusal = |bins, range| histogram(&context, &image, &HistogramOptions { bins, range }).unwrap_err();
    assert!(matches!(refusal(Some(0), None), Error::InvalidOption(message) if message.contains("bins is 0")));
    for range in [[6.0, -2.0], [0.0, f64::NAN], [f64::MIN, f64::MAX]] {
        assert!(refusal(None, Some(range)).to_string().contains("the lower first"));
    }
    assert!(refusal(Some(99), Some([1.0, 1.000_001])).to_string().contains("fewer bins"));
}

#[test]
fn ranks_are_those_of_a_sort() {
    let mut values: Vec<f64> =
        (0..999).map(|at| (noise(at, 0, 0) * 40.0 - 9.0).round() / 7.0).chain([1e300, -1e-300]).collect();
    let found: Vec<_> = (0..values.len()).step_by(25).map(|rank| ranked(&values, [rank, 0])[0]).collect();
    values.sort_by(f64::total_cmp);
    assert_eq!(found, values.into_iter().step_by(25).collect::<Vec<_>>());
}
