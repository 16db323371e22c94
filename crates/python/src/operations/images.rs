//! What is found in images: tie points, motions, features, corners and counts.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tiepoint::jobs::{self, AlignOutputs, BandInput, HistogramOutputs, PairOutputs};
use tiepoint::*;

use crate::arguments::take;
use crate::call::{Call, fields};

const RESAMPLE: [(&str, Resample); 3] =
    [("nearest", Resample::Nearest), ("bilinear", Resample::Bilinear), ("cubic", Resample::Cubic)];

fn bands(call: &mut Call) -> PyResult<[BandInput; 2]> {
    let crs = call.arguments.crs()?;
    let [mut a, mut b] =
        [call.image("a")?, call.image("b")?].map(|image| BandInput::of(image.with_crs(crs.clone())));
    (a.mask, b.mask) = (call.optional_image("mask")?, call.optional_image("mask_b")?);
    [a.number, b.number] = call
        .arguments
        .get("band")
        .or_else(|_| call.arguments.get("band").map(|band| Some([band; 2])))?
        .unwrap_or_default();
    Ok([a, b])
}

fn map_shift<'py>(call: &Call<'py>, shift: Option<MapShift>) -> PyResult<Option<Bound<'py, PyDict>>> {
    shift.map(|shift| Ok(fields!(in call: x = shift.x, y = shift.y, unit = shift.unit))).transpose()
}

pub fn match_pair(call: &mut Call) -> PyResult<()> {
    let (bands, mut outputs, mut options) = (bands(call)?, PairOutputs::default(), MatchOptions::default());
    take!(call => outputs: ; preview, gcps, warp);
    take!(call => options: ; wallis, refine, max_keypoints, points);
    let kinds = [
        ModelKind::Translation,
        ModelKind::Affine,
        ModelKind::Homography,
        ModelKind::Fundamental,
        ModelKind::Local,
    ];
    options.model = call
        .arguments
        .choice("model", &[&[("auto", None)][..], &kinds.map(|kind| (kind.name(), Some(kind)))].concat())?;
    options.method = call.arguments.choice("method", &[("sift", Method::Sift), ("ncc", Method::Ncc)])?;
    (outputs.ties, outputs.resample) =
        (call.arguments.path("output")?, call.arguments.choice("resample", &RESAMPLE)?);
    options.seed = call.seed;
    let pair = call.judged(|context| jobs::match_pair(context, &bands, &outputs, &options))?;
    let (ties, model) = (|| pair.tie_points.iter(), &pair.model);
    let lens = model
        .lens
        .map(|lens| PyResult::Ok(fields!(in call: k1 = lens.k1, matrix = call.table(lens.matrix)?)))
        .transpose()?;
    fields!(call:
        points_a = call.table(ties().map(|tie| tie.a))?,
        points_b = call.table(ties().map(|tie| tie.b))?,
        scores = call.column(ties().map(|tie| tie.score))?,
        residuals = call.column(ties().map(|tie| tie.residual))?,
        model = (model.kind.name(), call.table(model.matrix)?, lens),
        rms_px = pair.rms_px,
        held_out_rms_px = pair.held_out_rms_px,
        coverage = pair.coverage.each_ref().map(|coverage| coverage.share),
        map_shift = map_shift(call, pair.map_shift)?,
        wallis = pair.wallis,
        features = pair.features,
        matches = pair.matches,
        verified = pair.verified,
    );
    Ok(())
}

pub fn align(call: &mut Call) -> PyResult<()> {
    let (bands, mut outputs, mut options) = (bands(call)?, AlignOutputs::default(), AlignOptions::default());
    take!(call => outputs: ; preview, warp);
    let kinds =
        [AlignModel::Rigid, AlignModel::Similarity, AlignModel::Affine].map(|kind| (kind.name(), Some(kind)));
    options.model = call.arguments.choice("model", &[&[("auto", None)][..], &kinds].concat())?;
    (options.tolerance_px, options.seed) = (call.arguments.get("tolerance")?, call.seed);
    outputs.resample = call.arguments.choice("resample", &RESAMPLE)?;
    let found = call.judged(|context| jobs::align(context, &bands, &outputs, &options))?;
    fields!(call:
        model = (found.model.name(), call.table(found.matrix)?, call.py.None()),
        error_px = found.error_px,
        information = found.information,
        patches = found.patches,
        agreeing = found.agreeing,
        map_shift = map_shift(call, found.map_shift)?,
    );
    Ok(())
}

pub fn sift(call: &mut Call) -> PyResult<()> {
    let (image, out, mut options) =
        (call.image("image")?, call.arguments.path("output")?, SiftOptions::default());
    take!(call => options: contrast_threshold, edge_threshold; max_keypoints);
    let found = call.job(|context| jobs::sift(context, image, out.as_deref(), &options))?;
    fields!(call:
        keypoints = call.table(found.keypoints.iter().map(|point| [point.x, point.y, point.size, point.angle]))?,
        descriptors = call.table(found.descriptors)?,
    );
    Ok(())
}

pub fn harris(call: &mut Call) -> PyResult<()> {
    let (mut band, out, mut options) =
        (BandInput::of(call.image("image")?), call.arguments.path("output")?, HarrisOptions::default());
    (band.number, band.mask) = (call.arguments.get("band")?, call.optional_image("mask")?);
    take!(call => options: cell);
    let corners = call.job(|context| jobs::harris(context, &band, out.as_deref(), &options))?;
    fields!(call:
        points = call.table(corners.iter().map(|corner| [corner.x, corner.y]))?,
        responses = call.column(corners.iter().map(|corner| corner.response))?,
    );
    Ok(())
}

pub fn histogram(call: &mut Call) -> PyResult<()> {
    let (image, mut outputs, mut options) =
        (call.image("image")?, HistogramOutputs::default(), HistogramOptions::default());
    (outputs.counts, outputs.plot) = (call.arguments.path("output")?, call.arguments.path("plot")?);
    take!(call => options: ; bins, range);
    let bands = call.job(|context| jobs::histogram(context, image, &outputs, &options))?;
    fields!(call:
        counts = call.array(bands.iter().flat_map(|band| &band.counts).map(|&count| count as i64).collect(), &[bands.len(), 0])?,
        edges = call.array(bands.iter().flat_map(|band| &band.edges).copied().collect(), &[bands.len(), 0])?,
    );
    Ok(())
}
