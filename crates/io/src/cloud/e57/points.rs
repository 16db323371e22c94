//! Encodes the points of one scan, in its scanner's frame and with coordinates as doubles, and describes them.

use nalgebra::{Matrix3, Matrix4, Vector3};
use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud, E57Element, Pose};

use super::document::Element;
use super::fields::{self, Field};
use super::read::COLOURS;
use super::xml::{element, floats, integer, structure};
use super::{DATA_PACKET, LONGEST_PACKET, PACKET_HEADER_BYTES};
use crate::cloud::contents::enclose;
use crate::cloud::parts::{Point, has_deep_colours, intensity_range, is_finite};

/// The most bytes of one point that leave room for their streams' lengths in a packet.
const LONGEST_POINT: usize = LONGEST_PACKET / 4;

/// How the points of a scan are stored.
pub struct Layout {
    pub pose: Option<Pose>,
    /// From the cloud's axes to the scanner's, if they differ.
    rotation: Option<Matrix3<f64>>,
    /// The least and the greatest.
    intensities: Option<[f32; 2]>,
    /// The bytes of red, and likewise of green and blue.
    colour_bytes: Option<usize>,
    normals: bool,
    fields: Vec<Field>,
    /// The paths of the fields that a packet has no room for.
    pub left_out: Vec<String>,
    /// The bytes of each field, in the order of the prototype.
    widths: Vec<usize>,
}

impl Layout {
    pub fn new(cloud: &Cloud, attributes: &[&Attribute]) -> Self {
        let at_viewpoint =
            cloud.viewpoint.filter(is_finite).map(|translation| Pose { translation, ..Pose::IDENTITY });
        let pose = cloud.metadata.pose.or(at_viewpoint);
        // Read by columns, the matrix's rows give its transpose, which undoes the rotation.
        let inverse = |pose: Pose| Matrix4::from(pose.matrix()).fixed_view::<3, 3>(0, 0).into_owned();
        let intensities = cloud.intensities.is_some().then(|| intensity_range(cloud));
        // Some readers take only 8 bits, so 16 are kept for colours that need them.
        let colour_bytes = cloud.colours.is_some().then(|| 1 + usize::from(has_deep_colours(cloud)));
        let (normals, mut widths) = (cloud.normals.is_some(), vec![8; 3]);
        widths.extend(intensities.map(|_| 4));
        widths.extend(colour_bytes.into_iter().flat_map(|bytes| [bytes; 3]));
        widths.extend(normals.then_some([4; 3]).into_iter().flatten());
        let (mut fields, mut bytes) = (fields::of(cloud, attributes), 0);
        let has_no_room = |field: &mut Field| {
            bytes += field.bytes();
            bytes > LONGEST_POINT
        };
        let left_out = fields.extract_if(.., has_no_room).map(|field| field.path).collect();
        widths.extend(fields.iter().map(Field::bytes));
        let rotation = pose.filter(|pose| pose.rotation != Pose::IDENTITY.rotation).map(inverse);
        Self { pose, rotation, intensities, colour_bytes, normals, fields, left_out, widths }
    }

    /// The bytes of the packets for a group of so many points.
    pub fn group_bytes(&self, points: usize) -> usize {
        let most = self.packet_points();
        (0..points).step_by(most).map(|first| self.packet_bytes(most.min(points - first))).sum()
    }

    /// Adds the packets for a group of points.
    pub fn encode(&self, points: &[Point], bytes: &mut Vec<u8>) {
        points.chunks(self.packet_points()).for_each(|points| self.encode_packet(points, bytes));
    }

    /// The most points that a packet holds.
    fn packet_points(&self) -> usize {
        (LONGEST_PACKET - PACKET_HEADER_BYTES - 2 * self.widths.len()) / self.widths.iter().sum::<usize>()
    }

    fn packet_bytes(&self, points: usize) -> usize {
        (PACKET_HEADER_BYTES + self.widths.iter().map(|width| 2 + width * points).sum::<usize>())
            .next_multiple_of(4)
    }

    #[inline]
    fn local(&self, position: [f64; 3]) -> [f64; 3] {
        let Some(pose) = &self.pose else { return position };
        let moved = Vector3::from(position) - Vector3::from(pose.translation);
        self.rotation.as_ref().map_or(moved, |rotation| rotation * moved).into()
    }

