//! The operations on point clouds. A cloud travels as an image of three columns.

use std::path::Path;

use nalgebra::{Isometry3, Vector3};
use tiepoint::{Cloud, Context, Convention, FpfhOptions, Image, Metric, RegisterOptions, Result, Samples};
use tiepoint_cloud::curve::{Curve, Lattice};
use tiepoint_cloud::index::{Index, Reach};
use tiepoint_cloud::synthetic::{Site, terrain};
use tiepoint_cloud::{Extent, fpfh, normals};
use tiepoint_registration::icp::{self, Pairing, Stage, Surface};

use crate::clock;
use crate::operations::{Timing, staged};

const RADIUS: f64 = 0.4;
const NEIGHBOURS: Reach = Reach::Nearest(30);
const ABOVE: [f64; 3] = [0.0, 0.0, 1e4];
const SHIFT: [f64; 3] = [0.3, -0.2, 0.1];
const NOISE: f64 = 0.002;

pub fn as_image(cloud: Cloud) -> Result<Image> {
    Image::new(3, cloud.points.len(), 1, cloud.points.into_flattened())
}

fn as_cloud(image: &Image) -> Cloud {
    let Samples::F64(values) = image.samples() else { unreachable!("coordinates are doubles") };
    Cloud::new(values.as_chunks().0.to_vec())
}

/// A hundred points to the square metre; a million by default.
pub fn ground(count: Option<usize>) -> Result<Vec<Image>> {
    let count = count.unwrap_or(1_000_000);
    Ok(vec![as_image(terrain(count, (count as f64).sqrt() / 10.0, 0))?])
}

/// Station `number` of `count` around the generated building.
fn station(number: usize, count: usize, rays: usize) -> Cloud {
    Site::building(1).scan(&Site::station(number, count), rays, NOISE, number as u64)
}

/// Two stations of the facade; or of the generated building, with no data or at a size of the sweep.
pub fn stations(data: Option<&Path>, rays: Option<usize>) -> Result<Vec<Image>> {
    let scan = |number: usize| match data.filter(|_| rays.is_none()) {
        Some(data) => tiepoint::read_cloud(&data.join(format!("clouds/facade/s{number}.ply"))),
        None => Ok(station(number, 12, rays.unwrap_or(200_000))),
    };
    [2, 1].into_iter().map(|number| as_image(scan(number)?)).collect()
}

/// Writes `count` stations of a ring of 50 as `NUMBER.ply`, and prints the true `world_from_scan` of each.
pub fn write_stations(folder: &Path, count: usize, rays: usize) -> Result<()> {
    const RING: usize = 50;
    (0..count).try_for_each(|number| {
        println!("{:?}", <[[f64; 4]; 4]>::from(Site::station(number, RING).to_homogeneous().transpose()));
        tiepoint::write_cloud(&folder.join(format!("{number:02}.ply")), &station(number, RING, rays))
            .map(drop)
    })
}

pub fn features(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let (cloud, mut options) = (as_cloud(&inputs[0]), FpfhOptions::default());
    options.normals.viewpoint = Some(ABOVE);
    let extent = Extent::of(&cloud)?;
    let points = context.adopt(extent.points(&cloud, f64::INFINITY))?;
    let resident_ms = Some(clock::resident(context, || {
        let curve = Curve::new(context, &points, Lattice::for_points(points.len(), 1.5 * extent.radius))?;
        let index = Index::new(context, &curve.points)?;
        let normals = normals::fit(context, &index, NEIGHBOURS, Vector3::from(ABOVE).cast())?;
        fpfh::histograms(context, &index, &normals, RADIUS as f32, Convention::Open3d)
    })?);
    Ok(Timing { resident_ms, ..staged(context, || tiepoint::fpfh(context, &cloud, RADIUS, &options))? })
}

/// The steps alone: the index and the normals are there already.
pub fn align(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let cloud = as_cloud(&inputs[0]);
    let extent = Extent::of(&cloud)?;
    let points = context.adopt(extent.points(&cloud, f64::INFINITY))?;
    let curve = Curve::new(context, &points, Lattice::for_points(points.len(), 1.5 * extent.radius))?;
    let surface = Surface::fit(context, curve.points, NEIGHBOURS)?;
    let pairing = Pairing {
        metric: Metric::PointToPlane,
        reach: 1.0,
        overhang: 1.0,
        least_cosine: 0.0,
        rough: f32::INFINITY,
    };
    let stage = Stage { pairing, scales: [1.0; 2], steps: 20, settled: 0.0, levelled: false };
    let run =
        || icp::run(context, [&surface; 2], &[Isometry3::translation(SHIFT[0], SHIFT[1], SHIFT[2])], &stage);
    let found = format!("{:.0e} off", run()?[0].pose.translation.vector.norm());
    Ok(Timing { host_ms: clock::wall(context, run)?, found, ..Timing::default() })
}

pub fn pair(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let [source, target] = [0, 1].map(|side| as_cloud(&inputs[side]));
    let run = || tiepoint::register(context, &source, &target, &RegisterOptions::default());
    Ok(Timing { found: run()?.verdict().into(), ..staged(context, run)? })
}
