//! SIFT (Lowe, 2004) with RootSIFT descriptors (Arandjelović and Zisserman, 2012).
//!
//! | Stage | Does |
//! |---|---|
//! | `plan` | Lays the octaves out in memory, cut into tiles if they do not fit |
//! | `pyramid` | Doubles the image and blurs six levels in each octave |
//! | `detect` | Finds extrema of the differences of those levels, refines them and drops edges |
//! | `select` | Puts them in one fixed order and applies the cap |
//! | `orient` | Gives each up to four directions |
//! | `describe` | Makes the descriptors |
//!
//! Pixel 2i of the doubled image is pixel i of the input, and each octave keeps the even pixels of the
//! one before. So position p of octave o is p · 2ᵒ / 2 in the input, with no offset.

mod cpu;
mod cuda;
mod describe;
mod detect;
mod features;
mod gradient;
mod orient;
mod plan;
mod pyramid;
#[cfg(test)]
mod reference;
mod select;
#[cfg(test)]
mod tests;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Backend, Buffer, Context, Error, Result};
use tiepoint_image::{Band, GreyPlane, Source, Whole};

use self::detect::Limits;
pub use self::features::{Descriptor, DeviceFeatures, Features, Keypoint};
use self::plan::{Batch, Plan};
use self::select::Selection;

/// The kernels of all stages.
pub static KERNELS: [&Module; 5] = [
    &pyramid::cuda::KERNELS,
    &detect::cuda::KERNELS,
    &select::cuda::KERNELS,
    &orient::cuda::KERNELS,
    &describe::cuda::KERNELS,
];
pub(crate) const HEADERS: &[(&str, &str)] = &[("sift.cuh", include_str!("sift.cuh"))];

/// Levels in which extrema are sought; the blur doubles across them.
const LEVELS_PER_OCTAVE: usize = 3;
/// Blurred levels that an octave holds.
const LEVELS: usize = LEVELS_PER_OCTAVE + 3;
/// The blur of an octave's first level, in its own pixels.
const FIRST_BLUR: f32 = 1.6;

/// A larger pyramid gains the CPU nothing, and costs it page faults.
const CPU_PYRAMID_BYTES: usize = 256 << 20;
const GPU_PYRAMID_BYTES: usize = 4 << 30;

/// Settings of SIFT. The defaults are OpenCV's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SiftOptions {
    /// The least contrast, as OpenCV counts it: three times the response, with white as 1.
    pub contrast_threshold: f64,
    /// The greatest ratio of a keypoint's two curvatures. Higher values keep more points on edges.
    pub edge_threshold: f64,
    /// Keeps at most this many places, the strongest, spread over the image. A place with several
    /// directions gives several features.
    pub max_keypoints: Option<usize>,
}

impl Default for SiftOptions {
    fn default() -> Self {
        Self { contrast_threshold: 0.04, edge_threshold: 10.0, max_keypoints: None }
    }
}

impl SiftOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        let Self { contrast_threshold: contrast, edge_threshold: edge, max_keypoints } = *self;
        Error::require((1e-4..=1.0).contains(&contrast), "contrast threshold", contrast, "from 0.0001 to 1")?;
        Error::require((1.0..=1000.0).contains(&edge), "edge threshold", edge, "from 1 to 1000")?;
        Error::require(max_keypoints != Some(0), "max keypoints", 0, "at least 1")
    }
}

/// The SIFT features of an image. None lies next to pixels without data.
pub fn sift(context: &Context, image: &dyn Source, options: &SiftOptions) -> Result<Features> {
    options.validate()?;
    let whole = context.stage("read", || Whole::of(context, &Band::of(image)))?;
    let grey = context.stage("grey", || whole.grey())?;
    let plane = context.stage("upload", || grey.upload(context))?;
    let found = context.stage("sift", || Sift::new(context).extract(&plane, options))?;
    Ok(context.stage("download", || found.into_host())?.clear_of_gaps(&grey))
}

/// Extracts features, and keeps its pyramid's memory for the next image.
pub struct Sift<'a> {
    context: &'a Context,
    workspace: Buffer<f32>,
}

impl<'a> Sift<'a> {
    /// An extractor on the device of `context`.
    pub fn new(context: &'a Context) -> Self {
        Self { context, workspace: Buffer::Host(Vec::new()) }
    }

    /// The features of an image on the device. They stay there.
    pub fn extract(&mut self, image: &GreyPlane, options: &SiftOptions) -> Result<DeviceFeatures> {
        options.validate()?;
        let context = self.context;
        context.install(|| {
            let plan = self.prepare(image.size())?;
            let (limits, mut selection) =
                (Limits::new(options), Selection::new(image.size(), options.max_keypoints));
            if let [whole] = &plan.batches[..] {
                return self.run(image, whole, &limits, &mut selection);
            }
            let mut all = Features::default();
            for (index, batch) in plan.batches.iter().enumerate() {
                context.step("sift", index, plan.batches.len())?;
                all.append(self.run(image, batch, &limits, &mut selection)?.into_host()?);
                if options.max_keypoints.is_some() || index + 1 == plan.batches.len() {
                    all = selection.merge(&all);
                }
            }
            DeviceFeatures::upload(context, &all)
        })
    }

    /// Plans the pyramid within the memory budget, and makes room for it.
    fn prepare(&mut self, size: [usize; 2]) -> Result<Plan> {
        let held = self.workspace.len() * size_of::<f32>();
        // The other part is for features and lists of candidates.
        let (room, enough) = match self.context.backend() {
            Backend::Cpu(_) => (self.context.memory() / 4 * 3, CPU_PYRAMID_BYTES),
            Backend::Cuda(gpu) => {
                gpu.load(&KERNELS)?;
                ((gpu.unused_memory() + held) / 8 * 5, GPU_PYRAMID_BYTES)
            }
        };
        let plan = Plan::new(size, room / size_of::<f32>(), enough / size_of::<f32>());
        if plan.floats * size_of::<f32>() > self.context.memory() {
            let (needed, [width, height]) = (plan.floats.div_ceil(1 << 18), size);
            return Err(Error::OutOfMemory(format!(
                "out of memory: SIFT on {width} x {height} pixels needs at least {needed} MiB; raise --memory"
            )));
        }
        if self.workspace.len() < plan.floats {
            self.workspace = Buffer::Host(Vec::new());
            self.workspace = self.context.allocate(plan.floats)?;
        }
        Ok(plan)
    }

    fn run(
        &mut self,
        image: &GreyPlane,
        batch: &Batch,
        limits: &Limits,
        selection: &mut Selection,
    ) -> Result<DeviceFeatures> {
        pyramid::build(self.context.backend(), &mut self.workspace, image, batch)?;
        match self.context.backend() {
            Backend::Cpu(level) => {
                Ok(cpu::features(*level, self.workspace.host(), &batch.pieces, limits, selection))
            }
            Backend::Cuda(gpu) => {
                cuda::features(gpu, self.workspace.pointer(), &batch.pieces, limits, selection)
            }
        }
    }
}
