//! `register`, and the options that it shares with `register-all`.

use std::path::Path;

use super::{ScanOutputs, register};
use crate::request::prelude::*;
use crate::{CoordinateSystem, Metric, RegisterOptions, Registration, parse_matrix, read_matrix};

#[derive(Args, Deserialize)]
pub struct Register {
    /// The scan to move
    source: FilePath,
    /// The scan that stays
    target: FilePath,
    /// Write SOURCE, moved
    #[arg(short, long, value_name = "FILE")]
    output: Option<FilePath>,
    /// Start from this rough pose, which chooses between poses that fit alike: a 4 x 4 matrix row after row, a file of one or of an earlier report, or `identity`
    #[arg(long, value_name = "MATRIX", value_parser = init, allow_hyphen_values = true)]
    init: Option<Init>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args, Deserialize)]
pub struct Common {
    /// Draw the scans from above and from the side, with the distances between them
    #[arg(long, value_name = "FILE")]
    pub preview: Option<FilePath>,
    /// The scans have z straight up: rotate them about z alone
    #[arg(long)]
    levelled: bool,
    /// What the finest alignment minimises
    #[arg(long, value_name = "NAME", default_value = "generalised", ignore_case = true)]
    metric: MetricName,
    #[command(flatten)]
    pub system: Crs,
}

choice!(MetricName: Metric {
    PointToPoint => Metric::PointToPoint,
    PointToPlane => Metric::PointToPlane,
    #[value(alias = "generalized")]
    Generalised => Metric::Generalised,
});

/// Where the starting pose comes from.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
enum Init {
    Typed([[f64; 4]; 4]),
    File(FilePath),
}

fn init(text: &str) -> Result<Init, String> {
    if text.eq_ignore_ascii_case("identity") {
        return Ok(Init::Typed(std::array::from_fn(|row| {
            std::array::from_fn(|column| f64::from(row == column))
        })));
    }
    if Path::new(text).exists() {
        return Ok(Init::File(text.into()));
    }
    parse_matrix(text).map(Init::Typed).map_err(|problem| format!("it names no file, and {problem}"))
}

/// A refusal has these fields too, without values.
#[derive(Serialize)]
struct RegisterReport {
    verdict: &'static str,
    target_from_source: Option<[[f64; 4]; 4]>,
    rmse: Option<f64>,
    overlap: Option<f64>,
}

#[derive(Serialize)]
struct PrecisionReport {
    information: [[f64; 6]; 6],
    pivot: [f64; 3],
    voxel: f64,
    coordinate_system: Option<String>,
}

impl Common {
    pub fn settings(&self, output: &Option<FilePath>) -> (ScanOutputs, RegisterOptions) {
        let mut options = RegisterOptions::default();
        (options.levelled, options.metric) = (self.levelled, self.metric.into());
        (
            ScanOutputs { cloud: owned(output), preview: owned(&self.preview), other_inputs: Vec::new() },
            options,
        )
    }
}

impl Register {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let (mut outputs, mut options) = self.common.settings(&self.output);
        match &self.init {
            Some(Init::Typed(matrix)) => options.init = Some(*matrix),
            Some(Init::File(path)) => {
                options.init = Some(read_matrix(path)?);
                outputs.other_inputs.push(path.to_path_buf());
            }
            None => {}
        }
        let [source, target] =
            [&self.source, &self.target].map(|path| session.input(path).with_crs(self.common.system.get()));
        let report = register(session.context, source, target, &outputs, &options)?;
        Ok(report.reply(|reply, registration| self.describe(reply, &registration)))
    }

    fn describe(&self, reply: Reply, registration: &Registration) -> Reply {
        let verdict = registration.verdict();
        let Registration::Aligned(found) = registration else {
            let report = RegisterReport { verdict, target_from_source: None, rmse: None, overlap: None };
            return reply.report(report).line(format!("verdict: {verdict}"));
        };
        let row =
            |[a, b, c, translation]: [f64; 4]| format!("{a:16.12} {b:16.12} {c:16.12} {translation:17.6}");
        reply
            .report(RegisterReport {
                verdict,
                target_from_source: Some(found.target_from_source),
                rmse: Some(found.rmse),
                overlap: Some(found.overlap),
            })
            .report(PrecisionReport {
                information: found.information,
                pivot: found.pivot,
                voxel: found.voxel,
                coordinate_system: found.coordinate_system.as_ref().and_then(CoordinateSystem::name),
            })
            .line(registration)
            .lines(found.target_from_source.map(row))
            .wrote([&self.output, &self.common.preview])
            .table("target_from_source", found.target_from_source)
            .table("information", found.information)
    }
}
