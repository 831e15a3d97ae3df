"""Turn pose drivers into PoseDriverConnect's solvers, and name what those cannot hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import PosewrightError
from ..math.vec import Array
from .connect_format import REST_POSE, Pose, RbfNode
from .joints import Joints, Notes, in_unit, maya_name, with_twist_axis
from .model import Driver, Target, Transform, unused
from .solver import COINCIDENT, Solver

_SUFFIX = "_UERBFSolver"  # as Epic names them; a solver may not have a joint's name in Maya
_LACKS = "PoseDriverConnect has no"
_UNCHANGED = 1e-6


def solver_name(name: str) -> str:
    """Return the name that a driver has in Maya."""
    return maya_name(name) + ("" if _SUFFIX in name else _SUFFIX)


def make_nodes(
    drivers: Sequence[Driver], joints: Joints, orients: Mapping[str, Array], notes: Notes
) -> list[RbfNode]:
    """Convert drivers whose outputs' owners are names.

    `orients` has the joint orients, (3, 3) by bone, of the joints that have one.
    """
    notes.add(
        f"{_LACKS} combinations, so the file lacks {{}}.", *(d.name for d in drivers if d.parents)
    )
    if not (plain := [_nearest(each, notes) for each in drivers if not each.parents]):
        raise PosewrightError(f"{_LACKS} combinations. Export other pose drivers.")
    counts = Counter(bone for driver, _ in plain for bone in driver.driven_bones)
    notes.add(
        "Several pose drivers move {}, and Maya lets only the first do so.",
        *(bone for bone, count in counts.items() if count > 1),
    )
    names = [joints.of[b].name for driver, _ in plain for b in (*driver.sources, *counts)]
    notes.add(
        "Maya does not allow the names {}. Rename those bones, with only letters, digits and _.",
        *(name for name in names if name != maya_name(name)),
    )
    nodes: list[RbfNode] = []
    for driver, enabled in plain:
        name = maya_name(unused(solver_name(driver.name), [each.name for each in nodes]))
        nodes.append(replace(_node(driver, enabled, joints, orients, notes), name=name))
    return nodes


def _nearest(driver: Driver, notes: Notes) -> tuple[Driver, bool]:
    """Return the most alike driver that the format holds, and whether its first target counts.

    That target is at rest.
    """
    solver = Solver(replace(driver, settings=replace(driver.settings, space="REFERENCE")))
    settings, changes = solver.settings, dict[str, Any]()
    if solver.directional:
        changes |= {"solver": "INTERPOLATIVE", "function": "EXPONENTIAL", "automatic_radius": True}
        changes["distance"] = "QUATERNION" if len(solver.band_distances) > 1 else settings.distance
    if settings.normalize == "WITHIN_MEDIAN":
        changes["normalize"] = "ABOVE_ONE"
    at_rest = solver.distance(solver.targets[: solver.count], solver.rest, solver.distance_of(None))
    targets = list(driver.targets)
    has_rest = bool((at_rest < COINCIDENT[settings.read]).any())
    rest = targets.pop(int(at_rest.argmin())) if has_rest else Target(REST_POSE, ())
    enabled = has_rest or not solver.count or len(solver.targets) > solver.count
    past_seam = (
        solver.sees_twist and solver.count and np.abs(solver.twists()).max() > np.pi + _UNCHANGED
    )
    moves_at_rest = any(np.abs(each.change).max() > _UNCHANGED for each in rest.bones.values())
    outputs = [each for target in driver.targets for each in target.outputs]
    losses = {
        "Directional solver, so Interpolative is written for {}": solver.directional,
        "Hold Past Last Target, so the weights of {} fall past the targets": settings.hold,
        "Zero at Rest, so {} may leave a weight in the rest pose": settings.zero_at_rest
        and solver.additive,
        "movable seam, so the twist of {} jumps at 180°": past_seam
        or (solver.sees_twist and not solver.directional and abs(solver.seam - np.pi) > 1e-3),
        "other space, so From Rest is written for {}": driver.settings.space != "REFERENCE",
        "Within Median, so Above One is written for {}": "normalize" in changes,
        "curves, so those of {} are left out": any(
            solver.curve_of(t) is not None for t in driver.targets
        ),
        "gain for an additive solver, so that of {} is left out": solver.additive
        and any(each.settings.gain != 1 for each in driver.targets),
        "property outputs, so those of {} are left out": any(not o.is_shape_key for o in outputs),
        "partial shape keys, so those of {} with a value other than 1 are left out": any(
            o.is_shape_key and (o.value, o.rest) != (1, 0) for o in outputs
        ),
        "solver without a rest pose, so one is added to {}": enabled and not has_rest,
        "solver without a rest pose, so a muted one is added to {}": not enabled,
        "rest pose that moves joints, so the moves of {} at rest are left out": moves_at_rest,
        "muted solvers, so {} will work in Maya": settings.mute,
    }
    for sentence in (each for each, is_lost in losses.items() if is_lost):
        notes.add(f"{_LACKS} {sentence}.", driver.name)
    taken = [REST_POSE, *(each.name for each in targets)]
    targets = [
        replace(t, name=unused(t.name, taken)) if t.name == REST_POSE else t for t in targets
    ]
    rest = replace(rest, name=REST_POSE, sources=[Transform()] * len(driver.sources), bones={})
    settings = replace(settings, hold=False, zero_at_rest=False, **changes)
    return replace(driver, settings=settings, targets=[rest, *targets]), enabled


def _node(
    driver: Driver, enabled: bool, joints: Joints, orients: Mapping[str, Array], notes: Notes
) -> RbfNode:
    counted = replace(driver, targets=driver.targets[not enabled :])
    axes = np.array([joints.of[bone].axes for bone in driver.sources])
    counted = in_unit(with_twist_axis(counted, axes, notes), 1 / joints.unit, moved=False)
    targets = [*driver.targets[: not enabled], *counted.targets]
    sources, driven = {}, {}
    for number, bone in enumerate(driver.sources):
        joint, values = joints.of[bone], [each.sources[number] for each in targets]
        rest = joints.rests[bone] if joint.source_rest is None else joint.source_rest
        sources[joint.name] = joints.matrices(bone, rest, values, driven=False)
    for bone in driver.driven_bones:
        joint, rest = joints.of[bone], joints.rests[bone].copy()
        rest[:3, :3] = orients.get(bone, np.eye(3)).T @ rest[:3, :3]
        rest = rest if joint.driven_rest is None else joint.driven_rest
        values = [each.bones.get(bone, Transform()) for each in targets]
        driven[joint.name] = joints.matrices(bone, rest, values, driven=True)
    names = sorted(sources)  # so that Epic's exporter, which sorts only the names, keeps them right
    poses = [
        Pose(
            target.name,
            np.array([sources[name][number] for name in names]),
            {name: each[number] for name, each in driven.items()},
            target.settings,
            enabled or number > 0,
            [
                (o.owner, o.path)
                for o in target.outputs
                if o.is_shape_key and (o.value, o.rest) == (1, 0)
            ],
        )
        for number, target in enumerate(targets)
    ]
    return RbfNode(driver.name, names, counted.settings, poses)
