//! Laser scans.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiepoint::jobs::{self, CleanOptions, CloudInput, ControlFile, ScanOutputs, Station};
use tiepoint::*;

use super::files::described;
use crate::arguments::take;
use crate::arrays::cloud;
use crate::call::{Call, fields};

fn input(call: &Call, name: &str) -> PyResult<CloudInput> {
    Ok(cloud(name, &call.arguments.need(name)?)?.with_crs(call.arguments.crs()?))
}

fn settings(call: &Call) -> PyResult<(ScanOutputs, RegisterOptions)> {
    let (mut outputs, mut options) = (ScanOutputs::default(), RegisterOptions::default());
    (outputs.cloud, outputs.preview) = (call.arguments.path("output")?, call.arguments.path("preview")?);
    take!(call => options: levelled; init);
    if let Some(path) = call.arguments.path("init_file")? {
        options.init = Some(call.run(|_| read_matrix(&path))?);
        outputs.other_inputs.push(path);
    }
    let metrics = [
        ("generalised", Metric::Generalised),
        ("point-to-plane", Metric::PointToPlane),
        ("point-to-point", Metric::PointToPoint),
    ];
    options.metric = call.arguments.choice("metric", &metrics)?;
    Ok((outputs, options))
}

pub fn register(call: &mut Call) -> PyResult<()> {
    let (source, target, (outputs, options)) =
        (input(call, "source")?, input(call, "target")?, settings(call)?);
    let found = call.job(|context| jobs::register(context, source, target, &outputs, &options))?;
    fields!(call: verdict = found.verdict());
    let Registration::Aligned(fit) = &found else {
        return Err(call.refusal(found.reason().unwrap_or_default()));
    };
    fields!(call:
        target_from_source = call.table(fit.target_from_source)?,
        rmse = fit.rmse,
        overlap = fit.overlap,
        information = call.table(fit.information)?,
        pivot = fit.pivot,
        voxel = fit.voxel,
        coordinate_system = fit.coordinate_system.as_ref().and_then(CoordinateSystem::name),
    );
    Ok(())
}

pub fn register_all(call: &mut Call) -> PyResult<()> {
    let scans = (0..).zip(call.arguments.need::<Vec<Bound<PyAny>>>("scans")?);
    let mut scans = scans
        .map(|(number, scan): (usize, _)| cloud(&format!("scans[{number}]"), &scan))
        .collect::<PyResult<Vec<_>>>()?;
    let ((outputs, mut options), mut control) =
        (settings(call)?, call.arguments.path("control")?.map(ControlFile::of));
    if let Some(scale) = call.arguments.number_or("scale", Some, &[("free", None)])? {
        control.as_mut().ok_or_else(|| PyValueError::new_err("scale: expected only with control"))?.scale =
            scale;
    }
    if let Some(accuracy) = call.arguments.get("control_accuracy")? {
        let without_control = || PyValueError::new_err("control_accuracy: expected only with control");
        control.as_mut().ok_or_else(without_control)?.accuracy = Some(accuracy);
    }
    take!(call => options: fixed, ignore_stored_poses);
    let fixed_names: Vec<String> = call.arguments.need("fixed_names")?;
    let crs = call.arguments.crs()?;
    match &mut control {
        Some(control) => control.crs = crs,
        None => scans = scans.into_iter().map(|scan| scan.with_crs(crs.clone())).collect(),
    }
    options.fixed.extend(call.run(|_| jobs::find_stations(&scans, &fixed_names))?);
    let found =
        call.job(|context| jobs::register_all(context, &scans, control.as_ref(), &outputs, &options))?;
    let scan = |((station, place), report): ((&Station, &Placement), &StationReport)| {
        let reason = if let Placement::NotPlaced(reason) = place { Some(reason) } else { None };
        let pose = place.world_from_scan().map(|pose| call.table(pose)).transpose()?;
        Ok(
            fields!(in call: file = station.file.as_os_str(), scan = station.scan, name = &station.name, world_from_scan = pose, reason = reason,
                status = report.status.to_string(), moved_distance = report.moved.map(|moved| moved.distance),
                moved_degrees = report.moved.map(|moved| moved.degrees)),
        )
    };
    let link = |link: &SurveyLink| {
        let SurveyLink { scans: [source, target], used, residual, rmse, overlap, .. } = *link;
        Ok(
            fields!(in call: source = source, target = target, used = used, residual = residual, rmse = rmse, overlap = overlap),
        )
    };
    let control = |(points, fit): &(Vec<ControlPoint>, ControlFit)| {
        let point = |((point, residual), &used): ((&ControlPoint, &Option<[f64; 3]>), &bool)| {
            Ok(
                fields!(in call: name = &point.name, scan = point.scan, check = point.check, used = used, residual = residual),
            )
        };
        let points =
            points.iter().zip(&fit.residuals).zip(&fit.used).map(point).collect::<PyResult<Vec<_>>>()?;
        PyResult::Ok(
            fields!(in call: points = points, rmse = fit.rmse, check_rmse = fit.check_rmse, scale = fit.scale, best_scale_ppm = fit.best_scale_ppm),
        )
    };
    fields!(call:
        scans = found.stations.iter().zip(&found.survey.scans).zip(&found.survey.stations).map(scan).collect::<PyResult<Vec<_>>>()?,
        links = found.survey.links.iter().map(link).collect::<PyResult<Vec<_>>>()?,
        control = found.control.as_ref().map(control).transpose()?,
        placed = found.survey.placed(),
        pairs_tried = found.survey.pairs_tried,
        coordinate_system = found.coordinate_system.as_ref().and_then(CoordinateSystem::name),
    );
    found.refusal.map_or(Ok(()), |reason| Err(call.refusal(&reason)))
}

