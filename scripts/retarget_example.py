"""Retarget without a window, with the extension enabled:

blender --background --python scripts/retarget_example.py -- CLIP RIG OUT
"""

import sys
from importlib import import_module

# An extension's package is named after the repository that it was installed in.
api = import_module("bl_ext.user_default.posewright.api")

clip, rig, output = sys.argv[sys.argv.index("--") + 1 :]
try:
    report = api.retarget_file(clip, rig, output, root_motion="ROOT")
except api.PosewrightError as error:
    sys.exit(str(error))
print(f"{report.action.name}: {len(report.contacts)} contacts")
