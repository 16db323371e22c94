//! Decides whether the tests that run other people's programs run or show as ignored.

fn main() {
    enable("gdal_tests", "TIEPOINT_REQUIRE_GDAL", &["gdalwarp"]);
    enable("cloud_peer_tests", "TIEPOINT_REQUIRE_CLOUD_PEERS", &["laspy", "open3d"]);
    enable("mrcfile_tests", "TIEPOINT_REQUIRE_MRCFILE", &["mrcfile-validate"]);
    let validator = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/node_modules/gltf-validator/index.js");
    enable("mesh_peer_tests", "TIEPOINT_REQUIRE_MESH_PEERS", &["trimesh", validator]);
}

/// Sets `tests` if `variable` is 1, or if one folder on the path has all of `programs` that are not absolute
/// paths, and those exist.
fn enable(tests: &str, variable: &str, programs: &[&str]) {
    println!("cargo::rustc-check-cfg=cfg({tests})");
    println!("cargo::rerun-if-env-changed={variable}");
    let required = std::env::var(variable).is_ok_and(|value| value == "1");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path);
    if required || folders.any(|folder| programs.iter().all(|program| folder.join(program).is_file())) {
        println!("cargo::rustc-cfg={tests}");
    }
}
