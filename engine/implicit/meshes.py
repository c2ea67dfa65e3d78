"""Mesh and point files to meshes and clouds, and meshes back to files."""

import codecs
import io
from pathlib import PurePosixPath

import numpy as np

from shapestream.common.errors import BadInput
from shapestream.common.solids import MESH_SUFFIXES, POINT_SUFFIXES, SOLID_SUFFIXES, Cloud, Mesh
from shapestream.engine.implicit.tables import read_table

TABLE_SUFFIXES = POINT_SUFFIXES | {".csv", ".txt"}
"""Tables of points. Only `POINT_SUFFIXES` say for sure that a file holds an object."""

MAX_FACES = 5_000_000


def read_surface(name: str, data: bytes) -> Mesh | Cloud:
    """What a file holds, by its suffix. All of a file's parts make one object."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in MESH_SUFFIXES | TABLE_SUFFIXES:
        raise BadInput(f"not a type of mesh or point file ({' '.join(sorted(SOLID_SUFFIXES))})")
    if not data.strip():
        raise BadInput("the file is empty")
    if data.startswith(codecs.BOM_UTF16_LE) and suffix != ".stl":  # whose header may be any bytes
        raise BadInput("the file is UTF-16; save it as UTF-8")
    return read_table(data) if suffix in TABLE_SUFFIXES else _read_mesh(suffix[1:], data)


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

    if kind in ("obj", "off", "ply"):  # names and comments may be in any encoding
        text, *rest = data.partition(b"end_header")  # a PLY may go on in binary
        data = b"".join([text.decode("ascii", "ignore").encode(), *rest])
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
