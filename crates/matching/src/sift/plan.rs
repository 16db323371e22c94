//! Where the pyramid lies in memory.
//!
//! A *piece* is one tile of one octave, with all its levels. A *batch* is the pieces that are in memory
//! together. A pyramid that fits is one batch of whole octaves. Otherwise the largest octaves go one tile
//! to a batch, each tile adding its part to the first level of the next octave, until the rest fits.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use tiepoint_image::tiling::{Rect, Tile, Tiling};

use super::{Keypoint, LEVELS};

/// The furthest that a feature looks: 19 pixels of blur, 2 of refinement, then 1 + 40 of descriptor.
const HALO: usize = 64;
/// The shortest side of an octave. It exceeds the widest blur's radius.
const MIN_SIDE: usize = 12;
/// Smaller tiles would be mostly halo.
const MIN_TILE_PIXELS: usize = 320 * 320;
/// Rows are padded to this many floats: a cache line of the GPU, and more than any CPU vector.
const ROW_ALIGNMENT: usize = 32;

/// A rectangle of floats in the workspace. Mirrors `View` in `sift.cuh`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct View {
    pub offset: u64,
    pub width: u32,
    pub height: u32,
    pub pitch: u64,
}

impl View {
    fn new(offset: usize, [width, height]: [usize; 2]) -> Self {
        let pitch = width.next_multiple_of(ROW_ALIGNMENT);
        // Rows a multiple of 1 KB apart would share a few sets of the CPU's cache.
        let pitch = if pitch.is_multiple_of(256) { pitch + ROW_ALIGNMENT } else { pitch };
        Self { offset: offset as u64, width: width as u32, height: height as u32, pitch: pitch as u64 }
    }

    /// Width, height and pitch.
    pub fn shape(&self) -> [usize; 3] {
        [self.width as usize, self.height as usize, self.pitch as usize]
    }

    /// The floats from the first pixel to the end of the last row's padding, for a view of whole rows.
    pub fn span(&self) -> Range<usize> {
        self.offset as usize..(self.offset + self.pitch * u64::from(self.height)) as usize
    }

    fn crop(&self, rect: Rect) -> Self {
        let offset = self.offset + rect.start[1] as u64 * self.pitch + rect.start[0] as u64;
        Self { offset, width: rect.size()[0] as u32, height: rect.size()[1] as u32, pitch: self.pitch }
    }
}

/// One tile of one octave. Mirrors `Piece` in `sift.cuh`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Piece {
    /// The first level; the others follow it.
    pub first: View,
    /// Where the next octave's share of the core goes; empty after the last octave.
    pub half: View,
    /// The place of the first pixel in the octave.
    pub origin: [i32; 2],
    /// The core, in the piece's own pixels.
    pub core_start: [i32; 2],
    pub core_end: [i32; 2],
    pub octave: u32,
    padding: u32,
}

impl Piece {
    fn new(octave: usize, tile: Tile, offset: usize, next_octave: Option<View>) -> Self {
        let Tile { core, extent } = tile;
        let local = |point: [usize; 2]| [0, 1].map(|axis| (point[axis] - extent.start[axis]) as i32);
        let halved =
            Rect { start: core.start.map(|start| start / 2), end: core.end.map(|end| end.div_ceil(2)) };
        Self {
            first: View::new(offset, extent.size()),
            half: next_octave.map(|next| next.crop(halved)).unwrap_or_default(),
            origin: extent.start.map(|start| start as i32),
            core_start: local(core.start),
            core_end: local(core.end),
            octave: octave as u32,
            padding: 0,
        }
    }

    pub fn level(&self, level: usize) -> View {
        View { offset: self.first.offset + (level * self.first.span().len()) as u64, ..self.first }
    }

    fn end(&self) -> usize {
        self.level(LEVELS - 1).span().end
    }

    /// Input pixels to one of this octave's.
    pub fn pixel_size(&self) -> f32 {
        (1u32 << self.octave) as f32 / 2.0
    }
}

