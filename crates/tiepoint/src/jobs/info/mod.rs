//! What a file of any kind holds.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::Path;

use tiepoint_image::{Header, Source, scan};
use tiepoint_io::{Stack, is_cloud, is_mesh, read_mesh_allowing};

use super::cloud_files::{CloudInfo, cloud_info};
use super::run::{Report, Run, Work, cache_bytes};
use crate::{Census, Context, ContextOptions, Image, Mesh, Result, SampleType};

/// What a file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Info {
    /// An image.
    #[non_exhaustive]
    Image {
        /// Its size, type and georeferencing.
        header: Box<Header>,
        /// The pixels that hold data.
        valid_pixels: u64,
    },
    /// A point cloud.
    Cloud(CloudInfo),
    /// A mesh.
    Mesh(MeshInfo),
    /// A tilt series or a volume.
    Stack(StackInfo),
}

/// What an MRC file or a TIFF file of several pages holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StackInfo {
    /// The width and the height of its first section, and the number of sections.
    pub size: [usize; 3],
    /// The samples in a pixel of that section.
    pub bands: usize,
    /// Whether all sections have its size, bands and type. The pages of a TIFF file need not.
    pub is_uniform: bool,
    /// What its values are read as.
    pub sample_type: SampleType,
    /// In ångströms, if its header has it.
    pub pixel_size: Option<f64>,
    /// In degrees, if its header has them.
    pub angles: Option<Vec<f64>>,
}

impl StackInfo {
    fn of(Stack { sections, angles, pixel_size }: Stack) -> Self {
        let shape = |Header { size, bands, sample_type, .. }| (size, bands, sample_type);
        let first @ ([width, height], bands, sample_type) = shape(sections[0].header());
        let is_uniform = sections.iter().all(|section| shape(section.header()) == first);
        Self { size: [width, height, sections.len()], bands, is_uniform, sample_type, pixel_size, angles }
    }
}

/// What a mesh file holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MeshInfo {
    /// The vertices, used or not. Only those of an STL file are welded.
    pub points: u64,
    /// The triangles, with n − 2 for a polygon of n corners.
    pub triangles: u64,
    /// The least and the greatest coordinates.
    pub bounds: [[f64; 3]; 2],
    /// Which of [`Mesh`]'s `uvs`, `normals` and `colours` it has.
    pub attributes: Vec<&'static str>,
    /// The name of each material, and that of the texture of its colour.
    pub materials: Vec<(String, Option<String>)>,
    /// Its boundary and non-manifold edges, and what else is irregular.
    pub census: Census,
}

impl MeshInfo {
    fn of(context: &Context, mesh: &Mesh) -> Result<Self> {
        let attributes = [
            ("uvs", mesh.uvs.is_some()),
            ("normals", mesh.normals.is_some()),
            ("colours", mesh.colours.is_some()),
        ];
        let materials = mesh.materials.iter().map(|material| {
            (material.name.clone(), material.texture.as_ref().map(|texture| texture.name.clone()))
        });
        Ok(Self {
            census: crate::census(context, mesh)?,
            points: mesh.vertices.len() as u64,
            triangles: mesh.triangles.len() as u64,
            bounds: context.install(|| mesh.vertices.bounds()),
            attributes: attributes
                .into_iter()
                .filter_map(|(name, present)| present.then_some(name))
                .collect(),
            materials: materials.collect(),
        })
    }
}

/// Describes an image, a point cloud, a mesh, or a stack in an MRC or TIFF file. All of it is read, so damage is found here.
pub fn info(context: &ContextOptions, input: &Path) -> Result<Report<Info>> {
    if tiepoint_io::is_mrc(input) {
        let (run, stack) = Run::during(context, None, || tiepoint_io::open_stack(input, 0))?;
        return run.finish(Info::Stack(StackInfo::of(stack)));
    }
    if is_mesh(input) {
        let (mut run, file) =
            Run::during(context, None, || read_mesh_allowing(input, &context.allowed_folders))?;
        run.warnings.extend(file.warnings);
        let info = MeshInfo::of(&run.context, &file.mesh)?;
        return run.finish(Info::Mesh(info));
    }
    if is_cloud(input) {
        return cloud_info(context, input);
    }
    if tiepoint_io::page_count(input)? > 1 {
        let (run, stack) =
            Run::during(context, None, || tiepoint_io::open_stack(input, cache_bytes(context, 1)))?;
        let read = |page: &dyn Source| scan(&run.context, page, "read", |_, _| Ok(()));
        run.context.stage("read", || stack.sections.iter().try_for_each(|page| read(&**page)))?;
        return run.finish(Info::Stack(StackInfo::of(stack)));
    }
    let (run, [source]) = Run::open(context, Work::Host, [&input.into()])?;
    let mut valid_pixels = 0;
    let count = |_, pixels: &Image| {
        valid_pixels += pixels.valid_pixels() as u64;
        Ok(())
    };
    run.context.stage("read", || scan(&run.context, &*source, "read", count))?;
    run.finish(Info::Image { header: Box::new(source.header()), valid_pixels })
}
