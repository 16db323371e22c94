//! GeoTIFF's projection methods, and the parameters that each has in WKT 1.

/// A parameter's name, the keys that may hold it in order of preference, and its value if none does.
pub type Parameter = (&'static str, &'static [u16], f64);

/// Writers are free in their choice between the keys of a natural origin, a false origin and a centre.
const LONGITUDE: &[u16] = &[3095, 3080, 3084, 3088];
const LATITUDE: &[u16] = &[3081, 3085, 3089];
pub const STANDARD_PARALLEL: u16 = 3078;

const MERIDIAN: Parameter = ("central_meridian", LONGITUDE, 0.0);
const ORIGIN: Parameter = ("latitude_of_origin", LATITUDE, 0.0);
const CENTRE_LONGITUDE: Parameter = ("longitude_of_center", LONGITUDE, 0.0);
const CENTRE_LATITUDE: Parameter = ("latitude_of_center", LATITUDE, 0.0);
const SCALE: Parameter = ("scale_factor", &[3092, 3093], 1.0);
const PARALLEL_1: Parameter = ("standard_parallel_1", &[STANDARD_PARALLEL], 0.0);
const PARALLEL_2: Parameter = ("standard_parallel_2", &[3079], 0.0);
const AZIMUTH: Parameter = ("azimuth", &[3094], 0.0);
const GRID_ANGLE: Parameter = ("rectified_grid_angle", &[3096], 90.0);
/// Every method has these.
pub const FALSE_ORIGIN: [Parameter; 2] =
    [("false_easting", &[3082, 3090, 3086], 0.0), ("false_northing", &[3083, 3091, 3087], 0.0)];

/// The name and the parameters of the method with this `code`.
pub fn method(code: u16, has_standard_parallel: bool) -> Option<(&'static str, &'static [Parameter])> {
    const ORIGIN_AND_SCALE: &[Parameter] = &[ORIGIN, MERIDIAN, SCALE];
    const CENTRE: &[Parameter] = &[CENTRE_LATITUDE, CENTRE_LONGITUDE];
    const CONIC: &[Parameter] = &[PARALLEL_1, PARALLEL_2, CENTRE_LATITUDE, CENTRE_LONGITUDE];
    const OBLIQUE: &[Parameter] = &[CENTRE_LATITUDE, CENTRE_LONGITUDE, AZIMUTH, GRID_ANGLE, SCALE];
    Some(match code {
        1 => ("Transverse_Mercator", ORIGIN_AND_SCALE),
        3 => ("Hotine_Oblique_Mercator", OBLIQUE),
        7 if has_standard_parallel => ("Mercator_2SP", &[PARALLEL_1, MERIDIAN]),
        7 => ("Mercator_1SP", ORIGIN_AND_SCALE),
        8 => ("Lambert_Conformal_Conic_2SP", &[PARALLEL_1, PARALLEL_2, ORIGIN, MERIDIAN]),
        9 => ("Lambert_Conformal_Conic_1SP", ORIGIN_AND_SCALE),
        10 => ("Lambert_Azimuthal_Equal_Area", CENTRE),
        11 => ("Albers_Conic_Equal_Area", CONIC),
        12 => ("Azimuthal_Equidistant", CENTRE),
        13 => ("Equidistant_Conic", CONIC),
        14 => ("Stereographic", ORIGIN_AND_SCALE),
        15 => ("Polar_Stereographic", ORIGIN_AND_SCALE),
        16 => ("Oblique_Stereographic", ORIGIN_AND_SCALE),
        17 => ("Equirectangular", &[ORIGIN, MERIDIAN, PARALLEL_1]),
        18 => ("Cassini_Soldner", &[ORIGIN, MERIDIAN]),
        19 => ("Gnomonic", &[ORIGIN, MERIDIAN]),
        20 => ("Miller_Cylindrical", CENTRE),
        21 => ("Orthographic", &[ORIGIN, MERIDIAN]),
        22 => ("Polyconic", &[ORIGIN, MERIDIAN]),
        23 => ("Robinson", &[CENTRE_LONGITUDE]),
        24 => ("Sinusoidal", &[CENTRE_LONGITUDE]),
        25 => ("VanDerGrinten", &[MERIDIAN]),
        26 => ("New_Zealand_Map_Grid", &[ORIGIN, MERIDIAN]),
        27 => ("Transverse_Mercator_South_Orientated", ORIGIN_AND_SCALE),
        28 => ("Cylindrical_Equal_Area", &[PARALLEL_1, MERIDIAN]),
        9815 => ("Hotine_Oblique_Mercator_Azimuth_Center", OBLIQUE),
        _ => return None,
    })
}