    fn encode_packet(&self, points: &[Point], bytes: &mut Vec<u8>) {
        fn column<const N: usize>(bytes: &mut Vec<u8>, points: &[Point], value: impl Fn(&Point) -> [u8; N]) {
            bytes.extend(points.iter().flat_map(value));
        }
        let (start, length) = (bytes.len(), self.packet_bytes(points.len()));
        let header = [DATA_PACKET.into(), length - 1, self.widths.len()].into_iter();
        bytes.extend(
            header
                .chain(self.widths.iter().map(|width| width * points.len()))
                .flat_map(|n| (n as u16).to_le_bytes()),
        );
        let positions: Vec<[f64; 3]> = points.iter().map(|point| self.local(point.position)).collect();
        (0..3).for_each(|axis| {
            bytes.extend(positions.iter().flat_map(|position| position[axis].to_le_bytes()))
        });
        if let Some([least, _]) = self.intensities {
            column(bytes, points, |point| {
                if point.intensity.is_finite() { point.intensity } else { least }.to_le_bytes()
            });
        }
        for band in 0..3 {
            match self.colour_bytes {
                Some(1) => column(bytes, points, |point| [point.colour_bytes()[band]]),
                Some(_) => column(bytes, points, |point| point.colour[band].to_le_bytes()),
                None => {}
            }
        }
        let rotation = self.rotation.map(|rotation| rotation.cast::<f32>());
        let normal =
            |point: &Point| rotation.map_or(point.normal, |own| (own * Vector3::from(point.normal)).into());
        for axis in (0..3).filter(|_| self.normals) {
            column(bytes, points, |point| normal(point)[axis].to_le_bytes());
        }
        self.fields.iter().for_each(|field| field.encode(points, bytes));
        bytes.resize(start + length, 0);
    }

    pub fn prototype(&self) -> E57Element {
        let single = |name: &str| element(name, "Float", [("precision", "single".into())], "");
        let mut fields =
            ["cartesianX", "cartesianY", "cartesianZ"].map(|name| element(name, "Float", [], "")).to_vec();
        fields.extend(self.intensities.map(|_| single("intensity")));
        if let Some(white) = self.white() {
            fields.extend(COLOURS.map(|name| {
                element(name, "Integer", [("minimum", "0".into()), ("maximum", white.to_string())], "")
            }));
        }
        fields.extend(
            self.normals
                .then(|| ["nor:normalX", "nor:normalY", "nor:normalZ"].map(single))
                .into_iter()
                .flatten(),
        );
        fields.extend(fields::declarations(&self.fields, 0));
        structure("prototype", fields)
    }

    fn white(&self) -> Option<i64> {
        self.colour_bytes.map(|bytes| (1 << (8 * bytes)) - 1)
    }

    /// Adds the ranges of the values to a scan's `elements`. Those that it came with stay while they hold.
    pub fn add_ranges(&self, points: &[[f64; 3]], elements: &mut Vec<E57Element>) {
        let bounds = |points: &[[f64; 3]]| {
            points
                .iter()
                .filter(|point| is_finite(point))
                .map(|&point| [self.local(point); 2])
                .reduce(enclose)
        };
        let [least, most] =
            points.par_chunks(1 << 14).filter_map(bounds).reduce_with(enclose).unwrap_or_default();
        let names = ["xMinimum", "xMaximum", "yMinimum", "yMaximum", "zMinimum", "zMaximum"];
        elements.push(floats(
            "cartesianBounds",
            names.into_iter().zip((0..3).flat_map(|axis| [least[axis], most[axis]])),
        ));
        let names = ["intensityMinimum", "intensityMaximum"];
        let stated = elements.extract_if(.., |own| own.name == "intensityLimits").next();
        if let Some([least, most]) = self.intensities {
            let holds = |own: &E57Element| matches!(names.map(|name| own.number(name)), [Some(low), Some(high)] if low as f32 <= least && most <= high as f32);
            let found = || floats("intensityLimits", names.into_iter().zip([least.into(), most.into()]));
            elements.push(stated.filter(holds).unwrap_or_else(found));
        }
        if let Some(white) = self.white() {
            let limits =
                |name| [integer(&format!("{name}Minimum"), 0), integer(&format!("{name}Maximum"), white)];
            elements.push(structure("colorLimits", COLOURS.into_iter().flat_map(limits).collect()));
        }
        let indices = self.index_bounds();
        if elements.iter().all(|own| own.name != "indexBounds") && !indices.is_empty() {
            elements.push(structure("indexBounds", indices));
        }
    }

    fn index_bounds(&self) -> Vec<E57Element> {
        let bounds = |(name, first): (&str, i64)| {
            let field = self.fields.iter().find(|field| field.path.strip_suffix("Index") == Some(name))?;
            let [least, most] = field.limits.map(|limit| limit as i64 - first);
            Some([integer(&format!("{name}Minimum"), least), integer(&format!("{name}Maximum"), most)])
        };
        [("row", 0), ("column", 0), ("return", 1)].into_iter().filter_map(bounds).flatten().collect()
    }
}
