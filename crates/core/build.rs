//! Decides whether the CUDA half of each device test runs or shows as ignored.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(cuda_tests)");
    println!("cargo::rerun-if-env-changed=TIEPOINT_REQUIRE_CUDA");
    let required = std::env::var("TIEPOINT_REQUIRE_CUDA").is_ok_and(|value| value == "1");
    if required || std::path::Path::new("/dev/nvidiactl").exists() {
        println!("cargo::rustc-cfg=cuda_tests");
    }
}
