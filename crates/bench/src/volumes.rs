//! The visual hull with its surface, and one iteration of SIRT.

use std::path::Path;
use std::time::Instant;

use tiepoint::{
    Camera, Carver, Context, Device, HullOptions, Image, Result, Samples, Silhouette, SirtOptions, SirtPlan,
    TiltSeries, Volume,
};
use tiepoint_volume::synthetic;

use crate::clock;
use crate::limits::Floor;
use crate::operations::Timing;
use crate::scenes::Scenes;

const DINO_BOUNDS: [f64; 6] = [-0.0755, -0.0253, -0.0712, 0.0245, 0.0747, 0.0288];
/// Of a camera: K, then \[R | t\].
const CAMERA_NUMBERS: usize = 21;
const TILTS: usize = 77;
// As in bench/volume_peers.py.
const CPU_ITERATIONS: usize = 5;
const CUDA_ITERATIONS: usize = 20;

type View = (Camera, Silhouette);

fn numbers(image: &Image) -> &[f64] {
    let Samples::F64(values) = image.samples() else { unreachable!("numbers travel as doubles") };
    values
}

/// The cameras and the masks of `dino`, or else of generated balls, and the bounds of either.
fn views(data: Option<&Path>) -> Result<(Vec<View>, [f64; 6])> {
    let Some(folder) = data.map(|data| data.join("volumes/dino")) else {
        let (balls, size) = (&synthetic::specimen(3)[2..], [640, 480]);
        let view = |camera: Camera| (camera.clone(), synthetic::silhouette(&camera, size, balls));
        return Ok((
            synthetic::cameras_around(15, 3.5, size).into_iter().map(view).collect(),
            [-1.0, -1.0, -1.0, 1.0, 1.0, 1.0],
        ));
    };
    let cameras = tiepoint::read_cameras(&folder.join("dinoSR_par.txt"))?;
    let mut masks: Vec<_> =
        cameras.iter().map(|camera| folder.join(camera.name.replace(".png", "_mask.png"))).collect();
    masks.retain(|mask| mask.exists());
    let view = |mask: tiepoint_io::Mask| {
        Ok((mask.camera, Silhouette::of_mask(&tiepoint::read_image(&mask.file.path)?)?))
    };
    Ok((
        tiepoint_io::find_masks(&masks, &cameras, false)?.into_iter().map(view).collect::<Result<_>>()?,
        DINO_BOUNDS,
    ))
}

/// A row of the resolution, the bounds and the cameras; then the masks.
pub fn silhouettes(scenes: &Scenes, resolution: Option<usize>) -> Result<Vec<Image>> {
    let (views, bounds) = views(scenes.data.as_deref())?;
    let mut row = [&[resolution.unwrap_or(512) as f64][..], &bounds].concat();
    for (camera, _) in &views {
        row.extend(camera.intrinsics.as_flattened().iter().chain(camera.camera_from_world.as_flattened()));
    }
    [Image::new(row.len(), 1, 1, row)]
        .into_iter()
        .chain(views.iter().map(|(_, mask)| mask.to_image()))
        .collect()
}

fn carver<'a>(context: &'a Context, inputs: &[Image]) -> Result<(Carver<'a>, Vec<Silhouette>, usize)> {
    let (&[resolution, x0, y0, z0, x1, y1, z1], cameras) =
        numbers(&inputs[0]).split_first_chunk().expect("it is there");
    let camera = |row: &[f64]| {
        Camera::new(
            "",
            std::array::from_fn(|at| row.as_chunks().0[at]),
            std::array::from_fn(|at| row[9..].as_chunks().0[at]),
        )
    };
    let cameras: Vec<_> = cameras.chunks(CAMERA_NUMBERS).map(camera).collect();
    let (masks, mut options) =
        (inputs[1..].iter().map(Silhouette::of_mask).collect::<Result<Vec<_>>>()?, HullOptions::default());
    (options.resolution, options.bounds) = (resolution as usize, Some([[x0, y0, z0], [x1, y1, z1]]));
    Ok((Carver::new(context, &cameras, &masks, &options)?, masks, options.resolution))
}

/// One frame of a video: from masks to a mesh.
pub fn hull(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let (mut carver, masks, resolution) = carver(context, inputs)?;
    let host_ms = clock::wall(context, || carver.carve(&masks).and_then(|_| carver.mesh().map(drop)))?;
    let (voxels, mesh) = (carver.voxels(), carver.mesh()?);
    let (triangles, bytes) = (mesh.triangles.len(), 12 * (mesh.triangles.len() + mesh.vertices.len()));
    Ok(Timing {
        resident_ms: Some(clock::wall(context, || carver.repeat_on_device())?),
        host_ms,
        found: format!("{voxels} voxels, {triangles} triangles"),
        input: Some(format!("{resolution}³")),
        floor: Some(Floor { bytes, operations: 0 }),
        ..Timing::default()
    })
}

