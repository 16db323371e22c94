"""Meshes and faces."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from . import _arrays
from ._arrays import Array, Data, Path
from ._call import Settings, Unpack
from ._images import with_images
from ._result import Result, pictured

__all__ = ["Face", "Landmarks", "Mesh", "Subdivided", "face", "landmarks", "subdivide"]

Scheme = Literal["loop", "butterfly", "sqrt3"]


@dataclass(kw_only=True, repr=False, eq=False)
class Mesh(Result):
    """N x 3 `vertices`, and M x 3 `triangles` that index them.

    `normals`, `uvs` and `colours` have a row for each vertex, unless `corners` has M x 3 indices under their
    name.
    """

    vertices: Array
    triangles: Array
    normals: Array | None
    uvs: Array | None
    colours: Array | None
    corners: dict[str, Array] = field(repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class Subdivided(Mesh):
    """The finer mesh, with counts of what was irregular about the input."""

    input_triangles: int
    sharp_edges: int = field(repr=False)
    non_manifold_edges: int = field(repr=False)
    bow_tie_vertices: int = field(repr=False)
    repeated_vertices: int = field(repr=False)
    reversed_triangles: int = field(repr=False)
    degenerate_triangles: int = field(repr=False)
    unused_vertices: int = field(repr=False)


@dataclass(kw_only=True, repr=False, eq=False)
class Landmarks(Result):
    """The face's `points`, as x and y, and whether each is `visible`. `faces` is how many were found."""

    points: Array
    visible: Array
    facing: str
    confidence: float
    faces: int


@dataclass(kw_only=True, repr=False, eq=False)
class Face(Mesh):
    """A face in millimetres, with its `texture`. Each of `photos` has its landmarks and its "yaw_deg"."""

    texture: Array
    landmarks_mm: Array
    agreement: float | None
    photos: list[dict[str, Any]] = field(repr=False)


def subdivide(
    vertices: Data,
    triangles: Data | None = None,
    *,
    levels: int = 1,
    scheme: Scheme = "loop",
    weld: float | None = None,
    crease_angle: float | None = None,
    limit: bool = False,
    interpolate: bool = False,
    no_normals: bool = False,
    double: bool = False,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Subdivided:
    """Makes a mesh finer and smoother. It is two arrays, or a file in place of `vertices`.

    Edges that bend by more degrees than `crease_angle` stay sharp. With `limit` the vertices lie on Loop's
    limit surface, and with `interpolate` the surface passes through the input's.
    """
    return pictured(
        Subdivided, "subdivide", {**locals(), "vertices": _arrays.mesh(vertices, triangles)}, vertices
    )


def landmarks(
    photo: Data, *, model: Path | None = None, preview: Path | None = None, **settings: Unpack[Settings]
) -> Landmarks:
    """Finds 78 points of the face in an RGB photo, or those of a `model` from `train_asm`; or raises
    NoReliableResult.
    """
    return pictured(Landmarks, "landmarks", with_images(locals(), "photo"), photo)


def face(
    front: Data,
    side: Data | None = None,
    *,
    levels: int = 2,
    scheme: Scheme = "loop",
    pupil_distance: float = 63.0,
    model: Path | None = None,
    output: Path | None = None,
    preview: Path | None = None,
    **settings: Unpack[Settings],
) -> Face:
    """Builds a textured face from a frontal photo and one turned by about 45 degrees, or raises
    NoReliableResult.

    `pupil_distance` is in millimetres, and sets the scale.
    """
    return pictured(Face, "face", with_images(locals(), "front", "side"), front, adapt=_photos)


def _photos(report: dict[str, Any]) -> dict[str, Any]:
    arrays = ("points", "visible")
    return {"photos": [photo | {key: np.array(photo[key]) for key in arrays} for photo in report["photos"]]}
