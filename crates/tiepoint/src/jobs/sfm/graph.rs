//! The view graph of a folder of photos: by the matching of `match-all`, or from a database that COLMAP made.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use tiepoint_geometry::CameraModel;
use tiepoint_io::{Database, Folder, ForeignDatabase, KeypointColours, Output, PhotoFile};
use tiepoint_scene::ViewGraph;

use super::SfmOptions;
use super::outputs::Outputs;
use crate::jobs::block::{Matching, Outcome, unlisted};
use crate::jobs::run::Run;
use crate::jobs::{DroppedPair, Pairs, Skipped};
use crate::{ContextOptions, Error, RefusalKind, Result};

/// About what the mapper takes for one photo on one thread.
const MAPPER_TIME: Duration = Duration::from_millis(100);

/// The photos that can be used, and their verified pairs.
#[derive(Default)]
pub(super) struct MatchedBlock {
    pub graph: ViewGraph,
    /// By name, of the photos that have been decoded so far.
    pub colours: HashMap<String, KeypointColours>,
    pub skipped: Vec<Skipped>,
    dropped_pairs: Vec<DroppedPair>,
}

/// The photos of a `folder` by their names.
pub(super) fn by_name(folder: &Folder) -> HashMap<&str, &PhotoFile> {
    folder.photos.iter().map(|photo| (photo.name.as_str(), photo)).collect()
}

impl MatchedBlock {
    /// Also opens the devices. A database's other photos are left out.
    pub fn new(
        context: &ContextOptions,
        folder: &Folder,
        outputs: &Outputs,
        options: &SfmOptions,
    ) -> Result<(Run, Self)> {
        let (mapper_work, scratch) = (MAPPER_TIME * folder.photos.len() as u32, outputs.scratch_parent());
        let foreign = outputs.database().map(|path| ForeignDatabase::open(path, &scratch)).transpose()?;
        let (mut run, block) = match foreign.flatten().zip(outputs.database()) {
            Some((database, path)) => {
                Run::during(context, Some(mapper_work), move || Self::read(&database, path, folder, options))?
            }
            None => {
                let mut matching = Matching::new(folder, &options.pairs, &options.matching)?;
                (matching.with_colours, matching.later_work) = (true, mapper_work);
                let database = match outputs.database() {
                    Some(path) => {
                        Database::open(&Output::create(path, &[])?, &folder.root, &options.matching)
                    }
                    None => Database::temporary(&scratch, &folder.root, &options.matching),
                };
                let (run, outcome) = matching.run(context, database?)?;
                let block = run.context.stage("graph", || Self::of(outcome, folder))?;
                (run, block)
            }
        };
        let skipped = |Skipped { file, reason }: &_| format!("skipped {}: {reason}", Path::display(file));
        run.warnings.extend(block.skipped.iter().map(skipped).chain(unmasked_warning(folder, options)));
        Ok((run, block))
    }

    fn of(Outcome { database, block, colours, .. }: Outcome, folder: &Folder) -> Result<Self> {
        let photos = by_name(folder);
        let graph = database.view_graph(&|name| photos.contains_key(name))?;
        Ok(Self { graph, colours, skipped: block.skipped, dropped_pairs: block.dropped_pairs })
    }

    fn read(database: &ForeignDatabase, path: &Path, folder: &Folder, options: &SfmOptions) -> Result<Self> {
        if options.masks.is_some() || !matches!(options.pairs, Pairs::Auto) {
            let cause = "was made by another program, and its matches are used as they are";
            return Err(Error::file(
                path,
                format!("{cause}; leave out the masks and the choice of pairs, or name a new database"),
            ));
        }
        let photos = by_name(folder);
        let mut graph = database.view_graph(&|name| photos.contains_key(name))?;
        if graph.views.is_empty() {
            let cure = "name the folder that was COLMAP's image_path, or a new database";
            return Err(Error::file(
                path,
                format!("has none of the photos of {}; {cure}", folder.root.display()),
            ));
        }
        for view in &graph.views {
            require_size(photos[view.name.as_str()], graph.cameras[view.camera].intrinsics.size())?;
        }
        if options.matching.single_camera {
            share_cameras(&mut graph);
        }
        let known: HashSet<&str> = graph.views.iter().map(|view| view.name.as_str()).collect();
        let lacking =
            folder.photos.iter().filter(|photo| !known.contains(photo.name.as_str())).map(|photo| Skipped {
                file: photo.path.clone(),
                reason: format!("is not in {}; add it with the program that made that", path.display()),
            });
        Ok(Self { skipped: unlisted(folder).chain(lacking).collect(), graph, ..Self::default() })
    }

    /// Refuses a block that leaves the mapper nothing to work on.
    pub fn require_pairs(&self) -> Result<()> {
        Err(match (self.graph.views.len(), self.dropped_pairs.first()) {
            _ if !self.graph.pairs.is_empty() => return Ok(()),
            (count @ ..2, _) => RefusalKind::TooFewFeatures.error(format!(
                "a model needs two photos or more, and {count} can be used; add photos of the scene from other places"
            )),
            (_, Some(DroppedPair { reason, .. })) => RefusalKind::LookAlike.error(format!(
                "the scene is ambiguous: the only tie points seem to join things to their look-alikes, since {reason}; \
                 add photos taken in between"
            )),
            (count, None) => RefusalKind::NoOverlap.error(format!(
                "no two of the {count} photos have tie points: they show different scenes, or overlap too little; add \
                 photos taken in between"
            )),
        })
    }
}

/// Fails if a `photo` is not of the `size` that a database has for it. One that cannot be read only gives no colours.
fn require_size(photo: &PhotoFile, size @ [own_width, own_height]: [usize; 2]) -> Result<()> {
    match tiepoint_io::image_size(&photo.path) {
        Ok((width, height)) if [width, height] != size => {
            let cause =
                format!("has {width} x {height} pixels, but {own_width} x {own_height} in the database");
            Err(Error::file(
                &photo.path,
                format!("{cause}; name the photos that were matched, or a new database"),
            ))
        }
        _ => Ok(()),
    }
}

/// Gives all photos of one size and projection the camera of the first of them.
fn share_cameras(graph: &mut ViewGraph) {
    let (own_cameras, mut shared) = (std::mem::take(&mut graph.cameras), HashMap::new());
    for view in &mut graph.views {
        let own = own_cameras[view.camera];
        let key = (own.intrinsics.size(), own.intrinsics.model() == CameraModel::Equirectangular);
        view.camera = *shared.entry(key).or_insert_with(|| {
            graph.cameras.push(own);
            graph.cameras.len() - 1
        });
    }
}

fn unmasked_warning(folder: &Folder, options: &SfmOptions) -> Option<String> {
    let mut unmasked = folder.photos.iter().filter(|photo| options.masks.is_some() && photo.mask.is_none());
    let (first, count) = (&unmasked.next()?.name, 1 + unmasked.count());
    Some(format!("photos without a mask are used whole: {count}, such as {first}"))
}
