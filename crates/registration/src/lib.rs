//! Laying laser scans on each other, in pairs and in whole surveys, with no settings.
//!
//! | File | Does |
//! |---|---|
//! | `scan`, `visibility`, `coarse_scan` | A cloud's fine surface, its scale, the space it saw through, and its features |
//! | `matches`, `cliques`, `hypotheses` | Coarse alignment, to several distinct poses |
//! | `icp`, `refine`, `scaled_icp` | Fine alignment: the loop, its schedules, and the same with a scale |
//! | `search`, `symmetric_poses` | Which poses are followed |
//! | `distinctive`, `contact`, `constraints` | How two scans meet at a pose |
//! | `candidate`, `verdict`, `distortion` | Its evidence against chance, against other poses, and against a mirror image or another scale |
//! | `pair`, `survey` | Two scans; many |
//! | `control` | From a survey's own frame to the map |
//!
//! Every length is a multiple of a *voxel* that follows from the scans, and all points count from their scan's
//! centre. So units and map coordinates change nothing.
//!
//! The promised API is what the `tiepoint` crate re-exports.

mod candidate;
mod cliques;
mod coarse_scan;
mod columns;
mod constraints;
mod contact;
mod control;
mod distinctive;
mod distortion;
mod gaps;
mod hypotheses;
pub mod icp;
mod matches;
mod options;
mod outcome;
mod pair;
mod refine;
mod rigid;
mod scaled_icp;
mod scan;
mod search;
mod surface;
mod survey;
mod symmetric_poses;
#[cfg(test)]
mod tests;
mod units;
mod verdict;
mod visibility;

use tiepoint_core::cuda::Module;
use tiepoint_core::{Backend, Context, Result};

pub use self::control::{ControlFit, ControlOptions, ControlPoint, fit_control, fit_control_with_kind};
pub use self::gaps::gaps;
pub use self::icp::Metric;
pub use self::options::RegisterOptions;
pub use self::outcome::{Alignment, Registration};
pub use self::pair::{register, register_scans, register_scans_with_kind};
pub use self::scan::{PackedScan, Scan};
pub use self::survey::{
    FixedConflict, MAX_SCANS, Movement, Placement, StationReport, StationStatus, Survey, SurveyLink,
    perform_trial, register_all, register_files,
};

static KERNELS: [&Module; 3] = [&matches::KERNELS, &cliques::KERNELS, &icp::KERNELS];

/// Compiles at once what would otherwise be compiled in turn.
fn load_kernels(context: &Context) -> Result<()> {
    match context.backend() {
        Backend::Cpu(_) => Ok(()),
        Backend::Cuda(gpu) => gpu.load(&[&tiepoint_cloud::KERNELS[..], &KERNELS].concat()),
    }
}
