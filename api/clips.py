"""Load a clip on to a character."""

import os

from bpy.types import Object

from ..bridge.system.disk import as_path
from ..core.errors import PosewrightError
from ..services import clips
from ..services.stack.report import Report


def load_clip(
    target: Object,
    path: str | os.PathLike[str],
    *,
    action: str | None = None,
    armature: str | None = None,
    show: bool = True,
) -> Report:
    """Import a clip's file into the open scene, and retarget it to a character.

    The character starts where it stands, and the clip is resampled to the scene's frame rate. As
    with the Load Clip button, the character's stack keeps its settings and steps, and its result
    is rewritten. The imported armature becomes `target.posewright.source`.

    Args:
        target: The character's armature.
        path: A file in any format that `retarget_file` reads.
        action: The name of the file's action to use. Without one, the first that moves is used.
        armature: The name of the file's armature to use, if it has several.
        show: Whether the source plays beside the character, at its size, or is hidden.

    Returns:
        The result action, with its quality figures and warnings.

    Raises:
        PosewrightError: If an argument is wrong, the file cannot be read or has no motion, no body
            is found, or the target cannot be edited. Nothing of the file is left in the scene.
    """
    for name, value in (("action", action), ("armature", armature)):
        if not isinstance(value, str | None):
            raise PosewrightError(f"'{name}' is {value!r}; give its name in the file.")
    if not isinstance(show, bool):
        raise PosewrightError(f"'show' is {show!r}; it must be true or false.")
    return clips.load_clip(target, as_path(path, "path"), action, armature, show)
