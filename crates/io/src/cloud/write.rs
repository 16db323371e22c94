//! Writes clouds in the format that their output's name asks for, and says what that format loses.

use std::borrow::Cow;

use tiepoint_cloud::Cloud;
use tiepoint_core::{Error, Result};

use super::parts::{Parts, is_finite};
use super::{Contents, e57, las, pcd, ply, text};
use crate::{CloudFormat, Output, Pending};

/// Writes the finite points of `cloud` in the format of the output's extension.
///
/// Also returns one warning, which names the file, for each thing that the format cannot hold.
pub fn write_cloud(output: &Output, cloud: &Cloud) -> Result<(Pending, Vec<String>)> {
    cloud.validate()?;
    let contents = Contents::of(cloud).ok_or_else(|| nothing_to_write(output))?;
    write(output, &contents, &[], &mut [Ok(Cow::Borrowed(cloud))].into_iter())
}

/// As [`write_cloud`], for a cloud that comes in parts. Only one part is held at a time.
///
/// In E57 each part is a scan with its own fields and pose; `names` are for the first parts, if they have none.
/// Elsewhere, a part that lacks one of the fields gets zeros or NaN for it. In LAS, the points of a part without
/// source ids get its number, counted on from the greatest id that any part has.
pub fn write_clouds(
    output: &Output,
    contents: &Contents,
    names: &[Option<String>],
    parts: &mut dyn Iterator<Item = Result<Cloud>>,
) -> Result<(Pending, Vec<String>)> {
    write(output, contents, names, &mut parts.map(|part| part.map(Cow::Owned)))
}

fn write(
    output: &Output,
    contents: &Contents,
    names: &[Option<String>],
    clouds: &mut dyn Iterator<Item = Result<Cow<Cloud>>>,
) -> Result<(Pending, Vec<String>)> {
    let format = CloudFormat::of(output.path())?;
    if !contents.bounds.iter().all(is_finite) {
        return Err(Error::InvalidInput("the bounds of a cloud to be written are not finite".into()));
    }
    let mut parts = Parts { format, contents, clouds, losses: Vec::new(), written: 0, withheld: 0 };
    let pending = output.write(|writer| match format {
        CloudFormat::Ply => ply::write(writer, &mut parts),
        CloudFormat::Pcd => pcd::write(writer, &mut parts),
        CloudFormat::Las | CloudFormat::Laz => las::write(writer, &mut parts, format == CloudFormat::Laz),
        CloudFormat::E57 => e57::write(writer, &mut parts, names),
        CloudFormat::Xyz | CloudFormat::Csv | CloudFormat::Pts => text::write(writer, &mut parts, format),
    })?;
    if parts.written == 0 {
        return Err(nothing_to_write(output));
    }
    parts.note_attribute_losses();
    if parts.withheld > 0 && !format.is_las() {
        parts.lose(format!(
            "cannot mark points as withheld, so {} were left out; .laz keeps them",
            parts.withheld
        ));
    }
    let warning = |loss| format!("{}: {} {loss}", output.path().display(), format.name());
    Ok((pending, parts.losses.into_iter().map(warning).collect()))
}

fn nothing_to_write(output: &Output) -> Error {
    Error::file(output.path(), "would have no points with finite coordinates; check the input")
}
