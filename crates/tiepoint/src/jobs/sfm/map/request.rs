//! The options of `sfm` that place a model on the map.

use super::MapOptions;
use crate::CoordinateSystem;
use crate::request::prelude::*;

#[derive(Args, Deserialize)]
pub struct MapArgs {
    /// Ground control and other marked points, laid out as OpenDroneMap's gcp_list.txt
    #[arg(long, value_name = "FILE")]
    gcp: Option<FilePath>,
    /// The points of that list that only test the result
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', requires = "gcp")]
    check_points: Vec<String>,
    /// The system of the result, such as EPSG:32632 [default: the control's, or the UTM zone]
    #[arg(long, value_name = "SYSTEM", value_parser = coordinate_system)]
    #[serde(default, deserialize_with = "named_system")]
    output_crs: Option<CoordinateSystem>,
    /// A table of camera positions, such as from PPK, in place of those in the photos' tags
    #[arg(long, value_name = "FILE")]
    positions: Option<FilePath>,
    /// The system of that table, if it states none
    #[arg(long, value_name = "SYSTEM", value_parser = coordinate_system, requires = "positions")]
    #[serde(default, deserialize_with = "named_system")]
    positions_crs: Option<CoordinateSystem>,
    /// A table of known distances between points of the --gcp list: two names and a length
    #[arg(long, value_name = "FILE", requires = "gcp")]
    scale_bars: Option<FilePath>,
    /// The standard deviation of a control coordinate; the residuals may raise it [default: half a ground pixel]
    #[arg(long, value_name = "METRES", requires = "gcp")]
    control_accuracy: Option<f64>,
    /// That of a camera's easting or northing, in place of what its tags or the table state
    #[arg(long, value_name = "METRES")]
    gps_accuracy: Option<f64>,
    /// Leave out the positions in the photos' tags
    #[arg(long)]
    ignore_gps: bool,
}

impl MapArgs {
    pub fn options(&self) -> MapOptions {
        MapOptions {
            gcp: owned(&self.gcp),
            check_points: self.check_points.clone(),
            output_crs: self.output_crs.clone(),
            positions: owned(&self.positions),
            positions_crs: self.positions_crs.clone(),
            scale_bars: owned(&self.scale_bars),
            control_accuracy: self.control_accuracy,
            gps_accuracy: self.gps_accuracy,
            ignore_gps: self.ignore_gps,
        }
    }
}
