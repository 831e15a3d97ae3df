"""Read the humanoid bone map of a VRM avatar or a VRM Animation."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from .gltf import MISSHAPEN

ANIMATION = "VRMC_vrm_animation"
_OLD_THUMBS = {
    side + old: side + new
    for side in ("left", "right")
    for old, new in (("ThumbProximal", "ThumbMetacarpal"), ("ThumbIntermediate", "ThumbProximal"))
}

_Bone = TypeVar("_Bone")


def from_version_0(roles: Mapping[str, _Bone]) -> dict[str, _Bone]:
    """Rename the roles of VRM 0.x to those of 1.0, which differ in the thumbs."""
    return {_OLD_THUMBS.get(role, role): bone for role, bone in roles.items()}


def human_nodes(document: dict[str, Any]) -> dict[str, int]:
    """Map VRM 1.0 roles, such as "leftUpperArm", to the nodes that a glTF document gives them.

    A document that has no such map, or a misshapen one, gives an empty one.
    """
    with suppress(*MISSHAPEN):
        extensions = document["extensions"]
        if own := extensions.get("VRMC_vrm") or extensions.get(ANIMATION):
            nodes = {role: each.get("node") for role, each in own["humanoid"]["humanBones"].items()}
        else:
            given = extensions["VRM"]["humanoid"]["humanBones"]
            nodes = from_version_0({str(each.get("bone")): each.get("node") for each in given})
        known = range(len(document["nodes"]))
        return {role: int(node) for role, node in nodes.items() if node in known}
    return {}


def keyed_faces(document: dict[str, Any]) -> list[str]:
    """List the expressions that a VRM Animation keys, and "lookAt" if it keys the gaze."""
    with suppress(*MISSHAPEN):
        own = document["extensions"][ANIMATION]
        groups = own.get("expressions", {})
        faces = {**groups.get("preset", {}), **groups.get("custom", {})}
        faces["lookAt"] = own.get("lookAt", {})
        keyed = {c["target"].get("node") for a in document["animations"] for c in a["channels"]}
        return [name for name, each in faces.items() if each.get("node", -1) in keyed]
    return []
