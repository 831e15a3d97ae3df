"""Sculpt corrective shape keys, and keep them as they look when the skinning changes."""

from collections.abc import Sequence

from bpy.types import Object

from ..services.pose_driver import pose_space, posed_copy, sculpting, store
from ..services.pose_driver.clothing import carry_over
from ..services.pose_driver.fixes import fixes_of
from ..services.pose_driver.pose_space import CorrectiveReport
from ..services.pose_driver.store import PoseDriver


def sculpt_pose_target(
    driver: PoseDriver, target: str, mesh: Object | None = None
) -> tuple[Object, str]:
    """Go to a target's pose, and make its shape key the active one. It gets one if it has none.

    If the mesh's weights have changed, its keys are solved again first. After changing the key,
    call `approve_correctives`.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        target: The name of the target.
        mesh: The default is the mesh that has the target's key, or else the biggest that the first
            source bone deforms.

    Returns:
        The mesh object and the name of the key.

    Raises:
        PosewrightError: The driver is muted or has no such target, or the mesh is linked or in
            Edit Mode.
    """
    fix, _ = sculpting.begin(driver, target, mesh)
    return fix.mesh, fix.key


def make_posed_copy(driver: PoseDriver, target: str, mesh: Object | None = None) -> Object:
    """Add a plain mesh that looks as the character does in a target's pose, to be sculpted.

    The arguments and errors are those of `sculpt_pose_target`. The rig keeps its pose.
    """
    return posed_copy.make_copy(driver, target, mesh)


def set_corrective_from_copy(
    driver: PoseDriver, target: str, copy: Object, mesh: Object | None = None
) -> CorrectiveReport:
    """Set a target's shape key so that in its pose the mesh looks as a sculpted copy does.

    The skinning is inverted, and the result is approved. The copy is left as it is.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        target: The name of the target.
        copy: A mesh object in the target's pose, with the same vertices in the same order.
        mesh: The default is the one that the copy was made from, or as for `sculpt_pose_target`.

    Raises:
        PosewrightError: The copy has other vertices or is not in that pose, or a driver is muted
            or broken.
    """
    fix, warnings = posed_copy.take_sculpt(driver, target, copy, mesh)
    return CorrectiveReport([fix.key], warnings)


def approve_correctives(rig: Object, drivers: Sequence[PoseDriver] | None = None) -> list[str]:
    """Remember how corrective shape keys look in their targets' poses, for `solve_correctives`.

    Args:
        rig: The armature.
        drivers: The default is all of the rig's. Muted drivers are left out.

    Returns:
        The names of the keys.

    Raises:
        PosewrightError: The rig is linked, a mesh is in Edit Mode, or a driver is broken.
    """
    pose_space.require_sound(rig)
    chosen = fixes_of(store.list_drivers(rig) if drivers is None else drivers)
    pose_space.approve(fixes := [each for each in chosen if each.is_shown])
    return [each.key for each in fixes]


def solve_correctives(rig: Object) -> CorrectiveReport:
    """Change the corrective shape keys so that every approved pose looks as it did.

    Call this after weights, helper bones or deforming modifiers have changed. Edits to the keys
    themselves are kept.

    Raises:
        PosewrightError: The rig is linked, a mesh is in Edit Mode, or a driver is broken.
    """
    return pose_space.solve_again(rig)


def carry_correctives(
    rig: Object, clothing: Sequence[Object], body: Object | None = None
) -> CorrectiveReport:
    """Give clothing shape keys that follow the body's correctives, driven by the same targets.

    A key that a garment has for one of those targets is overwritten.

    Args:
        rig: The armature.
        clothing: Mesh objects that it deforms.
        body: The default is the mesh that has the most corrective shape keys.

    Raises:
        PosewrightError: The rig does not deform a garment, the body has no correctives, or a driver
            is broken.
    """
    return carry_over(rig, [clothing] if isinstance(clothing, Object) else list(clothing), body)
