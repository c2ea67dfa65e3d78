"""Wall time of enrolling and recognizing through each interface, and on ten times the input."""

import json
from functools import partial

import support
from interfaces import interfaces

# isort: split
import cv2
import numpy as np
from harness import random_part

from shapestream.client import Contour, ContourBatch, Source

TENFOLD = 10**0.5


def enlarged(file, folder):
    larger = folder / f"large-{file.name}"
    cv2.imwrite(str(larger), cv2.resize(cv2.imread(str(file)), None, fx=TENFOLD, fy=TENFOLD))
    return larger


def sized(file):
    height, width = cv2.imread(str(file)).shape[:2]
    return f"{width}x{height}"


def drawing(file, parts):
    polygons = (
        " ".join(f"{x + 300 * place:.2f},{y:.2f}" for x, y in part.outline)
        for place, part in enumerate(parts)
    )
    body = "".join(f'<polygon points="{points}"/>' for points in polygons)
    file.write_text(f'<svg xmlns="http://www.w3.org/2000/svg">{body}</svg>')
    return file


def outlines(file, parts):
    lines = (json.dumps({"id": p.id, "outline": p.outline.round(2).tolist()}) for p in parts)
    file.write_text("\n".join(lines))
    return file


def video(file, frame, count):
    """The frame's parts drift to the right and back."""
    pixels = cv2.imread(str(frame))
    size = pixels.shape[1::-1]
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 30, size)
    for number in range(count):
        shift = np.array([[1, 0, 12 * np.sin(number / 9)], [0, 1, 0]])
        writer.write(cv2.warpAffine(pixels, shift, size, borderMode=cv2.BORDER_REPLICATE))
    writer.release()
    return file


def time_enrolling(each, kind, given, file):
    ids = each.client.enroll(file)
    undo = partial(each.client.remove, *ids)
    page = partial(each.post, "shapes", file, name=file.name)
    each.time(f"enroll {kind}", given, lambda r: r.enroll(file), ("enroll", file), page, undo=undo)
    undo()


def time_picture(each, kind, file):
    with each.page_stream(track=False) as send:
        command, page = ("recognize", file, "--json"), partial(send, file)
        each.time(f"recognize {kind}", sized(file), lambda r: r.recognize(file), command, page)


def time_video(each, file, count):
    def watch(recognizer):
        with Source(str(file)) as source:
            assert sum(1 for _ in recognizer.stream(source)) == count

    each.time("recognize video", f"{count} frames of 720p", watch, ("recognize", file, "--json"))


def time_contours(each, rings):
    batch = ContourBatch([Contour(ring + 2000 * place) for place, ring in enumerate(rings)])
    each.time("recognize contours", f"{len(rings)}", lambda r: r.recognize(batch), None)


def main():
    args = support.arguments(__doc__)
    catalog, tools = args.shared / "data/mpeg7", args.shared / "data/tools"
    random = np.random.default_rng(args.seed)
    with interfaces() as each:
        folder = each.folder
        ids = each.client.enroll(catalog, tools / "enroll")
        (frame,) = support.scenes(args, catalog, folder / "plain", "plain", 1)
        (table,) = support.scenes(args, catalog, folder / "table", "table", 6)
        photo = random.choice(sorted(support.truth(tools / "photos")))
        for file in (frame, enlarged(frame, folder)):
            time_enrolling(each, "a picture", sized(file), file)
            time_picture(each, "a frame", file)
        for file in (photo, enlarged(photo, folder)):
            time_picture(each, "a photo", file)
        for times in (1, 10):
            parts = [random_part(args.seed + number) for number in range(100 * times)]
            sheet = drawing(folder / "sheet.svg", parts[: 3 * times])
            time_enrolling(each, "a drawing", f"{3 * times} parts", sheet)
            time_enrolling(each, "outlines", f"{len(parts)}", outlines(folder / "a.jsonl", parts))
            time_contours(each, [each.local.get(id).outline for id in random.choice(ids, times)])
            time_video(each, video(folder / "belt.mp4", table, 30 * times), 30 * times)


if __name__ == "__main__":
    main()
