"""Direct a character along a curve with a library of clips, with the extension enabled:

blender --background demo-output/demo.blend --python scripts/move_example.py -- Lanky OUT.blend
"""

import sys
from importlib import import_module
from pathlib import Path

import bpy

# An extension's package is named after the repository that it was installed in.
api = import_module("bl_ext.user_default.posewright.api")

name, output = sys.argv[sys.argv.index("--") + 1 :]
objects, actions = bpy.data.objects, bpy.data.actions
# A folder or a file of clips would do as well.
clips = [(objects["Courier"], actions[f"Loop {gait}"]) for gait in ("Idle", "Walk", "Run")]
try:
    report = api.move(
        objects[name],
        clips,
        path=objects["Route"],
        speed_scale={90: 1.0, 115: 2.6},  # keyed: frames, and multiples of the library's walk
    )
except api.PosewrightError as error:
    sys.exit(str(error))
bpy.ops.wm.save_as_mainfile(filepath=str(Path(output).absolute()), copy=True)
for played in report.played:
    print(f"{played.clip}: frames {played.start} to {played.end}")
for warning in report.warnings:
    print(f"Warning: {warning}")
