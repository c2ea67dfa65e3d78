"""`shapestream fit` and `compare`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from shapestream.cli.options import OWN_CATALOG, Catalog
from shapestream.cli.outputs import check_output, save, save_picture
from shapestream.cli.terminal import say, show, show_json
from shapestream.common.arrays import Array
from shapestream.common.errors import BadInput, naming
from shapestream.common.polynomials import Fit, Over, Polynomial
from shapestream.common.recognizer import Recognizer
from shapestream.common.solids import MESH_SUFFIXES

_POOR = 0.5  # a residual at which a fit rises only half as steeply as a distance


def fit(
    path: Annotated[str, Parameter(name="PATH")],
    /,
    *,
    degree: int | None = None,
    affine: bool = False,
    json: bool = False,
    plot: Path | None = None,
    patches: Path | None = None,
    mesh: Path | None = None,
    catalog: Catalog = OWN_CATALOG,
) -> None:
    """Fit a polynomial whose zero set is a curve or a surface.

    Parameters
    ----------
    path
        A picture or drawing of one shape, a mesh, or a table of 2D or 3D points.
    degree
        From 1 to 18. Default: the lowest that fits well.
    affine
        Make the fit follow any affine map of the data, and give its affine invariants.
    json
        Print the coefficients and the invariants too, as a line of JSON.
    plot
        A picture file in which to save the data and the zero set.
    patches
        A picture file in which to save 12 maximal patches, of that degree or else quartic.
    mesh
        A mesh file in which to save the zero set of a surface.
    """
    for picture in filter(None, (plot, patches)):
        check_output(picture, [path])
    if mesh:
        check_output(mesh, [path], MESH_SUFFIXES)
    with catalog.open() as recognizer:
        found = _fitted(recognizer, path, degree, affine)
    if json:
        show_json(_fields(path, found) | _details(found.polynomial, affine))
    else:
        show(_summary(path, found))
    if plot:
        _save_plot(plot, [path], found)
    if patches:
        _save_patches(patches, path, degree or 4)
    if mesh:
        _save_mesh(mesh, found)


def compare(
    first: Annotated[str, Parameter(name="FIRST")],
    second: Annotated[str, Parameter(name="SECOND")],
    /,
    *,
    degree: int | None = None,
    second_degree: int | None = None,
    over: Over = "union",
    json: bool = False,
    plot: Path | None = None,
    catalog: Catalog = OWN_CATALOG,
) -> None:
    """Measure how far two curves or surfaces differ where they lie, by their polynomials (PIM).

    Parameters
    ----------
    first
        Any file that `fit` takes.
    second
        Another, in the same coordinates.
    degree
        From 1 to 18. Default: for each, the lowest that fits well.
    second_degree
        Another degree for the second.
    over
        Whose points to compare over. Default: both files'.
    json
        Print a line of JSON.
    plot
        A picture file in which to save both fits.
    """
    paths, degrees = (first, second), (degree, degree if second_degree is None else second_degree)
    if plot:
        check_output(plot, paths)
    with catalog.open() as recognizer:
        ours, theirs = (_fitted(recognizer, *each) for each in zip(paths, degrees, strict=True))
        found = recognizer.compare(ours, theirs, over)
    if json:
        fits = {"first": _fields(first, ours), "second": _fields(second, theirs)}
        show_json(fits | {"over": over} | vars(found))
    else:
        show(_summary(first, ours))
        show(_summary(second, theirs))
        show(
            f"PIM distance {found.distance:.4g} (its root {found.distance**0.5:.4g}),"
            f" inner product {found.inner_product:.4g}, cosine {found.cosine:.4f}"
        )
    if max(ours.residual, theirs.residual) > _POOR:
        say("A fit is poor, so the distance understates the gap. A higher degree may help.")
    if plot:
        _save_plot(plot, list(paths), ours, theirs)


def _fitted(recognizer: Recognizer, path: str, degree: int | None, affine: bool = False) -> Fit:
    with naming(path):
        return recognizer.fit(path, degree, affine=affine)


def _summary(path: str, found: Fit) -> str:
    kind = "curve" if found.polynomial.dimension == 2 else "surface"
    return (
        f"{path}: a {kind} of degree {found.polynomial.degree}, on {len(found.points):,} points;"
        f" error {found.error:.3g}, residual {found.residual:.3g}"
    )


def _fields(path: str, found: Fit) -> dict[str, object]:
    return {
        "source": path,
        "dimension": found.polynomial.dimension,
        "degree": found.polynomial.degree,
        "points": len(found.points),
        "error": found.error,
        "residual": found.residual,
    }


def _details(polynomial: Polynomial, affine: bool) -> dict[str, object]:
    from shapestream.engine.implicit.invariants import affine_invariants, euclidean_invariants

    def if_any(invariants: Callable[[Polynomial], Array]) -> list[float] | None:
        try:
            return invariants(polynomial).tolist()
        except BadInput as error:
            say(f"No invariants: {error}")
            return None

    return {
        "coefficients": polynomial.coefficients.tolist(),
        "frame": polynomial.frame.tolist(),
        "invariants": if_any(affine_invariants if affine else euclidean_invariants),
    }


def _y_up(path: str) -> bool:
    return Path(path).suffix.lower() in (".dxf", ".csv", ".txt", ".xyz")


def _save_plot(file: Path, paths: list[str], *fits: Fit) -> None:
    from shapestream.engine.implicit.plots import plot_fits

    save_picture(file, plot_fits(*fits, y_up=all(map(_y_up, paths))))


def _save_patches(file: Path, path: str, degree: int) -> None:
    from shapestream.common.inputs import ReadOptions
    from shapestream.common.toolkit import gathered
    from shapestream.engine.implicit.patches import maximal_patches
    from shapestream.engine.implicit.plots import plot_patches
    from shapestream.engine.implicit.samples import oriented_points
    from shapestream.engine.implicit.tasks import data_of

    data = data_of(gathered(path), ReadOptions())
    found = maximal_patches(data, degree)
    save_picture(file, plot_patches(found, oriented_points(data)[0], y_up=_y_up(path)))


def _save_mesh(file: Path, found: Fit) -> None:
    from shapestream.engine.implicit.meshes import mesh_file
    from shapestream.engine.implicit.zero_sets import zero_surface

    if found.polynomial.dimension != 3:
        raise BadInput("--mesh saves a surface, and this is a curve; use --plot")
    save(file, mesh_file(zero_surface(found.polynomial, found.points), file.suffix))
