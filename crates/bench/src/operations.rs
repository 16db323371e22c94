//! What is timed. A new operation is one more entry of [`OPERATIONS`].

use nalgebra::{Matrix2, Vector2};
use serde_json::{Map, Value};
use tiepoint::{
    Band, Context, ConvolveMethod, Descriptor, Device, HarrisOptions, Image, MatchOptions, Method, Result,
    Samples, Scheme, SiftOptions, WallisOptions,
};
use tiepoint_image::synthetic::render;
use tiepoint_image::{Grey, GreyPlane, wallis};
use tiepoint_matching::correlation;
use tiepoint_matching::descriptors::mutual_matches;
use tiepoint_matching::harris::{self, Cells};
use tiepoint_matching::levels::Pairing;
use tiepoint_matching::sift::Sift;

use crate::limits::Floor;
use crate::scenes::Scenes;
use crate::{clock, dense, filters, meshes, scans, swarms, volumes};

pub struct Operation {
    pub name: &'static str,
    pub sweep: &'static [usize],
    /// The input at a size of the sweep, or else the standard one.
    pub inputs: fn(&Scenes, Option<usize>) -> Result<Vec<Image>>,
    pub time: fn(&Context, &[Image]) -> Result<Timing>,
}

#[derive(Default)]
pub struct Timing {
    /// With input and output on the device; `None` if the operation is defined from the host.
    pub resident_ms: Option<f64>,
    /// From host memory to host memory.
    pub host_ms: f64,
    /// What came out, for a person.
    pub found: String,
    /// What went in, if the size of the first image does not say it.
    pub input: Option<String>,
    /// What `resident_ms` is held against.
    pub floor: Option<Floor>,
    /// The mean time of each stage.
    pub stages_ms: Map<String, Value>,
}

