//! A small site in colour, with what is hard for multi-view stereo.

mod facet;
mod layout;
mod noise;
mod paint;
#[cfg(test)]
mod tests;

use nalgebra::Vector3;
use tiepoint_geometry::rigid::Pose;

use self::facet::Hit;
use self::layout::LAYOUT;
use crate::{Shade, Surface, View};

/// The cart goes round this point, at this distance.
const CART_PIVOT: Vector3<f64> = Vector3::new(2.4, -6.8, 0.0);
const CART_RADIUS: f64 = 1.2;
/// The radians that it goes between two photos: the golden angle, so that it never comes back to a place.
const CART_STEP: f64 = 2.399_963;
const SKY_PATCH: u8 = u8::MAX;

/// What a point of the [`Village`] belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// The plane z = 0, out to the horizon.
    Ground,
    /// A textured wall with its doors and windows, or the gateway.
    Wall,
    /// Plaster with no texture, 4.3 m by 3.1 m, inside the textured border of a wall that faces south.
    BlankWall,
    /// A gabled roof with texture.
    Roof,
    /// A flat roof with no texture.
    BlankRoof,
    /// A pole that is 12 cm thick.
    Pole,
    /// Water, level with the ground, whose ripples differ in each photo.
    Pond,
    /// A textured box just above the ground, which is elsewhere in each photo.
    Cart,
}

/// A few buildings up to 9 m high, within 9 m of the origin along x and y, under a sky with soft clouds at infinity.
#[derive(Clone, Copy, Debug)]
pub struct Village {
    moment: usize,
    cart_from_world: Pose,
}

impl Village {
    /// The cart and the ripples are as at this `moment`. All else stands still.
    pub fn at(moment: usize) -> Self {
        let rotation = Pose::rotation(Vector3::z() * CART_STEP * moment as f64);
        let world_from_cart = Pose::from(CART_PIVOT) * rotation * Pose::translation(0.0, CART_RADIUS, 0.0);
        Self { moment, cart_from_world: world_from_cart.inverse() }
    }

    /// How far a `point` is from the nearest surface that stands still. The level of the pond counts as one.
    pub fn distance(point: &Vector3<f64>) -> f64 {
        let facets = LAYOUT.fixed.iter().flat_map(|solid| &solid.facets);
        facets.map(|facet| facet.distance(point)).fold(f64::INFINITY, f64::min)
    }

    fn first_hit(&self, origin: &Vector3<f64>, direction: &Vector3<f64>) -> Option<Hit<'static>> {
        let fixed = facet::first_hit(&LAYOUT.fixed, origin, direction, None);
        let Pose { rotation, translation } = self.cart_from_world;
        facet::first_hit(
            &LAYOUT.cart,
            &(rotation * origin + translation.vector),
            &(rotation * direction),
            fixed,
        )
    }
}

impl Surface for Village {
    const IS_GREY: bool = false;

    fn intersect(&self, origin: &Vector3<f64>, direction: &Vector3<f64>) -> Option<Vector3<f64>> {
        Some(origin + direction * self.first_hit(origin, direction)?.distance)
    }

    fn shade(&self, origin: &Vector3<f64>, direction: &Vector3<f64>, pixel_angle: f64) -> Option<Shade> {
        Some(match self.first_hit(origin, direction) {
            Some(hit) => {
                Shade { colour: paint::surface(&hit, pixel_angle, self.moment), patch: hit.facet.number }
            }
            None => Shade { colour: paint::sky(direction), patch: SKY_PATCH },
        })
    }

    /// It is black where the lens has no ray.
    fn background(&self, _: [f64; 2]) -> f64 {
        0.0
    }
}

impl View<Village> {
    /// What a `pixel` shows; `None` for the sky.
    pub fn part(&self, pixel: [f64; 2]) -> Option<Part> {
        self.part_towards(&(self.centre() + self.direction(pixel)?))
    }

    /// What is seen in the direction of any `point`, within the photo or not; `None` for the sky.
    pub fn part_towards(&self, point: &Vector3<f64>) -> Option<Part> {
        Some(
            self.surface.first_hit(&self.centre(), &(point - self.centre()).normalize())?.facet.material.part,
        )
    }
}
