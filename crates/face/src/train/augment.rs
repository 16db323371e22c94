//! Many faces from one photo: turned a little, reshaped, relit, blurred, and before another background.

use rand::Rng;
use tiepoint_image::Layer;
use tiepoint_image::pyramid::Pyramid;

use super::Labelled;
use crate::asm::{EXPOSURE, SQUARE, WINDOW, gain, photo_from_window, window_from_square};
use crate::frame::{Frame, Point, centroid, distance, xy};

/// Smooth fields are computed at every so many pixels.
const PITCH: usize = 8;
const NODES: usize = WINDOW / PITCH + 1;

/// A window to train on.
pub struct Sample {
    pub picture: Pyramid<1>,
    pub truth: Vec<Point>,
}

/// What is known of the heads of one view.
pub struct Head<'a> {
    pub mean: &'a [Point],
    /// Each point's depth towards the camera, in the unit of `mean`.
    pub depths: &'a [f32],
    pub seen: &'a [u32],
    /// The range of further turns to the right, in radians.
    pub yaws: [f32; 2],
}

/// Nearly normal, and within three deviations.
pub fn normal(rng: &mut impl Rng, deviation: f32) -> f32 {
    deviation * (0..3).map(|_| rng.random_range(-1.0..1.0)).sum::<f32>()
}

/// A small change of place, size and roll. Their deviations are `amount` times 0.05, 0.06 and 0.1 radians.
pub fn jitter(rng: &mut impl Rng, amount: f32) -> Frame {
    let shift = Point::new(normal(rng, 0.05 * amount), normal(rng, 0.05 * amount));
    Frame::polar(normal(rng, 0.06 * amount).exp(), normal(rng, 0.1 * amount), shift)
}

/// A sum of a few round hills of random place and height, across the window.
struct Hills(Vec<(Point, f32, f32)>);

impl Hills {
    fn new(rng: &mut impl Rng, count: usize, widths: [f32; 2], height: f32) -> Self {
        let hill = |_| {
            let centre = window_from_square()
                .outer(Point::new(rng.random_range(-0.6..0.6), rng.random_range(-0.6..0.7)));
            (centre, SQUARE * rng.random_range(widths[0]..widths[1]), normal(rng, height))
        };
        Self((0..count).map(hill).collect())
    }

    fn at(&self, point: Point) -> f32 {
        self.0
            .iter()
            .map(|(centre, width, height)| {
                height * (-(point - centre).norm_sqr() / (2.0 * width * width)).exp()
            })
            .sum()
    }
}

/// Values across the window, between which it interpolates.
struct Field<T>(Vec<T>);

impl<T: Copy + std::ops::Add<Output = T> + std::ops::Mul<f32, Output = T>> Field<T> {
    fn new(value: impl Fn(Point) -> T) -> Self {
        Self(
            (0..NODES * NODES)
                .map(|node| value(Point::new((node % NODES) as f32, (node / NODES) as f32) * PITCH as f32))
                .collect(),
        )
    }

    #[inline(always)]
    fn at(&self, point: Point) -> T {
        let node = |along: f32| (along / PITCH as f32).clamp(0.0, NODES as f32 - 1.001);
        let (x, y) = (node(point.re), node(point.im));
        let (first, across, down) =
            (y as u32 * NODES as u32 + x as u32, x - x as u32 as f32, y - y as u32 as f32);
        let row = |first: usize| self.0[first] * (1.0 - across) + self.0[first + 1] * across;
        row(first as usize) * (1.0 - down) + row(first as usize + NODES) * down
    }
}

