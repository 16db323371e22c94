//! Writes the placed scans as one cloud, one at a time.

use tiepoint_io::{Contents, Output, Pending};

use super::{SurveyReport, placed};
use crate::jobs::stations::Stations;
use crate::{Context, Result, Scan};

/// A scan that control moves by less than this share of its size was on that map already.
const UNMOVED: f64 = 0.1;

pub fn merge(
    context: &Context,
    stations: &Stations,
    scans: &[Scan],
    contents: &[Contents],
    report: &SurveyReport,
    out: &Output,
) -> Result<(Pending, Vec<String>)> {
    let moved = |(own, pose): (usize, [[f64; 4]; 4])| contents[own].transformed(&pose);
    let mut all = placed(&report.survey).map(moved).reduce(Contents::union).expect("scans are placed");
    // The first scan's system names the world, unless control has carried that elsewhere.
    let (first, pose) = placed(&report.survey).next().expect("scans are placed");
    let ([low, high], now) = (contents[first].bounds, moved((first, pose)).bounds[0]);
    let size = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
    let stays = (0..3).all(|axis| (now[axis] - low[axis]).abs() <= UNMOVED * size);
    all.coordinate_system = contents[first].coordinate_system.clone().filter(|_| stays);

    let names: Vec<_> =
        placed(&report.survey).map(|(own, _)| Some(stations.all[own].label.clone())).collect();
    let mut parts = placed(&report.survey).map(|(own, pose)| {
        context.step("write", own, scans.len())?;
        let mut cloud = stations.read(own)?;
        scans[own].place(&mut cloud, &pose);
        cloud.coordinate_system.clone_from(&all.coordinate_system);
        Ok(cloud)
    });
    tiepoint_io::write_clouds(out, &all, &names, &mut parts)
}
