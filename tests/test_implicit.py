"""The polynomial toolkit, against plain statements of its mathematics."""

import pickle

import numpy as np
import pytest
import trimesh
from numpy.polynomial import chebyshev, polynomial
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group

from shapestream.common.catalog import Upload
from shapestream.common.errors import BadInput
from shapestream.common.inputs import Contour
from shapestream.common.shapes import Shape
from shapestream.common.solids import Cloud, Mesh
from shapestream.engine.implicit import pim
from shapestream.engine.implicit.equations import OFFSET, RIDGE
from shapestream.engine.implicit.files import read_data
from shapestream.engine.implicit.fitting import fit
from shapestream.engine.implicit.invariants import affine_invariants, euclidean_invariants
from shapestream.engine.implicit.meshes import mesh_file, read_surface
from shapestream.engine.implicit.nearest import nearest
from shapestream.engine.implicit.normals import cloud_normals
from shapestream.engine.implicit.patches import maximal_patches
from shapestream.engine.implicit.plots import plot_fits, plot_patches
from shapestream.engine.implicit.samples import oriented_points, sample_mesh
from shapestream.engine.implicit.zero_sets import zero_curves, zero_surface


def circle(radius, count=200):
    angles = np.arange(count) * 2 * np.pi / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def blob(count=400):
    angles = np.arange(count) * 2 * np.pi / count
    radii = 100 + 25 * np.cos(3 * angles) + 10 * np.sin(2 * angles + 1) + 6 * np.sin(5 * angles)
    return circle(1, count) * radii[:, None] * (1.3, 1)


def mesh_of(made):
    return Mesh(np.array(made.vertices), np.array(made.faces))


def pear():
    ball = trimesh.creation.icosphere(3)
    x, y, z = ball.vertices.T
    return Mesh(
        np.column_stack([3 * x, y * (2 + x / 2), z + 0.4 * x * x + 0.3 * x * y]), ball.faces
    )


def cloud_in(dimension):
    data = Contour(blob()) if dimension == 2 else sample_mesh(pear(), 1000)
    return Cloud(*oriented_points(data)[:2])


def moved(points, pose):
    return points @ pose[:, :-1].T + pose[:, -1]


def random_pose(seed, dimension, slanted=False):
    rng = np.random.default_rng(seed)
    linear = ortho_group.rvs(dimension, random_state=rng)
    if slanted:
        linear = linear * rng.uniform(0.5, 3, dimension) @ ortho_group.rvs(dimension, 1, rng)
    return np.column_stack([linear, rng.normal(0, 300, dimension)])


both_dimensions = pytest.mark.parametrize("dimension", [2, 3])


@both_dimensions
@pytest.mark.parametrize("degree", [1, 4, 7])
def test_fit_is_the_least_squares_solution(dimension, degree):
    cloud = cloud_in(dimension)
    found = fit(cloud, degree).polynomial
    offset = OFFSET * np.sqrt(cloud.points.var(axis=0).sum())
    levels = np.concatenate([cloud.points + side * offset * cloud.normals for side in (-1, 0, 1)])
    vander = chebyshev.chebvander2d if dimension == 2 else chebyshev.chebvander3d
    degrees = np.indices((degree + 1,) * dimension).sum(axis=0).ravel()
    design = vander(*moved(levels, found.frame).T, [degree] * dimension)[:, degrees <= degree]
    ridge = np.diag(np.sqrt(RIDGE * len(cloud.points)) * (1 + degrees[degrees <= degree]))
    targets = np.r_[np.repeat([-offset, 0, offset], len(cloud.points)), np.zeros(len(ridge))]
    solution = np.linalg.lstsq(np.vstack([design, ridge]), targets)[0]
    assert found(levels) == pytest.approx(design @ solution, abs=1e-6 * offset)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), (1, 1e8), (1e6, 0)])
def test_degree_18_is_accurate_in_any_units(scale, shift):
    assert fit(Contour(blob() * scale + shift), 18).error < 0.1 * scale


@pytest.mark.parametrize("step", [1, -1])
def test_a_fit_is_the_signed_distance_whichever_way_the_curve_runs(step):
    found = pickle.loads(pickle.dumps(fit(Contour(circle(50)[::step]), 6).polynomial))
    assert found([[49, 0], [0, 50], [-51, 0]]) == pytest.approx([-1, 0, 1], abs=0.03)


