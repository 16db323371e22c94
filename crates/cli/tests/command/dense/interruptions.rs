//! Runs that are killed, that lose a device or that fill the disk, and the work folder that they resume from.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use tiepoint::jobs::{self, DenseOptions, DenseOutputs, Verdict};
use tiepoint::{Context, Error};
use tiepoint_core::testing::several_devices;

use super::{COMMAND, COUNT, PHOTOS, PLAIN, photographed};
use crate::Desk;

/// The finished depth maps at full size in a `folder`.
fn finished(desk: &Desk, folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(desk.path(folder)).into_iter().flatten().flatten();
    files
        .filter(|file| file.file_name().to_string_lossy().starts_with("depth-"))
        .map(|file| file.path())
        .collect()
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes() {
    let desk = photographed();
    let kept = loop {
        let line = format!("{COMMAND} -o cloud.ply --threads 1");
        let mut child = desk.command(&line).stdout(Stdio::null()).spawn().unwrap();
        while finished(&desk, "cloud.ply.work").is_empty() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        let status = child.kill().and_then(|()| child.wait()).unwrap();
        assert!(status.code().is_none_or(|code| code == 0));
        // A run that got to its end is tried again.
        if fs::remove_file(desk.path("cloud.ply")).is_err() {
            break finished(&desk, "cloud.ply.work").len();
        }
    };
    // A mistyped command costs none of the work.
    desk.json("dense a.tif --cameras model -o cloud.ply", 3);
    assert!(kept > 0 && desk.dense("-o cloud.ply")["resumed"] == kept);
    assert!(desk.read("cloud.ply") == *PLAIN);
    assert_eq!(desk.files(), ["a.tif", "b.tif", "cloud.ply", "model", "photos"]);
}

#[test]
fn stale_and_damaged_maps_are_made_again() {
    let desk = photographed();
    let resumed =
        |options: &str| desk.dense(&format!("-o cloud.ply --work-folder kept{options}"))["resumed"].clone();
    assert_eq!([resumed(""), resumed("")], [0, COUNT]);
    let maps = finished(&desk, "kept");
    let mut bytes = fs::read(&maps[0]).unwrap();
    bytes[5000] ^= 1;
    fs::write(&maps[0], &bytes).unwrap();
    fs::write(&maps[1], &bytes[..100]).unwrap();
    fs::write(desk.path("kept/coarse-000001.tpdepth"), "").unwrap();
    assert!(resumed("") == COUNT - 2 && desk.read("cloud.ply") == *PLAIN);

    assert_eq!(resumed(" --seed 1"), 0);
    desk.save("photos/1.png", &PHOTOS[0]);
    assert_eq!(resumed(" --seed 1"), 0);
}

#[test]
fn runs_leave_each_other_and_other_files_alone() {
    let desk = photographed();
    fs::create_dir(desk.path("cloud.ply.work")).unwrap();
    ["notes.txt", "depth-000000.tpdepth"]
        .iter()
        .for_each(|name| fs::write(desk.path("cloud.ply.work").join(name), "x").unwrap());
    let other_run = File::open(desk.path("cloud.ply.work")).unwrap();
    other_run.lock().unwrap();
    let named = desk.run(&format!("{COMMAND} -o cloud.ply --work-folder cloud.ply.work"));
    assert!(named.status == 1 && named.stderr.contains("in use by another run"));
    desk.dense("-o cloud.ply");
    assert!(desk.read("cloud.ply") == *PLAIN && desk.read("cloud.ply.work/depth-000000.tpdepth") == b"x");

    other_run.unlock().unwrap();
    desk.dense("-o cloud.ply");
    assert!(desk.read("cloud.ply.work/notes.txt") == b"x" && finished(&desk, "cloud.ply.work").is_empty());
    assert_eq!(desk.files(), ["a.tif", "b.tif", "cloud.ply", "cloud.ply.work", "model", "photos"]);
}

#[test]
fn a_full_disk_is_an_error_and_keeps_the_finished_maps() {
    let desk = photographed();
    // First no depth map fits, and then all but the cloud does.
    for (kibibytes, maps) in [(300, 0), (PLAIN.len() / 1024 - 1, COUNT)] {
        let script = format!(r#"trap '' XFSZ; ulimit -f {kibibytes}; exec "$0" {COMMAND} -o cloud.ply"#);
        let mut shell = Command::new("bash");
        let done = shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_tiepoint")])
            .current_dir(desk.path(""))
            .output()
            .unwrap();
        let message = String::from_utf8(done.stderr).unwrap();
        assert!(done.status.code() == Some(1) && message.contains("cannot be written"), "{message}");
        assert!(finished(&desk, "cloud.ply.work").len() == maps && !desk.path("cloud.ply").exists());
    }
    assert!(desk.dense("-o cloud.ply")["resumed"] == COUNT && desk.read("cloud.ply") == *PLAIN);
}

fn a_device_that_fails_midway_changes_nothing(context: &Context) {
    let desk = photographed();
    let run = |context: &Context| {
        let (outputs, options) = (DenseOutputs::default(), DenseOptions::default());
        let report =
            jobs::dense(context.options(), &[desk.path("photos")], desk.path("model"), &outputs, &options)
                .unwrap();
        let Verdict::Trusted(dense) = report.result else { panic!("{:?}", report.refusal) };
        (dense.cloud.unwrap(), report.warnings)
    };
    let (alone, _) = run(context);
    for failing_stage in ["depth", "fuse"] {
        let fail = move |slot, stage, _| match slot == 0 && stage == failing_stage {
            true => Err(Error::Device("it fell off the bus".into())),
            false => Ok(()),
        };
        let (rescued, warnings) = run(&several_devices(context, 2, Some(Arc::new(fail))));
        assert!(rescued == alone && warnings[0].contains("fell off the bus"), "{failing_stage}");
    }
}

tiepoint_core::device_tests!(pipeline: a_device_that_fails_midway_changes_nothing);
