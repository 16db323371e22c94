//! What the writers share: the clouds that go into one file, and their finite points in groups.

use std::borrow::Cow;
use std::io::{self, Seek, Write};

use rayon::prelude::*;
use tiepoint_cloud::{Attribute, Cloud};
use tiepoint_core::Result;

use super::Contents;
use super::names::counterparts;
use crate::CloudFormat;

/// The most points that are encoded at once. That many fit a packet of E57.
pub const GROUP: usize = 1024;
/// The points that one thread encodes before they are written.
const BLOCK: usize = 16 * GROUP;

/// The clouds for one file, and what that file could not hold of them.
pub struct Parts<'a, 'b> {
    pub format: CloudFormat,
    pub contents: &'a Contents,
    pub clouds: &'a mut dyn Iterator<Item = Result<Cow<'b, Cloud>>>,
    /// Each continues a sentence that starts with the format's name.
    pub losses: Vec<String>,
    /// The points written so far.
    pub written: u64,
    /// The withheld points of the clouds so far.
    pub withheld: usize,
}

/// A finite point or, in LAS, a withheld one. What its cloud lacks is 0.
pub struct Point<'a> {
    pub position: [f64; 3],
    pub colour: [u16; 3],
    pub intensity: f32,
    pub normal: [f32; 3],
    pub class: u8,
    pub withheld: bool,
    /// Its place in its cloud.
    pub index: usize,
    /// For each attribute of the file's [`Contents`], that of its cloud.
    pub attributes: &'a [Option<&'a Attribute>],
}

impl<'b> Parts<'_, 'b> {
    /// The next cloud. Drop it before asking for another, so that only one is in memory.
    pub fn next(&mut self) -> io::Result<Option<Cow<'b, Cloud>>> {
        let checked =
            self.clouds.next().map(|cloud| cloud.and_then(|cloud| cloud.validate().map(|()| cloud)));
        let cloud = checked.transpose().map_err(io::Error::other)?;
        if let Some(cloud) = &cloud {
            self.note_metadata_losses(cloud);
            self.withheld += cloud.withheld.len();
        }
        Ok(cloud)
    }

    pub fn lose(&mut self, loss: impl Into<String>) {
        let loss = loss.into();
        if !self.losses.contains(&loss) {
            self.losses.push(loss);
        }
    }

    /// For each attribute of the file, that of `cloud`.
    fn attributes_of<'c>(&self, cloud: &'c Cloud) -> Vec<Option<&'c Attribute>> {
        let all = self.contents.attributes.iter().map(|summary| &summary.attribute);
        let places = counterparts(all, cloud.attributes.iter());
        places.into_iter().map(|place| Some(&cloud.attributes[place?])).collect()
    }

    /// Encodes the finite points of each [`GROUP`] that has any, in parallel, and hands the bytes on in order.
    pub fn encode(
        &mut self,
        cloud: &Cloud,
        encode: impl Fn(&[Point], &mut Vec<u8>) + Sync,
        write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.encode_with(cloud, &self.attributes_of(cloud), encode, write)
    }

    /// As [`encode`](Self::encode), for a format in which each cloud has `attributes` of its own.
    pub fn encode_with(
        &mut self,
        cloud: &Cloud,
        attributes: &[Option<&Attribute>],
        encode: impl Fn(&[Point], &mut Vec<u8>) + Sync,
        mut write: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut buffers = vec![Vec::new(); 2 * rayon::current_num_threads().min(32)];
        let (count, keeps_withheld) = (cloud.points.len(), self.format.is_las());
        for first in (0..count).step_by(BLOCK * buffers.len()) {
            let blocks = buffers.par_iter_mut().enumerate().map(|(index, bytes)| {
                let (start, mut points, mut encoded) = (first + index * BLOCK, Vec::with_capacity(GROUP), 0);
                bytes.clear();
                for group in (start..count.min(start + BLOCK)).step_by(GROUP) {
                    points.clear();
                    points.extend(
                        (group..count.min(group + GROUP))
                            .filter_map(|index| point(cloud, attributes, keeps_withheld, index)),
                    );
                    if !points.is_empty() {
                        encode(&points, bytes);
                    }
                    encoded += points.len() as u64;
                }
                encoded
            });
            self.written += blocks.sum::<u64>();
            buffers.iter().try_for_each(|bytes| write(bytes))?;
        }
        Ok(())
    }

    /// Writes a format that is a header, and then each point in turn with colours of 8 bits.
    ///
    /// `header` gets the number of points and any single viewpoint. Its length must depend on neither.
    pub fn write_plainly(
        &mut self,
        writer: &mut (impl Write + Seek),
        header: impl Fn(u64, Option<[f64; 3]>) -> String,
        encode: impl Fn(&Point, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        writer.write_all(header(0, None).as_bytes())?;
        let mut viewpoints = Vec::new();
        while let Some(cloud) = self.next()? {
            if self.contents.fields.colours && has_deep_colours(&cloud) {
                self.lose("gets colours of 8 bits, not 16");
            }
            let encode =
                |points: &[Point], bytes: &mut Vec<u8>| points.iter().for_each(|point| encode(point, bytes));
            self.encode(&cloud, encode, |bytes| writer.write_all(bytes))?;
            viewpoints.push(cloud.viewpoint);
        }
        writer.rewind()?;
        writer
            .write_all(header(self.written, if let [only] = viewpoints[..] { only } else { None }).as_bytes())
    }
}

impl Point<'_> {
    pub fn colour_bytes(&self) -> [u8; 3] {
        self.colour.map(|level| (level >> 8) as u8)
    }
}

/// Whether the colours are more than 8-bit levels times 256 or 257.
pub fn has_deep_colours(cloud: &Cloud) -> bool {
    let is_deep = |level: &u16| level & 255 != 0 && level & 255 != level >> 8;
    let levels = cloud.colours.as_deref().unwrap_or_default().as_flattened();
    levels.par_chunks(BLOCK).any(|block| block.iter().fold(false, |deep, level| deep | is_deep(level)))
}

/// The least and the greatest finite intensity, or zeros.
pub fn intensity_range(cloud: &Cloud) -> [f32; 2] {
    let values =
        cloud.intensities.iter().flatten().filter(|value| value.is_finite()).map(|&value| [value; 2]);
    values.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or_default()
}

pub fn is_finite(position: &[f64; 3]) -> bool {
    position.iter().all(|value| value.is_finite())
}

#[inline]
fn point<'a>(
    cloud: &Cloud,
    attributes: &'a [Option<&'a Attribute>],
    keeps_withheld: bool,
    index: usize,
) -> Option<Point<'a>> {
    fn at<T: Copy + Default>(list: &Option<Vec<T>>, index: usize) -> T {
        list.as_ref().map_or_else(T::default, |list| list[index])
    }
    let (mut position, withheld) = (cloud.points[index], !is_finite(&cloud.points[index]));
    if withheld {
        let place = cloud.withheld.binary_search_by_key(&index, |point| point.index as usize).ok()?;
        position =
            Some(cloud.withheld[place].position).filter(|position| keeps_withheld && is_finite(position))?;
    }
    Some(Point {
        position,
        withheld,
        colour: at(&cloud.colours, index),
        intensity: at(&cloud.intensities, index),
        normal: at(&cloud.normals, index),
        class: at(&cloud.classes, index),
        index,
        attributes,
    })
}
