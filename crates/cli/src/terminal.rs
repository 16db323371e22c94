//! Standard error and Ctrl-C: progress, warnings, errors and cancellation.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use tiepoint::{ContextOptions, Progress};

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
    // Without the handler Ctrl-C still ends the job, and still replaces no output.
    ctrlc::set_handler(move || cancel.cancel()).ok();
    let bar = ProgressBar::new_spinner().with_message("read");
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
        let bar = bar.clone();
        context.progress = Some(Arc::new(move |Progress { stage, done, total, .. }| {
            bar.set_message(if total > 1 {
                format!("{stage} {}%", 100 * done / total)
            } else {
                stage.into()
            });
        }));
    }
    Watch(bar)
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
