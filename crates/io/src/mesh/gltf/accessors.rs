//! Reads the numbers that an accessor describes.

use rayon::prelude::*;

use super::container::Document;
use super::schema::{Place, pick};
use super::{BYTE, FLOAT, SHORT, UNSIGNED_BYTE, UNSIGNED_INT, UNSIGNED_SHORT};
use crate::cloud::Scalar;
use crate::problem::{Problem, Reading};

/// Items that are known to lie within their bytes.
struct Items<'a> {
    bytes: &'a [u8],
    stride: usize,
    scalar: Scalar,
    width: usize,
    /// What a whole number that stands for a fraction is divided by.
    full: Option<f64>,
}

impl Items<'_> {
    /// Components that the items lack are 1, as an opacity is.
    #[inline]
    fn at<const N: usize>(&self, index: usize) -> [f64; N] {
        std::array::from_fn(|component| {
            if component >= self.width {
                return 1.0;
            }
            let value =
                self.scalar.read(&self.bytes[index * self.stride + component * self.scalar.bytes()..], false);
            self.full.map_or(value, |full| (value / full).max(-1.0))
        })
    }
}

impl Document<'_> {
    /// The number of an accessor's items, which is no more than the file could hold.
    pub fn count(&self, index: usize) -> Reading<usize> {
        let count = pick(&self.root.accessors, index, "accessor")?.count;
        if count <= self.bytes() { Ok(count) } else { Err(too_long(index)) }
    }

    /// What `convert` makes of each item of an accessor. Where `N` is 4, they may have three components.
    pub fn values<const N: usize, T: Send>(
        &self,
        index: usize,
        convert: impl Fn([f64; N]) -> T + Sync,
    ) -> Reading<Vec<T>> {
        let (count, accessor) = (self.count(index)?, &self.root.accessors[index]);
        let width = ["SCALAR", "VEC2", "VEC3", "VEC4"]
            .iter()
            .position(|shape| *shape == accessor.shape)
            .map(|at| at + 1);
        let width = width.filter(|&width| width == N || (width, N) == (3, 4));
        let width = width
            .ok_or_else(|| Problem::damaged(format!("accessor {index} has the wrong type for its use")))?;
        let items = |place, count| self.items(index, place, [count, width], accessor.normalized);
        let dense = accessor.place.buffer_view.map(|_| items(accessor.place, count)).transpose()?;
        let value = |item| convert(dense.as_ref().map_or([0.0; N], |dense| dense.at(item)));
        let mut values: Vec<_> = (0..count).into_par_iter().with_min_len(1 << 14).map(value).collect();
        if let Some(sparse) = &accessor.sparse {
            let places = self.items(index, sparse.indices, [sparse.count, 1], false)?;
            let changed = items(
                Place { component_type: accessor.place.component_type, ..sparse.values },
                sparse.count,
            )?;
            for item in 0..sparse.count {
                let wrong =
                    || Problem::damaged(format!("accessor {index} has a sparse index that is out of range"));
                *values.get_mut(places.at::<1>(item)[0] as usize).ok_or_else(wrong)? =
                    convert(changed.at(item));
            }
        }
        Ok(values)
    }

    fn items(
        &self,
        accessor: usize,
        place: Place,
        [count, width]: [usize; 2],
        normalised: bool,
    ) -> Reading<Items<'_>> {
        let (scalar, full) = match place.component_type {
            BYTE => (Scalar::I8, Some(127.0)),
            UNSIGNED_BYTE => (Scalar::U8, Some(255.0)),
            SHORT => (Scalar::I16, Some(32767.0)),
            UNSIGNED_SHORT => (Scalar::U16, Some(65535.0)),
            UNSIGNED_INT => (Scalar::U32, None),
            FLOAT => (Scalar::F32, None),
            other => {
                return Err(Problem::damaged(format!("accessor {accessor} has the component type {other}")));
            }
        };
        let view = place
            .buffer_view
            .ok_or_else(|| Problem::damaged(format!("accessor {accessor} lacks a buffer view")))?;
        let (bytes, size) =
            (self.view(view)?.get(place.byte_offset..).unwrap_or_default(), width * scalar.bytes());
        let stride = self.root.buffer_views[view].byte_stride.filter(|&stride| stride > 0).unwrap_or(size);
        if stride < size
            || (count > 0 && (count - 1).saturating_mul(stride).saturating_add(size) > bytes.len())
        {
            return Err(too_long(accessor));
        }
        Ok(Items { bytes, stride, scalar, width, full: full.filter(|_| normalised) })
    }
}

fn too_long(accessor: usize) -> Problem {
    Problem::damaged(format!("accessor {accessor} claims more data than it holds"))
}
