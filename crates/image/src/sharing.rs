//! Whether a filter's windows are worth sharing between a card and the CPU.
//!
//! Sharing takes smaller tiles, more copies and the threads that feed the card. Where reading and writing set the pace,
//! that costs more than the CPU adds. So both ways are timed.

/// The card has this many windows to itself. It may compile kernels in the first.
const ALONE: usize = 3;
/// A shared window must be this many times as fast as the best of those, or it is the last.
const GAIN: f64 = 1.1;
/// A shared window can take as long as three others, so an image of fewer than this many is not worth the trial.
const LEAST_WINDOWS: f64 = 64.0;

#[derive(Default)]
pub(crate) struct Trial {
    windows: usize,
    /// In images a second.
    best_alone: f64,
    lost: bool,
}

impl Trial {
    /// Whether to share the next window.
    pub fn shares(&self) -> bool {
        self.windows >= ALONE && !self.lost
    }

    /// Notes a window that is `part` of the image.
    pub fn note(&mut self, part: f64, seconds: f64) {
        let rate = part / seconds;
        if self.shares() {
            self.lost = rate < GAIN * self.best_alone;
        } else {
            self.best_alone = self.best_alone.max(rate);
            self.lost |= part * LEAST_WINDOWS > 1.0;
        }
        self.windows += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sharing_goes_on_only_while_it_gains() {
        for (windows, shared_seconds, shared_windows) in
            [(100, 1.2, 1), (100, 0.95, 1), (100, 0.7, 97), (30, 0.7, 0)]
        {
            let mut trial = Trial::default();
            let shared = (0..windows).filter(|&window| {
                let (shares, alone_seconds) = (trial.shares(), if window == 0 { 10.0 } else { 1.0 });
                trial.note(1.0 / f64::from(windows), if shares { shared_seconds } else { alone_seconds });
                shares
            });
            assert_eq!(shared.count(), shared_windows);
        }
    }
}
