//! `match-all`.

use std::borrow::Cow;

use super::{Block, BlockOutputs, BlockPhoto, DroppedPair, Pairs, Skipped, match_all};
use crate::BlockOptions;
use crate::request::prelude::*;

/// The summary names this many dropped pairs.
const NAMED_PAIRS: usize = 5;

#[derive(Args, Deserialize)]
pub struct MatchAll {
    /// Folders of photos, or the photos themselves
    #[arg(required = true, value_name = "DIR_OR_FILES")]
    photos: Vec<FilePath>,
    /// The COLMAP database to write. One from an earlier run is added to
    #[arg(short = 'o', long, value_name = "FILE")]
    colmap: FilePath,
    #[command(flatten)]
    matching: MatchingArgs,
    /// Draw the photos and their pairs, on GPS positions if there are any
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
}

/// The options of every command that matches a block.
#[derive(Args, Deserialize)]
pub struct MatchingArgs {
    /// Try only the pairs in this file: two names on each line
    #[arg(long, value_name = "FILE")]
    pairs: Option<FilePath>,
    /// Try all pairs, however large the block
    #[arg(long, conflicts_with = "pairs")]
    all_pairs: bool,
    /// The cap for each photo. A keypoint with several directions gives several features
    #[arg(long, value_name = "N", default_value_t = BlockOptions::default().max_keypoints)]
    max_keypoints: usize,
    /// Give all photos of one size one camera, as the frames of a video need
    #[arg(long)]
    single_camera: bool,
}

impl MatchingArgs {
    pub fn pairs(&self) -> Result<Pairs> {
        match (owned(&self.pairs), self.all_pairs) {
            (None, false) => Ok(Pairs::Auto),
            (None, true) => Ok(Pairs::All),
            (Some(list), false) => Ok(Pairs::Listed(list)),
            (Some(_), true) => refuse_option("expected either pairs or all_pairs"),
        }
    }

    pub fn options(&self, session: &Session) -> BlockOptions {
        let mut options = BlockOptions::default();
        (options.max_keypoints, options.single_camera) = (self.max_keypoints, self.single_camera);
        options.seed = session.seed;
        options
    }
}

#[derive(Serialize)]
struct BlockReport<'a> {
    images: usize,
    images_added: usize,
    pairs: usize,
    pairs_tried: usize,
    pairs_verified: usize,
    groups: &'a [usize],
    skipped: Vec<SkippedReport<'a>>,
    image_path: Cow<'a, str>,
    photos: &'a [BlockPhoto],
    dropped_pairs: Vec<DroppedReport<'a>>,
}

#[derive(Serialize)]
pub struct SkippedReport<'a> {
    file: Cow<'a, str>,
    reason: &'a str,
}

impl<'a> SkippedReport<'a> {
    pub fn of(Skipped { file, reason }: &'a Skipped) -> Self {
        Self { file: file.to_string_lossy(), reason }
    }
}

#[derive(Serialize)]
struct DroppedReport<'a> {
    photos: &'a [String; 2],
    tie_points: usize,
    cause: &'static str,
    reason: &'a str,
}

impl<'a> BlockReport<'a> {
    fn of(block: &'a Block) -> Self {
        let dropped = |pair: &'a DroppedPair| DroppedReport {
            photos: &pair.photos,
            tie_points: pair.tie_points,
            cause: pair.cause.name(),
            reason: &pair.reason,
        };
        Self {
            images: block.photos.len(),
            images_added: block.images_added,
            pairs: block.pairs,
            pairs_tried: block.pairs_tried,
            pairs_verified: block.pairs_verified,
            groups: &block.groups,
            skipped: block.skipped.iter().map(SkippedReport::of).collect(),
            image_path: block.image_path.to_string_lossy(),
            photos: &block.photos,
            dropped_pairs: block.dropped_pairs.iter().map(dropped).collect(),
        }
    }
}

impl MatchAll {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (pairs, options) = (self.matching.pairs()?, self.matching.options(session));
        let inputs: Vec<_> = self.photos.iter().map(|path| path.to_path_buf()).collect();
        let outputs = BlockOutputs { colmap: self.colmap.to_path_buf(), preview: owned(&self.preview) };
        Ok(match_all(session.context, &inputs, &pairs, &outputs, &options)?.reply(|reply, block| {
            let reply = reply.report(BlockReport::of(&block));
            if block.refusal.is_some() { reply } else { self.summarise(reply, &block) }
        }))
    }

    fn summarise(&self, reply: Reply, block: &Block) -> Reply {
        let (added, tried, verified) = (block.images_added, block.pairs_tried, block.pairs_verified);
        let dropped =
            |DroppedPair { photos: [a, b], reason, .. }: &_| format!("dropped {a} with {b}: {reason}");
        reply
            .line(block)
            .lines(block.dropped_pairs.iter().take(NAMED_PAIRS).map(dropped))
            .lines((block.dropped_pairs.len() > NAMED_PAIRS).then(|| "--json lists all dropped pairs".into()))
            .line(format!("in this run: photos added {added}, pairs tried {tried}, verified {verified}"))
            .line(format!("names count from {}", block.image_path.display()))
            .wrote([&Some(self.colmap.clone()), &self.preview])
    }
}
