//! Areas of one colour, which cannot be matched. They are found at the coarse level, on the host for both devices.
//!
//! An area whose rim lies in one plane is a wall or a roof, and takes that plane. Any other is *void*, as the sky is. The
//! windows of its outer pixels reach across to whatever borders it, and all photos agree on that, so fusion cannot tell
//! these fringes from a surface. They are known by the void's colour instead.

use std::ops::Range;

use nalgebra::{Matrix2, Matrix3, Vector2, Vector3};
use rand::seq::IndexedRandom;
use tiepoint_core::{quantile, seeded_rng};
use tiepoint_scene::DepthPixel;

use super::plane::Plane;
use super::stage::Stage;
use crate::picture::{Coarse, Level, Pixel};
use crate::transfer::{DIRECTIONS, Pinhole};

/// A pixel is blank if it differs from each neighbour by less than so many grey levels. An area has at least so many.
const MAX_STEP: f32 = 4.0;
const MIN_AREA: usize = 30;
/// An area needs no help if a larger share of it is confirmed, or has texture at the full size.
const MAX_CONFIRMED_SHARE: f32 = 0.8;
const MAX_TEXTURED_SHARE: f32 = 0.5;
/// The rim's depth is that of the first confirmed pixel within so many steps.
const RIM_REACH: i32 = 4;
/// Planes through so many triples of the rim are tried. This share of the outline must lie within this disparity of one.
const TRIALS: usize = 40;
const MIN_PLANAR_SHARE: f32 = 0.5;
const PLANE_TOLERANCE: f64 = 0.3;
/// A plane is used up to so many standard deviations from the middle of the rim that lies in it.
const MAX_EXTRAPOLATION: f64 = 2.5;
/// An area looks void if it is bright and has this much blue chroma, has a grey level outside this range, or is this near a void's colour.
const MIN_SKY_BLUE: u8 = 136;
const UNCLIPPED: Range<u16> = 12..240;
const MAX_VOID_DIFFERENCE: f32 = 10.0;
/// It is then void unless this share of its core is confirmed.
const MAX_FRINGE_SHARE: f32 = 0.5;
/// Any other area is void if it has this share of the picture, and less than that share of its core is confirmed.
const MIN_VOID_SHARE: f32 = 0.01;
const MAX_VOID_CONFIRMED_SHARE: f32 = 0.15;
/// Fringes reach so many pixels beyond a void.
const FRINGE_REACH: usize = 4;

/// What the blank areas of a view mean for each of its coarse pixels.
pub(super) struct BlankAreas {
    /// The plane of the wall or roof that it lies on.
    pub planes: Vec<Option<Plane>>,
    /// The colour of a void at or near it, or [`Pixel::NONE`].
    pub void_colours: Vec<Pixel>,
}

/// Connected pixels that hardly differ from their neighbours.
struct Area {
    /// By their distance from the nearest pixel that is not blank.
    pixels: Vec<[i32; 2]>,
    /// The confirmed pixels around it, with their inverse depths in pixels of disparity.
    rim: Vec<Vector3<f64>>,
    /// The length of its outline, confirmed or not.
    outline: usize,
}

/// A plane with the spread of the pixels that it rests on.
struct Fit {
    centre: Vector3<f64>,
    gradient: Vector2<f64>,
    inverse_covariance: Matrix2<f64>,
}

impl BlankAreas {
    /// From the coarse `picture`, and the part of its depth map that other photos have `confirmed`.
    pub fn find(stage: &Stage, picture: &Coarse, confirmed: &[DepthPixel]) -> Self {
        let (camera, Coarse { level: picture, has_fine_texture }) = (&stage.camera, picture);
        let mut areas = areas(stage, picture, confirmed);
        areas.sort_by_key(|area| std::cmp::Reverse(area.pixels.len()));
        let lumas = picture.pixels.iter().filter(|pixel| pixel.luma != 0).map(|pixel| pixel.luma.into());
        let median_luma = quantile(lumas, 0.5).unwrap_or(0.0) as u16;
        let (mut planes, mut voids, mut void_colours) =
            (vec![None; confirmed.len()], vec![None; confirmed.len()], Vec::new());
        for area in &areas {
            let is_confirmed = |at: [i32; 2]| confirmed[camera.index(at)].is_valid();
            if share(&area.pixels, is_confirmed) > MAX_CONFIRMED_SHARE
                || share(&area.pixels, |at| has_fine_texture[camera.index(at)]) > MAX_TEXTURED_SHARE
            {
                continue;
            }
            // What looks like the sky or like a larger void may be that, seen through an opening.
            let colour = picture.at(area.pixels[area.pixels.len() / 2]);
            let looks_void = colour.chroma[0] >= MIN_SKY_BLUE && colour.luma >= median_luma
                || !UNCLIPPED.contains(&(colour.luma >> 8))
                || void_colours.iter().any(|&void| colour.difference(void) < MAX_VOID_DIFFERENCE);
            let is_large = area.pixels.len() as f32 > MIN_VOID_SHARE * confirmed.len() as f32;
            if !looks_void && let Some(fit) = area.plane() {
                area.pixels
                    .iter()
                    .for_each(|&at| planes[camera.index(at)] = fit.at(at, stage.disparity_unit.into()));
            } else if looks_void && share(area.core(), is_confirmed) < MAX_FRINGE_SHARE
                || is_large && share(area.core(), is_confirmed) < MAX_VOID_CONFIRMED_SHARE
            {
                void_colours.extend(is_large.then_some(colour));
                area.pixels.iter().for_each(|&at| voids[camera.index(at)] = Some(picture.at(at)));
            }
        }
        spread(camera, &mut voids, FRINGE_REACH, |colour| colour);
        Self { planes, void_colours: voids.into_iter().map(|colour| colour.unwrap_or(Pixel::NONE)).collect() }
    }
}

