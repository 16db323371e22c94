//! Two image files to their tie points, and the second laid on the first.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::path::{Path, PathBuf};

use tiepoint_image::warp::Warped;
use tiepoint_io::{ControlPoints, Output};
use tiepoint_matching::pair::match_bands_with_kind;

use super::ImageInput;
use super::outputs::{output, picture_outputs};
use super::run::{Report, Run, Verdict, Work, open_mask};
use super::worker::Kind;
use crate::{
    Band, ContextOptions, Error, Header, Mapping, MatchOptions, Method, PairMatch, Resample, Result,
    TiePoint, preview_pair,
};

/// One image of a job, and what is used of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BandInput {
    /// The image.
    pub image: ImageInput,
    /// As [`Band::number`].
    pub number: Option<usize>,
    /// As [`Band::mask`].
    pub mask: Option<ImageInput>,
}

impl BandInput {
    /// All bands together, with no mask.
    pub fn of(image: impl Into<ImageInput>) -> Self {
        Self { image: image.into(), number: None, mask: None }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.image).chain(&self.mask).map(ImageInput::path)
    }

    /// The band of the opened image and mask.
    pub(super) fn band<'a>(
        &self,
        source: &'a dyn crate::Source,
        mask: Option<&'a dyn crate::Source>,
    ) -> Result<Band<'a>> {
        let mut band = Band::of(source);
        (band.number, band.mask) = (self.number, mask);
        band.validate().map_err(|error| match error {
            Error::InvalidOption(problem) => {
                Error::InvalidOption(format!("{}: {problem}", self.image.path().display()))
            }
            error => Error::file(self.mask.as_ref().unwrap_or(&self.image).path(), error),
        })?;
        Ok(band)
    }
}

/// The files that [`match_pair`] writes. Each works without the others.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PairOutputs {
    /// A `.csv` file of the tie points.
    pub ties: Option<PathBuf>,
    /// An image that [shows them](preview_pair).
    pub preview: Option<PathBuf>,
    /// A `.vrt` file of the second image, with the tie points as ground control points for GDAL.
    pub gcps: Option<PathBuf>,
    /// All bands of the second image, on the grid of the first.
    pub warp: Option<PathBuf>,
    /// How `warp` is resampled.
    pub resample: Resample,
}

struct Claimed {
    ties: Option<Output>,
    preview: Option<Output>,
    gcps: Option<Output>,
    warp: Option<Output>,
}

impl PairOutputs {
    fn claim(&self, inputs: &[BandInput; 2]) -> Result<Claimed> {
        let paths: Vec<&Path> = inputs.iter().flat_map(BandInput::paths).collect();
        if let Some(picture) = self.ties.as_deref().filter(|path| tiepoint_io::ImageFormat::of(path).is_ok())
        {
            let cure = "tie points go into a .csv file; --warp and --preview write images";
            return Err(Error::InvalidOption(format!("{}: {cure}", picture.display())));
        }
        let [ties, gcps] = [(&self.ties, "csv"), (&self.gcps, "vrt")]
            .map(|(path, extension)| path.as_deref().map(|path| output(path, extension, &paths)).transpose());
        let [preview, warp] = picture_outputs([&self.preview, &self.warp], &paths)?;
        let claimed = Claimed { ties: ties?, preview, gcps: gcps?, warp };
        if claimed.gcps.is_some() {
            Error::require(
                inputs[1].image.data().is_none(),
                "the second image",
                "in memory",
                "a file, for GDAL to find it",
            )?;
            tiepoint_io::check_gcps_source(inputs[1].image.path())?;
        }
        Ok(claimed)
    }
}

