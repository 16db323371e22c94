//! Which correspondences are the ground's, where more than one motion shows.
//!
//! There are three kinds of evidence. The texture beside strong edges reveals `cloud`, even if no correspondence is on the
//! ground. Correspondences that fall into distinct layers reveal any second motion; then the ground is told by its
//! darkness, by the georeferencing, or by holding nearly all correspondences, and otherwise the pair is refused. Between
//! georeferenced scenes, a motion that changes with `brightness` reveals soft cloud at many heights.

use bytemuck::Zeroable;
use nalgebra::{Matrix3, Vector2};
use rayon::prelude::*;
use tiepoint_core::{Context, Error, RefusalKind, Result, quantile};

use super::Scenes;
use super::background::Background;
use super::brightness::{self, Split};
use super::cloud::Cloud;
use super::guess::Guess;
use super::search::{Agreed, Search};
use super::view::{Level, View};
use crate::correlation::PATCH_RADIUS;
use crate::geometry::{Field, Layer, Match, ModelKind, Problem, median, spread};
use crate::pair::correspondence::{Correspondence, in_frame};
use crate::pair::route::EXPLAINED;
use crate::pair::{Maps, MatchOptions, Method, PairMatch, verdict};

/// Cloud is sought at this many correspondences with the most contrast, out of `SURVEYED`.
const EDGES: usize = 64;
const SURVEYED: usize = 2000;
/// The levels around a correspondence are sampled at this many places each way from it.
const LEVEL_SAMPLES: i32 = 2;
/// A layer is darker than another if they overlap by less than this share of each one's correspondences.
const OVERLAP_IN_BRIGHTNESS: f64 = 0.1;
/// A motion is that of the georeferencing if it is within this many pixels of it. Cloud seldom is by chance.
const AS_PLACED: f64 = 0.3;
/// A model that was found on whole images is the ground's if it has no larger share of other points.
const STRAYS: f64 = 0.01;
/// Two photos of a plane are a distant view, as scenes are, if one affine model holds this share of their matches.
const DISTANT: f64 = 0.4;

/// What is known of the motions before the tiles are searched.
#[derive(Default)]
pub struct Motions {
    pub cloud: Option<Cloud>,
    /// Correspondences on the ground, if the pair's strongest motion may be another.
    pub ground: Option<Vec<Correspondence>>,
}

/// Whether the user has said that several motions are those of a scene's depth.
pub fn may_have_depth(maps: &Maps, options: &MatchOptions) -> bool {
    options.model == Some(ModelKind::Fundamental) && !maps.both_placed()
}

/// Whether a `pair` that was matched whole may be of scenes, and so needs examining for a second motion.
pub fn is_distant_view(context: &Context, pair: &PairMatch, maps: &Maps, options: &MatchOptions) -> bool {
    let by_content = || {
        let (frame, matches) = (&pair.field.frame, &pair.candidates[..]);
        match &(Problem { simd: context.simd(), frame, matches, seed: options.seed })
            .layers(verdict::MIN_SUPPORT)[..]
        {
            [] => false,
            [only] if pair.model.kind == ModelKind::Homography => {
                only.members.len() as f64 > DISTANT * matches.len() as f64
            }
            [_] => pair.model.kind.is_planar(),
            _ => true,
        }
    };
    !may_have_depth(maps, options) && (maps.both_placed() || by_content())
}