fn share(pixels: &[[i32; 2]], has: impl Fn([i32; 2]) -> bool) -> f32 {
    pixels.iter().filter(|&&at| has(at)).count() as f32 / pixels.len() as f32
}

/// The areas of a `picture`, but for small ones.
fn areas(stage: &Stage, picture: &Level, confirmed: &[DepthPixel]) -> Vec<Area> {
    let (camera, step) =
        (&stage.camera, |[x, y]: [i32; 2], [dx, dy]: [i32; 2], steps: i32| [x + steps * dx, y + steps * dy]);

    let is_blank = |at: [i32; 2]| {
        let is_alike = |other: Pixel| other.luma == 0 || picture.at(at).difference(other) < MAX_STEP;
        picture.at(at).luma != 0 && DIRECTIONS.iter().all(|&way| is_alike(picture.at(step(at, way, 1))))
    };
    let blank: Vec<bool> = camera.pixels().map(is_blank).collect();
    let mut distances: Vec<_> = blank.iter().map(|&is_blank| (!is_blank).then_some(0_u32)).collect();
    spread(camera, &mut distances, usize::MAX, |distance| distance + 1);
    let (mut is_left, mut areas) = (blank.clone(), Vec::new());
    for seed in camera.pixels() {
        if !std::mem::take(&mut is_left[camera.index(seed)]) {
            continue;
        }
        let (mut area, mut next) = (Area { pixels: vec![seed], rim: Vec::new(), outline: 0 }, 0);
        while let Some(&at) = area.pixels.get(next) {
            next += 1;
            for way in DIRECTIONS {
                let other = step(at, way, 1);
                if !camera.has(other) || !blank[camera.index(other)] {
                    let mut outwards =
                        (1..=RIM_REACH).map(|steps| step(at, way, steps)).filter(|&at| camera.has(at));
                    let found = outwards.find(|&at| confirmed[camera.index(at)].is_valid());
                    let disparity =
                        |at| f64::from(confirmed[camera.index(at)].inverse_depth / stage.disparity_unit);
                    area.rim.extend(found.map(|at| Vector2::from(at).cast().push(disparity(at))));
                    area.outline += 1;
                } else if std::mem::take(&mut is_left[camera.index(other)]) {
                    area.pixels.push(other);
                }
            }
        }
        area.pixels.sort_by_key(|&at| distances[camera.index(at)]);
        areas.extend((area.pixels.len() >= MIN_AREA).then_some(area));
    }
    areas
}

impl Area {
    /// The half that lies furthest from anything that could be matched, and so from the fringes.
    fn core(&self) -> &[[i32; 2]] {
        &self.pixels[self.pixels.len() / 2..]
    }

    /// The plane that most of its outline lies in, by RANSAC.
    fn plane(&self) -> Option<Fit> {
        let needed = (MIN_PLANAR_SHARE * self.outline as f32) as usize;
        let inliers = |plane: Vector3<f64>| {
            self.rim
                .iter()
                .filter(move |point| (point.xy().push(1.0).dot(&plane) - point.z).abs() < PLANE_TOLERANCE)
        };
        let mut random = seeded_rng(0);
        let mut trial = || {
            let triple =
                Matrix3::from_columns(&self.rim.choose_multiple_array::<_, 3>(&mut random)?).transpose();
            triple
                .remove_column(2)
                .insert_column(2, 1.0)
                .try_inverse()
                .map(|inverse| inverse * triple.column(2))
        };
        let best = (0..TRIALS)
            .take_while(|_| self.rim.len() >= needed)
            .filter_map(|_| trial())
            .max_by_key(|&plane| inliers(plane).count())?;
        let count = inliers(best).count();
        let centre = inliers(best).sum::<Vector3<f64>>() / count as f64;
        let covariance =
            inliers(best).map(|point| (point - centre) * (point - centre).transpose()).sum::<Matrix3<f64>>()
                / count as f64;
        let inverse_covariance = covariance.fixed_view::<2, 2>(0, 0).try_inverse()?;
        (count >= needed).then(|| Fit {
            centre,
            gradient: inverse_covariance * covariance.column(2).xy(),
            inverse_covariance,
        })
    }
}

impl Fit {
    /// For a pixel, with this inverse depth as the `unit` of disparity.
    fn at(&self, at: [i32; 2], unit: f64) -> Option<Plane> {
        let offset = Vector2::from(at).cast() - self.centre.xy();
        let inverse_depth = ((self.centre.z + self.gradient.dot(&offset)) * unit) as f32;
        let is_spanned = offset.dot(&(self.inverse_covariance * offset)) < MAX_EXTRAPOLATION.powi(2);
        is_spanned.then(|| Plane { inverse_depth, gradient: (self.gradient * unit).cast() })
    }
}

/// Carries the `values` outwards to the pixels that have none, for so many `steps`. Each step changes them by `next`.
fn spread<T: Copy>(camera: &Pinhole, values: &mut [Option<T>], steps: usize, next: impl Fn(T) -> T) {
    let mut front: Vec<_> = camera.pixels().filter_map(|at| Some((at, values[camera.index(at)]?))).collect();
    for _ in 0..steps {
        for ([x, y], value) in std::mem::take(&mut front) {
            for other in DIRECTIONS.map(|[across, down]| [x + across, y + down]) {
                if camera.has(other) && values[camera.index(other)].is_none() {
                    front.push((other, *values[camera.index(other)].insert(next(value))));
                }
            }
        }
        if front.is_empty() {
            return;
        }
    }
}
