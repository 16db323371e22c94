//! Tie points as ground control points, in a GDAL virtual raster.

use std::io::{self, Write};
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::BytesText;
use tiepoint_core::{Error, Result};
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Georeference, Header, MaskKind, SampleType};

use crate::image::{label_texts, own_side_files, unlike_gdal};
use crate::ties::to_map;
use crate::{Output, Pending, require_extension};

/// GDAL counts from the corner of the first pixel, where we count from its centre.
const CENTRE: f64 = 0.5;
/// For an image without a map: y grows upwards, as a northing does, so that a warped result is upright.
const PLANE_FROM_PIXEL: [[f64; 3]; 2] = [[1.0, 0.0, CENTRE], [0.0, -1.0, -CENTRE]];

/// Refuses an image that [`write_gcps`] cannot refer to, because GDAL would see other pixels in it.
pub fn check_gcps_source(path: &Path) -> Result<()> {
    let Some(kind) = unlike_gdal(path)? else { return Ok(()) };
    let cure = "make a .tif of it with tiepoint convert, and match that";
    Err(Error::file(path, format!("is {kind}, which GDAL would not read as tiepoint does; {cure}")))
}

/// Ground control points, each a pixel in A and one in B, and the part of B that they hold for.
pub struct ControlPoints<'a> {
    /// Those that were measured.
    pub ties: &'a [([f64; 2], [f64; 2])],
    /// Those that a model gave.
    pub anchors: &'a [([f64; 2], [f64; 2])],
    /// The pixels of B that the file shows.
    pub window: Rect,
}

impl<'a> ControlPoints<'a> {
    /// `ties` alone, for all of `b`.
    pub fn of(ties: &'a [([f64; 2], [f64; 2])], b: &Header) -> Self {
        Self { ties, anchors: &[], window: b.rect() }
    }
}

/// Writes a `.vrt` file of image B with ground control points.
///
/// The points have A's map coordinates, and name its system by its WKT. If A has no map, they
/// have its pixel coordinates, from the top-left corner and with y negated.
pub fn write_gcps(
    output: &Output,
    b_path: &Path,
    b: &Header,
    a: &Header,
    points: &ControlPoints,
) -> Result<Pending> {
    require_extension(output.path(), "vrt")?;
    check_gcps_source(b_path)?;
    let link = Link::new(b_path, output.folder(), Some(points.window).filter(|&window| window != b.rect()))?;
    let stale = own_side_files(output)?;
    let written = output.write(|writer| {
        let [width, height] = points.window.size().map(|length| length.to_string());
        Writer::new_with_indent(&mut *writer, ' ', 2)
            .create_element("VRTDataset")
            .with_attributes([("rasterXSize", width.as_str()), ("rasterYSize", height.as_str())])
            .write_inner_content(|xml| {
                write_points(xml, a.georeference.as_ref(), points)?;
                (0..b.bands).try_for_each(|band| write_band(xml, b, band, &link))?;
                if b.mask == Some(MaskKind::PerPixel) { write_mask(xml, 1, &link) } else { Ok(()) }
            })?;
        writeln!(writer)
    })?;
    Ok(written.removing(stale))
}

/// How the virtual raster names its source.
struct Link {
    name: String,
    relative: bool,
    /// The part that is shown, unless that is all.
    window: Option<Rect>,
}

impl Link {
    fn new(source: &Path, folder: &Path, window: Option<Rect>) -> Result<Self> {
        // Only the folders are resolved: the file itself may be a link, with a name that means something.
        let unreadable = |error| Error::file(source, format!("cannot be located: {error}; check the path"));
        let mut path = std::path::absolute(source).map_err(unreadable)?;
        if let (Some(parent), Some(name)) = (path.parent(), path.file_name()) {
            path = parent.canonicalize().map_err(unreadable)?.join(name);
        }
        let path =
            folder.canonicalize().ok().and_then(|from| pathdiff::diff_paths(&path, from)).unwrap_or(path);
        let name = path.to_str().filter(|name| !name.contains(char::is_control));
        let name = name.ok_or_else(|| Error::file(source, "has a name that XML cannot hold; rename it"))?;
        // GDAL drops the white space that a text starts with.
        let guard = if name.starts_with(' ') { "./" } else { "" };
        Ok(Self { name: format!("{guard}{name}"), relative: path.is_relative(), window })
    }
}