impl Scenes<'_> {
    /// Examines a `pair` that was matched whole. If nothing is found, its points are the ground's.
    pub fn motions(&self, pair: &PairMatch) -> Result<Motions> {
        let points: Vec<Correspondence> = pair
            .tie_points
            .iter()
            .map(|point| correspondence_between(point.a.into(), point.b.into()))
            .collect();
        let as_correspondence =
            |seen: &Match| correspondence_between(self.frame.pixels(0, seen.a), self.frame.pixels(1, seen.b));
        let candidates: Vec<Correspondence> = pair.candidates.iter().map(as_correspondence).collect();
        let layers = self.layers(&candidates);
        let cloud = self.find_cloud(&points, &layers)?;
        if cloud.is_some() {
            return Ok(Motions { cloud, ground: None });
        }
        if layers.len() < 2 {
            return Ok(Motions {
                cloud: None,
                ground: self.split_by_brightness(&points).map(|split| split.dark),
            });
        }
        let ground = self.choose(&candidates, &layers)?;
        let strays = points.len() - self.nearest_to(ground, &layers, &points).len();
        let members = || layers[ground].members.iter().map(|&index| candidates[index]).collect();
        Ok(Motions { cloud: None, ground: (strays as f64 > STRAYS * points.len() as f64).then(members) })
    }

    /// What `search` has `found`, without the correspondences that are not on the ground, and a warning if there were any.
    pub fn on_ground(
        &self,
        search: &Search,
        mut found: Agreed,
        known: Option<Cloud>,
    ) -> Result<(Agreed, Option<String>)> {
        let mut warning = None;
        let mut layers = self.layers(&found.found.correspondences);
        if let Some(cloud) = self.find_cloud(&found.found.correspondences, &layers)?.or(known) {
            found = self.under_cloud(search, found, &cloud, &layers)?;
            let [drifting, _] = self.describe_witnesses(&cloud);
            warning =
                Some(format!("drifting cloud or its shadow was left out; by it, B would move by {drifting}"));
            layers = self.layers(&found.found.correspondences);
        }
        if layers.len() > 1 {
            let correspondences = &found.found.correspondences;
            let ground = self.choose(correspondences, &layers)?;
            let other = self.describe_layer(correspondences, &layers[usize::from(ground == 0)]);
            warning.get_or_insert(format!("a second motion was left out; by it, B would move by {other}"));
            found.keep(self.nearest_to(ground, &layers, correspondences));
        }
        if let Some(Split { bright, dark, is_ground }) =
            self.split_by_brightness(&found.found.correspondences)
        {
            let motions = [self.describe(&bright), self.describe(&dark)];
            if !is_ground {
                let cause = "the brighter parts move otherwise than the darker, as cloud does, and too little ground is clear to match";
                return Err(self.refusal(&motions, cause));
            }
            warning
                .get_or_insert(format!("drifting cloud was left out; by it, B would move by {}", motions[0]));
            found.keep(dark);
        }
        Ok((found, warning))
    }

    /// The motion that the georeferencing gives, if both scenes have one.
    fn as_placed(&self) -> Option<Field> {
        self.maps.b_from_a().map(|b_from_a| self.affine_field(&b_from_a))
    }

    fn affine_field(&self, b_from_a: &Matrix3<f64>) -> Field {
        Field::plain(self.frame, self.frame.affine(b_from_a))
    }

    fn split_by_brightness(&self, correspondences: &[Correspondence]) -> Option<Split> {
        brightness::split(&self.as_placed()?, correspondences, |correspondence| {
            self.levels_around(correspondence)[1]
        })
    }

    fn layers(&self, correspondences: &[Correspondence]) -> Vec<Layer> {
        let matches = in_frame(&self.frame, correspondences);
        Problem { simd: self.context.simd(), frame: &self.frame, matches: &matches, seed: self.options.seed }
            .layers(verdict::MIN_SUPPORT)
    }

    fn find_cloud(&self, correspondences: &[Correspondence], layers: &[Layer]) -> Result<Option<Cloud>> {
        let Some(first) = layers.first() else { return Ok(None) };
        let mut edges: Vec<(f32, Correspondence)> = Vec::from_iter(spread(correspondences, SURVEYED))
            .into_par_iter()
            .with_min_len(1 << 7)
            .map(|correspondence| (self.levels_around(&correspondence), correspondence))
            .map(|([low, high], correspondence)| (high - low, correspondence))
            .collect();
        edges.sort_by(|one, other| other.0.total_cmp(&one.0));
        let edges: Vec<Correspondence> =
            edges.into_iter().take(EDGES).map(|(_, correspondence)| correspondence).collect();
        let field = Field::plain(self.frame, first.fit);
        let level = Level::new(self.context, self.bands.map(View::full), &field, 1);
        let in_wide_windows = || self.cloud_before_background(&level, correspondences, &edges);
        self.context.stage("verify", || Cloud::find(&level, &edges, in_wide_windows))
    }

    fn cloud_before_background(
        &self,
        level: &Level,
        correspondences: &[Correspondence],
        edges: &[Correspondence],
    ) -> Result<Option<Cloud>> {
        let through_correspondences = Guess::of_correspondences(self, correspondences).field;
        // Without georeferencing, two bands or frames of one pass mostly differ by a translation.
        let placed = self.as_placed().unwrap_or_else(|| self.affine_field(&Matrix3::identity()));
        let prior = placed.centred_on(&in_frame(&self.frame, edges));
        let background =
            Background::find(&Level { field: &through_correspondences, ..*level }, &prior, edges)?;
        background.map_or(Ok(None), |background| Cloud::before(level, edges, &background))
    }

    /// The correspondences on the ground between `cloud`: from those that were `found` if they are most, else also by a new
    /// search with the cloud masked.
    fn under_cloud(
        &self,
        search: &Search,
        mut found: Agreed,
        cloud: &Cloud,
        layers: &[Layer],
    ) -> Result<Agreed> {
        let [drifting, still] =
            [0, 1].map(|side| Vec::from_iter(cloud.witnesses.iter().map(|both| both[side])));
        let refusal = |cause| self.refusal(&self.describe_witnesses(cloud), cause);
        if self.is_as_placed(&drifting) {
            return Err(refusal(
                "the georeferencing agrees with the first, but that looks like cloud over the second",
            ));
        }
        let base = layers
            .first()
            .map_or_else(|| Guess::of_correspondences(self, &still).field.base, |first| first.fit);
        let field = Field::plain(self.frame, base);
        let level = Level::new(self.context, self.bands.map(View::full), &field, 1);
        let all = found.found.correspondences.len();
        let on_ground = |found: &Agreed, were_masked: bool| {
            let correspondences = self
                .context
                .stage("verify", || cloud.on_ground(&level, &found.found.correspondences, were_masked))?;
            search.agreeing(&level, self.frame.pixel_size(0), &correspondences)
        };
        found.keep(on_ground(&found, false)?);
        if 2 * found.found.correspondences.len() < all {
            let guess = Guess::parallel_to(&field, &[still, found.found.correspondences.clone()].concat());
            if let Some(mut again) = self.search_masked(search, &guess, cloud)? {
                again.keep(on_ground(&again, true)?);
                found = std::cmp::max_by_key(found, again, |found| found.found.correspondences.len());
            }
        }
        if found.found.correspondences.len() < search.least_support(&level) {
            return Err(refusal(
                "the first is drifting cloud or its shadow, and too little ground is clear to match",
            ));
        }
        Ok(found)
    }

    fn search_masked(&self, search: &Search, guess: &Guess, cloud: &Cloud) -> Result<Option<Agreed>> {
        let masks = [0, 1].map(|side| cloud.mask(self.bands, side));
        let views = [0, 1].map(|side| {
            let mut band = self.bands[side];
            if let Some(mask) = &masks[side] {
                band.mask = Some(mask);
            }
            View::local(band)
        });
        let level = Level::new(self.context, views, &guess.field, 1);
        let search = Search { radius: guess.radius(&level).0, ..search.clone() };
        verdict::unless_refused(search.run(&level, self.frame.pixel_size(0)))
    }

    /// Which of two or more `layers` is the ground.
    fn choose(&self, correspondences: &[Correspondence], layers: &[Layer]) -> Result<usize> {
        let members =
            |layer: &Layer| Vec::from_iter(layer.members.iter().map(|&index| correspondences[index]));
        let brightness = |layer: &Layer| {
            let highs = Vec::from_iter(
                members(layer).iter().map(|correspondence| f64::from(self.levels_around(correspondence)[1])),
            );
            [OVERLAP_IN_BRIGHTNESS, 1.0 - OVERLAP_IN_BRIGHTNESS]
                .map(|share| quantile(highs.iter().copied(), share))
        };
        let (ranges, indices) = (Vec::from_iter(layers.iter().map(brightness)), || 0..layers.len());
        let all: usize = layers.iter().map(|layer| layer.members.len()).sum();
        let darkest =
            indices().find(|&own| indices().all(|other| other == own || ranges[own][1] < ranges[other][0]));
        let placed = layers.iter().position(|layer| self.is_as_placed(&members(layer)));
        let major = layers.iter().position(|layer| layer.members.len() as f64 > EXPLAINED * all as f64);
        // In a photo, a dark thing may pass before a bright background.
        let are_scenes = self.maps.both_placed() || self.options.method == Method::Ncc;
        let ground = match (if are_scenes { darkest.or(major) } else { major.or(darkest) }, placed) {
            (Some(by_content), Some(placed)) => (by_content == placed).then_some(placed),
            (by_content, placed) => by_content.or(placed),
        };
        let motions =
            || Vec::from_iter(layers.iter().map(|layer| self.describe_layer(correspondences, layer)));
        ground.ok_or_else(|| self.refusal(&motions(), "nothing tells which is the ground's"))
    }

    /// Those of `correspondences` that are nearer to the layer `ground` than to any other.
    fn nearest_to(
        &self,
        ground: usize,
        layers: &[Layer],
        correspondences: &[Correspondence],
    ) -> Vec<Correspondence> {
        let is_nearest = |miss: Vector2<f64>| {
            layers.iter().all(|other| (miss - (other.offset - layers[ground].offset)).norm() >= miss.norm())
        };
        let misses = in_frame(&self.frame, correspondences)
            .into_iter()
            .map(|seen| seen.b - layers[ground].fit.transfer(seen.a));
        correspondences
            .iter()
            .zip(misses)
            .filter(|(_, miss)| is_nearest(*miss))
            .map(|(correspondence, _)| *correspondence)
            .collect()
    }

    /// The least and the greatest grey level of A's overview over a correspondence's patch.
    fn levels_around(&self, correspondence: &Correspondence) -> [f32; 2] {
        let (grey, factor) = (&self.greys[0], self.overviews[0].factor as f32);
        let step = (PATCH_RADIUS as f32 / LEVEL_SAMPLES as f32 / factor).max(1.0);
        let along = |axis: usize| {
            let at = move |sample: i32| (correspondence.a[axis] + 0.5) / factor + sample as f32 * step;
            (-LEVEL_SAMPLES..=LEVEL_SAMPLES)
                .map(move |sample| (at(sample) as usize).min(grey.size()[axis] - 1))
        };
        let levels = along(1).flat_map(|y| along(0).map(move |x| grey.level(x, y)));
        levels
            .fold([f32::INFINITY, f32::NEG_INFINITY], |[low, high], level| [low.min(level), high.max(level)])
    }

    /// Whether `correspondences` move as the georeferencing says.
    fn is_as_placed(&self, correspondences: &[Correspondence]) -> bool {
        self.as_placed().is_some_and(|placed| {
            placed.median_miss(&in_frame(&self.frame, correspondences)).norm()
                < AS_PLACED * placed.coarser_pixel()
        })
    }

    fn refusal(&self, motions: &[String], cause: &str) -> Error {
        RefusalKind::SeveralMotions.error(format!(
            "the images show more than one motion: B moves by {}; {cause}. Leave out what is not ground with --mask and --mask-b, \
             or use --model fundamental for photos of a scene with depth",
            motions.join(", or by ")
        ))
    }

    fn describe_witnesses(&self, cloud: &Cloud) -> [String; 2] {
        [0, 1].map(|side| self.describe(&Vec::from_iter(cloud.witnesses.iter().map(|both| both[side]))))
    }

    fn describe_layer(&self, correspondences: &[Correspondence], layer: &Layer) -> String {
        let members = Vec::from_iter(layer.members.iter().map(|&index| correspondences[index]));
        format!("{} at {} points", self.describe(&members), members.len())
    }

    /// What takes B onto A by `correspondences`: on the map, or else in pixels.
    fn describe(&self, correspondences: &[Correspondence]) -> String {
        let on_map = self.maps.shift(
            correspondences
                .iter()
                .map(|correspondence| [correspondence.a, correspondence.b].map(|point| point.cast().into())),
        );
        let in_pixels = || {
            let shift = median(
                correspondences.iter().map(|correspondence| (correspondence.a - correspondence.b).cast()),
            );
            format!("{:+.1} in x and {:+.1} in y (px)", shift.x, shift.y)
        };
        on_map.map_or_else(in_pixels, |shift| shift.to_string())
    }
}

fn correspondence_between(a: Vector2<f64>, b: Vector2<f64>) -> Correspondence {
    Correspondence { a: a.cast(), b: b.cast(), ..Correspondence::zeroed() }
}
