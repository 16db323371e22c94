//! What the values of a band mean.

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
}

impl Default for BandLabel {
    fn default() -> Self {
        Self { name: String::new(), unit: String::new(), scale: 1.0, offset: 0.0 }
    }
}

impl BandLabel {
    /// The labels of bands whose values are no longer measurements.
    pub(crate) fn names_of(labels: &[Self]) -> Vec<Self> {
        labels.iter().map(|label| Self { name: label.name.clone(), ..Self::default() }).collect()
    }
}
