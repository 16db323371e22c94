//! Gives a georeference a grid or control points that come from elsewhere than GeoTIFF's tags.

use crate::Georeference;

/// For readers and operations; not part of the promised API.
#[doc(hidden)]
impl Georeference {
    /// Replaces the grid or the control points by GDAL's geotransform, which counts from the first pixel's corner.
    pub fn set_geotransform(&mut self, [x, x_along, x_down, y, y_along, y_down]: [f64; 6]) {
        let origin = self.origin_from_corner();
        let (x, y) = (x + origin * (x_along + x_down), y + origin * (y_along + y_down));
        self.clear_grid();
        if x_down == 0.0 && y_along == 0.0 && y_down < 0.0 {
            (self.pixel_scale, self.tie_points) =
                (vec![x_along, -y_down, 0.0], vec![0.0, 0.0, 0.0, x, y, 0.0]);
        } else {
            let rows = [[x_along, x_down, 0.0, x], [y_along, y_down, 0.0, y], [0.0; 4], [0.0, 0.0, 0.0, 1.0]];
            self.transformation = rows.concat();
        }
    }

    /// Replaces the grid or the control points by these: column and row from the first pixel's corner, x, y and z.
    pub fn set_control_points(&mut self, points: &[[f64; 5]]) {
        let origin = self.origin_from_corner();
        self.clear_grid();
        let tie_point = |&[column, row, x, y, z]: &[f64; 5]| [column - origin, row - origin, 0.0, x, y, z];
        self.tie_points = points.iter().flat_map(tie_point).collect();
    }

    /// How far the tags' origin lies from the first pixel's corner, in pixels along both axes.
    fn origin_from_corner(&self) -> f64 {
        if self.geo_keys().pixel_is_point() { 0.5 } else { 0.0 }
    }

    fn clear_grid(&mut self) {
        (self.pixel_scale, self.tie_points, self.transformation) = Default::default();
    }
}
