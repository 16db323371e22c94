//! What to make, and whether it fits.

use bytesize::ByteSize;
use tiepoint_core::{Context, Device, Error, Result, free_host_memory};

use crate::refine::Detail;
use crate::{MAX_TRIANGLES, Mesh};

/// A rule of subdivision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// Four triangles for each. The smoothest; it shrinks the mesh a little.
    #[default]
    Loop,
    /// Four triangles for each. It passes through the input's vertices.
    Butterfly,
    /// Three triangles for each.
    Sqrt3,
}

/// How to subdivide.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SubdivideOptions {
    /// Loop by default.
    pub scheme: Scheme,
    /// How often; once by default.
    pub levels: u32,
    /// Vertices within this distance are welded; by default only equal ones, unless the surface would tear
    /// between vertices that differ by rounding.
    pub weld: Option<f64>,
    /// Edges whose faces bend by more than this many degrees stay sharp, and so do such bends in creases.
    pub crease_angle: Option<f64>,
    /// Move the vertices onto the limit surface. Butterfly's lie on it already, and √3 does not offer it.
    pub limit: bool,
    /// Solve for control points first, so that the result passes through the input's vertices.
    pub interpolate: bool,
    /// Compute normals; on by default.
    pub normals: bool,
    /// Give each side of a crease its own normals; on by default. Without it, a mesh with creases gets none.
    pub split_normals: bool,
    /// Compute in `f64` even where [`Vertices::fit_single`](crate::Vertices::fit_single).
    pub double: bool,
}

impl Default for SubdivideOptions {
    fn default() -> Self {
        let (limit, interpolate, double) = (false, false, false);
        Self {
            scheme: Scheme::Loop,
            levels: 1,
            weld: None,
            crease_angle: None,
            limit,
            interpolate,
            normals: true,
            split_normals: true,
            double,
        }
    }
}

/// Bytes for each triangle of the result. A level has half as many vertices as triangles.
mod bytes {
    pub const TRIANGLES: f64 = 12.0;
    /// All coarser levels, with 37 bytes for each of their triangles.
    pub const COARSER: f64 = 14.0;
    pub const FANS: f64 = 13.0;
    pub const NORMALS: f64 = 6.0;
    pub const UVS: f64 = 4.0;
    pub const COLOURS: f64 = 8.0;
}

impl SubdivideOptions {
    /// Fails if an option is out of its range.
    pub fn validate(&self) -> Result<()> {
        if self.limit && self.scheme == Scheme::Sqrt3 {
            return Err(Error::InvalidOption("the limit surface is not offered for sqrt3; use loop".into()));
        }
        let weld = self.weld.unwrap_or(0.0);
        Error::require(
            weld == 0.0 || (1e-12..1e12).contains(&weld),
            "weld",
            weld,
            "0, or a distance from 1e-12 to 1e12",
        )?;
        self.crease_angle.map_or(Ok(()), |angle| {
            Error::require((0.0..=180.0).contains(&angle), "crease angle", angle, "from 0 to 180 degrees")
        })
    }

    /// The triangles that so many become. Fails if they are too many for 32-bit indices.
    #[doc(hidden)]
    pub fn triangles(&self, of_input: usize) -> Result<usize> {
        let growth: f64 = if self.scheme == Scheme::Sqrt3 { 3.0 } else { 4.0 };
        let count = of_input as f64 * growth.powf(self.levels.into());
        if count <= MAX_TRIANGLES as f64 {
            return Ok(count.round() as usize);
        }
        let digits = (of_input as f64).log10() + f64::from(self.levels) * growth.log10();
        let count = if digits < 15.0 {
            format!("{count:.0}")
        } else {
            format!("over 1e{digits:.0}", digits = digits.floor())
        };
        let most = (MAX_TRIANGLES as f64 / of_input as f64).log(growth).floor();
        Err(Error::InvalidInput(format!(
            "{} levels would give {count} triangles, and 32-bit indices hold {MAX_TRIANGLES}; use at most {most} levels",
            self.levels
        )))
    }

    pub(super) fn moves_to_limit(&self) -> bool {
        self.limit && self.scheme == Scheme::Loop
    }

    /// What the finest level needs, with or without normals.
    pub(super) fn detail(&self, normals: bool) -> Detail {
        if normals || self.moves_to_limit() { Detail::Fans } else { Detail::Triangles }
    }

    /// Fails unless the result of `mesh` fits the context's memory. `divided` normals have corners of their own.
    pub(super) fn check_memory(&self, context: &Context, mesh: &Mesh, divided: bool) -> Result<()> {
        let triangles = self.triangles(mesh.triangles.len())?;
        let only = |present: bool, bytes: f64| if present { bytes } else { 0.0 };
        let positions = if self.double || !mesh.vertices.fit_single() { 12.0 } else { 6.0 };
        let levels =
            bytes::TRIANGLES + bytes::COARSER + only(self.detail(self.normals) == Detail::Fans, bytes::FANS);
        let extras = only(self.normals, bytes::NORMALS)
            + only(mesh.uvs.is_some(), bytes::UVS + bytes::TRIANGLES)
            + only(mesh.colours.is_some(), bytes::COLOURS);
        let divided = self.normals && divided;
        let result = bytes::TRIANGLES + positions + extras + only(divided, bytes::TRIANGLES);
        let second = only(divided, levels).max(only(mesh.uvs.is_some(), bytes::COARSER));
        let refuse = |each: f64, available: usize, place: &str, cure: &str| {
            let needed = (each * triangles as f64) as u64;
            if needed <= available as u64 {
                return Ok(());
            }
            Err(Error::OutOfMemory(format!(
                "{} levels would give {triangles} triangles, which need {} {place}, and {} may be used; use fewer \
                 levels{cure}",
                self.levels,
                ByteSize(needed),
                ByteSize(available as u64)
            )))
        };
        let peak = levels + 2.0 * positions + extras + second;
        if context.device() == Device::Cpu {
            refuse(peak, context.memory(), "of memory", " or raise --memory")?;
        } else {
            refuse(peak, context.memory(), "on the GPU", ", raise --memory or use --device cpu")?;
        }
        // Asking the system takes longer than a small job.
        if triangles < 1 << 24 {
            return Ok(());
        }
        refuse(
            if context.device() == Device::Cpu { peak } else { result },
            free_host_memory(),
            "of memory",
            "",
        )
    }
}
