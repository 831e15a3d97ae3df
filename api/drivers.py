"""Add, change, mirror, check, bake and exchange pose drivers."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from warnings import warn

import bpy
from bpy.types import Object

from ..bridge.pose_driver.plan import check_bones
from ..bridge.rig.armature import require_armature
from ..bridge.system.disk import as_path
from ..core.pose_driver.model import Driver, Target, Transform, unused
from ..services.pose_driver import bake, files, mirror, pose_space, store, upkeep
from ..services.pose_driver.capture import current_weights
from ..services.pose_driver.changes import bone_names, changed_driver
from ..services.pose_driver.store import PoseDriver


def add_pose_driver(
    rig: Object,
    source_bones: Sequence[str],
    solver: str = "INTERPOLATIVE",
    function: str = "GAUSSIAN",
    distance: str = "SWING_ANGLE",
    twist_axis: str = "Y",
    radius: float | None = None,
    normalize: str = "ABOVE_ONE",
    threshold: float = 1e-4,
    *,
    name: str | None = None,
    rest_target: bool = False,
    **more: Any,
) -> PoseDriver:
    """Add a pose driver, which gives each of its targets a weight from the pose of some bones.

    The settings and their choices are listed under "Pose driver" in docs/settings.md.

    Args:
        rig: The armature that has the source bones, and that stores the driver.
        source_bones: The names of the bones to read.
        solver: "INTERPOLATIVE" solves for weights that are exact at every target. "ADDITIVE"
            weighs each target by its own distance.
        function: How a weight falls with distance.
        distance: How the distance between two rotations is measured.
        twist_axis: The bone's own axis about which it twists.
        radius: How far a target reaches, in radians for a rotation. None is automatic.
        normalize: When the weights are scaled to add up to 1.
        threshold: A weight below this counts as 0.
        name: The default is the name of the first source bone.
        rest_target: Start with a target at the rest pose, as the sidebar does. Without one, a
            lone interpolative target never fades to 0.
        **more: Any other change that `edit_pose_driver` takes.

    Returns:
        The new `PoseDriver`.

    Raises:
        PosewrightError: The rig is linked, a bone or a setting is unknown, a value is out of
            range, or the name is taken.
    """
    taken = [item.name for item in store.editable(rig).drivers]
    sources = bone_names(source_bones, "source_bones")
    driver = changed_driver(
        Driver(unused(" ".join(sources[:1]) or "Driver", taken), sources),
        name=name,
        radius=radius,
        normalize=normalize,
        threshold=threshold,
        solver=solver,
        function=function,
        distance=distance,
        twist_axis=twist_axis,
        **more,
    )
    check_bones(rig, driver, driver.listed)
    if rest_target:
        driver = replace(driver, targets=[Target("Rest", [Transform()] * len(sources))])
    return store.add(rig, driver)


def edit_pose_driver(driver: PoseDriver, **changes: Any) -> None:
    """Change a pose driver's settings, and compile it again.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        **changes: Any setting under "Pose driver" in docs/settings.md, or one of these.
            `name` renames the driver. `eval_bone` is a bone in whose space the sources are read,
            or None. `median` is three values. `only_bones` lists the only bones that targets may
            drive, or is None for all.

    Raises:
        PosewrightError: A setting or a bone is unknown, or the changed driver does not compile.
            `mute=True` on its own works even on a driver that does not compile.
    """
    changed = changed_driver(store.definition(driver), **changes)
    if "only_bones" in changes:
        check_bones(driver.rig, changed, changed.listed)
    if changes == {"mute": True}:
        store.commit_muted(driver, changed)
    else:
        store.commit(driver, changed)


def remove_pose_driver(driver: PoseDriver) -> None:
    """Remove a pose driver and all that it compiled.

    What it drove goes back to rest. Its shape keys stay on their meshes.

    Raises:
        PosewrightError: The rig is linked, or the driver has been removed already.
    """
    store.remove(driver)


def pose_drivers(rig: Object) -> list[PoseDriver]:
    """Return the rig's pose drivers, in the order that the sidebar lists them.

    Raises:
        PosewrightError: `rig` is no armature, or a newer release wrote its drivers.
    """
    return store.list_drivers(rig)


def pose_driver_weights(driver: PoseDriver) -> dict[str, float]:
    """Return each target's weight at the rig's current pose, by the target's name.

    These are the solver's own weights, even while the driver is muted or a target is solo.

    Raises:
        PosewrightError: A source bone is gone, or the targets cannot be solved.
    """
    bpy.context.view_layer.update()
    definition = store.definition(driver)
    return dict(zip(driver.targets, current_weights(driver.rig, definition).tolist(), strict=True))


def mirror_pose_driver(driver: PoseDriver) -> PoseDriver:
    """Make the same pose driver for the other side of the body, or replace the one that is there.

    Each shape key that the driver drives gets a mirrored key. One that exists is overwritten.

    Returns:
        The other side's `PoseDriver`.

    Raises:
        PosewrightError: A source bone or a driven property has no other side, or a mesh is not
            symmetric where a shape key moves it.
    """
    return mirror.mirror_driver(driver)


def check_pose_drivers(rig: Object, rebuild: bool = False) -> list[str]:
    """Compare the Blender drivers and constraints on a rig with its pose drivers' definitions.

    It also tells which approved corrective shapes no longer look as they did. For that the rig is
    posed for a moment, and only if a shape has been approved.

    Args:
        rig: The armature. A linked one is checked in its own file, and has no problems here.
        rebuild: Compile again each pose driver that differs, bring linked targets to their pose
            assets, and put back the helper bones that Rigify has deleted.

    Returns:
        A sentence for each problem, or with `rebuild` for each that could not be mended.

    Raises:
        PosewrightError: `rig` is no armature, or a newer release wrote its drivers.
    """
    is_linked = store.is_linked(require_armature(rig, "rig"))
    problems = (
        store.check_drivers(rig, rebuild) if not rebuild or is_linked else upkeep.mend(rig)[1]
    )
    return problems if is_linked else problems + pose_space.drift_problems(rig)


def bake_pose_drivers(
    rig: Object,
    start: int | None = None,
    end: int | None = None,
    drivers: Sequence[PoseDriver] | None = None,
) -> None:
    """Key what pose drivers do on every frame, and mute them.

    An action that would get keys is copied first, and the original stays in the file.

    Args:
        rig: The armature.
        start: The first frame. The default is the scene's.
        end: The last frame. The default is the scene's.
        drivers: The default is all of the rig's. Muted drivers are left out.

    Raises:
        PosewrightError: There is nothing to bake, the frames are not whole or are too many, the
            rig is linked or in NLA tweak mode, or a driver is solo, broken or baked already.
    """
    bake.bake_drivers(rig, start, end, drivers)


def export_pose_drivers(
    rig: Object,
    path: str | os.PathLike[str],
    drivers: Sequence[PoseDriver] | None = None,
    *,
    format: str = "POSEWRIGHT",
    original: str | os.PathLike[str] | None = None,
    warnings: list[str] | None = None,
) -> None:
    """Write pose drivers to a JSON file. The file names shape keys, but does not hold their shapes.

    Args:
        rig: The armature.
        path: A file that ends in .json. One that exists is replaced.
        drivers: The default is all of the rig's. A combination brings the drivers that it combines.
        format: "POSEWRIGHT", or "POSE_DRIVER_CONNECT" for Epic's tools in Maya and Unreal.
        original: For Epic's format, the FBX or glTF that the rig was imported from, which has the
            joints' axes. The default is the rig's Original, if it has one.
        warnings: A list that gets a sentence for each thing that the format cannot hold. Without
            one, they are Python warnings.

    Raises:
        PosewrightError: There are no drivers, something that they drive is gone, `original` is not
            the rig's, or the file cannot be written.
    """
    source = None if original is None else as_path(original, "original")
    _tell(files.export_drivers(rig, as_path(path, "path"), drivers, format, source), warnings)


def import_pose_drivers(
    rig: Object,
    path: str | os.PathLike[str],
    *,
    original: str | os.PathLike[str] | None = None,
    warnings: list[str] | None = None,
) -> list[PoseDriver]:
    """Add the pose drivers in a JSON file to a rig, in place of any that have the same name.

    Args:
        rig: The armature.
        path: A file of Posewright's, or of Epic's PoseDriverConnect or poseWrangler.
        original: For Epic's format, the FBX or glTF that the rig was imported from, which has the
            joints' axes. The default is the rig's Original, if it has one.
        warnings: A list that gets a sentence for each thing that was left out or guessed. Without
            one, they are Python warnings, and the first driver's `warnings` until it is edited.

    Returns:
        The drivers, in the order of the file.

    Raises:
        PosewrightError: The file cannot be read, or it names a bone, shape key or property that
            is not here. Of Epic's files, one is refused if none of its source joints are here, or
            if they do not rest as the bones do. No driver is then added.
    """
    source = None if original is None else as_path(original, "original")
    drivers, found = files.import_drivers(rig, as_path(path, "path"), source)
    if found and warnings is None:
        item = store.item_of(drivers[0])
        item.warning = " ".join([*found, item.warning]).strip()
    _tell(found, warnings)
    return drivers


def _tell(found: list[str], warnings: list[str] | None) -> None:
    if warnings is not None:
        warnings += found
        return
    for sentence in found:
        warn(sentence, stacklevel=3)
