//! The `tiepoint` command: arguments, progress and printing. `docs/commands.md` is its manual.

mod answer;
mod commands;
mod shared;
mod terminal;

use std::ffi::OsString;
use std::time::Instant;

use clap::{CommandFactory, FromArgMatches, Parser};
use tiepoint::{ContextOptions, Error};

use self::commands::Command;
use self::shared::Shared;
pub use self::shared::{bytes, coordinate_system};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const NOTHING_TRUSTED: u8 = 3;
/// As shells report a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Tie points from overlapping photos and poses from laser scans, on an NVIDIA card or on the CPU.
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
    let answer = {
        let mut context = shared.context();
        let _progress = terminal::watch(&mut context);
        command.run(&context, shared.seed)
    };
    let printed = answer.and_then(|answer| {
        answer.print(shared.json, start.elapsed())?;
        Ok(if answer.is_refusal() { NOTHING_TRUSTED } else { 0 })
    });
    printed.unwrap_or_else(|error| {
        terminal::tell("error", &error.to_string());
        match error {
            Error::InvalidOption(_) => WRONG_USAGE,
            Error::NoReliableResult(_) => NOTHING_TRUSTED,
            Error::Cancelled => INTERRUPTED,
            _ => FAILED,
        }
    })
}

/// Runs a command line in `context`, and returns what `--json` would print. It prints nothing, and leaves Ctrl-C alone.
pub fn report(
    arguments: impl IntoIterator<Item = OsString>,
    context: &ContextOptions,
) -> Result<String, Error> {
    let start = Instant::now();
    let Arguments { command, shared } = parse(arguments).map_err(|error| {
        Error::InvalidOption(
            error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").into(),
        )
    })?;
    Ok(command.run(context, shared.seed)?.json_text(start.elapsed()))
}

fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Arguments, clap::Error> {
    Arguments::from_arg_matches(&signed(Arguments::command()).try_get_matches_from(arguments)?)
}

/// Lets the values of all options start with a minus.
fn signed(command: clap::Command) -> clap::Command {
    let option = |option: clap::Arg| {
        let takes_value = option.get_action().takes_values();
        option.allow_negative_numbers(takes_value)
    };
    command.mut_args(option).mut_subcommands(signed)
}
