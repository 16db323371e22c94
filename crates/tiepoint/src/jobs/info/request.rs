//! `info` and `devices`.

use super::{CloudInfo, MeshInfo, StackInfo, info};
use crate::request::prelude::*;
use crate::{Census, Device, DeviceStatus, Georeference, Header};

#[derive(Args, Deserialize)]
pub struct Info {
    /// An image (JPEG, JPEG 2000, PNG, PNM, TIFF, NPY), a point cloud (PLY, PCD, LAS, LAZ, E57, PTX, text),
    /// a mesh (OBJ, PLY, STL, OFF, GLB, glTF) or a stack (MRC, TIFF)
    #[arg(value_name = "FILE")]
    path: FilePath,
}

/// `info` is never refused, so its `kind` is always that of the file.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum InfoReport<'a> {
    Image {
        width: usize,
        height: usize,
        bands: usize,
        dtype: &'static str,
        valid_pixels: u64,
        georeferenced: bool,
        coordinate_system: Option<&'a str>,
    },
    Cloud {
        points: u64,
        bbox_min: [f64; 3],
        bbox_max: [f64; 3],
        scans: Vec<ScanReport<'a>>,
        attributes: &'a [&'a str],
        withheld: u64,
        coordinate_system: Option<&'a str>,
    },
    Mesh {
        points: u64,
        triangles: u64,
        bbox_min: [f64; 3],
        bbox_max: [f64; 3],
        attributes: &'a [&'a str],
        materials: Vec<MaterialReport<'a>>,
        boundary_edges: usize,
        non_manifold_edges: usize,
    },
    Stack {
        width: usize,
        height: usize,
        sections: usize,
        dtype: &'static str,
        bands: usize,
        uniform: bool,
        pixel_size: Option<f64>,
        angles: Option<&'a [f64]>,
    },
}

#[derive(Serialize)]
struct ScanReport<'a> {
    name: &'a Option<String>,
    points: &'a u64,
}

#[derive(Serialize)]
struct MaterialReport<'a> {
    name: &'a str,
    texture: &'a Option<String>,
}

impl Info {
    pub fn run(&self, session: &Session) -> Result<Report<Reply>> {
        Ok(info(session.context, &self.path)?.reply(|reply, info| match &info {
            super::Info::Image { header, valid_pixels } => {
                describe_image(reply.untimed(), header, *valid_pixels)
            }
            super::Info::Cloud(cloud) => describe_cloud(reply.untimed(), cloud),
            super::Info::Mesh(mesh) => describe_mesh(reply.untimed(), mesh),
            super::Info::Stack(stack) => describe_stack(reply.untimed(), stack),
        }))
    }
}

fn describe_image(reply: Reply, header: &Header, valid_pixels: u64) -> Reply {
    let ([width, height], bands) = (header.size, header.bands);
    let (dtype, place) = (header.sample_type.name(), header.georeference.as_ref());
    let system = place.and_then(Georeference::coordinate_system);
    let placed = match (place.map(Georeference::map_from_pixel), &system) {
        (None, _) => String::new(),
        (Some(None), _) => ", with RPCs or control points but no map grid".into(),
        (_, Some(system)) => format!(", georeferenced in \"{system}\""),
        (_, None) => ", georeferenced".into(),
    };
    let (georeferenced, coordinate_system) = (place.is_some(), system.as_deref());
    let samples = format!("{} of {dtype}", counted(bands as u64, "band"));
    reply
        .report(InfoReport::Image {
            width,
            height,
            bands,
            dtype,
            valid_pixels,
            georeferenced,
            coordinate_system,
        })
        .line(format!("image of {width} x {height} pixels, {samples}, {valid_pixels} valid pixels{placed}"))
}