fn write_points(
    xml: &mut Writer<impl Write>,
    place: Option<&Georeference>,
    points: &ControlPoints,
) -> io::Result<()> {
    let map = place.and_then(Georeference::map_from_pixel);
    let system = map.and(place).and_then(Georeference::system).and_then(|system| system.to_wkt());
    let list =
        xml.create_element("GCPList").with_attributes(system.as_deref().map(|name| ("Projection", name)));
    list.write_inner_content(|xml| {
        let ties = (1..).zip(points.ties).map(|(number, tie)| (format!("{number}"), tie));
        let anchors = (1..).zip(points.anchors).map(|(number, anchor)| (format!("model-{number}"), anchor));
        for (id, &(in_a, in_b)) in ties.chain(anchors) {
            let [x, y] = to_map(&map.unwrap_or(PLANE_FROM_PIXEL), in_a);
            let [pixel, line] =
                [0, 1].map(|axis| format!("{:.4}", in_b[axis] - points.window.start[axis] as f64 + CENTRE));
            let values = [id, pixel, line, format!("{x:.9}"), format!("{y:.9}")];
            let attributes =
                ["Id", "Pixel", "Line", "X", "Y"].into_iter().zip(values.iter().map(String::as_str));
            xml.create_element("GCP").with_attributes(attributes).write_empty()?;
        }
        Ok(())
    })
    .map(drop)
}

fn write_band(xml: &mut Writer<impl Write>, header: &Header, band: usize, link: &Link) -> io::Result<()> {
    let number = (band + 1).to_string();
    let attributes = [("dataType", type_name(header.sample_type)), ("band", number.as_str())];
    xml.create_element("VRTRasterBand").with_attributes(attributes).write_inner_content(|xml| {
        if let Some(nodata) = header.nodata {
            let text = format!("{nodata:?}").to_lowercase();
            xml.create_element("NoDataValue").write_text_content(BytesText::new(&text))?;
        }
        for (name, text) in header.labels.get(band).into_iter().flat_map(label_texts) {
            xml.create_element(name).write_text_content(BytesText::new(&text))?;
        }
        xml.create_element("ColorInterp").write_text_content(BytesText::new(header.colour(band)))?;
        write_source(xml, &number, link)?;
        if header.mask == Some(MaskKind::PerBand) { write_mask(xml, band + 1, link) } else { Ok(()) }
    })?;
    Ok(())
}

/// A mask band that is GDAL's mask of the source's band `number`.
fn write_mask(xml: &mut Writer<impl Write>, number: usize, link: &Link) -> io::Result<()> {
    xml.create_element("MaskBand").write_inner_content(|xml| {
        let band = xml.create_element("VRTRasterBand").with_attribute(("dataType", "Byte"));
        band.write_inner_content(|xml| write_source(xml, &format!("mask,{number}"), link)).map(drop)
    })?;
    Ok(())
}

fn write_source(xml: &mut Writer<impl Write>, band: &str, link: &Link) -> io::Result<()> {
    xml.create_element("SimpleSource").write_inner_content(|xml| {
        xml.create_element("SourceFilename")
            .with_attribute(("relativeToVRT", if link.relative { "1" } else { "0" }))
            .write_text_content(BytesText::new(&link.name))?;
        xml.create_element("SourceBand").write_text_content(BytesText::new(band))?;
        let Some(window) = link.window else { return Ok(()) };
        for (name, [x, y]) in [("SrcRect", window.start), ("DstRect", [0, 0])] {
            let values = [x, y, window.size()[0], window.size()[1]].map(|value| value.to_string());
            let attributes =
                ["xOff", "yOff", "xSize", "ySize"].into_iter().zip(values.iter().map(String::as_str));
            xml.create_element(name).with_attributes(attributes).write_empty()?;
        }
        Ok(())
    })?;
    Ok(())
}

fn type_name(sample_type: SampleType) -> &'static str {
    match sample_type {
        SampleType::U8 => "Byte",
        SampleType::I8 => "Int8",
        SampleType::U16 => "UInt16",
        SampleType::I16 => "Int16",
        SampleType::U32 => "UInt32",
        SampleType::I32 => "Int32",
        SampleType::F32 => "Float32",
        _ => "Float64",
    }
}
