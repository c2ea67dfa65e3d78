"""A learned template, and the bytes in which it is stored."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapestream.common.errors import BadInput
from shapestream.engine.templates.appearance import Appearance
from shapestream.engine.templates.fitting import Fitter
from shapestream.engine.templates.grouping import Sizes, Weights
from shapestream.engine.templates.instances import Instances
from shapestream.engine.templates.tree import Tree
from shapestream.engine.templates.warps import ShapeModel

_VERSION = 1
_SETTINGS = ("scale", "colored", "least_range", "least_relief")


@dataclass(frozen=True, eq=False)
class Template:
    """All that is known of one kind of object. It is plain arrays, which are only ever read."""

    name: str
    fitter: Fitter
    """The shape model, and the tree of its instances."""
    weights: Weights
    appearance: Appearance | None
    """None for a template made from an outline, which finds objects by contrast."""
    sizes: Sizes | None
    """None likewise: each picture's own objects then give the usual size."""
    examples: int
    """How many objects it was learned from."""

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return self.fitter.model.names

    def to_bytes(self) -> bytes:
        """A versioned NumPy archive, with no pickle in it."""
        arrays: dict[str, Any] = {"version": _VERSION, "name": self.name, "examples": self.examples}
        for part in (*self.fitter, self.weights, self.sizes):
            if part is not None:
                arrays |= {f"{type(part).__name__}.{k}": v for k, v in part._asdict().items()}
        if self.appearance is not None:
            arrays |= {f"layer.{i}": layer for i, layer in enumerate(self.appearance.layers)}
            arrays |= {setting: getattr(self.appearance, setting) for setting in _SETTINGS}
        file = io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Template":
        """Read what `to_bytes` wrote. Checksums catch damage, but forged arrays are not checked."""
        try:
            saved = dict(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False))
            if saved["version"] > _VERSION:
                raise BadInput("the template was written by a newer Shapestream")

            def part(kind: Any) -> Any:
                return kind(*(saved[f"{kind.__name__}.{field}"] for field in kind._fields))

            appearance = sizes = None
            if count := sum(key.startswith("layer.") for key in saved):
                layers = tuple(saved[f"layer.{i}"] for i in range(count))
                appearance = Appearance(layers, *(saved[setting].item() for setting in _SETTINGS))
                sizes = Sizes(*map(float, part(Sizes)))
            fitter = Fitter(part(ShapeModel), part(Tree), part(Instances))
            name, examples = str(saved["name"]), int(saved["examples"])
            return cls(name, fitter, part(Weights), appearance, sizes, examples)
        except BadInput:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
            raise BadInput("the template is damaged") from error