def test_the_automatic_degree_follows_the_shape_and_not_its_noise():
    noise = np.random.default_rng(0).normal(0, 1, (400, 2))
    assert fit(Contour(circle(50) * (2, 1))).polynomial.degree == 2
    assert fit(Contour(circle(50, 400) * (2, 1) + noise)).polynomial.degree == 2
    assert fit(mesh_of(trimesh.creation.icosphere(3))).polynomial.degree == 2
    assert fit(Contour(blob())).error < 0.6


def test_a_shapes_hole_is_outside():
    washer = fit(Shape("washer", circle(50), (circle(20),)), 4)
    assert np.sign(washer.polynomial([[18, 0], [35, 0], [52, 0]])).tolist() == [1, -1, 1]
    radii = [np.hypot(*each.points.T).mean() for each in zero_curves(washer.polynomial)]
    assert radii == pytest.approx([50, 20], abs=0.3)


@both_dimensions
def test_gradient_and_monomials_agree_with_the_values(dimension):
    cloud = cloud_in(dimension)
    found, points = fit(cloud, 5).polynomial, 1.1 * cloud.points[:30]
    slopes = [
        (found(points + step) - found(points - step)) / 2e-5 for step in 1e-5 * np.eye(dimension)
    ]
    assert found.gradient(points) == pytest.approx(np.transpose(slopes), abs=1e-5)
    evaluate = polynomial.polyval2d if dimension == 2 else polynomial.polyval3d
    assert evaluate(*points.T, found.monomials()) == pytest.approx(found(points), abs=1e-7)


@both_dimensions
def test_fitting_moved_data_gives_the_moved_polynomial(dimension):
    cloud, pose = cloud_in(dimension), 7 * random_pose(1, dimension)
    there = Cloud(moved(cloud.points, pose), cloud.normals @ pose[:, :-1].T)
    expected = fit(cloud, 8).polynomial.transformed(pose)
    assert pim.distance(fit(there, 8).polynomial, expected, there.points + 1) < 1e-9


@both_dimensions
@pytest.mark.parametrize("degree", [3, 4, 6])
def test_invariants_survive_their_poses_and_tell_shapes_apart(dimension, degree):
    cloud = cloud_in(dimension)
    found = fit(cloud, degree).polynomial
    other = fit(Cloud(cloud.points + np.square(cloud.points) / np.ptp(cloud.points) / 2), degree)
    for invariants, slanted in ((euclidean_invariants, False), (affine_invariants, True)):
        expected = pytest.approx(invariants(found), rel=1e-3, abs=1e-6 * slanted)
        for seed in range(3):
            pose = random_pose(seed, dimension, slanted)
            # Taken from zero, the moved polynomial gets another frame and other coefficients.
            zero = 0 * fit(Cloud(moved(cloud.points[:200], pose)), degree).polynomial
            assert invariants(zero - found.transformed(pose)) == expected
        assert invariants(other.polynomial) != expected


def test_affine_fits_of_a_slanted_curve_share_their_invariants():
    seen = (blob(), moved(blob(), random_pose(3, 2, slanted=True)))
    first, second = (affine_invariants(fit(Contour(p), 4, affine=True).polynomial) for p in seen)
    assert first == pytest.approx(second, abs=1e-3)


def test_pim_is_the_squared_distance_between_curves_of_any_degrees():
    sparse = np.random.default_rng(0).permutation(circle(102, 20))
    assert pim.compare(
        fit(Contour(circle(100)), 6), fit(Cloud(sparse), 2)
    ).distance == pytest.approx(4, rel=0.05)


def test_pim_over_a_part_sees_only_that_part():
    part, whole = fit(Contour(blob()[:100], closed=False), 5), fit(Contour(blob()), 10)
    first, second, union = (pim.compare(part, whole, over) for over in ("first", "second", "union"))
    assert first.distance < 0.5 and second.distance > 1000
    assert union.distance == pytest.approx((first.distance + 4 * second.distance) / 5)
    assert first.distance == pytest.approx(
        first.first_norm + first.second_norm - 2 * first.inner_product
    )


def test_an_open_curves_side_does_not_count():
    cloud = cloud_in(2)
    sides = [fit(Cloud(cloud.points[:150], side * cloud.normals[:150]), 4) for side in (1, -1)]
    assert pim.compare(*sides).distance < 1e-12


