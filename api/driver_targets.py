"""Add, change and preview the targets of a pose driver. A target goes by its name."""

from collections.abc import Iterable, Sequence
from typing import Any

from bpy.types import Object

from ..core.errors import PosewrightError
from ..core.formats import json_input
from ..services.pose_driver import combinations, posing, sculpting, targets
from ..services.pose_driver.changes import bone_names
from ..services.pose_driver.store import PoseDriver
from ..services.poses.storage import AnyPose, find_poses


def add_pose_target(
    driver: PoseDriver,
    name: str,
    shape_key: tuple[Object, str] | None = None,
    *,
    bones: Sequence[str] = (),
    pose: AnyPose | None = None,
    in_between: bool | None = None,
    **more: Any,
) -> None:
    """Add a target: a pose of the source bones, and what is driven as they come near that pose.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        name: The name of the target.
        shape_key: A mesh object and the name of a shape key for the target to drive.
        bones: The names of bones to drive to where they are now. Their own channels go back to
            rest.
        pose: A pose asset to put the target at, in place of the current pose. The target drives
            the asset's other bones.
        in_between: Whether the target starts with all that the driver does at its pose, so that
            the mesh stays as it is. By default it does if it lies between other targets, and is
            given no shape key, property or pose asset.
        **more: Any change that `edit_pose_target` takes.

    Raises:
        PosewrightError: The name is taken, a bone or shape key is unknown or already driven, a
            source depends on a driven bone, or the solver cannot tell the target from another.
    """
    if shape_key is not None:
        more["shape_keys"] = [shape_key, *more.get("shape_keys", ())]
    driven = bone_names(bones, "bones")
    targets.add_target(driver, json_input.text(name, "'name'"), driven, pose, more, in_between)


def add_pose_targets(driver: PoseDriver, poses: Iterable[AnyPose] | None = None) -> list[str]:
    """Add a target for each pose asset that moves a source bone, named after the asset.

    A target of the same name is replaced. Snippets are left out.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        poses: Actions or `PoseAsset`s. The default is the pose assets of the open file.

    Returns:
        The names of the targets that are new or changed.

    Raises:
        PosewrightError: No pose gives a new target, or the solver cannot tell two apart.
    """
    return targets.add_from_assets(driver, find_poses() if poses is None else poses)


def add_pose_combination(
    factors: Sequence[tuple[PoseDriver, str]], name: str | None = None
) -> tuple[PoseDriver, str]:
    """Add a target whose weight is the product of other targets', such as shoulder times elbow.

    Args:
        factors: Two to four pairs, each a different driver and the name of one of its targets.
        name: The default joins the names of those targets.

    Returns:
        The `PoseDriver` that holds all combinations of those drivers, and the new target's name.
        It is given shape keys and bones as any other target is.

    Raises:
        PosewrightError: A target is unknown, or those targets are combined already.
    """
    if not (
        isinstance(factors, list | tuple)
        and all(isinstance(each, list | tuple) and len(each) == 2 for each in factors)
    ):
        raise PosewrightError(f"'factors' is {factors!r}; give each as (driver, 'Target').")
    own = None if name is None else json_input.text(name, "'name'")
    return combinations.add_combination(factors, own)


def update_pose_target(driver: PoseDriver, target: str, *, bones: Sequence[str] = ()) -> None:
    """Move a target to the rig's current pose.

    The bones that it drives, and any more that `bones` names, are driven to where they are now.
    Their own channels go back to rest.

    Raises:
        PosewrightError: The target or a bone is unknown, or the solver cannot tell the target from
            another.
    """
    targets.move_to_current_pose(driver, target, bone_names(bones, "bones"))


def edit_pose_target(driver: PoseDriver, target: str, **changes: Any) -> None:
    """Change a target's settings, its pose or what it drives, and compile the driver again.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        target: The name of the target.
        **changes: Any setting under "Pose target" in docs/settings.md, or one of these.
            `name` renames the target. `curve` is the (x, y) points of a custom falloff. `values`
            is its pose, as three values for each source bone. `shape_keys` is a list of
            (mesh object, key name). `properties` is a list of (datablock, data path, value), with
            [index] on the path of an array. A list replaces the one that the target had.

    Raises:
        PosewrightError: The target or a setting is unknown, or the changed driver does not compile.
    """
    targets.change_target(driver, target, changes)


def remove_pose_target(driver: PoseDriver, target: str) -> None:
    """Remove a target from a pose driver. Its shape keys stay on their meshes.

    Raises:
        PosewrightError: The driver has no such target.
    """
    targets.replace_target(driver, target, None)


def auto_scale_pose_targets(driver: PoseDriver) -> None:
    """Set the driver's radius and its targets' scales so that each reaches its nearest neighbour.

    Raises:
        PosewrightError: The driver has fewer than two targets.
    """
    targets.scale_to_neighbours(driver)


def go_to_pose_target(driver: PoseDriver, target: str) -> None:
    """Put the source bones, or the controls that move them, in a target's pose. No key is set.

    The target's shape key becomes the active one. If it has none, another target's active key is
    locked against strokes.

    Raises:
        PosewrightError: The driver has no such target, or a source bone is gone.
    """
    sculpting.go_to_target(driver, target)


def solo_pose_target(driver: PoseDriver, target: str | None, whole_pose: bool = False) -> None:
    """Give one target all the weight, whatever the pose of the rig.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        target: The name of the target. None ends the solo.
        whole_pose: Also put the source bones in the target's pose until the solo ends.

    Raises:
        PosewrightError: The driver has no such target, or does not compile.
    """
    posing.solo_target(driver, target, whole_pose)


def add_corrective_shape_key(
    driver: PoseDriver, target: str, mesh: Object | None = None
) -> tuple[Object, str]:
    """Add a shape key that a target drives, ready to be sculpted.

    The key is empty, or for an in-between has the shape that the mesh has there already. It
    becomes the mesh's active one, and the rig goes to the target's pose.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        target: The name of the target.
        mesh: The default is the biggest mesh that the first source bone deforms.

    Returns:
        The mesh object and the name of the new key.

    Raises:
        PosewrightError: The driver is muted or has no such target, or the mesh is linked or in
            Edit Mode.
    """
    fix, _ = sculpting.begin(driver, target, mesh, new_key=True)
    return fix.mesh, fix.key
