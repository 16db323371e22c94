//! What the values of a band mean.

use crate::Header;

/// A band's name, and how its stored values become measurements: times `scale`, plus `offset`.
///
/// Operations work on the stored values, and only carry the label along.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BandLabel {
    /// Such as "red edge"; may be empty.
    pub name: String,
    /// Of the measurements; may be empty.
    pub unit: String,
    /// 1 by default.
    pub scale: f64,
    /// 0 by default.
    pub offset: f64,
    /// GDAL's name for its colour interpretation, such as `Blue`, `NIR` or `Undefined`. If it is empty, three
    /// bands are RGB, and of any other number the first is grey.
    pub colour: String,
}

impl Default for BandLabel {
    fn default() -> Self {
        Self { name: String::new(), unit: String::new(), scale: 1.0, offset: 0.0, colour: String::new() }
    }
}

impl BandLabel {
    /// The labels of bands whose values are no longer measurements.
    pub(crate) fn names_of(labels: &[Self]) -> Vec<Self> {
        labels
            .iter()
            .map(|label| Self { name: label.name.clone(), colour: label.colour.clone(), ..Self::default() })
            .collect()
    }
}

/// For readers and writers; not part of the promised API.
#[doc(hidden)]
impl Header {
    /// GDAL's name for the colour interpretation of `band`, from 0.
    pub fn colour(&self, band: usize) -> &str {
        let stated = self.labels.get(band).map(|label| label.colour.as_str());
        stated
            .filter(|colour| !colour.is_empty() && band < self.value_bands())
            .unwrap_or(self.usual_colour(band))
    }

    /// What [`colour`](Self::colour) gives for a band whose label names none.
    pub fn usual_colour(&self, band: usize) -> &'static str {
        match (self.value_bands(), band) {
            (count, _) if band >= count => "Alpha",
            (3, _) => ["Red", "Green", "Blue"][band],
            (_, 0) => "Gray",
            _ => "Undefined",
        }
    }
}
