//! A request's arguments as plain data, for the Dask command's parser and for the test of Python's signatures.

use std::any::TypeId;

use clap::{Arg, ArgAction, Command, Subcommand};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tiepoint::request::Request;

/// Becomes a dictionary.
#[derive(IntoPyObject)]
pub struct Argument {
    name: String,
    /// None for a positional argument.
    flags: Vec<String>,
    /// `bool`, `int`, `float` or `str`.
    kind: &'static str,
    required: bool,
    several: bool,
    /// Between several values in one word.
    delimiter: Option<char>,
    choices: Vec<String>,
    default: Option<String>,
    metavar: Option<String>,
    help: String,
}

impl Argument {
    fn of(argument: &Arg) -> Self {
        let kinds = [
            (TypeId::of::<bool>(), "bool"),
            (TypeId::of::<usize>(), "int"),
            (TypeId::of::<u32>(), "int"),
            (TypeId::of::<f64>(), "float"),
        ];
        let kind = kinds.into_iter().find(|(id, _)| argument.get_value_parser().type_id() == *id);
        let short = argument.get_short().map(|letter| format!("-{letter}"));
        Self {
            name: argument.get_id().to_string(),
            flags: short.into_iter().chain(argument.get_long().map(|word| format!("--{word}"))).collect(),
            kind: kind.map_or("str", |(_, name)| name),
            required: argument.is_required_set(),
            several: matches!(argument.get_action(), ArgAction::Append),
            delimiter: argument.get_value_delimiter(),
            choices: argument.get_possible_values().iter().map(|value| value.get_name().into()).collect(),
            default: argument.get_default_values().first().map(|value| value.to_string_lossy().into()),
            metavar: argument.get_value_names().and_then(<[_]>::first).map(ToString::to_string),
            help: argument.get_help().map(ToString::to_string).unwrap_or_default(),
        }
    }
}

/// The arguments of a `command`, such as `lapped forward`.
#[pyfunction]
pub fn options(command: &str) -> PyResult<Vec<Argument>> {
    let all = Request::augment_subcommands(Command::new("tiepoint"));
    let found = command.split(' ').try_fold(&all, Command::find_subcommand);
    let found = found.ok_or_else(|| PyValueError::new_err(format!("there is no command '{command}'")))?;
    Ok(found.get_arguments().map(Argument::of).collect())
}
