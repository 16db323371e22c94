//! `subdivide`.

use super::{MeshOutputs, SubdivisionSummary, subdivide};
use crate::request::prelude::*;
use crate::{Scheme, SubdivideOptions};

#[derive(Args, Deserialize)]
pub struct Subdivide {
    /// The mesh: OBJ, PLY, STL, OFF or GLB
    #[arg(value_name = "INPUT")]
    vertices: FilePath,
    /// The mesh to write, in the format of its extension
    #[arg(short, long, value_name = "FILE", required_unless_present = "preview")]
    output: Option<FilePath>,
    /// The rule
    #[arg(long, value_name = "NAME", default_value = "loop", ignore_case = true)]
    scheme: SchemeName,
    /// How often to subdivide
    #[arg(long, value_name = "N", default_value_t = 1)]
    levels: u32,
    /// Weld vertices within this distance [default: only equal ones]
    #[arg(long, value_name = "DISTANCE")]
    weld: Option<f64>,
    /// Keep edges and corners sharp that bend by more than this
    #[arg(long, value_name = "DEGREES")]
    crease_angle: Option<f64>,
    /// Move Loop's vertices onto the limit surface
    #[arg(long)]
    limit: bool,
    /// Make the result pass through the input's vertices
    #[arg(long)]
    interpolate: bool,
    /// Write no normals
    #[arg(long)]
    no_normals: bool,
    /// Compute in double precision [default: only far from the origin]
    #[arg(long)]
    double: bool,
    /// Draw the mesh before and after
    #[arg(long, value_name = "FILE")]
    preview: Option<FilePath>,
}

choice!(SchemeName: Scheme {
    /// Four triangles for each; the smoothest
    Loop => Scheme::Loop,
    /// Four for each; it passes through the input's vertices
    Butterfly => Scheme::Butterfly,
    /// Three for each
    Sqrt3 => Scheme::Sqrt3,
});

#[derive(Serialize)]
struct SubdivideReport {
    vertices: usize,
    triangles: usize,
    input_triangles: usize,
    sharp_edges: usize,
    non_manifold_edges: usize,
    bow_tie_vertices: usize,
    repeated_vertices: usize,
    reversed_triangles: usize,
    degenerate_triangles: usize,
    unused_vertices: usize,
}

impl SubdivideReport {
    fn of(made: &SubdivisionSummary) -> Self {
        Self {
            vertices: made.vertices,
            triangles: made.triangles,
            input_triangles: made.input_triangles,
            sharp_edges: made.sharp_edges,
            non_manifold_edges: made.census.non_manifold_edges,
            bow_tie_vertices: made.census.bow_tie_vertices,
            repeated_vertices: made.census.repeated_vertices,
            reversed_triangles: made.census.reversed_triangles,
            degenerate_triangles: made.census.degenerate_triangles,
            unused_vertices: made.census.unused_vertices,
        }
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let Self { input_triangles, triangles, vertices, .. } = self;
        let creases = [
            (self.sharp_edges, "sharp edges"),
            (self.non_manifold_edges, "non-manifold edges"),
            (self.bow_tie_vertices, "bow-tie vertices"),
        ];
        let lines = [
            Some(format!("{input_triangles} triangles became {triangles}, on {vertices} vertices")),
            counted("held as creases", &creases),
            counted("welded", &[(self.repeated_vertices, "repeated vertices")]),
            counted("turned over", &[(self.reversed_triangles, "reversed triangles")]),
            counted("shrunk to points", &[(self.degenerate_triangles, "degenerate triangles")]),
            counted("dropped", &[(self.unused_vertices, "unused vertices")]),
        ];
        lines.into_iter().flatten()
    }
}

/// A line that says what was `done` to those of the `things` that there are any of.
fn counted(done: &str, things: &[(usize, &str)]) -> Option<String> {
    let named = |&(count, plural): &(usize, &str)| match count {
        0 => None,
        1 => Some(format!("1 {}", plural.replace("ices", "ex").trim_end_matches('s'))),
        _ => Some(format!("{count} {plural}")),
    };
    let found: Vec<String> = things.iter().filter_map(named).collect();
    (!found.is_empty()).then(|| format!("{done}: {}", found.join(", ")))
}

impl Subdivide {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        let outputs = MeshOutputs { mesh: owned(&self.output), preview: owned(&self.preview) };
        let mut options = SubdivideOptions::default();
        (options.scheme, options.levels, options.crease_angle) =
            (self.scheme.into(), self.levels, self.crease_angle);
        (options.limit, options.interpolate, options.weld) = (self.limit, self.interpolate, self.weld);
        (options.normals, options.double) = (!self.no_normals, self.double);
        Ok(subdivide(session.context, session.input(&self.vertices), &outputs, &options)?.reply(
            |reply, made| {
                let report = SubdivideReport::of(&made);
                reply
                    .report(&report)
                    .lines(report.lines())
                    .wrote([&self.output, &self.preview])
                    .data("mesh", Data::Mesh(made.mesh))
            },
        ))
    }
}
