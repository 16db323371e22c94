//! Carves frame after frame for one set of cameras.

use tiepoint_core::{Context, Error, Result};
use tiepoint_geometry::Projection;
use tiepoint_mesh::marching_cubes::Isosurface;
use tiepoint_mesh::{Mesh, Vertices};
use tiepoint_scene::MAX_VIEWS;

use super::carve::carve;
use super::cones::find_bounds;
use super::grid::{Grid, Occupancy};
use super::grid_view::GridView;
use super::review::Review;
use super::scene::Scene;
use super::surface;
use super::{Camera, HullOptions, Silhouette};

/// Carves the hulls of a video. It keeps its memory, so a frame allocates only if its mesh is a quarter larger than any before.
pub struct Carver<'a> {
    context: &'a Context,
    projections: Vec<Projection>,
    scene: Scene,
    surface: Isosurface,
    mesh: Mesh,
    // Scratch on the host.
    tiles: Vec<u16>,
    counts: Vec<u32>,
}

impl<'a> Carver<'a> {
    /// For `cameras` whose masks are as large as those of `first`. Those also give the bounds, unless the options do.
    pub fn new(
        context: &'a Context,
        cameras: &[Camera],
        first: &[Silhouette],
        options: &HullOptions,
    ) -> Result<Self> {
        Self::new_with_kind(context, cameras, first, options).map_err(Error::without_kind)
    }

    /// As [`new`](Self::new), with the kind of a refusal.
    #[doc(hidden)]
    pub fn new_with_kind(
        context: &'a Context,
        cameras: &[Camera],
        first: &[Silhouette],
        options: &HullOptions,
    ) -> Result<Self> {
        options.validate()?;
        let (views, tolerance) = (cameras.len(), options.tolerance);
        if views != first.len() || !(1..=MAX_VIEWS).contains(&views) {
            let masks = first.len();
            return Err(Error::InvalidInput(format!(
                "there are {views} cameras and {masks} masks; 1 to {MAX_VIEWS} of each are needed"
            )));
        }
        Error::require(tolerance < views, "tolerance", tolerance, &format!("less than the {views} views"))?;
        let projections =
            cameras.iter().zip(first).map(|(camera, mask)| Projection::new(camera, mask.size()));
        let projections = projections.collect::<Result<Vec<_>>>()?;
        let bounds = match options.bounds {
            Some(bounds) => bounds,
            None => {
                let [least, most] =
                    context.stage("bounds", || find_bounds(cameras, &projections, first, tolerance))?;
                // A voxel to spare, so that they do not cut the surface.
                let spare = |axis: usize| (most[axis] - least[axis]) / options.resolution as f64;
                [
                    [0, 1, 2].map(|axis| least[axis] - spare(axis)),
                    [0, 1, 2].map(|axis| most[axis] + spare(axis)),
                ]
            }
        };
        let (context, grid) = (context.lead(), Grid { bounds, resolution: options.resolution });
        let (scene, surface) = (
            Scene::new(context, &projections, grid, tolerance)?,
            Isosurface::new(context, grid.bricks().pow(3))?,
        );
        let single = Vertices::Double(bounds.to_vec()).fit_single();
        let vertices = if single { Vertices::Single(Vec::new()) } else { Vertices::Double(Vec::new()) };
        let (tiles, counts) = Default::default();
        let mut carver = Self {
            context,
            projections,
            scene,
            surface,
            mesh: Mesh::new(vertices, Vec::new()),
            tiles,
            counts,
        };
        carver.carve(first).map(|_| carver)
    }

    /// The least and the greatest corner of the grid.
    pub fn bounds(&self) -> [[f64; 3]; 2] {
        self.scene.grid.bounds
    }

    /// The volume of one voxel.
    pub fn voxel_volume(&self) -> f64 {
        self.scene.grid.voxel().product()
    }

