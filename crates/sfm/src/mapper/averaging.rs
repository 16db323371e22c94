//! Robust averaging on a graph: a value for each node, from measured differences between nodes.
//!
//! It serves rotations, the logarithms of baselines, and positions. The nodes first get their values one at a time, each
//! by a vote of its measurements to those before it. Reweighted least squares then spreads the errors over all cycles
//! (Chatterjee and Govindu, 2018). Its normal equations are the graph's Laplacian, which conjugate gradients solve.

use std::collections::BinaryHeap;
use std::convert::Infallible;

use nalgebra::{UnitQuaternion, Vector3};
use tiepoint_solve::graph::components;
use tiepoint_solve::{Loss, Options, Problem, Step, conjugate_gradients, minimize};

/// Only so many of a node's measurements propose a value for it. All of them vote.
const MAX_PROPOSALS: usize = 12;
/// A measurement half agrees with a proposal that it misses by this many tolerances.
const VOTING_REACH: f64 = 3.0;
/// The scales of the loss in turn, in tolerances. A wide one closes the loops along which the first values have drifted.
const LOSS_SCALES: [f64; 2] = [4.0, 1.0];
const ITERATIONS_PER_SCALE: usize = 10;
const COST_TOLERANCE: f64 = 1e-3;
/// That of the conjugate gradients.
const LINEAR_TOLERANCE: f64 = 1e-8;

/// A member of a group with three degrees of freedom.
pub trait Element: Copy {
    /// `first`, and then this.
    fn after(self, first: Self) -> Self;
    /// What undoes it.
    fn reversed(self) -> Self;
    /// As a vector.
    fn log(self) -> Vector3<f64>;
    /// The inverse of [`log`](Self::log).
    fn exp(step: Vector3<f64>) -> Self;
}

impl Element for UnitQuaternion<f64> {
    fn after(self, first: Self) -> Self {
        self * first
    }

    fn reversed(self) -> Self {
        self.inverse()
    }

    fn log(self) -> Vector3<f64> {
        self.scaled_axis()
    }

    fn exp(step: Vector3<f64>) -> Self {
        Self::new(step)
    }
}

impl Element for Vector3<f64> {
    fn after(self, first: Self) -> Self {
        self + first
    }

    fn reversed(self) -> Self {
        -self
    }

    fn log(self) -> Self {
        self
    }

    fn exp(step: Self) -> Self {
        step
    }
}

/// What takes the value of one node to that of another.
pub struct Measurement<T> {
    pub nodes: [usize; 2],
    /// At least one, the likeliest first. The one that fits best counts.
    pub candidates: Vec<T>,
    /// The error that is to be expected.
    pub tolerance: f64,
    /// How far it is believed where measurements contradict each other.
    pub trust: f64,
}

impl<T: Element> Measurement<T> {
    /// The candidate that best fits the `values` of its two nodes, and by how much it misses them.
    pub fn nearest(&self, [from, to]: [T; 2]) -> (usize, Vector3<f64>) {
        let residuals = self.candidates.iter().map(|own| to.reversed().after(own.after(from)).log());
        residuals
            .enumerate()
            .min_by(|a, b| a.1.norm_squared().total_cmp(&b.1.norm_squared()))
            .expect("there is one")
    }

    fn squared_tolerances(&self, values: [T; 2]) -> f64 {
        self.nearest(values).1.norm_squared() / self.tolerance.powi(2)
    }
}

/// A value for each of `nodes` in the largest connected component, up to one element that they share.
pub fn average<T: Element>(nodes: usize, measurements: &[Measurement<T>]) -> Vec<Option<T>> {
    let first = vote(nodes, measurements);
    let measurements = measurements.iter().filter(|own| first[own.nodes[0]].is_some()).collect();
    let mut values = first.iter().map(|value| value.unwrap_or(T::exp(Vector3::zeros()))).collect();
    let mut problem = Averaging { measurements, loss: Loss::Cauchy(1.0) };
    let options = Options {
        max_iterations: ITERATIONS_PER_SCALE,
        cost_tolerance: COST_TOLERANCE,
        ..Options::default()
    };
    for scale in LOSS_SCALES {
        problem.loss = Loss::Cauchy(scale);
        let Ok(_) = minimize(&mut problem, &mut values, &options);
    }
    first.iter().zip(values).map(|(first, value)| first.and(Some(value))).collect()
}

/// The first values. A vote is the square of the trust, so that a few strong measurements outweigh many weak ones.
fn vote<T: Element>(nodes: usize, measurements: &[Measurement<T>]) -> Vec<Option<T>> {
    let (mut values, mut support, mut at_node) =
        (vec![None; nodes], vec![0.0; nodes], vec![Vec::new(); nodes]);
    measurements.iter().for_each(|own| own.nodes.iter().for_each(|&node| at_node[node].push(own)));
    at_node.iter_mut().for_each(|all| all.sort_by(|a, b| b.trust.total_cmp(&a.trust)));
    let largest =
        components(nodes, measurements.iter().map(|own| own.nodes)).into_iter().next().unwrap_or_default();
    let strongest = |&node: &usize| at_node[node].first().map(|own| own.trust.to_bits());
    // The bits of a float that is not negative sort as it does.
    let mut waiting: BinaryHeap<_> =
        largest.into_iter().max_by_key(strongest).map(|node| (0, node)).into_iter().collect();
    while let Some((_, node)) = waiting.pop() {
        if values[node].is_some() {
            continue;
        }
        values[node] = Some(elect(node, &at_node[node], &values));
        for own in &at_node[node] {
            let other = own.nodes[0] + own.nodes[1] - node;
            support[other] += own.trust.powi(2);
            waiting.push((f64::to_bits(support[other]), other));
        }
    }
    values
}

