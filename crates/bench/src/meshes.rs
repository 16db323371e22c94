//! Subdivision. A mesh travels as three images: its vertices, its triangles and the number of levels.

use tiepoint::{Context, Image, Mesh, Result, Samples, Scheme, SubdivideOptions};
use tiepoint_mesh::synthetic::ring;

use crate::operations::{Timing, staged};
use crate::scenes::Scenes;

/// Spot; or with no data, a generated ring of as many triangles.
pub fn model(scenes: &Scenes, levels: usize) -> Result<Vec<Image>> {
    let mesh = match &scenes.data {
        Some(data) => tiepoint::read_mesh(&data.join("meshes/spot/spot_triangulated.obj"))?.mesh,
        None => ring(61, 48, 0),
    };
    let table = |rows: Vec<[f64; 3]>| Image::new(3, rows.len(), 1, rows.into_flattened());
    let triangles = mesh.triangles.iter().map(|triangle| triangle.map(f64::from)).collect();
    Ok(vec![
        table(mesh.vertices.iter().collect())?,
        table(triangles)?,
        Image::new(1, 1, 1, vec![levels as f64])?,
    ])
}

/// Triangles and positions alone, as the peers make. All but their download counts as resident.
pub fn subdivide(context: &Context, inputs: &[Image], scheme: Scheme) -> Result<Timing> {
    let [vertices, triangles, levels] = [0, 1, 2].map(|index| match inputs[index].samples() {
        Samples::F64(values) => values,
        _ => unreachable!("a mesh travels as doubles"),
    });
    let triangles = triangles.as_chunks::<3>().0.iter().map(|triangle| triangle.map(|index| index as u32));
    let (mesh, mut options) =
        (Mesh::new(vertices.as_chunks::<3>().0.to_vec(), triangles.collect()), SubdivideOptions::default());
    (options.scheme, options.levels, options.normals) = (scheme, levels[0] as u32, false);
    let timing = staged(context, || tiepoint::subdivide(context, &mesh, &options))?;
    let resident =
        timing.stages_ms.iter().filter(|(stage, _)| *stage != "gather").filter_map(|(_, ms)| ms.as_f64());
    Ok(Timing {
        resident_ms: Some(resident.sum()),
        found: format!("{} triangles", options.triangles(mesh.triangles.len())?),
        input: Some(format!("level {}", options.levels)),
        ..timing
    })
}
