//! A visual hull: its outline over masks, and a shaded view.

use nalgebra::Vector2;
use rayon::prelude::*;
use tiepoint_image::Image;
use tiepoint_mesh::Mesh;
use tiepoint_mesh::raster::cover;

use crate::canvas::{Canvas, Colour, INK, Rectangle, mix};
use crate::layout::MARGIN;
use crate::legend::{NAME, NUMBER};
use crate::render::{Finish, Model, Viewport};

/// The most masks that are shown.
pub const OUTLINED: usize = 6;
const PANEL: [usize; 2] = [400, 320];
const CAPTION: usize = 30;
const TOP: usize = 64;
const OBJECT: Colour = [226, 229, 234];
const OUTLINE: Colour = [240, 100, 0];
/// A pixel is the mean of this many samples along each side.
const SAMPLES: usize = 2;

/// One view of a hull.
pub struct Outline<'a> {
    /// Above it.
    pub name: &'a str,
    /// Of its mask.
    pub size: [usize; 2],
    /// Whether a pixel of the mask shows the object.
    pub mask: Box<dyn Fn(usize, usize) -> bool + Sync + 'a>,
    /// Where a point falls on the mask, if it does.
    pub pixel: Box<dyn Fn([f64; 3]) -> Option<[f64; 2]> + Sync + 'a>,
}

impl Outline<'_> {
    /// The width of the mask with the outline of `mesh` as they fit a panel, and their colours.
    fn draw(&self, mesh: &Mesh) -> (usize, Vec<Colour>) {
        let zoom = [0, 1].map(|axis| (SAMPLES * PANEL[axis]) as f64 / self.size[axis] as f64);
        let zoom = zoom[0].min(zoom[1]);
        let size @ [width, height] =
            self.size.map(|side| (side as f64 * zoom / SAMPLES as f64).round().max(1.0) as usize * SAMPLES);
        let mut covered = vec![false; width * height];
        let place =
            |vertex| Some((Vector2::from((self.pixel)(vertex)?).add_scalar(0.5) * zoom).add_scalar(-0.5));
        let places: Vec<_> = mesh.vertices.iter().map(place).collect();
        for triangle in &mesh.triangles {
            if let [Some(a), Some(b), Some(c)] = triangle.map(|vertex| places[vertex as usize]) {
                cover(&[a, b, c], size, |x, y, _| covered[y * width + x] = true);
            }
        }
        let on_mask = |sample: usize| ((sample as f64 + 0.5) / zoom) as usize;
        let pixel = |at: usize| {
            let (left, top) = (at % (width / SAMPLES) * SAMPLES, at / (width / SAMPLES) * SAMPLES);
            let samples = || (0..SAMPLES * SAMPLES).map(|at| (left + at % SAMPLES, top + at / SAMPLES));
            let share = |holds: &dyn Fn(usize, usize) -> bool| {
                samples().filter(|&(x, y)| holds(x, y)).count() as f32 / (SAMPLES * SAMPLES) as f32
            };
            let on_edge = |x: usize, y: usize| {
                let around = [(x.saturating_sub(2), y), (x + 2, y), (x, y.saturating_sub(2)), (x, y + 2)];
                around.iter().any(|&(u, v)| {
                    u < width && v < height && covered[v * width + u] != covered[y * width + x]
                })
            };
            mix(
                mix(INK, OBJECT, share(&|x, y| (self.mask)(on_mask(x), on_mask(y)))),
                OUTLINE,
                share(&on_edge),
            )
        };
        (width / SAMPLES, (0..width * height / (SAMPLES * SAMPLES)).map(pixel).collect())
    }
}

/// `mesh` in clay, and its outline over the first few of `views`. `rotation` has the rows that point right, up and at the viewer.
pub fn hull(mesh: &Mesh, rotation: [[f64; 3]; 3], views: &[Outline], title: &str) -> Image {
    let (views, [width, height]) = (&views[..views.len().min(OUTLINED)], PANEL);
    let shaded =
        Rectangle { left: MARGIN, top: TOP + CAPTION, width: 640, height: 2 * height + CAPTION + MARGIN / 2 };
    let (first, columns) = (shaded.width + 2 * MARGIN, views.len().div_ceil(2));
    let mut canvas = Canvas::new(first + columns * (width + MARGIN), shaded.top + shaded.height + MARGIN);
    NAME.draw(&mut canvas, title, MARGIN as f32, 44);
    let camera = Viewport::rotated(&[mesh], rotation, [shaded.width, shaded.height]);
    camera.draw(&mut canvas, shaded, Model { mesh, textures: &[] }, Finish::Clay);
    let drawn: Vec<_> = views.par_iter().map(|view| view.draw(mesh)).collect();
    for (index, (view, (across, colours))) in views.iter().zip(drawn).enumerate() {
        let left = first + index % columns * (width + MARGIN);
        let top = shaded.top + index / columns * (height + CAPTION + MARGIN / 2);
        NUMBER.draw(&mut canvas, &NUMBER.wrap(view.name, width, 1).concat(), left as f32, top - 9);
        canvas.fill(Rectangle { left, top, width: across, height: colours.len() / across }, |x, y| {
            colours[y * across + x]
        });
    }
    canvas.into_image()
}
