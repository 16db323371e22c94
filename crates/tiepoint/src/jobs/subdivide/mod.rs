//! A mesh file to a finer one.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tiepoint_io::{MeshFormat, Output};

use super::MeshInput;
use super::outputs::image_output;
use super::run::{Report, Run, about};
use crate::preview::preview_meshes;
use crate::{Census, Context, ContextOptions, Device, Error, Mesh, Result, SubdivideOptions, Subdivided};

/// What one CPU thread takes for each triangle of the result, from `docs/benchmarks.md`.
const NANOSECONDS: u64 = 20;
const FEW_TRIANGLES: usize = 100;

/// The files that a job on meshes writes. Each works without the other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MeshOutputs {
    /// The mesh. Its materials and textures go beside it, where the format wants that.
    pub mesh: Option<PathBuf>,
    /// An image that shows it.
    pub preview: Option<PathBuf>,
}

impl MeshOutputs {
    pub(super) fn claim(&self, inputs: &[&Path]) -> Result<[Option<Output>; 2]> {
        let claim =
            |path| Output::create(path, inputs).and_then(|output| MeshFormat::of(path).map(|_| output));
        let mut mesh = self.mesh.as_deref().map(claim).transpose()?;
        let preview = self.preview.as_deref().map(|path| image_output(path, inputs)).transpose()?;
        mesh.iter().zip(&preview).try_for_each(|(mesh, preview)| preview.require_other_than(mesh))?;
        mesh.iter_mut().try_for_each(|mesh| mesh.protect(self.preview.as_slice()))?;
        Ok([mesh, preview])
    }
}

/// What [`subdivide`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SubdivisionSummary {
    /// Of the result.
    pub vertices: usize,
    /// Of the result.
    pub triangles: usize,
    /// Of the input, with its polygons cut up.
    pub input_triangles: usize,
    /// What was irregular about the input.
    pub census: Census,
    /// The input's edges that the crease angle kept sharp.
    pub sharp_edges: usize,
    /// The result.
    pub mesh: Mesh,
}

/// [Subdivides](crate::subdivide) a mesh file. Normals are computed unless the format cannot hold them.
///
/// With [`Device::Auto`], a result that is too large for the GPU is made on the CPU.
pub fn subdivide(
    context: &ContextOptions,
    input: impl Into<MeshInput>,
    outputs: &MeshOutputs,
    options: &SubdivideOptions,
) -> Result<Report<SubdivisionSummary>> {
    options.validate()?;
    let given = input.into();
    let input = given.path();
    let [mut out, mut preview] = outputs.claim(&[input])?;
    // The device depends on the number of triangles, so it opens after the reading.
    let (mut host, start) = (context.clone(), Instant::now());
    (host.device, host.more_devices) = (Device::Cpu, Vec::new());
    let file;
    let (mesh, warnings, companions): (&Mesh, &[String], &[PathBuf]) = match given.data() {
        Some(mesh) => ((**mesh).borrow(), &[], &[]),
        None => {
            file = Context::new(&host)?
                .install(|| tiepoint_io::read_mesh_allowing(input, &context.allowed_folders))?;
            (&file.mesh, &file.warnings, &file.companions)
        }
    };
    let reading = start.elapsed();
    out.iter_mut().chain(&mut preview).try_for_each(|output| output.protect(companions))?;
    let triangles = options.triangles(mesh.triangles.len()).map_err(|error| about(input, error))?;
    let (format, mut options) = (outputs.mesh.as_deref().map(MeshFormat::of).transpose()?, *options);
    options.normals &= matches!(format, None | Some(MeshFormat::Obj | MeshFormat::Ply | MeshFormat::Glb));

    options.split_normals &= format != Some(MeshFormat::Ply);
    if let Some(path) = &outputs.mesh {
        tiepoint_io::check_mesh_size(path, mesh, triangles as u64 / 2, triangles as u64)?;
    }

    let attempt = |context: &ContextOptions| {
        let work = Duration::from_nanos(NANOSECONDS * triangles as u64);
        let (run, ()) = Run::during(context, Some(work), || Ok(()))?;
        run.context.book("read", reading);
        let fine = crate::subdivide(&run.context, mesh, &options);
        Ok::<_, Error>((run, fine))
    };
    let (mut run, fine) = match attempt(context)? {
        (run, Err(Error::OutOfMemory(_)))
            if context.device == Device::Auto && run.context.device() != Device::Cpu =>
        {
            attempt(&host)?
        }
        done => done,
    };
    let fine = fine.map_err(|error| about(input, error))?;
    if options.weld.is_none() && options.levels > 0 && comes_apart(mesh, &fine.census) {
        let cure = "join them with --weld DISTANCE, or give --weld 0 if they are meant to be apart";
        return Err(Error::file(
            input,
            format!("most triangles share no corners, and each would shrink by itself; {cure}"),
        ));
    }
    run.warnings.extend(
        warnings
            .iter()
            .cloned()
            .chain(doubts(mesh, &fine).map(|doubt| format!("{}: {doubt}", input.display()))),
    );
    if let Some(out) = out {
        run.write_mesh(&out, &fine.mesh)?;
    }
    if let Some(preview) = preview {
        let picture = run.context.stage("preview", || Ok(preview_meshes(mesh, &fine.mesh)))?;
        run.write_source(&preview, &picture)?;
    }
    let (vertices, input_triangles) = (fine.mesh.vertices.len(), mesh.triangles.len());
    run.finish(SubdivisionSummary {
        vertices,
        triangles,
        input_triangles,
        census: fine.census,
        sharp_edges: fine.sharp_edges,
        mesh: fine.mesh,
    })
}

/// Whether most triangles are loose. A mesh of a few may well be.
fn comes_apart(mesh: &Mesh, census: &Census) -> bool {
    let sides = 3 * mesh.triangles.len();
    mesh.triangles.len() > FEW_TRIANGLES && 10 * census.boundary_edges > 9 * sides
}

/// Why the result may not be the smooth surface that the user expects.
fn doubts(mesh: &Mesh, fine: &Subdivided) -> impl Iterator<Item = String> {
    let (Census { near_vertices, non_manifold_edges, boundary_edges, .. }, folded) =
        (fine.census, fine.folded_triangles);
    let size = if near_vertices > 0 { fine.mesh.vertices.size() } else { 0.0 };
    let sides = 3 * mesh.triangles.len();
    let doubts = [
        (
            near_vertices > 0,
            format!(
                "{near_vertices} boundary vertices all but touch others, and the surface has a seam there; \
                 join them with --weld {:.0e}",
                4e-6 * size
            ),
        ),
        (
            near_vertices == 0 && mesh.triangles.len() > FEW_TRIANGLES && 2 * boundary_edges > sides,
            "most edges have one triangle, so its pieces shrink apart; if they should not, join them with --weld".into(),
        ),
        (
            6 * non_manifold_edges > sides,
            "most edges have over two triangles, and stay sharp; export it without doubled faces".into(),
        ),
        (
            folded > 0,
            format!(
                "the result folds over itself in at least {folded} of its triangles, as it does among long thin \
                 ones; remesh it evenly first"
            ),
        ),
    ];
    doubts.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt))
}
