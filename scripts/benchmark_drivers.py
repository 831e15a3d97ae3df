"""Time pose drivers on a production body, and against a cached numpy function in the namespace.

uv run --no-sync python scripts/benchmark_drivers.py
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import bpy
import numpy as np

import posewright
from posewright import api
from posewright.bridge.io import file_import
from posewright.bridge.scene import builders
from posewright.core.anim.skeleton import Skeleton
from posewright.core.math import quat
from posewright.core.math.vec import Array
from posewright.core.pose_driver.coordinates import features
from posewright.core.pose_driver.model import Driver, Output, Target, Transform, triple
from posewright.core.pose_driver.solver import Solver
from posewright.services.pose_driver import store

DRIVERS, DRIVEN, TARGETS, FRAMES = 44, 210, 8, 60
# The poses of each solver of a body like a MetaHuman's, rest among them: 198 in all.
BODY_TARGETS = (14, 12, 9, 9, 8, 8, 7, 7, 6, 6, *[5] * 4, *[4] * 12, *[3] * 8, *[2] * 10)
BODY_PARTS = (1.0, 0.55, 0.27)  # the shares of its helper bones that move, turn and scale


def make_rig(name: str) -> Any:
    """Its mesh is one triangle, so that only the drivers cost anything."""
    count = DRIVERS + DRIVEN
    heads = np.random.default_rng(0).normal(size=(count, 3))
    names, parents = tuple(map(str, range(count))), (-1,) * count
    rig: Any = builders.build_armature(
        Skeleton(name, names, parents, heads, heads + 0.1, quat.identity(count), np.zeros(3))
    )
    mesh = builders.build_ground(f"{name} Mesh", np.eye(3), np.array([[0, 1, 2]]))
    mesh.parent = rig
    return rig


def add_drivers(rig: Any, sizes: Sequence[int], channels: Array, with_keys: bool) -> None:
    """Add a driver for each size. `channels` says which the targets change, (DRIVEN, 3, 3)."""
    rng, mesh = np.random.default_rng(1), rig.children[0]
    ends = np.round(np.cumsum([0, *sizes]) * DRIVEN / sum(sizes)).astype(int)
    if with_keys:
        mesh.shape_key_add(name="Basis")

    def target(name: str, bones: range) -> Target:
        changes = {bone: rng.normal(0, 0.1, (3, 3)) * channels[bone] for bone in bones}
        return Target(
            name,
            [Transform(rotation=triple(rng.normal(0, 0.7, 3)))],
            [Output(mesh, mesh.shape_key_add().name)] if with_keys else [],
            {
                str(DRIVERS + bone): Transform(*map(triple, each + np.array([[0], [0], [1]])))
                for bone, each in changes.items()
                if each.any()
            },
        )

    for number, size in enumerate(sizes):
        targets = [target(str(each), range(*ends[number : number + 2])) for each in range(size)]
        if not with_keys:
            targets[0] = Target("Rest", [Transform()])
        store.add(rig, Driver(str(number), [str(number)], targets=targets))


def body_channels() -> Array:
    """Each part of a transform that a helper bone uses changes on two or three axes."""
    rng = np.random.default_rng(3)
    parts = rng.permuted(np.arange(DRIVEN)[:, None] < DRIVEN * np.array(BODY_PARTS), axis=0)
    axes = rng.permuted(np.arange(3) < 2 + (rng.random((DRIVEN, 3, 1)) < 0.4), axis=2)
    channels: Array = parts[..., None] & axes
    return channels


def add_python_drivers(rig: Any, like: Any) -> None:
    solvers = [Solver(store.definition(each)) for each in api.pose_drivers(like)]
    goals = [features(each.targets[:, 0], "SWING_ANGLE", "Y") for each in solvers]
    cache: list[Any] = [(None, None)] * DRIVERS

    def rbf(number: int, target: int, *turn: float) -> float:
        if cache[number][0] != turn:
            (w, x, y, z), solver = turn, solvers[number]
            n = max((w * w + y * y) ** 0.5, 1e-9)
            cosines = goals[number] @ (n, (w * z - y * x) / n, (w * x + y * z) / n)
            apart = 2 * np.arccos(np.minimum(np.abs(cosines), 1))
            found = (solver.inverse @ np.exp(-apart / solver.radius**2)).clip(0, 1)
            found /= max(found.sum(), 1)
            cache[number] = turn, np.where(found > 1e-4, found, 0).tolist()
        return float(cache[number][1][target])

    bpy.app.driver_namespace["rbf"] = rbf
    rig.children[0].shape_key_add(name="Basis")
    for index in range(DRIVERS * TARGETS):
        curve = rig.children[0].shape_key_add().driver_add("value")
        curve.keyframe_points.clear()
        for axis in "wxyz":
            variable = curve.driver.variables.new()
            variable.name, variable.type, each = axis, "TRANSFORMS", variable.targets[0]
            each.id, each.bone_target, each.rotation_mode = rig, str(index // TARGETS), "QUATERNION"
            each.transform_type, each.transform_space = f"ROT_{axis.upper()}", "LOCAL_SPACE"
        curve.driver.expression = f"rbf({index // TARGETS},{index % TARGETS},w,x,y,z)"


def animate(rig: Any) -> None:
    rng = np.random.default_rng(2)
    for bone in (rig.pose.bones[str(number)] for number in range(DRIVERS)):
        for frame in (0, FRAMES):
            bone.rotation_quaternion = quat.from_euler(rng.normal(0, 0.7, 3), "XYZ")
            bone.keyframe_insert("rotation_quaternion", frame=frame)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def per_frame(rig: Any, rigs: list[Any]) -> float:
    scene = bpy.context.scene
    for each in rigs:
        each.hide_viewport = each.children[0].hide_viewport = each != rig
    scene.frame_set(0)
    return milliseconds(lambda: [scene.frame_set(f + 1) for f in range(FRAMES)]) / FRAMES


def edit_time(rig: Any) -> float:
    """Time moving a target, which changes every weight, on drivers of all sizes."""
    edits = [
        partial(api.edit_pose_target, each, "1", values=[(0.3, -0.9, 1.1)])
        for each in api.pose_drivers(rig)[::4]
    ]
    return statistics.median(map(milliseconds, edits))


def main() -> None:
    posewright.register()
    file_import.clear_session()
    bpy.context.preferences.filepaths.use_scripts_auto_execute = True
    print(f"Blender {bpy.app.version_string}, {os.cpu_count()} cores")
    even, every = [TARGETS] * DRIVERS, np.ones((DRIVEN, 3, 3))
    cases = {
        "shape keys": (even, 0 * every, True),
        "body": (BODY_TARGETS, body_channels(), False),
        "body, fast": (BODY_TARGETS, body_channels(), False),
        "keys and every channel": (even, every, True),
        "keys and every channel, fast": (even, every, True),
    }
    made: dict[str, Any] = {}
    for label, case in cases.items():
        for other in made.values():
            other.hide_viewport = other.children[0].hide_viewport = True
        add_drivers(made.setdefault(label, make_rig(label)), *case)
        if label.endswith("fast"):
            api.set_fast_playback(made[label])
    compiled = made["shape keys"]
    add_python_drivers(made.setdefault("cached numpy function", make_rig("Python")), compiled)
    rigs = list(made.values())
    for rig in rigs:
        animate(rig)
    times = np.median([[per_frame(rig, rigs) for rig in rigs] for _ in range(7)], axis=0)
    values = []
    for rig in (compiled, rigs[-1]):
        per_frame(rig, rigs)
        values.append([key.value for key in rig.children[0].data.shape_keys.key_blocks[1:]])
    for (label, rig), taken in zip(made.items(), times, strict=True):
        owners = filter(None, (rig, rig.children[0].data.shape_keys))
        count = sum(len(each.animation_data.drivers) for each in owners)
        constraints = sum(len(bone.constraints) for bone in rig.pose.bones)
        edit = f"{edit_time(rig):6.0f} ms an edit" if api.pose_drivers(rig) else ""
        print(
            f"{label:30}{count:5} drivers{constraints:5} constraints{taken:7.2f} ms a frame{edit}"
        )
    print(f"The two ways differ by {np.abs(np.diff(values, axis=0)).max():.0e}")
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while it shuts down


if __name__ == "__main__":
    main()
