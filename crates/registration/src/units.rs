//! The units of length that scans and maps come in.

#[derive(Clone, Copy)]
pub struct Unit {
    pub name: &'static str,
    pub metres: f64,
}

pub const METRES: Unit = Unit { name: "metres", metres: 1.0 };
/// US survey feet are longer than feet by 2 ppm, which no fit can tell.
pub const FEET: Unit = Unit { name: "feet or US survey feet", metres: 0.3048 };
pub const MILLIMETRES: Unit = Unit { name: "millimetres", metres: 1e-3 };
pub const INCHES: Unit = Unit { name: "inches", metres: 0.0254 };
pub const CENTIMETRES: Unit = Unit { name: "centimetres", metres: 0.01 };

/// The more usual come first.
pub const UNITS: [Unit; 5] = [METRES, FEET, MILLIMETRES, INCHES, CENTIMETRES];
