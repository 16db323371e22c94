//! The control list and the scale bars.

use std::collections::HashMap;
use std::path::Path;

use nalgebra::Vector2;
use tiepoint_io::{ListedMark, ListedPoint, PhotoFile};
use tiepoint_scene::SparseModel;
use tiepoint_sfm::map::{
    Capture, Mark, MarkedPoint, Place, ScaleBar, consistent_marks, spans_plane, too_little_control,
};

use super::systems::Source;
use super::{MapOptions, about};
use crate::{Error, Result};

/// WebODM takes a point whose name starts so for a check point.
const CHECK_PREFIX: &str = "CHK-";
/// If more than this share of the marks lie outside their photos, the list is for photos of another size.
const MAX_SHARE_OUTSIDE: f64 = 0.25;

#[derive(Default)]
pub struct Control {
    /// With one place for each point.
    pub source: Option<Source>,
    pub bars: Vec<ScaleBar>,
    points: Vec<ListedPoint>,
    /// Whether each is a check point.
    checks: Vec<bool>,
    /// The list's own warnings.
    remarks: Vec<String>,
}

impl Control {
    pub fn read(
        options: &MapOptions,
        photos: &[PhotoFile],
        names: &[&str],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let Some(path) = &options.gcp else { return Ok(Self::default()) };
        let list = tiepoint_io::read_gcp_list(path, names)?;
        warnings.extend(about(path, &list.warnings));
        require_inside(path, &list.points, photos)?;
        let names: Vec<&str> = list.points.iter().map(|point| point.name.as_str()).collect();
        let wanted: Vec<&str> = options.check_points.iter().map(|name| name.trim()).collect();
        if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
            let problem =
                format!("has no point {unknown:?} for --check-points; its points are {}", names.join(", "));
            return Err(Error::file(path, problem));
        }
        let mut bars = Vec::new();
        if let Some(path) = &options.scale_bars {
            let (listed, remarks) = tiepoint_io::read_scale_bars(path, &names)?;
            warnings.extend(about(path, &remarks));
            bars.extend(listed.iter().map(|bar| ScaleBar {
                points: bar.points,
                length: bar.length,
                deviation: bar.deviation,
            }));
        }
        let checks =
            names.iter().map(|name| wanted.contains(name) || name.starts_with(CHECK_PREFIX)).collect();
        let places =
            list.points.iter().map(|point| Some(Place { horizontal: point.place?, height: point.height }));
        let source = Source::new(Some(path.clone()), list.system, places.collect());
        Ok(Self { source, bars, points: list.points, checks, remarks: list.warnings })
    }

    /// Fails unless the control can place a block on its own.
    pub fn require_datum(&self) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        let usable =
            (0..self.points.len()).filter(|&index| !self.checks[index] && self.points[index].marks.len() > 1);
        let places = usable.filter_map(|index| source.places[index]).filter(|place| place.height.is_some());
        if spans_plane(places.clone().map(|place| place.or_height(0.0).into())) {
            return Ok(());
        }
        let causes = [too_little_control(places.count())].into_iter().chain(self.remarks.iter().cloned());
        Err(source.error(Vec::from_iter(causes).join("; ")))
    }

    /// The points with their marks in a `model`, which has these `images` for the photos.
    ///
    /// Programs differ on whether marks count in the stored pixels or in those that the Orientation tag turns upright. The
    /// reading under which more of them agree is taken.
    pub fn points(
        &self,
        model: &SparseModel,
        images: &HashMap<usize, usize>,
        captures: &[Capture],
    ) -> Vec<MarkedPoint> {
        let read = |are_upright: bool| {
            let mark = |mark: &ListedMark| {
                let image = *images.get(&mark.photo)?;
                let (size, down) = (model.camera_of(image).size(), captures[image].down);
                Some(Mark {
                    image,
                    pixel: stored(
                        Vector2::from(mark.pixel).add_scalar(0.5),
                        size,
                        down.filter(|_| are_upright),
                    ),
                })
            };
            Vec::from_iter(self.points.iter().enumerate().map(|(index, point)| MarkedPoint {
                name: point.name.clone(),
                place: self.source.as_ref().and_then(|source| source.places[index]),
                check: self.checks[index],
                marks: point.marks.iter().filter_map(mark).collect(),
            }))
        };
        let [as_stored, upright] = [false, true].map(read);
        if consistent_marks(model, &upright) > consistent_marks(model, &as_stored) {
            upright
        } else {
            as_stored
        }
    }
}

/// Where a `pixel` of the upright photo is in the stored one, which has this `size` and this edge `down`.
pub fn stored(pixel: Vector2<f64>, size: [usize; 2], down: Option<[f64; 2]>) -> Vector2<f64> {
    let (down, middle) = (Vector2::from(down.unwrap_or([0.0, 1.0])), Vector2::from(size).cast() / 2.0);
    let right = Vector2::new(down.y, -down.x);
    middle + right * (pixel.x - right.abs().dot(&middle)) + down * (pixel.y - down.abs().dot(&middle))
}

fn require_inside(path: &Path, points: &[ListedPoint], photos: &[PhotoFile]) -> Result<()> {
    let marks = points.iter().flat_map(|point| &point.marks);
    let is_within =
        |[x, y]: [f64; 2], (width, height): (usize, usize)| x <= width as f64 && y <= height as f64;
    let outside = marks.clone().filter_map(|mark @ &ListedMark { pixel: [x, y], .. }| {
        let size = tiepoint_io::image_size(&photos[mark.photo].path).ok()?;
        (x.min(y) < -1.0 || !is_within([x, y], size) && !is_within([y, x], size)).then_some((mark, size))
    });
    match Vec::from_iter(outside).as_slice() {
        all @ [(mark, (width, height)), ..]
            if all.len() as f64 > MAX_SHARE_OUTSIDE * marks.count() as f64 =>
        {
            let (line, name) = (mark.line, &photos[mark.photo].name);
            let problem = format!(
                "has {} marks outside their photos, such as line {line} in {name}, which has {width} x {height} pixels; give marks for photos of this size",
                all.len()
            );
            Err(Error::file(path, problem))
        }
        _ => Ok(()),
    }
}
