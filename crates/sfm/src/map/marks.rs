//! Intersects the marks of each point, and finds those that are on something else.

use std::f64::consts::{FRAC_PI_2, SQRT_2};

use nalgebra::{Vector2, Vector3};
use tiepoint_geometry::shape::{median, root_mean_square};
use tiepoint_geometry::triangulation::{Ray, triangulate};
use tiepoint_scene::SparseModel;

use super::{Mark, MarkedPoint};

/// The standard deviation of a mark is never taken to be less, in pixels.
const MIN_DEVIATION: f64 = 0.3;
/// A mark is always kept if it misses by less than this many pixels.
const MIN_TOLERANCE: f64 = 4.0;
/// One that misses by more than this share of the photo's longer side is always rejected.
const MAX_TOLERANCE: f64 = 0.01;
/// Between those limits, a mark may miss by this many times the median.
const TOLERANCE_IN_MEDIANS: f64 = 6.0;
/// Rays that meet at a smaller angle, in radians, give no depth.
const MIN_ANGLE: f64 = 0.015;

/// The marks that agree on a point.
#[derive(Clone, Debug)]
pub struct Target {
    pub position: Vector3<f64>,
    /// At least two.
    pub marks: Vec<Mark>,
}

/// The marked points of a model.
#[derive(Clone)]
pub struct Targets {
    /// One for each point; `None` unless two marks agree.
    pub points: Vec<Option<Target>>,
    /// The standard deviation of a mark, along x or y.
    pub deviation: f64,
}

impl Targets {
    pub fn intersect(model: &SparseModel, points: &[MarkedPoint]) -> Self {
        let within = |tolerance: f64| {
            Vec::from_iter(points.iter().map(|point| consensus(model, &point.marks, tolerance)))
        };
        let errors = |targets: &[Option<Target>]| {
            Vec::from_iter(targets.iter().flatten().flat_map(|target| target.errors(model)))
        };
        let side = model.cameras.iter().flat_map(|camera| camera.size()).max().unwrap_or(0) as f64;
        let widest = MIN_TOLERANCE.max(MAX_TOLERANCE * side);
        let typical = median(errors(&within(widest)).into_iter()).unwrap_or(0.0);
        let points = within((TOLERANCE_IN_MEDIANS * typical).clamp(MIN_TOLERANCE, widest));
        let redundancy: usize = points.iter().flatten().map(|target| 2 * target.marks.len() - 3).sum();
        let squares: f64 = errors(&points).iter().map(|error| error * error).sum();
        Self { points, deviation: (squares / redundancy.max(1) as f64).sqrt().max(MIN_DEVIATION) }
    }

    /// That between two points, if both are found.
    pub fn distance(&self, [from, to]: [usize; 2]) -> Option<f64> {
        Some((self.points[from].as_ref()?.position - self.points[to].as_ref()?.position).norm())
            .filter(|&own| own > 0.0)
    }

    /// About the standard deviation with which its marks locate a `target` along their rays.
    pub fn depth_deviation(&self, model: &SparseModel, target: &Target) -> f64 {
        SQRT_2 * self.deviation * target.ground_pixel(model) / target.angle(model).min(FRAC_PI_2).sin()
    }

    /// How many marks agree with others.
    pub fn kept_marks(&self) -> usize {
        self.points.iter().flatten().map(|target| target.marks.len()).sum()
    }

