//! ESRI's ASCII grid: a few lines that place it on the map, and then its heights, row by row from the north.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tiepoint_cloud::{Cloud, CoordinateSystem};

use crate::cloud::read::{Input, Scans};
use crate::problem::{Problem, Reading, check_claim};
use crate::read_crs;
use crate::text::{Dialect, Lines, Run, split_lines};

const KEYS: [&str; 10] = [
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
];
/// How the first lines of Surfer's and GRASS's grids start.
const OTHER_GRIDS: [(&str, &str); 2] = [("dsaa", "Surfer"), ("north:", "GRASS")];

pub struct Header {
    /// The lines that it takes up.
    lines: usize,
    /// Columns and rows.
    size: [u64; 2],
    /// The centre of the lower left cell.
    origin: [f64; 2],
    step: [f64; 2],
    no_data: Option<f64>,
}

impl Header {
    /// `None` if the next lines, which stay to be taken, are no grid's.
    pub fn find(lines: &mut Lines) -> Reading<Option<Self>> {
        let (mut values, mut taken) = (HashMap::new(), 0);
        for line in lines.sample()? {
            let text = String::from_utf8_lossy(line).to_lowercase();
            let mut words = text.split_whitespace();
            let key = words.next().unwrap_or_default();
            if let Some((_, maker)) = OTHER_GRIDS.iter().find(|(start, _)| taken == 0 && key == *start) {
                let cure = "convert it with gdal_translate -of AAIGrid, or -of XYZ";
                return Err(Problem::unsupported(format!("{maker}'s ASCII grid"), cure));
            }
            if let Some(&key) = KEYS.iter().find(|&&known| known == key) {
                values.insert(key, words.next().and_then(|word| Dialect::default().number(word.as_bytes())));
            } else if !line.is_empty()
                && (!values.is_empty() || !key.starts_with(|first: char| !first.is_ascii_digit()))
            {
                break;
            }
            taken += 1;
        }
        (values.contains_key("ncols") || values.contains_key("nrows"))
            .then(|| Self::of(&values, taken))
            .transpose()
    }

    fn of(values: &HashMap<&str, Option<f64>>, lines: usize) -> Reading<Self> {
        let lacks = |key: &str| {
            Problem::Mistyped(format!("is an ESRI grid without a valid {key}; correct its header"))
        };
        let get = |key: &str| values.get(key).copied().flatten().filter(|value| value.is_finite());
        let count =
            |key| get(key).filter(|&count| count >= 1.0 && count.fract() == 0.0).ok_or_else(|| lacks(key));
        let step =
            |key| get(key).or(get("cellsize")).filter(|&step| step > 0.0).ok_or_else(|| lacks("cellsize"));
        let step = [step("dx")?, step("dy")?];
        let centre = |corner, centre, step: f64| {
            get(centre).or(get(corner).map(|corner| corner + step / 2.0)).ok_or_else(|| lacks(corner))
        };
        Ok(Self {
            lines,
            size: [count("ncols")? as u64, count("nrows")? as u64],
            origin: [centre("xllcorner", "xllcenter", step[0])?, centre("yllcorner", "yllcenter", step[1])?],
            step,
            no_data: values
                .get("nodata_value")
                .map(|value| value.ok_or_else(|| lacks("NODATA_value")))
                .transpose()?,
        })
    }

    /// The cloud has a point at the centre of each cell with data, in the system of the `.prj` file beside `path`.
    pub fn open(self, input: Input, path: &Path) -> Reading<Scans> {
        let cells = self.size[0].saturating_mul(self.size[1]);
        check_claim(cells, input.length, 1)?;
        if cells > tiepoint_cloud::MAX_POINTS as u64 {
            return Err(Problem::TooManyPoints(cells));
        }
        let beside = ["prj", "PRJ"]
            .map(|extension| path.with_extension(extension))
            .into_iter()
            .find(|own| own.is_file());
        let system = beside.map(read_system).transpose()?;
        Ok(Scans { system, ..Scans::one(cells, Vec::new(), move || self.read(&input, cells)) })
    }

    fn read(&self, input: &Input, cells: u64) -> Reading<Cloud> {
        let mut lines = Lines::decoded(input.from(0))?;
        lines.take(self.lines as u64, 1 << 20)?;
        let (mut points, mut found) = (Vec::new(), 0);
        while let Some(run) = Run::take(&mut lines, u64::MAX)? {
            for heights in run.parse(heights)? {
                points.extend(
                    (found..cells).zip(&heights).filter_map(|(cell, &height)| self.point(cell, height)),
                );
                found += heights.len() as u64;
            }
        }
        if found != cells {
            let [columns, rows] = self.size;
            let cure = if found < cells {
                "it may be truncated, so copy it again"
            } else {
                "correct ncols and nrows"
            };
            return Err(Problem::Mistyped(format!(
                "is a grid whose header claims {columns} x {rows} heights, and holds {found}; {cure}"
            )));
        }
        Ok(Cloud::new(points))
    }

    fn point(&self, cell: u64, height: f64) -> Option<[f64; 3]> {
        // Programs print the lowest float with more digits in the header than in the cells.
        let is_no_data =
            |value: f64| height == value || value.abs() > 1e30 && (height / value - 1.0).abs() < 1e-5;
        let steps = [cell % self.size[0], self.size[1] - 1 - cell / self.size[0]];
        let [x, y] = [0, 1].map(|axis| self.origin[axis] + steps[axis] as f64 * self.step[axis]);
        (height.is_finite() && !self.no_data.is_some_and(is_no_data)).then_some([x, y, height])
    }
}

/// The numbers of `text`, however its lines are broken. `before` gives the number of lines that come before it.
fn heights(Run { text, ending, before }: Run) -> Reading<Vec<f64>> {
    let (dialect, mut heights) = (Dialect::default(), Vec::new());
    for (index, line) in split_lines(text, ending).enumerate() {
        let mut cells = dialect.cells(line);
        while let Some(height) = cells.number() {
            let wrong = |cell| format!("line {} of the grid has {}", before + index + 1, dialect.slip(cell));
            heights.push(height.map_err(|cell| Problem::Mistyped(wrong(cell)))?);
        }
    }
    Ok(heights)
}

fn read_system(path: PathBuf) -> Reading<CoordinateSystem> {
    read_crs(&path)
        .map_err(|error| Problem::Mistyped(format!("has beside it a file that cannot be used: {error}")))
}
