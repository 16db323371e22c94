//! Extrema of the difference of Gaussians.
//!
//! A pixel that no neighbour in space or scale exceeds is refined by the vertex of a quadratic, moving to a
//! neighbour up to twice if the vertex lies nearer to that. It is dropped if it is faint, on an edge or if
//! the vertex stays a pixel or more away. The differences are formed as they are needed, never stored.

pub mod cpu;
pub mod cuda;
mod refine;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::plan::Piece;
use super::{LEVELS_PER_OCTAVE, SiftOptions};

/// No keypoint lies within this many pixels of an octave's edge.
const BORDER: i32 = 5;

/// Mirrors `Limits` in `kernel.cu`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Limits {
    /// The least magnitude of a pixel worth refining, in grey levels.
    pixel: f32,
    /// The least magnitude at the vertex.
    vertex: f32,
    /// The greatest trace² / determinant of the Hessian in space.
    edge: f32,
}

impl Limits {
    pub fn new(options: &SiftOptions) -> Self {
        let vertex = (255.0 * options.contrast_threshold / LEVELS_PER_OCTAVE as f64) as f32;
        let edge = ((options.edge_threshold + 1.0).powi(2) / options.edge_threshold) as f32;
        Self { pixel: 0.8 * vertex, vertex, edge }
    }
}

/// The columns and rows in which a piece looks for extrema. A tile's cut edges lie outside its core.
fn searched(piece: &Piece) -> [Range<usize>; 2] {
    let size = piece.first.shape();
    [0, 1].map(|axis| {
        piece.core_start[axis].max(BORDER) as usize
            ..piece.core_end[axis].min(size[axis] as i32 - BORDER) as usize
    })
}
