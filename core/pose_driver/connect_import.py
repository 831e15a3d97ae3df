"""Turn the solvers of a PoseDriverConnect file into a rig's pose drivers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..errors import PosewrightError, listing
from ..math import affine, quat
from ..math.vec import Array
from .connect_format import RbfNode
from .joint_axes import Fit, fit_axes
from .joints import Bones, Joint, Joints, NameFinder, Notes, in_unit, is_square, with_twist_axis
from .model import Driver, Output, Target
from .solver import COINCIDENT, Solver

_SAME_AXES = 0.01  # radians
_GIVE_ORIGINAL = "set Original in the Export panel to the character's FBX, and import again."


def on_bones(
    nodes: Sequence[RbfNode], bones: Bones, notes: Notes
) -> tuple[list[RbfNode], dict[str, str]]:
    """Return the solvers that the rig can have, with its bones' names, and each bone's joint."""
    finder, joint_of, found, lacking = NameFinder(bones.names), dict[str, str](), [], list[str]()

    def bone(joint: str) -> str | None:
        if not (matches := finder.find(joint)):
            return None
        other = joint_of.setdefault(matches[0], joint)
        if len(matches) > 1 or other.rpartition("|")[2] != joint.rpartition("|")[2]:
            raise PosewrightError(
                f"{listing(dict.fromkeys([joint, other]))} cannot be matched one to one with "
                f"{listing(matches)}. Give the joints and the bones the same names."
            )
        return matches[0]

    for node in nodes:
        if not (node.sources and node.poses):
            notes.add("Solvers with no driver or no pose are left out: {}.", node.name)
        elif lost := [joint for joint in node.sources if not bone(joint)]:
            lacking += lost
            notes.add("Solvers whose source bones the rig lacks are left out: {}.", node.name)
        else:
            names = {joint: bone(joint) for joint in node.rest.driven}
            notes.add(
                "The rig has no bones for the driven joints {}, so those are left out.",
                *(joint for joint, name in names.items() if not name),
            )
            poses = [
                replace(
                    p,
                    driven={b: p.driven.get(j, node.rest.driven[j]) for j, b in names.items() if b},
                )
                for p in node.poses
            ]
            found.append(replace(node, sources=[str(bone(j)) for j in node.sources], poses=poses))
    if lacking and not found:
        raise PosewrightError(
            f"the rig has none of its source joints, {listing(dict.fromkeys(lacking))}. "
            "Import the skeleton that it was made on, or give the bones those names."
        )
    if not found:
        raise PosewrightError("it has no solver with a driver and a pose. Export it again.")
    return found, joint_of


def fit_joints(
    nodes: Sequence[RbfNode], bones: Bones, names: Mapping[str, str], known: Sequence[Array]
) -> tuple[list[RbfNode], Joints, Fit]:
    """Fit what `on_bones` gives to the rig. The solvers come back with their matrices in order."""
    driven = {bone: rest for node in nodes for bone, rest in node.rest.driven.items()}
    rests = [dict(zip(node.sources, node.rest.sources, strict=True)) for node in nodes]
    for node in (n for n, own in zip(nodes, rests, strict=True) if len(own) < len(n.sources)):
        raise PosewrightError(f"solver '{node.name}' names one of its drivers twice.")
    fit = fit_axes(bones, rests, driven, known)
    nodes = [
        node
        if node.in_order
        else replace(node, poses=[replace(p, sources=p.sources[order]) for p in node.poses])
        for node, order in zip(nodes, fit.orders, strict=True)
    ]
    sources = {b: m for node in nodes for b, m in zip(node.sources, node.rest.sources, strict=True)}
    joints = {
        bone: Joint(
            names.get(bone, bone),
            axes,
            bone not in fit.doubted and (fit.known is not None or not fit.misfits),
            sources.get(bone),
            driven.get(bone),
            bone in fit.zeroed,
        )
        for bone, axes in zip(bones.names, fit.axes, strict=True)
    }
    return nodes, Joints(bones, joints, fit.unit), fit


def make_driver(
    node: RbfNode, joints: Joints, outputs: Callable[[str, str], list[Output]], notes: Notes
) -> Driver:
    """Convert a solver that `fit_joints` has given. `outputs` finds a mesh's blend shape."""
    rest, poses = node.rest, np.array([pose.sources for pose in node.poses])
    sources = [
        joints.transforms(bone, rest.sources[number], poses[:, number], driven=False)
        for number, bone in enumerate(node.sources)
    ]
    driven = {
        bone: joints.transforms(bone, at, np.array([p.driven[bone] for p in node.poses]), True)
        for bone, at in rest.driven.items()
    }
    targets = [
        Target(
            pose.name,
            [each[number] for each in sources],
            list(dict.fromkeys(each for shape in pose.shapes for each in outputs(*shape))),
            {bone: each[number] for bone, each in driven.items()},
            pose.settings,
        )
        for number, pose in enumerate(node.poses)
        if pose.enabled
    ]
    _note_losses(node, notes)
    axes = np.array([joints.of[bone].axes.T for bone in node.sources])
    driver = with_twist_axis(
        Driver(node.name, node.sources, node.settings, targets=targets), axes, notes
    )
    return in_unit(_without_coincident(driver, notes), joints.unit, moved=True)


