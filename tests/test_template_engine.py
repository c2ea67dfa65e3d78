"""The mathematics of deformable templates, against plain statements of it."""

import cv2
import numpy as np
import pytest
from harness import png

from shapestream.cli.demo.cells import slide
from shapestream.common.errors import BadInput
from shapestream.common.lessons import gather_examples
from shapestream.common.populations import Comparison
from shapestream.common.templates import label_image
from shapestream.engine.outlines.scene import signed_area
from shapestream.engine.templates import network, pipeline, populations, silhouettes, tree
from shapestream.engine.templates.instances import instantiate, sample_parameters
from shapestream.engine.templates.masks import read_labels
from shapestream.engine.templates.shape_learning import polygon_boundaries
from shapestream.engine.templates.template import Template

TURN = np.linspace(0, 2 * np.pi, 120, endpoint=False)


def oval(length, width, at=0j, angle=0.0, ripple=0.0):
    points = (length * np.cos(TURN) + 1j * width * np.sin(TURN)) / 2
    points = points * (1 + ripple * np.sin(15 * TURN)) * np.exp(1j * angle) + at
    return np.column_stack([points.real, points.imag])


def painted(*outlines):
    """Light objects on a dark ground, 320 x 240."""
    fine = np.full((8 * 240, 8 * 320), 30, np.uint8)
    for outline in outlines:
        cv2.fillPoly(fine, [np.rint(8 * outline + 3.5).astype(np.int32)], 220)
    return cv2.resize(fine, (320, 240), interpolation=cv2.INTER_AREA)


def from_the_left(census):
    return sorted(census.objects, key=lambda each: each.center[0])


@pytest.fixture(scope="module")
def cell():
    return pipeline.learn_outline("cell", oval(1.2, 1))


@pytest.fixture(scope="module")
def rod():
    return pipeline.learn_outline("rod", oval(8, 1))


def test_moments_are_the_pixels_and_ignore_pose():
    shape = oval(3, 1.6) + np.outer(np.cos(2 * TURN), (0.2, 0.3))
    posed = 40 * shape @ np.array([[0.6, 0.8], [0.8, -0.6]]) + (100, 110)  # mirrored too
    found = silhouettes.describe_polygons(np.array([shape, posed]))
    assert found.moments[0] == pytest.approx(found.moments[1], abs=1e-9)
    pixels = np.argwhere(painted(posed) > 125)[:, ::-1]
    x, y = np.linalg.solve(found.frames[1, :, :2], (pixels - found.frames[1, :, 2]).T)
    plain = [np.mean(x**a * y**b) for a, b in silhouettes.POWERS]
    assert found.moments[1, :-1] == pytest.approx(plain, abs=0.02)


def test_the_area_cost_of_a_model_inside_its_region_is_their_ratio():
    region = oval(2, 1.5)[None]
    regions = silhouettes.describe_polygons(region)
    assert silhouettes.area_costs(regions, region) == pytest.approx(1)
    assert silhouettes.area_costs(regions, 0.8 * region) == pytest.approx(1 / 0.64, rel=0.02)


def test_stretching_and_bending_keep_the_area(rod):
    model = rod.fitter.model
    parameters = np.zeros((20, len(model.center)))
    parameters[:, [0, 2]] = np.random.default_rng(0).uniform(-1, 1, (20, 2)) * (0.5, 3)
    assert [signed_area(each) for each in model.outlines(parameters)] == pytest.approx(
        np.ones(20), 0.02
    )


@pytest.mark.parametrize("name", ["cell", "rod"])
def test_the_tree_is_as_good_as_brute_force(name, request):
    model, index, instances = request.getfixturevalue(name).fitter
    parameters = sample_parameters(model, 200, np.random.default_rng(1))
    _, regions = instantiate(model, parameters)
    least = tree.cheapest(instances, regions).costs.mean()
    assert tree.search(index, instances, regions).costs.mean() < 1.002 * least


def test_refinement_closes_most_of_the_gap_between_instances(rod):
    model = rod.fitter.model
    outlines = model.outlines(sample_parameters(model, 200, np.random.default_rng(1)))
    looked_up, refined = (
        rod.fitter.fit(polygon_boundaries(outlines), n).area_costs.mean() for n in (0, 2)
    )
    assert refined - 1 < (looked_up - 1) / 2


def test_the_networks_gradient_is_the_slope_of_its_loss():
    rng = np.random.default_rng(0)
    layers = network.initial_layers(4, 4, rng)
    inputs, slope = rng.standard_normal((2, 1, 32, 32, 4), np.float32)
    tape = []
    network.forward(layers, inputs, tape)
    for layer, gradient in zip(layers, network.backward(layers, tape, slope), strict=True):
        step, losses = 0.003 * gradient / np.linalg.norm(gradient), []
        for move in (step, -2 * step):
            layer += move
            losses.append((network.forward(layers, inputs) * slope).sum(dtype=float))
        layer += step
        assert (losses[0] - losses[1]) / 2 == pytest.approx((gradient * step).sum(), rel=0.05)


