"""The Batch panel's settings, which are not saved: `WindowManager.posewright_batch`."""

import bpy
from bpy import props

from .declared import RELATIVE_PATH, group

_Batch = group(
    "batch",
    clips=props.EnumProperty(
        name="Clips",
        description="Where the motion comes from",
        items=[
            ("FOLDER", "Folder", "Every clip in a folder, and in the folders below it"),
            ("ACTIONS", "Source's Actions", "Every action that moves the source's bones"),
        ],
    ),
    folder=props.StringProperty(
        name="Folder",
        description="A folder of BVH, FBX, glTF, VRMA, USD, SMPL or .blend clips",
        subtype="DIR_PATH",
        options=RELATIVE_PATH,
    ),
    results=props.EnumProperty(
        name="Results",
        description="Where the results go",
        items=[
            ("ACTIONS", "Actions Here", "Add an action for each clip to the open file"),
            ("FILES", "File per Clip", "Write the character with each clip to a file of its own"),
            ("ONE_FILE", "One File", "Write the character with all clips, as named actions"),
        ],
    ),
    format=props.EnumProperty(
        name="Format",
        description="The kind of file to write",
        items=[
            ("GLB", "GLB", "glTF in one binary file"),
            ("FBX", "FBX", "Binary FBX"),
            ("BLEND", "Blend", "A copy of the open file, with the result"),
            ("BVH", "BVH", "The skeleton and its motion, as text"),
            ("VRM", "VRM", "The character's own VRM file, with the result added"),
            ("VRMA", "VRMA", "A VRM Animation, which plays on any VRM avatar"),
        ],
    ),
    output=props.StringProperty(
        name="Output",
        description="The folder for the results and their report",
        subtype="DIR_PATH",
        options=RELATIVE_PATH,
    ),
    jobs=props.IntProperty(
        name="Jobs",
        description="How many clips are worked on at once, each by a Blender in the background",
        default=2,
        min=1,
        max=256,
        soft_max=16,
    ),
)

CLASSES = (_Batch,)


def attach() -> None:
    bpy.types.WindowManager.posewright_batch = props.PointerProperty(type=_Batch)  # type: ignore[attr-defined]


def detach() -> None:
    del bpy.types.WindowManager.posewright_batch  # type: ignore[attr-defined]
