//! The colour interpretation of bands, under GDAL's names, and the conversion of CMYK.

use tiepoint_image::{BandLabel, Header, Sample, Samples};

pub const RGB: [&str; 3] = ["Red", "Green", "Blue"];
pub const GREY: &str = "Gray";
pub const ALPHA: &str = "Alpha";
pub const UNDEFINED: &str = "Undefined";

/// Gives `header` the `labels` of its bands. A label with no colour leaves the band the colour that it has.
///
/// The last band is opacity if its colour says so. Only what differs from the usual stays in the labels.
pub fn set_labels(header: &mut Header, mut labels: Vec<BandLabel>) {
    labels.resize(header.bands, BandLabel::default());
    for (band, label) in labels.iter_mut().enumerate().filter(|(_, label)| label.colour.is_empty()) {
        label.colour = header.colour(band).into();
    }
    header.alpha = matches!(&labels[..], [_, .., last] if last.colour.eq_ignore_ascii_case(ALPHA));
    for (band, label) in labels.iter_mut().enumerate() {
        if label.colour.eq_ignore_ascii_case(header.usual_colour(band)) {
            label.colour.clear();
        }
    }
    header.labels =
        if labels.iter().all(|label| *label == BandLabel::default()) { Vec::new() } else { labels };
}

/// Gives each band of `header`, which has no labels yet, the colour that `colour` names.
pub fn set_colours(header: &mut Header, colour: impl Fn(usize) -> &'static str) {
    let mut labels = vec![BandLabel::default(); header.bands];
    labels.iter_mut().enumerate().for_each(|(band, label)| label.colour = colour(band).into());
    set_labels(header, labels);
}

/// The plain conversion, with no colour profile. `full` is the value of solid ink. An opacity band is kept.
pub fn from_cmyk<T: Sample>(values: &[T], bands: usize, full: f64) -> Samples {
    let mut colours = Vec::with_capacity(values.len() / bands * (bands - 1));
    for pixel in values.chunks_exact(bands) {
        let light = 1.0 - pixel[3].into() / full;
        colours.extend(pixel[..3].iter().map(|&ink| T::nearest((full - ink.into()) * light)));
        colours.extend(&pixel[4..]);
    }
    T::wrap(colours)
}
