//! The colours of a model's points.
//!
//! A photo that this run has matched gave the colours of its keypoints then. Any other is decoded now.

use tiepoint_io::{Folder, PhotoFile};
use tiepoint_matching::block::MAX_PHOTO_PIXELS;
use tiepoint_scene::{Observation, SparseModel};

use super::graph::{MatchedBlock, by_name};
use super::outputs::for_each_photo;
use crate::{Context, Result};

/// For a point whose photos cannot be read.
const GREY: [u8; 3] = [128; 3];

/// Gives each point the mean colour of its keypoints. `views` are those of the model's images.
pub(super) fn paint(
    context: &Context,
    model: &mut SparseModel,
    views: &[usize],
    folder: &Folder,
    block: &mut MatchedBlock,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let MatchedBlock { graph, colours, .. } = block;
    let (files, views) = (by_name(folder), views.iter().map(|&view| &graph.views[view]));
    let unread: Vec<_> = views.clone().filter(|view| !colours.contains_key(&view.name)).collect();
    let sizes = unread.iter().map(|view| graph.cameras[view.camera].intrinsics.size());
    let found = for_each_photo(context, "colours", sizes.collect(), |index| {
        let read = |file: &PhotoFile| file.read(MAX_PHOTO_PIXELS, true);
        let keypoints = unread[index].keypoints.iter().map(|&[x, y, _]| [x, y]);
        Ok(read(files[unread[index].name.as_str()]).map(|photo| photo.keypoint_colours(keypoints)))
    })?;
    for (view, found) in unread.into_iter().zip(found) {
        match found {
            Ok(found) => _ = colours.insert(view.name.clone(), found),
            Err(error) => warnings.push(format!("a photo gives its points no colour: {error}")),
        }
    }
    let by_image: Vec<_> = views.map(|view| colours.get(&view.name)).collect();
    let colour = |seen: &Observation| by_image[seen.image as usize]?.colours.get(seen.feature as usize);
    model.colours = model.tracks.iter().map(|track| mean(track.iter().filter_map(colour))).collect();
    Ok(())
}

fn mean<'a>(colours: impl Iterator<Item = &'a [u8; 3]> + Clone) -> [u8; 3] {
    let count = colours.clone().count();
    let sum = |band: usize| colours.clone().map(|colour| usize::from(colour[band])).sum::<usize>();
    if count == 0 { GREY } else { [0, 1, 2].map(|band| ((sum(band) + count / 2) / count) as u8) }
}
