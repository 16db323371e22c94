//! `tiepoint match-all`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tiepoint::jobs::{self, BlockOutputs, BlockPhoto, DroppedPair, Pairs};
use tiepoint::{BlockOptions, ContextOptions, Result};

use crate::answer::Answer;

/// The summary names this many dropped pairs.
const NAMED_PAIRS: usize = 5;

#[derive(Args)]
pub struct MatchAll {
    /// Folders of photos, or the photos themselves
    #[arg(required = true, value_name = "DIR_OR_FILES")]
    inputs: Vec<PathBuf>,
    /// The COLMAP database to write. One from an earlier run is added to
    #[arg(short = 'o', long, value_name = "FILE")]
    colmap: PathBuf,
    /// Try only the pairs in this file: two names on each line
    #[arg(long, value_name = "FILE")]
    pairs: Option<PathBuf>,
    /// Try all pairs, however large the block
    #[arg(long, conflicts_with = "pairs")]
    all_pairs: bool,
    /// The cap for each photo. A keypoint with several directions gives several features
    #[arg(long, value_name = "N", default_value_t = BlockOptions::default().max_keypoints)]
    max_keypoints: usize,
    /// Give all photos of one size one camera, as the frames of a video need
    #[arg(long)]
    single_camera: bool,
    /// Draw the photos and their pairs, on GPS positions if there are any
    #[arg(long, value_name = "FILE")]
    preview: Option<PathBuf>,
}

impl MatchAll {
    pub fn run(&self, context: &ContextOptions, seed: u64) -> Result<Answer> {
        let (mut options, mut outputs) = (BlockOptions::default(), BlockOutputs::of(&self.colmap));
        (options.max_keypoints, options.single_camera, options.seed) =
            (self.max_keypoints, self.single_camera, seed);
        outputs.preview.clone_from(&self.preview);
        let pairs =
            self.pairs.clone().map_or(if self.all_pairs { Pairs::All } else { Pairs::Auto }, Pairs::Listed);
        let report = jobs::match_all(context, &self.inputs, &pairs, &outputs, &options)?;
        let block = &report.result;
        let photo = |BlockPhoto { name, features, partners, tie_points, group, weak, .. }: &BlockPhoto| json!({ "name": name, "features": features, "partners": partners, "tie_points": tie_points, "group": group, "weak": weak });
        let skipped = block
            .skipped
            .iter()
            .map(|skipped| json!({ "file": skipped.file.to_string_lossy(), "reason": skipped.reason }));
        let dropped = |DroppedPair { photos, tie_points, cause, reason, .. }: &DroppedPair| json!({ "photos": photos, "tie_points": tie_points, "cause": cause.name(), "reason": reason });
        let answer = Answer::of(&report).fields(json!({
            "images": block.photos.len(), "images_added": block.images_added,
            "pairs": block.pairs, "pairs_tried": block.pairs_tried, "pairs_verified": block.pairs_verified,
            "groups": block.groups, "skipped": skipped.collect::<Vec<_>>(), "image_path": block.image_path.to_string_lossy(),
            "photos": block.photos.iter().map(photo).collect::<Vec<_>>(),
            "dropped_pairs": block.dropped_pairs.iter().map(dropped).collect::<Vec<_>>(),
        }));
        if let Some(reason) = &block.refusal {
            return Ok(answer.refusal(reason));
        }
        let (added, tried, verified) = (block.images_added, block.pairs_tried, block.pairs_verified);
        let named = block.dropped_pairs.iter().take(NAMED_PAIRS);
        let lines =
            named.map(|DroppedPair { photos: [a, b], reason, .. }| format!("dropped {a} with {b}: {reason}"));
        let more =
            (block.dropped_pairs.len() > NAMED_PAIRS).then(|| "--json lists all dropped pairs".to_owned());
        Ok(lines
            .chain(more)
            .fold(answer.line(block.to_string()), Answer::line)
            .line(format!("in this run: photos added {added}, pairs tried {tried}, verified {verified}"))
            .line(format!("names count from {}", block.image_path.display()))
            .wrote(Some(&self.colmap))
            .wrote(self.preview.as_deref()))
    }
}
