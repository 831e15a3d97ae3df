"""What the pose library asks of a rig: whether it can be posed, which bones, and how it flips."""

from collections.abc import Sequence

import numpy as np
from bpy.types import Object

from ...bridge.anim import data_paths
from ...bridge.poses.controls import carriers, control_bones, ik_ends
from ...bridge.poses.values import Property
from ...bridge.rig import armature, bone_selection, skinning
from ...core.errors import PosewrightError
from ...core.math import vec
from ...core.poses.extremities import Extremities
from ...core.poses.flip import Flipper
from ...core.rig.mirror import find_mirror
from ...properties.poses import flipping_of

MOST_EXTREMITY_CONTROLS = 8  # a larger selection was picked bone by bone, and is taken as it is


def require_posable(rig: Object) -> Object:
    """Return the rig, or raise if it is no armature or is linked without an override."""
    if armature.require_armature(rig, "rig").library:
        raise PosewrightError(f"'{rig.name}' is linked. Make a library override of it to pose it.")
    return rig


def chosen_bones(rig: Object, bones: Sequence[str] | None) -> list[str]:
    """Check the names in `bones`. None gives the selected bones, or all if none is selected."""
    if bones is None:
        return bone_selection.selected_bones(rig) or rig.pose.bones.keys()
    if isinstance(bones, str):
        raise PosewrightError(f"'bones' is {bones!r}; give a list of bone names.")
    if unknown := [name for name in bones if name not in rig.pose.bones]:
        armature.read_skeleton(rig, skin=False).index(unknown[0])
    return list(bones)


def bones_to_store(rig: Object, bones: Sequence[str] | None) -> list[str]:
    """Check the names in `bones`. None gives the selected bones, or else the rig's controls."""
    if bones is None:
        return bone_selection.selected_bones(rig) or control_bones(rig)
    return chosen_bones(rig, bones)


def extremity_bones(rig: Object, selected: Sequence[str]) -> set[str]:
    """Name the bones of the hands, feet or head that `selected` control; none if any does not."""
    if not 0 < len(selected) <= MOST_EXTREMITY_CONTROLS:
        return set()
    skeleton = armature.read_skeleton(rig, np.eye(4), skin=False)
    adopted = {skeleton.index(a): skeleton.index(b) for a, b in carriers(rig).items()}
    carried_by, ends = Extremities(skeleton.reparented(adopted)).carried_by, ik_ends(rig)
    parts = [carried_by(n) or set().union(*map(carried_by, ends.get(n, ()))) for n in selected]
    return set(selected).union(*parts) if all(parts) else set()


def flipper_of(rig: Object) -> Flipper:
    """Make what mirrors poses on this rig, from its bones and its flip settings."""
    axis, rules = flipping_of(rig)
    skeleton = armature.read_skeleton(rig, np.eye(4), skin=False)
    keys = skinning.shape_keys_of(rig).values()

    def has(bone: str | None, path: str) -> bool:
        return (
            Property.find(rig, path if bone is None else data_paths.bone_path(bone, path))
            is not None
        )

    return Flipper(
        mirror=find_mirror(skeleton, vec.AXES.get(axis)),
        modes={bone.name: bone.rotation_mode for bone in rig.pose.bones},
        rules=rules,
        parent_space={bone.name for bone in rig.data.bones if not bone.use_local_location},
        has=has,
        shape_keys={block.name for each in keys for block in each.key_blocks},
    )
