"""Give a bone a corrective shape key, mirror it and save both, with the extension enabled:

blender --background hero.blend --python scripts/drivers_example.py -- RIG BONE.L OUT.json
"""

import math
import sys
from importlib import import_module

import bpy

# An extension's package is named after the repository that it was installed in.
api = import_module("bl_ext.user_default.posewright.api")

name, bone, output = sys.argv[sys.argv.index("--") + 1 :]
rig = bpy.data.objects[name]
try:
    driver = api.add_pose_driver(rig, [bone], rest_target=True)
    api.add_pose_target(driver, "Raised", values=[(math.radians(80), 0, 0)])
    mesh, key = api.add_corrective_shape_key(driver, "Raised")  # which also goes to that pose
    api.mirror_pose_driver(driver)
    api.export_pose_drivers(rig, output)
except api.PosewrightError as error:
    sys.exit(str(error))
print(f"'{key}' on '{mesh.name}' has weight {api.pose_driver_weights(driver)['Raised']:.2f}")
