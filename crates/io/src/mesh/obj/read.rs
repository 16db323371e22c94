//! Reads an OBJ file, a run of lines at a time.

use foldhash::HashMap;
use memchr::memchr;
use rayon::prelude::*;
use tiepoint_mesh::Mesh;

use super::library::Library;
use super::statements::{LISTS, Piece, count, is_continued, joined};
use crate::cloud::Input;
use crate::mesh::draft::{Draft, Mark};
use crate::mesh::precision::Stored;
use crate::mesh::rows::Slip;
use crate::mesh::sources::Sources;
use crate::problem::{Problem, Reading};
use crate::text::Lines;
use crate::text::Run;

/// The pieces so far.
#[derive(Default)]
struct Gathered {
    draft: Draft,
    /// The names of the materials, with their numbers in the order of first use.
    materials: HashMap<Vec<u8>, usize>,
    libraries: Vec<Vec<u8>>,
    needs: [(u64, usize); 3],
}

pub fn read(input: &Input, sources: &mut Sources) -> Reading<Mesh> {
    let (mut lines, mut all) = (Lines::decoded(input.from(0))?, Gathered::default());
    while let Some(run) = Run::take(&mut lines, u64::MAX)? {
        if memchr(b'\\', run.text).is_none() {
            all.add(run, sources)?;
            continue;
        }
        let (mut text, Run { ending, before, .. }) = (run.text.to_vec(), run);
        let mut open = text[..text.len() - 1].rsplit(|&byte| byte == ending).next().is_some_and(is_continued)
            || text.ends_with(b"\\");
        while open {
            let line = lines.take(1, 1)?;
            open = is_continued(line);
            text.extend_from_slice(line);
        }
        all.add(Run { text: &joined(&text, ending), ending, before }, sources)?;
    }
    all.check_indices(sources)?;
    all.finish(sources)
}

impl Gathered {
    fn lengths(&self) -> [u64; 3] {
        [self.draft.positions.len(), self.draft.uvs.len(), self.draft.normals.len()]
            .map(|length| length as u64)
    }

    fn add(&mut self, run: Run, sources: &mut Sources) -> Reading<()> {
        let (runs, mut lengths) = (run.pieces(), self.lengths());
        let mut starts: Vec<_> = runs.par_iter().map(|&run| count(run)).collect();
        for start in &mut starts {
            (*start, lengths) = (lengths, [0, 1, 2].map(|list| lengths[list] + start[list]));
        }
        let pieces: Vec<_> =
            runs.into_par_iter().zip(starts).map(|(run, start)| Piece::parse(run, start)).collect();
        for piece in pieces {
            let mut piece = piece?;
            for (_, mark) in &mut piece.draft.marks {
                if let Mark::Material(Some(index)) = mark {
                    let next = self.materials.len();
                    *index =
                        *self.materials.entry(std::mem::take(&mut piece.materials[*index])).or_insert(next);
                }
            }
            self.draft.append(piece.draft);
            self.libraries.extend(piece.libraries);
            self.needs = [0, 1, 2].map(|list| self.needs[list].max(piece.needs[list]));
            piece.left_out.iter().for_each(|what| sources.leave_out(what));
        }
        Ok(())
    }

    fn check_indices(&mut self, sources: &mut Sources) -> Reading<()> {
        let lengths = self.lengths();
        for (list, (needed, line)) in self.needs.into_iter().enumerate() {
            match lengths[list] {
                length if needed <= length => {}
                0 if list > 0 => sources.warn(format!("its faces name {}s, but it has none", LISTS[list])),
                length => {
                    return Err(Slip::out_of_range(LISTS[list], needed, length).at(format!("line {line}")));
                }
            }
        }
        let Draft { uvs, uv_corners, normals, normal_corners, .. } = &mut self.draft;
        if uvs.is_empty() {
            uv_corners.clear();
        }
        if normals.is_empty() {
            normal_corners.clear();
        }
        Ok(())
    }

    fn finish(mut self, sources: &mut Sources) -> Reading<Mesh> {
        if self.draft.triangles.is_empty() {
            return Err(Problem::NoFaces);
        }
        let library = Library::read(&self.libraries, sources);
        let mut used: Vec<_> = self.materials.iter().map(|(name, &index)| (index, name.as_slice())).collect();
        used.sort_unstable();
        if let (true, Some(only)) = (used.is_empty(), library.only_name()) {
            used.push((0, only));
            self.draft.marks.insert(0, (0, Mark::Material(Some(0))));
        }
        let materials = used.into_iter().map(|(_, name)| library.material(name, sources)).collect();
        self.draft.finish(Stored::Text, materials, sources)
    }
}
