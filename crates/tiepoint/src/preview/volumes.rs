//! Pictures of hulls and of tomograms.

use tiepoint_preview::{Chart, OUTLINED, Outline, Series};
use tiepoint_volume::hull::Projection;

use crate::{Camera, Error, Hull, Image, Result, Silhouette, Tomogram, TomogramFit, Volume};

/// A picture of `hull`: shaded as the first camera sees it, and outlined over some of the `silhouettes` that it was carved from.
pub fn preview_hull(cameras: &[Camera], silhouettes: &[Silhouette], hull: &Hull) -> Result<Image> {
    hull.mesh.validate()?;
    let views = cameras.len().min(silhouettes.len());
    let first = cameras.first().ok_or_else(|| Error::InvalidInput("there are no cameras".into()))?;
    let outline = |index: usize| {
        let (camera, silhouette) = (&cameras[index], &silhouettes[index]);
        let projection = Projection::new(camera, silhouette.size())?;
        Ok(Outline {
            name: &camera.name,
            size: silhouette.size(),
            mask: Box::new(|x, y| silhouette.contains(x, y)),
            pixel: Box::new(move |point| projection.pixel(point)),
        })
    };
    let shown = views.min(OUTLINED);
    let outlines = (0..shown).map(|step| outline(step * views / shown)).collect::<Result<Vec<_>>>()?;
    let [right, down, ahead] = first.camera_from_world.map(|[x, y, z, _]| [x, y, z]);
    let rotation = [right, down.map(|part| -part), ahead.map(|part| -part)];
    let title = format!("The hull of {views} views, and its outline over their masks");
    Ok(tiepoint_preview::hull(&hull.mesh, rotation, &outlines, &title))
}

/// A picture of three slices through the middle of `tomogram`, and of its residual by iteration.
pub fn preview_tomogram(tomogram: &Tomogram) -> Result<Image> {
    tomogram.volume.validate()?;
    let mut slices = Slices::new(tomogram.volume.size);
    slices.add(0, &tomogram.volume);
    slices.picture(&tomogram.fit)
}

/// The slices through the middle of a volume, gathered from its slabs by rising y.
pub(crate) struct Slices {
    size: [usize; 3],
    /// Across z, y and x.
    planes: [Vec<f32>; 3],
}

impl Slices {
    pub fn new(size: [usize; 3]) -> Self {
        Self { size, planes: Default::default() }
    }

    pub fn add(&mut self, first_y: usize, slab: &Volume) {
        let [width, height, thickness] = self.size;
        for y in 0..slab.size[1] {
            let rows = || (0..thickness).map(|z| slab.row(y, z));
            self.planes[0].extend(slab.row(y, thickness / 2));
            if first_y + y == height / 2 {
                self.planes[1].extend(rows().flatten());
            }
            self.planes[2].extend(rows().map(|row| row[width / 2]));
        }
    }

    pub fn picture(self, fit: &TomogramFit) -> Result<Image> {
        let ([width, height, thickness], [xy, xz, zy]) = (self.size, self.planes);
        let images = [
            Image::new(width, height, 1, xy)?,
            Image::new(width, thickness, 1, xz)?,
            Image::new(thickness, height, 1, zy)?,
        ];
        let captions = [("x–y", 'z', thickness), ("x–z", 'y', height), ("z–y", 'x', width)]
            .map(|(plane, axis, side)| format!("{plane} at {axis} = {}", side / 2));
        let points =
            (0..).map(f64::from).zip(&fit.residuals).map(|(round, &residual)| [round, residual]).collect();
        let chart = Chart {
            title: format!("The residual ends at {:.4}", fit.residual),
            x_label: "iteration".into(),
            y_label: "residual".into(),
            log_y: true,
            filled: false,
            series: vec![Series { name: String::new(), points, colour: None }],
        };
        let slices = [0, 1, 2].map(|index| (&images[index], &*captions[index]));
        Ok(tiepoint_preview::tomogram(slices, (fit.residuals.len() > 1).then_some(&chart)))
    }
}
