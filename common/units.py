"""Units of length."""

from shapestream.common.errors import BadInput

_UNITS = {
    ("mm", "millimeter", "millimetre"): 1.0,
    ("cm", "centimeter", "centimetre"): 10.0,
    ("m", "meter", "metre"): 1000.0,
    ("um", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"): 0.001,
    ("in", "inch", "inches"): 25.4,
    ("ft", "foot", "feet"): 304.8,
    ("mil", "thou"): 0.0254,
    ("pt", "point"): 25.4 / 72,
    ("pc", "pica"): 25.4 / 6,
}


def mm_per(unit: str) -> float:
    """The millimeters in one unit, such as "cm" or "inches"."""
    wanted = unit.strip().casefold()
    for (symbol, *words), millimeters in _UNITS.items():
        if wanted == symbol or wanted.removesuffix("s") in words or wanted in words:
            return millimeters
    raise BadInput(f"unknown unit {unit!r}; use one of {', '.join(names[0] for names in _UNITS)}")
