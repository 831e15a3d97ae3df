"""Retarget a folder of clips without a window, with the extension enabled:

blender --background --python scripts/batch_example.py -- CLIPS RIG OUT
"""

import sys
from importlib import import_module

# An extension's package is named after the repository that it was installed in.
api = import_module("bl_ext.user_default.posewright.api")

clips, rig, output = sys.argv[sys.argv.index("--") + 1 :]
try:
    report = api.batch(clips, rig, output, jobs=2, root_motion="ROOT")
except api.PosewrightError as error:
    sys.exit(str(error))
print(report.summary())
sys.exit("\n".join(clip.error for clip in report.failed) or 0)
