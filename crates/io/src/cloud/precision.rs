//! Tells the coordinates that need finer storage than lengths do.

use super::Contents;

/// The greatest size of a longitude, which may run from 0 or from −180, and of a latitude.
const DEGREES: [f64; 2] = [360.0, 90.0];
/// A scan lies within this many of its own widths from the origin, and is at most so many widths high.
const SCAN_WIDTHS: f64 = 4.0;

impl Contents {
    /// Whether x and y are degrees or, if no system is stated, could be.
    ///
    /// Without a system, only a cloud that has a scan's place and proportions is taken for lengths. In degrees it
    /// would have to span a continent, with less relief than a hill.
    pub(super) fn may_be_degrees(&self) -> bool {
        if let Some(system) = &self.coordinate_system {
            return system.is_geographic();
        }
        let [least, most] = self.bounds;
        let [x, y] = [0, 1].map(|axis| least[axis].abs().max(most[axis].abs()));
        let (width, height) = ((most[0] - least[0]).max(most[1] - least[1]), most[2] - least[2]);
        let is_scan = x.max(y) <= SCAN_WIDTHS * width && 0.0 < height && height <= SCAN_WIDTHS * width;
        x.max(y) <= DEGREES[0] && x.min(y) <= DEGREES[1] && !is_scan
    }
}
