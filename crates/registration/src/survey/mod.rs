//! Many scans into one frame.
//!
//! | File | Does |
//! |---|---|
//! | `sites` | Keeps the scans on every device, so that any can take a pair |
//! | `stored` | Decides which stored poses count, and finds the frame that they agree on |
//! | `linking`, `pair_score` | Choose the pairs: from stored poses, and by a quick look at their keypoints |
//! | `trials` | Tries a pair, on those devices or on a cluster |
//! | `groups` | Joins scans by their links, the best confirmed first, unless that makes others clash |
//! | `proof` | Decides whether a link may overrule stored poses |
//! | `adjust` | The pose graph, which throws out links that break a loop, and the joint refinement |
//! | `fixed` | Solves the links again with nothing held, to find fixed scans that contradict each other |
//! | `distorted` | Tests whether a scan without a place is a mirror image, or has another scale |
//! | `world`, `assemble` | Place the groups in one frame, and report on each scan |
//!
//! Scans with stored poses are first tried from those. Each scan that is still alone is matched with a few others. The
//! remaining pairs are tried only between groups that are still apart, and neighbours are then linked from where they
//! were placed. So the work grows about linearly.

mod adjust;
mod assemble;
mod distorted;
mod fixed;
mod groups;
mod linking;
mod pair_score;
mod proof;
mod result;
mod sites;
mod status;
mod stored;
#[cfg(test)]
mod stored_tests;
#[cfg(test)]
mod tests;
mod trials;
mod world;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tiepoint_core::{Context, Error, Result};

use self::assemble::Findings;
pub use self::fixed::FixedConflict;
pub use self::result::{Placement, Survey, SurveyLink};
use self::sites::{Site, Sites};
pub use self::status::{Movement, StationReport, StationStatus};
use self::stored::Station;
pub use self::trials::perform_trial;
use self::world::Layout;
use crate::icp::Fit;
use crate::pair;
use crate::rigid::{self, Pose};
use crate::{RegisterOptions, Scan};

/// The most scans in one survey. The poses are solved together, in a time that grows with the cube of their number.
pub const MAX_SCANS: usize = 500;
/// A scan is sketched at no less than this share of its own voxel, which bounds its samples.
const FINEST: f64 = 0.25;

/// A pose between two scans.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Link {
    /// Source and target.
    scans: [usize; 2],
    fit: Fit,
    merit: f64,
    overlap: f64,
    /// Whether the overlap leaves a direction unconstrained.
    can_slide: bool,
}

impl Link {
    /// The pose between its scans, if they lie at `poses`.
    fn implied(&self, poses: &[Pose]) -> Pose {
        poses[self.scans[1]].inv_mul(&poses[self.scans[0]])
    }
}

/// The usable scans, and what is known of their pairs.
struct Work<'a> {
    sites: &'a Sites<'a>,
    /// The place of each among all scans.
    numbers: &'a [usize],
    stations: Vec<Station>,
    links: Vec<Link>,
    /// Why each scan has no link, should it end with none.
    reasons: Vec<Option<String>>,
    /// The pairs that were tried from their stored poses.
    pairs_started: BTreeSet<[usize; 2]>,
    /// The pairs that were tried by their features.
    pairs_matched: BTreeSet<[usize; 2]>,
}

/// Places as many of `scans` as can be trusted in one frame: that of the [fixed](RegisterOptions::fixed) scans, or else
/// that of the first that is placed.
///
/// A scan whose cloud had a [pose](tiepoint_cloud::Metadata::pose) starts from it, and is moved far from it only on
/// strong proof. It stays placed if no link confirms it. Poses at the origin, or at another scan's position, count as
/// none. If the first scan's stored pose disagrees with those of the rest, the frame is theirs.
///
/// If scans without stored poses fall into groups that nothing joins, the largest is placed. With no two that fit, none is.
/// Nor is any free scan if two fixed ones [contradict each other](Survey::conflict).
pub fn register_all(context: &Context, scans: &[Scan], options: &RegisterOptions) -> Result<Survey> {
    register_files(context, scans, &(0..scans.len()).collect::<Vec<_>>(), options)
}

