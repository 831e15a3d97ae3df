"""Link a pose driver's target to a pose asset."""

from ..services.pose_driver import links
from ..services.pose_driver.store import PoseDriver
from ..services.poses.storage import AnyPose


def link_pose_target(driver: PoseDriver, target: str, pose: AnyPose | None) -> None:
    """Put a target at a pose asset, and have it follow the asset's edits.

    The target takes its source values and driven bones from the pose, with the rig otherwise at
    rest. Its shape keys, settings and curve stay. Changing those values in any other way ends the
    link. In a script, it follows `update_pose` at once, and other edits at
    `check_pose_drivers(rig, rebuild=True)`.

    Args:
        driver: One from `add_pose_driver` or `pose_drivers`.
        target: The name of the target.
        pose: An action, or a `PoseAsset` of the open file or a library. None ends the link, and
            leaves the target where it is.

    Raises:
        PosewrightError: The pose is missing, is a snippet or has no source bone, the driver is a
            combination, or the solver cannot tell the target from another.
    """
    links.link_target(driver, target, pose)
