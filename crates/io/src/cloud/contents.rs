//! What must be known of a cloud before its first point is written.

use serde::{Deserialize, Serialize};
use tiepoint_cloud::{Cloud, CoordinateSystem, LasLayout};

use super::las::lies_on_grid;
use super::parts::{has_deep_colours, is_finite};
use super::summary::{self, Summary};

/// Which of a [`Cloud`]'s lists are present.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fields {
    /// Red, green and blue.
    pub colours: bool,
    /// The strengths of the returns.
    pub intensities: bool,
    /// Normals.
    pub normals: bool,
    /// Classes.
    pub classes: bool,
}

/// What the parts of a file hold, all together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    /// The lists to write.
    pub fields: Fields,
    /// The least and the greatest coordinates. They may be generous: they only set the precision of LAS and PCD.
    pub bounds: [[f64; 3]; 2],
    /// What the coordinates mean, if that is known.
    pub coordinate_system: Option<CoordinateSystem>,
    /// What was amiss in the files that the parts were read from.
    pub warnings: Vec<String>,
    pub(super) attributes: Vec<Summary>,
    /// How many parts have a finite point.
    pub(super) parts: usize,
    /// Whether the clouds that a writer gets are pieces of one scan, which all have the same lists and attributes.
    /// The bounds are then exact.
    pub(super) is_one_scan: bool,
    pub(super) withheld_bounds: Option<[[f64; 3]; 2]>,
    pub(super) greatest_class: u8,
    /// How the first part that came from a LAS file was stored.
    pub(super) las: Option<LasLayout>,
    /// Whether that file's scales and offsets hold every point exactly.
    pub(super) on_las_grid: bool,
    /// Whether floats of 32 bits hold every coordinate exactly.
    pub(super) in_floats: bool,
    /// The scanner's rotation, if there is one part.
    pub(super) rotation: Option<[f64; 4]>,
    pub(super) comments: Vec<String>,
}

impl Fields {
    /// Those of `cloud`.
    pub fn of(cloud: &Cloud) -> Self {
        Self {
            colours: cloud.colours.is_some(),
            intensities: cloud.intensities.is_some(),
            normals: cloud.normals.is_some(),
            classes: cloud.classes.is_some(),
        }
    }

    /// Those that either has.
    pub fn union(self, other: Self) -> Self {
        Self {
            colours: self.colours || other.colours,
            intensities: self.intensities || other.intensities,
            normals: self.normals || other.normals,
            classes: self.classes || other.classes,
        }
    }

    /// The names of those that are present, as in [`Cloud`].
    pub fn names(&self) -> Vec<&'static str> {
        let present = [self.colours, self.intensities, self.normals, self.classes];
        let names = ["colours", "intensities", "normals", "classes"].into_iter().zip(present);
        names.filter_map(|(name, present)| present.then_some(name)).collect()
    }
}

impl Contents {
    /// Those of `cloud`, if it has a finite point.
    pub fn of(cloud: &Cloud) -> Option<Self> {
        let mut las = cloud.metadata.las.as_ref().map(|stored| stored.layout.clone());
        if let Some(layout) = las.as_mut().filter(|layout| layout.eight_bit_colours) {
            layout.eight_bit_colours = !has_deep_colours(cloud);
        }
        Some(Self {
            fields: Fields::of(cloud),
            bounds: cloud.bounds()?,
            coordinate_system: cloud.coordinate_system.clone(),
            warnings: cloud.warnings.clone(),
            attributes: cloud.attributes.iter().map(Summary::of).collect(),
            parts: 1,
            is_one_scan: false,
            withheld_bounds: withheld_bounds(cloud),
            greatest_class: cloud.classes.iter().flatten().copied().max().unwrap_or_default(),
            on_las_grid: las.as_ref().is_some_and(|layout| lies_on_grid(cloud, layout)),
            las,
            in_floats: cloud.finite_points().flatten().all(|&value| f64::from(value as f32) == value),
            rotation: cloud.metadata.pose.map(|pose| pose.rotation),
            comments: cloud.metadata.comments.clone(),
        })
    }

    /// Those of both, in the first coordinate system that either states.
    pub fn union(mut self, other: Self) -> Self {
        let grids = [&self, &other].map(|own| own.las.as_ref().map(|layout| (layout.scales, layout.offsets)));
        let eight_bit_colours = [&self, &other].iter().all(|own| {
            !own.fields.colours || own.las.as_ref().is_some_and(|layout| layout.eight_bit_colours)
        });
        let las = self.las.into_iter().chain(other.las).reduce(|mut first, second| {
            let added: Vec<_> =
                second.extra_names.into_iter().filter(|name| !first.extra_names.contains(name)).collect();
            first.extra_names.extend(added);
            first
        });
        let added: Vec<_> = other.comments.into_iter().filter(|line| !self.comments.contains(line)).collect();
        self.comments.extend(added);
        Self {
            fields: self.fields.union(other.fields),
            bounds: enclose(self.bounds, other.bounds),
            coordinate_system: self.coordinate_system.or(other.coordinate_system),
            warnings: [self.warnings, other.warnings].concat(),
            attributes: summary::union(self.attributes, other.attributes),
            parts: self.parts + other.parts,
            is_one_scan: false,
            withheld_bounds: self.withheld_bounds.into_iter().chain(other.withheld_bounds).reduce(enclose),
            greatest_class: self.greatest_class.max(other.greatest_class),
            las: las.map(|layout| LasLayout { eight_bit_colours, ..layout }),
            on_las_grid: self.on_las_grid && other.on_las_grid && grids[0] == grids[1],
            in_floats: self.in_floats && other.in_floats,
            rotation: None,
            comments: self.comments,
        }
    }

    /// Those of the same parts after [`Cloud::transform`]. The bounds become generous.
    pub fn transformed(&self, rows: &[[f64; 4]; 4]) -> Self {
        let moved = |bounds: [[f64; 3]; 2]| {
            let corner = |number: usize| [0, 1, 2].map(|axis| bounds[number >> axis & 1][axis]);
            let mut corners = Cloud::new((0..8).map(corner).collect());
            corners.transform(rows);
            corners.bounds().unwrap_or(bounds)
        };
        let (bounds, withheld_bounds) = (moved(self.bounds), self.withheld_bounds.map(moved));
        Self { bounds, withheld_bounds, on_las_grid: false, in_floats: false, rotation: None, ..self.clone() }
    }

    /// The names of the attributes.
    pub fn attribute_names(&self) -> Vec<String> {
        self.attributes.iter().map(|summary| summary.attribute.name.clone()).collect()
    }
}

/// The box around the withheld points, if there are any.
pub fn withheld_bounds(cloud: &Cloud) -> Option<[[f64; 3]; 2]> {
    cloud
        .withheld
        .iter()
        .filter(|point| is_finite(&point.position))
        .map(|point| [point.position; 2])
        .reduce(enclose)
}

/// The box around two boxes.
pub fn enclose(a: [[f64; 3]; 2], b: [[f64; 3]; 2]) -> [[f64; 3]; 2] {
    [[0, 1, 2].map(|axis| a[0][axis].min(b[0][axis])), [0, 1, 2].map(|axis| a[1][axis].max(b[1][axis]))]
}
