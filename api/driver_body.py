"""Rig a whole body with pose drivers: helper bones, both sides at once, and fast playback."""

from bpy.types import Object

from ..core.errors import PosewrightError
from ..core.formats import json_input
from ..services.pose_driver import helper_bones, mirror, store
from ..services.pose_driver.store import PoseDriver


def add_helper_bone(driver: PoseDriver, name: str | None = None, *, follow: float = 0.5) -> str:
    """Add a deforming bone at the joint of a driver's first source, with an empty vertex group.

    The rig goes through Edit Mode, so look up any `Bone` that you hold again afterwards.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        name: The default is "helper_" and the source's name.
        follow: The share of the source's turn that each of the driver's targets gives the helper.

    Returns:
        The name of the bone.

    Raises:
        PosewrightError: The name is taken, the rig is linked, or the driver does not compile.
    """
    own = None if name is None else json_input.text(name, "'name'")
    return helper_bones.add_helper(driver, own, json_input.numbers([follow], "'follow'", 1)[0])


def mirror_pose_drivers(rig: Object, side: str = "L") -> list[PoseDriver]:
    """Mirror every pose driver and combination of one side, as `mirror_pose_driver` does one.

    Args:
        rig: The armature.
        side: "L" or "R", the side to mirror from. Drivers of centre bones are left alone.

    Returns:
        The other side's drivers.

    Raises:
        PosewrightError: That side has no driver, or one cannot be mirrored. None is then.
    """
    store.editable(rig)
    if side not in ("L", "R"):
        raise PosewrightError(f"'side' is {side!r}; it must be 'L' or 'R'.")
    if not (drivers := mirror.drivers_on(rig, side)):
        raise PosewrightError(f"'{rig.name}' has no pose driver on side {side}. Give the other.")
    return mirror.mirror_drivers(rig, drivers)


def set_fast_playback(rig: Object, on: bool = True) -> None:
    """Move driven bones through hidden weight bones, or through Blender's drivers alone.

    While it is on, each pose driver that moves bones has a hidden, non-deforming bone for every
    nine of its targets. The rig goes through Edit Mode whenever one is added or removed, so look up
    any `Bone` that you hold again afterwards.

    Raises:
        PosewrightError: The rig is linked or has no pose drivers, or one does not compile.
    """
    store.use_weight_bones(rig, bool(on))
