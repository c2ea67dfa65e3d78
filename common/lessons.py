"""What a template is learned from, and how it is gathered from the caller's files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from shapestream.common.arrays import Array
from shapestream.common.catalog import Item, Upload
from shapestream.common.errors import BadInput, naming
from shapestream.common.formats import PICTURE_SUFFIXES, pictures_in
from shapestream.common.frames import checked_picture, read_file, ring
from shapestream.common.inputs import Picture
from shapestream.common.shapes import Shape
from shapestream.common.uploads import check_name, size_of

DEFAULT_STEPS, MAX_STEPS = 1400, 20_000
MAX_EXAMPLES, MAX_EXAMPLE_BYTES = 1000, 768 * 2**20
_MASK_WORD = re.compile(r"[-_. ](cp_masks|masks?|labels?|gt|seg)$", re.IGNORECASE)

Pictures = str | os.PathLike[str] | Mapping[str, Picture]
"""A folder, or pictures by name."""
Outline = str | os.PathLike[str] | Shape | Array
"""A picture or drawing of one object, a shape, or (n, 2) points."""


class Example(NamedTuple):
    picture: Upload
    mask: Upload | None = None


@dataclass(frozen=True, eq=False)
class Course:
    """All that one template is learned from: examples, or else one outline."""

    name: str
    examples: Sequence[Example] = ()
    outline: Item | None = None
    steps: int = DEFAULT_STEPS
    """How long the appearance model trains."""
    replace: bool = False

    def __post_init__(self) -> None:
        if self.examples and self.outline is not None:
            raise BadInput("learn from pictures or from an outline, not both")
        if not 1 <= self.steps <= MAX_STEPS:
            raise BadInput(f"the steps must be from 1 to {MAX_STEPS:,}, not {self.steps}")


class Progress(NamedTuple):
    stage: str
    done: float
    """The share of all the work that is finished."""


class Allowance:
    """Refuses examples as soon as there are too many, before the rest are read."""

    def __init__(self) -> None:
        self._count = self._bytes = 0

    def admit(self, example: Example) -> Example:
        self._count += 1
        self._bytes += sum(len(upload.name) + size_of(upload) for upload in example if upload)
        if self._count > MAX_EXAMPLES or self._bytes > MAX_EXAMPLE_BYTES:
            raise BadInput(
                f"a template is learned from at most {MAX_EXAMPLES:,} pictures, of"
                f" {MAX_EXAMPLE_BYTES >> 20} MiB in all; a dozen are usually enough"
            )
        return example


def gather_examples(images: Pictures, masks: Pictures | None) -> list[Example]:
    """Each picture with the mask of its stem, or of its stem and a word such as `_mask`."""
    pictures, allowance = _named(images), Allowance()
    if masks is None:
        return [allowance.admit(Example(_upload(*each))) for each in pictures.items()]
    labels = _named(masks)
    if _same_folder(images, masks):
        labels = {name: mask for name, mask in labels.items() if _MASK_WORD.search(_stem(name))}
        pictures = {name: picture for name, picture in pictures.items() if name not in labels}
    return [
        allowance.admit(Example(_upload(name, pictures[name]), _upload(mask, labels[mask])))
        for name, mask in _paired(pictures, labels).items()
    ]


def gather_outline(outline: Outline) -> Item:
    if isinstance(outline, str | os.PathLike):
        return _upload(Path(outline).as_posix(), Path(outline))
    if isinstance(outline, Shape):
        return replace(outline, outline=ring(outline.outline), holes=())
    return Shape("outline", ring(outline))


def _named(pictures: Pictures) -> Mapping[str, Picture | Path]:
    if isinstance(pictures, Mapping):
        return pictures
    try:
        files = pictures_in(Path(pictures))
    except OSError as error:
        raise BadInput(f"cannot read the folder {pictures}: {error.strerror}") from error
    if not files:
        raise BadInput(f"{pictures} holds no pictures (folders inside it are not read)")
    return {file.as_posix(): file for file in files}


def _same_folder(a: Pictures, b: Pictures) -> bool:
    return not isinstance(a, Mapping) and not isinstance(b, Mapping) and Path(a).samefile(b)


def _paired(pictures: Iterable[str], masks: Iterable[str]) -> dict[str, str]:
    """The name of each picture's mask."""
    by_stem: dict[str, str] = {}
    for name in pictures:
        if by_stem.setdefault(_stem(name), name) != name:
            raise BadInput(f"{name} and {by_stem[_stem(name)]} would share a mask; rename one")
    found = defaultdict(list)
    for mask in masks:
        owner = by_stem.get(_stem(mask)) or by_stem.get(_MASK_WORD.sub("", _stem(mask)))
        if owner is None:
            raise BadInput(f"{mask}: no picture has this mask's name")
        found[owner].append(mask)
    for name in by_stem.values():
        if len(found[name]) != 1:
            count = f"several masks: {', '.join(found[name])}" if found[name] else "no mask"
            raise BadInput(f"{name}: it has {count}")
    return {name: found[name][0] for name in by_stem.values()}


def _stem(name: str) -> str:
    return Path(name).stem if Path(name).suffix.lower() in PICTURE_SUFFIXES else Path(name).name


def _upload(name: str, content: Picture | Path) -> Upload:
    with naming(name):
        check_name(name)
        data = read_file(content) if isinstance(content, Path) else checked_picture(content)
    return Upload(name, data)
