from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from posewright.core.math import quat, vec
from support import about, random_rotations

ORDERS = ["".join(letters) for letters in permutations("XYZ")]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def oracle(q):
    return Rotation.from_quat(q, scalar_first=True)


def assert_same(q, rotation):
    assert_allclose((oracle(q) * rotation.inv()).magnitude(), 0, atol=1e-9)


def test_products_and_vectors(rng):
    a, b, v = random_rotations(rng, 50), random_rotations(rng, 50), rng.normal(size=(50, 3))
    assert_same(quat.mul(a, b), oracle(a) * oracle(b))
    assert_allclose(quat.rotate(a, v), oracle(a).apply(v), atol=1e-12)
    assert_allclose(quat.unrotate(a, v), oracle(a).inv().apply(v), atol=1e-12)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((), ()),
        ((1,), (1,)),
        ((), (900, 3)),
        ((900, 3), ()),
        ((5, 1), (7,)),
        ((900,), (900,)),
        ((900, 1), (900, 30)),
        ((900, 30), (30,)),
        ((900, 30), (1, 30)),
        ((30,), (900, 30)),
    ],
)
def test_every_size_of_array_gives_the_same_products(rng, left, right):
    a, b = (quat.normalize(rng.normal(size=(*shape, 4))) for shape in (left, right))
    u, v = a[..., 1:], b[..., 1:]
    wide_a, wide_b = (each.reshape(-1, 4).copy() for each in np.broadcast_arrays(a, b))
    assert_same(quat.mul(a, b).reshape(-1, 4), oracle(wide_a) * oracle(wide_b))
    rotated = oracle(wide_a).apply(wide_b[:, 1:])
    assert_allclose(quat.rotate(a, v).reshape(-1, 3), rotated, atol=1e-12)
    assert_allclose(vec.cross(u, v), np.cross(u, v), atol=1e-12)
    assert_allclose(vec.dot(u, v), (u * v).sum(axis=-1), atol=1e-12)


def test_matrices_including_half_turns(rng):
    q = np.concatenate([random_rotations(rng, 50), np.eye(4)])
    assert_allclose(quat.to_matrix(q), oracle(q).as_matrix(), atol=1e-12)
    assert_same(quat.from_matrix(oracle(q).as_matrix()), oracle(q))


@pytest.mark.parametrize("size", [0.0, 1e-9, 1.0])
def test_rotation_vectors(rng, size):
    v = rng.uniform(-1, 1, size=(20, 3)) * size
    assert_same(quat.from_rotvec(v), Rotation.from_rotvec(v))
    assert_allclose(quat.to_rotvec(-quat.from_rotvec(v)), v, rtol=1e-7)


@pytest.mark.parametrize("order", ORDERS)
def test_euler_including_gimbal_lock(rng, order):
    columns = ["XYZ".index(letter) for letter in order]
    angles = rng.uniform(-3, 3, size=(40, 3))
    angles[:10, columns[1]] = np.pi / 2 * rng.choice([-1, 1], 10)
    expected = Rotation.from_euler(order.lower(), angles[:, columns])
    q = quat.from_euler(angles, order)
    assert_same(q, expected)
    assert_same(quat.from_euler(quat.to_euler(q, order), order), expected)


@pytest.mark.parametrize("order", ORDERS)
def test_euler_curves_carry_on_past_half_and_quarter_turns(order):
    angles = np.outer(np.linspace(0, 1, 400), [9.0, -7.0, 11.0]) + 0.01
    assert_allclose(
        quat.to_continuous_euler(quat.from_euler(angles, order), order), angles, atol=1e-6
    )


def test_between_handles_opposite_and_zero_vectors(rng):
    a = np.concatenate([vec.unit(rng.normal(size=(20, 3))), np.eye(3)])
    for b in (vec.unit(rng.normal(size=a.shape)), -a, a):
        assert_allclose(quat.rotate(quat.between(a, b), a), b, atol=1e-7)
    assert_allclose(quat.between(np.zeros(3), vec.UP), quat.IDENTITY)


def test_from_axes_recovers_a_rotation(rng):
    q, main, side = random_rotations(rng, 20), rng.normal(size=(20, 3)), rng.normal(size=(20, 3))
    assert_same(quat.from_axes(main, side, quat.rotate(q, main), quat.rotate(q, side)), oracle(q))


def test_slerp_and_mean_ignore_signs(rng):
    a, b = random_rotations(rng, 2)
    times = np.linspace(0, 1, 9)
    assert_same(quat.slerp(a, -b, times), Slerp([0, 1], oracle([a, b]))(times))
    q, weights = random_rotations(rng, 9), rng.uniform(size=9)
    assert_same(quat.mean(q, weights), oracle(q).mean(weights))


def test_twist_is_what_is_left_after_a_swing():
    q = quat.mul(about([1, 0, 1], 70), about([0, 1, 0], -130))
    assert np.degrees(quat.twist_angle(-q, np.array([0.0, 1.0, 0.0]))) == pytest.approx(-130)


def test_axes_turn_by_one_matrix_or_by_one_each(rng):
    q, rotations = (
        quat.normalize(rng.normal(size=(6, 5, 4))),
        quat.normalize(rng.normal(size=(5, 4))),
    )
    expected, axes = (
        quat.mul(quat.mul(rotations, q), quat.inverse(rotations)),
        quat.to_matrix(rotations),
    )
    assert_allclose(quat.with_axes(q, axes), expected, atol=1e-12)
    assert_allclose(quat.with_axes(q[:, 2], axes[2]), expected[:, 2], atol=1e-12)


def test_continuous_removes_sign_flips(rng):
    q = about([1, 2, 3], np.arange(0, 900, 10))
    assert_allclose(quat.continuous(q * rng.choice([-1, 1], (90, 1))), q)


def test_empty_batches():
    none = np.zeros((0, 4))
    assert quat.mul(none, quat.IDENTITY).shape == (0, 4)
    assert quat.to_euler(none, "XYZ").shape == (0, 3)
