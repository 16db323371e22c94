//! The modified Butterfly on the CPU.
//!
//! Zorin's weights around an irregular vertex are sums of two harmonics. So one walk around it takes the Fourier
//! coefficients of its spokes, and a second gives each edge its point: the work is linear in the valence.

use std::f64::consts::PI;

use nalgebra::Complex;

use super::cpu::Stencil;
use super::{STARTS_IRREGULAR, Value};
use crate::halfedge::{NONE, next, previous, slot};

impl<V: Value> Stencil<'_, V> {
    /// `face` is of the coarsest level.
    pub(super) fn butterfly_ends(&self, face: u32) {
        for coarse in (4 * face..4 * face + 3).filter(|&corner| self.fans[slot(corner)] == STARTS_IRREGULAR) {
            self.irregular_ends((0..self.depth).fold(coarse, |corner, _| corner << 2 | coarse & 3));
        }
    }

    fn irregular_ends(&self, first: u32) {
        let (faces, mut count) = (&self.faces, 0.0);
        let own = self.at(faces.vertex(first));
        let last = faces.walk(first, |_| count += 1.0);
        let (sine, cosine) = (if last.is_some() { PI } else { 2.0 * PI } / count).sin_cos();
        let rotation = Complex::new(cosine, sine);
        // Visits each corner with 1, cos, sin, cos 2 and sin 2 of its angle.
        let around = |visit: &mut dyn FnMut(u32, [f64; 5])| {
            let mut at = Complex::new(1.0, 0.0);
            faces.walk(first, |corner| {
                visit(corner, [1.0, at.re, at.im, (at * at).re, (at * at).im]);
                at *= rotation;
            });
        };
        let mut sums = [V::zeroed(); 5];
        around(&mut |corner, harmonics| {
            let spoke = self.at(faces.ahead(corner)) - own;
            sums.iter_mut().zip(harmonics).for_each(|(sum, harmonic)| *sum += spoke.times(harmonic));
        });
        let second = if last.is_some() { 0.5 } else { ((count - 3.0) / 4.0).min(0.5) };
        let shares = [0.25, 1.0, 1.0, second, second];
        let mut terms: [V; 5] = std::array::from_fn(|index| sums[index].times(shares[index] / count));
        if let Some(last) = last {
            let (chord, double) =
                (self.at(faces.ahead(first)) - self.at(faces.apex(last)), rotation * rotation);
            let bend = chord.times(double.im / (rotation.re - double.re) / (4.0 * count));
            terms = [V::zeroed(), chord.times(0.25), terms[2], V::zeroed(), terms[4] - bend];
        }
        around(&mut |corner, harmonics| {
            let point =
                terms.iter().zip(harmonics).fold(V::zeroed(), |sum, (term, weight)| sum + term.times(weight));
            self.to.set(self.coarse_slot(corner) as u32, own + point);
        });
    }

    /// Where the corner that this one descends from is. Its vertex is of the coarsest level.
    #[inline(always)]
    fn coarse_slot(&self, corner: u32) -> usize {
        slot(corner >> (2 * self.depth))
    }

    #[inline(always)]
    fn starts_irregular(&self, edge: u32) -> bool {
        (self.faces.vertex(edge) as usize) < self.pinned.len() && self.fans[self.coarse_slot(edge)] != 0
    }

    #[inline(always)]
    pub(super) fn butterfly_step(&self, face: u32) {
        self.keep_vertices(face);
        self.set_middles(
            face,
            #[inline(always)]
            |edge, ends| match self.faces.twin(edge) {
                NONE => {
                    let [before, _, _, after] = self.along(edge);
                    ends.times(0.5) + (ends - (before + after)).times(1.0 / 16.0)
                }
                twin => match (self.starts_irregular(edge), self.starts_irregular(twin)) {
                    (false, false) => ends.times(0.5) + self.bulge(edge, twin).times(1.0 / 16.0),
                    (first, second) => {
                        let end = |own: bool| self.other[self.coarse_slot(if own { edge } else { twin })];
                        (end(first) + end(!second)).times(0.5)
                    }
                },
            },
        );
    }

    /// Twice the apices, less the four wings. A wing behind a crease is extrapolated from the opposite one, exactly for
    /// quadratics, which gives Zorin's regular crease stencils.
    #[inline(always)]
    fn bulge(&self, edge: u32, twin: u32) -> V {
        let faces = &self.faces;
        let (c, d) = (self.at(faces.apex(edge)), self.at(faces.apex(twin)));
        let (ca, db) = (faces.twin(previous(edge)), faces.twin(previous(twin)));
        let (bc, ad) = (faces.twin(next(edge)), faces.twin(next(twin)));
        if (ca == NONE && db == NONE) || (bc == NONE && ad == NONE) {
            return V::zeroed();
        }
        (c + d - self.wings([ca, db], [edge, twin], c - d))
            + (c + d - self.wings([bc, ad], [twin, edge], c - d))
    }

    /// The sum of two opposite wings, given by their `sides`: at c and at d, and at the starts of the half-edges `near`.
    #[inline(always)]
    fn wings(&self, sides: [u32; 2], near: [u32; 2], d_to_c: V) -> V {
        let faces = &self.faces;
        if sides[0] != NONE && sides[1] != NONE {
            return self.at(faces.apex(sides[0])) + self.at(faces.apex(sides[1]));
        }
        let reach = (self.at(faces.vertex(near[0])) - self.at(faces.vertex(near[1]))).times(2.0) + d_to_c;
        let present = self.at(faces.apex(sides[0].min(sides[1]))).times(2.0);
        if sides[0] == NONE { present + reach } else { present - reach }
    }
}
