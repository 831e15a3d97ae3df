"""Have a new target start with what its driver already does at its pose."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ...bridge.pose_driver.plan import solver_for
from ...core.math import quat
from ...core.math.vec import Array
from ...core.pose_driver.bone_blend import MIN_CHANNEL, bone_blends
from ...core.pose_driver.model import Driver, Output, Target, Transform, unused
from . import store
from .store import PoseDriver, definition

_MOST_DETOUR = 1.15  # a pose is between two targets if the way through it is no longer than this
_MIN_WEIGHT = 0.01  # at its own pose, below which a target could not make up for the others
_ROUNDS = 8  # in which an additive target's bones are fitted


def _weights_at(rig: Object, driver: Driver, target: Target) -> Array:
    solver = solver_for(rig, driver)
    return solver.weights(solver.values(target.sources))


def lies_between(rig: Object, driver: Driver, target: Target) -> bool:
    """Tell whether a new target is an in-between, and no pose of its own that others leak into.

    The directional solver has no leaks, so whatever it does at a pose is meant.
    """
    solver = solver_for(rig, driver)
    away = solver.distance(solver.values(target.sources), solver.targets, solver.distance_of(None))
    return solver.directional or bool((away[:, None] + away < _MOST_DETOUR * solver.apart).any())


def _totals(driver: Driver, weights: Array) -> dict[Any, Output]:
    """Return each output with the value that it has at these weights."""
    found: dict[Any, Output] = {}
    for weight, target in zip(weights.tolist(), driver.targets, strict=True):
        for each in target.outputs:
            had = found.setdefault(each.place, replace(each, value=each.rest, borrowed=True))
            found[each.place] = replace(had, value=had.value + weight * (each.value - had.rest))
    return found


def _moved(bones: Mapping[str, Transform]) -> dict[str, Transform]:
    return {name: each for name, each in bones.items() if np.abs(each.change).max() > MIN_CHANNEL}


def with_look_kept(rig: Object, old: Driver, new: Driver, name: str) -> Target:
    """Return a target of `new` with what makes `new` do at its pose all that `old` does there.

    The outputs and bones that the target has of its own stay as they are.
    """
    index = new.index(name)
    target = new.targets[index]
    target = replace(target, outputs=[each for each in target.outputs if not each.borrowed])
    before, after = _weights_at(rig, old, target), _weights_at(rig, new, target)
    if (own := after[index]) < _MIN_WEIGHT:
        return target
    others = _totals(new, after * (np.arange(len(after)) != index))
    taken, outputs = {each.place for each in target.outputs}, list(target.outputs)
    for place, each in _totals(old, before).items():
        lacking = each.value - (others[place].value if place in others else each.rest)
        if place not in taken and abs(lacking) > MIN_CHANNEL:
            outputs.append(replace(each, value=each.rest + lacking / own))
    blends = bone_blends(old)
    wanted = {bone: blends[bone].at(before) for bone in blends if bone not in target.bones}
    bones = _moved(wanted)
    for _ in range(_ROUNDS if np.abs(after - (np.arange(len(after)) == index)).max() > 1e-5 else 0):
        tried = [replace(t, bones=bones) if t.name == name else t for t in new.targets]
        blends = bone_blends(replace(new, targets=tried))
        bones = {b: _nearer(v, blends[b].at(after), wanted[b], own) for b, v in bones.items()}
    return replace(target, outputs=outputs, bones={**bones, **target.bones})


def _nearer(given: Transform, found: Transform, wanted: Transform, weight: float) -> Transform:
    """Correct what a target of this weight gives a bone by how far the blend is from `wanted`."""
    linear = given.change + (wanted.change - found.change) / weight
    turns = quat.to_rotvec(np.array([each.quaternion for each in (given, wanted, found)]))
    turn = quat.from_rotvec(turns[0] + (turns[1] - turns[2]) / weight)
    return Transform.of(linear[:3], turn, 1 + linear[6:])


def extend_combinations(driver: PoseDriver, old: Driver, name: str) -> None:
    """Keep the look of the driver's combinations at its new target. `old` is without it."""
    shares = _weights_at(driver.rig, old, definition(driver).target(name))
    weight_of = dict(zip((each.name for each in old.targets), shares.tolist(), strict=True))
    for combination in store.combinations_of(driver):
        now = definition(combination)
        at, targets = [each.name for each in now.parents].index(driver.name), list(now.targets)
        rows = [(*each.factors[:at], name, *each.factors[at + 1 :]) for each in now.targets]
        gained = [each.settings.gain * weight_of[each.factors[at]] for each in now.targets]
        for factors in dict.fromkeys(rows):
            weights = np.array(gained) * [row == factors for row in rows]
            outputs = [
                o for o in _totals(now, weights).values() if abs(o.value - o.rest) > MIN_CHANNEL
            ]
            bones = _moved({bone: each.at(weights) for bone, each in bone_blends(now).items()})
            if outputs or bones:
                own = unused(" + ".join(factors), [each.name for each in targets])
                targets.append(Target(own, (), outputs, bones, factors=factors))
        if len(targets) > len(now.targets):
            store.commit(combination, replace(now, targets=targets))


def without_orphans(driver: Driver) -> Driver:
    """Drop each borrowed output that no target has as its own any more."""
    owned = {each.place for t in driver.targets for each in t.outputs if not each.borrowed}
    targets = [
        replace(t, outputs=[each for each in t.outputs if each.place in owned])
        for t in driver.targets
    ]
    return replace(driver, targets=targets)
