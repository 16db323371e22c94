//! All that is known of a block besides its tie points.

use nalgebra::{Vector2, Vector3};
use tiepoint_crs::CoordinateSystem;
use tiepoint_geometry::shape::median;

/// What ties a model to the world.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The system of all coordinates here, and of the result. It is local, or projected with heights in its own unit.
    pub map: Option<CoordinateSystem>,
    /// One for each image of the model.
    pub captures: Vec<Capture>,
    /// Whether the fixes come from a table, and not from the photos' tags.
    pub fixes_are_listed: bool,
    /// Control points, check points and the ends of scale bars.
    pub points: Vec<MarkedPoint>,
    /// Between `points`.
    pub bars: Vec<ScaleBar>,
    /// The standard deviation of a control coordinate, in metres or a local system's unit; else half a ground pixel.
    pub control_deviation: Option<f64>,
}

/// Where, when and how a photo was taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capture {
    /// The position of the camera.
    pub fix: Option<Fix>,
    /// In seconds.
    pub time: Option<f64>,
    /// Above the take-off point, in metres.
    pub relative_height: Option<f64>,
    /// Which edge of the stored pixels is down, if not the lower one.
    pub down: Option<[f64; 2]>,
    /// The direction of gravity in the camera's frame.
    pub gravity: Option<Vector3<f64>>,
}

/// A place on the map.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// Easting and northing.
    pub horizontal: [f64; 2],
    /// Its height, if it is known.
    pub height: Option<f64>,
}

/// A position from a satellite receiver.
#[derive(Clone, Copy, Debug)]
pub struct Fix {
    /// Of the projection centre.
    pub place: Place,
    /// The stated standard deviations towards east, north and up, in metres.
    pub deviations: Option<[f64; 3]>,
}

/// A point that somebody has marked in photos.
#[derive(Clone, Debug)]
pub struct MarkedPoint {
    /// For reports and warnings.
    pub name: String,
    /// Where it was surveyed.
    pub place: Option<Place>,
    /// Whether its place only tests the result.
    pub check: bool,
    /// Those in the model's images.
    pub marks: Vec<Mark>,
}

/// Where an image shows a [`MarkedPoint`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    /// The image's index.
    pub image: usize,
    /// The centre of the first pixel is at (0.5, 0.5).
    pub pixel: Vector2<f64>,
}

/// A known distance.
#[derive(Clone, Copy, Debug)]
pub struct ScaleBar {
    /// The indices of its ends.
    pub points: [usize; 2],
    /// In metres, unless the map is local or missing.
    pub length: f64,
    /// Its standard deviation; else half a ground pixel.
    pub deviation: Option<f64>,
}

impl Survey {
    /// Whether its map is tied to the Earth, so that z is up and lengths are in metres.
    pub fn is_on_earth(&self) -> bool {
        self.map.as_ref().is_some_and(|map| !map.is_local())
    }
}

impl MarkedPoint {
    /// Its place, if that is to be an observation.
    pub fn control(&self) -> Option<Place> {
        self.place.filter(|_| !self.check)
    }
}

impl Place {
    /// The median of each coordinate of some `places`, if there are any.
    pub fn median(places: impl Iterator<Item = Self> + Clone) -> Option<Self> {
        let [x, y] = [0, 1].map(|axis| median(places.clone().map(|place| place.horizontal[axis])));
        Some(Self { horizontal: [x?, y?], height: median(places.filter_map(|place| place.height)) })
    }

    /// Its three coordinates, with this `height` for want of its own.
    pub fn or_height(self, height: f64) -> [f64; 3] {
        [self.horizontal[0], self.horizontal[1], self.height.unwrap_or(height)]
    }
}
