//! What a point cloud file holds, the same in another format, and the way in which every job writes a file's scans.

use std::borrow::Cow;
use std::path::Path;

use tiepoint_io::{CloudFile, CloudFormat, Contents, Detail, ImageFormat, MeshFormat, Output, Pending};

use super::convert::other_kind;
use super::run::{Report, Run};
use super::{CloudInput, Info};
use crate::{Cloud, Context, ContextOptions, CoordinateSystem, Error, Result};

/// What a point cloud file holds. Only finite points that are not withheld count.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CloudInfo {
    /// The points of all scans.
    pub points: u64,
    /// Their least and greatest coordinates.
    pub bounds: [[f64; 3]; 2],
    /// The points that are withheld.
    pub withheld: u64,
    /// The name of each scan, and its points.
    pub scans: Vec<(Option<String>, u64)>,
    /// The lists of [`Cloud`] that any scan has.
    pub attributes: Vec<&'static str>,
    /// The names in [`Cloud::attributes`] that any scan has.
    pub other_attributes: Vec<String>,
    /// The coordinate system's name, if the file gives one.
    pub coordinate_system: Option<String>,
}

/// The scans of a file on their way to an output, one at a time.
///
/// A writer must know all of them before it takes the first. So they are passed over from the last to the first,
/// which is kept, and the others are read and processed again while they are written.
pub(super) struct Scans<'a> {
    file: &'a CloudFile,
    /// What they hold together, once processed.
    pub contents: Contents,
    first: Cloud,
}

impl<'a> Scans<'a> {
    /// The scan with which [`survey`](Self::survey) starts, to be read while the device is opened.
    pub fn read_last(file: &CloudFile) -> Result<Cloud> {
        file.read(file.headers().len() - 1)
    }

    /// Hands each scan to `process`, starting with the `last`. Gives `None` if no finite point comes of any.
    pub fn survey(
        context: &Context,
        file: &'a CloudFile,
        last: Cloud,
        mut process: impl FnMut(Cloud) -> Result<Cloud>,
    ) -> Result<Option<Self>> {
        let (count, mut cloud, mut all, mut warnings) = (file.headers().len(), last, Vec::new(), Vec::new());
        for index in (0..count).rev() {
            context.step("read", count - 1 - index, count)?;
            warnings.splice(..0, std::mem::take(&mut cloud.warnings));
            cloud = process(cloud)?;
            all.extend(context.install(|| Contents::of(&cloud)));
            if index > 0 {
                drop(cloud);
                cloud = context.stage("read", || file.read(index - 1))?;
            }
        }
        Ok(all.into_iter().rev().reduce(Contents::union).map(|mut contents| {
            contents.warnings = warnings;
            Self { file, contents, first: cloud }
        }))
    }

    /// Writes the scans. `process` must do to each what it did in the survey.
    pub fn write(
        self,
        context: &Context,
        output: &Output,
        process: impl Fn(Cloud) -> Result<Cloud> + Sync,
    ) -> Result<(Pending, Vec<String>)> {
        let Self { file, contents, first } = self;
        let count = file.headers().len();
        let later = (1..count).map(|index| {
            context.step("write", index, count)?;
            process(file.read(index)?)
        });
        let mut scans = std::iter::once(Ok(first)).chain(later);
        context.stage("write", || tiepoint_io::write_clouds(output, &contents, &[], &mut scans))
    }
}

pub(super) fn cloud_info(context: &ContextOptions, input: &Path) -> Result<Report<Info>> {
    let file = CloudFile::open(input)?;
    let (mut run, last) = Run::during(context, None, || Scans::read_last(&file))?;
    let (mut counts, mut withheld) = (Vec::new(), 0);
    let count = |cloud: Cloud| {
        counts.push(cloud.finite_points().count() as u64);
        withheld += cloud.withheld.len() as u64;
        Ok(cloud)
    };
    let contents = Scans::survey(&run.context, &file, last, count)?.ok_or_else(|| no_points(input))?.contents;
    run.warn_of(&contents.warnings);
    run.finish(Info::Cloud(CloudInfo {
        points: counts.iter().sum(),
        withheld,
        bounds: contents.bounds,
        scans: file
            .headers()
            .iter()
            .map(|header| header.name.clone())
            .zip(counts.into_iter().rev())
            .collect(),
        attributes: contents.fields.names(),
        other_attributes: contents.attribute_names(),
        coordinate_system: contents.coordinate_system.as_ref().and_then(CoordinateSystem::name),
    }))
}

pub(super) fn convert_cloud(context: &ContextOptions, given: &CloudInput, out: &Path) -> Result<Report<()>> {
    let input = given.path();
    let output = Output::create(out, &[input])?;
    if ImageFormat::of(out).is_ok() || MeshFormat::of(out).is_ok_and(|format| format != MeshFormat::Ply) {
        CloudFile::open(input)?;
        return Err(other_kind(input, "a point cloud", out, ".laz, .e57 or .ply"));
    }
    CloudFormat::of(out)?;
    let file = given.open_alone()?;
    let (mut run, last) = Run::during(context, None, || Scans::read_last(&file))?;
    let scans = Scans::survey(&run.context, &file, last, Ok)?.ok_or_else(|| no_points(input))?;
    run.warn_of(&scans.contents.warnings);
    run.warn_of_unread(input, &file);
    let written = scans.write(&run.context, &output, Ok)?;
    run.keep(written);
    run.finish(())
}

/// All scans of `input`, which is open as `file`, as one cloud.
pub(super) fn read_joined<'a>(
    input: &'a CloudInput,
    file: &CloudFile,
    detail: Detail,
) -> Result<Cow<'a, Cloud>> {
    input.data().filter(|_| input.crs().is_none()).map_or_else(
        || file.read_joined(detail).map(Cow::Owned),
        |cloud| Ok(Cow::Borrowed((**cloud).borrow())),
    )
}

pub(super) fn no_points(input: &Path) -> Error {
    Error::file(input, "has no points with finite coordinates in any scan; export it again")
}

impl Run {
    /// Adds those of a reader's `warnings` that have not been given yet.
    pub fn warn_of(&mut self, warnings: &[String]) {
        for warning in warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }

    /// Warns of what the file at `path` holds and an output will not.
    pub fn warn_of_unread(&mut self, path: &Path, file: &CloudFile) {
        if !file.unread().is_empty() {
            self.warnings.push(format!("{}: not carried over: {}", path.display(), file.unread().join(", ")));
        }
    }
}
