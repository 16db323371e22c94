//! Finds the points that a file holds beyond the number in its header.
//!
//! A program that is stopped, or that appends to a file, leaves that number too low or 0.

use tiepoint_cloud::Cloud;

use super::parts::is_finite;
use super::read::Input;
use super::records::Records;
use crate::problem::Reading;

/// What is searched at a time for the end of the data.
const BLOCK_BYTES: u64 = 1 << 16;
/// Bytes are taken for more points if the first of them lies within this many sizes of the counted cloud.
const NEAR: f64 = 10.0;

/// The warning for a file whose header counts only `claimed` of its `found` points.
pub fn miscounted(claimed: u64, found: u64) -> String {
    format!("its header counts {claimed} points, but it holds {found}; all of them were read")
}

/// The warning for `bytes` that follow the data and are not understood.
pub fn left_over(bytes: u64) -> String {
    format!(
        "{bytes} bytes follow what its header counts, and were not read; if points are missing, export it again"
    )
}

/// How many of the bytes `start..end` come before the zeros that some programs pad a file with.
pub fn unpadded_length(input: &Input, start: u64, mut end: u64) -> Reading<u64> {
    let mut block = Vec::new();
    while end > start {
        block.resize(BLOCK_BYTES.min(end - start) as usize, 0);
        end -= block.len() as u64;
        input.file.read_at(end, &mut block)?;
        if let Some(last) = block.iter().rposition(|&byte| byte != 0) {
            return Ok(end - start + last as u64 + 1);
        }
    }
    Ok(0)
}

impl Records {
    /// Reads the `claimed` records from `start` on, and any more that lie before `end`, with a warning.
    pub fn read_all(&self, input: &Input, start: u64, claimed: u64, end: u64) -> Reading<Cloud> {
        self.check_room(input, start, claimed)?;
        let size = self.size as u64;
        let after = start + claimed * size;
        let room = end.saturating_sub(after);
        let more = if room < size { 0 } else { unpadded_length(input, after, end)?.div_ceil(size) };
        // An editor may have ended the file with a line break.
        let more = if room % size <= 2 { more.min(room / size) } else { more };
        if more > 0 && more * size <= room {
            let mut cloud = self.read(input, start, claimed + more)?;
            if continues(cloud.points.split_at(claimed as usize)) {
                cloud.warnings.push(miscounted(claimed, claimed + more));
                return Ok(cloud);
            }
        }
        let mut cloud = self.read(input, start, claimed)?;
        cloud.warnings.extend((more > 0).then(|| left_over(room)));
        Ok(cloud)
    }
}

/// Whether `more` look like points of the same cloud as `counted`, and not like other data.
fn continues((counted, more): (&[[f64; 3]], &[[f64; 3]])) -> bool {
    let mut counted = counted.iter().filter(|point| is_finite(point));
    let (Some(first), Some(next)) = (counted.next(), more.iter().find(|point| is_finite(point))) else {
        return true;
    };
    let distance =
        |point: &[f64; 3]| (0..3).map(|axis| (point[axis] - first[axis]).abs()).fold(0.0, f64::max);
    let size = counted.map(distance).fold(0.0, f64::max);
    size == 0.0 || distance(next) <= NEAR * size
}
