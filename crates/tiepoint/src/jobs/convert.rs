//! A file of any kind to another format.

use std::path::Path;

use tiepoint_io::{
    CloudFormat, ImageFormat, MeshFormat, Output, is_cloud, is_mesh, is_mrc, read_mesh_allowing,
};

use super::cloud_files::convert_cloud;
use super::outputs::image_output;
use super::run::{Report, Run, Work, cache_bytes};
use super::{CloudInput, ImageInput};
use crate::{ContextOptions, CoordinateSystem, Error, Result};

/// Options of [`convert_with`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ConvertOptions {
    /// The coordinate system of a cloud, or of an image's map grid, that has none. An input in another is refused.
    pub crs: Option<CoordinateSystem>,
}

/// Writes an image, a point cloud or a mesh in another format, and warns of what that cannot hold.
///
/// The pages of a TIFF stack go into a TIFF or NPY file. A cloud is held one scan at a time, and its scans stay apart where the format allows. A PLY mesh that is
/// written in a format of clouds gives its vertices.
pub fn convert(context: &ContextOptions, input: &Path, out: &Path) -> Result<Report<()>> {
    convert_with(context, input, out, &ConvertOptions::default())
}

/// As [`convert`], with options.
pub fn convert_with(
    context: &ContextOptions,
    input: &Path,
    out: &Path,
    options: &ConvertOptions,
) -> Result<Report<()>> {
    let refuse_crs = |kind: &str| match options.crs {
        Some(_) => {
            Err(Error::InvalidOption(format!("{} is {kind}, which has no place for --crs", input.display())))
        }
        None => Ok(()),
    };
    let only_for_clouds = CloudFormat::of(out).is_ok() && MeshFormat::of(out).is_err();
    if is_mesh(input) && !(only_for_clouds && is_cloud(input)) {
        refuse_crs("a mesh")?;
        return convert_mesh(context, input, out);
    }
    if is_cloud(input) {
        return convert_cloud(context, &CloudInput::from(input).with_crs(options.crs.clone()), out);
    }
    if is_mrc(input) {
        return Err(Error::file(input, "is an MRC stack, which only `sirt` and `info` read"));
    }
    if CloudFormat::of(out).is_ok() || MeshFormat::of(out).is_ok() {
        tiepoint_io::image_size(input)?;
        return Err(other_kind(input, "an image", out, ".tif or .png"));
    }
    let out = image_output(out, &[input])?;
    if tiepoint_io::page_count(input)? > 1 {
        refuse_crs("a stack")?;
        let (mut run, stack) =
            Run::during(context, None, || tiepoint_io::open_stack(input, cache_bytes(context, 1)))?;
        let written =
            run.context.stage("write", || tiepoint_io::write_stack(&run.context, &out, &stack.sections))?;
        run.keep(written);
        return run.finish(());
    }
    let image = ImageInput::from(input).with_crs(options.crs.clone());
    let (mut run, [source]) = Run::open(context, Work::Host, [&image])?;
    image.require_named_system(source.header().georeference.and_then(|place| place.system()).as_ref())?;
    run.write_source(&out, &*source)?;
    run.finish(())
}

fn convert_mesh(context: &ContextOptions, input: &Path, out: &Path) -> Result<Report<()>> {
    let mut output = Output::create(out, &[input])?;
    if MeshFormat::of(out).is_err() && (ImageFormat::of(out).is_ok() || CloudFormat::of(out).is_ok()) {
        return Err(other_kind(input, "a mesh", out, ".glb, .obj or .ply"));
    }
    MeshFormat::of(out)?;
    let (mut run, file) = Run::during(context, None, || read_mesh_allowing(input, &context.allowed_folders))?;
    output.protect(&file.companions)?;
    run.warnings.extend(file.warnings);
    run.write_mesh(&output, &file.mesh)?;
    run.finish(())
}

pub(super) fn other_kind(input: &Path, kind: &str, out: &Path, extensions: &str) -> Error {
    let (input, out) = (input.display(), out.display());
    Error::InvalidOption(format!(
        "{out}: {input} is {kind}, which this format cannot hold; write {extensions}"
    ))
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::jobs::{self, ConvertOptions};
    use crate::request::prelude::*;

    #[derive(Args, Deserialize)]
    pub struct Convert {
        /// An image (JPEG, JPEG 2000, PNG, PNM, TIFF, NPY), a point cloud (PLY, PCD, LAS, LAZ, E57, PTX, text)
        /// or a mesh (OBJ, PLY, STL, OFF, GLB, glTF)
        #[arg(value_name = "INPUT")]
        path: FilePath,
        /// The file to write, in the format of its extension
        #[arg(short, long, value_name = "FILE")]
        output: FilePath,
        #[command(flatten)]
        system: Crs,
    }

    impl Convert {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let options = ConvertOptions { crs: self.system.get() };
            let report = jobs::convert_with(session.context, &self.path, &self.output, &options)?;
            Ok(report.reply(|reply, ()| reply.untimed().wrote([&Some(self.output.clone())])))
        }
    }
}
