//! A histogram as a chart.

use std::ops::Range;

use tiepoint_image::Image;
use tiepoint_image::histogram::Histogram;

use crate::chart::{Chart, Series, chart};

/// More bins than this are drawn several to a bar.
const MOST_BARS: usize = 512;
/// If the highest bar is this many times as high as the upper tenth start, the others would not show beside it.
const SPIKE: f64 = 12.0;
const RED_GREEN_BLUE: [[u8; 3]; 3] = [[204, 51, 51], [0, 148, 90], [0, 104, 190]];

/// A picture of the counts of `bands`. With `trimmed`, empty bins at both ends are left out.
pub fn counts(bands: &[Histogram], title: &str, trimmed: bool) -> Image {
    let shown: Vec<_> = bands.iter().map(|band| shown_bins(band, trimmed)).collect();
    let merged = shown.iter().map(Range::len).max().unwrap_or(1).div_ceil(MOST_BARS);
    let series = bands.iter().zip(shown).enumerate().map(|(index, (band, bins))| Series {
        name: format!("band {}", index + 1),
        points: outline(band, bins, merged),
        colour: (bands.len() == 3).then(|| RED_GREEN_BLUE[index]),
    });
    let series: Vec<_> = series.collect();
    let mut heights: Vec<f64> = series
        .iter()
        .flat_map(|own| &own.points)
        .map(|point| point[1])
        .filter(|&count| count > 0.0)
        .collect();
    heights.sort_by(f64::total_cmp);
    chart(&Chart {
        title: title.into(),
        x_label: "Value".into(),
        y_label: if merged > 1 { format!("Samples in {merged} bins") } else { "Samples".into() },
        log_y: heights.last().is_some_and(|&highest| highest > SPIKE * heights[heights.len() * 9 / 10]),
        filled: true,
        series,
    })
}

fn shown_bins(band: &Histogram, trimmed: bool) -> Range<usize> {
    let filled = |count: &u64| *count > 0 || !trimmed;
    let last = band.counts.iter().rposition(filled).unwrap_or(band.counts.len() - 1);
    band.counts.iter().position(filled).unwrap_or(0)..last + 1
}

/// The corners of the bars of `merged` bins each, from the floor to the floor.
fn outline(band: &Histogram, bins: Range<usize>, merged: usize) -> Vec<[f64; 2]> {
    let tops = bins.clone().step_by(merged).flat_map(|start| {
        let end = bins.end.min(start + merged);
        [start, end].map(|edge| [band.edges[edge], band.counts[start..end].iter().sum::<u64>() as f64])
    });
    [[band.edges[bins.start], 0.0]].into_iter().chain(tops).chain([[band.edges[bins.end], 0.0]]).collect()
}

#[cfg(test)]
mod tests {
    use tiepoint_image::histogram::histogram;

    use super::*;

    #[test]
    fn bars_cover_the_filled_bins_and_lose_no_sample() {
        let image = Image::new(5, 1, 1, vec![3u8, 4, 4, 7, 7]).unwrap();
        let band = &histogram(&tiepoint_core::testing::cpu(), &image, &Default::default()).unwrap()[0];
        assert_eq!((shown_bins(band, true), shown_bins(band, false)), (3..8, 0..256));
        assert_eq!(
            outline(band, 3..8, 3),
            [[3.0, 0.0], [3.0, 3.0], [6.0, 3.0], [6.0, 2.0], [8.0, 2.0], [8.0, 0.0]]
        );
    }
}
