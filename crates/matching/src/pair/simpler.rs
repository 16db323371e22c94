//! A simpler model in place of one that its tie points do not determine over the whole overlap.
//!
//! Points in one corner fix a translation well, and a rotation or scale badly. Two grids in one coordinate system
//! state their rotation and scale, and so does a user who asks for a translation. That statement stands unless the
//! points refute it.

use nalgebra::Vector2;

use super::support::{self, Support};
use super::{Maps, PairMatch};
use crate::geometry::{Field, Freedom, Match, ModelKind};

impl PairMatch {
    /// Settles how far the model reaches, and simplifies it if it then reaches further. `wanted` is the user's kind.
    pub(super) fn simplified(mut self, maps: &Maps, wanted: Option<ModelKind>) -> Self {
        let by_maps = maps.b_from_a().filter(|_| wanted.is_none());
        let is_linear = matches!(self.model.kind, ModelKind::Translation | ModelKind::Affine);
        let freedom = if is_linear && (wanted.is_some() || by_maps.is_some()) {
            Freedom::Linear
        } else {
            Freedom::Quadratic
        };
        self.freedom = Some(freedom);
        let is_matrix = is_linear || self.model.kind == ModelKind::Homography;
        let (frame, matches) = (self.field.frame, || self.in_frame());
        let stated = match by_maps {
            Some(b_from_a) if is_matrix => {
                translated(Field::plain(frame, frame.affine(&b_from_a)), &matches())
            }
            None if wanted == Some(ModelKind::Translation) => self.field.clone(),
            _ => return self,
        };
        let (matches, overlap) = (matches(), support::overlap(&self.field));
        if Support::of_matrix(&self.field, &matches, freedom).share_lacking(&overlap) == 0.0 {
            return self;
        }
        let support = Support::of_matrix(&stated, &matches, Freedom::Linear);
        if overlap.iter().any(|&a| support.is_refuted_at(a)) {
            return self;
        }
        self.freedom = None;
        if wanted.is_none() {
            self.refit_as(stated);
            self.warnings.push(
                "the tie points lie too close together to measure rotation and scale, so the model takes those from the georeferencing".into(),
            );
        }
        self
    }

    /// Whether the shift at the tie points is also that of the overlap's centre.
    pub(super) fn shift_holds_at_centre(&self) -> bool {
        if self.freedom.is_none() || !self.model.kind.is_planar() {
            return true;
        }
        let (matches, overlap) = (self.in_frame(), support::overlap(&self.field));
        let centre = overlap.iter().sum::<Vector2<f64>>() / overlap.len() as f64;
        let [low, high] = Match::bounds(&matches);
        overlap.is_empty()
            || (low <= centre && centre <= high)
            || Support::of_matrix(&self.field, &matches, Freedom::Linear).holds_at(centre)
    }
}

/// The georeferencing's `field`, translated onto `matches`.
fn translated(field: Field, matches: &[Match]) -> Field {
    let mut field = field.centred_on(matches);
    if field.base.matrix.fixed_view::<2, 2>(0, 0).is_identity(1e-9) {
        field.base.kind = ModelKind::Translation;
    }
    field
}
