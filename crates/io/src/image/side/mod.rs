//! The files that GDAL reads beside an image: a world file, a mask band (`.msk`), its own `.aux.xml`, Erdas's `.aux`,
//! MapInfo's `.tab`, and RPCs as text.
//!
//! Each error names the side file, not the image.

mod auxiliary;
mod erdas;
mod mapinfo;
mod names;
mod rpc;
mod stale;
mod world;

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tiepoint_core::{Error, Result};
use tiepoint_image::{BandLabel, Georeference, Header, Source};

use self::auxiliary::Auxiliary;
pub use self::names::is_side_file_of;
use self::names::{AUXILIARY, MASK, Neighbours};
pub use self::stale::{own_side_files, stale_side_files};
use super::colours::set_labels;
use super::read::{Content, image_size};
use super::tiff;
use crate::problem::{Problem, Reading, open_file};

/// An `.aux.xml` file with a table of classes may be this large.
const MOST_BYTES: u64 = 1 << 28;
/// The cure for georeferencing that only GDAL reads.
const CONVERT: &str = "make a GeoTIFF of its image with gdal_translate, or move it away";
/// The bit of GDAL's mask flags that says that the first band of a mask file serves all bands.
const PER_DATASET: u32 = 2;

#[derive(Default)]
pub struct SideFiles {
    /// Of the image; `None` if no side file applies.
    content: Option<Content>,
    pub auxiliary: Auxiliary,
    /// An Erdas file whose coordinate system is not read.
    unread_system: Option<PathBuf>,
    mapinfo: Option<PathBuf>,
    world: Option<PathBuf>,
    rpc: Option<PathBuf>,
    mask: Option<PathBuf>,
}

pub struct MaskFile {
    pub source: Box<dyn Source>,
    /// For each band of the image, the band of `source` that is its mask.
    pub bands: Vec<Option<usize>>,
}

impl SideFiles {
    /// Finds them, and reads the `.aux.xml` file, or else the `.aux` file.
    pub fn of(image: &Path, content: Content) -> Result<Self> {
        if content == Content::Npy {
            return Ok(Self::default());
        }
        let neighbours = Neighbours::of(image);
        let read = |path: PathBuf| {
            text_of(&path)
                .and_then(|text| Auxiliary::parse(&text, content))
                .map_err(|problem| problem.about(&path))
        };
        let mut side = Self {
            content: Some(content),
            mapinfo: neighbours.mapinfo_file().filter(|_| matches!(content, Content::Tiff | Content::Jpeg)),
            world: neighbours.world_files().next(),
            rpc: neighbours.rpc_file().filter(|_| matches!(content, Content::Tiff | Content::Jpeg2000)),
            mask: neighbours.with_suffix(MASK),
            ..Self::default()
        };
        match neighbours.with_suffix(AUXILIARY) {
            Some(path) => side.auxiliary = read(path)?,
            None => side.add_erdas(image, &neighbours)?,
        }
        Ok(side)
    }

    fn add_erdas(&mut self, image: &Path, neighbours: &Neighbours) -> Result<()> {
        for path in neighbours.erdas_files() {
            let size = image_size(image)?.into();
            if let Some(found) = erdas::read(&path, image, size).map_err(|problem| problem.about(&path))? {
                (self.auxiliary, self.unread_system) = (found.stated, found.has_other_system.then_some(path));
                break;
            }
        }
        Ok(())
    }

    /// Whether they say where the stored pixels lie.
    pub fn has_grid(&self) -> bool {
        let is_raster_table = |path: &PathBuf| !matches!(mapinfo::read(path), Ok(None));
        self.world.is_some() || self.auxiliary.has_grid() || self.mapinfo.iter().any(is_raster_table)
    }

