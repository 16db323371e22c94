//! Reads the scans of an E57 file, each in the file's common frame.

use std::path::Path;

use nalgebra::Vector3;
use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud, CoordinateSystem, E57Element, Metadata, Pose};

use super::document::{Document, Element};
use super::metadata;
use super::prototype::{self, Field, Kind};
use super::streams::{self, Section, Use};
use crate::cloud::ScanHeader;
use crate::cloud::lists::allocate_with;
use crate::cloud::names::{Namer, ROW};
use crate::cloud::properties::marks_withheld;
use crate::cloud::read::{Detail, Input, Scans};
use crate::cloud::slots::{COLOUR, INTENSITY, NORMAL, POSITION, Slots, is_colour};
use crate::problem::{Problem, Reading, check_claim};

const CARTESIAN: [&str; 4] = ["cartesianX", "cartesianY", "cartesianZ", "cartesianInvalidState"];
const SPHERICAL: [&str; 4] =
    ["sphericalRange", "sphericalAzimuth", "sphericalElevation", "sphericalInvalidState"];
pub const COLOURS: [&str; 3] = ["colorRed", "colorGreen", "colorBlue"];
const WHITE: f64 = u16::MAX as f64;

struct Scan {
    section: Section,
    slots: Slots,
    spherical: bool,
    /// The values of black and of full brightness, where the scan states them.
    colour_limits: [Option<[f64; 2]>; 3],
    metadata: Metadata,
}

pub fn open(input: Input, path: &Path) -> Reading<Scans> {
    let (document, mut unread) = (Document::read(&input, path)?, Vec::new());
    let elements = document.root.child("data3D").map_or(&[][..], |list| &list.children);
    let described = elements.iter().zip(metadata::of_scans(&document, elements, &mut unread)?);
    let scans: Vec<_> =
        described.map(|(element, metadata)| Scan::new(&input, element, metadata)).collect::<Reading<_>>()?;
    let fields = scans.iter().flat_map(|scan| &scan.section.fields);
    unread.extend(
        fields.filter(|field| field.kind == Kind::Text).map(|field| format!("the text {}", field.name())),
    );
    unread.sort();
    unread.dedup();
    let header = |scan: &Scan| ScanHeader { name: scan.metadata.name.clone(), points: scan.section.records };
    let headers = scans.iter().map(header).collect();
    let system =
        document.root.string("coordinateMetadata").map(|text| CoordinateSystem::Text(text.trim().into()));
    let record_bytes = scans.iter().map(|scan| scan.section.bits().div_ceil(8) as u64).max().unwrap_or(0);
    let read = Box::new(move |index: usize, detail| scans[index].read(&input, detail));
    Ok(Scans { headers, unread, system, record_bytes, read })
}

impl Scan {
    fn new(input: &Input, element: &E57Element, metadata: Metadata) -> Reading<Self> {
        let unlisted = || Problem::damaged("a scan does not say what its points are");
        let points = element.child("points").ok_or_else(unlisted)?;
        let fields = prototype::fields(points.child("prototype").ok_or_else(unlisted)?)?;
        let section = Section {
            offset: points.stated("fileOffset", 0)?,
            records: points.stated("recordCount", 0)?,
            fields,
        };
        check_claim(section.records.saturating_mul(section.bits().max(1) as u64), input.length, 8)?;
        let spherical = CARTESIAN[..3].iter().any(|path| section.find(path).is_none());
        let stated = |colour: &str| {
            let limits = element.child("colorLimits")?;
            Some([limits.number(&format!("{colour}Minimum"))?, limits.number(&format!("{colour}Maximum"))?])
        };
        Ok(Self {
            slots: slots(&section, spherical),
            section,
            spherical,
            colour_limits: COLOURS.map(stated),
            metadata,
        })
    }

