"""Keep on an armature the humanoid roles that its file gave its bones, by VRM 1.0's names."""

import re
from collections.abc import Mapping
from typing import Any

from bpy.types import Object

from ...core.formats import vrm

HUMANOID = "posewright_humanoid"  # a custom property of the armature's data
FORMAT_VERSION = 1


def store_roles(rig: Object, roles: Mapping[str, str]) -> None:
    """Note the name of the bone that has each role, such as "leftUpperArm"."""
    # Blender refuses a key of over 63 bytes, and no role is so long.
    known = {role: bone for role, bone in roles.items() if re.fullmatch("[A-Za-z]{1,63}", role)}
    armature: Any = rig.data
    armature[HUMANOID] = {"version": FORMAT_VERSION, "bones": known}


def declared_roles(rig: Object) -> tuple[tuple[str, str], ...]:
    """Return pairs of a role and a bone's name, without those whose bones are gone.

    The map of the VRM add-on comes before the stored one, since the user can edit that.
    """
    for read in (_roles_of_add_on, _stored_roles):
        pairs = read(rig.data).items()
        if found := [(r, b) for r, b in pairs if isinstance(b, str) and b in rig.data.bones]:
            return tuple(sorted(found))
    return ()


def _stored_roles(armature: Any) -> dict[str, Any]:
    stored = armature.get(HUMANOID)
    stored = stored.to_dict() if hasattr(stored, "to_dict") else {}
    bones = stored.get("bones")
    return bones if stored.get("version") == FORMAT_VERSION and isinstance(bones, dict) else {}


def _roles_of_add_on(armature: Any) -> dict[str, Any]:
    try:
        own = armature.vrm_addon_extension
        if own.spec_version.startswith("0"):
            given = own.vrm0.humanoid.human_bones
            return vrm.from_version_0({each.bone: each.node.bone_name for each in given})
        bones = own.vrm1.humanoid.human_bones
        slots = {p.identifier: getattr(bones, p.identifier) for p in bones.bl_rna.properties}
        return {
            re.sub("_(.)", lambda letter: letter[1].upper(), name): slot.node.bone_name
            for name, slot in slots.items()
            if hasattr(slot, "node")
        }
    except AttributeError:  # the add-on is not enabled
        return {}
