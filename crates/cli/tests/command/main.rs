//! The `tiepoint` binary, as a user runs it.

mod align;
mod block;
mod cameras;
mod chain;
mod cloud_attributes;
mod clouds;
mod coordinate_systems;
mod dense;
mod dense_scenes;
mod driver;
mod faces;
mod failures;
mod filters;
mod images;
mod lookalikes;
mod mesh_files;
mod pair;
mod rasters;
mod rendered_blocks;
mod safety;
mod scans;
mod sfm;
mod sharing;
mod subdivide;
mod swarm;
mod tables;
mod volumes;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tiepoint::Image;

/// A folder to work in, with the sample pair as `a.tif` and `b.tif`.
struct Desk(TempDir);

struct Done {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        for (from, to) in [("landsat8_224077_B4.tif", "a.tif"), ("landsat8_224078_B3.tif", "b.tif")] {
            std::fs::copy(format!("{}/../../sample/{from}", env!("CARGO_MANIFEST_DIR")), desk.path(to))
                .unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn image(&self, name: &str) -> Image {
        tiepoint::read_image(&self.path(name)).unwrap()
    }

    fn save(&self, name: &str, image: &Image) {
        tiepoint::write_image(&self.path(name), image).unwrap();
    }

    fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tiepoint"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    fn run(&self, line: &str) -> Done {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Done { status: output.status.code().unwrap(), stdout, stderr }
    }

    /// The report of a command that must end with `status`.
    fn json(&self, line: &str, status: i32) -> Value {
        let done = self.run(&format!("{line} --json"));
        assert_eq!(done.status, status, "{}", done.stderr);
        let report: Value = serde_json::from_str(&done.stdout).unwrap();
        assert!(report["device"].is_string() && report["timings_ms"]["total"].as_f64().unwrap() > 0.0);
        report
    }
}
