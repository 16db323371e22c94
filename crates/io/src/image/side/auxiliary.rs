//! GDAL's `.aux.xml` file, and the georeferencing that ArcGIS puts into one.

use std::collections::BTreeMap;

use tiepoint_crs::CoordinateSystem;
use tiepoint_image::BandLabel;

use crate::image::colours::UNDEFINED;
use crate::image::decimal::{finite_number, nodata_value, nodata_values};
use crate::image::read::Content;
use crate::image::xml::Element;
use crate::problem::{Problem, Reading};

#[derive(Default)]
pub struct Auxiliary {
    pub geotransform: Option<[f64; 6]>,
    pub system: Option<CoordinateSystem>,
    /// Column and row from the first pixel's corner, x, y and z.
    pub control_points: Vec<[f64; 5]>,
    pub control_system: Option<CoordinateSystem>,
    /// In the order of TIFF's tag, or empty.
    pub rpc: Vec<f64>,
    /// One for each band, if a pixel is missing only where all bands have theirs.
    pub nodata_values: Option<Vec<f64>>,
    /// By their index, from 0.
    bands: BTreeMap<usize, Band>,
}

/// What the file states of one band.
#[derive(Default)]
struct Band {
    nodata: Option<f64>,
    name: Option<String>,
    unit: Option<String>,
    scale: Option<f64>,
    offset: Option<f64>,
    colour: Option<String>,
}

impl Auxiliary {
    /// Of the file beside an image with `content`.
    pub fn parse(text: &str, content: Content) -> Reading<Self> {
        let root = Element::parse(text)?;
        if !root.is("PAMDataset") && !root.is("GeodataXform") {
            return Err(Problem::damaged("it holds no PAMDataset"));
        }
        let list = root.child("GCPList");
        let items = root
            .children("Metadata")
            .filter(|list| list.value("domain").is_none())
            .flat_map(|list| list.children("MDI"));
        let together = items.filter(|item| item.value("key") == Some("NODATA_VALUES")).last();
        let band = |element: &Element| Ok((band_index(element)?, Band::parse(element)?));
        let mut auxiliary = Self {
            geotransform: root.value("GeoTransform").map(geotransform).transpose()?,
            system: system(root.value("SRS"))?,
            control_points: list
                .iter()
                .flat_map(|list| list.children("GCP"))
                .map(control_point)
                .collect::<Reading<_>>()?,
            control_system: system(list.and_then(|list| list.value("Projection")))?,
            rpc: root
                .children("Metadata")
                .find(|list| list.value("domain") == Some("RPC"))
                .map_or(Ok(Vec::new()), rpc)?,
            nodata_values: together.map(|item| nodata_values(&item.text)),
            bands: root.children("PAMRasterBand").map(band).collect::<Reading<_>>()?,
        };
        let embedded = root.children("Metadata").find_map(|metadata| metadata.child("GeodataXform"));
        if let Some(transform) = Some(&root).filter(|root| root.is("GeodataXform")).or(embedded) {
            auxiliary.add_esri_transform(transform, content)?;
        }
        Ok(auxiliary)
    }

    /// As GDAL, takes ArcGIS's system and links only where its own elements have none.
    fn add_esri_transform(&mut self, transform: &Element, content: Content) -> Reading<()> {
        if self.system.is_some() {
            return Ok(());
        }
        self.system =
            system(transform.child("SpatialReference").and_then(|reference| reference.value("WKT")))?;
        let numbers = |name| -> Reading<Vec<f64>> {
            let values = transform.child(name).into_iter().flat_map(|list| list.children("Double"));
            values.map(|value| number(&value.text, "control point")).collect()
        };
        let (in_image, on_map) = (numbers("SourceGCPs")?, numbers("TargetGCPs")?);
        let (in_image, on_map) = (in_image.as_chunks::<2>().0, on_map.as_chunks::<2>().0);
        let counts_upwards = in_image.iter().all(|[_, row]| *row <= 0.0);
        // Other links of a TIFF are in inches or in its earlier map coordinates.
        let are_pixels = counts_upwards || content != Content::Tiff;
        if are_pixels && in_image.len() == on_map.len() && self.control_points.is_empty() {
            let point = |(&[column, row], &[x, y]): (&[f64; 2], &[f64; 2])| {
                [column, if counts_upwards { -row } else { row }, x, y, 0.0]
            };
            self.control_points = in_image.iter().zip(on_map).map(point).collect();
        }
        Ok(())
    }

    /// Of `band`, from 0.
    pub fn nodata(&self, band: usize) -> Option<f64> {
        self.bands.get(&band)?.nodata
    }

    pub fn set_nodata(&mut self, band: usize, value: f64) {
        self.bands.entry(band).or_default().nodata = Some(value);
    }

    /// Whether it says where the pixels lie.
    pub fn has_grid(&self) -> bool {
        self.geotransform.is_some() || !self.control_points.is_empty()
    }

    /// Whether it changes what an image means.
    pub fn is_telling(&self) -> bool {
        self.has_grid() || self.system.is_some() || !self.bands.is_empty()
    }

