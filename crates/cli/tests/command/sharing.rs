//! Each job that can be divided gives, on several devices, what it gives on one.

use tiepoint::{
    Band, Cloud, Context, ConvolutionKernel, ConvolveMethod, ConvolveOptions, MatchOptions, Method, Result,
    convolve, fpfh, harris, lapped, match_images, upscale, wallis,
};
use tiepoint_core::device_tests;
use tiepoint_core::testing::{first_device_fails, several_devices};
use tiepoint_image::synthetic::{Texture, render};

use crate::Desk;

/// Gives the result on one device, on two, and on two of which one fails.
fn each_way<T>(context: &Context, job: impl Fn(&Context) -> Result<T>) -> [T; 3] {
    let (sound, failing) =
        (several_devices(context, 2, None), several_devices(context, 2, first_device_fails(0)));
    let results = [context, &sound, &failing].map(|context| job(context).unwrap());
    assert!(sound.work().iter().all(|work| !work.tasks.is_empty()) && failing.work()[0].failure.is_some());
    results
}

fn assert_same<T: PartialEq>(context: &Context, job: impl Fn(&Context) -> Result<T>) {
    let [alone, shared, rescued] = each_way(context, job);
    assert!(alone == shared && alone == rescued);
}

fn filters_share_their_tiles(context: &Context) {
    let (image, kernel) = (Texture(1).image(1500, 1100), ConvolutionKernel::gaussian(3.0).unwrap());
    let mut by_fft = ConvolveOptions::default();
    by_fft.method = ConvolveMethod::Fft;
    assert_same(context, |context| convolve(context, &image, &kernel, &by_fft));
    assert_same(context, |context| lapped(context, &image, &Default::default()));
    assert_same(context, |context| wallis(context, &image, &Default::default()));
    assert_same(context, |context| upscale(context, &Texture(1).image(700, 500), &Default::default()));
}

fn scenes_share_their_tiles(context: &Context) {
    let [a, b] = [0.0, 7.0].map(|shift| render(4200, 1400, |x, y| Texture(2).at(x + shift, y) as u8));
    assert_same(context, |context| harris(context, Band::of(&a), &Default::default()));
    let mut options = MatchOptions::default();
    (options.method, options.points) = (Method::Ncc, Some(1000));
    assert_same(context, |context| match_images(context, &a, &b, &options).map(|pair| pair.tie_points));
}

fn ground(points: i64) -> Cloud {
    let point = |index: i64| {
        let [x, y] = [0, 1].map(|axis| 80.0 * Texture(3).noise(index, axis));
        [x, y, 2.0 * (x / 3.0).sin() * (y / 4.0).cos()]
    };
    Cloud::new((0..points).map(point).collect())
}

fn a_cloud_shares_its_blocks(context: &Context) {
    let cloud = ground(300_000);
    let [alone, shared, rescued] =
        each_way(context, |context| fpfh(context, &cloud, 0.3, &Default::default()));
    assert!(shared == rescued);
    assert!(
        alone.len() == shared.len()
            && alone.as_flattened().iter().zip(shared.as_flattened()).all(|(a, b)| (a - b).abs() < 0.01)
    );
}

device_tests!(pipeline: filters_share_their_tiles, scenes_share_their_tiles, a_cloud_shares_its_blocks);

tiepoint_core::cuda_test! {
    fn the_gpu_shares_a_cloud_only_with_a_cpu_that_can_keep_up() {
        let cloud = ground(900_000);
        let [(alone, few), (shared, many)] = [1, 512].map(|threads| {
            let mut options = tiepoint::ContextOptions::default();
            (options.device, options.more_devices) = (tiepoint::Device::Cuda(0), vec![tiepoint::Device::Cpu]);
            options.threads = Some(threads);
            let context = Context::new(&options).unwrap();
            (fpfh(&context, &cloud, 0.15, &Default::default()).unwrap(), context.work())
        });
        assert!(few[1].tasks.is_empty() && many.iter().all(|work| !work.tasks.is_empty()));
        let gaps = alone.as_flattened().iter().zip(shared.as_flattened()).map(|(a, b)| f64::from((a - b).abs()));
        assert!(alone.len() == shared.len() && gaps.sum::<f64>() / (33.0 * alone.len() as f64) < 1e-3);
    }
}

#[test]
fn the_report_says_what_each_device_did() {
    let desk = Desk::new();
    let work = &desk.json("upscale a.tif -o o.tif --device cpu,cpu --threads 2", 0)["work"];
    assert!(
        (0..2).all(|seat| work[seat]["device"] == "cpu" && work[seat]["tasks"]["upscale"].as_u64() > Some(0)),
        "{work}"
    );
    assert!(desk.run("upscale a.tif -o o.tif --device cpu,auto").stderr.contains("auto cannot be part"));
}
