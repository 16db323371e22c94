//! The levels of one connectivity, and the way of values from the coarsest to the finest.

use tiepoint_core::{Buffer, Context, Result};

use super::Scheme;
use crate::halfedge::Level;
use crate::refine::{Detail, Split, refine};
use crate::stencil::{LIMIT, Marks, Pass, Rule, SETTLING, Value, pulls};

/// All levels, on the device. Of √3, only every second level and the last are there.
pub struct Hierarchy {
    scheme: Scheme,
    steps: u32,
    /// From the coarsest.
    levels: Vec<Level>,
    marks: Marks,
    /// For one step.
    pulls: Buffer<f64>,
}

impl Hierarchy {
    /// Refines `steps` times. The finest level has `detail`.
    pub fn new(
        context: &Context,
        (coarsest, marks): (Level, Marks),
        scheme: Scheme,
        steps: u32,
        detail: Detail,
    ) -> Result<Self> {
        let (mut levels, mut left) = (vec![coarsest], steps);
        while left > 0 {
            context.step("refine", (steps - left) as usize, steps as usize)?;
            let split = match (scheme, left) {
                (Scheme::Sqrt3, 1) => Split::Three,
                (Scheme::Sqrt3, _) => Split::Nine,
                _ => Split::Four,
            };
            left -= if split == Split::Nine { 2 } else { 1 };
            levels.push(refine(
                context,
                &levels[levels.len() - 1],
                split,
                if left > 0 { Detail::Edges } else { detail },
            )?);
        }
        let pulls = context.adopt(pulls(scheme, 1, marks.valence))?;
        Ok(Self { scheme, steps, levels, marks, pulls })
    }

    pub fn finest(&self) -> &Level {
        &self.levels[self.levels.len() - 1]
    }

    pub fn into_triangles(mut self) -> Result<Vec<[u32; 3]>> {
        let triangles = self.levels.swap_remove(self.levels.len() - 1).triangles;
        drop(self);
        triangles.into_vec()
    }

    fn pass<'a, V>(&'a self, depth: usize, pulls: &'a Buffer<f64>, from: &'a Buffer<V>) -> Pass<'a, V> {
        Pass { level: &self.levels[depth], marks: &self.marks, depth: depth as u32, pulls, from, other: None }
    }

    /// The finest level's values by the scheme, from the coarsest's.
    pub fn smooth<V: Value>(&self, context: &Context, values: Buffer<V>) -> Result<Buffer<V>> {
        self.descend(context, values, &self.pulls, false)
    }

    /// The same, with the old values kept and the new ones between them.
    pub fn spread<V: Value>(&self, context: &Context, values: Buffer<V>) -> Result<Buffer<V>> {
        self.descend(context, values, &context.adopt(vec![0.0; self.pulls.len()])?, true)
    }

    fn descend<V: Value>(
        &self,
        context: &Context,
        mut values: Buffer<V>,
        pulls: &Buffer<f64>,
        linear: bool,
    ) -> Result<Buffer<V>> {
        for depth in 0..self.levels.len() - 1 {
            context.step("smooth", depth, self.levels.len() - 1)?;
            let pass = self.pass(depth, pulls, &values);
            values = match self.scheme {
                Scheme::Sqrt3 if 2 * depth as u32 + 1 == self.steps => pass.run(context, Rule::Centres)?,
                Scheme::Sqrt3 => {
                    self.pass(depth, pulls, &pass.run(context, Rule::Centres)?).run(context, Rule::Thirds)?
                }
                _ if linear => pass.run(context, Rule::Linear)?,
                Scheme::Loop => pass.run(context, Rule::Loop)?,
                Scheme::Butterfly => {
                    let ends = pass.run(context, Rule::ButterflyEnds)?;
                    Pass { other: Some(&ends), ..pass }.run(context, Rule::Butterfly)?
                }
            };
        }
        Ok(values)
    }

    /// The finest level's `values`, on the limit surface. That level has its fans.
    pub fn limit<V: Value>(&self, context: &Context, values: &Buffer<V>) -> Result<Buffer<V>> {
        let pulls = context.adopt(pulls(self.scheme, LIMIT, self.marks.valence))?;
        self.pass(self.levels.len() - 1, &pulls, values).run(context, Rule::Relax)
    }

    /// The control values that end at `targets` on the finest level, or on the limit surface.
    pub fn controls<V: Value>(&self, context: &Context, targets: &[V], limit: bool) -> Result<Buffer<V>> {
        let pulls =
            context.adopt(pulls(self.scheme, if limit { LIMIT } else { self.steps }, self.marks.valence))?;
        let (mut now, mut before, targets) =
            (context.upload(targets)?, context.upload(targets)?, context.upload(targets)?);
        // The error starts at up to 16 times the targets, and falls as steps × rate^steps.
        let steps = (f64::from(V::DIGITS + 10) / -SETTLING.log2()) as usize;
        for step in 0..steps {
            context.step("interpolate", step, steps)?;
            Pass { other: Some(&targets), ..self.pass(0, &pulls, &now) }.run_into(
                context,
                Rule::Settle,
                &mut before,
            )?;
            std::mem::swap(&mut now, &mut before);
        }
        Ok(now)
    }
}
