"""Recognition in real photos, from one enrolled photo an object.

The first, third, fifth... photo of each set helped to choose the settings; the others did not.
"""

import numpy as np
import support
from support import answered, show, truth

from shapestream.engine.local import Local


def single_objects(local, folder, label):
    photos = truth(folder)
    results, times = answered(local, list(photos))
    right, first, wrong = np.array(
        [
            (
                any(o.id == id for o in result.objects),
                any(o.candidates and o.candidates[0].id == id for o in result.objects),
                any(o.id not in (id, None) for o in result.objects),
            )
            for result, [id] in zip(results, photos.values(), strict=True)
        ]
    ).T
    return [
        {
            "set": label,
            "photos": f"{len(right[part])} ({name})",
            "right %": 100 * right[part].mean(),
            "first candidate %": 100 * first[part].mean(),
            "wrong %": 100 * wrong[part].mean(),
            "CPU ms": np.median(times[part]),
        }
        for name, part in (("all", np.s_[:]), ("untuned", np.s_[1::2]))
    ]


def main():
    data = support.arguments(__doc__).shared / "data"
    with support.scratch() as scratch:
        rows = []
        for name in ("tools", "desk"):
            with Local(scratch / name) as local:
                local.enroll(data / name / "enroll")
                rows += single_objects(local, data / name / "photos", name)
                local.enroll(data / "mpeg7")
                rows += single_objects(local, data / name / "photos", f"{name} + mpeg7")
        show("One object a photo", rows)

        with Local(scratch / "jigsaw") as local:
            local.enroll(data / "jigsaw/enroll")
            photos = truth(data / "jigsaw/photos")
            results, times = answered(local, list(photos))
        pairs = zip(results, photos.values(), strict=True)
        named = [id in {o.id for o in result.objects} for result, ids in pairs for id in ids]
        show("Jigsaw tables", [{"listed": len(named), "named": sum(named), "ms": np.median(times)}])

        rows = []
        for number, clips in ((8, 3), (9, 4)):
            with Local(scratch / f"clips-{number}") as local:
                local.enroll(data / f"circlips/Dst{number}.bmp")
                objects = local.recognize(data / f"circlips/Src{number}.bmp").objects
            named = sum(found.id is not None for found in objects)
            rows.append({"clips": clips, "named": named, "unknown": len(objects) - named})
        show("Circlips beside washers", rows)


if __name__ == "__main__":
    main()