    /// Completes the image's own georeferencing. As in GDAL, `.aux.xml` comes before that, and a world file after it;
    /// but for PNG and PNM a world file comes first. A `.tab` file comes before a TIFF's world file, and after a
    /// JPEG's. One that does not count is not read.
    pub fn place(&self, own: &mut Option<Georeference>) -> Result<()> {
        let Auxiliary { geotransform, control_points, system, control_system, .. } = &self.auxiliary;
        let mut place = own.take().unwrap_or_default();
        let points_lead = !control_points.is_empty() && self.content == Some(Content::Tiff);
        let world_leads = matches!(self.content, Some(Content::Png | Content::Pnm));
        let has_grid = geotransform.is_some() || points_lead || place.map_from_pixel().is_some();
        let table_counts = !has_grid
            && place.tie_points.is_empty()
            && (self.world.is_none() || self.content == Some(Content::Tiff));
        let table =
            self.mapinfo.as_deref().filter(|_| table_counts).map(mapinfo::read).transpose()?.flatten();
        let world = self.world.as_deref().filter(|_| table.is_none() && (world_leads || !has_grid));
        if let Some(table) = &table {
            table.system.iter().for_each(|system| place.set_system(system));
            match table.geotransform {
                Some(grid) => place.set_geotransform(grid),
                None => place.set_control_points(&table.control_points),
            }
        }
        let grid = world.map(world::read).transpose()?.or(*geotransform);
        let by_points = grid.is_none() && !control_points.is_empty() && (points_lead || !has_grid);
        if let Some(system) = control_system.as_ref().filter(|_| by_points).or(system.as_ref()) {
            place.set_system(system);
        }
        match grid {
            Some(grid) => place.set_geotransform(grid),
            None if by_points => place.set_control_points(control_points),
            None => {}
        }
        if !self.auxiliary.rpc.is_empty() {
            place.rpc.clone_from(&self.auxiliary.rpc);
        } else if let Some(path) = &self.rpc {
            place.rpc = rpc::read(path)?;
        }
        if let Some(path) = self
            .unread_system
            .as_ref()
            .filter(|_| place.system().is_none_or(|own| own.is_local() || own.to_wkt().is_none()))
        {
            return Err(Problem::unsupported("a coordinate system in Erdas's own terms", CONVERT).about(path));
        }
        *own = (place != Georeference::default()).then_some(place);
        Ok(())
    }

    /// Replaces in the labels of `header` what the `.aux.xml` file states.
    pub fn label(&self, header: &mut Header) {
        let mut labels = header.labels.clone();
        labels.resize(header.bands, BandLabel::default());
        for (band, label) in labels.iter_mut().enumerate() {
            self.auxiliary.update_label(band, label, self.content == Some(Content::Tiff));
        }
        set_labels(header, labels);
    }

    /// The mask file of an image of `size` and `bands`. As in GDAL, one that names no band of the image is none.
    pub fn mask(&self, size: [usize; 2], bands: usize, cache_bytes: usize) -> Result<Option<MaskFile>> {
        let Some(path) = &self.mask else { return Ok(None) };
        let (source, flags) =
            tiff::open_mask_file(path, bands, cache_bytes).map_err(|problem| problem.about(path))?;
        let own = |(band, flags): (usize, Option<u32>)| {
            flags.map(|flags| if flags & PER_DATASET == 0 { band } else { 0 })
        };
        let (bands, mask): (Vec<_>, _) = (flags.into_iter().enumerate().map(own).collect(), source.header());
        let Some(&last) = bands.iter().flatten().max() else { return Ok(None) };
        if mask.size != size || last >= mask.bands {
            let ([width, height], count) = (mask.size, mask.bands);
            let cause =
                format!("has {width} x {height} pixels in {count} band(s), which does not fit its image");
            return Err(Error::file(path, format!("{cause}; make the mask again, or remove it")));
        }
        Ok(Some(MaskFile { source, bands }))
    }
}

fn text_of(path: &Path) -> Reading<String> {
    let (file, length) = open_file(path)?;
    if length > MOST_BYTES {
        return Err(Problem::damaged("it is far too large"));
    }
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
