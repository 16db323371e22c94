//! The files of a survey to one frame, and to one merged cloud.

mod control;
mod map;
mod merge;
mod prepare;
#[cfg(feature = "requests")]
pub(super) mod request;
mod warnings;

use std::path::Path;

use tiepoint_cloud::CommonFrame;

use self::control::Control;
pub use self::control::ControlFile;
use self::merge::Merge;
pub(super) use self::prepare::perform_scan;
use self::prepare::{Prepared, prepare, prepare_on};
use super::CloudInput;
use super::run::{Report, Run, about};
use super::scan_pair::{ScanOutputs, registering};
use super::stations::{Station, Stations};
use super::worker::{Kind, shared_path};
use crate::{
    ContextOptions, ControlFit, ControlPoint, CoordinateSystem, Placement, RefusalKind, RegisterOptions,
    Result, Survey, preview_scans,
};

/// A scan that control moves by less than this share of its size was on that map already.
const UNMOVED: f64 = 0.1;

/// What [`register_all`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SurveyReport {
    /// The scans, in the order of the files.
    pub stations: Vec<Station>,
    /// Their places. With control, the world is the map.
    pub survey: Survey,
    /// The control points and their fit.
    pub control: Option<(Vec<ControlPoint>, ControlFit)>,
    /// Why nothing can be trusted, if that is so. No output is then written.
    pub refusal: Option<String>,
    /// The system of the world, if that is known. The poses apply to scans that have been converted to that of the
    /// control, or else to that of the first scan that has one.
    pub coordinate_system: Option<CoordinateSystem>,
}

/// [Registers](crate::register_all) every scan of `inputs`. One is in memory for each device, and one while they are merged.
pub fn register_all(
    context: &ContextOptions,
    inputs: &[CloudInput],
    control: Option<&ControlFile>,
    outputs: &ScanOutputs,
    options: &RegisterOptions,
) -> Result<Report<SurveyReport>> {
    let paths: Vec<&Path> =
        inputs.iter().map(CloudInput::path).chain(control.map(|control| &*control.path)).collect();
    let ([out, preview], stations) = (outputs.claim(&paths)?, Stations::open(inputs)?);
    let control = control.map(|file| Control::read(file, &stations, options)).transpose()?;
    let work = stations.files.iter().map(|file| registering(file) * 3 / 2).sum();
    let remote = Kind::Scan.remote(context)?;
    // A client reads no scan that it need not.
    let first = stations.reference().or(remote.is_none().then_some(0));
    let (mut run, first) =
        Run::during(context, Some(work), || first.map(|own| Ok((own, stations.read(own)?))).transpose())?;
    let frame = first
        .as_ref()
        .map(|(own, cloud)| CommonFrame::of(cloud).map_err(|error| about(&stations.all[*own].file, error)));
    let map = control.as_ref().and_then(Control::frame).cloned();
    let frame = map.clone().map(Ok).or(frame).transpose()?.unwrap_or_default();
    let (mut scans, prepared) = match remote {
        Some(remote) => {
            drop(first);
            inputs.iter().try_for_each(|input| shared_path(input).map(drop))?;
            run.context.stage("scans", || prepare_on(&remote, &run.context, &stations, &frame))?
        }
        None => prepare(&run.context, &stations, &frame, first)?,
    };
    for (station, own) in stations.all.iter().zip(&prepared) {
        run.warn_of(&own.contents.warnings);
        run.warn_of_conversion(&station.file, &own.conversion);
    }
    run.context.send_to(Kind::ScanPair.remote(context)?);
    let survey = tiepoint_registration::register_files(&run.context, &scans, &stations.places, options)?;
    let mut report = SurveyReport {
        stations: stations.all.clone(),
        survey,
        control: None,
        refusal: None,
        coordinate_system: None,
    };
    let own_frame = report.survey.clone();
    let tied = if let Some(conflict) = report.survey.conflict {
        let names = conflict.scans.map(|own| &*stations.all[own].label);
        Err(RefusalKind::InconsistentInput.error(conflict.reason(names)))
    } else if report.survey.placed() < 2 {
        Err(RefusalKind::NoOverlap
            .error("no two scans fit each other; run `register` on two that should, to see why"))
    } else {
        control.map_or(Ok(()), |control| control.apply(&mut report, &prepared, &mut run.warnings))
    };
    if let Err(error) = tied {
        return run.refuse_as(error, |refusal| SurveyReport { refusal: Some(refusal.reason), ..report });
    }
    let world = map.unwrap_or_else(|| unnamed_world(frame, &prepared, &report));
    run.warnings.extend(warnings::of_stations(&stations.all, &report.survey));
    if let Some(out) = out {
        inputs.iter().zip(&stations.files).for_each(|(input, file)| run.warn_of_unread(input.path(), file));
        let merge = Merge {
            stations: &stations,
            scans: &scans,
            prepared: &prepared,
            survey: &report.survey,
            world: &world,
        };
        let written = run.context.stage("write", || merge.write(&run.context, &out))?;
        run.keep(written);
    }
    if let Some(preview) = preview {
        for scan in &mut scans {
            scan.copy_to(run.context.lead())?.into_iter().for_each(|copy| *scan = copy);
        }
        // Only a rigid motion leaves the distances as they are.
        let shown = if report.control.as_ref().is_some_and(|(_, fit)| (fit.scale - 1.0).abs() > 1e-3) {
            &own_frame
        } else {
            &report.survey
        };
        let placed: Vec<_> =
            placed(shown).map(|(own, pose)| (stations.all[own].label.clone(), &scans[own], pose)).collect();
        let picture = run
            .context
            .stage("preview", || preview_scans(run.context.lead(), &placed, &report.survey.to_string()))?;
        run.write_source(&preview, &picture)?;
    }
    for (place, own) in report.survey.scans.iter_mut().zip(&prepared) {
        if let Placement::Placed(pose) = place {
            *pose = world.report_pose(pose, &own.conversion);
        }
    }
    report.coordinate_system = world.system_of_poses().cloned();
    run.finish(report)
}

/// The world of a survey whose control names no system. It is the common `frame` if the scan whose frame the survey has is
/// in a system, and control has not carried that scan elsewhere.
fn unnamed_world(frame: CommonFrame, prepared: &[Prepared], report: &SurveyReport) -> CommonFrame {
    let reference =
        report.survey.reference.and_then(|own| placed(&report.survey).find(|(other, _)| *other == own));
    let (first, pose) = reference.or(placed(&report.survey).next()).expect("scans are placed");
    let Prepared { contents, conversion } = &prepared[first];
    let ([low, high], now) = (contents.bounds, contents.transformed(&pose).bounds[0]);
    let size = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
    let stays =
        report.control.is_none() || (0..3).all(|axis| (now[axis] - low[axis]).abs() <= UNMOVED * size);
    if stays && conversion.is_of_a_system() { frame } else { CommonFrame::default() }
}

fn placed(survey: &Survey) -> impl Iterator<Item = (usize, [[f64; 4]; 4])> + Send {
    survey.scans.iter().enumerate().filter_map(|(own, place)| Some((own, place.world_from_scan()?)))
}
