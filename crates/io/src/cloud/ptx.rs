//! Leica's PTX: for each scan, the size of its grid, its pose, and a line for each cell of the grid.

use nalgebra::Matrix4;
use tiepoint_cloud::{Cloud, Pose, ScanGrid};

use super::ScanHeader;
use super::lists::drop_if_zero;
use super::read::{Input, Scans};
use super::rows::Rows;
use super::slots::Slots;
use crate::problem::{Problem, Reading};
use crate::text::{Dialect, Lines, quoted};

struct Scan {
    /// The bytes and the lines before its first point.
    start: (u64, usize),
    points: u64,
    /// The points of each column of the grid.
    rows: u32,
    /// Where the scanner stood, and how it was rotated.
    scanner: Pose,
    world_from_scan: [[f64; 4]; 4],
}

pub fn open(input: Input) -> Reading<Scans> {
    let (mut lines, mut scans) = (input.lines(0)?, Vec::new());
    while let Some(scan) = Scan::next(&mut lines)? {
        lines.skip(scan.points)?;
        scans.push(scan);
    }
    let headers = scans.iter().map(|scan| ScanHeader { name: None, points: scan.points }).collect();
    Ok(Scans {
        headers,
        unread: Vec::new(),
        system: None,
        record_bytes: 0,
        read: Box::new(move |index, _| scans[index].read(&input)),
    })
}

impl Scan {
    fn next(lines: &mut Lines) -> Reading<Option<Self>> {
        let Some([columns]) = numbers(lines)? else { return Ok(None) };
        let [rows] = numbers(lines)?.ok_or(Problem::CutShort)?;
        // The scanner's position, and then its three axes.
        let mut frame = [[0.0; 3]; 4];
        for row in &mut frame {
            *row = numbers(lines)?.ok_or(Problem::CutShort)?;
        }
        // This matrix acts on row vectors, so its lines are the columns of ours.
        let mut matrix = [[0.0; 4]; 4];
        for line in &mut matrix {
            *line = numbers(lines)?.ok_or(Problem::CutShort)?;
        }
        let mut pose = Matrix4::from(matrix);
        pose.row_mut(3).copy_from_slice(&[0.0, 0.0, 0.0, 1.0]);
        if [columns, rows].iter().any(|&side| side < 0.0 || side.fract() != 0.0) || pose.determinant() == 0.0
        {
            return Err(Problem::damaged(format!(
                "the scan header that ends at line {} is impossible",
                lines.taken
            )));
        }
        let world_from_scan: [[f64; 4]; 4] = pose.transpose().into();
        let scanner = scanner_pose(&frame, &world_from_scan);
        let (start, points) = ((lines.offset, lines.taken), (columns * rows) as u64);
        Ok(Some(Self { start, points, rows: rows as u32, scanner, world_from_scan }))
    }

    fn read(&self, input: &Input) -> Reading<Cloud> {
        let mut lines = input.lines(self.start.0)?;
        lines.taken = self.start.1;
        // Missed returns may lack the colours that other lines have.
        let rows = Rows { required: 3, ..Rows::of(&Slots::named(&["x", "y", "z", "i", "r", "g", "b"])) };
        let mut cloud = rows.read(&mut lines, self.points)?;
        drop_if_zero(&mut cloud.colours);
        drop_if_zero(&mut cloud.intensities);
        cloud.points.iter_mut().filter(|point| **point == [0.0; 3]).for_each(|point| *point = [f64::NAN; 3]);
        cloud.transform(&self.world_from_scan);
        (cloud.viewpoint, cloud.metadata.pose) = (Some(self.scanner.translation), Some(self.scanner));
        cloud.metadata.grid = Some(ScanGrid { cells: cloud.points.len(), line: self.rows, by_columns: true });
        Ok(cloud)
    }
}

/// The matrix is the scanner's pose, unless the points were registered before they were written. Then only the
/// position and the axes in `frame` tell.
fn scanner_pose(frame: &[[f64; 3]; 4], world_from_scan: &[[f64; 4]; 4]) -> Pose {
    let [position, x, y, z] = *frame;
    let stated = [0, 1, 2, 3]
        .map(|row| if row < 3 { [x[row], y[row], z[row], position[row]] } else { [0.0, 0.0, 0.0, 1.0] });
    let is_moved = Matrix4::from(*world_from_scan) != Matrix4::identity();
    let mut pose = Pose::from_matrix(if is_moved { world_from_scan } else { &stated });
    if position != [0.0; 3] {
        pose.translation = position;
    }
    if !pose.rotation.iter().all(|part| part.is_finite()) {
        pose.rotation = Pose::IDENTITY.rotation;
    }
    pose
}

/// The numbers on the next line that is not blank, if there is one.
fn numbers<const N: usize>(lines: &mut Lines) -> Reading<Option<[f64; N]>> {
    loop {
        let number = lines.taken + 1;
        let Some(line) = lines.line()? else { return Ok(None) };

        if !line.is_empty() {
            let dialect = Dialect::default();
            let values =
                dialect.cells(line).map(|cell| dialect.number(cell).filter(|value| value.is_finite()));
            let values = values.collect::<Option<Vec<_>>>().and_then(|values| values.try_into().ok());
            let wrong =
                || Problem::damaged(format!("line {number}, {}, is no part of a PTX header", quoted(line)));
            return values.map(Some).ok_or_else(wrong);
        }
    }
}
