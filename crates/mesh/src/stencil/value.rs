//! What stencils average: positions, UVs and colours.

use std::ops::{Add, AddAssign, Sub};

use bytemuck::Pod;
use nalgebra::SVector;
use tiepoint_core::cuda::Module;

use crate::halfedge::HEADER;

/// A short vector.
pub trait Value: Pod + Send + Sync + Add<Output = Self> + Sub<Output = Self> + AddAssign {
    /// The stencils' kernels for this type.
    const KERNELS: &'static Module;
    /// The bits of its numbers' precision.
    const DIGITS: u32;

    /// The weight is rounded to the type's precision first, as a kernel does.
    fn times(self, weight: f64) -> Self;

    /// Its first three numbers.
    fn direction(self) -> [f32; 3];
}

macro_rules! value {
    ($real:ty, $count:literal, $cuda:literal) => {
        impl Value for SVector<$real, $count> {
            const KERNELS: &'static Module = &Module {
                name: concat!("stencils-", $cuda, $count),
                source: concat!(
                    "using Real = ",
                    $cuda,
                    ";\nconstexpr int NUMBERS = ",
                    $count,
                    ";\n#include \"stencils.cu\"\n"
                ),
                headers: &[HEADER, ("stencils.cu", include_str!("kernel.cu"))],
            };
            const DIGITS: u32 = <$real>::MANTISSA_DIGITS;

            #[inline(always)]
            fn times(self, weight: f64) -> Self {
                self * weight as $real
            }

            #[inline(always)]
            fn direction(self) -> [f32; 3] {
                [self[0] as f32, self[1] as f32, if $count > 2 { self[2] as f32 } else { 0.0 }]
            }
        }
    };
}

value!(f32, 2, "float");
value!(f32, 3, "float");
value!(f32, 4, "float");
value!(f64, 3, "double");
