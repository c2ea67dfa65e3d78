"""Mesh and point files to meshes and clouds, and meshes back to files."""

import io
import re
import warnings
from pathlib import PurePosixPath

import numpy as np

from shapestream.common.errors import BadInput
from shapestream.common.solids import MESH_SUFFIXES, POINT_SUFFIXES, SOLID_SUFFIXES, Cloud, Mesh

TABLE_SUFFIXES = POINT_SUFFIXES | {".csv", ".txt"}
"""Tables of points. Only `POINT_SUFFIXES` say for sure that a file holds an object."""

MAX_FACES = 5_000_000
_STARTS_WITH_NUMBER = re.compile(r"\s*[-+]?\.?\d")


def read_surface(name: str, data: bytes) -> Mesh | Cloud:
    """What a file holds, by its suffix. All of a file's parts make one object."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in MESH_SUFFIXES | TABLE_SUFFIXES:
        raise BadInput(f"not a type of mesh or point file ({' '.join(sorted(SOLID_SUFFIXES))})")
    if not data.strip():
        raise BadInput("the file is empty")
    return _read_table(data) if suffix in TABLE_SUFFIXES else _read_mesh(suffix[1:], data)


def mesh_file(mesh: Mesh, suffix: str) -> bytes:
    """A mesh in the format of a suffix, such as ".ply"."""
    import trimesh  # slow to import

    if suffix.lower() not in MESH_SUFFIXES:
        raise BadInput(f"a mesh can be saved as {' '.join(sorted(MESH_SUFFIXES))}, not {suffix!r}")
    file = io.BytesIO()
    trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(file, suffix.lower()[1:])
    return file.getvalue()


def _read_mesh(kind: str, data: bytes) -> Mesh | Cloud:
    import trimesh

    if kind in ("obj", "off"):  # names and comments may be in any encoding; numbers are ASCII
        data = data.decode("ascii", "ignore").encode()
    try:
        # Loaded from memory, a file cannot make trimesh open another that it names.
        scene = trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True)
        parts, size = [], 0
        for pose, name in map(scene.graph.get, scene.graph.nodes_geometry):
            part = scene.geometry[name]
            parts.append((part.vertices @ pose[:3, :3].T + pose[:3, 3], getattr(part, "faces", ())))
            size += max(map(len, parts[-1]))
            if size > MAX_FACES:  # a small scene can repeat one part many times
                break
    except Exception as error:  # each loader fails in its own way
        raise BadInput(f"the file is not valid {kind.upper()}, or is cut short") from error
    if size > MAX_FACES:
        raise BadInput(f"the file has more than {MAX_FACES:,} faces or points")
    meshes = [part for part in parts if len(part[1])]
    vertices = [points for points, _ in meshes or parts]
    if not sum(map(len, vertices)):
        raise BadInput(f"the mesh is empty, or the file is not valid {kind.upper()}")
    if not meshes:
        points = np.concatenate(vertices)
        return Cloud(points[np.isfinite(points).all(axis=1)])  # scanners mark misses with NaN
    starts = np.cumsum([0, *map(len, vertices)])
    faces = [each + start for (_, each), start in zip(meshes, starts, strict=False)]
    return Mesh(np.concatenate(vertices), np.concatenate(faces))


def _read_table(data: bytes) -> Cloud:
    """Rows of x y, or of x y z and perhaps more. Three more are normals if their length is 1."""
    if b"\0" in data:
        raise BadInput("the file is binary or UTF-16; save it as UTF-8")
    text = data.decode("utf-8-sig", "replace")
    # Commas are decimal points where something else parts the columns.
    decimal_commas = re.search(r"\d[;\t ]+[-+]?\d+,\d|\d,\d+[;\t ]+[-+]?\d", text[-4096:])
    lines = text.replace(",", "." if decimal_commas else " ").replace(";", " ").splitlines()
    heading = next(
        (
            n
            for n, line in enumerate(lines)
            if _STARTS_WITH_NUMBER.match(line) and len(line.split()) > 1
        ),
        None,
    )
    if heading is None:
        raise BadInput("the file holds no rows of coordinates")
    try:
        with warnings.catch_warnings(action="ignore"):
            table = np.loadtxt(lines, skiprows=heading, ndmin=2)
    except ValueError as error:
        raise BadInput(f"the file is not a table of numbers: {str(error).split(';')[0]}") from error
    table = table[np.isfinite(table[:, :3]).all(axis=1)]
    normals = table[:, 3:6]
    given = normals.shape[1] == 3 and np.allclose(np.linalg.norm(normals, axis=1), 1, atol=0.01)
    return Cloud(table[:, :3], normals if given else None)
