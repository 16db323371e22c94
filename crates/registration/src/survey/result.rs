//! What a survey reports.

use std::fmt;

use super::groups::Groups;
use super::{Link, Work};
use crate::icp::Equations;
use crate::rigid::{self, Pose};

/// Scans in one frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Survey {
    /// One for each scan, in their order.
    pub scans: Vec<Placement>,
    /// The pairs of placed scans that were found to overlap.
    pub links: Vec<SurveyLink>,
    /// The pairs that were matched by their features.
    pub pairs_tried: usize,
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
        match used.map(|link| link.residual).reduce(f64::max) {
            Some(worst) => write!(
                f,
                "; the largest residual is {worst:.*}",
                (1.0 - worst.log10().floor()).clamp(0.0, 6.0) as usize
            ),
            None => Ok(()),
        }
    }
}

/// `usable` gives the place in the list of each of the work's scans, and `flaws` says why the others are not.
pub(super) fn assemble(
    work: &Work,
    usable: &[usize],
    flaws: Vec<Option<String>>,
    groups: &Groups,
    poses: &[Pose],
    broken: &[Link],
    equations: &[Equations],
) -> Survey {
    let members = groups.largest().0;
    let place = |own: usize| {
        let (size, origin) =
            (groups.members(own).count(), |own: usize| work.site().sketches[own].scan.origin);
        let reason = match members.first() {
            Some(&first) if first == own => return Placement::Placed(rigid::rows(&Pose::identity())),
            Some(&first) if members.contains(&own) => {
                return Placement::Placed(rigid::rows(&rigid::in_files(
                    &poses[first].inv_mul(&poses[own]),
                    [origin(own), origin(first)],
                )));
            }
            _ if size > 1 => {
                format!("it is one of {size} scans that fit each other, but none of the placed ones")
            }
            _ => work.reasons[own].clone().unwrap_or("it fits no other scan".into()),
        };
        Placement::NotPlaced(format!("{reason}; add a station that overlaps both it and the rest"))
    };
    let scans = flaws.into_iter().enumerate().map(|(own, flaw)| {
        flaw.map_or_else(|| place(usable.partition_point(|&other| other < own)), Placement::NotPlaced)
    });
    let report = |link: &Link, used, residual, rmse| SurveyLink {
        scans: link.scans.map(|own| usable[own]),
        used,
        residual,
        rmse,
        overlap: link.overlap,
    };
    let holding = work.links.iter().zip(equations).map(|(link, own)| {
        report(link, true, own.movement(&own.step(work.site().options.levelled)), own.rmse)
    });
    let thrown_out = broken.iter().map(|link| {
        report(
            link,
            false,
            work.misfit(link, &link.implied(poses)) * work.site().sketches[0].voxel,
            link.fit.equations.rmse,
        )
    });
    let mut links: Vec<SurveyLink> = holding.chain(thrown_out).collect();
    links.sort_by_key(|link| link.scans);
    Survey { scans: scans.collect(), links, pairs_tried: work.pairs_tried.len() }
}
