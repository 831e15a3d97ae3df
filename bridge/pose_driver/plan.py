"""Work out every driver and constraint that a pose driver needs, changing nothing."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError, listing, suggestion
from ...core.math.vec import Array
from ...core.pose_driver import combination
from ...core.pose_driver.bone_blend import WEIGHTS_PER_BONE, bone_blends, moving_targets
from ...core.pose_driver.expressions import Node, Outputs, inner_nodes
from ...core.pose_driver.model import Driver, Output
from ...core.pose_driver.network import Network
from ...core.pose_driver.solver import Solver
from ...core.rig import names
from ..anim import data_paths, sampling
from ..poses.values import Property, shape_key
from . import constraints, rig_state
from .constraints import Settings
from .rig_state import Dependency

# A weight bone's channels, in the order in which they take weights.
_WEIGHT_CHANNELS = (("LOCATION", "location"), ("SCALE", "scale"), ("ROTATION", "rotation_euler"))
_MEND = "Pick another under Target Drives, or remove that output with Remove Lost Outputs."


@dataclass(frozen=True)
class Place:
    """Where a driver goes. `index` is 0 for a property that is no array."""

    root: Any
    path: str
    index: int = 0


@dataclass
class Plan:
    """The drivers and constraints that one pose driver compiles to."""

    rig: Object
    uid: str
    inner: dict[Node, tuple[int, int]] = field(default_factory=dict)
    outputs: dict[Place, Node] = field(default_factory=dict)
    rests: dict[Place, float] = field(default_factory=dict)  # of the outputs that are no constraint
    changes: dict[Place, Array] = field(default_factory=dict)  # of those, at each target
    constraints: dict[str, dict[str, Settings]] = field(default_factory=dict)  # by bone and name
    warnings: list[str] = field(default_factory=list)

    def array(self, depth: int) -> str:
        """Return the name of the custom property that holds the inner nodes of this depth."""
        return f"{array_prefix(self.uid)}{depth}"

    def drivers(self) -> dict[Place, Node]:
        """Return every driver, in the order in which they must be added.

        Blender keeps two threads off an array only if its drivers are adjacent.
        """
        inner = sorted(self.inner.items(), key=lambda row: row[1])
        own = {Place(self.rig, f'["{self.array(d)}"]', i): node for node, (d, i) in inner}
        return own | dict(sorted(self.outputs.items(), key=lambda row: (row[0].path, row[0].index)))


def array_prefix(uid: str) -> str:
    return f"pw_{uid}_"


def _name_hint(name: str, known: Sequence[str]) -> str:
    """Suggest a name, but not the other side's, which is often closest and never what was meant."""
    if same := [each for each in known if each.lower() == name.lower()]:
        return f" Did you mean '{same[0]}'?"
    return suggestion(name, [each for each in known if each != names.opposite(name)])


def check_bones(rig: Object, driver: Driver, more: Iterable[str] = ()) -> None:
    """Raise if the rig lacks a bone that the driver reads or drives, or one of `more`."""
    for name in filter(None, (*driver.read_bones, *driver.driven_bones, *more)):
        if name not in rig.pose.bones:
            hint = _name_hint(name, rig.pose.bones.keys()) or " Pick another, or add it."
            raise PosewrightError(
                f"Pose driver '{driver.name}': '{rig.name}' has no bone '{name}'.{hint}"
            )


def solver_for(rig: Object, driver: Driver) -> Solver:
    check_bones(rig, driver)
    return Solver(driver, rig_state.parent_rests(rig, driver))


def check_solvable(rig: Object, driver: Driver) -> list[str]:
    """Raise if a driver or a combination can give no weights, and return its warnings."""
    if not driver.parents:
        return solver_for(rig, driver).warnings
    check_bones(rig, driver)
    combination.factor_indices(driver)
    for parent in driver.parents:
        solver_for(rig, parent)
    return []


def _plan_outputs(rig: Object, uid: str, driver: Driver, warnings: list[str]) -> Plan:
    plan = Plan(rig, uid, warnings=warnings)
    for number, target in enumerate(driver.targets):
        for output in target.outputs:
            place = locate(output, f"Target '{target.name}' of '{driver.name}'")
            rest = plan.rests.setdefault(place, output.rest)
            changes = plan.changes.setdefault(place, np.zeros(len(driver.targets)))
            changes[number] = output.value - rest
    return Plan(rig, uid, warnings=warnings) if driver.settings.mute else plan


def check_plan(rig: Object, uid: str, driver: Driver, others: Iterable[Dependency]) -> Plan:
    """Plan only what a driver drives, or raise if it cannot work beside the `others`."""
    plan = _plan_outputs(rig, uid, driver, check_solvable(rig, driver))
    _check_cycles(rig, driver, others)
    return plan


def make_plan(rig: Object, uid: str, driver: Driver, solo: str = "") -> Plan:
    """Plan a driver that `check_plan` has passed. `solo` names a target."""
    check_bones(rig, driver)
    solvers = [solver_for(rig, each) for each in driver.solved]
    plan = _plan_outputs(rig, uid, driver, [] if driver.parents else solvers[0].warnings)
    if driver.settings.mute:
        return plan
    weights = [Network(each, rig_state.eval_frames(rig, each.driver)).weight for each in solvers]
    alone = next((n for n, target in enumerate(driver.targets) if target.name == solo), None)
    weight = combination.combined_nodes(driver, weights) if driver.parents else weights[0]
    outputs = Outputs(weight, alone)
    for place, changes in plan.changes.items():
        plan.outputs[place] = outputs.blend(changes, plan.rests[place])
    _plan_bones(plan, driver, outputs)
    plan.inner = inner_nodes(plan.outputs.values())
    return plan


