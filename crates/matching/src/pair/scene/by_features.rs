//! One tile's correspondences by SIFT.

use tiepoint_core::Result;
use tiepoint_image::Grey;

use super::search::{Found, Search};
use super::view::Windows;
use crate::harris::Cells;
use crate::pair::correspondence::{self, Correspondence, Side};
use crate::pair::{neighbours, photos, refine};
use crate::sift::Sift;

/// A tile keeps this many keypoints for each point that is sought in it, within the two limits below.
const KEYPOINTS_PER_CELL: usize = 3;
const MIN_KEYPOINTS: usize = 300;
const MAX_KEYPOINTS: usize = 16_000;

pub fn correspondences(windows: &Windows, cells: &Cells, search: &Search) -> Result<Found> {
    let (context, images) = (windows.level.context, [windows.read(0)?, windows.read(1)?]);
    let greys = images.each_ref().map(Grey::of);
    let (mut sift, cap) = (
        Sift::new(context),
        (KEYPOINTS_PER_CELL * cells.count[0] * cells.count[1]).clamp(MIN_KEYPOINTS, MAX_KEYPOINTS),
    );
    let mut extract = |grey: &Grey| -> Result<_> {
        let plane = grey.upload(context)?;
        let filtered = search.wallis.then(|| photos::evened(context, grey, &plane)).transpose()?;
        let features = sift
            .extract(filtered.as_ref().unwrap_or(&plane), &photos::sift_options(grey, search.wallis, cap))?;
        Ok((plane, features))
    };
    let [(plane_a, in_a), (plane_b, in_b)] = [extract(&greys[0])?, extract(&greys[1])?];
    let sides = [Side::new(&greys[0], &in_a)?, Side::new(&greys[1], &in_b)?];
    let mut correspondences =
        correspondence::distinct(&sides, correspondence::by_descriptors(context, [&in_a, &in_b])?);
    if search.refine {
        correspondences = refine::correspondences(
            context,
            &greys,
            [&plane_a, &plane_b],
            &neighbours::agreeing(context.backend(), greys[0].size(), &correspondences, search.noise())?,
        )?;
    }
    let in_core = |correspondence: &Correspondence| {
        (0..2).all(|axis| {
            (0.0..(cells.count[axis] * cells.side) as f32)
                .contains(&(correspondence.a[axis] + 0.5 - cells.origin[axis] as f32))
        })
    };
    correspondences.retain(in_core);
    Ok(Found { features: sides.each_ref().map(|side| side.keypoints.len()), correspondences, strong: 0 })
}
