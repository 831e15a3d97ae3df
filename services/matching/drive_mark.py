"""Tell a path that Drive has recorded, which needs no Movement mode, from any other."""

from dataclasses import replace

from bpy.types import Object

from ...core.matching.capsule import CapsuleSettings

RECORDED = "posewright_recorded"  # the custom property that such an object has


def capsule_for(path: Object | None, capsule: CapsuleSettings) -> CapsuleSettings:
    """Return the capsule's settings for following a path. A recorded one is followed exactly."""
    return replace(capsule, movement="EXACT") if path and path.get(RECORDED) else capsule