    /// One for each mark that is left out, and for each point that is lost.
    pub fn warnings(&self, model: &SparseModel, points: &[MarkedPoint]) -> Vec<String> {
        let (photo, mut warnings) = (|mark: &Mark| model.images[mark.image].name.as_str(), Vec::new());
        for (MarkedPoint { name, marks, .. }, target) in points.iter().zip(&self.points) {
            let photos = Vec::from_iter(marks.iter().map(photo)).join(", ");
            match target {
                Some(target) => warnings.extend(marks.iter().filter(|mark| !target.marks.contains(mark)).map(|mark| {
                    let error = error(model, &target.position, mark);
                    let place = if error.is_finite() { format!("{error:.0} px from") } else { "not in view of".into() };
                    format!("the mark of {name} in {} is left out: it is {place} where the other marks put the point", photo(mark))
                })),
                None if marks.len() < 2 => {
                    warnings.push(format!("{name} is not used: it needs marks in two registered photos, and has {}", marks.len()))
                }
                None => warnings.push(format!(
                    "{name} is not used: its marks in {photos} do not meet in one point; check them, or add one from another side"
                )),
            }
        }
        warnings
    }
}

impl Target {
    /// The size of a pixel at the point.
    pub fn ground_pixel(&self, model: &SparseModel) -> f64 {
        let sizes = self.marks.iter().map(|mark| ground_pixel(model, mark.image, &self.position));
        root_mean_square(sizes).unwrap_or(0.0)
    }

    /// The widest angle between two of its rays, in radians.
    pub fn angle(&self, model: &SparseModel) -> f64 {
        let rays = self.marks.iter().map(|mark| self.position - model.images[mark.image].centre());
        rays.clone().flat_map(|ray| rays.clone().map(move |other| ray.angle(&other))).fold(0.0, f64::max)
    }

    /// Finds the position again, in a model that has moved.
    pub fn follow(&mut self, model: &SparseModel) {
        self.position = intersect(model, &self.marks).unwrap_or(self.position);
    }

    fn errors<'a>(&'a self, model: &'a SparseModel) -> impl Iterator<Item = f64> + 'a {
        self.marks.iter().map(|mark| error(model, &self.position, mark))
    }
}

/// The size of one pixel of an `image` at a `point`.
pub fn ground_pixel(model: &SparseModel, image: usize, point: &Vector3<f64>) -> f64 {
    let image = &model.images[image];
    let camera = &model.cameras[image.camera];
    let middle = Vector2::from(camera.size()).cast() / 2.0;
    let rays = camera.unproject(&middle).zip(camera.unproject(&(middle + Vector2::x())));
    rays.map_or(camera.calibration().m11.recip(), |(a, b)| (a - b).norm()) * (point - image.centre()).norm()
}

fn error(model: &SparseModel, point: &Vector3<f64>, mark: &Mark) -> f64 {
    model.project(mark.image, point).map_or(f64::INFINITY, |pixel| (pixel - mark.pixel).norm())
}

/// Tries each pair of marks, and keeps those that agree with the best pair.
fn consensus(model: &SparseModel, marks: &[Mark], tolerance: f64) -> Option<Target> {
    let agreeing =
        |point| Vec::from_iter(marks.iter().copied().filter(|mark| error(model, &point, mark) < tolerance));
    let cost = |point: &Vector3<f64>| {
        marks.iter().map(|mark| error(model, point, mark).min(tolerance).powi(2)).sum::<f64>()
    };
    let pairs =
        (0..marks.len()).flat_map(|second| (0..second).map(move |first| [marks[first], marks[second]]));
    let tried = pairs.filter_map(|pair| intersect(model, &pair)).map(|point| (cost(&point), point));
    let (_, best) = tried.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let marks = agreeing(intersect(model, &agreeing(best))?);
    Some(Target { position: intersect(model, &marks)?, marks })
}

/// The point from which the marks' rays differ by the least angles.
fn intersect(model: &SparseModel, marks: &[Mark]) -> Option<Vector3<f64>> {
    let ray = |mark: &Mark| {
        let direction = model.ray_direction(mark.image, &mark.pixel)?;
        Some(Ray { origin: model.images[mark.image].centre(), direction, weight: 1.0 })
    };
    let rays: Vec<_> = marks.iter().filter_map(ray).collect();
    rays.iter()
        .find(|ray| rays.iter().any(|other| ray.direction.cross(&other.direction).norm() > MIN_ANGLE))?;
    triangulate(rays.iter().copied())
}
