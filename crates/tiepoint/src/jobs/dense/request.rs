//! `dense`.

use super::{Dense, DenseOptions, DenseOutputs, Quality, dense};
use crate::jobs::block::request::SkippedReport;
use crate::request::prelude::*;

#[derive(Args, Deserialize)]
pub struct DenseRequest {
    /// Folders of photos, or the photos themselves
    #[arg(required = true, value_name = "PHOTOS")]
    photos: Vec<FilePath>,
    /// The folder of their COLMAP model, as text or binary, with or without points
    #[arg(long, value_name = "DIR")]
    cameras: FilePath,
    /// The point cloud to write
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Option<FilePath>,
    /// The resolution to work at; a lower one takes less time, and gives fewer points
    #[arg(long, value_name = "LEVEL", ignore_case = true, default_value = "high")]
    quality: QualityWord,
    /// A folder with a mask for each photo, or one mask for all; what is black in it is left out
    #[arg(long, value_name = "PATH")]
    masks: Option<FilePath>,
    /// Write depth, normal and confidence maps to this folder as TIFF, with a COLMAP model of their views
    #[arg(long, value_name = "DIR")]
    maps: Option<FilePath>,
    /// Keep the finished depth maps in this folder, and resume from it [default: the output's name with .work, which is removed at the end]
    #[arg(long, value_name = "DIR")]
    work_folder: Option<FilePath>,
    /// Draw the cloud and some depth maps to this image
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
    /// Replace files that another program has written to the folder of --maps
    #[arg(long)]
    overwrite: bool,
}

choice!(QualityWord: Quality {
    /// A quarter of the width and the height of high
    Low => Quality::Low,
    /// Half the width and the height of high
    Medium => Quality::Medium,
    /// That of the photos, up to 3,200 pixels on a side
    High => Quality::High,
    /// That of the photos
    Full => Quality::Full,
});

#[derive(Serialize)]
struct DenseReport<'a> {
    images: usize,
    used: usize,
    points: u64,
    coverage: f64,
    depth_maps: usize,
    resumed: usize,
    map_size: [usize; 2],
    scale: f64,
    crs: Option<String>,
    skipped: Vec<SkippedReport<'a>>,
}

impl<'a> DenseReport<'a> {
    fn of(result: &'a Dense) -> Self {
        let &Dense { images, used, points, coverage, depth_maps, resumed, map_size, scale, .. } = result;
        let crs = result.crs.as_ref().and_then(|crs| crs.to_text());
        let skipped = result.skipped.iter().map(SkippedReport::of).collect();
        Self { images, used, points, coverage, depth_maps, resumed, map_size, scale, crs, skipped }
    }
}

impl DenseRequest {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let options =
            DenseOptions { quality: self.quality.into(), masks: owned(&self.masks), seed: session.seed };
        let [cloud, maps, preview, work_folder] =
            [&self.output, &self.maps, &self.preview, &self.work_folder].map(owned);
        let outputs = DenseOutputs { cloud, maps, preview, work_folder, overwrite: self.overwrite };
        let inputs: Vec<_> = self.photos.iter().map(|path| path.to_path_buf()).collect();
        let report = dense(session.context, &inputs, &*self.cameras, &outputs, &options)?;
        Ok(report.reply_if_trusted(|reply, result| {
            reply
                .report(DenseReport::of(&result))
                .line(&result)
                .lines(details(&result))
                .wrote([&self.output, &self.maps, &self.preview])
                .data("cloud", result.cloud.map(|cloud| Data::Clouds(vec![cloud])))
        }))
    }
}

/// The summary's lines on the coverage, on the resolution, on resuming and on the map, as far as there is anything to say.
fn details(
    &Dense { coverage, depth_maps, resumed, map_size: [width, height], scale, ref crs, .. }: &Dense,
) -> Vec<String> {
    let reduced = (scale < 1.0).then(|| {
        let percent = 100.0 * scale;
        format!("reduced to {percent:.0}% of the photos' resolution, {width} x {height} pixels; a higher --quality keeps more")
    });
    let resumed = (resumed > 0)
        .then(|| format!("resumed: an earlier run had finished {resumed} of {depth_maps} depth maps"));
    let covered = format!("{:.0}% of the pixels have a depth that another photo confirms", 100.0 * coverage);
    let system = crs.iter().map(|crs| format!("in {}", crs.label()));
    [covered].into_iter().chain(reduced).chain(resumed).chain(system).collect()
}