def _note_losses(node: RbfNode, notes: Notes) -> None:
    muted = [pose.name for pose in node.poses if not pose.enabled and pose is not node.rest]
    notes.add("The muted poses {} are left out.", *muted)
    if node.has_controllers:
        notes.add("The controllers of {} are left out, so Go To poses the source bones.", node.name)
    if node.lacks_radius and len(node.poses) > 1:
        notes.add("The automatic radius replaces a radius of 0 in {}.", node.name)
    if node.settings.read == "ROTATION" and node.settings.distance == "EUCLIDEAN":
        notes.add(
            "{} measures rotations by the Euclidean distance, for which Maya's weights between "
            "the poses may differ. Look at it.",
            node.name,
        )


def _without_coincident(driver: Driver, notes: Notes) -> Driver:
    """Keep the first of the targets that the solver cannot tell apart."""
    solver, kept = Solver(replace(driver, targets=())), list[Target]()
    for target in driver.targets:
        kind = solver.distance_of(target)
        others = [solver.values(each.sources) for each in kept if solver.distance_of(each) == kind]
        own = solver.values(target.sources)
        if (
            others
            and solver.distance(np.array(others), own, kind).min()
            < COINCIDENT[driver.settings.read]
        ):
            notes.add(
                "The poses {} are left out, as the solver cannot tell each from an earlier one.",
                target.name,
            )
        else:
            kept.append(target)
    return replace(driver, targets=kept)


def note_fit(
    fit: Fit, nodes: Sequence[RbfNode], drivers: Sequence[Driver], joints: Joints, notes: Notes
) -> None:
    """Warn of whatever in the fit may have changed what the drivers do."""
    bones, needed = joints.bones, [bone for driver in drivers for bone in driver.sources]
    changes: dict[str, Array] = {}
    for target in (target for driver in drivers for target in driver.targets):
        for bone, values in target.bones.items():
            changes[bone] = np.maximum(changes.get(bone, 0.0), np.abs(values.change))
            if np.ptp(values.scale) > _SAME_AXES and not is_square(joints.of[bone].axes):
                notes.add("The scale of {} is along the bone's axes, not the joint's.", bone)
    for bone, change in changes.items():
        joint, parent = joints.of[bone], bones.parents[bones.index[bone]]
        moves = change[:3].any()
        needed += [bone] * bool(change[3:].any() or (moves and joint.zeroed))
        needed += [bones.names[parent]] * bool(moves and not joint.zeroed and parent >= 0)
        if moves and joint.zeroed and joint.driven_rest is not None:
            turns = affine.rotation_of(np.array([joints.rests[bone], joint.driven_rest]))
            if quat.difference(*turns) > _SAME_AXES:
                notes.add(
                    "In the file, {} rest at zero, as if under groups that the rig lacks. They "
                    "are moved along their own axes, as such groups would move them.",
                    bone,
                )
    notes.add(
        "The file does not settle how the bones {} are turned from their joints, so the likeliest "
        f"axes are taken. To be sure, {_GIVE_ORIGINAL}",
        *(bone for bone in needed if bone in fit.doubted),
    )
    mend = "Look at their poses" + ("." if fit.known is not None else f", or {_GIVE_ORIGINAL}")
    notes.add(
        "The joints {} rest otherwise in the file than in the rig, so their poses count from the "
        f"rig's rest. {mend}",
        *fit.misfits,
    )
    if fit.size != 1:
        notes.add(
            f"The rig is {fit.size:.3g} times the size of the file's skeleton, and the moves of "
            "{} are scaled with it.",
            *(bone for bone, change in changes.items() if change[:3].any()),
        )
    notes.add(
        "The source joints of {} rest alike, and Maya may have saved their poses in another order "
        "than their names. Look at its targets.",
        *(nodes[each].name for each in fit.unordered if not nodes[each].in_order),
    )