/// Each voxel by itself until a view removes it, on one CPU thread, with no mesh. It is slow, so it is timed once.
pub fn plain(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let ((carver, _, resolution), start) = (carver(context, inputs)?, Instant::now());
    let voxels = (0..resolution).flat_map(|z| carver.plain_layer(z)).filter(|&stays| stays).count();
    let (found, input) = (format!("{voxels} voxels"), Some(format!("{resolution}³")));
    Ok(Timing { host_ms: start.elapsed().as_secs_f64() * 1e3, found, input, ..Timing::default() })
}

/// The angles, and the tilts of a generated specimen as one volume.
fn specimen([side, slices]: [usize; 2]) -> Result<(Vec<f64>, Volume)> {
    let angles: Vec<_> = (0..TILTS).map(|tilt| 2.0 * tilt as f64 - 76.0).collect();
    let mut values = Vec::new();
    for tilt in synthetic::tilts(&synthetic::specimen(side), [side, slices], &angles) {
        let Samples::F32(sums) = tilt.samples() else { unreachable!("tilts are floats") };
        values.extend(sums);
    }
    Ok((angles, Volume::new([side, slices, TILTS], values)?))
}

/// A row of angles, and the tilts one under another.
pub fn series(size @ [side, slices]: [usize; 2]) -> Result<Vec<Image>> {
    let (angles, tilts) = specimen(size)?;
    Ok(vec![Image::new(TILTS, 1, 1, angles)?, Image::new(side, slices * TILTS, 1, tilts.values)?])
}

/// From the host, the time is a share of a whole reconstruction. A CPU's is timed once.
pub fn sirt(context: &Context, inputs: &[Image]) -> Result<Timing> {
    let ([side, slices], Samples::F32(values)) =
        ([inputs[1].width(), inputs[1].height() / TILTS], inputs[1].samples())
    else {
        unreachable!("tilts are floats")
    };
    let tilts = values.chunks(side * slices).map(|tilt| Image::new(side, slices, 1, tilt.to_vec()));
    let series = TiltSeries::of_images(tilts.collect::<Result<_>>()?, numbers(&inputs[0]).to_vec());
    let (mut options, on_cpu) = (SirtOptions::default(), context.device() == Device::Cpu);
    options.iterations = if on_cpu { 1 } else { CUDA_ITERATIONS };
    let resident = SirtPlan::new(context, &series, &options)?.time_iteration()?;
    options.iterations = if on_cpu { CPU_ITERATIONS } else { CUDA_ITERATIONS };
    let (start, fit) = (Instant::now(), tiepoint::sirt(context, &series, &options)?.fit);
    let once = start.elapsed().as_secs_f64() * 1e3;
    let whole =
        if on_cpu { once } else { clock::wall(context, || tiepoint::sirt(context, &series, &options))? };
    Ok(Timing {
        resident_ms: Some(resident.as_secs_f64() * 1e3),
        host_ms: whole / options.iterations as f64,
        found: format!("residual {:.4}", fit.residual),
        input: Some(format!("{side} × {slices} × {side}")),
        // Two multiply-adds each way, for each voxel and tilt.
        floor: Some(Floor {
            bytes: 3 * 4 * side * side * slices,
            operations: 8 * side * side * slices * TILTS,
        }),
        ..Timing::default()
    })
}

/// Leaves a series of tilts of `side`² as `tilts.mrc` and `tilts.tlt`, and masks with their `cameras.txt`.
pub fn write(scenes: &Scenes, folder: &Path, side: usize) -> Result<()> {
    let saved = |name: &str, lines: Vec<String>| {
        std::fs::write(folder.join(name), lines.join("\n"))
            .map_err(|error| tiepoint::Error::file(folder, error))
    };
    let (angles, tilts) = specimen([side; 2])?;
    tiepoint::write_volume(&folder.join("tilts.mrc"), &tilts)?;
    saved("tilts.tlt", angles.iter().map(f64::to_string).collect())?;
    let mut lines = Vec::new();
    for (camera, mask) in views(scenes.data.as_deref())?.0 {
        tiepoint::write_image(&folder.join(&camera.name), &mask.to_image()?)?;
        let pose = camera.camera_from_world;
        let rotation = pose.iter().flat_map(|row| &row[..3]).chain(pose.iter().map(|row| &row[3]));
        let numbers = camera.intrinsics.as_flattened().iter().chain(rotation);
        lines.push(numbers.fold(camera.name, |line, number| format!("{line} {number}")));
    }
    saved("cameras.txt", lines)
}
