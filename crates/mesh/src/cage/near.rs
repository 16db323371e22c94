//! Positions that are close, but not equal.

use std::collections::HashMap;

use nalgebra::Vector3;

/// For each of `points`, an earlier one within `distance` that has none such itself; or else its own number.
pub fn leaders(points: impl Iterator<Item = [f64; 3]>, distance: f64) -> Vec<u32> {
    // Leaders are apart, so a cell holds few. With cells twice as wide as the distance, eight hold all that are near.
    let mut cells: HashMap<[i64; 3], Vec<(Vector3<f64>, u32)>> = HashMap::new();
    let cell =
        |point: Vector3<f64>| <[i64; 3]>::from(point.map(|along| (along / (2.0 * distance)).floor() as i64));
    let leader = |(point, number): ([f64; 3], u32)| {
        let point = Vector3::from(point);
        let corner = |bits: u32| {
            point + Vector3::from_fn(|axis, _| if bits >> axis & 1 == 0 { -distance } else { distance })
        };
        let around = (0..8).filter_map(|bits| cells.get(&cell(corner(bits)))).flatten();
        let found =
            around.filter(|(other, _)| (other - point).norm() <= distance).map(|leader| leader.1).min();
        found.unwrap_or_else(|| {
            cells.entry(cell(point)).or_default().push((point, number));
            number
        })
    };
    points.zip(0..).map(leader).collect()
}