/// [Matches](crate::match_bands) two image files. Large TIFF files are read a window at a time.
///
/// If a warp is asked for and [cannot be trusted](PairMatch::mapping), the whole job is refused.
pub fn match_pair(
    context: &ContextOptions,
    inputs: &[BandInput; 2],
    outputs: &PairOutputs,
    options: &MatchOptions,
) -> Result<Report<Verdict<PairMatch>>> {
    options.validate()?;
    inputs.iter().try_for_each(|input| not_for_another_job(input.image.path()))?;
    let claimed = outputs.claim(inputs)?;
    // From the times on one thread in `docs/benchmarks.md`.
    let work = Work::PerPixel(if options.method == Method::Ncc { 12 } else { 270 });
    let (mut run, sources) = Run::open(context, work, [&inputs[0].image, &inputs[1].image])?;
    if context.cluster.is_some() {
        run.context.send_to(Kind::tile(inputs)?.remote(context)?);
    }
    let masks = [open_mask(&run, &inputs[0])?, open_mask(&run, &inputs[1])?];
    let band = |side: usize| inputs[side].band(&*sources[side], masks[side].as_deref());
    let bands = [band(0)?, band(1)?];
    let with_mapping =
        |pair: PairMatch| Ok((claimed.warp.is_some().then(|| pair.mapping_with_kind()).transpose()?, pair));
    let (mapping, mut pair) = match match_bands_with_kind(&run.context, bands, options).and_then(with_mapping)
    {
        Ok(found) => found,
        Err(error) => return run.refuse(error),
    };
    run.warnings.clone_from(&pair.warnings);
    write_points(&mut run, &claimed, inputs[1].image.path(), bands, &pair)?;
    if let Some((warp, mapping)) = claimed.warp.zip(mapping) {
        write_warp(&mut run, &warp, bands, &mapping, outputs.resample)?;
        pair.held_out_rms_px = mapping.held_out_rms_px;
    }
    run.finish(Verdict::Trusted(pair))
}

fn not_for_another_job(path: &Path) -> Result<()> {
    if path.is_dir() {
        Err(Error::file(path, "is a directory; name an image in it, or use `match-all` for all of them"))
    } else if path.is_file() && tiepoint_io::is_cloud(path) {
        Err(Error::file(path, "is a point cloud, not an image; use `register`"))
    } else {
        Ok(())
    }
}

fn write_points(
    run: &mut Run,
    claimed: &Claimed,
    path_of_b: &Path,
    bands: [Band; 2],
    pair: &PairMatch,
) -> Result<()> {
    let [a, b] = bands.map(|band| band.source.header());
    if let Some(ties) = &claimed.ties {
        let row = |&TiePoint { a, b, score, residual, .. }| [a[0], a[1], b[0], b[1], score, residual];
        let maps = [&a, &b].map(|header| header.georeference.as_ref()?.map_from_pixel());
        run.write("write", || tiepoint_io::write_ties(ties, pair.tie_points.iter().map(row), maps))?;
    }
    if let Some(gcps) = &claimed.gcps {
        write_gcps(run, gcps, path_of_b, [&a, &b], pair)?;
    }
    if let Some(preview) = &claimed.preview {
        // What a format loses of a picture is worth no warning.
        run.write("preview", || Ok(tiepoint_io::write_image(preview, &preview_pair(bands, pair)?)?.0))?;
    }
    Ok(())
}

fn write_gcps(
    run: &mut Run,
    output: &Output,
    path_of_b: &Path,
    [a, b]: [&Header; 2],
    pair: &PairMatch,
) -> Result<()> {
    let (ties, limits) =
        (Vec::from_iter(pair.tie_points.iter().map(|point| (point.a, point.b))), pair.control_limits());
    let points = ControlPoints { ties: &ties, anchors: &limits.anchors, window: limits.window };
    run.write("write", || tiepoint_io::write_gcps(output, path_of_b, b, a, &points))?;
    let name = output.path().display();
    if limits.window != b.rect() {
        let ([x, y], [width, height]) = (limits.window.start, limits.window.size());
        run.warnings.push(format!(
            "{name}: it shows only {width} x {height} pixels of B, from column {x} and row {y}; the rest is too far from the tie points"
        ));
    }
    let place = a.georeference.as_ref().filter(|place| place.map_from_pixel().is_some());
    if place.is_some_and(|place| place.system().and_then(|system| system.to_wkt()).is_none()) {
        run.warnings.push(format!(
            "{name}: A's coordinate system is not stated or has no WKT, so name it to gdalwarp with -s_srs"
        ));
    }
    Ok(())
}

fn write_warp(
    run: &mut Run,
    output: &Output,
    [a, b]: [Band; 2],
    mapping: &Mapping,
    resample: Resample,
) -> Result<()> {
    run.warnings.extend_from_slice(&mapping.warnings);
    let b_from_a = |pixel| mapping.b_from_a(pixel);
    run.write_source(output, &Warped::new(b.source, &a.source.header(), &b_from_a, resample))
}