pub const OPERATIONS: &[Operation] = &[
    Operation {
        name: "sift",
        sweep: &[512, 1024, 2048, 4096],
        inputs: |scenes, side| Ok(vec![scenes.mosaic(side)]),
        time: sift,
    },
    Operation {
        name: "descriptors",
        sweep: &[2048, 8192, 16_384, 32_768],
        inputs: |_, count| descriptors(count.unwrap_or(32_768)),
        time: matching,
    },
    Operation { name: "descriptors-8k", sweep: &[], inputs: |_, _| descriptors(8192), time: matching },
    Operation {
        name: "pair",
        sweep: &[512, 1024, 2048, 4096],
        inputs: pair_inputs,
        time: |context, images| pair(context, images, None),
    },
    Operation {
        name: "pair-wallis",
        sweep: &[],
        inputs: pair_inputs,
        time: |context, images| pair(context, images, Some(true)),
    },
    Operation {
        name: "wallis",
        sweep: &[1024, 2048, 4096, 8192],
        inputs: |scenes, side| Ok(vec![scenes.mosaic(side.or(Some(8192)))]),
        time: wallis,
    },
    Operation {
        name: "harris",
        sweep: &[1024, 2048, 4096, 8192],
        inputs: |scenes, side| Ok(vec![scenes.mosaic(side.or(Some(8192)))]),
        time: corners,
    },
    Operation {
        name: "correlation",
        sweep: &[512, 1024, 2048, 4096],
        inputs: |_, side| Ok(Scenes::shifted(side.unwrap_or(4096))),
        time: correlate,
    },
    Operation {
        name: "scene",
        sweep: &[1024, 2048, 4096, 8192],
        inputs: |_, side| Ok(Scenes::shifted(side.unwrap_or(8192))),
        time: scene,
    },
    Operation {
        name: "histogram",
        sweep: &[1024, 2048, 4096, 8192],
        inputs: |scenes, side| Ok(vec![scenes.mosaic(side.or(Some(8192)))]),
        time: filters::histogram,
    },
    Operation {
        name: "histogram-flat",
        sweep: &[],
        inputs: |_, _| Ok(vec![render(8192, 8192, |_, _| 255u8)]),
        time: filters::histogram,
    },
    Operation {
        name: "histogram-16",
        sweep: &[],
        inputs: |scenes, _| {
            Ok(vec![filters::mosaic_as(scenes, [8192; 2], |level, noise| {
                (256.0 * (f64::from(level) + noise)) as u16
            })])
        },
        time: filters::histogram,
    },
    Operation {
        name: "convolve-7",
        sweep: &[],
        inputs: |scenes, side| filters::with_kernel(scenes, side, 7),
        time: |context, images| filters::convolve(context, images, ConvolveMethod::Auto),
    },
    Operation {
        name: "convolve-31",
        sweep: &[],
        inputs: |scenes, side| filters::with_kernel(scenes, side, 31),
        time: |context, images| filters::convolve(context, images, ConvolveMethod::Auto),
    },
    Operation {
        name: "convolve-127",
        sweep: &[1024, 2048, 4096, 8192],
        inputs: |scenes, side| filters::with_kernel(scenes, side, 127),
        time: |context, images| filters::convolve(context, images, ConvolveMethod::Auto),
    },
    Operation {
        name: "convolve-direct",
        sweep: &[3, 9, 15, 31],
        inputs: |scenes, taps| filters::with_kernel(scenes, None, taps.unwrap_or(31)),
        time: |context, images| filters::convolve(context, images, ConvolveMethod::Direct),
    },
    Operation {
        name: "convolve-separable",
        sweep: &[15, 31, 63, 127],
        inputs: |scenes, taps| {
            Ok(vec![
                filters::floats(scenes, 4096),
                render(taps.unwrap_or(31), taps.unwrap_or(31), |x, y| ((1.0 + x) * (1.0 + y)) as f32),
            ])
        },
        time: |context, images| filters::convolve(context, images, ConvolveMethod::Direct),
    },
    Operation {
        name: "convolve-fft",
        sweep: &[3, 9, 15, 31, 63, 255, 511],
        inputs: |scenes, taps| filters::with_kernel(scenes, None, taps.unwrap_or(511)),
        time: |context, images| filters::convolve(context, images, ConvolveMethod::Fft),
    },
    Operation {
        name: "lapped",
        sweep: &[1024, 2048, 4096, 8192],
        inputs: |scenes, side| Ok(vec![filters::floats(scenes, side.unwrap_or(8192))]),
        time: |context, images| filters::lapped(context, images, false),
    },
    Operation {
        name: "lapped-inverse",
        sweep: &[],
        inputs: |scenes, side| Ok(vec![filters::floats(scenes, side.unwrap_or(8192))]),
        time: |context, images| filters::lapped(context, images, true),
    },
    Operation {
        name: "upscale",
        sweep: &[540, 1080, 2160, 4320],
        inputs: |scenes, height| {
            Ok(vec![filters::mosaic_as(
                scenes,
                height.map_or([1920, 1080], |height| [height * 16 / 9, height]),
                |level, _| level as u8,
            )])
        },
        time: filters::upscale,
    },
    Operation {
        name: "upscale-plain",
        sweep: &[],
        inputs: |scenes, height| {
            Ok(vec![filters::mosaic_as(
                scenes,
                height.map_or([1920, 1080], |height| [height * 16 / 9, height]),
                |level, _| level as u8,
            )])
        },
        time: filters::upscale_plainly,
    },
    Operation {
        name: "fpfh",
        sweep: &[10_000, 100_000, 300_000, 1_000_000],
        inputs: |_, count| scans::ground(count),
        time: scans::features,
    },
    Operation {
        name: "icp",
        sweep: &[10_000, 100_000, 300_000, 1_000_000],
        inputs: |_, count| scans::ground(count),
        time: scans::align,
    },
    Operation {
        name: "scan-pair",
        sweep: &[100_000, 400_000, 1_600_000, 6_400_000],
        inputs: |scenes, rays| scans::stations(scenes.data.as_deref(), rays),
        time: scans::pair,
    },
    Operation {
        name: "loop",
        sweep: &[1, 2, 3, 4, 5, 6, 7],
        inputs: |scenes, levels| meshes::model(scenes, levels.unwrap_or(7)),
        time: |context, mesh| meshes::subdivide(context, mesh, Scheme::Loop),
    },
    Operation {
        name: "loop-6m",
        sweep: &[],
        inputs: |scenes, levels| meshes::model(scenes, levels.unwrap_or(5)),
        time: |context, mesh| meshes::subdivide(context, mesh, Scheme::Loop),
    },
    Operation {
        name: "butterfly",
        sweep: &[1, 3, 5, 7],
        inputs: |scenes, levels| meshes::model(scenes, levels.unwrap_or(7)),
        time: |context, mesh| meshes::subdivide(context, mesh, Scheme::Butterfly),
    },
    Operation {
        name: "sqrt3",
        sweep: &[2, 4, 6, 8, 9],
        inputs: |scenes, levels| meshes::model(scenes, levels.unwrap_or(9)),
        time: |context, mesh| meshes::subdivide(context, mesh, Scheme::Sqrt3),
    },
    Operation {
        name: "swarm-align",
        sweep: &[64, 256, 1024, 4096],
        inputs: swarms::pair,
        time: swarms::align,
    },
    Operation { name: "swarm-align-plain", sweep: &[], inputs: swarms::pair, time: swarms::plain },
    Operation {
        name: "hull",
        sweep: &[128, 256, 512, 1024],
        inputs: volumes::silhouettes,
        time: volumes::hull,
    },
    Operation { name: "hull-plain", sweep: &[], inputs: volumes::silhouettes, time: volumes::plain },
    Operation {
        name: "sirt",
        sweep: &[64, 128, 256, 512],
        inputs: |_, side| volumes::series([side.unwrap_or(512); 2]),
        time: volumes::sirt,
    },
    Operation {
        name: "sirt-slab",
        sweep: &[],
        inputs: |_, _| volumes::series([512, 32]),
        time: volumes::sirt,
    },
    Operation {
        name: "dense",
        sweep: &[160, 320, 640, 1280],
        inputs: |_, width| Ok(dense::photos(width.unwrap_or(640))),
        time: dense::time,
    },
];

