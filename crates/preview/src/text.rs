//! Text in Noto Sans, which is embedded under the Apache License 2.0.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, ScaleFont, point};

use crate::canvas::{Canvas, Colour};

static FONT: LazyLock<FontRef> =
    LazyLock::new(|| FontRef::try_from_slice(ttf_noto_sans::REGULAR).expect("the embedded font is valid"));

#[derive(Clone, Copy)]
pub struct Style {
    /// The height of a line, in pixels.
    pub size: usize,
    pub colour: Colour,
}

impl Style {
    /// In pixels.
    pub fn width(self, text: &str) -> f32 {
        let font = FONT.as_scaled(self.size as f32);
        text.chars().map(|letter| font.h_advance(font.glyph_id(letter))).sum()
    }

    /// Draws one line and returns where it ends.
    pub fn draw(self, canvas: &mut Canvas, text: &str, mut left: f32, baseline: usize) -> f32 {
        let font = FONT.as_scaled(self.size as f32);
        for letter in text.chars() {
            let mut glyph = font.scaled_glyph(letter);
            glyph.position = point(left, baseline as f32);
            left += font.h_advance(glyph.id);
            if let Some(outline) = font.outline_glyph(glyph) {
                let corner = outline.px_bounds().min;
                outline.draw(|x, y, coverage| {
                    canvas.blend(
                        corner.x as i64 + i64::from(x),
                        corner.y as i64 + i64::from(y),
                        self.colour,
                        coverage,
                    );
                });
            }
        }
        left
    }

    /// Breaks `text` into at most `most_lines` of `width` pixels, at spaces where it can. An ellipsis marks a cut.
    pub fn wrap(self, text: &str, width: usize, most_lines: usize) -> Vec<String> {
        let room = width as f32 - self.width("…");
        let mut lines = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() && lines.len() < most_lines {
            let (line, after) = rest.split_at(self.line_end(rest, room));
            rest = after.trim_start();
            let cut = !rest.is_empty() && lines.len() + 1 == most_lines;
            lines.push(line.trim_end().replace(char::is_control, " ") + if cut { "…" } else { "" });
        }
        lines
    }

    fn line_end(self, text: &str, mut room: f32) -> usize {
        for (index, letter) in text.char_indices() {
            room -= self.width(letter.encode_utf8(&mut [0; 4]));
            if letter == '\n' {
                return index;
            } else if room < 0.0 {
                return text[..index].rfind(' ').unwrap_or(index);
            }
        }
        text.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces_and_a_cut_is_marked() {
        let style = Style { size: 20, colour: [0; 3] };
        let width = style.width("one two …") as usize + 1;
        assert_eq!(style.wrap("one two three\nfour", width, 3), ["one two", "three", "four"]);
        assert_eq!(style.wrap("one two three\nfour", width, 2), ["one two", "three…"]);
        assert!(style.wrap(&"é".repeat(99), width, 2).iter().all(|line| style.width(line) <= width as f32));
    }
}
