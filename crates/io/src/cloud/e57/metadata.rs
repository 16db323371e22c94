//! Sorts what an E57 file's XML says into the metadata of each scan.

use tiepoint_cloud::{E57Element, E57Metadata, Metadata, Pose};

use super::document::{Document, Element};
use crate::problem::{Problem, Reading};

/// The elements of the file that a writer makes anew.
const OF_THE_FILE: [&str; 8] = [
    "formatName",
    "guid",
    "versionMajor",
    "versionMinor",
    "e57LibraryVersion",
    "coordinateMetadata",
    "data3D",
    "images2D",
];
/// Those of a scan. Its grouping scheme is an index of the stored points, which no longer holds once any is dropped.
const OF_THE_SCAN: [&str; 7] =
    ["guid", "name", "pose", "points", "cartesianBounds", "colorLimits", "pointGroupingSchemes"];
/// The elements of a scan that only say what range its values have.
const RANGES: [&str; 3] = ["indexBounds", "sphericalBounds", "intensityLimits"];
/// The kinds of image that have a place in the scene. One of these without a pose is at the origin.
const PROJECTIONS: [&str; 3] =
    ["pinholeRepresentation", "sphericalRepresentation", "cylindricalRepresentation"];
/// The element by which an image names its scan.
pub const SCAN_OF_IMAGE: &str = "associatedData3DGuid";

/// The metadata of each of `scans`. The names of the tables that cannot be carried along are added to `unread`.
pub fn of_scans(
    document: &Document,
    scans: &[E57Element],
    unread: &mut Vec<String>,
) -> Reading<Vec<Metadata>> {
    let file = others(&document.root, &OF_THE_FILE, unread);
    let mut all = Vec::new();
    for scan in scans {
        let mut metadata = Metadata::default();
        (metadata.name, metadata.guid, metadata.pose) =
            (scan.string("name"), scan.string("guid"), pose(scan)?);
        let (scan, file, namespaces) =
            (others(scan, &OF_THE_SCAN, unread), file.clone(), document.namespaces.clone());
        metadata.e57 = Some(Box::new(E57Metadata { scan, file, namespaces, ..E57Metadata::default() }));
        all.push(metadata);
    }
    for image in document.root.child("images2D").into_iter().flat_map(|list| &list.children) {
        let guid = image.string(SCAN_OF_IMAGE);
        let owner = all.iter().position(|scan| guid.is_some() && scan.guid == guid).unwrap_or(0);
        let is_projected = PROJECTIONS.iter().any(|name| image.child(name).is_some());
        let pose = pose(image)?.or(is_projected.then_some(Pose::IDENTITY));
        let element = E57Element { children: others(image, &["pose"], unread), ..image.clone() };
        all.get_mut(owner)
            .and_then(|scan| scan.e57.as_mut())
            .into_iter()
            .for_each(|own| own.images.push((pose, element.clone())));
    }
    Ok(all)
}

/// Whether an element of a scan says something that its points do not.
pub fn is_descriptive(element: &E57Element) -> bool {
    !RANGES.contains(&&*element.name)
}

/// The children of `parent` but for the `known` ones, and without their tables.
fn others(parent: &E57Element, known: &[&str], unread: &mut Vec<String>) -> Vec<E57Element> {
    let mut kept = Vec::new();
    for child in parent.children.iter().filter(|child| !known.contains(&&*child.name)) {
        match child.kind() {
            "CompressedVector" => unread.push(format!("the table {}", child.name)),
            _ => kept.push(E57Element { children: others(child, &[], unread), ..child.clone() }),
        }
    }
    kept
}

fn pose(owner: &E57Element) -> Reading<Option<Pose>> {
    fn numbers<const N: usize>(
        list: Option<&E57Element>,
        names: [&str; N],
        default: [f64; N],
    ) -> Reading<[f64; N]> {
        let values = list.map_or(default, |list| names.map(|name| list.number(name).unwrap_or(f64::NAN)));
        let is_valid = values.iter().all(|value| value.is_finite());
        is_valid.then_some(values).ok_or_else(|| Problem::damaged("a pose lacks one of its numbers"))
    }
    let Some(stored) = owner.child("pose") else { return Ok(None) };
    let rotation = numbers(stored.child("rotation"), ["w", "x", "y", "z"], Pose::IDENTITY.rotation)?;
    let translation = numbers(stored.child("translation"), ["x", "y", "z"], [0.0; 3])?;
    let rotation = match rotation.iter().map(|part| part * part).sum::<f64>().sqrt() {
        ..1e-6 => Pose::IDENTITY.rotation,
        length if (length - 1.0).abs() > 1e-12 => rotation.map(|part| part / length),
        _ => rotation,
    };
    Ok(Some(Pose { rotation, translation }))
}
