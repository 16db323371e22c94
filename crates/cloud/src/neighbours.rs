//! A cloud on the device, and the neighbours of any points in it.

use rayon::prelude::*;
use tiepoint_core::{Buffer, Context, Result};

use crate::curve::{Curve, Lattice};
use crate::index::{Index, NONE, Reach};
use crate::lengths::Lengths;
use crate::{Cloud, Extent, Point};

/// A point near a query.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighbour {
    /// Its place in the cloud.
    pub index: u32,
    /// How far it is from the query.
    pub distance: f32,
}

/// A list of neighbours for each query, nearest first.
#[derive(Clone, Debug, PartialEq)]
pub struct Neighbours {
    all: Vec<Neighbour>,
    spans: Vec<std::ops::Range<usize>>,
}

impl Neighbours {
    /// The lists, in the order of the queries.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Neighbour]> {
        self.spans.iter().map(|span| &self.all[span.clone()])
    }

    /// The list of one query.
    pub fn get(&self, query: usize) -> Option<&[Neighbour]> {
        self.spans.get(query).map(|span| &self.all[span.clone()])
    }
}

/// A cloud's points on the device, to be searched many times. Missed returns are left out.
///
/// Coordinates are rounded to `f32` after the cloud's centre is taken off: to 0.06 mm at 1 km from it. For a cloud in
/// degrees, queries are in degrees and distances in metres.
#[doc(alias("kd-tree", "nearest neighbor search"))]
pub struct NeighbourIndex<'a> {
    pub(crate) context: &'a Context,
    pub(crate) extent: Extent,
    /// In the order of `index`.
    pub(crate) points: Buffer<Point>,
    pub(crate) index: Index,
    /// The cloud's points, missed returns included.
    count: usize,
    /// How the cloud's coordinates became those of `points`, if they were no lengths in one unit.
    pub(crate) lengths: Option<Lengths>,
}

impl<'a> NeighbourIndex<'a> {
    /// Sorts and indexes the points of `cloud`.
    pub fn new(context: &'a Context, cloud: &Cloud) -> Result<Self> {
        context.stage("index", || {
            cloud.validate()?;
            let lengths = Lengths::of(cloud)?;
            let converted = lengths.as_ref().map(|lengths| lengths.cloud(&cloud.points));
            let cloud = converted.as_ref().unwrap_or(cloud);
            Ok(Self { lengths, ..Self::around(context, cloud, Extent::of(cloud)?)? })
        })
    }

    fn around(context: &'a Context, cloud: &Cloud, extent: Extent) -> Result<Self> {
        let points = context.adopt(extent.points(cloud, f64::INFINITY))?;
        let points =
            Curve::new(context, &points, Lattice::for_points(points.len(), 1.5 * extent.radius))?.points;
        Ok(Self {
            context,
            extent,
            index: Index::new(context, &points)?,
            points,
            count: cloud.points.len(),
            lengths: None,
        })
    }

    /// The `count` points nearest to each query, from 1 to 128. A query that is not finite has none.
    pub fn nearest(&self, queries: &[[f64; 3]], count: usize) -> Result<Neighbours> {
        self.search(queries, Reach::nearest("the number of neighbours", count, 1)?, count)
    }

    /// The points nearer than `radius` to each query.
    pub fn within(&self, queries: &[[f64; 3]], radius: f64) -> Result<Neighbours> {
        self.search(queries, Reach::radius("radius", radius)?, usize::MAX)
    }

    fn search(&self, queries: &[[f64; 3]], reach: Reach, most: usize) -> Result<Neighbours> {
        self.context.stage("search", || {
            let queries = self
                .lengths
                .as_ref()
                .map_or_else(|| Cloud::new(queries.to_vec()), |lengths| lengths.cloud(queries));
            let queries = Self::around(self.context, &queries, self.extent.without_heaps())?;
            let (mut near, lengths) = self.index.lists(self.context, &queries.index, reach)?;
            let (points, mut rest, mut start) = (self.points.read()?, &mut near[..], 0);
            let lists: Vec<_> =
                lengths.iter().filter_map(|&length| rest.split_off_mut(..length as usize)).collect();
            lists.into_par_iter().for_each(|list| list.sort_unstable());
            let span = |&length: &u32| {
                start += length as usize;
                start - length as usize..start - (length as usize).saturating_sub(most)
            };
            let spans: Vec<_> = lengths.iter().map(span).collect();
            let spans = queries.in_input_order(|position| spans[position].clone(), 0..0)?;
            let all = near.par_iter().map(|near| Neighbour {
                index: points[near.position()].number,
                distance: near.square().sqrt(),
            });
            Ok(Neighbours { all: all.collect(), spans })
        })
    }

    /// A value for each point of the cloud: `value` of its position, or `missed`.
    pub(crate) fn in_input_order<T: Clone + Send + Sync>(
        &self,
        value: impl Fn(usize) -> T + Sync,
        missed: T,
    ) -> Result<Vec<T>> {
        Ok(self.in_order_of(&self.points.read()?, value, missed))
    }

    /// As [`in_input_order`](Self::in_input_order), given the index's `points` on the host.
    pub(crate) fn in_order_of<T: Clone + Send + Sync>(
        &self,
        points: &[Point],
        value: impl Fn(usize) -> T + Sync,
        missed: T,
    ) -> Vec<T> {
        let mut positions = vec![NONE; self.count];
        points.iter().zip(0..).for_each(|(point, position)| positions[point.number as usize] = position);
        let value =
            |&position: &u32| if position == NONE { missed.clone() } else { value(position as usize) };
        self.context.install(|| positions.par_iter().with_min_len(1 << 12).map(value).collect())
    }
}
