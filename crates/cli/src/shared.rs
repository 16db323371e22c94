//! The options of every command.

use clap::Args;
use tiepoint::{ContextOptions, Device};

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Shared {
    /// auto, cpu, cuda or cuda:N. Those of a comma list share the work that can be divided
    #[arg(long, global = true, default_value = "auto", value_delimiter = ',')]
    device: Vec<Device>,
    /// CPU threads. Results do not depend on them [default: all]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// Seeds every random choice
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Working memory on each device, such as 512M or 2G [default: half of what is free]
    #[arg(long, global = true, value_name = "SIZE", value_parser = bytes)]
    memory: Option<u64>,
    /// Let a mesh's textures, MTL files and buffers be read from this folder too. May be repeated
    #[arg(long, global = true, value_name = "DIR")]
    allow_folder: Vec<std::path::PathBuf>,
    /// Print one JSON object instead of a summary
    #[arg(long, global = true)]
    pub json: bool,
}

impl Shared {
    pub fn context(&self) -> ContextOptions {
        let mut options = ContextOptions::default();
        (options.device, options.threads, options.memory) = (self.device[0], self.threads, self.memory);
        options.more_devices = self.device[1..].to_vec();
        options.allowed_folders.clone_from(&self.allow_folder);
        options.owns_process = true;
        options
    }
}

/// A size as `--memory` takes it.
pub fn bytes(text: &str) -> Result<u64, &'static str> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok();
    size.filter(|&size| size >= 1 << 20).ok_or("give a size of at least 1M, such as 512M or 2G")
}
