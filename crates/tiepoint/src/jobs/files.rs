//! Describing and converting a file of any kind.

use std::path::Path;

use tiepoint_image::{Header, scan};
use tiepoint_io::{CloudFile, CloudFormat, Contents, ImageFormat, Output, Pending, is_cloud};

use super::run::{Report, Run, Work, image_output};
use crate::{Cloud, Context, ContextOptions, Error, Image, Result};

/// What a file holds.
#[derive(Clone, Debug)]
pub enum Info {
    /// An image.
    Image {
        /// Its size, type and georeferencing.
        header: Box<Header>,
        /// The pixels that hold data.
        valid_pixels: u64,
    },
    /// A point cloud.
    Cloud(CloudInfo),
}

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

/// Describes an image or a point cloud. All of it is read, so damage is found here.
pub fn info(context: &ContextOptions, input: &Path) -> Result<Report<Info>> {
    if is_cloud(input) {
        let (run, []) = Run::start(context, Work::Host, [])?;
        let file = run.context.stage("read", || CloudFile::open(input))?;
        let (contents, counts) = survey(&run.context, input, &file)?;
        return run.finish(Info::Cloud(CloudInfo {
            points: counts.iter().sum(),
            bounds: contents.bounds,
            scans: file.headers().iter().map(|header| header.name.clone()).zip(counts).collect(),
            attributes: contents.fields.names(),
            coordinate_system: contents.coordinate_system.as_ref().and_then(tiepoint_io::system_name),
        }));
    }
    let (run, [source]) = Run::open(context, Work::Host, [input])?;
    let mut valid_pixels = 0;
    let count = |_, pixels: &Image| valid_pixels += pixels.valid_pixels() as u64;
    run.context.stage("read", || scan(&run.context, &*source, "read", count))?;
    run.finish(Info::Image { header: Box::new(source.header()), valid_pixels })
}

/// Writes an image or a point cloud in another format, and warns of what that cannot hold.
///
/// A cloud is held one scan at a time, and its scans stay apart where the format allows.
pub fn convert(context: &ContextOptions, input: &Path, out: &Path) -> Result<Report<()>> {
    if is_cloud(input) {
        return convert_cloud(context, input, out);
    }
    if CloudFormat::of(out).is_ok() {
        tiepoint_io::image_size(input)?;
        return Err(other_kind(input, "an image", out, ".tif or .png"));
    }
    let out = image_output(out, &[input])?;
    let (mut run, [source]) = Run::open(context, Work::Host, [input])?;
    run.write_source(&out, &*source)?;
    run.finish(())
}

fn convert_cloud(context: &ContextOptions, input: &Path, out: &Path) -> Result<Report<()>> {
    let output = Output::create(out, &[input])?;
    if ImageFormat::of(out).is_ok() {
        return Err(other_kind(input, "a point cloud", out, ".laz, .e57 or .ply"));
    }
    CloudFormat::of(out)?;
    let (mut run, []) = Run::start(context, Work::Host, [])?;
    let file = run.context.stage("read", || CloudFile::open(input))?;
    if !file.unread().is_empty() {
        run.warnings.push(format!("{}: not carried over: {}", input.display(), file.unread().join(", ")));
    }
    let written = copy_scans(&run.context, input, &file, &output)?;
    run.keep(written);
    run.finish(())
}

/// Several scans are read twice, since their bounds must be known before the first is written.
fn copy_scans(
    context: &Context,
    input: &Path,
    file: &CloudFile,
    output: &Output,
) -> Result<(Pending, Vec<String>)> {
    let names: Vec<_> = file.headers().iter().map(|header| header.name.clone()).collect();
    let mut only = (names.len() == 1).then(|| context.stage("read", || file.read(0))).transpose()?;
    let contents = match only.as_ref().and_then(Contents::of) {
        Some(contents) => contents,
        None => survey(context, input, file)?.0,
    };
    let mut scans = (0..names.len()).map(|index| -> Result<Cloud> {
        context.step("write", index, names.len())?;
        only.take().map_or_else(|| file.read(index), Ok)
    });
    context.stage("write", || tiepoint_io::write_named_clouds(output, &contents, &names, &mut scans))
}

/// What the scans hold together, and the finite points of each.
fn survey(context: &Context, input: &Path, file: &CloudFile) -> Result<(Contents, Vec<u64>)> {
    let (mut all, mut counts) = (None, Vec::new());
    context.stage("read", || {
        for index in 0..file.headers().len() {
            context.step("read", index, file.headers().len())?;
            let cloud = file.read(index)?;
            let (contents, count) = rayon::join(|| Contents::of(&cloud), || cloud.finite_points().count());
            all = all.take().into_iter().chain(contents).reduce(Contents::union);
            counts.push(count as u64);
        }
        Ok(())
    })?;
    let empty = || Error::file(input, "has no points with finite coordinates in any scan; export it again");
    Ok((all.ok_or_else(empty)?, counts))
}

fn other_kind(input: &Path, kind: &str, out: &Path, extensions: &str) -> Error {
    let (input, out) = (input.display(), out.display());
    Error::InvalidOption(format!(
        "{out}: {input} is {kind}, which this format cannot hold; write {extensions}"
    ))
}
