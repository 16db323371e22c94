//! What the swarms compare of the images.

use tiepoint_image::Layer;

/// The deviations of the Gaussians that calm noise and that give the local mean, in pixels of the search.
const SMOOTHING: f32 = 0.8;
const SURROUNDINGS: f32 = 5.0;

#[derive(Clone, Copy, Debug)]
pub enum Look {
    /// The grey levels.
    Levels,
    /// Their departure from the local mean. Broad light and shade, which unrelated images share too, are gone.
    Detail,
    /// The strength of their edges, which is the same whichever side is the brighter.
    Edges,
}

impl Look {
    pub fn of(self, levels: &Layer<f32>) -> Layer<f32> {
        let against_mean = |raster: Layer<f32>, compare: fn(f32, f32) -> f32| {
            let mean = raster.blurred(SURROUNDINGS);
            Layer::from_fn(raster.size, |x, y| compare(raster.pixel(x, y), mean.pixel(x, y)))
        };
        let edge = |x: usize, y: usize| {
            let across = levels.pixel(x + 1, y) - levels.pixel(x.wrapping_sub(1), y);
            across.hypot(levels.pixel(x, y + 1) - levels.pixel(x, y.wrapping_sub(1)))
        };
        match self {
            Self::Levels => levels.blurred(SMOOTHING),
            Self::Detail => against_mean(levels.blurred(SMOOTHING), |level, mean| level - mean),
            Self::Edges => {
                against_mean(Layer::from_fn(levels.size, edge).blurred(SMOOTHING), |edge, mean| {
                    edge / (mean + 1e-3)
                })
            }
        }
    }
}