    /// Replaces in `label` what is stated of `band`. GDAL takes the colour from here only for some formats.
    pub fn update_label(&self, band: usize, label: &mut BandLabel, with_colour: bool) {
        let Some(Band { name, unit, scale, offset, colour, .. }) = self.bands.get(&band) else { return };
        let colour = colour.as_ref().filter(|colour| with_colour && !colour.eq_ignore_ascii_case(UNDEFINED));
        for (own, stated) in
            [(&mut label.name, name.as_ref()), (&mut label.unit, unit.as_ref()), (&mut label.colour, colour)]
        {
            stated.inspect(|stated| own.clone_from(stated));
        }
        if scale.is_some() || offset.is_some() {
            (label.scale, label.offset) = (scale.unwrap_or(1.0), offset.unwrap_or(0.0));
        }
    }
}

impl Band {
    fn parse(band: &Element) -> Reading<Self> {
        let text = |name| band.value(name).map(String::from);
        let stated = |name| band.value(name).map(|text| number(text, name)).transpose();
        Ok(Self {
            nodata: band.child("NoDataValue").map(nodata).transpose()?,
            name: text("Description"),
            unit: text("UnitType"),
            scale: stated("Scale")?,
            offset: stated("Offset")?,
            colour: text("ColorInterp"),
        })
    }
}

fn band_index(band: &Element) -> Reading<usize> {
    let index = band.value("band").and_then(|number| number.trim().parse::<usize>().ok()?.checked_sub(1));
    index.ok_or_else(|| Problem::damaged("a PAMRasterBand has no number"))
}

/// Where the decimal digits are not exact, GDAL adds the value's bytes, the least significant first.
fn nodata(element: &Element) -> Reading<f64> {
    let digits = element.value("le_hex_equiv").filter(|digits| digits.len() == 16);
    let exact = digits
        .and_then(|digits| u64::from_str_radix(digits, 16).ok())
        .map(|bits| f64::from_bits(bits.swap_bytes()));
    let value = exact.filter(|value| !value.is_nan()).or_else(|| nodata_value(&element.text));
    value.ok_or_else(|| Problem::damaged(format!("its nodata value {:?} is not a number", element.text)))
}

fn number(text: &str, meaning: &str) -> Reading<f64> {
    finite_number(text).ok_or_else(|| Problem::damaged(format!("its {meaning} {text:?} is not a number")))
}

fn geotransform(text: &str) -> Reading<[f64; 6]> {
    let numbers = text.split(',').map(|part| number(part, "GeoTransform")).collect::<Reading<Vec<_>>>()?;
    let grid: [f64; 6] =
        numbers.try_into().map_err(|_| Problem::damaged("its GeoTransform is not six numbers"))?;
    let has_area = (grid[1] * grid[5] - grid[2] * grid[4]).is_normal();
    has_area.then_some(grid).ok_or_else(|| Problem::damaged("its GeoTransform gives the pixels no area"))
}

fn rpc(list: &Element) -> Reading<Vec<f64>> {
    super::rpc::by_name(|key| {
        list.children("MDI").find(|item| item.value("key") == Some(key)).map(|item| &*item.text)
    })
}

fn control_point(point: &Element) -> Reading<[f64; 5]> {
    let [column, row, x, y] =
        ["Pixel", "Line", "X", "Y"].map(|name| number(point.value(name).unwrap_or_default(), name));
    let z = point.value("Z").or_else(|| point.value("GCPZ")).map_or(Ok(0.0), |text| number(text, "Z"));
    Ok([column?, row?, x?, y?, z?])
}

fn system(text: Option<&str>) -> Reading<Option<CoordinateSystem>> {
    let unreadable = |error| Problem::damaged(format!("its coordinate system cannot be read: {error}"));
    text.map(|text| CoordinateSystem::parse(text).map_err(unreadable)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rpcs_take_the_order_of_their_tiff_tag() {
        let item = |key: String, text: String| format!("<MDI key=\"{key}\">{text}</MDI>");
        let axes = ["HEIGHT", "LONG", "LAT", "SAMP", "LINE"].into_iter().zip(1..);
        let mut items: Vec<_> = axes
            .flat_map(|(axis, value)| {
                [("OFF", value), ("SCALE", 10 * value)]
                    .map(|(kind, value)| item(format!("{axis}_{kind}"), format!("+{value} units")))
            })
            .collect();
        let polynomials = ["LINE_NUM", "LINE_DEN", "SAMP_NUM", "SAMP_DEN"].into_iter().zip(6..);
        items.extend(
            polynomials.map(|(key, value)| item(format!("{key}_COEFF"), format!("{value} ").repeat(20))),
        );
        let parse = |items: &[String]| {
            Auxiliary::parse(
                &format!("<PAMDataset><Metadata domain=\"RPC\">{}</Metadata></PAMDataset>", items.concat()),
                Content::Tiff,
            )
        };
        let rpc = parse(&items).unwrap().rpc;
        assert_eq!(rpc[..13], [-1.0, -1.0, 5.0, 4.0, 3.0, 2.0, 1.0, 50.0, 40.0, 30.0, 20.0, 10.0, 6.0]);
        assert!(rpc.len() == 92 && rpc[91] == 9.0 && parse(&items[1..]).is_err());
    }
}
