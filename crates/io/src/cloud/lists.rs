//! Fills a cloud's lists: by columns in blocks, by rows, or from another cloud.

use bytemuck::Zeroable;
use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud, ScanGrid, Values, WithheldPoint};

use super::Fields;
use super::names::{COLUMN, ROW, counterparts};
use super::slots::{CLASS, COLOUR, INTENSITY, NORMAL, POSITION, SLOTS};
use crate::problem::{Problem, Reading};

/// A run of a cloud's points, to be filled. A list that the cloud lacks is empty.
pub struct Block<'a> {
    points: &'a mut [[f64; 3]],
    colours: &'a mut [[u16; 3]],
    intensities: &'a mut [f32],
    normals: &'a mut [[f32; 3]],
    classes: &'a mut [u8],
    /// For each attribute, the bytes of one point's values and the memory of all.
    attributes: Vec<(usize, &'a mut [u8])>,
}

/// A cloud of zeros. Its memory is not touched until it is filled.
pub fn allocate(count: u64, fields: &Fields) -> Reading<Cloud> {
    fn zeros<T: Zeroable>(count: u64) -> Reading<Vec<T>> {
        let list = usize::try_from(count)
            .ok()
            .filter(|&count| count <= tiepoint_cloud::MAX_POINTS)
            .and_then(|count| bytemuck::try_zeroed_vec(count).ok());
        list.ok_or(Problem::TooManyPoints(count))
    }
    let mut cloud = Cloud::new(zeros(count)?);
    cloud.colours = fields.colours.then(|| zeros(count)).transpose()?;
    cloud.intensities = fields.intensities.then(|| zeros(count)).transpose()?;
    cloud.normals = fields.normals.then(|| zeros(count)).transpose()?;
    cloud.classes = fields.classes.then(|| zeros(count)).transpose()?;
    Ok(cloud)
}

/// As [`allocate`], with zeros for each of `attributes` too.
pub fn allocate_with<'a>(
    count: u64,
    fields: &Fields,
    attributes: impl Iterator<Item = &'a Attribute>,
) -> Reading<Cloud> {
    let mut cloud = allocate(count, fields)?;
    for attribute in attributes {
        let length = cloud.points.len().checked_mul(attribute.width);
        let values = length.and_then(|length| Values::zeros(attribute.value_type(), length));
        cloud.attributes.push(attribute.with_values(values.ok_or(Problem::TooManyPoints(count))?));
    }
    Ok(cloud)
}

impl<'a> Block<'a> {
    pub fn of(cloud: &'a mut Cloud) -> Self {
        let memory = |own: &'a mut Attribute| (own.width * own.value_type().bytes(), own.values.bytes_mut());
        Self {
            points: &mut cloud.points,
            colours: cloud.colours.as_deref_mut().unwrap_or_default(),
            intensities: cloud.intensities.as_deref_mut().unwrap_or_default(),
            normals: cloud.normals.as_deref_mut().unwrap_or_default(),
            classes: cloud.classes.as_deref_mut().unwrap_or_default(),
            attributes: cloud.attributes.iter_mut().map(memory).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// Takes the first `count` points, or all if there are fewer.
    pub fn take(&mut self, count: usize) -> Self {
        fn front<'a, T>(list: &mut &'a mut [T], count: usize) -> &'a mut [T] {
            list.split_off_mut(..count.min(list.len())).unwrap_or_default()
        }
        Self {
            points: front(&mut self.points, count),
            colours: front(&mut self.colours, count),
            intensities: front(&mut self.intensities, count),
            normals: front(&mut self.normals, count),
            classes: front(&mut self.classes, count),
            attributes: self
                .attributes
                .iter_mut()
                .map(|(bytes, list)| (*bytes, front(list, count * *bytes)))
                .collect(),
        }
    }

    /// Blocks of `size` points, and a last one of the rest.
    pub fn cut(mut self, size: usize) -> Vec<Self> {
        (0..self.len().div_ceil(size)).map(|_| self.take(size)).collect()
    }

    /// The memory of the values of the cloud's attribute at `place`.
    pub fn attribute(&mut self, place: usize) -> &mut [u8] {
        self.attributes[place].1
    }

    /// Sets one slot of every point.
    pub fn fill(&mut self, slot: usize, values: impl Iterator<Item = f64>) {
        match slot {
            POSITION..COLOUR => self.points.iter_mut().zip(values).for_each(|(to, value)| to[slot] = value),
            COLOUR..INTENSITY => {
                self.colours.iter_mut().zip(values).for_each(|(to, value)| to[slot - COLOUR] = level(value))
            }
            INTENSITY => self.intensities.iter_mut().zip(values).for_each(|(to, value)| *to = value as f32),
            NORMAL..CLASS => {
                self.normals.iter_mut().zip(values).for_each(|(to, value)| to[slot - NORMAL] = value as f32)
            }
            _ => self.classes.iter_mut().zip(values).for_each(|(to, value)| *to = value as u8),
        }
    }

