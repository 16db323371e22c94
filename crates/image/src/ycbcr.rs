//! Colours as JPEG files hold them.

/// From a `luma` in grey levels and the blue and red `chroma`, by the formulas of JFIF.
#[inline]
pub fn to_rgb(luma: f32, chroma: [u8; 2]) -> [u8; 3] {
    let [blue, red] = chroma.map(|level| f32::from(level) - 128.0);
    [1.402 * red, -0.344_136 * blue - 0.714_136 * red, 1.772 * blue].map(|chroma| (luma + chroma + 0.5) as u8)
}