fn sift(context: &Context, images: &[Image]) -> Result<Timing> {
    let (plane, options, mut sift) =
        (Grey::of(&images[0]).upload(context)?, SiftOptions::default(), Sift::new(context));
    let found = format!("{} features", sift.extract(&plane, &options)?.keypoints.len());
    let resident_ms = Some(clock::resident(context, || sift.extract(&plane, &options))?);
    drop(sift);
    Ok(Timing { resident_ms, found, ..staged(context, || tiepoint::sift(context, &images[0], &options))? })
}

/// Real descriptors, as images of 128 columns. Most of them match, which is the slow case.
fn descriptors(count: usize) -> Result<Vec<Image>> {
    let context = Context::on(Device::Cpu)?;
    let describe = |image: &Image| {
        let features = tiepoint::sift(&context, image, &SiftOptions::default())?;
        Image::new(128, count, 1, features.descriptors[..count].concat())
    };
    Scenes::shifted(9 * count.isqrt()).iter().map(describe).collect()
}

fn matching(context: &Context, images: &[Image]) -> Result<Timing> {
    let rows: [&[Descriptor]; 2] = [0, 1].map(|side| match images[side].samples() {
        Samples::U8(values) => values.as_chunks().0,
        _ => unreachable!("descriptors are bytes"),
    });
    let (a, b) = (context.upload(rows[0])?, context.upload(rows[1])?);
    Ok(Timing {
        found: format!("{} matches", mutual_matches(context, &a, &b, 0.8)?.len()),
        resident_ms: Some(clock::wall(context, || mutual_matches(context, &a, &b, 0.8))?),
        ..staged(context, || {
            mutual_matches(context, &context.upload(rows[0])?, &context.upload(rows[1])?, 0.8)
        })?
    })
}

