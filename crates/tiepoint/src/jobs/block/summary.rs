//! What a block has become, in figures, warnings and a picture.

use std::fmt;
use std::path::{Path, PathBuf};

use tiepoint_matching::block::Graph;
use tiepoint_preview::Node;

use super::DroppedPair;
use super::pairs::Matched;
use crate::{Error, Image, Refusal, RefusalKind};

/// A photo is weakly tied with fewer partners, or with fewer tie points in all.
const LEAST_PARTNERS: usize = 2;
const LEAST_TIES: usize = 100;
/// Warnings name this many files.
const NAMED: usize = 5;

/// A file that could not be used.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its path.
    pub file: PathBuf,
    /// The cause and the cure.
    pub reason: String,
}

impl Skipped {
    pub(super) fn of(error: Error) -> Self {
        match error {
            Error::File { path, problem } => Self { file: path, reason: problem },
            other => Self { file: PathBuf::new(), reason: other.to_string() },
        }
    }
}

/// A photo of a block.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct BlockPhoto {
    /// As in the database.
    pub name: String,
    /// Their number.
    pub features: usize,
    /// The photos that it has tie points with.
    pub partners: usize,
    /// With all of them together.
    pub tie_points: usize,
    /// Its place in [`Block::groups`].
    pub group: usize,
    /// Whether it has under two partners where it could have them, or under 100 tie points.
    pub weak: bool,
}

/// What [`match_all`](super::match_all) did, and what the database holds now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// The folder that names count from: COLMAP's `image_path`.
    pub image_path: PathBuf,
    /// All photos of the database, by name.
    pub photos: Vec<BlockPhoto>,
    /// The size of each group that pairs connect, the largest first. A photo without any is a group of its own.
    pub groups: Vec<usize>,
    /// The verified pairs of the database, without the dropped ones.
    pub pairs: usize,
    /// The pairs of the database that join a thing to its look-alike. COLMAP sees no tie points in them.
    pub dropped_pairs: Vec<DroppedPair>,
    /// The photos that this run added.
    pub images_added: usize,
    /// The pairs that it tried.
    pub pairs_tried: usize,
    /// Those of them that have tie points, and are not dropped.
    pub pairs_verified: usize,
    /// The files that it could not use.
    pub skipped: Vec<Skipped>,
    /// Why the mapper has nothing to work on, if that is so.
    pub refusal: Option<String>,
}

