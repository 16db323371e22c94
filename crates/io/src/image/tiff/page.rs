//! One page: what its directory says, and its windows on the stored grid.

use std::path::PathBuf;

use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{BandLabel, Header, Image, Sample, Samples, Source, with_samples};
use tiff::tags::Tag;

use super::chunks::Chunks;
use super::colours::Colours;
use super::geo;
use super::layout::Layout;
use super::metadata::Metadata;
use super::tags::Decoder;
use super::window::Window;
use crate::image::colours::{set_colours, set_labels};
use crate::image::decimal::nodata_values;
use crate::image::orientation::Orientation;
use crate::image::read::Input;
use crate::problem::Reading;

#[derive(Clone)]
pub struct Page {
    pub layout: Layout,
    pub colours: Colours,
    /// As stored, where the header has it as interpreted.
    nodata: Option<f64>,
    pub nodata_values: Vec<f64>,
    /// None for a map, since georeferencing describes the stored grid.
    pub orientation: Orientation,
    pub header: Header,
}

impl Page {
    /// `side_nodata` is what a side file states of the first band.
    pub fn read(decoder: &mut Decoder, file_length: u64, side_nodata: Option<f64>) -> Reading<Self> {
        let layout = Layout::read(decoder, file_length)?;
        let (colours, metadata) = (Colours::read(decoder, &layout)?, Metadata::read(decoder)?);
        let is_its_own = layout.bands == 1 || colours.unlike_gdal(&layout).is_some();
        let nodata = side_nodata.filter(|_| is_its_own).or(geo::nodata(decoder)?);
        let mut page = Self::new(layout, colours, nodata);
        (page.header.georeference, page.header.lapped) =
            (geo::georeference(decoder)?, metadata.lapped_origin()?);
        let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten();
        page.orientation =
            Orientation(orientation.filter(|_| page.header.georeference.is_none()).unwrap_or(0));
        page.nodata_values = metadata.item("NODATA_VALUES").map(nodata_values).unwrap_or_default();
        if page.colours.keeps_bands() {
            set_colours(&mut page.header, |band| page.colours.colour(band, page.layout.bands));
            let mut labels = vec![BandLabel::default(); page.layout.bands];
            metadata.update_labels(&mut labels);
            set_labels(&mut page.header, labels);
        }
        Ok(page)
    }

    pub fn read_mask(decoder: &mut Decoder, file_length: u64) -> Reading<Self> {
        Ok(Self::new(Layout::read(decoder, file_length)?, Colours::of_mask(), None))
    }

    fn new(layout: Layout, colours: Colours, nodata: Option<f64>) -> Self {
        // No pixels are needed to see what they would become.
        let pixels = colours.interpret(Samples::empty(layout.number.widest()), nodata, &layout);
        let mut header =
            Header::new([layout.width, layout.height], pixels.bands, pixels.samples.sample_type());
        (header.alpha, header.nodata) = (pixels.alpha, pixels.nodata);
        Self {
            layout,
            colours,
            nodata,
            nodata_values: Vec::new(),
            orientation: Orientation::default(),
            header,
        }
    }

    /// The page like this one whose bytes lie `distance` further on.
    pub fn shifted(&self, distance: u64) -> Self {
        let mut page = self.clone();
        page.layout.extents.iter_mut().for_each(|(offset, _)| *offset += distance);
        page
    }

    /// Whether reading it by windows would be wrong or slow, with a cache of `cache_bytes`.
    pub fn is_better_whole(&self, cache_bytes: usize) -> bool {
        let layout = &self.layout;
        // Such a chunk would be decoded again for every window.
        let uncached = !layout.codec.is_gradual()
            && layout.chunk_height == layout.height
            && layout.row_bytes() * layout.chunk_height > cache_bytes;
        self.header.bytes() <= cache_bytes as u64 || layout.number.sample_type().is_none() || uncached
    }

    pub fn open(self, input: &Input, cache_bytes: usize) -> OpenPage {
        let Self { layout, colours, nodata, header, .. } = self;
        let chunks = Chunks::new(layout, input.file().clone(), cache_bytes);
        OpenPage { path: input.path.to_owned(), chunks, colours, nodata, header }
    }
}

pub struct OpenPage {
    path: PathBuf,
    chunks: Chunks,
    colours: Colours,
    nodata: Option<f64>,
    header: Header,
}

impl OpenPage {
    /// 64-bit integers come in the narrowest type that holds them.
    pub fn window(&self, rect: Rect) -> Reading<Image> {
        let (layout, [width, height]) = (&self.chunks.layout, rect.size());
        self.header.check_window(rect)?;
        let stored =
            layout.number.decode(Window { chunks: &self.chunks, rect }, self.nodata.unwrap_or(0.0))?;
        let pixels = self.colours.interpret(stored, self.nodata, layout);
        Ok(with_samples!(pixels.samples, values => Image::new(width, height, pixels.bands, values))?)
    }
}

impl Source for OpenPage {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        fn widened<T: Sample>(values: &[T]) -> Vec<f64> {
            values.iter().map(|&value| value.into()).collect()
        }
        let mut image = self.window(window).map_err(|problem| problem.about(&self.path))?;
        // All windows of 64-bit integers must have one type.
        if image.sample_type() != self.header.sample_type {
            let values = with_samples!(image.samples(), values => widened(values));
            image = Image::new(image.width(), image.height(), image.bands(), values)?;
        }
        (image.alpha, image.nodata) = (self.header.alpha, self.header.nodata);
        Ok(image)
    }
}
