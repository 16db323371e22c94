//! Decides whether the tests that run GDAL's programs run or show as ignored.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(gdal_tests)");
    println!("cargo::rerun-if-env-changed=TIEPOINT_REQUIRE_GDAL");
    let required = std::env::var("TIEPOINT_REQUIRE_GDAL").is_ok_and(|value| value == "1");
    let folders = std::env::var_os("PATH").unwrap_or_default();
    if required || std::env::split_paths(&folders).any(|folder| folder.join("gdalwarp").is_file()) {
        println!("cargo::rustc-cfg=gdal_tests");
    }
}
