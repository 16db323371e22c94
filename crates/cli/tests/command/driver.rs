//! Which CUDA library is loaded. Two tiny ones stand in for the driver and for the toolkit's stub.
#![cfg(target_os = "linux")]

use std::process::Command;

use crate::Desk;

const STUB_LIBRARY: i32 = 34;
const NO_DEVICE: i32 = 100;

/// What `devices` prints if the `cuInit` of each library on the loader's path returns its status.
fn devices(libraries: &[(&str, i32)]) -> String {
    let desk = Desk::new();
    for (name, status) in libraries {
        std::fs::write(desk.path("init.c"), format!("int cuInit(unsigned flags) {{ return {status}; }}"))
            .unwrap();
        let arguments = ["-shared", "-fPIC", "init.c", "-o", name];
        assert!(Command::new("cc").args(arguments).current_dir(desk.path("")).status().unwrap().success());
    }
    let output = desk.command("devices").env("LD_LIBRARY_PATH", desk.path("")).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_driver_is_loaded_and_not_the_stub_beside_it() {
    let printed = devices(&[("libcuda.so", STUB_LIBRARY), ("libcuda.so.1", NO_DEVICE)]);
    assert!(printed.contains("the NVIDIA driver sees no"), "{printed}");
}

#[test]
fn a_stub_under_the_driver_s_name_is_named() {
    let printed = devices(&[("libcuda.so.1", STUB_LIBRARY)]);
    assert!(printed.contains("toolkit's stub"), "{printed}");
}
