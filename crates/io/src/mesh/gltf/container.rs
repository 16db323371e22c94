//! Finds the JSON and the buffers of a glTF file.

use std::borrow::Cow;
use std::path::Component;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::Deserialize;

use super::schema::{Root, pick};
use super::{BINARY_CHUNK, JSON_CHUNK, MAGIC};
use crate::mesh::names::as_path;
use crate::mesh::rows::cut_short;
use crate::mesh::sources::{Sources, Unavailable, is_on_network};
use crate::problem::{Problem, Reading, open_file};
use crate::text::{quoted, unmarked};

/// The starts of the names of extensions that may be required: they are read, or do not bear on the shape.
const UNDERSTOOD: [&str; 6] = [
    "KHR_mesh_quantization",
    "EXT_mesh_gpu_instancing",
    "KHR_materials_",
    "KHR_texture_",
    "EXT_texture_",
    "KHR_lights_",
];

pub struct Document<'a> {
    pub root: Root,
    buffers: Vec<Cow<'a, [u8]>>,
}

/// What a URI stands for.
pub enum Linked {
    Data(Vec<u8>),
    File(Vec<u8>),
}

impl<'a> Document<'a> {
    pub fn open(file: &'a [u8], sources: &mut Sources) -> Reading<Self> {
        let (json, binary) = if file.starts_with(&MAGIC) { chunks(file)? } else { (unmarked(file), &[][..]) };
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Problem::NotAMesh);
        }
        // Some programs pad the JSON with zeros, so what follows it is not looked at.
        let root = Root::deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(|error| {
            if error.is_eof() { Problem::CutShort } else { Problem::damaged(format!("in its JSON: {error}")) }
        })?;
        let is_understood = |name: &&String| UNDERSTOOD.iter().any(|start| name.starts_with(start));
        if let Some(name) = root.extensions_required.iter().find(|name| !is_understood(name)) {
            return Err(refusal(name));
        }
        // CESIUM_RTC, for one, says where on the Earth the model is.
        root.extensions_used
            .iter()
            .filter(|name| !is_understood(name))
            .for_each(|name| sources.leave_out(name));
        if root.asset["copyright"].is_string() {
            sources.leave_out("its copyright notice");
        }
        let mut buffers = Vec::new();
        for (index, buffer) in root.buffers.iter().enumerate() {
            buffers.push(match buffer.uri.as_deref().map(follow).transpose()? {
                None => Cow::Borrowed(if index == 0 { binary } else { &[] }),
                Some(Linked::Data(bytes)) => Cow::Owned(bytes),
                Some(Linked::File(name)) => Cow::Owned(read_buffer(&name, sources)?),
            });
        }
        Ok(Self { root, buffers })
    }

    /// The bytes of a buffer view.
    pub fn view(&self, index: usize) -> Reading<&[u8]> {
        let view = pick(&self.root.buffer_views, index, "buffer view")?;
        let rest = pick(&self.buffers, view.buffer, "buffer")?.get(view.byte_offset..);
        rest.and_then(|rest| rest.get(..view.byte_length)).ok_or_else(|| {
            let cause = format!("buffer view {index} ends after buffer {} does", view.buffer);
            Problem::Mistyped(format!("is truncated or damaged: {cause}; copy or download it again"))
        })
    }

    /// The length of all buffers.
    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.len()).sum()
    }
}

pub fn follow(uri: &str) -> Reading<Linked> {
    match uri.strip_prefix("data:").map(|data| data.split_once(";base64,")) {
        None => Ok(Linked::File(percent_encoding::percent_decode_str(uri).collect())),
        Some(parts) => {
            let bytes = parts.and_then(|(_, data)| STANDARD_PAD_INDIFFERENT.decode(data).ok());
            bytes.map(Linked::Data).ok_or_else(|| Problem::damaged("a data URI is not base64"))
        }
    }
}

/// The JSON and the binary data of a GLB file.
fn chunks(file: &[u8]) -> Reading<(&[u8], &[u8])> {
    let word = |bytes: &[u8], at: usize| {
        let word = bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or(Problem::CutShort)?;
        Reading::Ok(u32::from_le_bytes(*word) as usize)
    };
    let (version, length) = (word(file, 4)?, word(file, 8)?);
    if version != 2 {
        return Err(Problem::unsupported(format!("glTF version {version}"), "export it as glTF 2.0"));
    }
    let mut rest = file.get(12..length).ok_or_else(|| cut_short("byte", file.len() as u64, length as u64))?;
    let (mut json, mut binary) = (None, None);
    while rest.len() >= 8 {
        let (data, after) = rest[8..].split_at_checked(word(rest, 0)?).ok_or(Problem::ClaimsTooMuch)?;
        json = json.or((rest[4..8] == JSON_CHUNK).then_some(data));
        binary = binary.or((rest[4..8] == BINARY_CHUNK).then_some(data));
        rest = after;
    }
    Ok((json.ok_or_else(|| Problem::damaged("it has no JSON"))?, binary.unwrap_or_default()))
}

fn refusal(extension: &str) -> Problem {
    let name = quoted(extension.as_bytes());
    let compression =
        [("draco", "Draco"), ("meshopt", "meshopt")].into_iter().find(|(word, _)| extension.contains(word));
    match compression {
        Some((_, kind)) => {
            Problem::unsupported(format!("{kind} compression ({name})"), "export it uncompressed")
        }
        None => Problem::unsupported(format!("the glTF extension {name}"), "export it without that"),
    }
}

/// Any bytes would pass for a buffer and reach the output, so only the very file that is named is taken.
fn read_buffer(name: &[u8], sources: &mut Sources) -> Reading<Vec<u8>> {
    let wrong =
        |cause: &dyn std::fmt::Display| Problem::Mistyped(format!("its buffer {}: {cause}", quoted(name)));
    let is_below =
        as_path(name).components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
    let path = sources.folder().join(as_path(name));
    if is_on_network(name) || !sources.may_read(&path) && (!is_below || path.exists()) {
        return Err(wrong(&Unavailable::Outside));
    }
    let bytes = open_file(&path).and_then(|_| Ok(std::fs::read(&path)?));
    sources.add_companion(&path);
    bytes.map_err(|problem| wrong(&problem))
}
