"""A rig's pose drivers to and from PoseDriverConnect's solvers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Object

from ...bridge.pose_driver import rig_joints
from ...bridge.pose_driver.plan import check_solvable
from ...bridge.rig import skinning
from ...core.errors import PosewrightError
from ...core.math.vec import Array
from ...core.pose_driver import connect_export, connect_format, connect_import
from ...core.pose_driver.joint_axes import has_fbx_lengths
from ...core.pose_driver.joints import Bones, Joint, Joints, NameFinder, Notes
from ...core.pose_driver.model import Driver, Output
from ..export import originals
from . import store


def _original_axes(
    rig: Object, bones: Bones, given: Path | None, warnings: list[str]
) -> Array | None:
    """Return the axes by the original that is `given`, which must fit, or else by the rig's own."""
    if not (file := given or originals.original_of(rig)):
        return None
    try:
        originals.check_original(file)
        return rig_joints.original_axes(bones, file)
    except PosewrightError as error:
        if given:
            raise PosewrightError(f"{error} Give the file that '{rig.name}' came from.") from None
        warnings.append(f"{error} The joints' axes are found without that file.")
    return None


def read_drivers(
    rig: Object, document: dict[str, Any], original: Path | None, warnings: list[str]
) -> tuple[list[Driver], Joints | None]:
    """Convert parsed JSON to drivers of this rig, and return what it has shown of the joints."""
    (nodes, about_file), bones, notes = (
        connect_format.read(document),
        rig_joints.read_bones(rig),
        Notes(),
    )
    warnings += about_file
    nodes, names = connect_import.on_bones(nodes, bones, notes)
    by_original = _original_axes(rig, bones, original, warnings)
    known = [] if by_original is None else [by_original]
    noted = rig_joints.recall(rig, bones)[0]
    # A file that this rig has written is in the axes that it took then, but proves nothing of them.
    is_own = connect_format.is_from(document, bones.digest)
    if is_own or (names.keys() <= noted.keys() and all(each.sure for each in noted.values())):
        known.append(np.array([noted.get(name, Joint(name)).axes for name in bones.names]))
    nodes, joints, fit = connect_import.fit_joints(nodes, bones, names, known)
    if by_original is not None and fit.known != 0:
        warnings.append(
            "The joints of the rig's original have other axes than the file's, so those are found "
            "without it."
        )
    outputs = partial(_shape_keys, skinning.meshes_of(rig), notes)
    drivers = [connect_import.make_driver(node, joints, outputs, notes) for node in nodes]
    connect_import.note_fit(fit, nodes, drivers, joints, notes)

    # A driver that has been to Maya and back takes its own place again.
    had = [store.definition(each) for each in store.list_drivers(rig)]
    own = {connect_export.solver_name(each.name): each.name for each in had}
    own |= {each.name: each.name for each in (*had, *drivers) if each.name not in own}
    drivers = [replace(each, name=own[each.name]) for each in drivers]
    _note_bones(rig, drivers, [d for d in had if d.name not in [e.name for e in drivers]], notes)
    warnings += notes.sentences()
    return drivers, None if is_own else joints


def _shape_keys(meshes: Sequence[Any], notes: Notes, mesh: str, shape: str) -> list[Output]:
    """Find a blend shape on the mesh of that name, or else on all that have it."""
    found = {}
    for each in (each for each in meshes if each.data.shape_keys):
        keys = each.data.shape_keys.key_blocks.keys()[1:]
        # An importer may put the name of Maya's blend shape node first.
        ends = {key.partition(".")[2]: key for key in keys}
        names = NameFinder(keys).find(shape) or [ends[end] for end in NameFinder(ends).find(shape)]
        if len(names) == 1:
            found[each.name] = Output(each, names[0])
    if not found:
        notes.add("The rig's meshes have no shape keys {}, so those are left out.", shape)
    return [found[name] for name in NameFinder(found).find(mesh) or found]


def _note_bones(rig: Object, new: Sequence[Driver], kept: Sequence[Driver], notes: Notes) -> None:
    counts = Counter(bone for driver in (*new, *kept) for bone in driver.driven_bones)
    for target in (target for driver in new for target in driver.targets):
        for bone, values in target.bones.items():
            if counts[bone] > 1:
                notes.add("Several pose drivers move {}, and their moves add up.", bone)
            if any(values.location) and rig.data.bones[bone].use_connect:
                notes.add("Connected bones cannot move: turn that off for {}.", bone)


def write_drivers(
    rig: Object, drivers: Sequence[Driver], original: Path | None, warnings: list[str]
) -> str:
    """Return drivers as PoseDriverConnect's JSON."""
    for driver in drivers:
        check_solvable(rig, driver)
    bones, notes = rig_joints.read_bones(rig), Notes()
    noted, unit, edited = rig_joints.recall(rig, bones)
    used = [bone for driver in drivers for bone in (*driver.sources, *driver.driven_bones)]
    axes = _original_axes(rig, bones, original, warnings)
    if axes is not None:
        for name, own in zip(bones.names, axes, strict=True):
            old = noted.get(name)
            if not (old and ((old.sure and not original) or np.allclose(old.axes, own, 0, 1e-3))):
                noted[name] = Joint(name, own)
    elif noted:
        notes.add(
            "The bones {} have been edited since solvers were imported, so their axes may no "
            "longer be their joints'. Look at them in Maya.",
            *(bone for bone in used if bone in edited),
        )
    elif has_fbx_lengths(bones):
        warnings.append(
            f"'{rig.name}' seems to come from an FBX, and is written as if that was imported with "
            "the default bone axes. To be sure, set Original in the Export panel to that file."
        )
    joints = Joints(bones, noted, unit or bones.centimetre)
    file = original or originals.original_of(rig)
    orients = rig_joints.original_orients(bones, file) if file and axes is not None else None
    if orients is None:
        # Maya keeps a rest in the joint orient, and Blender's exporter in the rotation.
        from_maya = bool(noted) or has_fbx_lengths(bones)
        orients = {name: rest[:3, :3] for name, rest in joints.rests.items() if from_maya}
    nodes = connect_export.make_nodes(
        list(map(_with_named_owners, drivers)), joints, orients, notes
    )
    warnings += notes.sentences()
    return connect_format.dumps(nodes, bones.digest)


def _with_named_owners(driver: Driver) -> Driver:
    targets = [
        replace(target, outputs=[replace(each, owner=each.owner.name) for each in target.outputs])
        for target in driver.targets
    ]
    return replace(driver, targets=targets)
