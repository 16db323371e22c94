//! A generated block with its survey, and what placing it gives.

use nalgebra::{Vector2, Vector3};
use tiepoint_core::{ContextOptions, Device, RefusalKind, seeded_rng};
use tiepoint_crs::TangentFrame;
use tiepoint_geometry::Intrinsics;
use tiepoint_geometry::rigid::Pose;
use tiepoint_geometry::shape::root_mean_square;
use tiepoint_solve::Loss;

use crate::adjust::FreeTerms;
use crate::map::*;
use crate::synthetic::{AerialBlock, gaussian, gaussian_vector};

pub const UTM: (&str, [f64; 3]) = ("EPSG:32632", [465_000.0, 5_247_000.0, 400.0]);
/// Places on the ground of the default block: its corners, its middle, and three more.
pub const SPOTS: [[f64; 2]; 8] = [
    [0.0, 5.0],
    [90.0, 5.0],
    [90.0, 100.0],
    [0.0, 100.0],
    [45.0, 55.0],
    [20.0, 30.0],
    [70.0, 80.0],
    [65.0, 20.0],
];

/// A true block in a Cartesian frame on a map, and what is measured of it.
pub struct Scene {
    pub truth: SparseModel,
    frame: TangentFrame,
    pub survey: Survey,
    /// The camera that the free network has, and its parameters that are adjusted.
    pub camera: Intrinsics,
    pub terms: FreeTerms,
    /// By this factor the mapper has raised the standard deviation of the tie points.
    pub inflation: f64,
}

pub struct Outcome {
    pub model: SparseModel,
    pub report: Georeferencing,
    pub warnings: String,
}

impl Scene {
    pub fn new(truth: SparseModel, (system, origin): (&str, [f64; 3])) -> Self {
        let map = system.parse().unwrap();
        let frame = TangentFrame::new(&map, origin).unwrap();
        let survey = Survey {
            map: Some(map),
            captures: vec![Capture::default(); truth.images.len()],
            ..Survey::default()
        };
        let terms = FreeTerms { parameters: vec![3], ..FreeTerms::default() };
        Self { inflation: 1.0, camera: truth.cameras[0], truth, frame, survey, terms }
    }

    pub fn aerial() -> Self {
        Self::new(AerialBlock::default().generate(), UTM)
    }

    pub fn place_of(&self, point: Vector3<f64>) -> Place {
        let [x, y, z] = self.frame.to_map(point.into()).unwrap();
        Place { horizontal: [x, y], height: Some(z) }
    }

    /// Gives each photo a fix with this `noise`, and the `error` of its index.
    pub fn with_fixes(mut self, noise: f64, stated: Option<f64>, error: impl Fn(usize) -> [f64; 3]) -> Self {
        let rng = &mut seeded_rng(1);
        for image in 0..self.truth.images.len() {
            let position = self.truth.images[image].centre()
                + gaussian_vector(rng) * noise
                + Vector3::from(error(image));
            self.survey.captures[image].fix =
                Some(Fix { place: self.place_of(position), deviations: stated.map(|own| [own; 3]) });
        }
        self
    }

    pub fn with_points(mut self, points: impl IntoIterator<Item = Vector3<f64>>, noise: f64) -> Self {
        let rng = &mut seeded_rng(2);
        for point in points {
            let is_inside = |pixel: &Vector2<f64>| self.truth.cameras[0].contains(pixel);
            let seen = (0..self.truth.images.len())
                .filter_map(|image| Some((image, self.truth.project(image, &point).filter(is_inside)?)));
            let marks = seen
                .map(|(image, pixel)| Mark { image, pixel: pixel.map(|own| own + 0.3 * gaussian(rng)) })
                .collect();
            let (name, place) = (
                format!("P{}", self.survey.points.len()),
                self.place_of(point + gaussian_vector(rng) * noise),
            );
            self.survey.points.push(MarkedPoint { name, place: Some(place), check: false, marks });
        }
        self
    }