    /// Carves the next frame, from a silhouette for each camera, and returns its number of voxels.
    pub fn carve(&mut self, silhouettes: &[Silhouette]) -> Result<u64> {
        if !silhouettes.iter().map(Silhouette::size).eq(self.projections.iter().map(|view| view.size)) {
            return Err(Error::InvalidInput(
                "the frame's masks differ in number or size from the first frame's".into(),
            ));
        }
        self.tiles.clear();
        silhouettes.iter().for_each(|silhouette| self.tiles.extend(silhouette.tiles()));
        self.context.stage("carve", || {
            self.scene.tiles.write(&self.tiles)?;
            carve(self.context, &mut self.scene)?;
            self.scene.counts.read_into(self.scene.counts.len(), &mut self.counts)
        })?;
        Ok(self.voxels())
    }

    /// The number of voxels of the last frame.
    pub fn voxels(&self) -> u64 {
        self.counts.iter().copied().map(u64::from).sum()
    }

    /// The surface of the last frame: closed, and facing outwards. It has no triangles if the hull is empty.
    pub fn mesh(&mut self) -> Result<&Mesh> {
        self.context.stage("surface", || {
            surface::extract(self.context, &self.scene, &mut self.surface)?;
            let (voxel, least) = (self.scene.grid.voxel(), self.scene.grid.bounds[0]);
            let world = |place: [f32; 3]| {
                [0, 1, 2].map(|axis| least[axis] + (f64::from(place[axis]) - 0.5) * voxel[axis])
            };
            self.surface.read(world, &mut self.mesh)
        })?;
        Ok(&self.mesh)
    }

    /// Replaces `occupancy` by the voxels of the last frame.
    pub fn read_voxels(&self, occupancy: &mut Occupancy) -> Result<()> {
        occupancy.resolution = self.scene.grid.resolution;
        occupancy.counts.clone_from(&self.counts);
        self.scene.rows.read_into(self.counts.len(), &mut occupancy.rows)
    }

    /// Carves the last frame again and finds its surface, with nothing but counts leaving the device.
    #[doc(hidden)]
    pub fn repeat_on_device(&mut self) -> Result<()> {
        self.context.install(|| {
            carve(self.context, &mut self.scene)
                .and_then(|()| surface::extract(self.context, &self.scene, &mut self.surface))
        })
    }

    /// The plain reference: the voxels of the last frame, each tested by itself on the CPU, by z, then y, then x.
    #[doc(hidden)]
    pub fn plain_layer(&self, z: usize) -> impl Iterator<Item = bool> {
        let (side, Scene { host_views, tolerance, .. }) = (self.scene.grid.resolution, &self.scene);
        let places =
            (1..=side).flat_map(move |y| (1..=side).map(move |x| [x as f32, y as f32, (z + 1) as f32]));
        places.map(|place| {
            let mut missed = host_views
                .iter()
                .filter(|grid_view| grid_view.is_background(&self.tiles, grid_view.any_pixel(place)));
            missed.nth(*tolerance).is_none()
        })
    }

    pub(super) fn review(&self) -> Review {
        self.context.install(|| {
            Review::new(&self.scene.host_views, &self.tiles, &self.scene.grid, self.scene.tolerance)
        })
    }

    /// As [`review`](Self::review), within bounds that no single view has narrowed, if there are such.
    pub(super) fn wider_review(&self, cameras: &[Camera], silhouettes: &[Silhouette]) -> Option<Review> {
        self.context.install(|| {
            let tolerance = self.scene.tolerance;
            let grid = Grid {
                bounds: find_bounds(cameras, &self.projections, silhouettes, tolerance + 1).ok()?,
                ..self.scene.grid
            };
            Some(Review::new(&GridView::all(&self.projections, &grid), &self.tiles, &grid, tolerance))
        })
    }

    pub(super) fn take_mesh(&mut self) -> Result<Mesh> {
        self.mesh()?;
        Ok(std::mem::replace(&mut self.mesh, Mesh::new(Vertices::Single(Vec::new()), Vec::new())))
    }
}
