//! Whether a scan has no place because it is a mirror image, or has another scale.

use tiepoint_core::Result;

use super::{Work, pair_score};
use crate::coarse_scan::CoarseScan;
use crate::distortion;
use crate::search::{EFFORTS, Findings, Search};

/// A scan is tried with this many of its most promising partners, besides its neighbours in the list.
const PROMISING_PARTNERS: usize = 2;

/// The distortion that makes scan `own` fit one of `others`, with its cure.
pub fn reason(work: &Work, own: usize, others: &[usize]) -> Result<Option<String>> {
    let (site, pairs): (_, Vec<[usize; 2]>) =
        (work.site(), others.iter().map(|&other| [own, other]).collect());
    // A distortion spoils the ranking, so the neighbours in the list come first.
    let mut partners: Vec<usize> = others.iter().copied().rfind(|&other| other < own).into_iter().collect();
    partners.extend(others.iter().find(|&&other| other > own));
    let ranked = pair_score::ranked(work.sites, &pairs)?.into_iter().map(|[_, other]| other);
    let promising: Vec<usize> =
        ranked.filter(|other| !partners.contains(other)).take(PROMISING_PARTNERS).collect();
    for other in partners.into_iter().chain(promising) {
        // The survey's own voxel does not suit a scan in other units.
        let scans = site.pair([own, other]).map(|coarse_scan| coarse_scan.scan);
        let coarse_scans = CoarseScan::both(site.context, scans, CoarseScan::common_voxel(scans))?;
        let search = Search { coarse_scans: coarse_scans.each_ref(), ..site.search([own, other]) };
        let mut found = Findings::default();
        search.add(&mut found, EFFORTS[0])?;
        if let Some(reason) = distortion::explain(&search, &found)? {
            return Ok(Some(format!("with it as the source and another station as the target, {reason}")));
        }
    }
    Ok(None)
}
