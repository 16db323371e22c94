//! Points of a photo as complex numbers, and the similarities between such planes.

use nalgebra::Complex;
use tiepoint_image::Layer;
use tiepoint_image::pyramid::Pyramid;

/// x to the right and y down.
pub type Point = Complex<f32>;

/// A similarity from an inner plane to an outer one.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// Where the inner x axis's unit goes, mirrored or not.
    pub linear: Point,
    /// Where the inner origin goes.
    pub origin: Point,
    /// Whether x is negated first.
    pub mirrored: bool,
}

impl Frame {
    pub fn new(linear: Point, origin: Point) -> Self {
        Self { linear, origin, mirrored: false }
    }

    /// Rotates by `angle` clockwise, in radians.
    pub fn polar(scale: f32, angle: f32, origin: Point) -> Self {
        Self::new(Point::new(angle.cos(), angle.sin()) * scale, origin)
    }

    /// The one that takes `inner` nearest to `outer`: Procrustes's.
    pub fn fit(inner: &[Point], outer: &[Point]) -> Self {
        let (from, to) = (centroid(inner), centroid(outer));
        let along: Point = inner.iter().zip(outer).map(|(a, b)| (a - from).conj() * (b - to)).sum();
        let linear = along / inner.iter().map(|a| (a - from).norm_sqr()).sum::<f32>();
        Self::new(linear, to - linear * from)
    }

    pub fn scale(&self) -> f32 {
        self.linear.norm_sqr().sqrt()
    }

    #[inline]
    pub fn outer(&self, inner: Point) -> Point {
        self.origin + self.linear * if self.mirrored { -inner.conj() } else { inner }
    }

    pub fn inner(&self, outer: Point) -> Point {
        let inner = (outer - self.origin) / self.linear;
        if self.mirrored { -inner.conj() } else { inner }
    }

    /// `first`, and then this one.
    pub fn after(&self, first: &Self) -> Self {
        let linear = self.linear * if self.mirrored { first.linear.conj() } else { first.linear };
        Self { linear, origin: self.outer(first.origin), mirrored: self.mirrored != first.mirrored }
    }

    /// The inner plane's first pixels, up to `size`, as the outer `picture` shows them, times `gain`.
    pub fn window(&self, picture: &Pyramid<1>, size: [usize; 2], gain: f32) -> Layer<[u8; 1]> {
        let sampler = picture.sampler(self.scale());
        Layer::from_fn(size, |x, y| {
            [(gain * sampler.at(xy(self.outer(Point::new(x as f32, y as f32))))[0] + 0.5) as u8]
        })
    }

    /// The levels of the outer `picture` at a grid across the unit square around the inner origin, in rising order.
    pub fn levels(&self, picture: &Pyramid<1>) -> Vec<f32> {
        const SIDE: usize = 16;
        let (sampler, along) =
            (picture.sampler(self.scale() / SIDE as f32), |at: usize| (at as f32 + 0.5) / SIDE as f32 - 0.5);
        let level = |at: usize| sampler.at(xy(self.outer(Point::new(along(at % SIDE), along(at / SIDE)))))[0];
        let mut levels: Vec<f32> = (0..SIDE * SIDE).map(level).collect();
        levels.sort_unstable_by(f32::total_cmp);
        levels
    }
}

#[inline(always)]
pub fn xy(point: Point) -> [f32; 2] {
    [point.re, point.im]
}

pub fn centroid(points: &[Point]) -> Point {
    points.iter().sum::<Point>() / points.len() as f32
}

pub fn distance(a: Point, b: Point) -> f32 {
    (a - b).norm_sqr().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_fit_compose_and_invert() {
        let (first, second) =
            (Frame::polar(2.0, 0.3, Point::new(5.0, -1.0)), Frame::polar(0.7, -1.0, Point::i()));
        let points = [Point::new(0.0, 1.0), Point::new(3.0, 0.5), Point::new(-2.0, 4.0)];
        let fitted = Frame::fit(&points, &points.map(|point| first.outer(point)));
        assert!(distance(fitted.linear, first.linear) + distance(fitted.origin, first.origin) < 1e-5);
        let mirror = |frame| Frame { mirrored: true, ..frame };
        for (first, second) in [(first, second), (mirror(first), second), (first, mirror(second))] {
            let both = second.after(&first);
            assert!(distance(both.outer(points[1]), second.outer(first.outer(points[1]))) < 1e-5);
            assert!(distance(both.inner(both.outer(points[2])), points[2]) < 1e-5);
        }
    }
}
