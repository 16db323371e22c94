//! A scene at a reduced size, and two such views with the rough map between them.

use std::borrow::Cow;

use nalgebra::{Matrix2, Vector2};
use rayon::prelude::*;
use tiepoint_core::{Context, Result};
use tiepoint_image::bilinear::Cell;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Band, Gaps, GreyPlane, Image, SampleType, Samples};

use super::texture::Chip;
use crate::geometry::Field;
use crate::levels::Pairing;
use crate::pair::correspondence::Correspondence;

/// The rough map's Jacobian is taken over this many pixels each way, which evens out its noise.
const JACOBIAN_SPAN: f64 = 24.0;
/// The rough map is sampled at this many places along each axis, to find what overlaps.
const LATTICE: usize = 33;
/// A tile's window in B is at most this many pixels from its middle, however wild the map.
const MAX_HALF_WINDOW: f64 = 3000.0;
/// The same for a chip.
const MAX_HALF_CHIP: f64 = 260.0;
/// A warped chip follows the map exactly at every so many pixels, and linearly in between.
const WARP_STEP: f64 = 8.0;

/// A whole band at a size that fits in memory.
#[doc(hidden)]
pub struct Overview<'a> {
    /// The means of squares of the band.
    pub image: Cow<'a, Image>,
    /// Their side.
    pub factor: usize,
}

impl<'a> Overview<'a> {
    /// With about `pixels` at the most.
    pub fn of(band: &Band<'a>, pixels: usize) -> Result<Self> {
        let [width, height] = band.size(1);
        let factor =
            (((width * height) as f64 / pixels as f64).sqrt().ceil() as usize).min(width).min(height);
        if factor == 1 {
            return Ok(Self { image: band.whole()?, factor });
        }
        let mut image = band.read(Rect { start: [0, 0], end: band.size(factor) }, factor)?;
        // Bytes need no stretch, and are a quarter as much to upload.
        if let (SampleType::U8, Samples::F32(means)) = (band.source.header().sample_type, image.samples())
            && !means
                .par_chunks(1 << 18)
                .any(|means| means.iter().fold(false, |gaps, mean| gaps | mean.is_nan()))
        {
            let bytes = means.par_iter().with_min_len(1 << 16).map(|mean| (mean + 0.5) as u8);
            image = Image::new(image.width(), image.height(), 1, bytes.collect())?;
        }
        Ok(Self { image: Cow::Owned(image), factor })
    }

    pub(super) fn view(&self) -> View<'_> {
        View { band: Band::of(&*self.image), factor: 1, scale: self.factor, is_scene: false }
    }
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    band: Band<'a>,
    /// The reduction of `band`.
    factor: usize,
    /// Pixels of the scene to one of the view.
    pub scale: usize,
    /// Whether `band` is the scene itself, as workers can read it.
    is_scene: bool,
}

impl<'a> View<'a> {
    pub fn full(band: Band<'a>) -> Self {
        Self { band, factor: 1, scale: 1, is_scene: true }
    }

    /// Of a band with a mask that only this process has.
    pub fn local(band: Band<'a>) -> Self {
        Self { is_scene: false, ..Self::full(band) }
    }

    pub fn reduced(self, factor: usize) -> Self {
        Self { factor: self.factor * factor, scale: self.scale * factor, ..self }
    }

    pub fn size(&self) -> [usize; 2] {
        self.band.size(self.factor)
    }

    pub fn in_scene(&self, point: Vector2<f64>) -> Vector2<f64> {
        (point.add_scalar(0.5) * self.scale as f64).add_scalar(-0.5)
    }

    fn in_view(&self, point: Vector2<f64>) -> Vector2<f64> {
        (point.add_scalar(0.5) / self.scale as f64).add_scalar(-0.5)
    }
}

/// Views of A and B with pixels of about one size on the ground.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    pub context: &'a Context,
    pub views: [View<'a>; 2],
    /// Between the scenes' own pixels.
    pub field: &'a Field,
}