@both_dimensions
def test_a_decomposition_adds_up_and_its_remainder_is_orthogonal(dimension):
    cloud = cloud_in(dimension)
    whole, *onto = (fit(Cloud(cloud.points[: 400 - 40 * d]), d).polynomial for d in (4, 2, 5))
    found, points = pim.decompose(whole, onto, cloud.points), cloud.points
    total = found.remainder(points) + found.weights @ [each(points) for each in onto]
    assert total == pytest.approx(whole(points), abs=1e-7)
    assert [pim.inner_product(found.remainder, each, points) for each in onto] == pytest.approx(
        [0, 0], abs=1e-6
    )


def test_estimated_normals_point_outward_on_a_torus():
    cloud = sample_mesh(mesh_of(trimesh.creation.torus(3, 1)), 3000)
    noisy = cloud.points + np.random.default_rng(0).normal(0, 0.02, cloud.points.shape)
    assert (cloud_normals(noisy) * cloud.normals).sum(axis=1).min() > 0.7


@pytest.mark.parametrize("flipped", [slice(0), slice(None), slice(None, None, 2)])
@pytest.mark.parametrize("mirror", [1, -1])
def test_a_surfaces_zero_set_is_its_mesh_however_it_was_wound(flipped, mirror):
    torus = trimesh.creation.torus(3, 1)
    faces = np.array(torus.faces)
    faces[flipped] = faces[flipped, ::-1]
    found = fit(Mesh(torus.vertices, faces), 4)
    mesh = zero_surface(found.polynomial.transformed(np.eye(3, 4) * mirror), found.points, 48)
    made = trimesh.Trimesh(mesh.vertices, mesh.faces)
    assert made.is_watertight and made.volume == pytest.approx(torus.volume, rel=0.02)


def test_zero_curves_leave_out_what_is_far_from_the_data():
    found = fit(Contour(blob()), 18)
    (curve,) = zero_curves(found.polynomial, found.points)
    assert curve.closed and cdist(curve.points, blob(4000)).min(axis=1).max() < 0.5
    assert len(zero_curves(found.polynomial)) > 1


def test_curve_patches_are_the_same_at_any_pose_and_grow_with_the_degree():
    wavy = circle(1, 400) * (100 + 25 * np.cos(np.arange(400) * np.pi / 200 * 7))[:, None]

    def lengths(points, degree):
        return [len(patch.indices) for patch in maximal_patches(Contour(points), degree, 6)]

    assert lengths(wavy, 4) == lengths(moved(wavy, 0.01 * random_pose(0, 2)), 4)
    assert 30 < max(lengths(wavy, 4)) < min(lengths(wavy, 6)) < 400


def test_a_surface_patch_stops_where_its_polynomial_fails():
    cube = sample_mesh(mesh_of(trimesh.creation.box((2, 2, 2))), 3000)
    start = int(np.linalg.norm(cube.points - (0, 0, 1), axis=1).argmin())
    (flat,) = maximal_patches(cube, 1, [start])
    assert 350 < len(flat.indices) < 600 and np.mean(flat.fit.points[:, 2] > 0.999) > 0.85
    assert (plot_patches([flat], cube.points) != 255).any()


def test_a_plot_shows_the_curve_where_it_is():
    pixels = plot_fits(fit(Contour(circle(50)), 2), side=200)
    radii = np.linalg.norm(np.argwhere(pixels.min(axis=2) < 100) - 100, axis=1)
    assert len(radii) > 500 and radii == pytest.approx(85, abs=2.5)


@both_dimensions
def test_nearest_matches_an_exhaustive_search(dimension):
    points, queries = np.random.default_rng(0).normal(size=(2, 700, dimension))
    distances = cdist(queries, points)
    found = distances[np.arange(700), nearest(points, queries)]
    assert found == pytest.approx(distances.min(axis=1), rel=1e-3)


FLAT = np.array([[0, 0, 0], [1, 0, 1], [0, 1, 0], [1, 1, 1]])


@pytest.mark.parametrize(
    ("data", "degree", "cause"),
    [
        (Contour(np.empty((0, 2))), 2, "no points"),
        (Contour(blob()[:2]), 1, "too few"),
        (Contour(np.tile(blob()[::40], (9, 1))), 4, "degree 4: it needs 15 .* are 10"),
        (Contour(np.outer(range(50), (0.3, 0.7)) + 1e4), 2, "collinear"),
        (Cloud(np.outer(range(50), (1, 2, 3))), 2, "collinear"),
        (Cloud(np.full((50, 2), 0.1)), 2, "all the same"),
        (Contour(np.r_[blob(), [[np.nan, 0]]]), 2, "NaN"),
        (Contour([[0, 1], [2]]), 2, "rows of numbers"),
        (Cloud(blob(), np.zeros((400, 2))), 2, "normal is zero"),
        (Mesh(np.empty((0, 3)), np.empty((0, 3), int)), 2, "empty"),
        (Mesh(FLAT, np.array([[0, 1, 2], [1, 3, 2]])), 2, "flat"),
        (Mesh(np.eye(4, 3), np.array([[0, 1, 9]])), 2, "names a vertex"),
        (Contour(blob()), 19, "from 1 to 18"),
        (Contour(blob()), 0, "from 1 to 18"),
    ],
)
def test_degenerate_data_is_refused_with_its_cause(data, degree, cause):
    with pytest.raises(BadInput, match=cause):
        fit(data, degree)


