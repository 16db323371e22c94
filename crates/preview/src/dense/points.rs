//! Two ways to draw points: as the surface that they form, and as their density.

use nalgebra::Vector3;
use tiepoint_core::quantile;

use super::LABEL_HEIGHT;
use super::sample::{Point, Sample};
use crate::canvas::{BACKDROP, Canvas, INK, Rectangle, mix};
use crate::parallel::View;
use crate::render::CLAY;

/// A pixel is the mean of this many samples along each side.
const SAMPLES: usize = 2;
/// The squares of all points would cover a view this many times over. Their sides in samples stay within these bounds.
const COVERAGE: f64 = 3.0;
const MIN_SIDE: usize = 2;
const MAX_SIDE: usize = 8;
/// A point is left out if its normal points away by more than this cosine, so that one sees into a room.
const MAX_AVERSION: f32 = 0.3;
/// The direction of the light, to the right, upwards and towards the viewer, and the share that comes from all sides.
const LIGHT: Vector3<f64> = Vector3::new(-0.42, 0.3, 0.856);
const AMBIENT: f64 = 0.25;
/// The opacity of a pixel with one point. It rises to 1 at the density that this share of the pixels stay under.
const LONE_OPACITY: f32 = 0.3;
const UNSATURATED_SHARE: f64 = 0.98;

/// For each sample of a view, the nearest of the points, which are drawn as small squares.
pub struct Splats<'a> {
    nearest: Vec<Option<&'a Point>>,
    width: usize,
    light: Vector3<f32>,
}

impl<'a> Splats<'a> {
    pub fn new(view: &View, sample: &'a Sample) -> Self {
        let [width, height] = [view.area.width, view.area.height].map(|side| side * SAMPLES);
        let ([right, up], towards) = (view.axes, view.axes[0].cross(&view.axes[1]));
        let side = (COVERAGE * (width * height) as f64 / sample.points().count() as f64).sqrt();
        let side = (side as usize).clamp(MIN_SIDE, MAX_SIDE);
        let (mut nearest, mut heights) = (vec![None; width * height], vec![f64::MIN; width * height]);
        for point in sample.points().filter(|point| point.normal.dot(&towards.cast()) > -MAX_AVERSION) {
            let Some(place) = place_in(view, point) else { continue };
            // The view's border keeps the square inside.
            let [left, top] = place.map(|at| (at * SAMPLES as f32) as usize - side / 2);
            let own_height = point.position.dot(&towards);
            for at in (top..top + side).flat_map(|y| (left..left + side).map(move |x| y * width + x)) {
                if own_height > heights[at] {
                    (nearest[at], heights[at]) = (Some(point), own_height);
                }
            }
        }
        Self { nearest, width, light: (right * LIGHT.x + up * LIGHT.y + towards * LIGHT.z).cast() }
    }

    pub fn draw_shaded(&self, canvas: &mut Canvas, area: Rectangle) {
        self.draw(canvas, area, |point| {
            let lit = f64::from(point.normal.dot(&self.light)).max(0.0);
            Vector3::from(CLAY) * 255.0 * (AMBIENT + (1.0 - AMBIENT) * lit)
        });
    }

    pub fn draw_coloured(&self, canvas: &mut Canvas, area: Rectangle) {
        self.draw(canvas, area, |point| Vector3::from(point.colour).cast());
    }

    fn draw(&self, canvas: &mut Canvas, area: Rectangle, colour: impl Fn(&Point) -> Vector3<f64> + Sync) {
        canvas.fill(area, |x, y| {
            let rows = y * SAMPLES..(y + 1) * SAMPLES;
            let samples = rows.flat_map(|row| &self.nearest[row * self.width + x * SAMPLES..][..SAMPLES]);
            let colours = samples.map(|point| point.map_or(Vector3::from(BACKDROP).cast(), &colour));
            colours.sum::<Vector3<f64>>().map(|sum| (sum / (SAMPLES * SAMPLES) as f64 + 0.5) as u8).into()
        });
    }
}

/// Nothing hides anything, so that lone points and doubled surfaces show. It gives the share of the points outside.
pub fn draw_density(canvas: &mut Canvas, view: &View, sample: &Sample) -> f64 {
    let Rectangle { width, height, .. } = view.area;
    let mut counts = vec![0u32; width * height];
    for [x, y] in sample.points().filter_map(|point| place_in(view, point)) {
        counts[y as usize * width + x as usize] += 1;
    }
    let filled = counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count));
    let densest = quantile(filled, UNSATURATED_SHARE).unwrap_or(0.0).max(2.0) as f32;
    canvas.fill(view.area, |x, y| match counts[y * width + x] {
        0 => BACKDROP,
        count => {
            let density = (count as f32).log(densest).min(1.0);
            mix(BACKDROP, INK, LONE_OPACITY + (1.0 - LONE_OPACITY) * density * density)
        }
    });
    let all = sample.points().count();
    (all - counts.iter().sum::<u32>() as usize) as f64 / all.max(1) as f64
}

/// In pixels from the corner of the view; `None` if it is outside, or under the label.
fn place_in(view: &View, point: &Point) -> Option<[f32; 2]> {
    let [x, y] = view.at(&point.position, Vector3::zeros());
    let is_shown = view.holds([x, y]) && y >= (view.area.top + LABEL_HEIGHT) as f32;
    is_shown.then_some([x - view.area.left as f32, y - view.area.top as f32])
}
