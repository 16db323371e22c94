//! The options of every command.

use std::path::Path;

use clap::Args;
use tiepoint::jobs::Input;
use tiepoint::{ContextOptions, CoordinateSystem, Device};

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
        options
    }
}

/// A size as `--memory` takes it.
pub fn bytes(text: &str) -> Result<u64, &'static str> {
    let size = parse_size::Config::new().with_binary().parse_size(text).ok();
    size.filter(|&size| size >= 1 << 20).ok_or("give a size of at least 1M, such as 512M or 2G")
}

/// A number, or `None` for the word auto.
pub fn number_or_auto(text: &str) -> Result<Option<f64>, String> {
    match text.eq_ignore_ascii_case("auto") {
        true => Ok(None),
        false => text.parse().map(Some).map_err(|_| "give a number with a decimal point, or auto".into()),
    }
}

/// Exactly `N` numbers, between any of the marks that a list or a matrix is printed with.
pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let words = text.split(|mark: char| mark.is_whitespace() || ",;[]()\"".contains(mark));
    let cure = format!("give {N} numbers with decimal points, between commas or spaces");
    let number = |word: &str| {
        word.replace('\u{2212}', "-").parse().map_err(|_| format!("{word:?} is no number; {cure}"))
    };
    let numbers: Vec<f64> = words.filter(|word| !word.is_empty()).map(number).collect::<Result<_, _>>()?;
    numbers.try_into().map_err(|all: Vec<f64>| format!("it has {}; {cure}", all.len()))
}

/// The option that names a missing coordinate system.
#[derive(Args)]
pub struct Crs {
    /// The coordinate system of an input that has none: a code such as EPSG:32633, well-known text, a PROJ string, a .prj file, or `local`
    #[arg(long, value_name = "SYSTEM", value_parser = coordinate_system)]
    pub crs: Option<CoordinateSystem>,
}

impl Crs {
    /// The input at `path`, in this system unless it has its own.
    pub fn input<T>(&self, path: &Path) -> Input<T> {
        Input::from(path).with_crs(self.crs.clone())
    }
}

/// A coordinate system as it is typed, or the `.prj` or `.wkt` file that holds one.
pub fn coordinate_system(text: &str) -> Result<CoordinateSystem, String> {
    let is_file = [".prj", ".wkt"].iter().any(|extension| text.to_lowercase().ends_with(extension));
    let system = if is_file { tiepoint::read_crs(text.as_ref()) } else { CoordinateSystem::parse(text) };
    system.map_err(|error| error.to_string())
}
