//! Normals that are as long as twice their triangles' area, on the host.

use nalgebra::Vector3;

/// That of one triangle.
#[inline]
pub fn area_normal(corners: [impl Into<Vector3<f64>>; 3]) -> Vector3<f64> {
    let [a, b, c] = corners.map(Into::into);
    (b - a).cross(&(c - a))
}

/// For each of `count` indices, the sum over the `triangles` whose row of `indices` has it.
pub fn normal_sums(
    positions: &[impl Into<Vector3<f64>> + Copy],
    triangles: &[[u32; 3]],
    indices: &[[u32; 3]],
    count: usize,
) -> Vec<Vector3<f64>> {
    let mut sums = vec![Vector3::zeros(); count];
    for (triangle, indices) in triangles.iter().zip(indices) {
        let normal = area_normal(triangle.map(|vertex| positions[vertex as usize]));
        indices.iter().for_each(|&index| sums[index as usize] += normal);
    }
    sums
}
