//! The flat pieces of which the village is made, and the rays that meet them.

use nalgebra::{Vector2, Vector3};

use super::paint::Material;

/// Of two facets that a ray meets within this distance, the later one shows. So a window can lie in its wall.
const COPLANAR: f64 = 1e-9;
/// A facet reaches this far past its edges, so that no ray slips between two of them.
const OVERLAP: f64 = 1e-7;

/// A convex polygon, which is seen from one side only.
pub struct Facet {
    pub material: Material,
    /// Its place among all facets.
    pub number: u8,
    /// Anticlockwise, seen from outside.
    corners: Vec<Vector3<f64>>,
    /// For the edge from each corner to the next, the unit vector in its plane that points inwards.
    inwards: Vec<Vector3<f64>>,
    pub normal: Vector3<f64>,
    /// Unit vectors in its plane, at right angles.
    axes: [Vector3<f64>; 2],
}

/// Facets that lie close together, in a box that most rays miss.
pub struct Solid {
    pub facets: Vec<Facet>,
    low: Vector3<f64>,
    high: Vector3<f64>,
}

/// Where a ray meets a facet.
pub struct Hit<'a> {
    pub facet: &'a Facet,
    /// From the ray's origin.
    pub distance: f64,
    /// The point and the ray's direction, in the frame of the facet's solid.
    pub point: Vector3<f64>,
    pub direction: Vector3<f64>,
}

impl Facet {
    pub fn new(corners: Vec<Vector3<f64>>, material: Material, number: u8) -> Self {
        let edge = |from: usize| (corners[(from + 1) % corners.len()] - corners[from]).normalize();
        let normal = edge(0).cross(&edge(1)).normalize();
        let inwards = Vec::from_iter((0..corners.len()).map(|from| normal.cross(&edge(from))));
        Self { material, number, axes: [edge(0), inwards[0]], corners, inwards, normal }
    }

    /// The coordinates of a `vector` within its plane.
    pub fn flatten(&self, vector: &Vector3<f64>) -> Vector2<f64> {
        self.axes.map(|axis| axis.dot(vector)).into()
    }

    /// From its nearest point.
    pub fn distance(&self, point: &Vector3<f64>) -> f64 {
        if self.covers(point) {
            return self.normal.dot(&(point - self.corners[0])).abs();
        }
        let to_edge = |(from, to): (&Vector3<f64>, &Vector3<f64>)| {
            let share = (point - from).dot(&(to - from)) / (to - from).norm_squared();
            (from.lerp(to, share.clamp(0.0, 1.0)) - point).norm()
        };
        self.corners
            .iter()
            .zip(self.corners.iter().cycle().skip(1))
            .map(to_edge)
            .fold(f64::INFINITY, f64::min)
    }

    /// Whether a `point` lies in it, or straight before or behind it.
    fn covers(&self, point: &Vector3<f64>) -> bool {
        self.corners
            .iter()
            .zip(&self.inwards)
            .all(|(corner, inward)| inward.dot(&(point - corner)) > -OVERLAP)
    }

    fn hit(&self, origin: &Vector3<f64>, direction: &Vector3<f64>, reach: f64) -> Option<Hit<'_>> {
        let approach = -self.normal.dot(direction);
        let height = self.normal.dot(&(origin - self.corners[0]));
        if height <= 0.0 || height > approach * reach || approach <= 0.0 {
            return None;
        }
        let distance = height / approach;
        let point = origin + direction * distance;
        self.covers(&point).then_some(Hit { facet: self, distance, point, direction: *direction })
    }
}

impl Solid {
    pub fn new(facets: Vec<Facet>) -> Self {
        let corners = || facets.iter().flat_map(|facet| &facet.corners);
        let low = corners().fold(Vector3::repeat(f64::MAX), |low, corner| low.inf(corner));
        let high = corners().fold(Vector3::repeat(f64::MIN), |high, corner| high.sup(corner));
        Self { facets, low: low.add_scalar(-OVERLAP), high: high.add_scalar(OVERLAP) }
    }

    /// Whether a ray passes through its box, by the slab method. `inverse` has one over each component of its direction.
    fn is_near(&self, origin: &Vector3<f64>, inverse: &Vector3<f64>) -> bool {
        let (mut entry, mut exit) = (0.0, f64::INFINITY);
        for axis in 0..3 {
            let [a, b] = [self.low, self.high].map(|side| (side[axis] - origin[axis]) * inverse[axis]);
            // Plain comparisons are faster than `min` and `max`, which look out for NaN.
            let (near, far) = if a < b { (a, b) } else { (b, a) };
            entry = if near > entry { near } else { entry };
            exit = if far < exit { far } else { exit };
        }
        entry <= exit
    }
}

/// The first facet of `solids` on a ray, or else `first` if that is nearer.
pub fn first_hit<'a>(
    solids: &'a [Solid],
    origin: &Vector3<f64>,
    direction: &Vector3<f64>,
    mut first: Option<Hit<'a>>,
) -> Option<Hit<'a>> {
    let inverse = direction.map(f64::recip);
    for solid in solids.iter().filter(|solid| solid.is_near(origin, &inverse)) {
        for facet in &solid.facets {
            let reach = first.as_ref().map_or(f64::MAX, |hit| hit.distance + COPLANAR);
            if let Some(hit) = facet.hit(origin, direction, reach) {
                first = Some(hit);
            }
        }
    }
    first
}
