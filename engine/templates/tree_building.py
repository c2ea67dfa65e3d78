"""Builds the instance tree of a shape model."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

from shapestream.common.arrays import Array
from shapestream.engine.templates.instances import Instances, instantiate, sample_parameters
from shapestream.engine.templates.network import Muon
from shapestream.engine.templates.silhouettes import Silhouettes
from shapestream.engine.templates.tree import Tree
from shapestream.engine.templates.warps import ShapeModel

INSTANCES = 2000
_KEY_SIZE, _LEAF_SIZE, _NEIGHBORS, _UNITS = 12, 64, 8, 16
_PAIRS, _STEPS = 1024, 120  # for each leaf's network


def build_tree(model: ShapeModel, rng: np.random.Generator) -> tuple[Tree, Instances]:
    parameters = sample_parameters(model, INSTANCES * 5 // 4, rng)
    parameters[0] = model.center
    _, shapes = instantiate(model, parameters)
    projection = _key_projection(shapes)
    keys = shapes.moments @ projection
    kept = _least_redundant(keys, INSTANCES)
    parameters, keys = parameters[kept], keys[kept]

    planes, children, neighbors, leaves = _split(keys)
    order = np.concatenate(leaves)
    starts = np.cumsum([0, *map(len, leaves)])
    instances, _ = instantiate(model, parameters[order])
    keys = keys[order]
    _, queries = instantiate(model, sample_parameters(model, 2 * INSTANCES, rng))
    hidden, output = _train_leaves(keys, starts, instances, queries, projection, rng)
    leaf_of = np.repeat(np.arange(len(leaves)), np.diff(starts))
    activations = np.einsum("nd,ndu->nu", keys, hidden[leaf_of, :-1]).astype(np.float32)

    gaps = distance.pdist(keys)
    cophenetic = np.array(hierarchy.cophenet(hierarchy.ward(gaps), gaps)[0])
    neighbors = np.argsort(order)[neighbors]
    tree = Tree(
        projection,
        keys,
        planes,
        children,
        neighbors,
        starts,
        hidden,
        output,
        activations,
        cophenetic,
    )
    return tree, instances


def _key_projection(shapes: Silhouettes) -> Array:
    """Weigh the moments by how much of the bitmap each explains."""
    pixels = np.unpackbits(shapes.bitmaps[:, ::2].copy().view(np.uint8), axis=1)[:, ::2]
    deviation = shapes.moments.std(axis=0) + 1e-3
    standard = (shapes.moments - shapes.moments.mean(axis=0)) / deviation
    covariance = standard.T @ standard / len(standard) + 1e-2 * np.eye(len(deviation))
    effects = np.linalg.solve(covariance, standard.T @ pixels / len(standard))
    axes, strengths, _ = np.linalg.svd(effects, full_matrices=False)
    projection = (axes * strengths)[:, :_KEY_SIZE] / deviation[:, None]
    return projection / np.linalg.norm((shapes.moments @ projection).std(axis=0))


def _least_redundant(keys: Array, count: int) -> Array:
    """Drop the instances that lie nearest to an earlier one."""
    gaps = distance.cdist(keys, keys)
    gaps[~np.tri(len(keys), k=-1, dtype=bool)] = np.inf
    return np.argsort(-gaps.min(axis=1))[:count]


def _split(keys: Array) -> tuple[Array, Array, Array, list[Array]]:
    """The nodes' planes, children and neighbor subsets, and the leaves' members."""
    planes: list[Array] = []
    children: list[list[int]] = []
    neighbors: list[Array] = []
    leaves: list[Array] = []

    def grow(members: Array) -> int:
        if len(members) > _LEAF_SIZE:
            own = keys[members]
            plane = _discriminant(own, hierarchy.fcluster(hierarchy.ward(own), 2, "maxclust") == 2)
            sides = own @ plane[:-1] + plane[-1]
            if sides.min() <= 0 < sides.max():
                node = len(planes)
                planes.append(plane)
                neighbors.append(members[np.argsort(np.abs(sides))[:_NEIGHBORS]])
                children.append([])
                # Instances that the plane misplaces move to the side that a search would take.
                children[node] += [grow(members[sides <= 0]), grow(members[sides > 0])]
                return node
        leaves.append(members)
        return -len(leaves)

    grow(np.arange(len(keys)))
    return np.array(planes), np.array(children), np.array(neighbors), leaves


def _discriminant(keys: Array, second: Array) -> Array:
    """Fisher's plane between two clusters, regularized so that distance to it stays meaningful."""
    means = np.array([keys[~second].mean(axis=0), keys[second].mean(axis=0)])
    scatter = np.cov((keys - means[second.astype(int)]).T)
    normal = np.linalg.solve(
        scatter + np.trace(scatter) * np.eye(len(scatter)), means[1] - means[0]
    )
    normal /= np.linalg.norm(normal)
    return np.append(normal, -normal @ means.mean(axis=0))


def _train_leaves(
    keys: Array,
    starts: Array,
    instances: Instances,
    queries: Silhouettes,
    projection: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """For each leaf, a network from two keys' difference to their E_area. All train at once."""
    query_keys = queries.moments @ projection
    count = len(starts) - 1
    centers = np.add.reduceat(keys, starts[:-1]) / np.diff(starts)[:, None]
    nearby = np.argsort(distance.cdist(centers, query_keys), axis=1)[:, : _PAIRS // 2]
    asked = np.tile(rng.permuted(nearby, axis=1), 2)
    held = rng.integers(starts[:-1, None], starts[1:, None], (count, _PAIRS))
    shared = np.bitwise_count(queries.bitmaps[asked] & instances.bitmaps[held]).sum(axis=2) + 1.0
    areas = np.bitwise_count(queries.bitmaps).sum(axis=1)[asked] * instances.areas[held]
    costs = np.log(np.maximum(areas / shared**2, 1))[..., None]
    unit = costs.mean() + 1e-6
    costs = (costs / unit).astype(np.float32)

    def with_ones(x: Array) -> Array:
        return np.concatenate([x, np.ones_like(x[..., :1])], axis=-1)

    inputs = with_ones(query_keys[asked] - keys[held]).astype(np.float32)
    hidden = np.tile(np.eye(_KEY_SIZE + 1, _UNITS, dtype=np.float32), (count, 1, 1))
    hidden += rng.normal(0, 0.2, hidden.shape)
    output = np.full((count, _UNITS + 1, 1), 0.25, np.float32)
    optimizer = Muon([hidden, output])
    for step in range(_STEPS):
        batch = slice(step % 4, None, 4)
        lifted = inputs[:, batch] @ hidden
        active = with_ones(np.abs(lifted))
        error = (active @ output - costs[:, batch]) / (0.3 + costs[:, batch]) ** 2
        by_lifted = error * output[:, :-1].mT * np.sign(lifted)
        gradients = [inputs[:, batch].mT @ by_lifted, active.mT @ error]
        optimizer.step(gradients, 0.1 * (1 - step / _STEPS))
    return hidden, (output[..., 0] * unit).astype(np.float32)
