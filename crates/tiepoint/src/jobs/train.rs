//! Tables of labelled photos to a landmark model.

use std::io::Write;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tiepoint_io::{LabelRow, read_image, read_labels};

use super::outputs::output;
use super::run::{Report, Run};
use crate::{Context, ContextOptions, Error, Example, Facing, LandmarkModel, Result, TrainOptions};

/// What [`train_asm`] learned from, and how well.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Training {
    /// Of the layout.
    pub points: usize,
    /// The rows that it learned from.
    pub photos: usize,
    /// The rows of the persons who were held out.
    pub held_out: usize,
    /// Those of them in which no face was found.
    pub missed: usize,
    /// For the others, the mean distance of a visible point from its label, as a share of the height of all labels.
    pub error: Option<f64>,
}

/// A row, and the table that it is in.
type Row<'a> = (&'a Path, LabelRow);

/// [Trains](crate::train_asm) a model on the photos that the tables at `labels` name, and writes it to an `.asm` file.
///
/// The persons in `hold_out` take no part, and the model is tried on their photos.
pub fn train_asm(
    context: &ContextOptions,
    labels: &[PathBuf],
    hold_out: &[String],
    out: &Path,
    options: &TrainOptions,
) -> Result<Report<Training>> {
    options.validate()?;
    let mut out = output(out, "asm", &labels.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
    let (mut run, rows) = Run::during(context, None, || rows(labels))?;
    out.protect(&rows.iter().map(|(_, row)| &row.image).collect::<Vec<_>>())?;
    if let Some(person) =
        hold_out.iter().find(|person| !rows.iter().any(|(_, row)| is_same(person, &row.person)))
    {
        return Err(Error::InvalidOption(format!(
            "no row shows the person \"{person}\" that is to be held out"
        )));
    }
    let (held, used): (Vec<Row>, Vec<Row>) =
        rows.into_iter().partition(|(_, row)| hold_out.iter().any(|person| is_same(person, &row.person)));
    let example = |(done, at @ (_, row)): (usize, &Row)| {
        run.context.step("detect", done, used.len())?;
        let facing = [Facing::Left, Facing::Front, Facing::Right][(row.yaw_sign + 1) as usize];
        let example =
            read_image(&row.image).and_then(|photo| Example::new(&photo, &row.points, &row.visible, facing));
        example.map_err(|error| in_row(at, error))
    };
    let examples: Vec<Example> =
        run.context.stage("detect", || used.par_iter().enumerate().map(example).collect())?;
    run.warnings.extend(doubts(&used, &crate::doubtful_examples(&examples))?);
    let model = crate::train_asm(&run.context, &examples, options)?;
    let errors = held.iter().map(|row| error(&run.context, &model, row)).collect::<Result<Vec<_>>>()?;
    let errors: Vec<f64> = errors.into_iter().flatten().collect();
    run.write("write", || out.write(|file| file.write_all(&model.to_bytes())))?;
    let error = (!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64);
    run.finish(Training {
        points: model.points(),
        photos: used.len(),
        held_out: held.len(),
        missed: held.len() - errors.len(),
        error,
    })
}

/// All rows, once their photos are known to be there.
fn rows(labels: &[PathBuf]) -> Result<Vec<Row<'_>>> {
    let mut rows: Vec<Row> = Vec::new();
    for table in labels {
        rows.extend(read_labels(table)?.into_iter().map(|row| (table.as_path(), row)));
    }
    for at @ (table, row) in &rows {
        let (own, first) = (row.points.len(), rows[0].1.points.len());
        if own != first {
            return Err(Error::file(
                table,
                format!("has {own} points, but {} has {first}; train on one layout", rows[0].0.display()),
            ));
        }
        tiepoint_io::image_size(&row.image).map_err(|error| in_row(at, error))?;
    }
    Ok(rows)
}

/// A warning that names the `doubtful` rows. Fails if they are over a third of all.
fn doubts(rows: &[Row], doubtful: &[usize]) -> Result<Option<String>> {
    let Some(table) = doubtful.first().map(|&first| rows[first].0) else { return Ok(None) };
    let lines =
        doubtful.iter().filter(|&&row| rows[row].0 == table).take(8).map(|&row| rows[row].1.line.to_string());
    let problem = format!(
        "in {} of {} rows no face is detected at the labels, or a point is far from the others; check lines {}",
        doubtful.len(),
        rows.len(),
        lines.collect::<Vec<_>>().join(", ")
    );
    let error = Error::file(table, problem);
    if 3 * doubtful.len() > rows.len() { Err(error) } else { Ok(Some(error.to_string())) }
}

fn in_row((table, row): &Row, error: Error) -> Error {
    Error::file(table, format!("line {}: {error}", row.line))
}

/// A spreadsheet turns 007 into 7.
fn is_same(one: &str, other: &str) -> bool {
    one.trim().trim_start_matches('0').eq_ignore_ascii_case(other.trim_start_matches('0'))
}

/// `None` if no face is found.
fn error(context: &Context, model: &LandmarkModel, at @ (_, row): &Row) -> Result<Option<f64>> {
    let found =
        match crate::landmarks(context, model, &read_image(&row.image).map_err(|error| in_row(at, error))?) {
            Err(Error::NoReliableResult(_)) => return Ok(None),
            found => found?.points,
        };
    let seen: Vec<usize> = (0..found.len()).filter(|&point| row.visible.get(point) != Some(&false)).collect();
    let miss = |&point: &usize| {
        (found[point][0] - row.points[point][0]).hypot(found[point][1] - row.points[point][1])
    };
    let heights = row.points.iter().map(|point| point[1]);
    let height = heights.clone().fold(f64::MIN, f64::max) - heights.fold(f64::MAX, f64::min);
    Ok(Some(seen.iter().map(miss).sum::<f64>() / seen.len() as f64 / height)
        .filter(|error| error.is_finite()))
}

#[cfg(feature = "requests")]
pub(super) mod request {
    use crate::TrainOptions;
    use crate::jobs::{self, Training};
    use crate::request::prelude::*;

    #[derive(Args, Deserialize)]
    pub struct TrainAsm {
        /// Tables with a row for each photo: image, person, view, x0, y0, x1, y1 and so on
        #[arg(required = true)]
        labels: Vec<FilePath>,
        /// The .asm file to write
        #[arg(short, long, value_name = "FILE")]
        output: FilePath,
        /// Leave these persons out, and report the error on them
        #[arg(long, value_name = "PERSON,...", value_delimiter = ',')]
        hold_out: Vec<String>,
        /// Altered copies of the photos for each view
        #[arg(long, value_name = "N", default_value_t = TrainOptions::default().samples)]
        samples: usize,
    }

    impl TrainAsm {
        pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
            let labels: Vec<_> = self.labels.iter().map(|path| path.to_path_buf()).collect();
            let mut options = TrainOptions::default();
            (options.samples, options.seed) = (self.samples, session.seed);
            let report = jobs::train_asm(session.context, &labels, &self.hold_out, &self.output, &options)?;
            Ok(report.reply(|reply, training| {
                let Training { points, photos, held_out, missed, error } = training;
                let off =
                    |share: f64| format!("; points are off by {:.1}% of the labels' height", 100.0 * share);
                let (found, off) = (held_out - missed, error.map(off).unwrap_or_default());
                reply
                    .report(training)
                    .line(format!("learned {points} points from {photos} photos"))
                    .lines((held_out > 0).then(|| format!("found {found} of {held_out} held-out faces{off}")))
                    .wrote([&Some(self.output.clone())])
            }))
        }
    }
}
