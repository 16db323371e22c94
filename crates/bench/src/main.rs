//! Times tiepoint's operations, and prints a line of JSON for each. `bench/run.py` adds the peers and
//! makes the tables.

mod clock;
mod large;
mod meshes;
mod operations;
mod scans;
mod scenes;
mod swarms;

use std::path::PathBuf;

use clap::Parser;
use serde_json::json;
use tiepoint::{Context, ContextOptions, Device, Result};

use self::operations::OPERATIONS;
use self::scenes::Scenes;

#[derive(Parser)]
struct Arguments {
    /// The folder that holds `images/aerial/brighton`, `clouds/facade` and `meshes/spot`; without it, scenes are generated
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
}

fn open(text: &str) -> Result<ContextOptions, Box<dyn std::error::Error + Send + Sync>> {
    let (device, threads) = text.split_once('/').ok_or("expected DEVICE/THREADS")?;
    let mut options = ContextOptions::default();
    (options.device, options.threads) = (device.parse::<Device>()?, Some(threads.parse()?));
    Ok(options)
}

fn main() -> Result<()> {
    let Arguments { data, save, on, only, sweep, large, stations, head } = Arguments::parse();
    let scenes = Scenes::new(data.as_deref())?;
    let contexts: Vec<Context> = on.iter().map(Context::new).collect::<Result<_>>()?;
    if let Some((side, folder)) = large.zip(save.as_deref()) {
        return large::write(&contexts[0], folder, side);
    }
    if let (&[count, rays], Some(folder)) = (&stations[..], &save) {
        return scans::write_stations(folder, count, rays);
    }
    if let Some(folder) = save.as_deref().filter(|_| head) {
        return large::write_head(&contexts[0], folder);
    }
    for operation in OPERATIONS
        .iter()
        .filter(|operation| only.is_empty() || only.iter().any(|name| name == operation.name))
    {
        for size in if sweep { operation.sweep.iter().copied().map(Some).collect() } else { vec![None] } {
            let inputs = (operation.inputs)(&scenes, size)?;
            for (index, input) in inputs.iter().enumerate() {
                let Some(folder) = &save else { break };
                tiepoint::write_image(&folder.join(format!("{}-{index}.npy", operation.name)), input)?;
            }
            for (context, options) in contexts.iter().zip(&on) {
                let timing = context.install(|| (operation.time)(context, &inputs))?;
                let input = timing.input.unwrap_or(format!("{} × {}", inputs[0].width(), inputs[0].height()));
                let line = json!({
                    "operation": operation.name, "input": input,
                    "device": context.device().to_string(), "threads": options.threads,
                    "resident_ms": timing.resident_ms, "host_ms": timing.host_ms, "found": timing.found,
                    "stages_ms": timing.stages_ms,
                });
                println!("{line}");
                eprintln!("timed {} on {}", operation.name, context.device());
            }
        }
    }
    Ok(())
}