/// The value of a `node` that most of its `measurements` to the nodes with `values` agree on.
fn elect<T: Element>(node: usize, measurements: &[&Measurement<T>], values: &[Option<T>]) -> T {
    let voters: Vec<_> = measurements
        .iter()
        .filter_map(|own| Some((own, own.nodes.iter().find_map(|&end| values[end])?)))
        .collect();
    let proposals = voters.iter().take(MAX_PROPOSALS).flat_map(|&(own, known)| {
        own.candidates
            .iter()
            .map(move |step| if own.nodes[1] == node { *step } else { step.reversed() }.after(known))
    });
    let votes = |proposal: T| -> f64 {
        let agreement = |own: &Measurement<T>| {
            Loss::Cauchy(VOTING_REACH)
                .weight(own.squared_tolerances(own.nodes.map(|end| values[end].unwrap_or(proposal))))
        };
        voters.iter().map(|(own, _)| own.trust.powi(2) * agreement(own)).sum()
    };
    // Among equals, the first wins.
    let best = proposals
        .map(|own| (votes(own), own))
        .reduce(|best, next| if next.0 > best.0 * (1.0 + 1e-9) { next } else { best });
    best.map_or(T::exp(Vector3::zeros()), |(_, value)| value)
}

struct Averaging<'a, T> {
    measurements: Vec<&'a Measurement<T>>,
    loss: Loss,
}

/// The normal equations: a weighted Laplacian, with one right-hand side for each axis.
struct Laplacian {
    edges: Vec<([usize; 2], f64)>,
    pull: Vec<Vector3<f64>>,
}

impl<T: Element> Problem for Averaging<'_, T> {
    type State = Vec<T>;
    type System = Laplacian;
    type Error = Infallible;

    fn linearize(&mut self, values: &Vec<T>, _: usize) -> Result<(f64, Laplacian), Infallible> {
        let (mut cost, mut system) =
            (0.0, Laplacian { edges: Vec::new(), pull: vec![Vector3::zeros(); values.len()] });
        for own in &self.measurements {
            let (_, residual) = own.nearest(own.nodes.map(|node| values[node]));
            let squared = residual.norm_squared() / own.tolerance.powi(2);
            let weight = own.trust * self.loss.weight(squared) / own.tolerance.powi(2);
            cost += own.trust * self.loss.cost(squared);
            system.edges.push((own.nodes, weight));
            system.pull[own.nodes[0]] -= residual * weight;
            system.pull[own.nodes[1]] += residual * weight;
        }
        Ok((cost, system))
    }

    fn step(
        &self,
        values: &Vec<T>,
        system: &Laplacian,
        damping: f64,
    ) -> Result<Option<Step<Vec<T>>>, Infallible> {
        let steps = system.solve(damping);
        let moved = values.iter().zip(&steps).map(|(value, step)| value.after(T::exp(*step)));
        Ok(Some(Step { state: moved.collect(), size: steps.iter().map(Vector3::amax).fold(0.0, f64::max) }))
    }

    fn cost(&self, values: &Vec<T>) -> Result<Option<f64>, Infallible> {
        let cost = |own: &&Measurement<T>| {
            own.trust * self.loss.cost(own.squared_tolerances(own.nodes.map(|node| values[node])))
        };
        Ok(Some(self.measurements.iter().map(cost).sum()))
    }
}

impl Laplacian {
    /// With the diagonal as the preconditioner. A step that has not converged still leads downhill.
    fn solve(&self, damping: f64) -> Vec<Vector3<f64>> {
        let mut diagonal = vec![f64::MIN_POSITIVE; self.pull.len()];
        for &(nodes, weight) in &self.edges {
            nodes.iter().for_each(|&node| diagonal[node] += weight * (1.0 + damping));
        }
        let multiply = |steps: &Vec<Vector3<f64>>| {
            let mut product: Vec<_> = steps.iter().zip(&diagonal).map(|(step, own)| step * *own).collect();
            for &([a, b], weight) in &self.edges {
                product[a] -= steps[b] * weight;
                product[b] -= steps[a] * weight;
            }
            Ok::<_, Infallible>(product)
        };
        let precondition =
            |pull: &Vec<Vector3<f64>>| pull.iter().zip(&diagonal).map(|(pull, own)| pull / *own).collect();
        let Ok(found) = conjugate_gradients(multiply, precondition, &self.pull, LINEAR_TOLERANCE);
        found.solution
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_closes_despite_drift_wrong_measurements_and_wrong_candidates() {
        let yaw = |degrees: f64| UnitQuaternion::new(Vector3::z() * degrees.to_radians());
        let measured = |from: usize, stride: usize, candidates| Measurement {
            nodes: [from, (from + stride) % 36],
            candidates,
            tolerance: 0.02,
            trust: 1.0 / stride as f64,
        };
        let mut all: Vec<_> = (0..36).map(|from| measured(from, 1, vec![yaw(10.2)])).collect();
        all.extend((0..36).map(|from| measured(from, 2, vec![yaw(-70.0), yaw(20.4)])));
        all.extend((0..18).map(|from| measured(from, 18, vec![yaw(0.0)])));
        let values = average(37, &all);
        assert_eq!(values[36], None);
        for node in 0..36 {
            let error = (values[node].unwrap() / values[0].unwrap()).angle_to(&yaw(10.0 * node as f64));
            assert!(error.to_degrees() < 0.3, "{node}: {error}");
        }
    }
}
