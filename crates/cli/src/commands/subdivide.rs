//! `tiepoint subdivide`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tiepoint::jobs::{self, MeshOutputs};
use tiepoint::{Census, ContextOptions, Result, Scheme, SubdivideOptions};

use crate::answer::Answer;

#[derive(Clone, Copy, ValueEnum)]
pub enum Rule {
    /// Four triangles for each; the smoothest
    Loop,
    /// Four for each; it passes through the input's vertices
    Butterfly,
    /// Three for each
    Sqrt3,
}

impl From<Rule> for Scheme {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Loop => Self::Loop,
            Rule::Butterfly => Self::Butterfly,
            Rule::Sqrt3 => Self::Sqrt3,
        }
    }
}

#[derive(Args)]
pub struct Subdivide {
    /// The mesh: OBJ, PLY, STL, OFF or GLB
    input: PathBuf,
    /// The mesh to write, in the format of its extension
    #[arg(short, long, value_name = "FILE", required_unless_present = "preview")]
    output: Option<PathBuf>,
    /// The rule
    #[arg(long, value_name = "NAME", default_value = "loop", ignore_case = true)]
    scheme: Rule,
    /// How often to subdivide
    #[arg(long, value_name = "N", default_value_t = 1)]
    levels: u32,
    /// Weld vertices within this distance [default: only equal ones]
    #[arg(long, value_name = "DISTANCE", allow_negative_numbers = true)]
    weld: Option<f64>,
    /// Keep edges and corners sharp that bend by more than this
    #[arg(long, value_name = "DEGREES", allow_negative_numbers = true)]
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
    preview: Option<PathBuf>,
}

impl Subdivide {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let (mut options, mut outputs) = (SubdivideOptions::default(), MeshOutputs::default());
        (options.scheme, options.levels, options.crease_angle) =
            (self.scheme.into(), self.levels, self.crease_angle);
        (options.limit, options.interpolate, options.weld) = (self.limit, self.interpolate, self.weld);
        (options.normals, options.double) = (!self.no_normals, self.double);
        (outputs.mesh, outputs.preview) = (self.output.clone(), self.preview.clone());
        let report = jobs::subdivide(context, &self.input, &outputs, &options)?;
        let made = &report.result;
        let answer = Answer::of(&report)
            .fields(json!({ "vertices": made.vertices, "triangles": made.triangles }))
            .fields(json!({ "input_triangles": made.input_triangles }))
            .line(format!(
                "{} triangles became {}, on {} vertices",
                made.input_triangles, made.triangles, made.vertices
            ));
        let Census { non_manifold_edges, bow_tie_vertices, .. } = made.census;
        let held = [
            ("sharp_edges", made.sharp_edges),
            ("non_manifold_edges", non_manifold_edges),
            ("bow_tie_vertices", bow_tie_vertices),
        ];
        let answer = counts(answer, "held as creases", &held);
        let answer = counts(answer, "welded", &[("repeated_vertices", made.census.repeated_vertices)]);
        let answer = counts(answer, "turned over", &[("reversed_triangles", made.census.reversed_triangles)]);
        let answer =
            counts(answer, "shrunk to points", &[("degenerate_triangles", made.census.degenerate_triangles)]);
        let answer = counts(answer, "dropped", &[("unused_vertices", made.census.unused_vertices)]);
        Ok(answer.wrote(self.output.as_deref()).wrote(self.preview.as_deref()))
    }
}

/// Adds each count as a field, and a line with those that are not zero.
fn counts(answer: Answer, done: &str, counts: &[(&str, usize)]) -> Answer {
    let answer = counts.iter().fold(answer, |answer, &(name, count)| answer.fields(json!({ name: count })));
    let named = |&(name, count): &(&str, usize)| {
        let words = name.replace("non_", "non-").replace("bow_", "bow-").replace('_', " ");
        let words = if count == 1 { words.replace("ices", "ex").trim_end_matches('s').into() } else { words };
        (count > 0).then(|| format!("{count} {words}"))
    };
    let found: Vec<String> = counts.iter().filter_map(named).collect();
    if found.is_empty() { answer } else { answer.line(format!("{done}: {}", found.join(", "))) }
}
