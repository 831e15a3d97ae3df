"""See which bones make a body, and save and load bone maps."""

import os
from typing import Any

from bpy.types import Action, Object

from ..bridge.rig.armature import require_armature
from ..services.inspection import describe_armature
from ..services.stack import lifecycle, map_files


def inspect(rig: Object, action: Action | None = None) -> dict[str, Any]:
    """Describe the body that is found in an armature. Nothing changes.

    Args:
        rig: The armature.
        action: The action to read, in place of what the armature plays.

    Returns:
        Plain data, ready for JSON: "armature", "bones", "roles", "chains", "other_bones",
        "doubts", "rest_pose", "up", "facing", "leg_length", "units", "frames" and "fps". The last
        two are None if the armature has no motion.

    Raises:
        PosewrightError: If `rig` is not an armature, or no body is found in it.
    """
    return describe_armature(require_armature(rig, "rig"), action)


def save_map(target: Object, path: str | os.PathLike[str]) -> None:
    """Write the chains, offsets, pinned bones and controls on a stack as a JSON bone map.

    Args:
        target: The character's armature. Its chains may have been found or edited.
        path: The file to write. An existing file is replaced.

    Raises:
        PosewrightError: If the stack has no chains yet, or the file cannot be written.
    """
    map_files.save_map(require_armature(target, "character"), path)


def load_map(target: Object, path: str | os.PathLike[str]) -> None:
    """Replace the bone map on a stack with a file's, and update the result if there is one.

    Args:
        target: The character's armature.
        path: A JSON bone map, such as `save_map` writes.

    Raises:
        PosewrightError: If the file cannot be read or does not fit the two armatures. The stack
            keeps the map that it had.
    """
    lifecycle.load_map(target, path)
