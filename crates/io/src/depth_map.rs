//! The files in which `dense` keeps its finished depth maps. `docs/formats/depth-maps.md` has their layout.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use tiepoint_core::{Result, prefer_huge};
use tiepoint_scene::{DepthMap, DepthPixel};
use xxhash_rust::xxh3::xxh3_64;

use crate::checksum::xxh3_of;
use crate::output::{cannot_write, temporary_file};
use crate::problem::{Problem, Reading, open_file};

const SIGNATURE: [u8; 8] = *b"TPDEPTH\0";
const VERSION: u64 = 1;

/// The start of a file. Its pixels follow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    signature: [u8; 8],
    version: u64,
    key: u64,
    size: [u32; 2],
    /// Of the pixels.
    checksum: u64,
}

/// Where one depth map is kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DepthMapFile {
    /// It need not exist.
    pub path: PathBuf,
    /// A hash of all that the map depends on. A file with another key is stale.
    pub key: u64,
}

impl DepthMapFile {
    /// Writes it under a temporary name, and then renames it.
    ///
    /// It does not wait for the disk. What a power failure damages fails its checksum, and can be made again.
    pub fn write(&self, map: &DepthMap) -> Result<()> {
        let pixels: &[u8] = bytemuck::cast_slice(&map.pixels);
        let (size, checksum) = (map.size.map(|side| side as u32), xxh3_64(pixels));
        let header = Header { signature: SIGNATURE, version: VERSION, key: self.key, size, checksum };
        let attempt = || {
            let (mut file, temporary, _lease) = temporary_file(&self.path.with_file_name(""))?;
            let written = file.write_all(bytemuck::bytes_of(&header)).and_then(|()| file.write_all(pixels));
            // Either way the temporary name is gone before the lease is.
            written.and_then(|()| temporary.persist(&self.path).map_err(io::Error::from))
        };
        attempt().map_err(|error| cannot_write(&self.path, error))
    }

    /// Fails if the file is missing, stale or damaged.
    pub fn read(&self) -> Result<DepthMap> {
        let attempt = || {
            let (mut file, header) = self.open()?;
            let size = header.size.map(|side| side as usize);
            let mut pixels: Vec<DepthPixel> = bytemuck::zeroed_vec(size[0] * size[1]);
            prefer_huge(&mut pixels);
            file.read_exact(bytemuck::cast_slice_mut(&mut pixels))?;
            match xxh3_64(bytemuck::cast_slice(&pixels)) == header.checksum {
                true => Ok(DepthMap { size, pixels }),
                false => Err(unusable("does not match its checksum")),
            }
        };
        attempt().map_err(|problem| problem.about(&self.path))
    }

    /// Whether it can be [read](Self::read). Finding that out takes little memory.
    pub fn is_current(&self) -> bool {
        self.open().is_ok_and(|(file, header)| xxh3_of(file).is_ok_and(|hash| hash == header.checksum))
    }

    /// The file at its first pixel, if its header is right.
    fn open(&self) -> Reading<(File, Header)> {
        let ((mut file, length), mut header) = (open_file(&self.path)?, Header::zeroed());
        file.read_exact(bytemuck::bytes_of_mut(&mut header))?;
        let pixels = u128::from(header.size[0]) * u128::from(header.size[1]);
        if (header.signature, header.version) != (SIGNATURE, VERSION) {
            Err(unusable(&format!("is no depth map of version {VERSION}")))
        } else if header.key != self.key {
            Err(unusable("was made from other photos, cameras or options"))
        } else if u128::from(length) != size_of::<Header>() as u128 + pixels * size_of::<DepthPixel>() as u128
        {
            Err(unusable("does not have the length that its header states"))
        } else {
            Ok((file, header))
        }
    }
}

fn unusable(cause: &str) -> Problem {
    Problem::Mistyped(format!("{cause}; run the command again, which makes it anew"))
}
