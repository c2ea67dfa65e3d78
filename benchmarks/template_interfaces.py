"""Wall time of learning, detecting and populations through each interface.

    python benchmarks/template_interfaces.py SET

SET holds train/ and test/, each with images/ and masks/. Learning is timed at a tenth of the
default steps: the rest take the same time through any interface, and for any number of pictures.
"""

import itertools
import shutil
import sys
from functools import partial
from pathlib import Path

from interfaces import interfaces

# isort: split
import cv2
import numpy as np

from shapestream.common.formats import pictures_in
from shapestream.common.lessons import DEFAULT_STEPS

STEPS = DEFAULT_STEPS // 10


def time_learning(each, source, count):
    folder = each.folder / f"{count} pictures"
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
        files = pictures_in(source / "train" / kind) + pictures_in(source / "test" / kind)
        for number, file in zip(range(count), itertools.cycle(files)):
            shutil.copy(file, folder / kind / f"{number}{file.suffix}")
    images, masks = folder / "images", folder / "masks"
    options = "--images", images, "--masks", masks, "--steps", STEPS, "--replace"
    each.time(
        f"learn, {STEPS} steps",
        folder.name,
        lambda r: r.templates.learn("brief", images, masks, steps=STEPS, replace=True),
        ("learn", "brief", *options),
        once=True,
    )


def time_picture(each, picture, others, stored):
    """With so many of the other pictures' populations stored."""
    for number, other in zip(range(stored), itertools.cycle(others)):
        each.local.populations.add("set", str(number), other)
    height, width = cv2.imread(str(picture)).shape[:2]
    given = f"{width}x{height}, {len(each.local.templates.detect('set', picture).objects)} objects"
    with each.page_stream(template="set") as detect:
        each.time(
            "detect",
            given,
            lambda r: r.templates.detect("set", picture),
            ("detect", "set", picture, "--json"),
            partial(detect, picture),
        )
    each.time(
        "populations add",
        given,
        lambda r: r.populations.add("set", picture.stem, picture),
        ("populations", "add", "set", picture),
        partial(each.post, "populations", picture, template="set", name=picture.stem),
    )
    each.time(
        "populations search",
        f"the same, among {stored}",
        lambda r: r.populations.search("set", picture),
        ("populations", "search", "set", picture, "--json"),
        partial(each.post, "populations/search", picture, template="set"),
    )


def main(source):
    pictures = sorted(pictures_in(source / "test/images"), key=lambda file: file.stat().st_size)
    with interfaces() as each:
        usual, tiled = pictures[len(pictures) // 2], each.folder / f"tiled{pictures[0].suffix}"
        cv2.imwrite(str(tiled), np.tile(cv2.imread(str(usual)), (2, 5, 1)))
        each.local.templates.learn("set", source / "train/images", source / "train/masks")
        time_picture(each, usual, pictures, 20)
        time_picture(each, tiled, pictures, 200)
        for count in (12, 120):
            time_learning(each, source, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
