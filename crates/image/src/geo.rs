//! What GeoTIFF's tags say about where the pixels lie (OGC GeoTIFF 1.1).

mod grid;
mod system;

pub use self::system::with_system;
use crate::Georeference;

impl Georeference {
    /// The affine rows that take a pixel, with the centre of the top-left one at (0, 0), to map x and y.
    ///
    /// `None` if the tags give no such map, as with only RPCs or control points.
    pub fn map_from_pixel(&self) -> Option<[[f64; 3]; 2]> {
        let rows = match (&self.pixel_scale[..], &self.tie_points[..], &self.transformation[..]) {
            (&[width, height, ..], &[column, row, _, x, y, _, ..], _) if width != 0.0 && height != 0.0 => {
                // As GDAL does, take a negative height for a writer's mistake: north is up all the same.
                [[width, 0.0, x - column * width], [0.0, -height.abs(), y + row * height.abs()]]
            }
            (_, _, &[a, b, _, x, c, d, _, y, ..]) => [[a, b, x], [c, d, y]],
            _ => return None,
        };
        let centre = if self.geo_keys().pixel_is_point() { 0.0 } else { 0.5 };
        let rows = rows.map(|[along, down, origin]| [along, down, origin + centre * (along + down)]);
        let area = rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0];
        (area.is_normal() && rows.as_flattened().iter().all(|value| value.is_finite())).then_some(rows)
    }

    /// For a grid `factor` times as fine, whose first pixel has the same centre.
    pub(crate) fn refined(&self, factor: f64) -> Self {
        // Tags count from the first pixel's corner, unless pixels are points.
        let centre = if self.geo_keys().pixel_is_point() { 0.0 } else { 0.5 };
        let (mut refined, old) = (self.clone(), |place: f64| (place - centre) / factor + centre);
        match (&mut refined.pixel_scale[..], &mut refined.tie_points[..]) {
            ([width, height, ..], [column, row, _, x, y, _]) => {
                (*x, *y) = (*x + (old(*column) - *column) * *width, *y - (old(*row) - *row) * height.abs());
            }
            (_, points) => {
                let places = points.chunks_exact_mut(6).flat_map(|point| &mut point[..2]);
                places.for_each(|place| *place = (*place - centre) * factor + centre);
            }
        }
        refined.pixel_scale.iter_mut().take(2).for_each(|scale| *scale /= factor);
        for [along, down, _, origin] in refined.transformation.as_chunks_mut().0.iter_mut().take(3) {
            (*along, *down, *origin) =
                (*along / factor, *down / factor, *origin + old(0.0) * (*along + *down));
        }
        // The offsets and the scales of lines and samples, which count from the first pixel's centre.
        if let [_, _, line, sample, _, _, _, lines, samples, ..] = &mut refined.rpc[..] {
            [line, sample, lines, samples].into_iter().for_each(|value| *value *= factor);
        }
        refined
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub const RASTER_TYPE: u16 = 1025;
    const PIXEL_IS_POINT: u16 = 2;

    pub fn place(codes: &[(u16, u16)]) -> Georeference {
        let keys = codes.iter().flat_map(|&(key, code)| [key, 0, 1, code]);
        Georeference {
            pixel_scale: vec![30.0, 20.0, 0.0],
            tie_points: vec![1.0, 2.0, 0.0, 530.0, 960.0, 0.0],
            keys: [1, 1, 0, codes.len() as u16].into_iter().chain(keys).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn the_first_centre_is_half_a_pixel_in_unless_pixels_are_points() {
        assert_eq!(place(&[]).map_from_pixel(), Some([[30.0, 0.0, 515.0], [0.0, -20.0, 990.0]]));
        let points = place(&[(RASTER_TYPE, PIXEL_IS_POINT)]);
        assert_eq!(points.map_from_pixel(), Some([[30.0, 0.0, 500.0], [0.0, -20.0, 1000.0]]));
    }

    #[test]
    fn a_matrix_may_rotate_the_grid_and_control_points_are_no_map() {
        let mut rotated = Georeference { pixel_scale: Vec::new(), ..place(&[]) };
        assert_eq!(rotated.map_from_pixel(), None);
        rotated.transformation =
            [[4.0, 3.0, 0.0, 100.0], [3.0, -4.0, 0.0, 200.0], [0.0; 4], [0.0; 4]].concat();
        assert_eq!(rotated.map_from_pixel(), Some([[4.0, 3.0, 103.5], [3.0, -4.0, 199.5]]));
        rotated.transformation.fill(0.0);
        assert_eq!(rotated.map_from_pixel(), None);
    }

    #[test]
    fn a_finer_grid_keeps_the_first_centre() {
        let transformation =
            [[4.0, 3.0, 0.0, 100.0], [3.0, -4.0, 0.0, 200.0], [0.0; 4], [0.0, 0.0, 0.0, 1.0]].concat();
        let rotated = Georeference { transformation, ..Default::default() };
        for own in [place(&[]), place(&[(RASTER_TYPE, PIXEL_IS_POINT)]), rotated] {
            let wanted =
                own.map_from_pixel().unwrap().map(|[along, down, origin]| [along / 4.0, down / 4.0, origin]);
            assert_eq!(own.refined(4.0).map_from_pixel(), Some(wanted));
        }
        let control = Georeference { pixel_scale: Vec::new(), rpc: vec![1.0; 92], ..place(&[]) }.refined(2.0);
        assert_eq!(control.tie_points, [1.5, 3.5, 0.0, 530.0, 960.0, 0.0]);
        assert_eq!(control.rpc[..10], [1.0, 1.0, 2.0, 2.0, 1.0, 1.0, 1.0, 2.0, 2.0, 1.0]);
    }
}
