//! What a survey reports.

use std::fmt;

use super::{FixedConflict, StationReport, StationStatus};

/// Scans in one frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("pose graph", "multiway registration"))]
pub struct Survey {
    /// One for each scan, in their order.
    pub scans: Vec<Placement>,
    /// For each scan, what its place rests on and how far that is from its stored pose.
    pub stations: Vec<StationReport>,
    /// The scan whose file's frame is the survey's, if any is placed.
    pub reference: Option<usize>,
    /// The pairs of placed scans that were found to overlap.
    pub links: Vec<SurveyLink>,
    /// The pairs that were tried, from their stored poses or by their features.
    pub pairs_tried: usize,
    /// Two fixed scans that contradict each other. No free scan is then placed.
    pub conflict: Option<FixedConflict>,
}

/// Where a scan lies, or why that is not known.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Holds `world_from_scan`.
    Placed([[f64; 4]; 4]),
    /// Holds the reason.
    NotPlaced(String),
}

impl Placement {
    /// Takes the scan's points to the survey's frame.
    pub fn world_from_scan(&self) -> Option<[[f64; 4]; 4]> {
        match self {
            Self::Placed(rows) => Some(*rows),
            Self::NotPlaced(_) => None,
        }
    }
}

/// Two scans that overlap. Lengths are in the clouds' unit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("pose graph edge", "pairwise constraint"))]
pub struct SurveyLink {
    /// The source's and the target's place in the list.
    pub scans: [usize; 2],
    /// Whether it holds the survey. One that breaks a loop does not.
    pub used: bool,
    /// How far the survey's poses move the surfaces from where this pair alone would put them.
    pub residual: f64,
    /// The RMS gap between the thinned surfaces where they overlap.
    pub rmse: f64,
    /// The share of the source's area that lies on the target.
    pub overlap: f64,
}

impl Survey {
    /// The number of scans that have a place.
    pub fn placed(&self) -> usize {
        self.scans.iter().filter_map(Placement::world_from_scan).count()
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let used = self.links.iter().filter(|link| link.used);
        let links = used.clone().count();
        write!(
            f,
            "{} of {} scans placed by {links} link{}",
            self.placed(),
            self.scans.len(),
            if links == 1 { "" } else { "s" }
        )?;
        if let Some(worst) = used.map(|link| link.residual).reduce(f64::max) {
            let decimals = (1.0 - worst.log10().floor()).clamp(0.0, 6.0) as usize;
            write!(f, "; the largest residual is {worst:.decimals$}")?;
        }
        for (status, words) in
            [(StationStatus::Moved, "moved far"), (StationStatus::Unconfirmed, "unconfirmed")]
        {
            match self.stations.iter().filter(|own| own.status == status).count() {
                0 => {}
                count => write!(f, "; {count} {words}")?,
            }
        }
        Ok(())
    }
}
