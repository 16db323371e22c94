//! Where each photo is drawn, with x to the right and y down.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use nalgebra::{DMatrix, Vector2};
use tiepoint_core::quantile;

use super::Node;

const METRES_PER_DEGREE: f64 = 111_195.0;
/// A layout measures distances from this many photos of a group.
const PIVOTS: usize = 24;
/// A photo this many times as far from the middle as nine in ten are has a wrong place.
const ASTRAY: f64 = 20.0;

type Point = Vector2<f64>;
/// For each photo, its partners and their lengths.
type Partners = Vec<Vec<(usize, u32)>>;

/// The points, and whether they are metres on a map.
pub(super) fn of(nodes: &[Node], edges: &[([usize; 2], usize)]) -> (Vec<Point>, bool) {
    let (mut partners, most) =
        (vec![Vec::new(); nodes.len()], edges.iter().map(|edge| edge.1).max().unwrap_or(1));
    for &([a, b], ties) in edges {
        // Photos that share fewer points lie further apart.
        let length = (1200.0 - 1000.0 * ties as f64 / most as f64) as u32;
        partners[a].push((b, length));
        partners[b].push((a, length));
    }
    on_map(nodes, &partners).map_or_else(|| (by_pairs(nodes, &partners), false), |points| (points, true))
}

/// A photo without a place goes to the mean of its partners, or else beside the map. `None` if most have none.
fn on_map(nodes: &[Node], partners: &Partners) -> Option<Vec<Point>> {
    let middle = |axis: usize| quantile(nodes.iter().filter_map(|node| Some(node.place?[axis])), 0.5);
    let (north, east) = (middle(0)?, middle(1)?);
    let point = |[latitude, longitude]: [f64; 2]| {
        Point::new(((longitude - east + 540.0) % 360.0 - 180.0) * north.to_radians().cos(), north - latitude)
            * METRES_PER_DEGREE
    };
    let points: Vec<Option<Point>> = nodes.iter().map(|node| node.place.map(point)).collect();
    let reach = quantile(points.iter().flatten().map(Point::norm), 0.9).filter(|&reach| reach > 0.0)?;
    let points: Vec<_> =
        points.into_iter().map(|point| point.filter(|point| point.norm() < ASTRAY * reach)).collect();
    let right = points.iter().flatten().map(|point| point.x).fold(0.0, f64::max);
    let placed = |own: usize| {
        let near: Vec<Point> = partners[own].iter().filter_map(|partner| points[partner.0]).collect();
        let beside = Point::new(right + 0.2 * reach, (own as f64 / nodes.len() as f64 - 0.5) * reach);
        points[own].unwrap_or(if near.is_empty() {
            beside
        } else {
            near.iter().sum::<Point>() / near.len() as f64
        })
    };
    (2 * points.iter().flatten().count() > nodes.len()).then(|| (0..nodes.len()).map(placed).collect())
}

/// Each group in a square whose area follows its size, in rows.
fn by_pairs(nodes: &[Node], partners: &Partners) -> Vec<Point> {
    let mut order: Vec<usize> = (0..nodes.len()).collect();
    order.sort_by_key(|&own| nodes[own].group);
    let (mut points, mut corner, mut bottom) = (vec![Point::zeros(); nodes.len()], Point::zeros(), 0.0);
    for group in order.chunk_by(|&a, &b| nodes[a].group == nodes[b].group) {
        let (own, side) = (scaled(group, partners), (group.len() as f64).sqrt());
        if corner.x + side > 1.5 * (nodes.len() as f64).sqrt() {
            corner = Point::new(0.0, bottom);
        }
        let reach = own.iter().map(|point| point.amax()).fold(1e-9, f64::max);
        group.iter().zip(own).for_each(|(&node, point)| {
            points[node] = corner + (point * (0.45 / reach)).add_scalar(0.5) * side
        });
        (corner.x, bottom) = (corner.x + side, f64::max(bottom, corner.y + side));
    }
    points
}

/// Points for the photos of `group`, which rise, about as far apart as along their pairs (Brandes and Pich's pivot MDS).
fn scaled(group: &[usize], partners: &Partners) -> Vec<Point> {
    if group.len() < 2 {
        return vec![Point::zeros()];
    }
    let (mut squares, mut nearest) =
        (DMatrix::zeros(group.len(), PIVOTS.min(group.len())), vec![u32::MAX; group.len()]);
    for mut column in squares.column_iter_mut() {
        let furthest = (0..group.len()).max_by_key(|&own| nearest[own]).unwrap_or(0);
        for (own, distance) in distances(group, partners, furthest).into_iter().enumerate() {
            (column[own], nearest[own]) = (f64::from(distance).powi(2), nearest[own].min(distance));
        }
    }
    let (rows, columns, mean) = (squares.column_mean(), squares.row_mean(), squares.mean());
    let centred =
        squares.map_with_location(|row, column, square| square - rows[row] - columns[column] + mean);
    let axes = centred.tr_mul(&centred).symmetric_eigen();
    let mut order: Vec<usize> = (0..axes.eigenvalues.len()).collect();
    order.sort_by(|&a, &b| axes.eigenvalues[b].total_cmp(&axes.eigenvalues[a]));
    let [x, y] = [0, 1].map(|rank| {
        &centred * axes.eigenvectors.column(order[rank]) / axes.eigenvalues[order[rank]].max(1.0).powf(0.25)
    });
    x.iter().zip(&y).map(|(&x, &y)| Point::new(x, y)).collect()
}

/// From one photo of `group` to each, by their places in it.
fn distances(group: &[usize], partners: &Partners, from: usize) -> Vec<u32> {
    let (mut found, mut waiting) = (vec![u32::MAX; group.len()], BinaryHeap::from([Reverse((0, from))]));
    while let Some(Reverse((distance, own))) = waiting.pop() {
        if found[own] == u32::MAX {
            found[own] = distance;
            let next = |&(other, length): &(usize, u32)| {
                Some(Reverse((distance + length, group.binary_search(&other).ok()?)))
            };
            waiting.extend(partners[group[own]].iter().filter_map(next));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_is_laid_out_in_its_order_and_apart_from_a_stranger() {
        let nodes: Vec<_> = (0..6).map(|own| Node { group: own / 5, ..Node::default() }).collect();
        let (points, is_map) = of(&nodes, &[[0, 3], [3, 1], [1, 4], [2, 4]].map(|pair| (pair, 100)));
        let along = [0, 3, 1, 4, 2].map(|own| (points[own] - points[0]).norm());
        assert!(
            !is_map && along.is_sorted_by(|a, b| a + 0.1 < *b) && points[5].x > points[0].x.max(points[2].x),
            "{points:?}"
        );
    }

    #[test]
    fn a_photo_without_a_place_lies_among_its_partners() {
        let nodes = [Some([60.0, 179.999]), Some([60.001, -179.999]), None]
            .map(|place| Node { place, ..Node::default() });
        let (points, is_map) = of(&nodes, &[([0, 2], 50), ([1, 2], 50)]);
        assert!(is_map && (points[1] - points[0] - Point::new(111.2, -111.2)).norm() < 0.1);
        assert_eq!(points[2], (points[0] + points[1]) / 2.0);
    }
}
