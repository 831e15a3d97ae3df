"""Put a pose for every tenth frame in a library, with the extension enabled:

blender --background demo-output/demo.blend --python scripts/poses_example.py -- Actor FOLDER
"""

import sys
from importlib import import_module

import bpy

# An extension's package is named after the repository that it was installed in.
api = import_module("bl_ext.user_default.posewright.api")

name, folder = sys.argv[sys.argv.index("--") + 1 :]
rig = bpy.data.objects[name]
try:
    everything = rig.pose.bones.keys()
    poses = api.create_poses(
        rig, "Walk", range(1, 32, 10), bones=everything, library=folder, catalog="Walks"
    )
    report = api.apply_pose(rig, poses[0], factor=0.5, flip=True, bones=everything)
except api.PosewrightError as error:
    sys.exit(str(error))
print(f"{len(api.list_poses(folder))} poses; the first poses {len(report.bones)} bones")
