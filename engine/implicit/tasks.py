"""Fitting whatever a caller sends, as a task for a fitting worker."""

from shapestream.common.catalog import Upload
from shapestream.common.errors import BadInput
from shapestream.common.inputs import ContourBatch, ReadOptions
from shapestream.common.polynomials import Fit
from shapestream.common.solids import Cloud, Solid
from shapestream.common.toolkit import Geometry
from shapestream.engine.implicit.files import read_data
from shapestream.engine.implicit.fitting import fit
from shapestream.engine.implicit.samples import Data


def fit_geometry(given: Geometry, degree: int | None, affine: bool, read: ReadOptions) -> Fit:
    return fit(data_of(given, read), degree, affine=affine)


def data_of(given: Geometry, read: ReadOptions) -> Data:
    if isinstance(given, Upload):
        return read_data(given, read)
    if isinstance(given, ContourBatch):
        if len(given.contours) != 1:
            raise BadInput(f"a fit takes one contour, not {len(given.contours)}")
        return given.contours[0]
    return Cloud(given.points) if isinstance(given, Solid) else given
