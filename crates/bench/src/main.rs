//! Times tiepoint's operations, and prints a line of JSON for each. `bench/run.py` adds the peers and
//! makes the tables.

mod bundle;
mod clock;
mod dense;
mod filters;
mod flight;
mod large;
mod limits;
mod meshes;
mod operations;
mod scans;
mod scenes;
mod swarms;
mod volumes;

use std::path::PathBuf;

use clap::Parser;
use serde_json::json;
use tiepoint::{Context, ContextOptions, Device, Result};
use tiepoint_synthetic::Survey;

use self::limits::Limits;
use self::operations::OPERATIONS;
use self::scenes::Scenes;

/// Ends the name of an operation's plain reference, which is timed with it.
const PLAIN: &str = "-plain";

#[derive(Parser)]
struct Arguments {
    /// The folder that holds `images/aerial/brighton`, `clouds/facade`, `meshes/spot` and `volumes/dino`; without it, scenes are generated
    #[arg(long)]
    data: Option<PathBuf>,
    /// Where to leave each input as `OPERATION-INDEX.npy`, for the peers
    #[arg(long)]
    save: Option<PathBuf>,
    /// Devices to time, each with its threads
    #[arg(long, value_name = "DEVICE/THREADS", value_delimiter = ',', value_parser = open, required = true)]
    on: Vec<ContextOptions>,
    /// Time only these operations
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Time the plain references too, which take seconds each
    #[arg(long)]
    plain: bool,
    /// Time each operation at a range of sizes, instead of its standard workload
    #[arg(long)]
    sweep: bool,
    /// Time nothing, but leave two 16-bit scenes of this side in the folder of --save
    #[arg(long, value_name = "SIDE", requires = "save")]
    large: Option<usize>,
    /// Time nothing, but leave this many scans of this many rays in the folder of --save, and print their poses
    #[arg(long, num_args = 2, value_names = ["COUNT", "RAYS"], requires = "save")]
    stations: Vec<usize>,
    /// Time nothing, but leave two 12-megapixel photos of a head in the folder of --save
    #[arg(long, requires = "save")]
    head: bool,
    /// Time nothing, but leave this many photos of a flight in the folder of --save, and print their overlaps
    #[arg(long, num_args = 3, value_names = ["COUNT", "WIDTH", "HEIGHT"], requires = "save")]
    flight: Vec<usize>,
    /// Time nothing, but leave this many aerial photos of a village and their model in the folder of --save
    #[arg(long, num_args = 3, value_names = ["COUNT", "WIDTH", "HEIGHT"], requires = "save")]
    village: Vec<usize>,
    /// Time only the bundle adjustment of this many photos, and leave its start as a COLMAP model in the folder of --save
    #[arg(long, value_name = "PHOTOS", requires = "save")]
    bundle: Option<usize>,
    /// Time nothing, but leave masks, cameras and 77 tilts of this side in the folder of --save
    #[arg(long, value_name = "SIDE", requires = "save")]
    volumes: Option<usize>,
}

fn open(text: &str) -> Result<ContextOptions, Box<dyn std::error::Error + Send + Sync>> {
    let (device, threads) = text.split_once('/').ok_or("expected DEVICE/THREADS")?;
    let mut options = ContextOptions::default();
    (options.device, options.threads) = (device.parse::<Device>()?, Some(threads.parse()?));
    Ok(options)
}

fn main() -> Result<()> {
    let Arguments {
        data,
        save,
        on,
        only,
        plain,
        sweep,
        large,
        stations,
        head,
        flight,
        village,
        bundle,
        volumes,
    } = Arguments::parse();
    if let (&[count, width, height], Some(folder)) = (&flight[..], &save) {
        return flight::write(folder, count, [width, height]);
    }
    if let (&[count, width, height], Some(folder)) = (&village[..], &save) {
        return dense::write(folder, &Survey::aerial([width, height], count));
    }
    let scenes = Scenes::new(data.as_deref())?;
    if let Some((side, folder)) = volumes.zip(save.as_deref()) {
        return volumes::write(&scenes, folder, side);
    }
    let contexts: Vec<Context> = on.iter().map(Context::new).collect::<Result<_>>()?;
    if let Some((side, folder)) = large.zip(save.as_deref()) {
        return large::write(&contexts[0], folder, side);
    }
    if let Some((photos, folder)) = bundle.zip(save.as_deref()) {
        return bundle::time(&contexts, folder, photos);
    }
    if let (&[count, rays], Some(folder)) = (&stations[..], &save) {
        return scans::write_stations(folder, count, rays);
    }
    if let Some(folder) = save.as_deref().filter(|_| head) {
        return large::write_head(&contexts[0], folder);
    }
    let limits: Vec<_> = contexts.iter().map(Limits::of).collect::<Result<_>>()?;
    for operation in OPERATIONS.iter().filter(|operation| {
        let is_named = only.iter().any(|name| name == operation.name.trim_end_matches(PLAIN));
        (only.is_empty() || is_named) && (plain || !operation.name.ends_with(PLAIN))
    }) {
        for size in if sweep { operation.sweep.iter().copied().map(Some).collect() } else { vec![None] } {
            let inputs = (operation.inputs)(&scenes, size)?;
            for (index, input) in inputs.iter().enumerate() {
                let Some(folder) = &save else { break };
                tiepoint::write_image(&folder.join(format!("{}-{index}.npy", operation.name)), input)?;
            }
            // A plain reference has one thread, whatever the device.
            let devices = if operation.name.ends_with(PLAIN) { 1 } else { contexts.len() };
            for ((context, options), limits) in contexts.iter().zip(&on).zip(&limits).take(devices) {
                let timing = context.install(|| (operation.time)(context, &inputs))?;
                let input = timing.input.unwrap_or(format!("{} × {}", inputs[0].width(), inputs[0].height()));
                let share = limits
                    .as_ref()
                    .zip(timing.floor.zip(timing.resident_ms))
                    .map(|(limits, (floor, time))| limits.share(floor, time));
                let line = json!({
                    "operation": operation.name, "input": input,
                    "device": context.device().to_string(), "threads": options.threads,
                    "resident_ms": timing.resident_ms, "host_ms": timing.host_ms, "found": timing.found,
                    "stages_ms": timing.stages_ms, "share": share,
                });
                println!("{line}");
            }
        }
    }
    Ok(())
}
