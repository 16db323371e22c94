//! What a request gives back: a report for programs, a summary for a person, and data in memory.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};
use tiepoint_image::gpu::GpuImage;

use super::values::FilePath;
use crate::jobs::{Report, Verdict};
use crate::{Cloud, Device, DeviceWork, Image, Mesh, Values};

/// A result that stays in memory.
#[expect(missing_docs, reason = "the types say it")]
pub enum Data {
    /// Numbers and their shape, in which one length may be 0 and is then found.
    Array(Values, Vec<usize>),
    Flags(Vec<bool>),
    Image(Image),
    GpuImage(GpuImage),
    Clouds(Vec<Cloud>),
    Mesh(Mesh),
}

/// A job's result in the form that all front ends take.
#[derive(Default)]
pub struct Reply {
    /// The report's fields as JSON text, each followed by a comma. A tree of values would take thirty times the memory.
    fields: String,
    /// The summary.
    pub lines: Vec<String>,
    /// Whether the summary leaves out the device and the time.
    pub is_untimed: bool,
    /// By name, in the place of any field of the report that has that name. `None` is what went to a file instead.
    pub data: Vec<(&'static str, Option<Data>)>,
}

impl Reply {
    /// Adds the fields of `report`, which is a struct.
    pub(crate) fn report(mut self, report: impl Serialize) -> Self {
        let object = serde_json::to_string(&report).expect("reports are JSON");
        self.fields.extend([&object[1..object.len() - 1], ","]);
        self
    }

    /// Adds a line to the summary.
    pub(crate) fn line(self, line: impl ToString) -> Self {
        self.lines([line.to_string()])
    }

    /// Adds lines to the summary.
    pub fn lines(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.lines.extend(lines);
        self
    }

    /// Names in the summary each of `files` that was asked for.
    pub(crate) fn wrote<const N: usize>(self, files: [&Option<FilePath>; N]) -> Self {
        self.lines(files.into_iter().flatten().map(|path| format!("wrote {}", path.display())))
    }

    pub(crate) fn untimed(self) -> Self {
        Self { is_untimed: true, ..self }
    }

    pub(crate) fn data(mut self, name: &'static str, data: impl Into<Option<Data>>) -> Self {
        self.data.push((name, data.into()));
        self
    }

    /// Adds an array of N × `COLUMNS`. The memory of a vector is kept.
    pub(crate) fn table<T, const COLUMNS: usize>(
        self,
        name: &'static str,
        rows: impl IntoIterator<Item = [T; COLUMNS]>,
    ) -> Self
    where
        Values: From<Vec<T>>,
    {
        let values = Vec::from_iter(rows).into_flattened();
        self.data(name, Data::Array(values.into(), vec![0, COLUMNS]))
    }

    /// Adds an array of N.
    pub(crate) fn column<T>(self, name: &'static str, values: impl IntoIterator<Item = T>) -> Self
    where
        Values: From<Vec<T>>,
    {
        self.data(name, Data::Array(Vec::from_iter(values).into(), vec![0]))
    }

    /// As the whole outcome of a request that ran no job.
    pub fn on(self, device: Device) -> Report<Self> {
        let (work, timings, peak_device_bytes, warnings, refusal) = Default::default();
        Report { result: self.untimed(), device, work, timings, peak_device_bytes, warnings, refusal }
    }
}

impl<T> Report<T> {
    /// Turns the result into a reply. `fill` is given an empty one.
    pub(crate) fn reply(self, fill: impl FnOnce(Reply, T) -> Reply) -> Report<Reply> {
        self.map(|result| fill(Reply::default(), result))
    }
}

impl<T> Report<Verdict<T>> {
    /// As [`reply`](Self::reply). That of a refusal stays empty.
    pub(crate) fn reply_if_trusted(self, fill: impl FnOnce(Reply, T) -> Reply) -> Report<Reply> {
        self.reply(|reply, verdict| match verdict {
            Verdict::Trusted(result) => fill(reply, result),
            Verdict::Refused(_) => reply,
        })
    }
}

/// The fields that follow those of every job's own report.
#[derive(Serialize)]
struct CommonReport<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    work: Vec<WorkReport<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    peak_device_bytes: Option<usize>,
    warnings: &'a [String],
    device: String,
    timings_ms: Map<String, Value>,
}

#[derive(Serialize)]
struct WorkReport<'a> {
    device: String,
    tasks: Map<String, Value>,
    busy_ms: f64,
    failure: Option<&'a str>,
}

impl<'a> WorkReport<'a> {
    fn of(work: &'a DeviceWork) -> Self {
        Self {
            device: work.device.to_string(),
            tasks: work.tasks.iter().map(|&(stage, count)| (stage.into(), count.into())).collect(),
            busy_ms: milliseconds(work.busy),
            failure: work.failure.as_deref(),
        }
    }
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

#[doc(hidden)]
impl Report<Reply> {
    /// The whole report as one JSON object, for a call that took `total`.
    pub fn json(&self, total: Duration) -> String {
        let stages = self.timings.iter().copied().chain([("total", total)]);
        let common = CommonReport {
            kind: self.refusal.as_ref().map(|refusal| refusal.kind.name()),
            reason: self.refusal.as_ref().map(|refusal| refusal.reason.as_str()),
            work: self.work.iter().map(WorkReport::of).collect(),
            peak_device_bytes: self.peak_device_bytes,
            warnings: &self.warnings,
            device: self.device.to_string(),
            timings_ms: stages.map(|(stage, time)| (stage.into(), milliseconds(time).into())).collect(),
        };
        let common = serde_json::to_string(&common).expect("reports are JSON");
        format!("{{{}{}", self.result.fields, &common[1..])
    }
}
