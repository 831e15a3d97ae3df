"""A scene that shows what Posewright does."""

import os
from pathlib import Path

from ..services.demo import practice, showcase
from .followers import follow
from .motion import retarget, warp


def demo(folder: str | os.PathLike[str] = "demo-output") -> list[Path]:
    """Make a scene that uses every part of Posewright, and write it with three pictures.

    It needs no input files. It replaces whatever Blender has open. It also writes the files that
    the manual's walk-throughs use, into a subfolder called practice.

    Args:
        folder: Where to write. It is made if it does not exist. A file in it that has been
            changed since an earlier demo is kept under a name such as demo.backup-1.blend.

    Returns:
        The paths of demo.blend, demo.png, hills.png and crowd.png.

    Raises:
        PosewrightError: The folder cannot be written.
    """
    practice.write_practice_files(Path(folder) / practice.FOLDER)
    cast = showcase.build_cast()
    for character in cast.characters:
        retarget(cast.actor, character)
    hike = showcase.build_hike()
    report = warp(hike.hiker, path=hike.path, ground=hike.ground, look_at=hike.beacon)
    crowd = showcase.build_crowd()
    follow(cast.actor, crowd, lod_distance=3.0, start_at_character=True)
    return showcase.write_files(Path(folder), cast, hike, report.frame_end, crowd)
