//! Two scan files to their pose, and the first laid on the second.

#[cfg(feature = "requests")]
pub(super) mod request;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tiepoint_cloud::{CommonFrame, Conversion};
use tiepoint_io::{CloudFile, Detail, Output};
use tiepoint_registration::register_scans_with_kind;

use super::CloudInput;
use super::cloud_files::{Scans, no_points, read_joined};
use super::clouds::work;
use super::outputs::{cloud_output, image_output};
use super::run::{Report, Run, about};
use crate::{Cloud, ContextOptions, RegisterOptions, Registration, Result, Scan, preview_scans};

/// The files that [`register`] and [`register_all`](super::register_all) write. Each works without the other.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScanOutputs {
    /// The source, moved; or all placed scans, merged.
    pub cloud: Option<PathBuf>,
    /// An image that [shows them](preview_scans).
    pub preview: Option<PathBuf>,
    /// Files that the options were read from, such as the starting pose's. No output may replace one.
    pub other_inputs: Vec<PathBuf>,
}

impl ScanOutputs {
    pub(super) fn claim(&self, inputs: &[&Path]) -> Result<[Option<Output>; 2]> {
        let others = self.other_inputs.iter().map(PathBuf::as_path);
        let inputs = &inputs.iter().copied().chain(others).collect::<Vec<_>>();
        let cloud = self.cloud.as_deref().map(|path| cloud_output(path, inputs)).transpose()?;
        Ok([cloud, self.preview.as_deref().map(|path| image_output(path, inputs)).transpose()?])
    }
}

/// The time that one thread takes to register the scans of `file`, less what stays on the host with a GPU too.
pub(super) fn registering(file: &CloudFile) -> Duration {
    work(file, 40) + Duration::from_millis(250) * file.headers().len() as u32
}

/// [Registers](crate::register) one cloud file on another. Only one is in memory at a time.
///
/// The outputs are written only if the scans are aligned. The scans of a source that has several are moved together,
/// and stay apart where the output's format allows.
pub fn register(
    context: &ContextOptions,
    source: impl Into<CloudInput>,
    target: impl Into<CloudInput>,
    outputs: &ScanOutputs,
    options: &RegisterOptions,
) -> Result<Report<Registration>> {
    let inputs: [CloudInput; 2] = [source.into(), target.into()];
    let [source, target] = inputs.each_ref().map(CloudInput::path);
    let [out, preview] = outputs.claim(&[source, target])?;
    let files = [inputs[0].open()?, inputs[1].open()?];
    let (mut run, mut cloud) = Run::during(context, Some(files.iter().map(registering).sum()), || {
        read_joined(&inputs[1], &files[1], Detail::Plain)
    })?;
    run.warn_of(&cloud.warnings);
    let frame = CommonFrame::of(&cloud).map_err(|error| about(target, error))?;
    let prepare = |run: &mut Run, cloud: &mut Cow<Cloud>, path: &Path| {
        let conversion = run.context.install(|| frame.enter(cloud)).map_err(|error| about(path, error))?;
        run.warn_of_conversion(path, &conversion);
        Result::<_>::Ok((Scan::new(&run.context, cloud).map_err(|error| about(path, error))?, conversion))
    };
    let (fixed, _) = prepare(&mut run, &mut cloud, target)?;
    drop(cloud);
    // A source of one scan is read once, for the output too.
    let is_kept = out.is_some() && files[0].headers().len() == 1;
    let detail = if is_kept { Detail::Full } else { Detail::Plain };
    let mut cloud = run.context.stage("read", || read_joined(&inputs[0], &files[0], detail))?;
    run.warn_of(&cloud.warnings);
    let (moving, conversion) = prepare(&mut run, &mut cloud, source)?;
    let kept = is_kept.then_some(cloud);
    let options = options.in_frame(&frame, &conversion);
    let alignment = match register_scans_with_kind(&run.context, &moving, &fixed, &options) {
        Ok(alignment) => alignment,
        Err(error) => return run.refuse_as(error, Registration::refused),
    };
    let found = Registration::Aligned(Box::new(alignment.clone()));
    run.warn_of(&alignment.warnings);

    if let Some(out) = out {
        run.warn_of_unread(source, &files[0]);
        let context = &run.context;
        let read_last = || context.stage("read", || Scans::read_last(&files[0]));
        // A source that was kept is in the frame already.
        let last = kept.map_or_else(read_last, |cloud| Ok(cloud.into_owned()))?;
        let place = |cloud: Cloud| {
            context.install(|| {
                let mut cloud = if is_kept { cloud } else { conversion.applied(cloud)? };
                moving.place(&mut cloud, &alignment.target_from_source);
                frame.leave(&mut cloud).map(|()| cloud)
            })
        };
        let scans = Scans::survey(context, &files[0], last, place)?.ok_or_else(|| no_points(source))?;
        let written = scans.write(context, &out, place)?;
        run.keep(written);
    }
    if let Some(preview) = preview {
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let identity = std::array::from_fn(|row| std::array::from_fn(|column| f64::from(row == column)));
        let scans = [(name(source), &moving, alignment.target_from_source), (name(target), &fixed, identity)];
        let picture =
            run.context.stage("preview", || preview_scans(&run.context, &scans, &found.to_string()))?;
        run.write_source(&preview, &picture)?;
    }
    run.finish(found.out_of_frame(&frame, &conversion))
}

impl Run {
    /// Tells how the file at `path` was brought into the common frame.
    pub fn warn_of_conversion(&mut self, path: &Path, conversion: &Conversion) {
        let notes = conversion.notes.iter().map(|note| format!("{}: {note}", path.display()));
        self.warn_of(&notes.collect::<Vec<_>>());
    }
}
