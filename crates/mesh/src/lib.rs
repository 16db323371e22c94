//! Triangle meshes: their subdivision, their extraction from a field, and what a camera sees of them.
//!
//! The promised API is what the `tiepoint` crate re-exports.

pub mod areas;
mod cage;
pub mod cracks;
pub mod depth;
mod halfedge;
pub mod marching_cubes;
mod material;
mod mesh;
pub mod raster;
mod refine;
mod stencil;
mod subdivide;
pub mod synthetic;
mod vertices;

pub use cage::{Census, census};
pub use material::{Material, Setting, Texture};
pub use mesh::{Attribute, MAX_TRIANGLES, Mesh, Part};
pub use subdivide::{Scheme, SubdivideOptions, Subdivided, Subdivision, subdivide};
pub use vertices::Vertices;

#[cfg(test)]
mod tests {
    use nalgebra::{Vector2, Vector3, Vector4};

    use crate::stencil::Value;

    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        tiepoint_core::testing::assert_kernels_compile(&[
            &crate::refine::KERNELS,
            Vector2::<f32>::KERNELS,
            Vector3::<f32>::KERNELS,
            Vector4::<f32>::KERNELS,
            Vector3::<f64>::KERNELS,
        ]);
    }
}
