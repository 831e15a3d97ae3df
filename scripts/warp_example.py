"""Send a character's walk along a curve over hills, with the extension enabled:

blender --background demo-output/demo.blend --python scripts/warp_example.py -- Lanky OUT.blend
"""

import sys
from importlib import import_module
from pathlib import Path

import bpy

# An extension's package is named after the repository that it was installed in.
api = import_module("bl_ext.user_default.posewright.api")

name, output = sys.argv[sys.argv.index("--") + 1 :]
objects = bpy.data.objects
try:
    report = api.warp(
        objects[name],
        path=objects["Path"],
        ground=objects["Hills"],
        speed_scale={1: 0.85, 120: 1.15},  # keyed: frames and values
    )
except api.PosewrightError as error:
    sys.exit(str(error))
bpy.ops.wm.save_as_mainfile(filepath=str(Path(output).absolute()), copy=True)
print(f"{report.action.name}: frames {report.frame_start} to {report.frame_end}")
