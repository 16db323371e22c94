//! What a command prints: one JSON object, or a summary for a person.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use tiepoint::jobs::Report;
use tiepoint::request::Reply;
use tiepoint::{DeviceWork, Error, Result};

use crate::terminal;

pub fn print(report: &Report<Reply>, as_json: bool, total: Duration) -> Result<()> {
    report.warnings.iter().for_each(|warning| terminal::tell("warning", warning));
    report.refusal.iter().for_each(|refusal| terminal::tell("no reliable result", &refusal.reason));
    let text = if as_json { report.json(total) + "\n" } else { summary(report, total) };
    match std::io::stdout().write_all(text.as_bytes()) {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::file("standard output".as_ref(), error))
        }
        _ => Ok(()),
    }
}

fn summary(report: &Report<Reply>, total: Duration) -> String {
    let share = |work: &DeviceWork| {
        format!("{} ({} tasks)", work.device, work.tasks.iter().map(|stage| stage.1).sum::<usize>())
    };
    let devices = match report.work.len() {
        ..=1 => report.device.to_string(),
        _ => report.work.iter().map(share).collect::<Vec<_>>().join(", "),
    };
    let is_timed = !report.result.is_untimed && report.refusal.is_none();
    let last = is_timed.then(|| format!("took {:.2} s on {devices}", total.as_secs_f64()));
    report.result.lines.iter().chain(&last).map(|line| terminal::one_line(line) + "\n").collect()
}
