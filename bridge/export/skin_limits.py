"""Name the ways in which Blender deforms a character that a game engine does not."""

from collections.abc import Iterator
from typing import Any

from bpy.types import Object

from ...core.errors import listing
from ..rig import skinning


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


def _preserves_volume(modifier: Any) -> bool:
    return bool(modifier.type == "ARMATURE" and modifier.use_deform_preserve_volume)