fn pair_inputs(scenes: &Scenes, side: Option<usize>) -> Result<Vec<Image>> {
    Ok(side.map_or_else(|| scenes.pair(), Scenes::shifted))
}

fn pair(context: &Context, images: &[Image], wallis: Option<bool>) -> Result<Timing> {
    let mut options = MatchOptions::default();
    options.wallis = wallis;
    let run = || tiepoint::match_images(context, &images[0], &images[1], &options);
    let pair = run()?;
    Ok(Timing {
        found: format!("{} tie points from {} features", pair.tie_points.len(), pair.features[0]),
        ..staged(context, run)?
    })
}

fn wallis(context: &Context, images: &[Image]) -> Result<Timing> {
    let (plane, options) = (Grey::of(&images[0]).upload(context)?, WallisOptions::default());
    let resident_ms = Some(clock::resident(context, || wallis::filter_grey(context, &plane, &options))?);
    Ok(Timing { resident_ms, ..staged(context, || tiepoint::wallis(context, &images[0], &options))? })
}

fn corners(context: &Context, images: &[Image]) -> Result<Timing> {
    let (plane, options) = (Grey::of(&images[0]).upload(context)?, HarrisOptions::default());
    let cells = Cells {
        origin: [0, 0],
        side: options.cell,
        count: plane.size().map(|side| side.div_ceil(options.cell)),
    };
    let run = || tiepoint::harris(context, Band::of(&images[0]), &options);
    let resident_ms = Some(clock::resident(context, || harris::leave_on_device(context, &plane, &cells))?);
    Ok(Timing { resident_ms, found: format!("{} corners", run()?.len()), ..staged(context, run)? })
}

/// Points on a grid of 40 pixels, 10,000 at the standard size, each sought 10 pixels from where it is.
fn correlate(context: &Context, images: &[Image]) -> Result<Timing> {
    let across = (images[0].width() - 96) / 40;
    let pairing = |index: usize| {
        let from = Vector2::new(index % across, index / across).map(|step| (80 + 40 * step) as f32);
        Pairing { from, to: from + Vector2::new(-29.0, 16.0), affine: Matrix2::identity() }
    };
    let (pairings, greys): (Vec<_>, _) =
        ((0..across * across).map(pairing).collect(), [0, 1].map(|side| Grey::of(&images[side])));
    let upload = || Ok([greys[0].upload(context)?, greys[1].upload(context)?]);
    let (planes, run) =
        (upload()?, |planes: &[GreyPlane; 2]| correlation::peaks(context, planes.each_ref(), &pairings, 32));
    Ok(Timing {
        found: format!("{} peaks", run(&planes)?.iter().filter(|peak| peak.score > 0.8).count()),
        resident_ms: Some(clock::wall(context, || run(&planes))?),
        ..staged(context, || run(&upload()?))?
    })
}

fn scene(context: &Context, images: &[Image]) -> Result<Timing> {
    let mut options = MatchOptions::default();
    options.method = Method::Ncc;
    let run = || tiepoint::match_images(context, &images[0], &images[1], &options);
    let pair = run()?;
    Ok(Timing { found: format!("{} tie points", pair.tie_points.len()), ..staged(context, run)? })
}

/// Times `work` from the host, with its stages.
pub fn staged<T>(context: &Context, work: impl Fn() -> Result<T>) -> Result<Timing> {
    let mut runs: Vec<Vec<_>> = Vec::new();
    let host_ms = clock::wall(context, || work().map(|_| runs.push(context.take_timings())))?;
    let warm = &runs[1..];
    let mean =
        |stage: usize| warm.iter().map(|run| run[stage].1.as_secs_f64()).sum::<f64>() / warm.len() as f64;
    let stages_ms = warm[0]
        .iter()
        .enumerate()
        .map(|(stage, (name, _))| (name.to_string(), ((mean(stage) * 1e6).round() / 1e3).into()));
    Ok(Timing { host_ms, stages_ms: stages_ms.collect(), ..Timing::default() })
}
