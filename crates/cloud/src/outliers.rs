//! Dropping points that lie apart from the others.

use tiepoint_core::{Context, Error, Result};

use crate::index::{MAX_NEAREST, Reach};
use crate::normals::spreads;
use crate::{Cloud, NeighbourIndex};

/// A point this many times as far from its neighbours as most is left out of the mean and the deviation.
const STRAY: f64 = 100.0;

/// What makes a point an outlier.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outliers {
    /// Its mean distance to its nearest points is unusually long for the cloud.
    Statistical {
        /// How many nearest points, from 1 to 127.
        neighbours: usize,
        /// How many standard deviations over the cloud's mean.
        deviations: f64,
    },
    /// Too few other points are near it.
    Radius {
        /// What is near.
        radius: f64,
        /// The least number that keeps it, from 1 to 127.
        neighbours: usize,
    },
}

impl Default for Outliers {
    fn default() -> Self {
        Self::Statistical { neighbours: 20, deviations: 3.0 }
    }
}

impl Outliers {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        self.reach().map(drop)
    }

    /// Both rules look at a number of nearest points, so a large radius costs nothing.
    fn reach(&self) -> Result<Reach> {
        let (Self::Statistical { neighbours, .. } | Self::Radius { neighbours, .. }) = *self;
        match *self {
            Self::Statistical { deviations, .. } => {
                Error::require(deviations > 0.0, "deviations", deviations, "above 0")?
            }
            Self::Radius { radius, .. } => _ = Reach::radius("radius", radius)?,
        }
        Error::require((1..MAX_NEAREST).contains(&neighbours), "neighbours", neighbours, "from 1 to 127")?;
        Ok(Reach::Nearest(neighbours + 1))
    }
}

/// `cloud` without its outliers and its missed returns. The points keep their order, and withheld ones stay.
pub fn remove_outliers(context: &Context, cloud: &Cloud, rule: &Outliers) -> Result<Cloud> {
    let (reach, indexed) = (rule.reach()?, NeighbourIndex::new(context, cloud)?);
    let spreads = context.stage("denoise", || spreads(context, &indexed.index, reach))?;
    let stays: Vec<bool> = match *rule {
        Outliers::Radius { radius, neighbours } => spreads
            .iter()
            .map(|spread| spread.count as usize > neighbours && f64::from(spread.furthest) < radius)
            .collect(),
        Outliers::Statistical { deviations, .. } => {
            let means: Vec<f64> = spreads
                .iter()
                .map(|own| f64::from(own.distances) / f64::from(own.count.max(2) - 1))
                .collect();
            let limit = limit(means.clone(), deviations);
            means.iter().map(|&mean| mean <= limit).collect()
        }
    };
    let kept = indexed
        .in_input_order(|position| stays[position], false)?
        .into_iter()
        .zip(0..)
        .filter_map(|(stays, index)| stays.then_some(index));
    Ok(cloud.filtered(kept.collect()))
}

/// The mean of `values` and so many `deviations`. One far stray would otherwise hide all other outliers.
fn limit(mut values: Vec<f64>, deviations: f64) -> f64 {
    let rank = values.len() * 9 / 10;
    let usual = *values.select_nth_unstable_by(rank, f64::total_cmp).1;
    values.retain(|&value| value <= STRAY * usual);
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64;
    // Rounding alone makes no outlier.
    mean + deviations * variance.sqrt().max(1e-3 * mean)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::synthetic::terrain;

    fn dust_and_strays_go_and_the_surface_stays(context: &Context) {
        let mut cloud = terrain(10_000, 10.0, 6);
        let dust: Vec<[f64; 3]> = cloud.points[..40].iter().map(|&[x, y, z]| [x, y, z + 1.5]).collect();
        cloud.points.extend(dust.into_iter().chain([[1e3, 0.0, 0.0], [f64::NAN; 3]]));
        cloud.classes = Some((0..cloud.points.len()).map(|index| u8::from(index >= 10_000)).collect());
        for rule in [Outliers::default(), Outliers::Radius { radius: 0.4, neighbours: 4 }] {
            let classes = remove_outliers(context, &cloud, &rule).unwrap().classes.unwrap();
            assert!(classes.len() > 9950 && !classes.contains(&1), "{rule:?}: {}", classes.len());
        }
        assert!(remove_outliers(context, &cloud, &Outliers::Radius { radius: 0.0, neighbours: 1 }).is_err());
    }

    tiepoint_core::device_tests!(pipeline: dust_and_strays_go_and_the_surface_stays);
}
