//! Reads the scans of an E57 file, each in the file's common frame.

use std::path::Path;

use e57::{E57Reader, PointCloud, RecordDataType, RecordName as Name, RecordValue};
use nalgebra::{Isometry3, Quaternion, UnitQuaternion, Vector3};
use rayon::prelude::*;
use tiepoint_cloud::{Cloud, CoordinateSystem};

use super::streams::{self, Use};
use crate::cloud::ScanHeader;
use crate::cloud::read::{Input, Scans};
use crate::cloud::slots::{COLOUR, INTENSITY, POSITION, Slots, is_colour};
use crate::problem::{Problem, Reading, check_claim};

pub fn open(input: Input, path: &Path) -> Reading<Scans> {
    let mut stated_length = [0; 8];
    input.file.read_at(16, &mut stated_length)?;
    if u64::from_le_bytes(stated_length) > input.length {
        return Err(Problem::CutShort);
    }
    let file = E57Reader::from_file(path).map_err(Problem::damaged)?;
    let (scans, mut unread) = (file.pointclouds(), Vec::new());
    for scan in &scans {
        let bits: usize = scan.prototype.iter().map(|record| streams::bits(&record.data_type)).sum();
        check_claim(scan.records.saturating_mul(bits.max(1) as u64), input.length, 8)?;
        unread.extend(slots(scan).unused(&names(scan)));
    }
    unread.extend((!file.images().is_empty()).then(|| "images".into()));
    unread.sort();
    unread.dedup();
    let header = |scan: &PointCloud| ScanHeader {
        name: scan.name.clone().filter(|name| !name.is_empty()),
        points: scan.records,
    };
    let headers = scans.iter().map(header).collect();
    let system = file.coordinate_metadata().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
    let read = move |index: usize| {
        let mut cloud = read_scan(&input, &scans[index])?;
        cloud.coordinate_system = system.clone().map(CoordinateSystem::Text);
        Ok(cloud)
    };
    Ok(Scans { headers, unread, read: Box::new(read) })
}

fn read_scan(input: &Input, scan: &PointCloud) -> Reading<Cloud> {
    let (slots, spherical) = (slots(scan), !scan.has_cartesian());
    if !slots.has(POSITION) {
        return Err(Problem::damaged("a scan has no coordinates"));
    }
    let fill = |(slot, field): (usize, usize)| {
        let [least, most] = if is_colour(slot) { colour_limits(scan, slot, field) } else { [0.0, 65535.0] };
        (field, Use::Fill { slot, shift: -least, scale: 65535.0 / (most - least) })
    };
    let mut uses: Vec<_> = slots.filled().map(fill).collect();
    let state = if spherical { Name::SphericalInvalidState } else { Name::CartesianInvalidState };
    for (name, slot) in
        [(state, POSITION), (Name::IsColorInvalid, COLOUR), (Name::IsIntensityInvalid, INTENSITY)]
    {
        let field = scan.prototype.iter().position(|record| record.name == name);
        uses.extend(field.map(|field| (field, Use::Blank(slot))));
    }
    let mut cloud = streams::read(input, scan, &uses, &slots.fields())?;
    if spherical {
        cloud.points.par_iter_mut().with_min_len(1 << 12).for_each(|point| {
            let [range, azimuth, elevation] = *point;
            let ((north, east), (up, level)) = (azimuth.sin_cos(), elevation.sin_cos());
            *point = [range * level * east, range * level * north, range * up];
        });
    }
    place(&mut cloud, scan, spherical);
    Ok(cloud)
}

/// Applies the scan's pose, whose origin is where the scanner stood.
fn place(cloud: &mut Cloud, scan: &PointCloud, spherical: bool) {
    let pose = scan.transform.as_ref().map(|pose| {
        let (turn, shift) = (&pose.rotation, &pose.translation);
        let turn = UnitQuaternion::try_new(Quaternion::new(turn.w, turn.x, turn.y, turn.z), 1e-6);
        Isometry3::from_parts(Vector3::new(shift.x, shift.y, shift.z).into(), turn.unwrap_or_default())
    });
    match pose {
        Some(pose) if pose != Isometry3::identity() => {
            cloud.viewpoint = Some([0.0; 3]);
            cloud.transform(&pose.to_homogeneous().transpose().into());
        }
        // Merged clouds in map coordinates have such a pose too, and no scanner stood at their origin.
        Some(_) => cloud.viewpoint = (spherical || is_near_origin(cloud)).then_some([0.0; 3]),
        None => cloud.viewpoint = spherical.then_some([0.0; 3]),
    }
}

fn is_near_origin(cloud: &Cloud) -> bool {
    let corners = cloud.bounds().map(|corners| corners.map(Vector3::from));
    corners.is_some_and(|[least, most]| least.norm() <= 10.0 * (most - least).norm())
}

fn slots(scan: &PointCloud) -> Slots {
    Slots::named(&names(scan))
}

/// The fields, as [`Slots::named`] knows them. Those that only qualify others have no name.
fn names(scan: &PointCloud) -> Vec<&str> {
    let spherical = !scan.has_cartesian();
    let names = scan.prototype.iter().map(|record| match &record.name {
        Name::CartesianX if !spherical => "x",
        Name::CartesianY if !spherical => "y",
        Name::CartesianZ if !spherical => "z",
        Name::SphericalRange if spherical => "x",
        Name::SphericalAzimuth if spherical => "y",
        Name::SphericalElevation if spherical => "z",
        Name::ColorRed => "red",
        Name::ColorGreen => "green",
        Name::ColorBlue => "blue",
        Name::Intensity => "intensity",
        Name::RowIndex | Name::ColumnIndex => "rows and columns",
        Name::ReturnIndex | Name::ReturnCount => "return numbers",
        Name::TimeStamp => "times",
        Name::Unknown { name, .. } => name.as_str(),
        _ => "",
    });
    names.collect()
}

/// The values of black and of full brightness: as the scan states them, or else as the field's type has them.
fn colour_limits(scan: &PointCloud, slot: usize, field: usize) -> [f64; 2] {
    let kind = &scan.prototype[field].data_type;
    let value = |limit: &Option<RecordValue>| limit.as_ref()?.to_f64(kind).ok();
    let stated = scan.color_limits.as_ref().and_then(|limits| {
        let (least, most) = [
            (&limits.red_min, &limits.red_max),
            (&limits.green_min, &limits.green_max),
            (&limits.blue_min, &limits.blue_max),
        ][slot - COLOUR];
        Some([value(least)?, value(most)?])
    });
    let of_type = match *kind {
        RecordDataType::Integer { min, max } => Some([min as f64, max as f64]),
        RecordDataType::ScaledInteger { min, max, scale, offset } => {
            Some([min, max].map(|limit| limit as f64 * scale + offset))
        }
        RecordDataType::Single { min, max } => min.zip(max).map(|(min, max)| [min.into(), max.into()]),
        RecordDataType::Double { min, max } => min.zip(max).map(Into::into),
    };
    let is_range = |[least, most]: &[f64; 2]| least < most && most - least <= u32::MAX.into();
    stated.filter(is_range).or(of_type.filter(is_range)).unwrap_or([0.0, 1.0])
}
