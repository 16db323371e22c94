"""Faces: the time and memory of whole commands, and with data, their accuracy."""

import csv
import json
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tables
from large import job, output
from peers import Array

POINTS, PUPILS = 78, [39, 64]
# The built-in model leaves out these, whose skins the generated heads of the data wear.
ALWAYS_HELD_OUT = {"001", "016", "062"}
# The title, the labels and the ending of the views.
SETS = (
    ("London, frontal, the authors' labels", "london_human78.csv", ""),
    ("London, frontal, model-labelled", "london_model78.csv", "front"),
    ("London, turned, visible points, model-labelled", "london_model78.csv", "3quarter"),
    ("Canada, the authors' labels", "canada_human78.csv", ""),
    ("Home photos, model-labelled", "casual_model78.csv", ""),
)
Row = dict[str, str]


def speed(binaries: Path, devices: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        output(binaries / "tiepoint-bench", "--on", devices[0], "--head", "--save", folder)

        def row(on: str) -> list[str]:
            runs = [job(binaries, folder, "face front.jpg side.jpg -o face.glb", on) for _ in range(5)]
            seconds = statistics.median(report["timings_ms"]["total"] for report, _ in runs) / 1e3
            return [on, tables.figure(seconds), tables.figure(max(peak for _, peak in runs))]

        header = ["Device/threads", "Time, s", "Resident memory, GB"]
        return tables.table("Two 12-megapixel photos to a GLB", header, map(row, devices))


def read(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text().splitlines()))


def points_of(row: Row) -> Array:
    return np.array([[row[f"x{point}"], row[f"y{point}"]] for point in range(POINTS)], float)


def landmarks(binaries: Path, data: Path, on: str) -> str:
    """Trains as for the built-in model, but without every fifth person, and tests on those."""
    london = read(data / "london_model78.csv")
    frontal = {row["person"]: row for row in london if row["view"] == "neutral_front"}
    held = ALWAYS_HELD_OUT.union(sorted(frontal)[::5])
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "held.asm")
        line = f"train-asm london_model78.csv london_human78.csv -o {model} --hold-out {','.join(held)}"
        training, peak = job(binaries, str(data), line, on)

        def error(row: Row) -> float:
            found = output(
                binaries / "tiepoint", "landmarks", data / row["image"], "--model", model, "--json"
            )
            misses = np.linalg.norm(json.loads(found)["points"] - points_of(row), axis=1)
            if row["view"].endswith("3quarter"):
                misses, row = misses[np.array(list(row["visible"])) == "1"], frontal[row["person"]]
            return float(100 * misses.mean() / np.linalg.norm(np.diff(points_of(row)[PUPILS], axis=0)))

        def rows() -> Iterator[list[str]]:
            for title, labels, ending in SETS:
                unseen = (
                    row
                    for row in read(data / labels)
                    if row["person"] in held or row["person"] not in frontal
                )
                errors = [error(row) for row in unseen if row["view"].endswith(ending)]
                yield [title, str(len(errors)), f"{np.mean(errors):.2f}", f"{max(errors):.1f}"]

        title = f"Landmarks of people who were not trained on; {training['timings_ms']['total'] / 1e3:.0f} s"
        header = ["Photos", "Number", "Mean error, % of pupil distance", "Worst photo"]
        return tables.table(f"{title} and {peak:.1f} GB to train", header, rows())


def surface_error(binaries: Path, head: Path, photos: list[str]) -> float:
    """The mean distance from the true surface, once a similarity lays the landmarks on the true ones."""
    import trimesh

    with tempfile.TemporaryDirectory() as folder:
        mesh = Path(folder, "face.obj")
        output(binaries / "tiepoint", "face", *(head / photo for photo in photos), "-o", mesh)
        vertices = np.array(
            [line.split()[1:] for line in mesh.read_text().splitlines() if line.startswith("v ")], float
        )
    truth = np.loadtxt(head / "landmarks78_3d.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4))
    matrix = trimesh.registration.procrustes(vertices[:POINTS], truth, reflection=False)[0]
    placed = trimesh.transform_points(vertices, matrix)
    return float(trimesh.proximity.closest_point_naive(trimesh.load(head / "truth.ply"), placed)[1].mean())


def surfaces(binaries: Path, data: Path) -> str:
    heads = sorted(truth.parent for truth in data.glob("scan/*/truth.ply"))
    views = (["front.jpg"], ["front.jpg", "right45.jpg"])
    errors = np.array([[surface_error(binaries, head, photos) for photos in views] for head in heads])
    named = zip([*(f"`{head.name}`" for head in heads), "Mean"], [*errors, errors.mean(axis=0)], strict=True)
    rows = ([name, *(f"{error:.2f}" for error in pair)] for name, pair in named)
    return tables.table("Distance from the true surface, mm", ["Head", "Frontal photo", "Both photos"], rows)


def report(binaries: Path, data: str | None, devices: list[str]) -> str:
    parts = [speed(binaries, devices)]
    if data:
        faces = Path(data, "faces").resolve()
        # A child starts with this process's peak memory, which the surfaces raise.
        parts += [landmarks(binaries, faces, devices[0]), surfaces(binaries, faces)]
    return "\n".join(parts)