impl Block {
    pub(super) fn new(
        folder: &Path,
        images_added: usize,
        matched: &Matched,
        dropped_pairs: Vec<DroppedPair>,
        skipped: Vec<Skipped>,
    ) -> Self {
        let (count, mut graph) = (matched.photos.len(), Graph::new(matched.photos.len()));
        let verified: Vec<_> =
            matched.pairs.iter().filter_map(|(pair, overlap)| Some((*pair, (*overlap)?))).collect();
        verified.iter().for_each(|&(pair, overlap)| graph.join(pair, overlap));
        let photo = |(own, entry): (usize, &tiepoint_io::Entry)| {
            let (partners, tie_points) =
                (graph.partners(own).len(), graph.partners(own).iter().map(|partner| partner.1.ties).sum());
            let weak = partners < LEAST_PARTNERS.min(count - 1) || tie_points < LEAST_TIES;
            BlockPhoto {
                name: entry.name.clone(),
                features: entry.features,
                partners,
                tie_points,
                group: 0,
                weak,
            }
        };
        let (mut photos, groups): (Vec<_>, _) =
            (matched.photos.iter().enumerate().map(photo).collect(), graph.groups());
        groups
            .iter()
            .enumerate()
            .for_each(|(group, members)| members.iter().for_each(|&own| photos[own].group = group));
        let refusal = refusal(matched, &dropped_pairs).map(|refusal| refusal.reason);
        Self {
            image_path: folder.to_owned(),
            photos,
            groups: groups.iter().map(Vec::len).collect(),
            pairs: verified.len(),
            dropped_pairs,
            images_added,
            pairs_tried: matched.tried.len(),
            pairs_verified: matched.tried.iter().filter(|&pair| matched.pairs[pair].is_some()).count(),
            skipped,
            refusal,
        }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self
            .skipped
            .iter()
            .map(|skipped| format!("skipped {}: {}", skipped.file.display(), skipped.reason))
            .collect();
        let names = |chosen: &dyn Fn(&BlockPhoto) -> bool| {
            let names: Vec<&str> =
                self.photos.iter().filter(|photo| chosen(photo)).map(|photo| photo.name.as_str()).collect();
            let more = if names.len() > NAMED {
                format!(" and {} more", names.len() - NAMED)
            } else {
                String::new()
            };
            (!names.is_empty() && self.refusal.is_none())
                .then(|| names[..names.len().min(NAMED)].join(", ") + &more)
        };
        let apart = names(&|photo| photo.group > 0 && photo.partners > 0);
        warnings.extend(
            apart.map(|names| format!("not tied to the largest group, so not in its model: {names}")),
        );
        warnings.extend(
            names(&|photo| photo.partners == 0).map(|names| format!("tied to no other photo: {names}")),
        );
        warnings.extend(
            names(&|photo| photo.weak && photo.partners > 0).map(|names| format!("weakly tied: {names}")),
        );
        warnings
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.pairs == 1 { "" } else { "s" };
        write!(f, "{} photos, {} verified pair{plural}, ", self.photos.len(), self.pairs)?;
        if !self.dropped_pairs.is_empty() {
            write!(f, "{} dropped as look-alikes, ", self.dropped_pairs.len())?;
        }
        match self.groups[..] {
            [] | [_] => write!(f, "one group"),
            [largest, ..] => write!(f, "{} groups, the largest of {largest}", self.groups.len()),
        }
    }
}

/// Why the mapper has nothing to work on, if that is so.
pub(super) fn refusal(matched: &Matched, dropped: &[DroppedPair]) -> Option<Refusal> {
    if matched.pairs.values().any(Option::is_some) {
        return None;
    }
    Some(match (matched.photos.len(), matched.pairs.len(), dropped.first()) {
        (count @ ..2, ..) => RefusalKind::TooFewFeatures.because(format!("a pair needs two photos, and {count} can be used")),
        (_, 0, _) => RefusalKind::InconsistentInput.because("the list has no pair of two usable photos"),
        (.., Some(DroppedPair { reason, .. })) => RefusalKind::LookAlike.because(format!(
            "the only tie points seem to join things to their look-alikes, since {reason}; add photos taken in between"
        )),
        (_, tried, None) => RefusalKind::NoOverlap.because(format!(
            "none of the {tried} pairs tried has tie points: the photos show different scenes or overlap too little, or --max-keypoints is too low"
        )),
    })
}

/// Says that older versions of COLMAP cannot open a database with a spherical camera.
pub(super) fn sphere_warning(matched: &Matched) -> Option<String> {
    let mut spheres = matched.photos.iter().filter(|photo| photo.spherical);
    let (first, count) = (&spheres.next()?.name, 1 + spheres.count());
    Some(format!(
        "panoramas have a spherical camera, which needs COLMAP 4.1 or later: {count}, such as {first}"
    ))
}

pub(super) fn picture(block: &Block, matched: &Matched) -> Image {
    let nodes = block.photos.iter().zip(&matched.photos).map(|(photo, entry)| Node {
        name: photo.name.clone(),
        place: entry.place,
        group: photo.group,
        weak: photo.weak,
    });
    let edges: Vec<_> =
        matched.pairs.iter().filter_map(|(pair, overlap)| Some((*pair, (*overlap)?.ties))).collect();
    tiepoint_preview::graph(&nodes.collect::<Vec<_>>(), &edges, &block.to_string())
}
