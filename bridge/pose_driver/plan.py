"""Work out every driver and constraint that a pose driver needs, changing nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.errors import PosewrightError, listing, suggestion
from ...core.pose_driver.model import Driver, Output
from ...core.pose_driver.network import Network, Node, inner_nodes
from ...core.pose_driver.solver import Solver
from ...core.rig import names
from ..anim import data_paths, sampling
from ..poses.values import Property, shape_key
from ..rig import constrained_bones
from . import rig_state

# For each three of a transform's nine values: what a constraint maps to, and its property's ending.
PARTS = (("LOCATION", ""), ("ROTATION", "_rot"), ("SCALE", "_scale"))
_MEND = "Pick another under Target Drives, or remove that output."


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
    source: str = ""
    inner: dict[Node, tuple[int, int]] = field(default_factory=dict)
    outputs: dict[Place, Node] = field(default_factory=dict)
    rests: dict[Place, float] = field(default_factory=dict)  # of the outputs that are no constraint
    constraints: list[tuple[str, str]] = field(default_factory=list)  # bone and part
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
        return own | self.outputs


def array_prefix(uid: str) -> str:
    return f"pw_{uid}_"


def constraint_name(uid: str, part: str) -> str:
    return f"{constrained_bones.CORRECTIVE_PREFIX}{uid} {part.title()}"


def _name_hint(name: str, known: Sequence[str]) -> str:
    """Suggest a name, but not the other side's, which is often closest and never what was meant."""
    if same := [each for each in known if each.lower() == name.lower()]:
        return f" Did you mean '{same[0]}'?"
    return suggestion(name, [each for each in known if each != names.opposite(name)])


def check_bones(rig: Object, driver: Driver, more: Iterable[str] = ()) -> None:
    """Raise if the rig lacks a bone that the driver reads or drives, or one of `more`."""
    for name in filter(None, (*_reads(driver), *driver.bone_changes(), *more)):
        if name not in rig.pose.bones:
            hint = _name_hint(name, rig.pose.bones.keys()) or " Pick another, or add it."
            raise PosewrightError(
                f"Pose driver '{driver.name}': '{rig.name}' has no bone '{name}'.{hint}"
            )


def solver_for(rig: Object, driver: Driver) -> Solver:
    check_bones(rig, driver)
    return Solver(driver, rig_state.parent_rests(rig, driver))


def make_plan(
    rig: Object, uid: str, driver: Driver, others: Sequence[Driver], solo: str = ""
) -> Plan:
    """Plan a driver, or raise if it cannot work beside the `others`. `solo` names a target."""
    solver, plan = solver_for(rig, driver), Plan(rig, uid, driver.sources[0])
    plan.warnings = solver.warnings
    changes: dict[Place, Any] = {}
    for number, target in enumerate(driver.targets):
        for output in target.outputs:
            place = locate(output, f"Target '{target.name}' of '{driver.name}'")
            rest = plan.rests.setdefault(place, output.rest)
            changes.setdefault(place, np.zeros(len(driver.targets)))[number] = output.value - rest
    _check_cycles(rig, driver, others)
    if driver.settings.mute:
        return Plan(rig, uid, warnings=plan.warnings)

    alone = next((n for n, target in enumerate(driver.targets) if target.name == solo), None)
    network = Network(solver, rig_state.eval_frames(rig, driver), alone)
    for place in sorted(changes, key=lambda each: (each.path, each.index)):
        plan.outputs[place] = network.output(changes[place], plan.rests[place])
    for bone, values in driver.bone_changes().items():
        # A channel that no target changes costs nothing.
        for column in np.flatnonzero(np.abs(values).max(axis=0) > 1e-6).tolist():
            (part, ending), axis = PARTS[column // 3], "xyz"[column % 3]
            path = f'.constraints["{constraint_name(uid, part)}"].to_min_{axis}{ending}'
            node = network.output(values[:, column], float(part == "SCALE"))
            plan.outputs[Place(rig, data_paths.bone_path(bone, path))] = node
            if (bone, part) not in plan.constraints[-1:]:
                plan.constraints.append((bone, part))
    plan.inner = inner_nodes(plan.outputs.values())
    return plan


def locate(output: Output, who: str) -> Place:
    """Find where an output's driver goes. `who` starts the message if it cannot be driven."""
    owner = output.owner
    if owner is None:
        raise PosewrightError(
            f"{who} drives '{output.path}' of something that is gone. Remove that output."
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


def _reads(driver: Driver) -> list[str]:
    if driver.settings.space == "EVAL":
        return [*driver.sources, driver.eval_bone]
    return list(driver.sources)


def _moves(rig: Object, driver: Driver) -> set[str]:
    paths = (o.path for target in driver.targets for o in target.outputs if o.owner == rig)
    split = filter(None, map(data_paths.split_bone_path, paths))
    return {*driver.bone_changes(), *(bone for bone, rest in split if not rest.startswith("["))}


def _check_cycles(rig: Object, driver: Driver, others: Sequence[Driver]) -> None:
    for target in driver.targets:
        for each in target.outputs:
            if each.owner == rig and each.path.startswith(sampling.OBJECT_CHANNELS):
                raise PosewrightError(
                    f"Target '{target.name}' would move '{rig.name}' itself, which makes a "
                    "dependency cycle. Drive a bone in its place."
                )
    if not (moved := _moves(rig, driver)):
        return
    links = [(_reads(each), _moves(rig, each)) for each in others]
    if looped := sorted(moved & rig_state.upstream(rig, _reads(driver), links)):
        raise PosewrightError(
            f"Pose driver '{driver.name}' cannot drive {listing(looped)}, which its source bones "
            "depend on: that is a dependency cycle. Leave those bones out."
        )
