//! From an extreme pixel to a keypoint. `kernel.cu` does the same operations in the same order.

use super::{BORDER, Limits};
use crate::sift::plan::Piece;
use crate::sift::{FIRST_BLUR, Keypoint, LEVELS_PER_OCTAVE};

const MOVES: usize = 2;
/// A little over a half, so that a vertex midway between two pixels does not go to and fro.
const MOVE_BEYOND: f32 = 0.6;
/// 2^(level / 3).
const LEVEL_BLUR: [f32; LEVELS_PER_OCTAVE + 1] = [1.0, 1.259_921, 1.587_401, 2.0];

/// The 3 × 3 × 3 differences around a pixel, as `[level][y][x]`.
type Cube = [[[f32; 3]; 3]; 3];

fn cube(workspace: &[f32], piece: &Piece, [x, y, level]: [i32; 3]) -> Cube {
    let (view, plane) = (piece.level(level as usize - 1), piece.first.span().len());
    let pitch = view.shape()[2];
    let corner = view.span().start + (y as usize - 1) * pitch + x as usize - 1;
    let mut cube = Cube::default();
    for (level, square) in cube.iter_mut().enumerate() {
        for (row, values) in square.iter_mut().enumerate() {
            let start = corner + level * plane + row * pitch;
            let (below, above) = (&workspace[start..][..3], &workspace[start + plane..][..3]);
            *values = [above[0] - below[0], above[1] - below[1], above[2] - below[2]];
        }
    }
    cube
}

struct Vertex {
    offset: [f32; 3],
    value: f32,
    trace: f32,
    determinant: f32,
}

fn vertex([below, here, above]: &Cube) -> Vertex {
    let twice = 2.0 * here[1][1];
    let (gx, gy, gs) =
        (0.5 * (here[1][2] - here[1][0]), 0.5 * (here[2][1] - here[0][1]), 0.5 * (above[1][1] - below[1][1]));
    let (xx, yy, ss) =
        (here[1][2] + here[1][0] - twice, here[2][1] + here[0][1] - twice, above[1][1] + below[1][1] - twice);
    let xy = 0.25 * ((here[2][2] - here[2][0]) - (here[0][2] - here[0][0]));
    let xs = 0.25 * ((above[1][2] - above[1][0]) - (below[1][2] - below[1][0]));
    let ys = 0.25 * ((above[2][1] - above[0][1]) - (below[2][1] - below[0][1]));
    // The cofactors of the symmetric Hessian.
    let (cxx, cxy, cxs) = (yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy);
    let (cyy, cys, css) = (xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy);
    let scale = -1.0 / (xx * cxx + xy * cxy + xs * cxs);
    let offset = [
        scale * (cxx * gx + cxy * gy + cxs * gs),
        scale * (cxy * gx + cyy * gy + cys * gs),
        scale * (cxs * gx + cys * gy + css * gs),
    ];
    let value = here[1][1] + 0.5 * (gx * offset[0] + gy * offset[1] + gs * offset[2]);
    Vertex { offset, value, trace: xx + yy, determinant: css }
}

/// The keypoint of the extremum at `[x, y, level]`, with no direction yet.
pub fn refine(workspace: &[f32], piece: &Piece, limits: &Limits, mut at: [i32; 3]) -> Option<Keypoint> {
    let mut around = cube(workspace, piece, at);
    // Of equal neighbours, only the first counts.
    if around.as_flattened().as_flattened()[..13].contains(&around[1][1][1]) {
        return None;
    }
    let low = [BORDER, BORDER, 1];
    let high = [
        piece.first.width as i32 - BORDER - 1,
        piece.first.height as i32 - BORDER - 1,
        LEVELS_PER_OCTAVE as i32,
    ];
    let mut fit = vertex(&around);
    for _ in 0..MOVES {
        let step = |axis: usize| {
            i32::from(fit.offset[axis] > MOVE_BEYOND) - i32::from(fit.offset[axis] < -MOVE_BEYOND)
        };
        let next = [0, 1, 2].map(|axis| (at[axis] + step(axis)).clamp(low[axis], high[axis]));
        if next == at {
            break;
        }
        at = next;
        around = cube(workspace, piece, at);
        fit = vertex(&around);
    }
    let near = fit.offset.iter().all(|offset| offset.abs() < 1.0);
    let kept =
        near && fit.value.abs() >= limits.vertex && fit.trace * fit.trace < limits.edge * fit.determinant;
    // 2^(offset / 3) by its series, which rounds alike on every device.
    let t = fit.offset[2] * 0.231_049_06;
    let blur = FIRST_BLUR * LEVEL_BLUR[at[2] as usize] * (1.0 + t * (1.0 + t * (0.5 + t * 0.166_666_67)));
    kept.then(|| Keypoint {
        x: ((at[0] + piece.origin[0]) as f32 + fit.offset[0]) * piece.pixel_size(),
        y: ((at[1] + piece.origin[1]) as f32 + fit.offset[1]) * piece.pixel_size(),
        size: 2.0 * blur * piece.pixel_size(),
        angle: 0.0,
        response: fit.value.abs() / 255.0,
        octave: piece.octave as u16,
        level: at[2] as u16,
    })
}
