//! A tilt series' file to a tomogram's, slab by slab.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tiepoint_io::{Output, Stack};
use tiepoint_volume::sirt::SirtPlan;

use super::Input;
use super::outputs::image_output;
use super::run::{Report, Run, Verdict, about, cache_bytes};
use crate::preview::Slices;
use crate::{
    ContextOptions, Error, Reconstruction, Result, SirtOptions, Source, TiltSeries, TomogramFit, Volume,
};

/// What one CPU thread takes for each voxel and tilt of an iteration, from `docs/benchmarks.md`.
const SECONDS: f64 = 0.2e-9;

/// A tilt series.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TiltInputs {
    /// An MRC, TIFF or NPY stack.
    pub tilts: Input<Vec<Arc<dyn Source>>>,
    /// Its angles as text. By default, those of a `.tlt` or `.rawtlt` file of its name, or else of its header.
    pub angles: Option<Input<Vec<f64>>>,
    /// In ångströms. By default, that of its header.
    pub pixel_size: Option<f64>,
}

impl TiltInputs {
    /// Of a stack that has its angles beside it or in it.
    pub fn new(tilts: impl Into<Input<Vec<Arc<dyn Source>>>>) -> Self {
        Self { tilts: tilts.into(), angles: None, pixel_size: None }
    }

    /// The angles that are given, or lie beside the stack.
    fn angle_input(&self) -> Option<Input<Vec<f64>>> {
        self.angles.clone().or_else(|| tiepoint_io::angles_beside(self.tilts.path()).map(Input::from))
    }

    /// The series, whose tilts stay on disk. At most `cache_bytes` of a compressed stack are kept in memory.
    pub fn open(&self, cache_bytes: usize) -> Result<TiltSeries> {
        if let Some(size) = self.pixel_size {
            Error::require(size > 0.0 && size < 1e30, "pixel size", size, "above 0")?;
        }
        let (path, text) = (self.tilts.path(), self.angle_input());
        let Stack { sections, angles, pixel_size } = match self.tilts.data() {
            Some(tilts) => Stack {
                sections: tilts.iter().map(|tilt| Box::new(tilt.clone()) as _).collect(),
                angles: None,
                pixel_size: None,
            },
            None => tiepoint_io::open_stack(path, cache_bytes)?,
        };
        if sections.len() < 2 {
            return Err(Error::file(
                path,
                "holds one image; save the series as MRC, or as TIFF with a page for each tilt",
            ));
        }
        let angles = text.as_ref().map(|text| text.or_read(tiepoint_io::read_angles)).transpose()?.or(angles);
        let angles = angles.ok_or_else(|| Error::file(path, "has no angles; give them with --angles"))?;
        if angles.len() != sections.len() {
            let (angles, tilts, name) = (angles.len(), sections.len(), path.display());
            let problem =
                format!("has {angles} angles, but {name} has {tilts} tilts; give one angle for each tilt");
            return Err(Error::file(text.as_ref().map_or(path, Input::path), problem));
        }
        let mut series = TiltSeries::new(sections, angles);
        series.pixel_size = self.pixel_size.or(pixel_size);
        Ok(series)
    }
}

/// The files that [`sirt`] writes. Each works without the other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SirtOutputs {
    /// The tomogram, as `.mrc` or `.rec`.
    pub volume: Option<PathBuf>,
    /// An image of three slices through its middle, and of the residual by iteration.
    pub preview: Option<PathBuf>,
    /// Whether the result holds the tomogram too.
    pub in_memory: bool,
}

/// What [`sirt`] made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TomogramSummary {
    /// Voxels along x, y and z.
    pub size: [usize; 3],
    /// In ångströms, if it is known.
    pub voxel_size: Option<f64>,
    /// The angles that were used, in degrees.
    pub angles: Vec<f64>,
    /// The file that gave them.
    pub angle_file: PathBuf,
    /// How well it explains the tilts.
    pub fit: TomogramFit,
    /// If it was asked for in memory.
    pub volume: Option<Volume>,
}

/// [Reconstructs](crate::sirt) a tomogram. Neither it nor the series has to fit in memory.
pub fn sirt(
    context: &ContextOptions,
    input: &TiltInputs,
    outputs: &SirtOutputs,
    options: &SirtOptions,
) -> Result<Report<Verdict<TomogramSummary>>> {
    options.validate()?;
    let angle_file = input.angle_input().as_ref().map_or(input.tilts.path(), Input::path).to_owned();
    let inputs = [input.tilts.path(), &angle_file];
    let claim = |path: &Path| {
        Output::create(path, &inputs).and_then(|output| tiepoint_io::check_mrc_name(path).map(|()| output))
    };
    let out = outputs.volume.as_deref().map(claim).transpose()?;
    let preview = outputs.preview.as_deref().map(|path| image_output(path, &inputs)).transpose()?;
    let series = input.open(cache_bytes(context, 1))?;
    let (mut run, ()) = Run::during(context, Some(work(&series, options)), || Ok(()))?;

    let about = |error| about(input.tilts.path(), error);
    let plan = match SirtPlan::new_with_kind(&run.context, &series, options) {
        Ok(plan) => plan,
        Err(error) => return run.refuse(about(error)),
    };
    let (size, voxel_size) = (plan.size(), series.pixel_size);
    let mut slices = preview.as_ref().map(|_| Slices::new(size));
    let mut volume = outputs.in_memory.then(|| plan.empty_volume()).transpose()?;
    let mut reconstruct = |write: &mut (dyn FnMut(&Volume) -> Result<()> + Send)| {
        plan.run_with_kind(|first_y, slab| {
            slices.iter_mut().for_each(|slices| slices.add(first_y, &slab));
            volume.iter_mut().for_each(|volume| run.context.install(|| volume.paste(first_y, &slab)));
            write(&slab)
        })
    };
    let done = match &out {
        Some(out) => tiepoint_io::write_mrc(out, size, voxel_size, |file| {
            reconstruct(&mut |slab| run.context.install(|| file.add(slab)))
        })
        .map(|(pending, fit)| (Some(pending), fit)),
        None => reconstruct(&mut |_| Ok(())).map(|fit| (None, fit)),
    };
    let (pending, fit) = match done {
        Ok(done) => done,
        Err(error) => return run.refuse(about(error)),
    };
    run.warnings.clone_from(&fit.warnings);
    pending.into_iter().for_each(|pending| run.keep((pending, Vec::new())));
    if let Some((preview, slices)) = preview.zip(slices) {
        let picture = run.context.stage("preview", || slices.picture(&fit))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(Verdict::Trusted(TomogramSummary {
        size,
        voxel_size,
        angles: series.angles,
        angle_file,
        fit,
        volume,
    }))
}

/// About how long one CPU thread would take.
fn work(series: &TiltSeries, options: &SirtOptions) -> Duration {
    let [width, height] = series.tilts[0].header().size;
    let rounds = if options.method == Reconstruction::Backprojection { 1 } else { options.iterations };
    let counts = [width, height, options.thickness.unwrap_or(width), series.tilts.len(), rounds];
    Duration::try_from_secs_f64(counts.iter().fold(SECONDS, |time, &count| time * count as f64))
        .unwrap_or(Duration::MAX)
}