fn normals(call: &Call) -> PyResult<NormalOptions> {
    let mut options = NormalOptions::default();
    take!(call => options: neighbours; viewpoint);
    Ok(options)
}

pub fn clean(call: &mut Call) -> PyResult<()> {
    let (cloud, out, mut options) =
        (input(call, "cloud")?, call.arguments.path("output")?, CleanOptions::default());
    let (arguments, fit) = (&call.arguments, normals(call)?);
    let radius: Option<f64> = arguments.get("radius")?;
    let rules = [
        ("auto", (radius.is_none(), true)),
        ("statistical", (true, true)),
        ("radius", (false, true)),
        ("off", (false, false)),
    ];
    let (statistical, by_radius) = arguments.choice("denoise", &rules)?;
    if by_radius && !statistical && radius.is_none() {
        return Err(PyValueError::new_err("radius: expected a distance, for denoise='radius'"));
    }
    let (deviations, neighbours) = (arguments.need("deviations")?, arguments.need("min_neighbours")?);
    options.outliers.extend(statistical.then_some(Outliers::Statistical { neighbours: 20, deviations }));
    options
        .outliers
        .extend(radius.filter(|_| by_radius).map(|radius| Outliers::Radius { radius, neighbours }));
    options.normals = (arguments.need("normals")? || fit.viewpoint.is_some()).then_some(fit);
    options.voxel = arguments.get("voxel")?;
    let cleaned = call.job(|context| jobs::clean(context, cloud, out.as_deref(), &options))?;
    fields!(call:
        scans = cleaned.scans.into_iter().map(|scan| described(call, scan)).collect::<PyResult<Vec<_>>>()?,
        input_points = cleaned.input_points,
        thinned_out = cleaned.thinned_out,
        outliers = cleaned.outliers,
    );
    Ok(())
}

pub fn fpfh(call: &mut Call) -> PyResult<()> {
    let (cloud, out, mut options) =
        (input(call, "cloud")?, call.arguments.path("output")?, FpfhOptions::default());
    options.convention =
        call.arguments.choice("convention", &[("open3d", Convention::Open3d), ("pcl", Convention::Pcl)])?;
    options.normals = normals(call)?;
    let radius = call.arguments.need("radius")?;
    call.set(
        "features",
        call.table(call.job(|context| jobs::fpfh(context, cloud, out.as_deref(), radius, &options))?)?,
    )
}
