"""Tie points, aligned clouds and surfaces from photos and laser scans, on an NVIDIA card or on the CPU.

Each operation is named as its command, takes paths or arrays, and has the command's options and those of
`Settings` as keywords. What it cannot trust, it refuses with `NoReliableResult`.
"""

from . import _native
from ._call import NoReliableResult, ResultWarning, Settings
from ._cloud import Cloud
from ._clouds import Alignment, Cleaned, Survey, clean, fpfh, register, register_all
from ._files import (
    Block,
    Training,
    convert,
    devices,
    info,
    match_all,
    read_cloud,
    read_image,
    read_mesh,
    train_asm,
    write_cloud,
)
from ._filters import Transformed, convolve, lapped, lapped_inverse, upscale, wallis
from ._images import (
    Corners,
    Features,
    Histogram,
    ImageAlignment,
    Model,
    PairMatch,
    align,
    harris,
    histogram,
    match,
    sift,
)
from ._meshes import Face, Landmarks, Mesh, Subdivided, face, landmarks, subdivide
from ._native import release
from ._result import Result
from ._swarm import Minimum, swarm
from ._volumes import Hull, Tomogram, hull, sirt

__version__ = _native.VERSION
__all__ = [
    "Alignment",
    "Block",
    "Cleaned",
    "Cloud",
    "Corners",
    "Face",
    "Features",
    "Histogram",
    "Hull",
    "ImageAlignment",
    "Landmarks",
    "Mesh",
    "Minimum",
    "Model",
    "NoReliableResult",
    "PairMatch",
    "Result",
    "ResultWarning",
    "Settings",
    "Subdivided",
    "Survey",
    "Tomogram",
    "Training",
    "Transformed",
    "align",
    "clean",
    "convert",
    "convolve",
    "devices",
    "face",
    "fpfh",
    "harris",
    "histogram",
    "hull",
    "info",
    "landmarks",
    "lapped",
    "lapped_inverse",
    "match",
    "match_all",
    "read_cloud",
    "read_image",
    "read_mesh",
    "register",
    "register_all",
    "release",
    "sift",
    "sirt",
    "subdivide",
    "swarm",
    "train_asm",
    "upscale",
    "wallis",
    "write_cloud",
]

# Pickles name these, so they must not depend on the files that define them.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
