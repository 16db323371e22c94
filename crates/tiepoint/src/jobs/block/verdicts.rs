//! Testing all verified pairs against each other, and dropping those that fail.
//!
//! Every run judges all pairs anew, the dropped ones too. So the result does not depend on how many runs it took.

use std::collections::HashMap;

use rayon::prelude::*;
use tiepoint_io::StoredPair;
use tiepoint_matching::block::{
    Inconsistency, Pair, Resident, VerifiedBlock, VerifiedPair, joins_opposite_halves,
};
use tiepoint_scene::Overlap;

use super::Store;
use super::pairs::Matched;
use crate::{Context, Result};

/// The test that a pair has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropCause {
    /// Distinctive features that both photos should show have no tie points.
    MissingFeatures,
    /// Its rotation does not close a cycle with those of other pairs.
    RotationCycle,
    /// Third photos tie the two ends of its tie points to different features.
    ThirdPhotos,
    /// It joins the opposite halves of something symmetric, such as the two wings of a palace.
    OppositeHalves,
}

impl DropCause {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::MissingFeatures => "missing_features",
            Self::RotationCycle => "rotation_cycle",
            Self::ThirdPhotos => "third_photos",
            Self::OppositeHalves => "opposite_halves",
        }
    }
}

/// A pair whose tie points fit a geometry, but join a thing to its look-alike.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DroppedPair {
    /// Their names in the database.
    pub photos: [String; 2],
    /// How many it had.
    pub tie_points: usize,
    /// The test that it failed.
    pub cause: DropCause,
    /// What that test found.
    pub reason: String,
}

/// Drops the inconsistent pairs from the database and from `matched`, and gives them in the order of their photos.
pub(super) fn drop_inconsistent(
    context: &Context,
    store: &Store,
    matched: &mut Matched,
) -> Result<Vec<DroppedPair>> {
    let mut block = verified_block(store, matched)?;
    let images = |pair: &VerifiedPair| pair.photos.map(|place| matched.photos[place].id);
    let load = |id: i64| {
        let photo = store.lock().photo(id)?;
        Resident::new(context.lead(), photo)
    };
    context.stage("cycles", || {
        // Only a pair with a spherical panorama has no matrix.
        block.pairs.par_iter_mut().filter(|pair| pair.matrix.is_some()).try_for_each(|pair| {
            let [a, b] = images(pair);
            pair.joins_opposite_halves =
                joins_opposite_halves(context.lead(), &pair.evidence, || Ok([load(a)?, load(b)?]))?;
            Ok(())
        })
    })?;
    let verdicts =
        block.inconsistencies(context, |index| store.lock().inliers(images(&block.pairs[index])))?;
    let failed: Vec<_> =
        block.pairs.iter().zip(verdicts).filter_map(|(pair, verdict)| Some((pair, verdict?))).collect();
    store.lock().set_dropped(&failed.iter().map(|(pair, _)| images(pair)).collect::<Vec<_>>())?;
    let report = |(pair, inconsistency): (&VerifiedPair, Inconsistency)| {
        matched.pairs.insert(pair.photos, None);
        let (cause, reason) = explain(inconsistency);
        let photos = pair.photos.map(|place| matched.photos[place].name.clone());
        DroppedPair { photos, tie_points: pair.overlap.ties, cause, reason }
    };
    Ok(failed.into_iter().map(report).collect())
}

/// Photos, cameras and pairs are numbered by the photos' names, and not by when they were added.
fn verified_block(store: &Store, matched: &Matched) -> Result<VerifiedBlock> {
    let (mut cameras, mut indices, mut camera_indices) = (Vec::new(), HashMap::new(), Vec::new());
    for photo in &matched.photos {
        let (id, camera) = store.lock().camera(photo.id)?;
        camera_indices.push(*indices.entry(id).or_insert_with(|| {
            cameras.push(camera);
            cameras.len() - 1
        }));
    }
    let places = matched.places();
    let in_block = |StoredPair { images, matrix, evidence }| {
        let [a, b] = [*places.get(&images[0])?, *places.get(&images[1])?];
        let photos: Pair = [a.min(b), a.max(b)];
        let overlap: Overlap = (*matched.pairs.get(&photos)?)?;
        let (matrix, evidence) = match a < b {
            true => (matrix, evidence),
            false => (matrix.and_then(|own| own.reversed()), evidence.reversed()),
        };
        Some(VerifiedPair { photos, overlap, matrix, evidence, joins_opposite_halves: false })
    };
    let mut pairs: Vec<_> = store.lock().verified_pairs()?.into_iter().filter_map(in_block).collect();
    pairs.sort_unstable_by_key(|pair| pair.photos);
    let features = matched.photos.iter().map(|photo| photo.features).collect();
    Ok(VerifiedBlock { cameras, camera_indices, features, pairs })
}

fn explain(inconsistency: Inconsistency) -> (DropCause, String) {
    match inconsistency {
        Inconsistency::MissingFeatures(contradiction) => {
            (DropCause::MissingFeatures, contradiction.to_string())
        }
        Inconsistency::OppositeHalves => (DropCause::OppositeHalves, "its tie points join parts that come in reverse order, and the mirror image of one photo matches as well".into()),
        Inconsistency::Rotation(closure) => (
            DropCause::RotationCycle,
            format!(
                "its rotation is {:.0}° from the one that other pairs give, where up to {:.0}° could be explained",
                closure.error.to_degrees(),
                closure.tolerance.to_degrees()
            ),
        ),
        Inconsistency::TiePoints { rejected, seen } => (
            DropCause::ThirdPhotos,
            format!("third photos show {rejected} of {seen} sampled tie points to join two different points"),
        ),
    }
}
