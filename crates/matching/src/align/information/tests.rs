use std::f64::consts::PI;

use tiepoint_core::testing::{cpu, cuda};
use tiepoint_core::{Context, cuda_test, device_tests};
use tiepoint_image::synthetic::Texture;
use tiepoint_swarm::random::uniform;

use super::{CLASSES, Classes, Information, Layer, MAX_SAMPLES};

device_tests!(an_image_tells_all_of_itself_and_nothing_from_outside, it_agrees_with_the_plain_reference);

/// A texture with a hole.
fn raster(size: [usize; 2]) -> Layer<f32> {
    Layer::from_fn(
        size,
        |x, y| if x < 9 && y > 20 { f32::NAN } else { Texture(3).at(x as f64, y as f64) as f32 },
    )
}

fn values(context: &Context, classes: &Classes, motions: &[f64], parameters: usize) -> Vec<f64> {
    let mut values = context.allocate(motions.len() / parameters).unwrap();
    Information::upload(context, classes)
        .unwrap()
        .evaluate(context, &context.upload(motions).unwrap(), &mut values)
        .unwrap();
    values.into_vec().unwrap()
}

/// Classes of several sizes, each with 101 random motions of a number of parameters.
fn cases() -> impl Iterator<Item = (Classes, Vec<f64>, usize)> {
    [(256, [61, 90], 3), (2816, [300, 77], 4), (MAX_SAMPLES, [401, 330], 6)].into_iter().map(
        |(samples, size, parameters)| {
            let draw = |index: usize| {
                (2.0 * uniform(1, index)[0] - 1.0) * [50.0, 50.0, PI, 0.23, 0.13, 0.13][index % parameters]
            };
            (
                Classes::new(&raster([75, 64]), &raster(size), samples, 0).unwrap(),
                (0..101 * parameters).map(draw).collect(),
                parameters,
            )
        },
    )
}

fn an_image_tells_all_of_itself_and_nothing_from_outside(context: &Context) {
    let image = Layer::from_fn([64, 48], |x, y| ((x / 8 + 3 * y) % CLASSES) as f32);
    let classes = Classes::new(&image, &image, 64 * 48, 0).unwrap();
    let found = values(context, &classes, &[0.0, 0.0, 0.0, 32.0, 0.0, 0.0, -9000.0, 70.0, 1.0], 3);
    let all = (CLASSES as f64).ln();
    assert!(
        (found[0] + all).abs() < 1e-4 && (found[1] + all / 2.0).abs() < 1e-4 && found[2] == 0.0,
        "{found:?}"
    );
}

fn it_agrees_with_the_plain_reference(context: &Context) {
    for (classes, motions, parameters) in cases() {
        let found = values(context, &classes, &motions, parameters);
        // Rounding the matrix moves the odd sample to the next pixel.
        let misses: Vec<f64> = motions
            .chunks(parameters)
            .zip(found)
            .map(|(motion, value)| (classes.reference(motion) - value).abs())
            .collect();
        assert!(misses.iter().all(|&miss| miss < 0.02) && misses.iter().sum::<f64>() < 0.1, "{misses:?}");
    }
}

cuda_test! {
    fn the_gpu_gives_the_values_of_the_cpu() {
        for (classes, motions, parameters) in cases() {
            assert_eq!(values(&cuda(), &classes, &motions, parameters), values(&cpu(), &classes, &motions, parameters));
        }
    }
}
