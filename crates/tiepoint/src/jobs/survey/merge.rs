//! Writes the placed scans as one cloud, one at a time.

use tiepoint_cloud::CommonFrame;
use tiepoint_io::{Contents, Output, Pending};

use super::placed;
use super::prepare::Prepared;
use crate::jobs::stations::Stations;
use crate::{Context, Result, Scan, Survey};

/// A survey whose scans are placed in the `world`.
pub struct Merge<'a> {
    pub stations: &'a Stations,
    pub scans: &'a [Scan],
    pub prepared: &'a [Prepared],
    pub survey: &'a Survey,
    pub world: &'a CommonFrame,
}

impl Merge<'_> {
    pub fn write(&self, context: &Context, out: &Output) -> Result<(Pending, Vec<String>)> {
        let Self { stations, scans, prepared, survey, world } = *self;
        let cloud = |(own, pose): (usize, [[f64; 4]; 4])| {
            context.step("write", own, scans.len())?;
            let mut cloud = prepared[own].conversion.applied(stations.read(own)?)?;
            scans[own].place(&mut cloud, &pose);
            world.leave(&mut cloud).map(|()| cloud)
        };
        // The bounds of a cloud that is also reprojected are only known once it has been.
        let is_reprojected = world.working_system() != world.target();
        let contents = |(own, pose): (usize, [[f64; 4]; 4])| match is_reprojected {
            true => Ok(Contents::of(&cloud((own, pose))?).expect("it has a finite point")),
            false => Ok(prepared[own].contents.transformed(&pose)),
        };
        let each: Vec<Contents> = placed(survey).map(contents).collect::<Result<_>>()?;
        let mut all = each.into_iter().reduce(Contents::union).expect("scans are placed");
        all.coordinate_system = world.target().cloned();
        let names: Vec<_> = placed(survey).map(|(own, _)| Some(stations.all[own].label.clone())).collect();
        tiepoint_io::write_clouds(out, &all, &names, &mut placed(survey).map(cloud))
    }
}
