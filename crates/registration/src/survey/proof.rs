//! When a link may overrule stored poses.
//!
//! Two rooms that are alike give a sound link wherever they are, so a link alone never moves a scan far from its stored
//! pose. The stored poses must be shown to be wrong as well.

use rayon::prelude::*;
use tiepoint_core::Result;

use super::groups::Groups;
use super::sites::Testimony;
use super::stored::{Anchor, NEAR, UNUSUAL};
use super::{Link, Work};
use crate::rigid::{self, Pose};

/// Scans that are stored this many radii apart are in different frames, such as a map's and a site's own.
const OTHER_FRAME: f64 = 100.0;

/// Whether the two groups that `link` joins may be laid on each other by it, as far as stored poses go. So many
/// `agreeing` links between them, this one included, say the same.
pub fn permits(work: &Work, groups: &Groups, link: &Link, agreeing: usize) -> Result<bool> {
    let (stations, voxel) = (&work.stations, work.voxel());
    let both_stored = link.scans.iter().all(|&end| stations[end].is_stored());
    let own_misfit = if both_stored { work.misfit(link, &work.as_given(link.scans)) } else { f64::INFINITY };
    if own_misfit <= NEAR {
        return Ok(true);
    }
    let anchors = link.scans.map(|end| Anchor::of(stations, groups.poses(), groups.members(end), voxel));
    let [Some(source), Some(target)] = anchors else { return Ok(true) };
    let mut stored = groups.poses().to_vec();
    for (end, anchor) in link.scans.into_iter().zip([source, target]) {
        groups.members(end).for_each(|own| stored[own] = anchor.stored_from_group * stored[own]);
    }

    // Stored poses that have proved to be rough are allowed their usual error.
    let tolerance = NEAR.max(UNUSUAL * source.error.max(target.error) / voxel);
    if own_misfit.min(work.misfit(link, &link.implied(&stored))) <= tolerance {
        return Ok(true);
    }
    refutes(work, groups, link, &stored, agreeing)
}

/// Whether there is proof against the `stored` poses of the two groups that `link` joins.
fn refutes(work: &Work, groups: &Groups, link: &Link, stored: &[Pose], agreeing: usize) -> Result<bool> {
    let stations = &work.stations;
    // In units of the distance at which two scans can just overlap, which is about two radii.
    let separation = |&[a, b]: &[usize; 2]| {
        rigid::distance(&stored[a], &stored[b], 0.0) / (stations[a].radius + stations[b].radius)
    };
    let nearest = groups.pairs_across(link).iter().map(separation).fold(f64::INFINITY, f64::min);
    if nearest > 1.0 {
        // Scans that are out of each other's reach can neither confirm nor contradict their stored poses.
        return Ok(agreeing > 1 || 2.0 * nearest > OTHER_FRAME);
    }
    let testify = |&[a, b]: &[usize; 2]| work.site().testimony([a, b], stored[b].inv_mul(&stored[a]));
    let said: Vec<Testimony> =
        groups.witnesses(link, stored).par_iter().map(testify).collect::<Result<_>>()?;
    let count = |testimony: Testimony| said.iter().filter(|&&own| own == testimony).count();
    Ok(count(Testimony::Contradicts) > count(Testimony::Supports))
}
