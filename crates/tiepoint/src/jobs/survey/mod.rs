//! The files of a survey to one frame, and to one merged cloud.

mod control;
mod merge;
mod prepare;

use std::path::Path;

use self::control::Control;
pub use self::control::ControlFile;
use self::merge::merge;
pub(super) use self::prepare::perform_scan;
use self::prepare::{prepare, prepare_on};
use super::CloudInput;
use super::run::{Report, Run};
use super::scan_pair::{ScanOutputs, registering};
use super::stations::{Station, Stations};
use super::worker::{Kind, shared_path};
use crate::{
    ContextOptions, ControlFit, ControlPoint, Placement, RegisterOptions, Result, Survey, preview_scans,
};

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
    let (mut run, first) =
        Run::during(context, Some(work), || remote.is_none().then(|| stations.read(0)).transpose())?;
    let (mut scans, contents) = match remote {
        Some(remote) => {
            inputs.iter().try_for_each(|input| shared_path(input).map(drop))?;
            run.context.stage("scans", || prepare_on(&remote, &run.context, &stations))?
        }
        None => prepare(&run.context, &stations, first)?,
    };
    contents.iter().for_each(|own| run.warn_of(&own.warnings));
    run.context.send_to(Kind::ScanPair.remote(context)?);
    let survey = crate::register_all(&run.context, &scans, options)?;
    let mut report = SurveyReport { stations: stations.all.clone(), survey, control: None, refusal: None };
    let own_frame = report.survey.clone();
    if report.survey.placed() < 2 {
        report.refusal =
            Some("no two scans fit each other; run `register` on two that should, to see why".into());
    } else if let Some(control) = control {
        control.apply(&mut report, &mut run.warnings)?;
    }
    if report.refusal.is_some() {
        return run.finish(report);
    }
    for (station, place) in stations.all.iter().zip(&report.survey.scans) {
        if let Placement::NotPlaced(reason) = place {
            run.warnings.push(format!("{} is not placed: {reason}", station.label));
        }
    }
    if let Some(out) = out {
        inputs.iter().zip(&stations.files).for_each(|(input, file)| run.warn_of_unread(input.path(), file));
        let written = run
            .context
            .stage("write", || merge(&run.context, &stations, &scans, &contents, &report, &out))?;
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
    run.finish(report)
}

fn placed(survey: &Survey) -> impl Iterator<Item = (usize, [[f64; 4]; 4])> + Send {
    survey.scans.iter().enumerate().filter_map(|(own, place)| Some((own, place.world_from_scan()?)))
}
