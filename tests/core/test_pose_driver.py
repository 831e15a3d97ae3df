from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rbf_cases import vectors
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from posewright.bridge.system.text import decode_lines
from posewright.core.errors import PosewrightError
from posewright.core.math import quat
from posewright.core.pose_driver import file_format
from posewright.core.pose_driver.model import Driver, Output, Target, Transform
from posewright.core.pose_driver.settings import FUNCTIONS, DriverSettings, TargetSettings
from posewright.core.pose_driver.solver import Solver
from support import about, random_rotations


def driver_at(turns, radius=None, own=None, **settings):
    """`turns` are (targets, bones, 4)."""
    own = TargetSettings(**own or {})
    targets = [
        Target(f"t{n}", [Transform.of((0, 0, 0), q) for q in row], settings=own)
        for n, row in enumerate(turns)
    ]
    given = {} if radius is None else {"radius": radius, "automatic_radius": False}
    return Driver(
        "D",
        [f"b{n}" for n in range(len(turns[0]))],
        DriverSettings(**settings, **given),
        targets=targets,
    )


def test_riglogics_published_vectors(corpus):
    count = 0
    for settings, targets, inputs, expected in vectors(corpus):
        found = Solver(driver_at(targets[:, None], **settings)).weights(inputs[:, None])
        assert_allclose(found, expected, atol=1e-4)
        count += len(inputs)
    assert count == 58


def test_distances_against_scipy():
    turns = random_rotations(np.random.default_rng(0), 6, 2)
    rotations = [Rotation.from_quat(np.roll(row, -1, axis=-1)) for row in turns]
    expected = [[np.linalg.norm((a.inv() * b).magnitude()) for a in rotations] for b in rotations]
    solver = Solver(driver_at(turns, distance="QUATERNION"))
    assert_allclose(solver.apart, expected, atol=1e-7)
    assert solver.radius == pytest.approx(np.sum(expected) / 30)
    flat = (turns * np.sign(turns[..., :1])).reshape(6, 8)
    assert Solver(driver_at(turns, distance="EUCLIDEAN")).radius == pytest.approx(
        pdist(flat).mean()
    )


def test_swing_and_twist_each_ignore_the_other():
    turn = quat.mul(about([1, 0, 1], 50), about([0, 1, 0], 30))
    for distance, degrees in (("SWING_ANGLE", 50), ("TWIST_ANGLE", 30)):
        solver = Solver(driver_at([[quat.IDENTITY], [turn]], distance=distance))
        assert np.degrees(solver.apart[0, 1]) == pytest.approx(degrees)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("GAUSSIAN", np.exp(-0.25)),
        ("EXPONENTIAL", np.exp(-1)),
        ("LINEAR", 0.5),
        ("CUBIC", 0.875),
        ("QUINTIC", 0.96875),
    ],
)
def test_functions_at_half_the_radius(function, expected):
    driver = driver_at(
        [[quat.IDENTITY]], 1.0, {"scale": 2.0, "gain": 3.0, "function": function}, solver="ADDITIVE"
    )
    assert Solver(driver).weights(about([1, 0, 0], np.degrees(1))[None]) == pytest.approx(
        [3 * expected]
    )


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_interpolative_solver_gives_each_target_all_the_weight(function):
    turns = random_rotations(np.random.default_rng(1), 7, 1)
    assert_allclose(
        Solver(driver_at(turns, function=function)).weights(turns), np.eye(7), atol=1e-6
    )


@pytest.mark.parametrize(
    ("normalize", "radius", "expected"),
    [
        ("NONE", 4, 0.75),
        ("ABOVE_ONE", 4, 0.5),
        ("ABOVE_ONE", 1.25, 0.2),
        ("ALWAYS", 1.25, 0.5),
        ("WITHIN_MEDIAN", 1.25, 0.425),
        ("ALWAYS", 0.5, 0),
    ],
)
def test_normalising_half_way_between_two_targets(normalize, radius, expected):
    turns = [[about([1, 0, 0], np.degrees(x))] for x in (-1, 1)]
    driver = driver_at(
        turns,
        radius,
        solver="ADDITIVE",
        function="LINEAR",
        normalize=normalize,
        median_min=0.2,
        median_max=0.6,
    )
    solver = Solver(replace(driver, median=Transform(rotation=(0.3, 0, 0))))
    assert solver.weights(quat.IDENTITY[None]) == pytest.approx([expected] * 2)


def test_a_curve_and_the_threshold():
    driver = driver_at([[quat.IDENTITY]], 1.0, solver="ADDITIVE", function="LINEAR", threshold=0.1)
    driver = replace(
        driver, targets=[replace(driver.targets[0], curve=[(1, 1), (0, 0), (0.5, 0.15)])]
    )
    inputs = np.array([[about([1, 0, 0], np.degrees(x))] for x in (0.25, 0.5, 0.75)])
    assert_allclose(Solver(driver).weights(inputs)[:, 0], [0.575, 0.15, 0])


def test_what_is_refused_and_what_is_warned_of():
    with pytest.raises(PosewrightError, match=r"'t0' and 't2' are at the same pose\. Swing"):
        Solver(driver_at([[quat.IDENTITY], [about([1, 0, 0], 40)], [about([0, 1, 0], 40)]]))
    with pytest.raises(PosewrightError, match="'radius' is 0"):
        driver_at([[quat.IDENTITY]], 0)
    turns = random_rotations(np.random.default_rng(1), 24, 1)
    assert Solver(driver_at(turns)).warnings == []
    assert "ill-conditioned" in Solver(driver_at(turns, function="QUINTIC")).warnings[0]


def example():
    driver = driver_at([[about([1, 2, 3], 40)]], 0.7, solver="ADDITIVE")
    outputs = [Output("Body", "Fix"), Output("Body", "location", False, 2, 3.0, 1.0)]
    target = replace(
        driver.targets[0],
        outputs=outputs,
        curve=[(0.0, 0.5)],
        bones={"腕": Transform(scale=(1, 2, 3))},
    )
    return replace(driver, listed=[], targets=[target])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_round_trip(encoding):
    text = file_format.dumps([example()], lambda output: {"owner": output.owner})
    assert file_format.loads(decode_lines(text.encode(encoding)), lambda row: row["owner"]) == [
        example()
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "Update Posewright"),
        ('"radius"', '"raduis"', "Did you mean 'radius'"),
        ('"ADDITIVE"', '"BOTH"', "driver 'D': 'solver' is 'BOTH'"),
        ('"value": 3.0', '"value": NaN', "has NaN"),
        ('"name": "t0",', '"name": "t0"', "is not valid JSON"),
        ('"b0"', "7", "each of 'sources'"),
    ],
)
def test_bad_json(old, new, message):
    text = file_format.dumps([example()], lambda output: {}).replace(old, new)
    with pytest.raises(PosewrightError, match=message):
        file_format.loads(text, lambda row: None)
