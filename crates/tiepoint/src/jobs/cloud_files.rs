//! What a point cloud file holds, and the same in another format.

use std::path::Path;

use tiepoint_io::{CloudFile, CloudFormat, Contents, ImageFormat, MeshFormat, Output};

use super::Info;
use super::convert::other_kind;
use super::run::{Report, Run};
use crate::{Cloud, ContextOptions, Error, Result};

/// What a point cloud file holds. Only finite points count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CloudInfo {
    /// The points of all scans.
    pub points: u64,
    /// Their least and greatest coordinates.
    pub bounds: [[f64; 3]; 2],
    /// The name of each scan, and its points.
    pub scans: Vec<(Option<String>, u64)>,
    /// The lists of [`Cloud`] that any scan has.
    pub attributes: Vec<&'static str>,
    /// The coordinate system's name, if the file gives one.
    pub coordinate_system: Option<String>,
}

pub(super) fn cloud_info(context: &ContextOptions, input: &Path) -> Result<Report<Info>> {
    let ((mut run, file), mut counts) = (Run::during(context, None, || CloudFile::open(input))?, Vec::new());
    let count = |index, cloud: Cloud| {
        counts.push(cloud.finite_points().count() as u64);
        run.context.step("read", index, file.headers().len())
    };
    let contents = run.context.stage("read", || survey(input, &file, count))?;
    run.warnings.extend_from_slice(&contents.warnings);
    run.finish(Info::Cloud(CloudInfo {
        points: counts.iter().sum(),
        bounds: contents.bounds,
        scans: file.headers().iter().map(|header| header.name.clone()).zip(counts).collect(),
        attributes: contents.fields.names(),
        coordinate_system: contents.coordinate_system.as_ref().and_then(tiepoint_io::system_name),
    }))
}

pub(super) fn convert_cloud(context: &ContextOptions, input: &Path, out: &Path) -> Result<Report<()>> {
    let output = Output::create(out, &[input])?;
    if ImageFormat::of(out).is_ok() || MeshFormat::of(out).is_ok_and(|format| format != MeshFormat::Ply) {
        CloudFile::open(input)?;
        return Err(other_kind(input, "a point cloud", out, ".laz, .e57 or .ply"));
    }
    CloudFormat::of(out)?;
    let file = CloudFile::open(input)?;
    let (mut run, (contents, mut only)) = Run::during(context, None, || contents_of(input, &file))?;
    run.warnings.extend_from_slice(&contents.warnings);
    run.warn_of_unread(input, &file);
    let names: Vec<_> = file.headers().iter().map(|header| header.name.clone()).collect();
    let mut scans = (0..names.len()).map(|index| {
        run.context.step("write", index, names.len())?;
        only.take().map_or_else(|| file.read(index), Ok)
    });
    let written =
        run.context.stage("write", || tiepoint_io::write_clouds(&output, &contents, &names, &mut scans))?;
    run.keep(written);
    run.finish(())
}

/// What a writer must know before the first scan, and that scan if it is the only one. Several are read twice.
fn contents_of(input: &Path, file: &CloudFile) -> Result<(Contents, Option<Cloud>)> {
    let mut only = None;
    let contents = survey(input, file, |_, cloud| {
        only = (file.headers().len() == 1).then_some(cloud);
        Ok(())
    })?;
    Ok((contents, only))
}

/// What the scans hold together. Each is handed to `visit` with its number.
fn survey(
    input: &Path,
    file: &CloudFile,
    mut visit: impl FnMut(usize, Cloud) -> Result<()>,
) -> Result<Contents> {
    let mut all = None;
    for index in 0..file.headers().len() {
        let cloud = file.read(index)?;
        all = all.into_iter().chain(Contents::of(&cloud)).reduce(Contents::union);
        visit(index, cloud)?;
    }
    all.ok_or_else(|| {
        Error::file(input, "has no points with finite coordinates in any scan; export it again")
    })
}

impl Run {
    /// Warns of what the file at `path` holds and an output will not.
    pub fn warn_of_unread(&mut self, path: &Path, file: &CloudFile) {
        if !file.unread().is_empty() {
            self.warnings.push(format!("{}: not carried over: {}", path.display(), file.unread().join(", ")));
        }
    }
}
