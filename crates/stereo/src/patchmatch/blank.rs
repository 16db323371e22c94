//! Areas of one colour, which cannot be matched. They are found at the coarse level, on the host for both devices.
//!
//! An area whose rim lies in one plane is a wall or a roof, and takes that plane. Any other is *void*, as the sky is. The
//! windows of its outer pixels reach across to whatever borders it, and all photos agree on that, so fusion cannot tell
//! these fringes from a surface. They are known by the void's colour instead.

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
/// An area looks void if it is bright and has this much blue chroma, has this grey level, or is this near a void's colour.
const MIN_SKY_BLUE: u8 = 136;
const MIN_CLIPPED_LEVEL: u16 = 240;
const MAX_VOID_DIFFERENCE: f32 = 10.0;
/// It is then void unless more than this share of it is confirmed, which is more than its fringes.
const MAX_FRINGE_SHARE: f32 = 0.5;
/// Any other area is void if it has this share of the picture, and less than that share of it is confirmed.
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
        let (mut planes, mut voids, mut void_colours) = (vec![None; confirmed.len()], Vec::new(), Vec::new());
        for area in &areas {
            let share = |has: &dyn Fn(usize) -> bool| {
                area.pixels.iter().filter(|&&at| has(camera.index(at))).count() as f32
                    / area.pixels.len() as f32
            };
            let confirmed_share = share(&|index| confirmed[index].is_valid());
            if confirmed_share > MAX_CONFIRMED_SHARE
                || share(&|index| has_fine_texture[index]) > MAX_TEXTURED_SHARE
            {
                continue;
            }
            // What looks like the sky or like a larger void may be that, seen through an opening.
            let colour = picture.at(area.pixels[area.pixels.len() / 2]);
            let looks_void = colour.chroma[0] >= MIN_SKY_BLUE && colour.luma >= median_luma
                || colour.luma >> 8 >= MIN_CLIPPED_LEVEL
                || void_colours.iter().any(|&void| colour.difference(void) < MAX_VOID_DIFFERENCE);
            let is_large = area.pixels.len() as f32 > MIN_VOID_SHARE * confirmed.len() as f32;
            if !looks_void && let Some(fit) = area.plane() {
                area.pixels
                    .iter()
                    .for_each(|&at| planes[camera.index(at)] = fit.at(at, stage.disparity_unit.into()));
            } else if looks_void && confirmed_share < MAX_FRINGE_SHARE
                || is_large && confirmed_share < MAX_VOID_CONFIRMED_SHARE
            {
                void_colours.extend(is_large.then_some(colour));
                voids.extend(&area.pixels);
            }
        }
        Self { planes, void_colours: spread(camera, picture, voids) }
    }
}

/// The areas of a `picture`, but for small ones.
fn areas(stage: &Stage, picture: &Level, confirmed: &[DepthPixel]) -> Vec<Area> {
    let (camera, step) =
        (&stage.camera, |[x, y]: [i32; 2], [dx, dy]: [i32; 2], steps: i32| [x + steps * dx, y + steps * dy]);

    let all = (0..camera.size[1]).flat_map(|y| (0..camera.size[0]).map(move |x| [x, y]));
    let is_blank = |at: [i32; 2]| {
        let is_alike = |other: Pixel| other.luma == 0 || picture.at(at).difference(other) < MAX_STEP;
        picture.at(at).luma != 0 && DIRECTIONS.iter().all(|&way| is_alike(picture.at(step(at, way, 1))))
    };
    let blank: Vec<bool> = all.clone().map(is_blank).collect();
    let (mut is_left, mut areas) = (blank.clone(), Vec::new());
    for seed in all {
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
        areas.extend((area.pixels.len() >= MIN_AREA).then_some(area));
    }
    areas
}

impl Area {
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

/// The colours of the `voids`, carried outwards for as far as their fringes reach.
fn spread(camera: &Pinhole, picture: &Level, mut front: Vec<[i32; 2]>) -> Vec<Pixel> {
    let mut colours = vec![Pixel::NONE; camera.pixel_count()];
    front.iter().for_each(|&at| colours[camera.index(at)] = picture.at(at));
    for _ in 0..FRINGE_REACH {
        for [x, y] in std::mem::take(&mut front) {
            for other in DIRECTIONS.map(|[dx, dy]| [x + dx, y + dy]) {
                if camera.has(other) && colours[camera.index(other)] == Pixel::NONE {
                    colours[camera.index(other)] = colours[camera.index([x, y])];
                    front.push(other);
                }
            }
        }
    }
    colours
}