/// A keypoint as its own level sees it. Mirrors `Site` in `sift.cuh`.
pub struct Site<'a> {
    /// The level, and the rest of the workspace after it.
    pub pixels: &'a [f32],
    pub view: View,
    /// The nearest pixel, and the way from there to the keypoint. Only the first depends on the tile.
    pub pixel: [i32; 2],
    pub fraction: [f32; 2],
    /// The keypoint's blur.
    pub sigma: f32,
}

impl<'a> Site<'a> {
    #[inline(always)]
    pub fn of(keypoint: &Keypoint, pieces: &[Piece], workspace: &'a [f32]) -> Self {
        let piece = &pieces[usize::from(keypoint.octave) - pieces[0].octave as usize];
        let (view, scale) = (piece.level(keypoint.level.into()), piece.pixel_size().recip());
        let position = [keypoint.x * scale, keypoint.y * scale];
        let nearest = [position[0].round_ties_even(), position[1].round_ties_even()];
        Self {
            pixels: &workspace[view.offset as usize..],
            view,
            pixel: [nearest[0] as i32 - piece.origin[0], nearest[1] as i32 - piece.origin[1]],
            fraction: [position[0] - nearest[0], position[1] - nearest[1]],
            sigma: 0.5 * keypoint.size * scale,
        }
    }
}

/// Pieces of successive octaves.
pub struct Batch {
    /// What the first piece's first level is copied from; `None` if it is made from the image.
    pub source: Option<View>,
    pub pieces: Vec<Piece>,
}

pub struct Plan {
    pub batches: Vec<Batch>,
    /// The size of the workspace.
    pub floats: usize,
}

impl Plan {
    /// A plan for at most `room` floats, if the image allows, of which the pieces take at most `enough`.
    pub fn new(image: [usize; 2], room: usize, enough: usize) -> Self {
        let halve = |size: &[usize; 2]| Some(size.map(|side| side.div_ceil(2)));
        let sizes = std::iter::successors(Some(image.map(|side| 2 * side - 1)), halve);
        let sizes: Vec<_> = sizes.take_while(|size| size[0].min(size[1]) >= MIN_SIDE).collect();
        let floats = |octave: usize| sizes.get(octave).map_or(0, |&size| View::new(0, size).span().len());
        let rest = |octave: usize| (octave..sizes.len()).map(|octave| LEVELS * floats(octave)).sum::<usize>();

        // The first levels of odd octaves take turns in one slot, and those of even ones in another.
        let first_level = |octave: usize| Some(View::new((1 - octave % 2) * floats(1), *sizes.get(octave)?));
        let start = if rest(0) <= room.min(enough) { 0 } else { floats(1) + floats(2) };
        let for_pieces = room.saturating_sub(start).min(enough);
        // The eighth is for the rows' padding.
        let tiling = Tiling {
            halo: HALO,
            alignment: 2,
            max_pixels: (for_pieces / LEVELS / 8 * 7).max(MIN_TILE_PIXELS),
        };
        let mut batches = Vec::new();
        for (octave, &size) in sizes.iter().enumerate() {
            let source = first_level(octave).filter(|_| octave > 0);
            if rest(octave) <= for_pieces {
                batches.push(Batch { source, pieces: whole_octaves(&sizes, octave, start) });
                break;
            }
            batches.extend(tiling.cut(size).into_iter().map(|tile| Batch {
                source: source.map(|source| source.crop(tile.extent)),
                pieces: vec![Piece::new(octave, tile, start, first_level(octave + 1))],
            }));
        }
        let floats = batches.iter().flat_map(|batch| &batch.pieces).map(Piece::end).max().unwrap_or(0);
        Self { batches, floats }
    }
}

fn whole_octaves(sizes: &[[usize; 2]], first: usize, mut offset: usize) -> Vec<Piece> {
    let piece = |octave: usize| {
        let start = offset;
        offset += LEVELS * View::new(0, sizes[octave]).span().len();
        let next = sizes.get(octave + 1).map(|&size| View::new(offset, size));
        Piece::new(octave, Tile::whole(sizes[octave]), start, next)
    };
    (first..sizes.len()).map(piece).collect()
}
