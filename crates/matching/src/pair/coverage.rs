//! How much of an image its tie points cover.

use tiepoint_image::Grey;

use super::grid::Point;

/// An image is cut into about this many cells.
const CELLS: f64 = 256.0;

/// Which parts of an image have tie points: about 256 square cells, from its top-left corner.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coverage {
    /// The share of the image's data that lies in a cell with a tie point, from 0 to 1.
    pub share: f64,
    /// A cell's side in pixels.
    pub cell_side: usize,
    /// Cells in a row.
    pub columns: usize,
    /// For each cell, row after row, whether it has a tie point.
    pub covered: Vec<bool>,
    /// The image's pixels.
    pub(super) area: usize,
}

impl Coverage {
    /// For an image of `size`, whose `overview` is smaller by `factor`. With none, all of it holds data.
    pub(super) fn of(
        overview: Option<&Grey>,
        factor: usize,
        size: [usize; 2],
        points: impl Iterator<Item = Point>,
    ) -> Self {
        let [width, height] = size;
        // Whole cells along the shorter side leave no sliver there.
        let across = (CELLS * width.min(height) as f64 / width.max(height) as f64).sqrt().round().max(1.0);
        let cell_side = width.min(height).div_ceil(across as usize);
        let [columns, rows] = size.map(|length| length.div_ceil(cell_side));
        let mut covered = vec![false; columns * rows];
        mark_cells(&mut covered, columns, cell_side, points);
        let (mut with_points, mut with_data) = (0, 0);
        for (cell, &covered) in covered.iter().enumerate() {
            let [left, top] = [cell % columns * cell_side, cell / columns * cell_side];
            let [across, down] = [cell_side.min(width - left), cell_side.min(height - top)];
            let centre = [left + across / 2, top + down / 2].map(|at| (at / factor) as f32);
            with_points += usize::from(covered) * across * down;
            with_data +=
                usize::from(covered || overview.is_none_or(|grey| grey.holds_data_around(centre, 0.0)))
                    * across
                    * down;
        }
        Self {
            share: with_points as f64 / with_data.max(1) as f64,
            cell_side,
            columns,
            covered,
            area: width * height,
        }
    }

    /// Marks the cells of `points` in place of those that were marked.
    pub(super) fn mark(&mut self, points: impl Iterator<Item = [f64; 2]>) {
        self.covered.fill(false);
        mark_cells(
            &mut self.covered,
            self.columns,
            self.cell_side,
            points.map(|[x, y]| Point::new(x as f32, y as f32)),
        );
    }
}

fn mark_cells(covered: &mut [bool], columns: usize, cell_side: usize, points: impl Iterator<Item = Point>) {
    let rows = covered.len() / columns;
    for point in points {
        let [column, row] = [point.x, point.y].map(|position| (position + 0.5) as usize / cell_side);
        covered[row.min(rows - 1) * columns + column.min(columns - 1)] = true;
    }
}

/// The area of the convex hull of `points` (Andrew's monotone chain).
pub(super) fn hull_area(points: impl Iterator<Item = Point>) -> f64 {
    let mut points: Vec<_> = points.map(|point| point.cast::<f64>()).collect();
    points.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    let mut area = 0.0;
    for _ in 0..2 {
        let mut chain: Vec<nalgebra::Vector2<f64>> = Vec::new();
        for &point in &points {
            while chain
                .last_chunk()
                .is_some_and(|[before, last]| (last - before).perp(&(point - before)) <= 0.0)
            {
                chain.pop();
            }
            chain.push(point);
        }
        area += chain.windows(2).map(|edge| edge[0].perp(&edge[1]) / 2.0).sum::<f64>();
        points.reverse();
    }
    area
}

#[cfg(test)]
mod tests {
    use tiepoint_image::synthetic::render;

    use super::*;

    #[test]
    fn coverage_counts_only_cells_with_data() {
        let image = render(320, 320, |x, _| if x < 160.0 { x as f32 } else { f32::NAN });
        let points = (0..8).map(|column| Point::new(20.0 * column as f32 + 3.0, 100.0));
        let coverage = Coverage::of(Some(&Grey::of(&image)), 1, [320, 320], points);
        assert_eq!((coverage.cell_side, coverage.share), (20, 1.0 / 16.0));
    }

    #[test]
    fn the_hull_ignores_inner_points() {
        let points = [[1.0, 1.0], [5.0, 1.0], [2.0, 2.0], [1.0, 4.0], [3.0, 1.0]];
        assert_eq!(hull_area(points.into_iter().map(Point::from)), 6.0);
        assert_eq!(hull_area(std::iter::empty()), 0.0);
    }
}