    fn read(&self, input: &Input, detail: Detail) -> Reading<Cloud> {
        if !self.slots.has(POSITION) && self.section.records > 0 {
            return Err(Problem::damaged("a scan has no coordinates"));
        }
        let (mut uses, mut metadata) = (self.uses(), self.metadata.clone());
        let (mut namer, mut attributes, mut paths) = (Namer::new([]), Vec::new(), Vec::new());
        for (place, field) in self.section.fields.iter().enumerate() {
            let is_used = self.slots.slot_of(place).is_some() || field.path == self.coordinates()[3];
            let is_wanted = !is_used && (detail == Detail::Full || marks_withheld(&field.name()));
            if let Some((attribute, least)) =
                is_wanted.then(|| field.attribute(namer.name(&field.name()))).flatten()
            {
                uses.push((
                    place,
                    Use::Keep { place: attributes.len(), value_type: attribute.value_type(), least },
                ));
                paths.push((attribute.name.clone(), field.path.clone()));
                attributes.push(attribute);
            }
        }
        let mut cloud = allocate_with(self.section.records, &self.slots.fields(), attributes.iter())?;
        streams::read(input, &self.section, &uses, &mut cloud)?;
        // A flag that marks no value as invalid says nothing.
        let is_flag = |own: &Attribute| own.name.starts_with("is") && own.name.ends_with("Invalid");
        cloud.attributes.retain(|own| !is_flag(own) || own.values.bytes().iter().any(|&flag| flag != 0));
        if self.spherical {
            cloud.points.par_iter_mut().with_min_len(1 << 12).for_each(|point| {
                let [range, azimuth, elevation] = *point;
                let ((north, east), (up, level)) = (azimuth.sin_cos(), elevation.sin_cos());
                *point = [range * level * east, range * level * north, range * up];
            });
        }
        metadata.pose = self.place(&mut cloud);
        metadata.e57.iter_mut().for_each(|own| own.fields = std::mem::take(&mut paths));
        cloud.metadata = metadata;
        Ok(cloud)
    }

    fn coordinates(&self) -> [&'static str; 4] {
        if self.spherical { SPHERICAL } else { CARTESIAN }
    }

    /// How the cloud's own lists are filled.
    fn uses(&self) -> Vec<(usize, Use)> {
        let fill = |(slot, field): (usize, usize)| {
            let [least, most] = if is_colour(slot) {
                self.colour_range(slot, &self.section.fields[field])
            } else {
                [0.0, WHITE]
            };
            (field, Use::Fill { slot, shift: -least, scale: WHITE / (most - least) })
        };
        let mut uses: Vec<_> = self.slots.filled().map(fill).collect();
        for (path, slot) in
            [(self.coordinates()[3], POSITION), ("isColorInvalid", COLOUR), ("isIntensityInvalid", INTENSITY)]
        {
            uses.extend(self.section.find(path).map(|field| (field, Use::Blank(slot))));
        }
        uses
    }

    /// The values of black and of full brightness: as the scan states them, or else as the field's type has them.
    fn colour_range(&self, slot: usize, field: &Field) -> [f64; 2] {
        let is_range = |[least, most]: &[f64; 2]| least < most && most - least <= u32::MAX.into();
        let stated = self.colour_limits[slot - COLOUR].filter(is_range);
        stated.or(field.kind.limits().filter(is_range)).unwrap_or([0.0, 1.0])
    }

    /// Applies the scan's pose, and gives it if its origin is where the scanner stood.
    fn place(&self, cloud: &mut Cloud) -> Option<Pose> {
        let (stated, pose) = (self.metadata.pose, self.metadata.pose.unwrap_or(Pose::IDENTITY));
        if pose != Pose::IDENTITY {
            cloud.transform(&pose.matrix());
        }
        // Merged clouds in map coordinates have no pose or one that moves nothing, and no scanner stood at their origin.
        let may_be_local = stated.is_some() || self.section.fields.iter().any(|field| field.name() == ROW);
        let is_scanner = pose != Pose::IDENTITY || self.spherical || (may_be_local && is_near_origin(cloud));
        cloud.viewpoint = is_scanner.then_some(pose.translation);
        is_scanner.then_some(pose)
    }
}

fn is_near_origin(cloud: &Cloud) -> bool {
    let corners = cloud.bounds().map(|corners| corners.map(Vector3::from));
    corners.is_some_and(|[least, most]| least.norm() <= 10.0 * (most - least).norm())
}

fn slots(section: &Section, spherical: bool) -> Slots {
    let mut slots = Slots::default();
    let mut fill = |first: usize, fields: [Option<usize>; 3]| {
        if !fields.contains(&None) {
            slots.0[first..][..3].copy_from_slice(&fields);
        }
    };
    fill(POSITION, [0, 1, 2].map(|axis| section.find(if spherical { SPHERICAL } else { CARTESIAN }[axis])));
    fill(COLOUR, COLOURS.map(|path| section.find(path)));
    let named =
        |name: &str| section.fields.iter().position(|field| field.kind != Kind::Text && field.name() == name);
    fill(NORMAL, ["normalX", "normalY", "normalZ"].map(named));
    slots.0[INTENSITY] = section.find("intensity");
    slots
}
