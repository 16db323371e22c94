//! Jobs on one point cloud.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::Path;
use std::time::Duration;

use tiepoint_io::{CloudFile, CloudFormat, Detail};

use super::CloudInput;
use super::cloud_files::{Scans, read_joined};
use super::cloud_memory::{MemoryNeed, all_points};
use super::outputs::{cloud_output, output};
use super::run::{Report, Run, about};
use crate::{
    Cloud, Context, ContextOptions, Error, FpfhOptions, NormalOptions, Outliers, RefusalKind, Result,
};

// Nanoseconds of one thread for each point, from `docs/benchmarks.md`.
const CLEAN: u64 = 1500;
const FPFH: u64 = 2500;

/// The steps of [`clean`], in the order that they are taken.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CleanOptions {
    /// [Thins](crate::thin) to one point in each cube of this side.
    pub voxel: Option<f64>,
    /// [Removes outliers](crate::remove_outliers) by each of these rules.
    pub outliers: Vec<Outliers>,
    /// Computes [normals](crate::normals), in place of any that the file has.
    pub normals: Option<NormalOptions>,
}

/// The points before and after each step of [`clean`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cleaned {
    /// The finite points of the input.
    pub input_points: u64,
    /// Those that thinning dropped.
    pub thinned_out: u64,
    /// Those that were dropped as outliers.
    pub outliers: u64,
    /// Those that are left.
    pub points: u64,
    /// The scans, if they were given no file.
    pub scans: Vec<Cloud>,
}

/// Thins a cloud, removes its outliers and gives it normals. Each scan of a file is cleaned by itself.
///
/// Withheld points take no part, and are not counted.
pub fn clean(
    context: &ContextOptions,
    input: impl Into<CloudInput>,
    out: Option<&Path>,
    options: &CleanOptions,
) -> Result<Report<Cleaned>> {
    let report = clean_or_refuse(context, input.into(), out, options)?;
    match report.refusal {
        Some(refusal) => Err(Error::Refused(refusal).without_kind()),
        None => Ok(report),
    }
}

/// As [`clean`], with a refusal in the report.
fn clean_or_refuse(
    context: &ContextOptions,
    given: CloudInput,
    out: Option<&Path>,
    options: &CleanOptions,
) -> Result<Report<Cleaned>> {
    options.outliers.iter().try_for_each(Outliers::validate)?;
    options.normals.iter().try_for_each(NormalOptions::validate)?;
    let input = given.path();
    let (out, file) = (out.map(|out| cloud_output(out, &[input])).transpose()?, given.open_alone()?);
    MemoryNeed::of_clean(&file, options, out.is_none()).require(context, input)?;
    let (mut run, last) = Run::during(context, Some(work(&file, CLEAN)), || Scans::read_last(&file))?;
    let keeps_grid =
        out.as_ref().is_some_and(|out| matches!(CloudFormat::of(out.path()), Ok(CloudFormat::E57)));
    let (context, mut counts) = (&run.context, Cleaned::default());
    let cleaned = |mut cloud: Cloud| {
        if keeps_grid {
            tiepoint_io::index_grid(&mut cloud);
        }
        clean_scan(context, cloud, options).map_err(|error| about(input, error))
    };
    let count = |cloud| {
        let (cloud, own) = cleaned(cloud)?;
        counts.input_points += own.input_points;
        counts.thinned_out += own.thinned_out;
        counts.outliers += own.outliers;
        counts.points += own.points;
        if out.is_some() {
            return Ok(cloud);
        }
        // The survey only has to see that a point is left.
        let sample = Cloud::new(cloud.finite_points().take(1).copied().collect());
        counts.scans.insert(0, cloud);
        Ok(sample)
    };
    let Some(scans) = Scans::survey(context, &file, last, count)? else {
        let reason = "no point is left; give a larger radius or fewer neighbours";
        return run.refuse_as(RefusalKind::TooFewFeatures.error(reason), |_| counts);
    };
    let warnings = scans.contents.warnings.clone();
    let written = out.map(|out| scans.write(context, &out, |cloud| Ok(cleaned(cloud)?.0))).transpose()?;
    run.warn_of(&warnings);
    run.warn_of_unread(input, &file);
    written.into_iter().for_each(|written| run.keep(written));
    run.finish(counts)
}

fn clean_scan(context: &Context, mut cloud: Cloud, options: &CleanOptions) -> Result<(Cloud, Cleaned)> {
    let count = |cloud: &Cloud| cloud.finite_points().count() as u64;
    let read = count(&cloud);
    if let Some(voxel) = options.voxel.filter(|_| read > 0) {
        cloud = crate::thin(context, &cloud, voxel)?;
    }
    let thinned = count(&cloud);
    for rule in &options.outliers {
        if count(&cloud) > 0 {
            cloud = crate::remove_outliers(context, &cloud, rule)?;
        }
    }
    let written = count(&cloud);
    if let Some(options) = options.normals.as_ref().filter(|_| written > 0) {
        let mut normals = crate::normals(context, &cloud, options)?;
        for index in cloud.withheld.iter().map(|point| point.index as usize) {
            normals[index] = cloud.normals.as_ref().map_or([0.0; 3], |former| former[index]);
        }
        cloud.normals = Some(normals);
    }
    let (thinned_out, outliers) = (read - thinned, thinned - written);
    Ok((cloud, Cleaned { input_points: read, thinned_out, outliers, points: written, scans: Vec::new() }))
}

/// Finds the [FPFH](crate::fpfh) of each point of a cloud, in the file's order, and may write them to an `.npy` file.
pub fn fpfh(
    context: &ContextOptions,
    input: impl Into<CloudInput>,
    out: Option<&Path>,
    radius: f64,
    options: &FpfhOptions,
) -> Result<Report<Vec<[f32; 33]>>> {
    let given = input.into();
    let input = given.path();
    let out = out.map(|out| output(out, "npy", &[input])).transpose()?;
    let file = given.open_alone()?;
    MemoryNeed::of_fpfh(&file).require(context, input)?;
    let (mut run, cloud) =
        Run::during(context, Some(work(&file, FPFH)), || read_joined(&given, &file, Detail::Plain))?;
    run.warn_of(&cloud.warnings);
    let features = crate::fpfh(&run.context, &cloud, radius, options).map_err(|error| about(input, error))?;
    let alone = features
        .iter()
        .zip(&cloud.points)
        .filter(|(feature, point)| point[0].is_finite() && **feature == [0.0; 33])
        .count();
    if 2 * alone > features.len() {
        run.warnings.push(format!(
            "{alone} points have no neighbour within {radius}, and so no feature; give a larger radius"
        ));
    }
    if let Some(out) = out {
        run.write("write", || tiepoint_io::write_table(&out, 33, features.as_flattened()))?;
    }
    run.finish(features)
}

/// The time of one thread, at `cost` nanoseconds for each point of `file`.
pub(super) fn work(file: &CloudFile, cost: u64) -> Duration {
    Duration::from_nanos(all_points(file).saturating_mul(cost))
}
