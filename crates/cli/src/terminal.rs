//! Standard error and Ctrl-C: progress, warnings, errors and cancellation.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar};
use tiepoint::{ContextOptions, Progress};

/// A cancelled job that has not ended by itself after this long is cut off.
const GRACE: Duration = Duration::from_secs(1);

/// Shows progress until it is dropped.
pub struct Watch(ProgressBar);

impl Drop for Watch {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// Has Ctrl-C cancel the job, and shows its progress if standard error is a terminal.
pub fn watch(context: &mut ContextOptions) -> Watch {
    let cancel = context.cancel.clone();
    let stop = move || {
        cancel.cancel();
        std::thread::sleep(GRACE);
        tell("error", &tiepoint::Error::Cancelled.to_string());
        tiepoint::abandon(crate::INTERRUPTED.into());
    };
    // Without the handler Ctrl-C still ends the job, and still replaces no output.
    ctrlc::set_handler(stop).ok();
    let bar = ProgressBar::new_spinner().with_message("read");
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
        let bar = bar.clone();
        let begun = Mutex::new(HashMap::new());
        context.progress = Some(Arc::new(move |progress| {
            let mut begun = begun.lock().unwrap_or_else(PoisonError::into_inner);
            let start = begun.entry(progress.stage).or_insert_with(Instant::now);
            if progress.done == 0 {
                *start = Instant::now();
            }
            bar.set_message(describe(progress, start.elapsed()));
        }));
    }
    Watch(bar)
}

/// A stage that has run for `elapsed`, with the time that it has left once that can be told.
fn describe(Progress { stage, done, total, .. }: Progress, elapsed: Duration) -> String {
    if total <= 1 {
        return stage.into();
    }
    let left = (done > 0 && elapsed.as_secs() > 0)
        .then(|| elapsed.mul_f64(total.saturating_sub(done) as f64 / done as f64));
    format!(
        "{stage} {}%{}",
        100 * done / total,
        left.map_or(String::new(), |left| format!(", {} left", HumanDuration(left)))
    )
}

/// Prints one line to standard error.
pub fn tell(label: &str, message: &str) {
    writeln!(std::io::stderr(), "{label}: {}", one_line(message)).ok();
}

/// Escapes the control characters that a file's name may hold.
pub fn one_line(text: &str) -> String {
    let escape = |letter: char| {
        if letter.is_control() { letter.escape_default().collect() } else { String::from(letter) }
    };
    text.chars().map(escape).collect()
}