    /// Takes away the position, colour or intensity of each point whose flag is not 0.
    pub fn blank(&mut self, slot: usize, flags: impl Iterator<Item = f64>) {
        for (index, _) in flags.take(self.len()).enumerate().filter(|&(_, flag)| flag != 0.0) {
            match slot {
                POSITION => self.points[index] = [f64::NAN; 3],
                COLOUR => self.colours.get_mut(index).into_iter().for_each(|colour| *colour = [0; 3]),
                _ => self.intensities.get_mut(index).into_iter().for_each(|intensity| *intensity = 0.0),
            }
        }
    }
}

/// Adds a point, with the values that the cloud has lists for.
pub fn push(cloud: &mut Cloud, values: &[f64; SLOTS]) {
    let three = |slot: usize| [values[slot], values[slot + 1], values[slot + 2]];
    cloud.points.push(three(POSITION));
    cloud.colours.iter_mut().for_each(|list| list.push(three(COLOUR).map(level)));
    cloud.intensities.iter_mut().for_each(|list| list.push(values[INTENSITY] as f32));
    cloud.normals.iter_mut().for_each(|list| list.push(three(NORMAL).map(|value| value as f32)));
    cloud.classes.iter_mut().for_each(|list| list.push(values[CLASS] as u8));
}

/// Adds the points of `more`. Where only one of the two has a list, the other's points get zeros; for an
/// attribute they get its no-data value or NaN, if it can have one.
pub fn append(cloud: &mut Cloud, more: &Cloud) {
    fn join<T: Copy + Default>(
        list: &mut Option<Vec<T>>,
        more: &Option<Vec<T>>,
        [before, after]: [usize; 2],
    ) {
        if let Some(more) = more {
            list.get_or_insert_with(|| vec![T::default(); before]).extend_from_slice(more);
        }
        list.iter_mut().for_each(|list| list.resize(after, T::default()));
    }
    let lengths = [cloud.points.len(), cloud.points.len() + more.points.len()];
    cloud.points.extend_from_slice(&more.points);
    join(&mut cloud.colours, &more.colours, lengths);
    join(&mut cloud.intensities, &more.intensities, lengths);
    join(&mut cloud.normals, &more.normals, lengths);
    join(&mut cloud.classes, &more.classes, lengths);
    let places = counterparts(more.attributes.iter(), cloud.attributes.iter());
    for (attribute, place) in more.attributes.iter().zip(places) {
        let place = place.unwrap_or_else(|| {
            cloud.attributes.push(attribute.without_values());
            cloud.attributes.len() - 1
        });
        cloud.attributes[place].pad(lengths[0]);
        cloud.attributes[place].append(attribute);
    }
    cloud.attributes.iter_mut().for_each(|attribute| attribute.pad(lengths[1]));
    let shifted = |point: &WithheldPoint| WithheldPoint { index: point.index + lengths[0] as u32, ..*point };
    cloud.withheld.extend(more.withheld.iter().map(shifted));
    cloud.warnings.extend_from_slice(&more.warnings);
}

/// Stretches 8-bit colours to 16, and says whether it did. Their values are the only sign: many files hold them in
/// 16-bit fields.
pub fn widen_colours(cloud: &mut Cloud) -> bool {
    const BLOCK: usize = 1 << 16;
    let levels = cloud.colours.as_deref_mut().unwrap_or_default().as_flattened_mut();
    let are_bytes =
        levels.par_chunks(BLOCK).all(|block| block.iter().fold(0, |bits, level| bits | level) <= 255);
    if are_bytes {
        levels.par_chunks_mut(BLOCK).for_each(|block| block.iter_mut().for_each(|level| *level *= 257));
    }
    are_bytes && !levels.is_empty()
}

/// The row and the column of each point, if the cloud fills a grid and has no such attributes.
pub fn grid_indices(cloud: &Cloud) -> Vec<Attribute> {
    let is_indexed = cloud.attribute(ROW).or(cloud.attribute(COLUMN)).is_some();
    let is_filled = |grid: &ScanGrid| grid.cells == cloud.points.len() && grid.line > 0 && !is_indexed;
    let Some(ScanGrid { line: length, by_columns, .. }) = cloud.metadata.grid.filter(is_filled) else {
        return Vec::new();
    };
    let names = if by_columns { [COLUMN, ROW] } else { [ROW, COLUMN] };
    let places = 0..cloud.points.len() as u32;
    let lines: Vec<u32> = places.clone().map(|place| place / length).collect();
    vec![
        Attribute::new(names[0], lines),
        Attribute::new(names[1], places.map(|place| place % length).collect::<Vec<_>>()),
    ]
}

/// Gives the points of a cloud that fills a grid their rows and columns as attributes, which outlast a filter.
pub fn index_grid(cloud: &mut Cloud) {
    let indices = grid_indices(cloud);
    cloud.attributes.extend(indices);
}

/// Drops a list of nothing but zeros, which is how formats with fixed fields leave one out.
pub fn drop_if_zero<T: Default + PartialEq>(list: &mut Option<Vec<T>>) {
    list.take_if(|list| list.iter().all(|value| *value == T::default()));
}

fn level(value: f64) -> u16 {
    (value + 0.5) as u16
}
