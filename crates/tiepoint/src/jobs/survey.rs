//! The files of a survey to one frame, and to one merged cloud.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tiepoint_core::cluster::{Remote, Task, decode, encode};
use tiepoint_core::queue::Queue;
use tiepoint_io::{CloudFile, Contents, Output, Pending};
use tiepoint_registration::PackedScan;

use super::CloudInput;
use super::run::{Report, Run, about};
use super::scan_pair::{ScanOutputs, registering};
use super::stations::{Station, Stations, read_station};
use super::worker::{Kind, absolute, shared_path};
use crate::{
    Cloud, Context, ContextOptions, ControlFit, ControlOptions, ControlPoint, Error, Placement,
    RegisterOptions, Result, Scan, Survey, fit_control, preview_scans,
};

/// A scan that control moves by less than this share of its size was on that map already.
const UNMOVED: f64 = 0.1;
/// Check points may miss by this many times the noise.
const CHECK_MARGIN: f64 = 10.0;

/// A table of control points, and how to fit it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControlFile {
    /// The table.
    pub path: PathBuf,
    /// As [`ControlOptions::scale`].
    pub scale: Option<f64>,
}

impl ControlFile {
    /// For a rigid fit.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), scale: Some(1.0) }
    }
}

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
    let work = stations.files.iter().map(|file| 3 * registering(file)).sum();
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

/// Each station's scan, and what its cloud holds.
fn prepare(
    context: &Context,
    stations: &Stations,
    first: Option<Cloud>,
) -> Result<(Vec<Scan>, Vec<Contents>)> {
    let first = Mutex::new(first);
    let prepare = |device: &Context, own: usize| {
        let read = first.lock().ok().and_then(|mut first| first.take_if(|_| own == 0));
        prepare_one(
            device,
            &stations.all[own].file,
            read.map_or_else(|| device.stage("read", || stations.read(own)), Ok)?,
        )
    };
    let queue = Queue {
        stage: "scans",
        count: stations.all.len(),
        at_once: &|_| 1,
        window: usize::MAX,
        card_gain: 1.5,
    };
    Ok(queue.collect(context, prepare)?.into_iter().unzip())
}

fn prepare_one(device: &Context, path: &Path, mut cloud: Cloud) -> Result<(Scan, Contents)> {
    let scan = Scan::new(device, &cloud).map_err(|error| about(path, error))?;
    scan.drop_missed(&mut cloud);
    Ok((scan, Contents::of(&cloud).expect("it has a finite point")))
}

/// As [`prepare`], by workers, which keep the scans.
fn prepare_on(remote: &Remote, context: &Context, stations: &Stations) -> Result<(Vec<Scan>, Vec<Contents>)> {
    let task = |(number, station): (usize, &Station)| {
        Ok(Task {
            kept_as: Some(PackedScan::key(number)),
            ..Task::of((absolute(&station.file)?, station.scan))
        })
    };
    let mut prepared = (Vec::new(), Vec::new());
    remote.run(
        context,
        "scans",
        stations.all.iter().enumerate().map(task),
        |_, (scan, contents): (PackedScan, Contents)| {
            scan.unpack(context).map(|scan| prepared.extend([(scan, contents)]))
        },
    )?;
    Ok(prepared)
}

/// A worker's half of [`prepare_on`].
pub(super) fn perform_scan(context: &Context, mut task: &[u8]) -> Result<Vec<u8>> {
    let (path, scan): (PathBuf, usize) = decode(&mut task)?;
    let (scan, contents) = prepare_one(context, &path, read_station(&CloudFile::open(&path)?, &path, scan)?)?;
    encode(&(PackedScan::of(&scan), contents))
}

struct Control<'a> {
    path: &'a Path,
    points: Vec<ControlPoint>,
    options: ControlOptions,
}

impl<'a> Control<'a> {
    fn read(file: &'a ControlFile, stations: &Stations, registration: &RegisterOptions) -> Result<Self> {
        let mut options = ControlOptions::default();
        (options.scale, options.levelled) = (file.scale, registration.levelled);
        options.validate()?;
        let points = stations.control(&file.path)?;
        options.check_points(&points).map_err(|error| about(&file.path, error))?;
        Ok(Self { path: &file.path, points, options })
    }

    /// Carries `report` to the map, or gives it a refusal.
    fn apply(self, report: &mut SurveyReport, warnings: &mut Vec<String>) -> Result<()> {
        let fit = match fit_control(&report.survey, &self.points, &self.options) {
            Err(Error::NoReliableResult(reason)) => {
                report.refusal = Some(reason);
                return Ok(());
            }
            fit => fit.map_err(|error| about(self.path, error))?,
        };
        let lost = self.points.iter().zip(&fit.residuals).filter(|(_, residual)| residual.is_none());
        warnings.extend(
            lost.map(|(point, _)| {
                format!("control point {} is not used: its scan is not placed", point.name)
            }),
        );
        let noise = report
            .survey
            .links
            .iter()
            .filter(|link| link.used)
            .map(|link| link.rmse)
            .fold(fit.rmse, f64::max);
        if let Some(rms) = fit.check_rmse.filter(|&rms| rms > CHECK_MARGIN * noise) {
            warnings.push(format!("the check points miss by {rms:.4} RMS, far more than the fit or the scans do; check them and the control points"));
        }
        for place in &mut report.survey.scans {
            if let Placement::Placed(pose) = place {
                *pose = fit.map_from_scan(pose);
            }
        }
        report.control = Some((self.points, fit));
        Ok(())
    }
}

fn merge(
    context: &Context,
    stations: &Stations,
    scans: &[Scan],
    contents: &[Contents],
    report: &SurveyReport,
    out: &Output,
) -> Result<(Pending, Vec<String>)> {
    let moved = |(own, pose): (usize, [[f64; 4]; 4])| {
        let corner = |number: usize| [0, 1, 2].map(|axis| contents[own].bounds[number >> axis & 1][axis]);
        let mut corners = Cloud::new((0..8).map(corner).collect());
        corners.transform(&pose);
        Contents { bounds: corners.bounds().expect("the corners are finite"), ..contents[own].clone() }
    };
    let mut all = placed(&report.survey).map(moved).reduce(Contents::union).expect("scans are placed");
    // The first scan's system names the world, unless control has carried that elsewhere.
    let (first, pose) = placed(&report.survey).next().expect("scans are placed");
    let ([low, high], now) = (contents[first].bounds, moved((first, pose)).bounds[0]);
    let size = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
    let stays = (0..3).all(|axis| (now[axis] - low[axis]).abs() <= UNMOVED * size);
    all.coordinate_system = contents[first].coordinate_system.clone().filter(|_| stays);

    let name =
        |(own, _): (usize, _)| stations.all[own].name.clone().or(Some(stations.all[own].label.clone()));
    let names: Vec<Option<String>> = placed(&report.survey).map(name).collect();
    let mut parts = placed(&report.survey).map(|(own, pose)| {
        context.step("write", own, scans.len())?;
        let mut cloud = stations.read(own)?;
        scans[own].place(&mut cloud, &pose);
        cloud.coordinate_system.clone_from(&all.coordinate_system);
        Ok(cloud)
    });
    tiepoint_io::write_named_clouds(out, &all, &names, &mut parts)
}
