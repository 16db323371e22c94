//! One step of the swarms on the CPU: a task for each swarm.

use rayon::prelude::*;

use super::{GAIN, INERTIA, Mood, PULL, State, Step};
use crate::random::uniform;

/// Fewer are not worth a task.
const COORDINATES_PER_TASK: usize = 1 << 13;

/// One swarm's share of the state.
struct Swarm<'a> {
    /// The number of its first coordinate among those of all swarms.
    first: usize,
    bounds: &'a [[f64; 2]],
    positions: &'a mut [f64],
    velocities: &'a mut [f64],
    memories: &'a mut [f64],
    memory_values: &'a mut [f64],
}

pub fn advance(state: &mut State, step: &Step) {
    let [swarms, particles, dimensions] =
        [step.swarms, step.particles, step.dimensions].map(|count| count as usize);
    let (size, row) = (particles * dimensions, dimensions + 1);
    let [earlier, records] = &mut state.records;
    let earlier = |swarm: usize| &earlier.host()[swarm % swarms * row..][..row];
    let best_of_all = state.history.host()[(step.number as usize).saturating_sub(1)];
    let shares = (
        state.bounds.host().par_chunks(dimensions),
        state.positions.host_mut().par_chunks_mut(size),
        state.velocities.host_mut().par_chunks_mut(size),
        state.memories.host_mut().par_chunks_mut(size),
        state.memory_values.host_mut().par_chunks_mut(particles),
        state.values.host().par_chunks(particles),
        records.host_mut().par_chunks_mut(row),
        state.moods.host_mut(),
    );
    shares.into_par_iter().enumerate().with_min_len(COORDINATES_PER_TASK.div_ceil(size)).for_each(
        |(index, (bounds, positions, velocities, memories, memory_values, values, record, mood))| {
            let mut swarm =
                Swarm { first: index * size, bounds, positions, velocities, memories, memory_values };
            if step.number == 0 {
                *mood = Mood { mark: f64::INFINITY, stalled: 0, restarts: 0 };
                swarm.scatter(step.key);
                record[0] = f64::INFINITY;
                return record[1..].copy_from_slice(&swarm.positions[..dimensions]);
            }
            let (value, leader) = swarm.remember(values);
            record.copy_from_slice(earlier(index));
            if value < record[0] {
                record[0] = value;
                record[1..].copy_from_slice(&swarm.memories[leader * dimensions..][..dimensions]);
            }
            if mood.gives_up(value, best_of_all, step.patience) {
                swarm.scatter(step.key);
            } else if step.guest > 0 {
                swarm.blend(step.key, leader, &earlier(index + step.guest as usize)[1..]);
            } else {
                swarm.follow(step.key, leader);
            }
        },
    );
    let least = records.host().iter().step_by(row).copied().fold(f64::INFINITY, f64::min);
    state.history.host_mut()[step.number as usize] = least;
}

impl Mood {
    /// Takes note of the leader's value, and says whether the swarm is to start afresh.
    fn gives_up(&mut self, value: f64, best_of_all: f64, patience: u32) -> bool {
        let needed = if self.mark.is_finite() { GAIN * (self.mark - best_of_all) } else { 0.0 };
        (self.mark, self.stalled) =
            if value < self.mark - needed { (value, 0) } else { (self.mark, self.stalled + 1) };
        let gives_up = patience > 0 && self.stalled >= patience;
        if gives_up {
            *self = Self { mark: f64::INFINITY, stalled: 0, restarts: self.restarts + 1 };
        }
        gives_up
    }
}

impl Swarm<'_> {
    /// Updates the memories, and returns the least of their values and the first particle that has it.
    fn remember(&mut self, values: &[f64]) -> (f64, usize) {
        let (dimensions, mut leader) = (self.bounds.len(), (f64::INFINITY, 0));
        for (particle, (&value, remembered)) in values.iter().zip(&mut *self.memory_values).enumerate() {
            // Never true of NaN.
            if value < *remembered {
                let point = particle * dimensions..(particle + 1) * dimensions;
                self.memories[point.clone()].copy_from_slice(&self.positions[point]);
                *remembered = value;
            }
            if *remembered < leader.0 {
                leader = (*remembered, particle);
            }
        }
        leader
    }

    fn scatter(&mut self, key: u64) {
        self.memory_values.fill(f64::INFINITY);
        for (at, &[low, high]) in (0..self.positions.len()).zip(self.bounds.iter().cycle()) {
            let [place, aim] = uniform(key, self.first + at);
            self.positions[at] = (low + place * (high - low)).min(high);
            self.memories[at] = self.positions[at];
            self.velocities[at] = 0.5 * (aim - place) * (high - low);
        }
    }

    fn blend(&mut self, key: u64, leader: usize, guest: &[f64]) {
        let (dimensions, particles) = (self.bounds.len(), self.memory_values.len() as f64);
        for (at, position) in self.positions.iter_mut().enumerate() {
            let (particle, axis) = (at / dimensions, at % dimensions);
            *position = if uniform(key, self.first + at)[0] * particles < (particle + 1) as f64 {
                guest[axis].clamp(self.bounds[axis][0], self.bounds[axis][1])
            } else {
                self.memories[leader * dimensions + axis]
            };
        }
    }

    fn follow(&mut self, key: u64, leader: usize) {
        let dimensions = self.bounds.len();
        let leader = &self.memories[leader * dimensions..][..dimensions];
        let particles = self.positions.chunks_mut(dimensions).zip(self.velocities.chunks_mut(dimensions));
        for (particle, (position, velocity)) in particles.enumerate() {
            let memory = &self.memories[particle * dimensions..][..dimensions];
            for (axis, &[low, high]) in self.bounds.iter().enumerate() {
                let ([own, social], from) =
                    (uniform(key, self.first + particle * dimensions + axis), position[axis]);
                let speed = INERTIA * velocity[axis]
                    + PULL * (own * (memory[axis] - from) + social * (leader[axis] - from));
                let inside = (from + speed).clamp(low, high);
                (position[axis], velocity[axis]) =
                    if inside == from + speed { (inside, speed) } else { (0.5 * (from + inside), 0.0) };
            }
        }
    }
}
