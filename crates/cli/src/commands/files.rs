//! `tiepoint info` and `tiepoint convert`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tiepoint::jobs::{CloudInfo, MeshInfo, StackInfo};
use tiepoint::{Census, ContextOptions, Georeference, Header, Result, jobs};

use crate::answer::Answer;
use crate::shared::Crs;

#[derive(Args)]
pub struct Info {
    /// An image (JPEG, JPEG 2000, PNG, PNM, TIFF, NPY), a point cloud (PLY, PCD, LAS, LAZ, E57, PTX, text),
    /// a mesh (OBJ, PLY, STL, OFF, GLB, glTF) or a stack (MRC, TIFF)
    file: PathBuf,
}

impl Info {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let report = jobs::info(context, &self.file)?;
        let (fields, line) = match &report.result {
            jobs::Info::Image { header, valid_pixels, .. } => describe_image(header, *valid_pixels),
            jobs::Info::Cloud(cloud) => describe_cloud(cloud),
            jobs::Info::Mesh(mesh) => describe_mesh(mesh),
            jobs::Info::Stack(stack) => describe_stack(stack),
            other => (json!({}), format!("{other:?}")),
        };
        Ok(Answer::of(&report).untimed().fields(fields).line(line))
    }
}

fn describe_image(header: &Header, valid: u64) -> (Value, String) {
    let ([width, height], bands) = (header.size, header.bands);
    let (dtype, place) = (header.sample_type.name(), header.georeference.as_ref());
    let system = place.and_then(Georeference::coordinate_system);
    let fields = json!({
        "kind": "image", "width": width, "height": height, "bands": bands, "dtype": dtype,
        "valid_pixels": valid, "georeferenced": place.is_some(), "coordinate_system": system,
    });
    let plural = if bands == 1 { "" } else { "s" };
    let placed = match (place.map(Georeference::map_from_pixel), system) {
        (None, _) => String::new(),
        (Some(None), _) => ", with RPCs or control points but no map grid".into(),
        (_, Some(system)) => format!(", georeferenced in \"{system}\""),
        (_, None) => ", georeferenced".into(),
    };
    let line = format!(
        "image of {width} x {height} pixels, {bands} band{plural} of {dtype}, {valid} valid pixels{placed}"
    );
    (fields, line)
}

fn describe_cloud(cloud: &CloudInfo) -> (Value, String) {
    let [least, most] = cloud.bounds;
    let others = cloud.other_attributes.iter().map(String::as_str);
    let attributes: Vec<&str> = cloud.attributes.iter().copied().chain(others).collect();
    let scans: Vec<_> =
        cloud.scans.iter().map(|(name, points)| json!({ "name": name, "points": points })).collect();
    let fields = json!({
        "kind": "cloud", "points": cloud.points, "bbox_min": least, "bbox_max": most, "scans": scans,
        "attributes": attributes, "withheld": cloud.withheld, "coordinate_system": cloud.coordinate_system,
    });
    let mut line = format!("cloud of {} point{}", cloud.points, if cloud.points == 1 { "" } else { "s" });
    if scans.len() > 1 {
        line += &format!(" in {} scans", scans.len());
    }
    line += &span(cloud.bounds);
    line.extend(cloud.coordinate_system.as_ref().map(|system| format!(" in {system}")));
    if !attributes.is_empty() {
        line += &format!(", with {}", attributes.join(", ").replace(char::is_control, " "));
    }
    if cloud.withheld > 0 {
        line += &format!("; {} more are withheld", cloud.withheld);
    }
    (fields, line)
}

fn describe_mesh(mesh: &MeshInfo) -> (Value, String) {
    let Census { boundary_edges, non_manifold_edges, .. } = mesh.census;
    let materials: Vec<_> =
        mesh.materials.iter().map(|(name, texture)| json!({ "name": name, "texture": texture })).collect();
    let fields = json!({
        "kind": "mesh", "points": mesh.points, "triangles": mesh.triangles, "bbox_min": mesh.bounds[0],
        "bbox_max": mesh.bounds[1], "attributes": mesh.attributes, "materials": materials,
        "boundary_edges": boundary_edges, "non_manifold_edges": non_manifold_edges,
    });
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut line = format!(
        "mesh of {} on {}{}",
        counted(mesh.triangles, "triangle"),
        counted(mesh.points, "point"),
        span(mesh.bounds)
    );
    let mut extras: Vec<_> = mesh.attributes.iter().map(|name| name.to_string()).collect();
    if !materials.is_empty() {
        let textured = mesh.materials.iter().filter(|(_, texture)| texture.is_some()).count();
        extras.push(format!("{} ({textured} textured)", counted(materials.len() as u64, "material")));
    }
    if !extras.is_empty() {
        line += &format!(", with {}", extras.join(", "));
    }
    let edges = [(boundary_edges, "boundary edge"), (non_manifold_edges, "non-manifold edge")];
    line += &format!("; {}", edges.map(|(count, noun)| counted(count as u64, noun)).join(", "));
    (fields, line)
}

fn describe_stack(stack: &StackInfo) -> (Value, String) {
    let ([width, height, sections], dtype) = (stack.size, stack.sample_type.name());
    let fields = json!({
        "kind": "stack", "width": width, "height": height, "sections": sections, "dtype": dtype,
        "bands": stack.bands, "uniform": stack.is_uniform,
        "pixel_size": stack.pixel_size, "angles": stack.angles,
    });
    let mut line = match stack.is_uniform {
        true => format!("stack of {width} x {height} x {sections} values of {dtype}"),
        false => {
            format!("stack of {sections} unlike pages, the first of {width} x {height} values of {dtype}")
        }
    };
    line.extend((stack.bands > 1).then(|| format!(" in {} bands", stack.bands)));
    line.extend(stack.pixel_size.map(|size| format!(", with pixels of {size:.2} Å")));
    if let Some([first, .., last]) = stack.angles.as_deref() {
        line += &format!(", tilted from {first:.1}° to {last:.1}°");
    }
    (fields, line)
}

fn span(bounds: [[f64; 3]; 2]) -> String {
    let [least, most] = bounds.map(|[x, y, z]| format!("({x:.3}, {y:.3}, {z:.3})"));
    format!(", from {least} to {most}")
}

#[derive(Args)]
pub struct Convert {
    /// An image (JPEG, JPEG 2000, PNG, PNM, TIFF, NPY), a point cloud (PLY, PCD, LAS, LAZ, E57, PTX, text)
    /// or a mesh (OBJ, PLY, STL, OFF, GLB, glTF)
    input: PathBuf,
    /// The file to write, in the format of its extension
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    crs: Crs,
}

impl Convert {
    pub fn run(&self, context: &ContextOptions) -> Result<Answer> {
        let mut options = jobs::ConvertOptions::default();
        options.crs.clone_from(&self.crs.crs);
        let report = jobs::convert_with(context, &self.input, &self.output, &options)?;
        Ok(Answer::of(&report).untimed().wrote(Some(&self.output)))
    }
}
