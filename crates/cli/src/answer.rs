//! What a command prints: one JSON object, or a summary for a person.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value, json};
use tiepoint::jobs::Report;
use tiepoint::{Device, DeviceWork, Error, Result};

use crate::terminal;

/// Each part in both forms.
pub struct Answer {
    fields: Map<String, Value>,
    /// Further fields as JSON text, each followed by a comma.
    text: String,
    lines: Vec<String>,
    device: Device,
    /// Stands for the device in the summary.
    crew: Option<String>,
    timings: Vec<(&'static str, Duration)>,
    warnings: Vec<String>,
    reason: Option<String>,
    /// Whether the summary ends with the device and the time.
    timed: bool,
}

impl Answer {
    /// For a command that runs no job.
    pub fn plain() -> Self {
        let (fields, text, lines, timings, warnings) = Default::default();
        Self {
            fields,
            text,
            lines,
            device: Device::Cpu,
            crew: None,
            timings,
            warnings,
            reason: None,
            timed: false,
        }
    }

    pub fn of<T>(report: &Report<T>) -> Self {
        let (timings, warnings) = (report.timings.clone(), report.warnings.clone());
        let answer = Self { device: report.device, timings, warnings, timed: true, ..Self::plain() };
        let answer = answer.work(&report.work);
        match report.peak_device_bytes {
            Some(bytes) => answer.fields(json!({ "peak_device_bytes": bytes })),
            None => answer,
        }
    }

    /// Says what each device did; in the summary only if there are several.
    fn work(self, devices: &[DeviceWork]) -> Self {
        let fields = |work: &DeviceWork| {
            let tasks: Map<_, _> =
                work.tasks.iter().map(|&(stage, count)| (stage.into(), count.into())).collect();
            json!({ "device": work.device.to_string(), "tasks": tasks, "busy_ms": work.busy.as_micros() as f64 / 1e3, "failure": work.failure })
        };
        let share = |work: &DeviceWork| {
            format!("{} ({} tasks)", work.device, work.tasks.iter().map(|stage| stage.1).sum::<usize>())
        };
        let crew = (devices.len() > 1).then(|| devices.iter().map(share).collect::<Vec<_>>().join(", "));
        Self { crew, ..self }.fields(json!({ "work": devices.iter().map(fields).collect::<Vec<_>>() }))
    }

    /// Adds the fields of a JSON object.
    pub fn fields(mut self, object: Value) -> Self {
        self.fields.extend(
            object.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())),
        );
        self
    }

    /// Adds a field of many counts, which as a tree of values would take thirty times the memory.
    pub fn counts(mut self, name: &str, lists: &[&[u64]]) -> Self {
        self.text += &format!("{}:{},", json!(name), serde_json::to_string(lists).expect("numbers are JSON"));
        self
    }

    /// Adds a line to the summary.
    pub fn line(mut self, line: String) -> Self {
        self.lines.push(line);
        self
    }

    /// Adds an image's size, in both forms.
    pub fn size(self, [width, height]: [usize; 2]) -> Self {
        self.fields(json!({ "width": width, "height": height })).line(format!("{width} x {height} pixels"))
    }

    pub fn wrote(self, path: Option<&Path>) -> Self {
        path.into_iter().fold(self, |answer, path| answer.line(format!("wrote {}", path.display())))
    }

    pub fn untimed(self) -> Self {
        Self { timed: false, ..self }
    }

    /// Says why the job found nothing that it can trust.
    pub fn refusal(self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self.fields(json!({ "reason": reason })).untimed() }
    }

    pub fn is_refusal(&self) -> bool {
        self.reason.is_some()
    }

    pub fn print(&self, as_json: bool, total: Duration) -> Result<()> {
        self.warnings.iter().for_each(|warning| terminal::tell("warning", warning));
        self.reason.iter().for_each(|reason| terminal::tell("no reliable result", reason));
        let text = if as_json { self.json_text(total) } else { self.summary(total) };
        match std::io::stdout().write_all(text.as_bytes()) {
            // A reader that has seen enough, such as `head`, is no failure.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::file("standard output".as_ref(), error))
            }
            _ => Ok(()),
        }
    }

    pub fn json_text(&self, total: Duration) -> String {
        format!("{{{}{}\n", self.text, &self.json(total).to_string()[1..])
    }

    fn json(&self, total: Duration) -> Value {
        let stages = self.timings.iter().copied().chain([("total", total)]);
        let timings: Map<_, _> =
            stages.map(|(stage, time)| (stage.into(), json!(time.as_micros() as f64 / 1e3))).collect();
        let mut fields = self.fields.clone();
        fields.insert("warnings".into(), json!(self.warnings));
        fields.insert("device".into(), json!(self.device.to_string()));
        fields.insert("timings_ms".into(), timings.into());
        fields.into()
    }

    fn summary(&self, total: Duration) -> String {
        let devices = self.crew.clone().unwrap_or(self.device.to_string());
        let last = self.timed.then(|| format!("took {:.2} s on {devices}", total.as_secs_f64()));
        self.lines.iter().chain(&last).map(|line| terminal::one_line(line) + "\n").collect()
    }
}
