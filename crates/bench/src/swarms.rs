//! Swarm alignment: one flight of many particles over the mutual information of two images.

use std::f64::consts::PI;
use std::time::Instant;

use tiepoint::{Context, ContextOptions, Device, Image, Result, Sample, SwarmOptions};
use tiepoint_core::Buffer;
use tiepoint_image::Grey;
use tiepoint_image::synthetic::render;
use tiepoint_matching::align::information::{Classes, Information};
use tiepoint_swarm::flight::fly;

use crate::clock;
use crate::limits::Floor;
use crate::operations::Timing;
use crate::scenes::Scenes;

const SIDE: usize = 256;
const SAMPLES: usize = 16_384;
/// In all, and in a swarm.
const PARTICLES: [usize; 2] = [4096, 64];
const STEPS: usize = 100;
/// A sample takes 12 instructions to place, look up and count. Each takes the slot of a multiply-add.
const SAMPLE_OPERATIONS: usize = 2 * 12;
/// The translation along x and y, and the rotation.
const TRUTH: [f64; 3] = [17.0, -11.0, 2.0];
const BOUNDS: [[f64; 2]; 3] = [[-64.0, 64.0], [-64.0, 64.0], [-PI, PI]];

/// A part of the mosaic; the same moved, with its levels folded; and the number of particles.
pub fn pair(scenes: &Scenes, particles: Option<usize>) -> Result<Vec<Image>> {
    let (mosaic, half) = (scenes.mosaic(Some(3 * SIDE)), (SIDE / 2) as f64);
    let (grey, (sine, cosine)) = (Grey::of(&mosaic), TRUTH[2].sin_cos());
    let level = |x: f64, y: f64| {
        f64::from(grey.level((x + 3.0 * half + 0.5) as usize, (y + 3.0 * half + 0.5) as usize))
    };
    let moved = |x: f64, y: f64| {
        let (x, y) = (x - half - TRUTH[0], y - half - TRUTH[1]);
        u8::nearest(2.0 * (level(cosine * x + sine * y, cosine * y - sine * x) - 128.0).abs())
    };
    Ok(vec![
        render(SIDE, SIDE, |x, y| u8::nearest(level(x - half, y - half))),
        render(SIDE, SIDE, moved),
        Image::new(1, 1, 1, vec![particles.unwrap_or(PARTICLES[0]) as f32])?,
    ])
}

/// From the host, the time includes cutting the images into classes.
pub fn align(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let upload = || Information::upload(context, &classes(inputs));
    let run = |information: &Information| {
        flight(context, inputs, |points, values| information.evaluate(context, points, values))
    };
    let information = upload()?;
    let mut last = Timing::default();
    let resident_ms = Some(clock::wall(context, || run(&information).map(|timing| last = timing))?);
    Ok(Timing { resident_ms, host_ms: clock::wall(context, || run(&upload()?))?, ..last })
}

/// The same flight with the plain objective, on one CPU thread whatever the device. It is slow, so it is timed once.
pub fn plain(_: &Context, inputs: &[Image]) -> Result<Timing> {
    let mut options = ContextOptions::default();
    (options.device, options.threads) = (Device::Cpu, Some(1));
    let context = &Context::new(&options)?;
    let (start, classes) = (Instant::now(), classes(inputs));
    let timing = flight(context, inputs, |points, values| {
        let motions = points.host().chunks(BOUNDS.len()).zip(values.host_mut());
        motions.for_each(|(parameters, value)| *value = classes.reference(parameters));
        Ok(())
    })?;
    Ok(Timing { host_ms: start.elapsed().as_secs_f64() * 1e3, ..timing })
}

fn classes(inputs: &[Image]) -> Classes {
    Classes::of_images([&inputs[0], &inputs[1]], SAMPLES).expect("the images hold data")
}

/// Says what went in and what came out, and leaves the times to the caller.
fn flight(
    context: &Context,
    inputs: &[Image],
    evaluate: impl FnMut(&Buffer<f64>, &mut Buffer<f64>) -> Result<()> + Send,
) -> Result<Timing> {
    let tiepoint::Samples::F32(particles) = inputs[2].samples() else {
        unreachable!("their number travels as a float")
    };
    let mut options = SwarmOptions::default();
    (options.swarms, options.particles, options.steps) =
        (particles[0] as usize / PARTICLES[1], PARTICLES[1], STEPS);
    let records = fly(context, &BOUNDS.repeat(options.swarms), &options, evaluate)?.records;
    let best = &records.iter().min_by(|a, b| a.value.total_cmp(&b.value)).expect("a swarm flew").position;
    let miss =
        (best[0] - TRUTH[0]).hypot(best[1] - TRUTH[1]) + (best[2] - TRUTH[2]).abs() * (SIDE / 2) as f64;
    let input = Some(format!("{} particles × {SAMPLES} samples × {STEPS} steps", particles[0]));
    let floor =
        Some(Floor { bytes: 0, operations: SAMPLE_OPERATIONS * particles[0] as usize * SAMPLES * STEPS });
    Ok(Timing { floor, found: format!("the motion to {miss:.2} px"), input, ..Timing::default() })
}
