//! The `tiepoint` binary.

fn main() -> std::process::ExitCode {
    tiepoint_cli::run(std::env::args_os()).into()
}