impl<'a> Level<'a> {
    /// Reduces the finer of `views`, and then both by `factor`.
    pub fn new(context: &'a Context, views: [View<'a>; 2], field: &'a Field, factor: usize) -> Self {
        let zoom = field.base.zoom() * views[0].scale as f64 / views[1].scale as f64;
        let [a, b] = [zoom.recip(), zoom].map(|zoom| (zoom.round() as usize).clamp(1, 1 << 12) * factor);
        Self { context, views: [views[0].reduced(a), views[1].reduced(b)], field }
    }

    /// How much each scene is reduced; `None` for a level of overviews.
    pub fn reductions(&self) -> Option<[usize; 2]> {
        self.views.iter().all(|view| view.is_scene).then(|| self.views.map(|view| view.factor))
    }

    fn map(&self, a: Vector2<f64>) -> Vector2<f64> {
        self.views[1].in_view(self.field.in_pixels(self.views[0].in_scene(a)))
    }

    /// Takes a step at `a` in A's view to a step in B's.
    fn jacobian(&self, a: Vector2<f64>) -> Matrix2<f64> {
        let along =
            |axis: Vector2<f64>| self.map(a + axis * JACOBIAN_SPAN) - self.map(a - axis * JACOBIAN_SPAN);
        Matrix2::from_columns(&[Vector2::x(), Vector2::y()].map(along)) / (2.0 * JACOBIAN_SPAN)
    }

    /// `correspondence`, with its place in B moved by what corresponds to `offset` in A's view.
    pub fn moved(&self, correspondence: &Correspondence, offset: Vector2<f64>) -> Correspondence {
        let step = self.jacobian(self.views[0].in_view(correspondence.a.cast()))
            * offset
            * self.views[1].scale as f64;
        Correspondence { b: correspondence.b + step.cast(), ..*correspondence }
    }

    /// The offset that moves `correspondence` onto the map.
    pub fn offset_to_map(&self, correspondence: &Correspondence) -> Vector2<f64> {
        let a = self.views[0].in_view(correspondence.a.cast());
        let miss = self.map(a) - self.views[1].in_view(correspondence.b.cast());
        self.jacobian(a).try_inverse().unwrap_or_default() * miss
    }

    /// What one side shows within `radius` pixels of A's view around `correspondence`.
    pub fn chip(&self, side: usize, correspondence: &Correspondence, radius: usize) -> Result<Chip> {
        let (view, a) = (self.views[side], self.views[0].in_view(correspondence.a.cast()));
        let steps = if side == 0 { Matrix2::identity() } else { self.jacobian(a) };
        let centre = view.in_view(correspondence.point(side).cast()) + steps * (a.map(f64::round) - a);
        let reach = (steps.abs().column_sum() * radius as f64).map(|reach| reach.min(MAX_HALF_CHIP) + 2.0);
        // The casts saturate.
        let [start, end] =
            [centre - reach, centre + reach].map(|corner| [corner.x as usize, corner.y as usize]);
        let Some(window) = Rect { start, end }.intersection(Rect { start: [0, 0], end: view.size() }) else {
            return Ok(Chip::sampled(radius, |_| f32::NAN));
        };
        let (values, centre) =
            (view.band.values(window, view.factor)?, centre - Vector2::from(window.start).cast());
        Ok(Chip::sampled(radius, |step| bilinear(&values, window.size(), centre + steps * step)))
    }

    /// What the map takes from B for the pixels within `radius` of `correspondence`'s place in A's view.
    pub fn warped_chip(&self, correspondence: &Correspondence, radius: usize) -> Result<Chip> {
        let (view, centre) = (self.views[1], self.views[0].in_view(correspondence.a.cast()).map(f64::round));
        let [start, end] = [-1.0, 1.0].map(|way| centre.map(|at| (at + way * radius as f64) as usize).into());
        let Some(window) = self.window(Rect { start, end }, WARP_STEP) else {
            return Ok(Chip::sampled(radius, |_| f32::NAN));
        };
        let (values, origin) = (view.band.values(window, view.factor)?, Vector2::from(window.start).cast());
        let (corner, nodes) = (centre.add_scalar(-(radius as f64)), 2 * radius / WARP_STEP as usize + 2);
        let node = |index: usize| Vector2::new(index % nodes, index / nodes).cast() * WARP_STEP;
        let places = Vec::from_iter((0..nodes * nodes).map(|index| self.map(corner + node(index)) - origin));
        let [xs, ys] = [0, 1].map(|axis| Vec::from_iter(places.iter().map(|place| place[axis] as f32)));
        Ok(Chip::sampled(radius, |step| {
            let among_nodes = step.add_scalar(radius as f64) / WARP_STEP;
            let place = [&xs, &ys].map(|along| f64::from(bilinear(along, [nodes; 2], among_nodes)));
            bilinear(&values, window.size(), place.into())
        }))
    }

    fn lattice(&self, area: Rect) -> impl Iterator<Item = Vector2<f64>> {
        let at = move |axis: usize, step: usize| {
            area.start[axis] as f64 + (area.size()[axis] * step) as f64 / (LATTICE - 1) as f64
        };
        (0..LATTICE * LATTICE)
            .map(move |index| self.map(Vector2::new(at(0, index % LATTICE), at(1, index / LATTICE))))
    }

    /// The pixels of B that `area` of A shows, and `margin` more; `None` if there are none.
    pub fn window(&self, area: Rect, margin: f64) -> Option<Rect> {
        let middle = self.map(Vector2::from_fn(|axis, _| (area.start[axis] + area.end[axis]) as f64 / 2.0));
        let (low, high) = self
            .lattice(area)
            .fold((middle, middle), |(low, high), point| (low.inf(&point), high.sup(&point)));
        let (low, high) =
            (low.sup(&middle.add_scalar(-MAX_HALF_WINDOW)), high.inf(&middle.add_scalar(MAX_HALF_WINDOW)));
        let [start, end] = [low.add_scalar(-margin), high.add_scalar(margin)]
            .map(|corner| [0, 1].map(|axis| (corner[axis] as usize).min(self.views[1].size()[axis])));
        (start[0] < end[0] && start[1] < end[1]).then_some(Rect { start, end })
    }

    /// About how many pixels of A lie in B.
    pub fn overlap(&self) -> f64 {
        let [in_a, in_b] = self.views.map(|view| view.size());
        let inside =
            |point: &Vector2<f64>| (0..2).all(|axis| (0.0..in_b[axis] as f64).contains(&point[axis]));
        // Half a place more, for a small B between the lattice's points.
        let share = (self.lattice(Rect { start: [0, 0], end: in_a }).filter(inside).count() as f64 + 0.5)
            / (LATTICE * LATTICE) as f64;
        (share.min(1.0) * (in_a[0] * in_a[1]) as f64).min(2.0 * (in_b[0] * in_b[1]) as f64)
    }
}