def test_overlapping_objects_get_whole_outlines_and_debris_is_left_out(cell):
    pair = oval(56, 48, 110 + 100j), oval(56, 48, 156 + 104j)
    picture = painted(
        oval(56, 48, 8 + 180j), *pair, oval(5, 4, 250 + 40j), oval(56, 48, 260 + 170j)
    )
    cut, *whole = from_the_left(pipeline.detect(picture, [cell]))
    assert [each.on_border for each in (cut, *whole)] == [True, False, False, False]
    for found in whole:
        assert found.sizes == pytest.approx((np.pi * 28 * 24, 56, 48), rel=0.05)
    assert whole[0].outline[:, 0].max() > whole[1].outline[:, 0].min() + 4


def test_length_follows_the_spine(rod):
    x, y = oval(150, 18).T
    bent = (70 + y) * np.exp(1j * x / 70) + 120 + 120j
    (found,) = pipeline.detect(painted(np.column_stack([bent.real, bent.imag])), [rod]).objects
    assert (found.length, found.width) == pytest.approx((150, 18), rel=0.07)
    assert abs(found.parameters["bend"]) == pytest.approx(150 / 70, rel=0.15)


def test_equal_ovals_get_equal_parameters_and_a_ragged_edge_shows(cell):
    ovals = [oval(46, 36, 32 + 52 * n + 60j + 40j * (n % 3), n / 2) for n in range(5)]
    *smooth, ragged = from_the_left(
        pipeline.detect(painted(*ovals, oval(46, 36, 290 + 180j, ripple=0.06)), [cell])
    )
    assert np.ptp([each.parameters["stretch"] for each in smooth]) < 0.06
    assert ragged.roughness > 3 * max(each.roughness for each in smooth)


def test_of_rival_templates_the_better_fit_wins(cell, rod):
    picture = painted(oval(40, 34, 60 + 120j), oval(110, 14, 200 + 120j, 1))
    found = from_the_left(pipeline.detect(picture, [rod, cell]))
    assert [each.template for each in found] == ["cell", "rod"]


def test_measuring_a_mask_gives_back_its_labels(cell):
    labels = slide(3).labels
    assert np.array_equal(label_image(pipeline.measure(labels, cell)), read_labels(labels))


def test_pictures_alone_teach_a_template_that_survives_storage():
    examples = gather_examples({str(seed): slide(seed).pixels for seed in range(3)}, None)
    learned, crowded = pipeline.learn("cells", examples, steps=150), slide(11, count=70)
    data = learned.to_bytes()
    before, after = (
        label_image(pipeline.detect(crowded.pixels, [t]))
        for t in (learned, Template.from_bytes(data))
    )
    assert np.array_equal(before, after) and after.max() == pytest.approx(
        crowded.labels.max(), rel=0.1
    )
    with pytest.raises(BadInput, match="damaged"):
        Template.from_bytes(data[: len(data) // 2])


@pytest.mark.parametrize(
    "saved",
    [
        lambda labels: png(labels * 1000),
        lambda labels: labels.astype(np.float32),
        lambda labels: png(np.dstack([labels * 60, labels % 2 * 255, labels]).astype(np.uint8)),
        lambda labels: png(np.where(labels, 0, 255).astype(np.uint8)),
        lambda labels: cv2.imencode(".jpg", np.where(labels, 255, 0).astype(np.uint8))[1].tobytes(),
    ],
    ids=["16 bits", "floats", "colors", "black on white", "JPEG"],
)
def test_masks_are_read_as_people_save_them(saved):
    labels = sum(n * (painted(oval(50, 40, 80 * n + 90j)) > 125) for n in (1, 2, 3)).astype(
        np.uint16
    )
    read = read_labels(saved(labels))
    assert read.max() == 3 and np.unique(read * 4 + labels).size == 4


@pytest.mark.parametrize("metric", populations.METRICS)
def test_distances_run_from_equal_to_disjoint(metric):
    distance = populations.METRICS[metric]
    p, q = np.random.default_rng(0).dirichlet(np.ones(6), (2, 50))
    assert distance(p, p) == pytest.approx(0, abs=1e-6)
    assert distance(p, q) == pytest.approx(distance(q, p))
    assert distance(np.eye(6)[0], np.eye(6)[1]) == 1


def test_a_value_is_shared_between_its_two_nearest_bins():
    values, counts = np.array([[-5], [0.25], [2], [9]]), np.array([2, 2])
    found = populations.histograms(values, counts, np.array([[0.0, 1, 2]]))
    assert found[:, 0].tolist() == [[0.875, 0.125, 0], [0, 0, 1]]
    same = np.ones((3, len(populations.MEASURES)))
    assert populations.rank(same, {"a": same}, [], Comparison(["area"]))[2][0].distance == 0
