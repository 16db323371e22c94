//! TIFF, BigTIFF and GeoTIFF: the first image in the file or all its pages, whole or a window at a time.
//!
//! The `tiff` crate parses the directory. It decodes only whole chunks (strips or tiles), of whole bytes,
//! through one cursor, so the chunks are decompressed here. Their samples are put together in parallel, and
//! only then given their meaning as colours.

mod cache;
mod chunks;
mod codec;
mod colours;
mod geo;
mod labels;
mod layout;
mod predictor;
mod tags;
mod window;
mod write;

use std::io::{Cursor, Seek};
use std::path::{Path, PathBuf};

use tiepoint_core::Result;
use tiepoint_image::tiling::Rect;
use tiepoint_image::{Georeference, Header, Image, Samples, Source};
use tiff::TiffError;
use tiff::tags::Tag;

use self::chunks::Chunks;
use self::colours::Colours;
pub use self::labels::texts as label_texts;
use self::layout::Layout;
use self::tags::Decoder;
use self::window::Window;
pub use self::write::write;
use super::orientation::Orientation;
use super::raw::MAX_STACK_SIDE;
use super::read::Input;
use crate::problem::{Problem, Reading};
use crate::shared_file::SharedFile;

const REWRITE: &str = "rewrite it, as with gdal_translate -co COMPRESS=DEFLATE";

/// A file whose directory has been read. Its windows are those of the stored grid.
struct Tiff {
    path: PathBuf,
    chunks: Chunks,
    colours: Colours,
    /// As stored, where the header has it as interpreted.
    nodata: Option<f64>,
    orientation: Orientation,
    header: Header,
}

pub fn size(mut input: Input) -> Reading<(usize, usize)> {
    let (width, height) = Decoder::new(&mut input.reader)?.dimensions()?;
    Ok((width as usize, height as usize))
}

pub fn read(input: Input) -> Reading<Image> {
    Tiff::open(input, 0)?.whole()
}

/// The file as a source of windows, if it is larger than `cache_bytes` and can be one.
pub fn stream(input: Input, cache_bytes: usize) -> Reading<Option<Box<dyn Source>>> {
    let tiff = Tiff::open(input, cache_bytes)?;
    let layout = &tiff.chunks.layout;
    // Such a chunk would be decoded again for every window.
    let uncached = !layout.codec.is_gradual()
        && layout.chunk_height == layout.height
        && layout.row_bytes() * layout.chunk_height > cache_bytes;
    let whole = tiff.header.bytes() <= cache_bytes as u64
        || tiff.orientation.turns()
        || layout.number.sample_type().is_none()
        || uncached;
    Ok(if whole { None } else { Some(Box::new(tiff)) })
}

/// All pages but overviews, as they are stored.
pub fn pages(mut input: Input, cache_bytes: usize) -> Reading<Vec<Box<dyn Source>>> {
    let (file, mut pages) = (input.reader.get_ref().file.clone(), Vec::new());
    let mut decoder = Decoder::new(&mut input.reader)?;
    for _ in 0..MAX_STACK_SIDE {
        if pages.is_empty() || tags::first_value(&mut decoder, Tag::NewSubfileType, 0)? & 1 == 0 {
            pages.push(Page::read(&mut decoder, input.length)?);
        }
        if !decoder.more_images() {
            let share = cache_bytes / pages.len();
            let open = |page: Page| Box::new(page.open(input.path, file.clone(), share)) as _;
            return Ok(pages.into_iter().map(open).collect());
        }
        decoder.next_image()?;
    }
    Err(Problem::Mistyped(format!("has more pages than the limit of {MAX_STACK_SIDE}; save fewer")))
}

/// What we do to the file's pixels that GDAL does not.
pub fn unlike_gdal(input: Input) -> Reading<Option<&'static str>> {
    let tiff = Tiff::open(input, 0)?;
    let turned = tiff.orientation.turns().then_some("a TIFF that is turned by its Orientation tag");
    Ok(turned.or(tiff.colours.unlike_gdal(&tiff.chunks.layout)))
}

/// The georeferencing of a GeoTIFF that another format carries for its tags.
pub fn georeference_in(file: &[u8]) -> Reading<Option<Georeference>> {
    geo::georeference(&mut Decoder::new(&mut Cursor::new(file))?)
}

/// What one directory says of its pixels.
struct Page {
    layout: Layout,
    colours: Colours,
    nodata: Option<f64>,
}

impl Page {
    fn read(decoder: &mut Decoder, file_length: u64) -> Reading<Self> {
        let layout = Layout::read(decoder, file_length)?;
        Ok(Self { colours: Colours::read(decoder, &layout)?, nodata: geo::nodata(decoder)?, layout })
    }

    fn open(self, path: &Path, file: SharedFile, cache_bytes: usize) -> Tiff {
        let Self { layout, colours, nodata } = self;
        // No pixels are needed to see what they would become.
        let pixels = colours.interpret(Samples::empty(layout.number.widest()), nodata, &layout);
        let mut header =
            Header::new([layout.width, layout.height], pixels.bands, pixels.samples.sample_type());
        (header.alpha, header.nodata) = (pixels.alpha, pixels.nodata);
        let chunks = Chunks::new(layout, file, cache_bytes);
        Tiff { path: path.to_owned(), chunks, colours, nodata, orientation: Orientation(0), header }
    }
}

impl Tiff {
    fn open(mut input: Input, cache_bytes: usize) -> Reading<Self> {
        input.reader.rewind()?;
        let mut decoder = Decoder::new(&mut input.reader)?;
        let (page, georeference) =
            (Page::read(&mut decoder, input.length)?, geo::georeference(&mut decoder)?);
        // Georeferencing describes the stored grid, so a map is never turned.
        let tag = decoder
            .find_tag_unsigned(Tag::Orientation)
            .ok()
            .flatten()
            .filter(|_| georeference.is_none() && input.follows_exif);
        let labels = labels::read(&mut decoder, page.layout.bands)?;
        layout::check_later_images(decoder, input.length)?;
        let mut tiff = page.open(input.path, input.reader.into_inner().file, cache_bytes);
        (tiff.header.georeference, tiff.orientation) = (georeference, Orientation(tag.unwrap_or(0)));
        // A palette's or CMYK's bands are not those that the labels speak of.
        if labels.len() == tiff.header.bands {
            tiff.header.labels = labels;
        }
        Ok(tiff)
    }

    fn whole(self) -> Reading<Image> {
        Ok(self.header.describe(self.window(self.header.rect())?))
    }

    fn window(&self, rect: Rect) -> Reading<Image> {
        let (layout, [width, height]) = (&self.chunks.layout, rect.size());
        self.header.check_window(rect)?;
        let stored =
            layout.number.decode(Window { chunks: &self.chunks, rect }, self.nodata.unwrap_or(0.0))?;
        let pixels = self.colours.interpret(stored, self.nodata, layout);
        let mut image = self.orientation.upright([width, height, pixels.bands], pixels.samples)?;
        (image.alpha, image.nodata) = (pixels.alpha, pixels.nodata);
        Ok(image)
    }
}

impl Source for Tiff {
    fn header(&self) -> Header {
        self.header.clone()
    }

    fn read(&self, window: Rect) -> Result<Image> {
        self.window(window).map_err(|problem| problem.about(&self.path))
    }
}

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            TiffError::UnsupportedError(cause) => {
                Self::unsupported(format!("this kind of TIFF ({cause})"), REWRITE)
            }
            TiffError::LimitsExceeded => Self::ClaimsTooMuch,
            error => Self::damaged(error),
        }
    }
}
