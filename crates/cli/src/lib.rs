//! The `tiepoint` command: progress and printing around the library's requests. `docs/commands.md` is its manual.

mod answer;
mod shared;
mod terminal;

use std::any::TypeId;
use std::ffi::OsString;
use std::time::Instant;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};
use tiepoint::jobs::Report;
use tiepoint::request::{FilePath, Given, Reply, Request, Session};
use tiepoint::{ContextOptions, Device, Error};

use self::shared::Shared;
pub use self::shared::bytes;

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const NOTHING_TRUSTED: u8 = 3;
/// As shells report a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Tie points from overlapping photos and poses from laser scans, on an NVIDIA GPU or on the CPU.
#[derive(Parser)]
#[command(name = "tiepoint", version, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 done; 1 bad input, I/O or device error; 2 wrong usage; 3 nothing it can trust."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
#[expect(clippy::large_enum_variant, reason = "there is one")]
enum Command {
    #[command(flatten)]
    Job(Request),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// Runs a command line, given with the program's name first, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let start = Instant::now();
    let Arguments { command, shared } = match parse(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            error.print().ok();
            return if error.use_stderr() { WRONG_USAGE } else { 0 };
        }
    };
    let report = {
        let mut context = shared.context();
        let _progress = terminal::watch(&mut context);
        command.run(&context, shared.seed)
    };
    let printed = report.and_then(|report| {
        answer::print(&report, shared.json, start.elapsed())?;
        Ok(if report.refusal.is_some() { NOTHING_TRUSTED } else { 0 })
    });
    printed.unwrap_or_else(|error| {
        terminal::tell("error", &error.to_string());
        match error {
            Error::InvalidOption(_) => WRONG_USAGE,
            Error::NoReliableResult(_) | Error::Refused(_) => NOTHING_TRUSTED,
            Error::Cancelled => INTERRUPTED,
            _ => FAILED,
        }
    })
}

impl Command {
    fn run(&self, context: &ContextOptions, seed: u64) -> Result<Report<Reply>, Error> {
        match self {
            Self::Job(request) => {
                request.run(&Session { context, seed, given: &Given::default(), wants_data: false })
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut adjusted(Arguments::command()), "tiepoint", &mut script);
                Ok(Reply::default()
                    .lines(String::from_utf8_lossy(&script).lines().map(String::from))
                    .on(Device::Cpu))
            }
        }
    }
}

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Arguments, clap::Error> {
    Arguments::from_arg_matches(&adjusted(Arguments::command()).try_get_matches_from(arguments)?)
}

/// Lets the values of all options start with a minus, and has shells complete paths.
fn adjusted(command: clap::Command) -> clap::Command {
    let option = |option: clap::Arg| {
        let takes_value = option.get_action().takes_values();
        let is_path = option.get_value_parser().type_id() == TypeId::of::<FilePath>();
        let option = if is_path { option.value_hint(ValueHint::AnyPath) } else { option };
        option.allow_negative_numbers(takes_value)
    };
    command.mut_args(option).mut_subcommands(adjusted)
}