def _plan_bones(plan: Plan, driver: Driver, outputs: Outputs) -> None:
    rig, carried = plan.rig, {}
    slots = {target: slot for slot, target in enumerate(moving_targets(driver))}

    def carry(target: int) -> tuple[str, tuple[str, int], float]:
        """Put a target's weight in a channel of a weight bone, scaled to stay within 1."""
        number, slot = divmod(slots[target], WEIGHTS_PER_BONE)
        bone, (part, channel) = driver.weight_bones[number], _WEIGHT_CHANNELS[slot // 3]
        own = driver.targets[target]
        gaining = [own, *(t for _, t in driver.poses_of(own.name) if driver.parents)]
        most = math.prod(max(each.settings.gain, 1.0) for each in gaining)
        place = Place(rig, data_paths.bone_path(bone, f".{channel}"), slot % 3)
        changes = (np.arange(len(driver.targets)) == target) / most
        plan.outputs[place] = outputs.blend(changes, float(part == "SCALE"))
        return bone, (part, slot % 3), most

    for bone, blend in bone_blends(driver).items():
        stack = {}
        for number, link in enumerate(blend.links(), 1):
            if link.target not in carried:
                carried[link.target] = carry(link.target)
            settings = constraints.linked(rig, link, *carried[link.target])
            stack[constraints.name_of(plan.uid, link.part, number)] = settings
        for part, nodes in blend.nodes(outputs).items():
            name = constraints.name_of(plan.uid, part)
            stack[name] = constraints.driven(rig, driver.all_sources[0], part, list(nodes))
            for axis, node in nodes.items():
                path = f'.constraints["{name}"].{constraints.property_name("to_min", axis, part)}'
                plan.outputs[Place(rig, data_paths.bone_path(bone, path))] = node
        if stack:
            plan.constraints[bone] = stack


def locate(output: Output, who: str) -> Place:
    """Find where an output's driver goes. `who` starts the message if it cannot be driven."""
    owner = output.owner
    if owner is None:
        raise PosewrightError(
            f"{who} drives '{output.path}' of something that is gone. Use Remove Lost Outputs."
        )
    if isinstance(owner, Object) and not owner.users_collection:  # our pointer keeps it in the file
        raise PosewrightError(f"{who} drives '{owner.name}', which has been deleted. {_MEND}")
    if output.is_shape_key:
        if getattr(owner, "type", "") not in ("MESH", "LATTICE", "CURVE"):
            raise PosewrightError(
                f"{who}: {getattr(owner, 'name', owner)!r} is no mesh object. Pick one."
            )
        keys = owner.data.shape_keys
        known = keys.key_blocks.keys()[1:] if keys else []
        if output.path not in known or (found := shape_key(owner, output.path)) is None:
            hint = _name_hint(output.path, known) or f" It has {listing(known) or 'none'}. {_MEND}"
            raise PosewrightError(f"{who}: '{owner.name}' has no shape key '{output.path}'.{hint}")
    elif (found := Property.find(owner, output.path)) is None or not _can_drive(
        found, output.index
    ):
        raise PosewrightError(
            f"{who}: '{owner.name}' has no number at '{output.path}' that can be driven. "
            "Right-click the property and use Copy Data Path."
        )
    if found.root.library:
        raise PosewrightError(f"{who}: '{found.root.name}' is linked. Drive it in its own file.")
    return Place(found.root, found.path, output.index)


def _can_drive(found: Property, index: int) -> bool:
    rna = None if found.custom else found.owner.bl_rna.properties[found.name]
    keyable = rna is None or (rna.is_animatable and not rna.is_readonly)
    return keyable and found.owner.id_data == found.root and 0 <= index < len(found.get())


def moved_bones(names: Iterable[str], paths: Iterable[str]) -> set[str]:
    """Return the bones that a driver moves: those it drives, and those in paths on its rig."""
    split = filter(None, map(data_paths.split_bone_path, paths))
    return {*names, *(bone for bone, rest in split if not rest.startswith("["))}


def dependency_of(rig: Object, driver: Driver) -> Dependency:
    paths = (o.path for target in driver.targets for o in target.outputs if o.owner == rig)
    return driver.read_bones, moved_bones(driver.driven_bones, paths)


def _check_cycles(rig: Object, driver: Driver, others: Iterable[Dependency]) -> None:
    for target in driver.targets:
        for each in target.outputs:
            if each.owner == rig and each.path.startswith(sampling.OBJECT_CHANNELS):
                raise PosewrightError(
                    f"Target '{target.name}' would move '{rig.name}' itself, which makes a "
                    "dependency cycle. Drive a bone in its place."
                )
    reads, moved = dependency_of(rig, driver)
    if moved and (looped := sorted(rig_state.upstream(rig, reads, others).intersection(moved))):
        raise PosewrightError(
            f"Pose driver '{driver.name}' cannot drive {listing(looped)}, which its source bones "
            "depend on: that is a dependency cycle. Leave those bones out."
        )