    pub fn with_control(self, spots: &[[f64; 2]], noise: f64) -> Self {
        let ground = |&spot: &[f64; 2]| Vector2::from(spot).push(AerialBlock::default().ground(spot.into()));
        self.with_points(spots.iter().map(ground), noise)
    }

    pub fn change_places(mut self, change: impl Fn(usize, &mut Place)) -> Self {
        self.survey
            .points
            .iter_mut()
            .enumerate()
            .for_each(|(index, point)| change(index, point.place.as_mut().unwrap()));
        self
    }

    /// Starts the free network from a camera with one `parameter` at a `value`.
    pub fn miscalibrated(mut self, parameter: usize, value: f64) -> Self {
        let mut parameters = self.camera.parameters().to_vec();
        parameters[parameter] = value;
        self.camera = Intrinsics::new(self.camera.model(), self.camera.size(), &parameters);
        self
    }

    /// Adjusts the block as a free network with its camera held, moves it anywhere, and places it.
    pub fn place(&self) -> Result<Outcome> {
        let mut options = ContextOptions::default();
        options.device = Device::Cpu;
        let (context, mut model) =
            (Context::new(&options)?, SparseModel { cameras: vec![self.camera], ..self.truth.clone() });
        let (cameras, loss) = (vec![FreeTerms::default()], Loss::Cauchy(4.0));
        let mut adjustment =
            Adjustment { cameras, pixel_deviation: 0.5, loss, max_iterations: 50, cost_tolerance: 1e-6 };
        adjust(&context, &mut model, &adjustment, &(), &mut [])?;
        model.transform(&Similarity {
            pose: Pose::new([3.0, -2.0, 1.0].into(), [2.0, 0.5, -1.0].into()),
            scale: 0.03,
        });
        adjustment.cameras = vec![self.terms.clone()];
        (adjustment.pixel_deviation, adjustment.loss) =
            (0.5 * self.inflation, Loss::Cauchy(4.0 / self.inflation));
        let mut warnings = Vec::new();
        let (model, report) = place(&context, model, &adjustment, &self.survey, &mut warnings)?;
        Ok(Outcome { model, report, warnings: warnings.join("\n") })
    }

    pub fn refusal(&self) -> (RefusalKind, String) {
        let refusal = self.place().err().unwrap().into_refusal().unwrap();
        (refusal.kind, refusal.reason)
    }

    /// The error on the map of each tie point that four photos show.
    pub fn errors(&self, Outcome { model, report, .. }: &Outcome) -> Vec<Vector3<f64>> {
        let points = (0..model.points.len()).filter(|&point| model.tracks[point].len() >= 4);
        let truth = |point: usize| Vector3::from(self.place_of(self.truth.points[point]).or_height(0.0));
        points.map(|point| model.points[point] + Vector3::from(report.offset) - truth(point)).collect()
    }

    pub fn rmse(&self, outcome: &Outcome) -> f64 {
        root_mean_square(self.errors(outcome).iter().map(|error| error.norm())).unwrap()
    }
}

impl Outcome {
    pub fn rms_px(&self) -> f64 {
        let model = &self.model;
        let tracks = model.points.iter().zip(model.tracks.iter());
        root_mean_square(
            tracks.flat_map(|(point, track)| track.iter().map(|seen| model.reprojection_error(point, seen))),
        )
        .unwrap()
    }

    pub fn control(&self) -> &ControlAccuracy {
        self.report.control.as_ref().unwrap()
    }

    pub fn unused(&self) -> Vec<&str> {
        self.control().points.iter().filter(|point| !point.used).map(|point| point.name.as_str()).collect()
    }

    /// The angle in degrees between the model's z and the `truth`'s.
    pub fn tilt(&self, truth: &SparseModel) -> f64 {
        let [ours, theirs] =
            [&self.model, truth].map(|model| model.images[0].camera_from_world.rotation * Vector3::z());
        ours.angle(&theirs).to_degrees()
    }
}