/// As [`register_all`], given the number of the file that each scan comes from. Poses in one file share their frame.
pub fn register_files(
    context: &Context,
    scans: &[Scan],
    files: &[usize],
    options: &RegisterOptions,
) -> Result<Survey> {
    validate(scans.len(), options)?;
    let mut voxels: Vec<f64> =
        scans.iter().filter(|scan| pair::too_small(scan, "").is_none()).map(|scan| scan.voxel).collect();
    voxels.sort_by(f64::total_cmp);
    let voxel = voxels.get(voxels.len() / 2).copied().unwrap_or(1.0);
    let stations = Station::all(scans, files, options, voxel);
    let flaws: Vec<Option<String>> = scans.iter().map(|scan| unusable(scan, voxel)).collect();
    let usable: Vec<usize> = (0..scans.len()).filter(|&own| flaws[own].is_none()).collect();
    let used: Vec<&Scan> = usable.iter().map(|&own| &scans[own]).collect();
    let copies = context.stage("features", || sites::copies(context, &used))?;
    let sites = context.stage("features", || Sites::new(context, &used, &copies, voxel, options))?;
    let mut work = Work::new(&sites, &usable, usable.iter().map(|&own| stations[own]).collect());

    let groups = work.link()?;
    let mut layout = Layout {
        stations: &stations,
        groups: (0..scans.len()).collect(),
        poses: vec![Pose::identity(); scans.len()],
        voxel,
    };
    usable.iter().enumerate().for_each(|(own, &number)| layout.groups[number] = usable[groups.first(own)]);
    let placed = layout.placed_groups();
    let members: Vec<usize> =
        (0..usable.len()).filter(|&own| placed.contains(&layout.groups[usable[own]])).collect();
    let evidence = context.stage("adjust", || fixed::evidence(&work, &groups))?;
    let unused = work.links.extract_if(.., |link| !groups.together(link.scans)).collect();
    work.links.retain(|link| members.contains(&link.scans[0]));
    let (poses, links) = context.stage("adjust", || adjust::all(&mut work, &groups, &members))?;
    let conflict = context.stage("adjust", || fixed::conflict(&mut work, &groups, &poses, evidence))?;
    usable.iter().zip(poses).for_each(|(&number, pose)| layout.poses[number] = pose);
    context.stage("adjust", || Findings { work: &work, layout, flaws, unused, conflict }.survey(links))
}

fn validate(count: usize, options: &RegisterOptions) -> Result<()> {
    Error::require(
        (2..=MAX_SCANS).contains(&count),
        "the number of scans",
        count,
        &format!("from 2 to {MAX_SCANS}"),
    )?;
    let last_fixed = options.fixed.iter().copied().max().unwrap_or(0);
    Error::require(
        last_fixed < count,
        "fixed",
        last_fixed,
        &format!("the index of a scan, from 0 to {}", count - 1),
    )?;
    Error::require(options.init.is_none(), "init", "given", "left out for a survey")
}

fn unusable(scan: &Scan, voxel: f64) -> Option<String> {
    let too_large = (voxel < FINEST * scan.voxel).then(|| {
        format!(
            "it is {:.0} times the size of most scans; register it on their merged cloud",
            scan.voxel / voxel
        )
    });
    pair::too_small(scan, "it")
        .or(pair::unlike(scan.voxel / voxel, ["this scan", "most scans"]))
        .or(too_large)
}

impl<'a> Work<'a> {
    /// For the `stations` that have these `numbers` among all.
    fn new(sites: &'a Sites<'a>, numbers: &'a [usize], stations: Vec<Station>) -> Self {
        Self {
            sites,
            numbers,
            stations,
            links: Vec::new(),
            reasons: vec![None; numbers.len()],
            pairs_started: BTreeSet::new(),
            pairs_matched: BTreeSet::new(),
        }
    }

    /// Where what is not shared out is done.
    fn site(&self) -> &'a Site<'a> {
        self.sites.lead()
    }

    /// The scale at which all scans are compared.
    fn voxel(&self) -> f64 {
        self.site().coarse_scans[0].voxel
    }

    fn pairs_tried(&self) -> usize {
        self.pairs_started.union(&self.pairs_matched).count()
    }

    /// The pose between two scans where their files put them.
    fn as_given(&self, [source, target]: [usize; 2]) -> Pose {
        self.stations[target].as_given.inv_mul(&self.stations[source].as_given)
    }

    /// How far the pose of `link` is from `pose`, in voxels.
    fn misfit(&self, link: &Link, pose: &Pose) -> f64 {
        let source = &self.site().coarse_scans[link.scans[0]];
        rigid::distance(&link.fit.pose, pose, source.scan.radius) / source.voxel
    }
}
