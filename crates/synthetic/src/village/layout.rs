//! What stands where. The world's x points east, and its y north.

use std::ops::Range;
use std::sync::LazyLock;

use nalgebra::Vector3;

use super::Part;
use super::facet::{Facet, Solid};
use super::paint::Material;

/// The ground reaches this far from the origin.
const HORIZON: f64 = 3000.0;

const MEADOW: Material = Material::new(Part::Ground, [48, 78, 36], [184, 180, 124]);
const WATER: Material = Material::new(Part::Pond, [36, 72, 104], [132, 172, 200]);
const SANDSTONE: Material = Material::new(Part::Wall, [124, 94, 58], [244, 222, 176]);
const BRICK: Material = Material::new(Part::Wall, [96, 46, 36], [226, 164, 128]);
const GRANITE: Material = Material::new(Part::Wall, [76, 78, 84], [218, 216, 208]);
const TIMBER: Material = Material::new(Part::Wall, [44, 28, 18], [158, 116, 74]);
const SHUTTERS: Material = Material::new(Part::Wall, [14, 40, 50], [80, 130, 136]);
const PLASTER: Material = Material::new(Part::BlankWall, [226, 220, 204], [226, 220, 204]);
const TILES: Material = Material::new(Part::Roof, [104, 36, 26], [232, 136, 92]);
const SLATE: Material = Material::new(Part::Roof, [38, 44, 58], [150, 160, 178]);
const ZINC: Material = Material::new(Part::BlankRoof, [158, 164, 170], [158, 164, 170]);
const IRON: Material = Material::new(Part::Pole, [16, 16, 20], [110, 104, 100]);
const TARPAULIN: Material = Material::new(Part::Cart, [30, 36, 130], [250, 226, 90]);

pub struct Layout {
    pub fixed: Vec<Solid>,
    /// In its own frame.
    pub cart: Vec<Solid>,
}

pub static LAYOUT: LazyLock<Layout> = LazyLock::new(|| {
    let mut build = Builder::default();
    let ground = build.level(-HORIZON..HORIZON, -HORIZON..HORIZON, 0.0, MEADOW);
    let fixed = vec![
        ground.level(-3.5..-0.3, -8.5..-5.0, 0.0, WATER).finish(),
        // A house, a tower behind it, and a shed before it.
        build
            .gabled([-7.5..-2.5, 0.0..4.0, 0.0..3.6], 5.4, SANDSTONE, TILES)
            .south_panel(-6.8..-5.9, 0.0, 1.6..2.8, SHUTTERS)
            .south_panel(-4.2..-3.2, 0.0, 0.0..2.2, TIMBER)
            .finish(),
        build
            .gabled([-5.0..-2.2, 6.0..8.8, 0.0..7.6], 9.0, GRANITE, SLATE)
            .south_panel(-4.0..-3.2, 6.0, 6.0..7.1, SHUTTERS)
            .finish(),
        build.gabled([-6.4..-4.4, -4.6..-2.8, 0.0..1.5], 2.2, TIMBER, SLATE).finish(),
        // A hall with a blank wall and a blank roof.
        build
            .block([2.0..7.5, 1.0..6.0, 0.0..4.5], BRICK, ZINC)
            .south_panel(2.6..6.9, 1.0, 0.8..3.9, PLASTER)
            .finish(),
        // A gateway of two piers and a lintel.
        build
            .walls([-2.0..-1.3, -1.6..-0.8, 0.0..3.6], GRANITE)
            .walls([0.7..1.4, -1.6..-0.8, 0.0..3.6], GRANITE)
            .block([-2.2..1.6, -1.7..-0.7, 3.6..4.3], GRANITE, GRANITE)
            .finish(),
        build.block([1.5..1.62, -4.0..-3.88, 0.0..6.0], IRON, IRON).finish(),
    ];
    let cart = vec![build.block([-0.8..0.8, -0.45..0.45, 0.4..1.5], TARPAULIN, TARPAULIN).finish()];
    Layout { fixed, cart }
});

/// Gathers the facets of one solid after another. A box is given by its ranges of x, y and z.
#[derive(Default)]
struct Builder {
    facets: Vec<Facet>,
    count: u8,
}

impl Builder {
    fn finish(&mut self) -> Solid {
        Solid::new(std::mem::take(&mut self.facets))
    }

    fn facet(&mut self, corners: &[[f64; 3]], material: Material) -> &mut Self {
        self.count += 1;
        self.facets.push(Facet::new(
            corners.iter().map(|&at| Vector3::from(at)).collect(),
            material,
            self.count,
        ));
        self
    }

    /// A rectangle that faces up.
    fn level(&mut self, x: Range<f64>, y: Range<f64>, z: f64, material: Material) -> &mut Self {
        self.facet(&outline(&x, &y).map(|[x, y]| [x, y, z]), material)
    }

    /// An upright rectangle, whose left end is at `from` when it is seen from outside.
    fn wall(&mut self, from: [f64; 2], to: [f64; 2], z: Range<f64>, material: Material) -> &mut Self {
        let corners = [(from, z.start), (to, z.start), (to, z.end), (from, z.end)];
        self.facet(&corners.map(|([x, y], z)| [x, y, z]), material)
    }

    /// A rectangle that faces south.
    fn south_panel(&mut self, x: Range<f64>, y: f64, z: Range<f64>, material: Material) -> &mut Self {
        self.wall([x.start, y], [x.end, y], z, material)
    }

    fn walls(&mut self, [x, y, z]: [Range<f64>; 3], material: Material) -> &mut Self {
        let corners = outline(&x, &y);
        (0..4)
            .fold(self, |build, side| build.wall(corners[side], corners[(side + 1) % 4], z.clone(), material))
    }

    /// Walls with a flat top, and with an underside unless they stand on the ground.
    fn block(&mut self, [x, y, z]: [Range<f64>; 3], walls: Material, top: Material) -> &mut Self {
        if z.start > 0.0 {
            self.level(x.end..x.start, y.clone(), z.start, walls);
        }
        self.level(x.clone(), y.clone(), z.end, top).walls([x, y, z], walls)
    }

    /// Walls under a roof whose ridge runs east at the height `ridge`.
    fn gabled(
        &mut self,
        [x, y, z]: [Range<f64>; 3],
        ridge: f64,
        walls: Material,
        roof: Material,
    ) -> &mut Self {
        let [south_west, south_east, north_east, north_west] = outline(&x, &y).map(|[x, y]| [x, y, z.end]);
        let [west, east] = [x.start, x.end].map(|x| [x, y.start.midpoint(y.end), ridge]);
        self.facet(&[south_west, south_east, east, west], roof)
            .facet(&[north_east, north_west, west, east], roof)
            .facet(&[south_east, north_east, east], walls)
            .facet(&[north_west, south_west, west], walls)
            .walls([x, y, z], walls)
    }
}

/// The corners of a rectangle, anticlockwise from the south-west.
fn outline(x: &Range<f64>, y: &Range<f64>) -> [[f64; 2]; 4] {
    [[x.start, y.start], [x.end, y.start], [x.end, y.end], [x.start, y.end]]
}
