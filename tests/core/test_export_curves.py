"""Binding and key reduction on random trees, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from posewright.core.export import binding
from posewright.core.export.gltf_data import GltfData, binary_chunk
from posewright.core.export.nodes import EulerAxes, NodeTree, Transforms
from posewright.core.export.reduce import node_curves
from posewright.core.math import quat
from support import random_rotations

ORDERS = ("XYZ", "ZXY", "YZX")


def scipy(rotations):
    return Rotation.from_quat(np.roll(rotations, -1, axis=-1))


def random_tree(rng, count=12):
    parents = [int(rng.integers(max(node - 3, 0), node)) if node else -1 for node in range(count)]
    scale = np.repeat(rng.uniform(0.8, 1.2, (count, 1)), 3, axis=1)
    default = Transforms(rng.normal(size=(count, 3)) * 0.15, random_rotations(rng, count), scale)
    turns = random_rotations(rng, count), random_rotations(rng, count)
    eulers = EulerAxes(*turns, [ORDERS[node % 3] for node in range(count)])
    return NodeTree([f"n{node}" for node in range(count)], parents, default, eulers)


def swaying(rng, tree, frames):
    """Node 1 stays at its default, node 2 is held elsewhere, and the top one also travels."""
    count, time = len(tree.names), np.arange(frames)[:, None, None] / 60
    waves = np.sin(time * rng.uniform(0.2, 3, (count, 3)) + rng.uniform(0, 6, (count, 3)))
    waves[:, 1], waves[:, 2] = 0, 0.3
    translation, scale = (
        np.tile(each, (frames, 1, 1)) for each in (tree.default.translation, tree.default.scale)
    )
    translation[:, 0] += time[:, 0] + 0.1 * waves[:, 0]
    return Transforms(translation, quat.mul(tree.default.rotation, quat.from_rotvec(waves)), scale)


def played(tree, curves, frames, as_angles):
    """Each node's world position, by SciPy's interpolation and composition."""
    at, found, places, turns, sizes = (
        np.arange(frames),
        {(c.node, c.path): c for c in curves},
        {},
        {},
        {},
    )

    def lerp(keys, values):
        return np.column_stack([np.interp(at, keys, column) for column in values[keys].T])

    places[-1], turns[-1], sizes[-1] = np.zeros(3), Rotation.identity(), 1.0
    for node, parent in enumerate(tree.parents):
        move, turn = tree.default.translation[node], scipy(tree.default.rotation[node])
        if curve := found.get((node, "translation")):
            move = lerp(curve.keys, curve.values)
        if (curve := found.get((node, "rotation"))) and as_angles:
            order, angles = tree.eulers.orders[node], tree.eulers.encode(node, curve.values)
            angles = lerp(curve.keys, angles)[:, ["XYZ".index(axis) for axis in order]]
            bare = Rotation.from_euler(order.lower(), angles)
            turn = scipy(tree.eulers.after[node]) * bare * scipy(tree.eulers.before[node])
        elif curve:
            keys = scipy(curve.values[curve.keys])
            turn = Slerp(curve.keys, keys)(at) if len(keys) > 1 else keys[0]
        places[node] = places[parent] + turns[parent].apply(move * sizes[parent])
        turns[node], sizes[node] = turns[parent] * turn, sizes[parent] * tree.default.scale[node, 0]
    return np.stack(
        [np.broadcast_to(places[n], (frames, 3)) for n in range(len(tree.names))], axis=1
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tolerance", [0, 0.001, 0.02])
def test_no_node_strays_past_the_tolerance(seed, tolerance):
    rng, frames = np.random.default_rng(seed), 600
    tree = random_tree(rng)
    motion = swaying(rng, tree, frames)
    curves, exact = node_curves(tree, motion, 1.0, tolerance), tree.world(motion.matrices())
    for as_angles in (False, True):
        apart = played(tree, curves, frames, as_angles) - exact[..., :3, 3]
        assert np.linalg.norm(apart, axis=-1).max() <= tolerance + 1e-9
    keys = {(curve.node, curve.path): len(curve.keys) for curve in curves}
    assert ((1, "rotation") in keys, keys.pop((2, "rotation"))) == (False, 1)
    assert {path for node, path in keys if node} == {"rotation"}
    share = np.mean(list(keys.values())) / frames
    assert share == 1 if not tolerance else share < (0.75 if tolerance < 0.01 else 0.25)


@pytest.mark.parametrize("seed", range(4))
def test_nodes_follow_parts_that_have_other_axes(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng)
    tree.default.scale[3, 1] *= -1
    motion, count = swaying(rng, tree, 5), len(tree.names)
    others = Transforms(
        rng.normal(size=(count + 1, 3)), random_rotations(rng, count + 1), np.ones((count + 1, 3))
    )
    *offsets, to_file = others.matrices()
    worlds = np.linalg.inv(to_file) @ tree.world(motion.matrices()) @ np.linalg.inv(offsets)
    nodes = np.where(np.arange(count) == 1, -1, np.arange(count))
    found = binding.pose_nodes(
        tree, binding.Binding(nodes, np.array(offsets), to_file, np.eye(4)), worlds
    )
    assert_allclose(found.matrices(), motion.matrices(), atol=1e-9)
    assert_allclose(found.scale, motion.scale, atol=1e-9)


def test_a_node_under_one_that_is_scaled_to_nothing_keeps_its_default():
    tree = random_tree(np.random.default_rng(0), 3)
    motion = swaying(np.random.default_rng(1), tree, 4)
    motion.scale[2:, 0] = 0
    same = binding.Binding(np.arange(3), np.tile(np.eye(4), (3, 1, 1)), np.eye(4), np.eye(4))
    found = binding.pose_nodes(tree, same, tree.world(motion.matrices()))
    assert_allclose(found.translation[3, 1:], tree.default.translation[1:])
    curves = node_curves(tree, found, 1.0, 0.001)
    assert all(np.isfinite(curve.values).all() for curve in curves)
    assert (0, "scale") in {(curve.node, curve.path) for curve in curves}


def test_a_similarity_is_found_and_a_moved_point_shows():
    rng = np.random.default_rng(2)
    points, turn = rng.normal(size=(30, 3)), Rotation.random(random_state=3)
    onto = 0.01 * turn.apply(points) + [1, 2, 3]
    matrix, misses = binding.similarity(points, onto)
    assert_allclose(matrix[:3, :3], 0.01 * turn.as_matrix(), atol=1e-12)
    assert misses.max() < 1e-9
    onto[7, 0] += 1e-3
    assert binding.similarity(points, onto)[1].argmax() == 7


def test_bones_of_one_name_are_told_apart_by_their_children():
    names, parents = ["", "arm", "arm", "left", "right"], [-1, 0, 0, 1, 2]
    tree = NodeTree(names, parents, random_tree(np.random.default_rng(0), 5).default)
    bones = ["Node_0", "arm", "right", "arm.001", "left"]
    assert binding.match_bones(tree.names, tree.parents, bones, [-1, 0, 1, 0, 3]) == [0, 2, 4, 1, 3]
    assert binding.match_bones(tree.names, tree.parents, ["Node_0", "leg"], [-1, 0]) is None


def test_compressed_views_are_packed_where_their_extension_says():
    name, stored = "EXT_meshopt_compression", {"buffer": 0, "byteOffset": 4, "byteLength": 3}
    views = [{"buffer": 1, "byteLength": 36, "extensions": {name: stored}}]
    document = {"bufferViews": views, "accessors": [{"bufferView": 0}], "buffers": [{}, {}]}
    data = GltfData.of(document, [b"....abc.", b""])
    assert data.read(0) is None
    packed = data.glb()
    assert binary_chunk(packed) == b"abc\0"
    assert b'{"byteLength":36,"extensions":{"EXT_meshopt_compression":{"fallback":true}}}' in packed