/// A new face from `source`, before some part of `other`.
pub fn sample(rng: &mut impl Rng, head: &Head, source: &Labelled, other: &Pyramid<1>) -> Sample {
    let square = source.square(head.mean).after(&jitter(rng, 0.7));
    let to_photo = photo_from_window(&square);
    let (back, truth) =
        reshape(rng, head, &source.points.iter().map(|&point| to_photo.inner(point)).collect::<Vec<_>>());
    let gain = gain(source.picture, &square);
    let (strength, slope) = (rng.random::<f32>(), Point::new(normal(rng, 0.8), normal(rng, 0.5)) / SQUARE);
    let (shadows, middle) = (Hills::new(rng, 12, [0.06, 0.3], 0.3), centroid(&truth));
    let light = Field::new(|at| {
        gain * (strength * (shadows.at(at) + ((at - middle) * slope.conj()).re.clamp(-0.9, 0.5))).exp()
    });
    let outside = outside(rng, &truth);
    let elsewhere =
        Frame::polar(rng.random_range(0.3..1.2), rng.random_range(0.0..6.3), source.picture_centre())
            .after(&Frame::polar(1.0, 0.0, -middle));
    let (backdrop, contrast) = (rng.random_range(0.0..2.0 * EXPOSURE), rng.random_range(-0.8..0.8));
    let blur = rng.random_range(0.0f32..1.0).powi(4) * 3.0 + 1.0;
    let (sampler, behind) = (source.picture.sampler(to_photo.scale() * blur), other.sampler(1.0));
    let (gamma, noise, seed) =
        (normal(rng, 0.2).exp(), rng.random::<f32>().powi(2) * 16.0, rng.random::<u64>());
    let curve: Vec<f32> = (0..512).map(|level| EXPOSURE * (level as f32 / EXPOSURE).powf(gamma)).collect();
    let picture = Layer::from_fn([WINDOW; 2], |x, y| {
        let at = Point::new(x as f32, y as f32);
        let mut level = curve
            [((sampler.at(xy(to_photo.outer(at + back.at(at))))[0] * light.at(at) + 0.5) as usize).min(511)];
        let share = outside.at(at).clamp(0.0, 1.0);
        if share > 0.0 {
            level +=
                share * (backdrop + contrast * (behind.at(xy(elsewhere.outer(at)))[0] - EXPOSURE) - level);
        }
        let grain = xxhash_rust::xxh3::xxh3_64_with_seed(&[x as u8, y as u8], seed) as i8;
        [(level + noise * f32::from(grain) / 256.0 + 0.5) as u8]
    });
    Sample { picture: Pyramid::new(picture), truth }
}

/// Turns the head, moves the camera and distorts the face. Returns the way back from each new place, and the new points.
fn reshape(rng: &mut impl Rng, head: &Head, points: &[Point]) -> (Field<Point>, Vec<Point>) {
    let frame = Frame::fit(head.mean, points);
    let (yaw, pitch) = (rng.random_range(head.yaws[0]..head.yaws[1]), normal(rng, 0.13));
    let (nearness, stretch) = (rng.random::<f32>().powi(3) * 0.7, normal(rng, 0.025));
    let distortions = [0, 1].map(|_| Hills::new(rng, 8, [0.1, 0.3], 0.007 * SQUARE));
    let moved = |(&point, &depth): (&Point, &f32)| {
        let at = frame.inner(point);
        let turned = Point::new(
            at.re * (yaw.cos() + stretch) + depth * yaw.sin(),
            at.im * pitch.cos() + depth * pitch.sin(),
        );
        frame.outer(turned * (1.0 + nearness * depth))
            + Point::new(distortions[0].at(point), distortions[1].at(point))
    };
    let mut moved: Vec<Point> = points.iter().zip(head.depths).map(moved).collect();
    let back = Field::new(|at| {
        let weighted = head.seen.iter().map(|&seen| {
            let weight = ((at - moved[seen as usize]).norm_sqr() / (0.08 * SQUARE).powi(2) + 1.0).powi(-3);
            ((points[seen as usize] - moved[seen as usize]) * weight, weight)
        });
        let (sum, weight) =
            weighted.fold((Point::default(), 0.0), |sums, each| (sums.0 + each.0, sums.1 + each.1));
        sum / weight
    });
    // The field is smooth, so the points go where it takes the picture.
    for &seen in head.seen {
        moved[seen as usize] = (0..8).fold(moved[seen as usize], |at, _| points[seen as usize] - back.at(at));
    }
    (back, moved)
}

/// Above 1 where the background is replaced, and below 0 where it is not: beyond the hull of `points`, or nowhere.
fn outside(rng: &mut impl Rng, points: &[Point]) -> Field<f32> {
    const SIDES: usize = 24;
    let middle = centroid(points);
    let radius = points.iter().map(|&point| distance(point, middle)).fold(0.0, f32::max);
    // A few points around the eyes and mouth say nothing of where the face ends.
    let margin = if rng.random_bool(0.5) {
        (0.55 * SQUARE - radius).max(0.0) + rng.random_range(0.0..5.0)
    } else {
        1e4
    };
    let sides: [(Point, f32); SIDES] = std::array::from_fn(|side| {
        let inward =
            Frame::polar(1.0, std::f32::consts::TAU * side as f32 / SIDES as f32, middle).linear.conj();
        let reach = points.iter().map(|point| (point * inward).re).fold(f32::MIN, f32::max);
        // A forehead goes on above its points.
        (inward, reach + margin + 0.1 * SQUARE * inward.im.max(0.0))
    });
    Field::new(|at| {
        sides.iter().map(|(inward, reach)| ((at * inward).re - reach) / 3.0 + 0.5).fold(f32::MIN, f32::max)
    })
}