fn describe_cloud(reply: Reply, cloud: &CloudInfo) -> Reply {
    let others = cloud.other_attributes.iter().map(String::as_str);
    let attributes: Vec<&str> = cloud.attributes.iter().copied().chain(others).collect();
    let mut line = format!("cloud of {}", counted(cloud.points, "point"));
    if cloud.scans.len() > 1 {
        line += &format!(" in {} scans", cloud.scans.len());
    }
    line += &span(cloud.bounds);
    line.extend(cloud.coordinate_system.as_ref().map(|system| format!(" in {system}")));
    if !attributes.is_empty() {
        line += &format!(", with {}", attributes.join(", ").replace(char::is_control, " "));
    }
    if cloud.withheld > 0 {
        line += &format!("; {} more are withheld", cloud.withheld);
    }
    reply.line(line).report(InfoReport::Cloud {
        points: cloud.points,
        bbox_min: cloud.bounds[0],
        bbox_max: cloud.bounds[1],
        scans: cloud.scans.iter().map(|(name, points)| ScanReport { name, points }).collect(),
        attributes: &attributes,
        withheld: cloud.withheld,
        coordinate_system: cloud.coordinate_system.as_deref(),
    })
}

fn describe_mesh(reply: Reply, mesh: &MeshInfo) -> Reply {
    let Census { boundary_edges, non_manifold_edges, .. } = mesh.census;
    let (triangles, points) = (counted(mesh.triangles, "triangle"), counted(mesh.points, "point"));
    let mut line = format!("mesh of {triangles} on {points}{}", span(mesh.bounds));
    let mut extras: Vec<_> = mesh.attributes.iter().map(|name| name.to_string()).collect();
    if !mesh.materials.is_empty() {
        let textured = mesh.materials.iter().filter(|(_, texture)| texture.is_some()).count();
        extras.push(format!("{} ({textured} textured)", counted(mesh.materials.len() as u64, "material")));
    }
    if !extras.is_empty() {
        line += &format!(", with {}", extras.join(", "));
    }
    let edges = [(boundary_edges, "boundary edge"), (non_manifold_edges, "non-manifold edge")];
    line += &format!("; {}", edges.map(|(count, noun)| counted(count as u64, noun)).join(", "));
    reply.line(line).report(InfoReport::Mesh {
        points: mesh.points,
        triangles: mesh.triangles,
        bbox_min: mesh.bounds[0],
        bbox_max: mesh.bounds[1],
        attributes: &mesh.attributes,
        materials: mesh.materials.iter().map(|(name, texture)| MaterialReport { name, texture }).collect(),
        boundary_edges,
        non_manifold_edges,
    })
}

fn describe_stack(reply: Reply, stack: &StackInfo) -> Reply {
    let StackInfo { size: [width, height, sections], bands, is_uniform: uniform, pixel_size, .. } = *stack;
    let (dtype, angles) = (stack.sample_type.name(), stack.angles.as_deref());
    let mut line = match uniform {
        true => format!("stack of {width} x {height} x {sections} values of {dtype}"),
        false => {
            format!("stack of {sections} unlike pages, the first of {width} x {height} values of {dtype}")
        }
    };
    line.extend((bands > 1).then(|| format!(" in {bands} bands")));
    line.extend(pixel_size.map(|size| format!(", with pixels of {size:.2} Å")));
    if let Some([first, .., last]) = angles {
        line += &format!(", tilted from {first:.1}° to {last:.1}°");
    }
    reply.line(line).report(InfoReport::Stack {
        width,
        height,
        sections,
        dtype,
        bands,
        uniform,
        pixel_size,
        angles,
    })
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn span(bounds: [[f64; 3]; 2]) -> String {
    let [least, most] = bounds.map(|[x, y, z]| format!("({x:.3}, {y:.3}, {z:.3})"));
    format!(", from {least} to {most}")
}

#[derive(Args, Deserialize)]
pub struct Devices {}

#[derive(Serialize)]
struct DevicesReport {
    devices: Vec<DeviceReport>,
}

#[derive(Serialize)]
struct DeviceReport {
    name: String,
    usable: bool,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Devices {
    pub fn run(&self, _: &Session) -> Result<Report<Reply>> {
        let entry = |DeviceStatus { device, description, reason, .. }| DeviceReport {
            name: device.to_string(),
            usable: reason.is_none(),
            description,
            reason,
        };
        let line = |DeviceReport { name, description, reason, .. }: &_| {
            let mut parts = vec![description.clone()];
            parts.extend(reason.as_ref().map(|reason| format!("not usable: {reason}")));
            parts.retain(|part| !part.is_empty());
            format!("{name:8}{}", parts.join("; "))
        };
        let devices: Vec<_> = crate::devices().into_iter().map(entry).collect();
        Ok(Reply::default().lines(devices.iter().map(line)).report(DevicesReport { devices }).on(Device::Cpu))
    }
}