@pytest.mark.parametrize("suffix", [".ply", ".OBJ", ".stl", ".off", ".glb"])
def test_a_mesh_survives_each_format(suffix):
    data = mesh_file(pear(), suffix)
    mesh = read_data(Upload(f"pear{suffix}", data))
    assert mesh.vertices[mesh.faces] == pytest.approx(pear().vertices[pear().faces], abs=1e-6)
    with pytest.raises(BadInput, match=r"not valid|empty"):
        read_surface(f"pear{suffix}", data[:50])


def test_the_parts_of_a_scene_keep_their_places():
    scene = trimesh.Scene()
    for x in (0, 5):
        place = trimesh.transformations.translation_matrix((x, 0, 0))
        scene.add_geometry(trimesh.creation.box(), transform=place)
    assert np.ptp(read_surface("two.glb", scene.export(file_type="glb")).vertices[:, 0]) == 6


def test_an_obj_may_have_quads_materials_and_latin_1():
    text = (
        "\ufeff".encode() + b"v 0 0 0\r\n# pi\xe8ce\r\nmtllib gone.mtl\r\n"
        b"v 1 0 0\r\nv 1 1 0\r\nv 0 1 1\r\nusemtl a\r\nf 1 2 3 4\r\n"
    )
    assert read_surface("a.obj", text).faces.shape == (2, 3)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 -5.5 6\n",
        "1,5\t2\t3\n4\t-5,5\t6\n",
        '"x","y","z"\n"1.5","2","3"\n"4","\u22125.5","6"\n',
        "z,note,Y (mm),X (mm)\n3,a b,2,1.5\n6,,-5.5,4\n,,,\n",
        ",x,y,z\n0,1.5,2,3\n1,4,-5.5,6\n",
        ",0,1,2\n0,1.5,2,3\n1,4,-5.5,6\n",
        " \tLabel\tX\tY\tZ\n1\tmy part\t1.5\t2\t3\n2\t\t4\t-5.5\t6\n",
        "//X Y Z Intensity\n2\n1.5 2 3 9\n4 -5.5 6 9\n",
        "Scan 7, left side\nid;x;y;z\n;mm;mm;mm\n1;1,5;2;3\n2;4;-5,5;6\n",
        "\ufeffx,y,z\r\n1.5,2,3\r\n4,-5.5,6\r\n",
        "1.5, 2, 3\n4, -5.5, 6",
        "x;y;z\n1,5;2;3\n4;-5,5;6\n",
        "2\n1.5\t2\t3\t255\t0\t0\nnan nan nan 0 0 0\n\n4\t-5.5\t6\t0\t9\t9\n",
    ],
)
def test_tables_of_points_as_people_save_them(text):
    cloud = read_surface("scan.xyz", text.encode())
    assert cloud.points.tolist() == [[1.5, 2, 3], [4, -5.5, 6]] and cloud.normals is None


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"x,y\nn/a,2\n3,4\n", "line 2 .*'n/a'"),
        (b"x,y,z\n1,2,3\n\n4,,6\n", "line 4 "),
        (b'x,y\n"1,105",2\n', "line 2 .*'1,105'"),
        (b"1 2 3\n4 5\n", "line 2 .*columns"),
        (b'"x" "y"\n"1" 5 6\n', "more columns than the heading"),
        ("1 2 3\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_doubtful_table_is_refused_at_its_line(data, cause):
    with pytest.raises(BadInput, match=cause):
        read_surface("points.csv", data)


def test_a_plys_comments_may_be_in_latin_1():
    box = trimesh.creation.box()
    data = box.export(file_type="ply").replace(b"comment ", b"comment pi\xe8ce ")
    assert b"\xe8ce" in data and np.array_equal(read_surface("a.ply", data).vertices, box.vertices)
