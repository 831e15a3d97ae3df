"""Name the ways in which Blender deforms a character that a game engine does not."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from bpy.types import Object

from ...core.errors import listing
from ...core.math import affine, vec
from ...core.math.vec import Array
from ..rig import skinning

_SHEAR = 0.01  # of a bone's axes; more shows in the skin


def skinning_warnings(rig: Object) -> Iterator[str]:
    """Yield a warning for Preserve Volume and for Bendy Bones, if the character uses them."""
    meshes: list[Any] = skinning.meshes_of(rig)
    kept = (m.name for m in meshes if any(map(_preserves_volume, m.modifiers)))
    if names := listing(kept, 3):
        yield (
            f"A game has no Preserve Volume, so the joints of {names} will look thinner there. "
            "Turn it off in the Armature modifier to see that."
        )
    bendy = (bone.name for bone in rig.data.bones if bone.use_deform and bone.bbone_segments > 1)
    if meshes and (names := listing(bendy, 3)):
        yield (
            f"A game has no Bendy Bones, so {names} will stay straight there. "
            "Set their Segments to 1 to see that."
        )


def shear_warnings(rig: Object, worlds: Array) -> Iterator[str]:
    """Warn of deforming bones that are skewed from their parents, which no node can be.

    `worlds`, (F, P, 4, 4), are those of the bones first and of the armature last.
    """
    bones, linear = rig.data.bones, worlds[..., :3, :3]
    sizes = np.linalg.norm(linear[:, : len(bones)], axis=-2)
    if np.ptp(sizes, axis=-1).max() <= _SHEAR * sizes.min():
        return
    parents = [bones.find(bone.parent.name) if bone.parent else -1 for bone in bones]
    local = affine.inverse(worlds[:, parents])[0][..., :3, :3] @ linear[:, : len(bones)]
    axes = vec.unit(local.swapaxes(-1, -2))
    skew = np.abs(vec.dot(axes, np.roll(axes, 1, axis=-2))).max(axis=(0, 2))
    rows = zip(bones, skew, strict=True)
    if skewed := [bone.name for bone, by in rows if by > _SHEAR and bone.use_deform]:
        yield (
            f"The skin differs a little from Blender's at {listing(skewed, 3)}, as a game's bone "
            "cannot be skewed. Scale the bones above them evenly, or not at all."
        )


def _preserves_volume(modifier: Any) -> bool:
    return bool(modifier.type == "ARMATURE" and modifier.use_deform_preserve_volume)
