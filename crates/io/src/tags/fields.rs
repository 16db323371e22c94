//! EXIF fields. Damaged tags are no reason to refuse a photo, so whatever cannot be read counts as missing.

use std::io::Cursor;

use exif::{Exif, In, Reader, Tag, Value};

use super::container::EXIF_HEADING;

pub struct Fields(Option<Exif>);

impl Fields {
    /// Those of a JPEG, PNG or TIFF file.
    pub fn of_file(file: &[u8]) -> Self {
        Self::read(|reader| reader.read_from_container(&mut Cursor::new(file)))
    }

    /// Those of an EXIF block, with or without the heading that it has in a JPEG.
    pub fn of_block(block: &[u8]) -> Self {
        Self::read(|reader| reader.read_raw(block.strip_prefix(EXIF_HEADING).unwrap_or(block).to_vec()))
    }

    fn read(read: impl FnOnce(&Reader) -> Result<Exif, exif::Error>) -> Self {
        let exif = read(Reader::new().continue_on_error(true));
        Self(exif.or_else(|error| error.distill_partial_result(drop)).ok())
    }

    pub fn value(&self, tag: Tag) -> Option<&Value> {
        Some(&self.0.as_ref()?.get_field(tag, In::PRIMARY)?.value)
    }

    pub fn numbers(&self, tag: Tag) -> Option<Vec<f64>> {
        // Some cameras write 0/0 for zero, as in the seconds of a position.
        let ratio = |above: f64, below: f64| if above == 0.0 { 0.0 } else { above / below };
        Some(match self.value(tag)? {
            Value::Rational(all) => all.iter().map(|one| ratio(one.num.into(), one.denom.into())).collect(),
            Value::SRational(all) => all.iter().map(|one| ratio(one.num.into(), one.denom.into())).collect(),
            Value::Float(all) => all.iter().copied().map(f64::from).collect(),
            Value::Double(all) => all.clone(),
            value => value.iter_uint()?.map(f64::from).collect(),
        })
    }

    /// A lone 0/0 stands for an unknown value.
    pub fn number(&self, tag: Tag) -> Option<f64> {
        if matches!(self.value(tag)?, Value::Rational(all) if all.first()?.denom == 0) {
            return None;
        }
        self.numbers(tag)?.first().copied().filter(|number| number.is_finite())
    }

    pub fn positive(&self, tag: Tag) -> Option<f64> {
        self.number(tag).filter(|&number| number > 0.0)
    }

    /// The values of a width tag and a height tag.
    pub fn size(&self, [width, height]: [Tag; 2]) -> Option<[f64; 2]> {
        Some([self.positive(width)?, self.positive(height)?])
    }

    /// Empty if it is missing.
    pub fn text(&self, tag: Tag) -> String {
        let Some(Value::Ascii(lines)) = self.value(tag) else { return String::new() };
        lines.first().map(|line| String::from_utf8_lossy(line).trim().to_owned()).unwrap_or_default()
    }
}
