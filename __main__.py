"""The `posewright` command, on Blender as a Python module."""

import os
import sys
from importlib.util import find_spec

from . import register
from .bridge.system.disk import silenced
from .cli.main import parse, run


def main() -> None:
    parse(sys.argv[1:])  # help and bad usage need not wait for Blender to load
    if find_spec("bpy") is None:
        sys.exit("posewright: Blender's bpy module is missing. Install it on Python 3.11 or 3.13.")
    with silenced():  # Blender may print as it loads
        register()
    code = run(sys.argv[1:])
    with silenced():  # bpy can print, hang or crash as it shuts down; on Windows it prints even so
        os._exit(code)


if __name__ == "__main__":
    main()