/// NaN outside `values`.
fn bilinear(values: &[f32], size: [usize; 2], at: Vector2<f64>) -> f32 {
    Cell::inside(size, at.cast().into()).map_or(f32::NAN, |cell| cell.sample(values))
}

/// A window of each view.
pub struct Windows<'a> {
    pub level: &'a Level<'a>,
    windows: [Rect; 2],
    origins: [Vector2<f64>; 2],
}

impl<'a> Windows<'a> {
    pub fn new(level: &'a Level<'a>, windows: [Rect; 2]) -> Self {
        Self { level, windows, origins: windows.map(|window| Vector2::from(window.start).cast()) }
    }

    pub fn read(&self, side: usize) -> Result<Image> {
        self.level.views[side].band.read(self.windows[side], self.level.views[side].factor)
    }

    /// With narrow gaps bridged, and NaN in the others.
    pub fn upload(&self, side: usize) -> Result<(GreyPlane, Gaps)> {
        let View { band, factor, .. } = self.level.views[side];
        band.upload_bridged(self.level.context, self.windows[side], factor)
    }

    /// Where the rough map puts the surroundings of a point, from window to window.
    pub fn pairing(&self, from: Vector2<f32>) -> Pairing {
        let a = from.cast() + self.origins[0];
        Pairing {
            from,
            to: (self.level.map(a) - self.origins[1]).cast(),
            affine: self.level.jacobian(a).cast(),
        }
    }

    /// A correspondence between the windows, as one between the scenes.
    pub fn in_scenes(&self, correspondence: Correspondence) -> Correspondence {
        let views = &self.level.views;
        let [a, b] = [0, 1]
            .map(|side| views[side].in_scene(correspondence.point(side).cast() + self.origins[side]).cast());
        Correspondence {
            a,
            b,
            similarity: correspondence.similarity * (views[1].scale as f32 / views[0].scale as f32),
            ..correspondence
        }
    }
}
